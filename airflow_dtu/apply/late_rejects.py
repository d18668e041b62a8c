"""Follow late rejects to all the rows that would fail to find them, so that one restart does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from airflow_dtu.apply.dependants import Causes, Edges, labelled_key
from airflow_dtu.apply.step import choose_rows
from airflow_dtu.database.expressions import Expression
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.layout import providers
from airflow_dtu.staging.model import StagedField, StagingTable
from airflow_dtu.staging.rejects import DEPENDS, RowFlags
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.trials import DiscardError, savepoint

StagedRow = tuple[str, int]
"""A staging table, and a DTUID in it."""


@dataclass
class _Link:
    """One lookup, with the staged rows that it needs and that are not stored already."""

    staging: StagingTable
    lookup: StagedField
    edges: dict[str, Edges]
    """By the staging table that is looked up."""
    spare: Counter[int] = field(default_factory=Counter)
    """Where several staging tables bring a key: how many of them are left for each row."""
    messages: dict[int, str] = field(default_factory=dict)

    def orphaned(self, parent: StagedRow) -> Iterator[int]:
        """The rows that find nothing once this one is rejected."""
        for child in self.edges[parent[0]].children(parent[1]) if parent[0] in self.edges else ():
            if self.spare:
                self.spare[child] -= 1
            if not self.spare[child]:
                yield child


def chained_faults(
    ctx: StepContext, staging_tables: Sequence[StagingTable], rejects: dict[str, list[Any]]
) -> dict[str, list[Fault]]:
    """By staging table, the faults of the rows below these problems' rows. Call before writing."""
    links: list[_Link] = []
    with savepoint(ctx):
        links += _links(ctx, staging_tables)
        raise DiscardError  # each apply chooses its rows itself, after the steps before it
    rejected = dict(_roots(ctx, rejects))
    todo = list(rejected)
    for parent in todo:  # grows as it goes
        for link in links:
            for child in link.orphaned(parent):
                if (row := (link.staging.name, child)) not in rejected:
                    rejected[row] = link.messages[child] = rejected[parent]
                    todo.append(row)
    faults: dict[str, list[Fault]] = {staging.name: [] for staging in staging_tables}
    for link in (link for link in links if link.messages):
        flags, shown = RowFlags(ctx, link.staging.work), link.staging.shown(link.lookup)
        fault = flags.listed(link.messages, DEPENDS, link.lookup.label, shown)
        faults[link.staging.name].append(fault)
    return faults


def _roots(ctx: StepContext, rejects: dict[str, list[Any]]) -> Iterator[tuple[StagedRow, str]]:
    causes = Causes(ctx)
    for staging, batches in rejects.items():
        for row in (row for batch in batches for row in batch.to_pylist()):
            reason = row["Message"] or row["Reason"]
            message = causes.message(staging, row["DTURow"], row["Field"], reason)
            yield (staging, row["WorkRow"]), message


def _links(ctx: StepContext, staging_tables: Sequence[StagingTable]) -> Iterator[_Link]:
    written: dict[str, list[Expression]] = {}
    for staging in staging_tables:
        followers = choose_rows(ctx, staging)
        written[staging.name] = [
            staging.work.is_good,
            *([~followers.is_follower] if followers else []),
        ]
    for staging in staging_tables:
        for lookup in (f for f in staging.staged_fields if f.lookup and f.rejects_missing):
            assert lookup.lookup
            edges = {
                provider.name: Edges(ctx, _pairs(provider, staging, lookup, written))
                for provider in providers(ctx, lookup.lookup.key)
                if provider.name in written
            }
            link = _Link(staging, lookup, edges)
            for each in edges.values() if len(edges) > 1 else ():
                link.spare += each.count_parents()
            yield link


def _pairs(
    provider: StagingTable,
    staging: StagingTable,
    lookup: StagedField,
    written: dict[str, list[Expression]],
) -> sa.Select[Any, Any]:
    """Each row of `provider` that is to be written, with those that would miss it."""
    assert lookup.lookup
    key, work, given = lookup.lookup.key, staging.work, staging.staged(lookup)
    keyed = labelled_key(key, provider.staged(*provider.key_fields))
    leaders = sa.select(provider.work.id.label("id"), *keyed).where(*written[provider.name])
    coming = key.database.expressions.joinable(leaders).subquery()
    rows, found = lookup.lookup.join(work.table.join(coming, key.finds(coming, given)), given)
    lacking = [found.is_(None)]
    if staging.spec.mode == "insert" or lookup.spec.write == "on_insert":  # only new rows need it
        stored = staging.key.known_keys()
        rows = rows.outerjoin(
            stored, staging.key.finds(stored, staging.staged(*staging.key_fields))
        )
        lacking += [leaf.is_(None) for leaf in staging.key.leaves_of(stored)]
    return sa.select(coming.c.id, work.id).select_from(rows).where(*written[staging.name], *lacking)
