"""Apply a staging table to its base tables, and count each of its rows once."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from airflow_dtu.apply.cycles import CycleCheck
from airflow_dtu.apply.delta import Overlay
from airflow_dtu.apply.duplicates import Followers
from airflow_dtu.apply.last_wins import keep_overruling_rows
from airflow_dtu.apply.lifecycle.absent import AbsentRows
from airflow_dtu.apply.lifecycle.comebacks import Comebacks
from airflow_dtu.apply.lifecycle.deletion import Deletion
from airflow_dtu.apply.lifecycle.missing_rows import Gone
from airflow_dtu.apply.upsert import UpsertPass
from airflow_dtu.database.catalogue import ForeignKey
from airflow_dtu.database.expressions import ONE, Expression, any_of
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.journal.schema import CHANGE_SET, STAGING_AUDIT
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.counts import Totals, account, totals_of
from airflow_dtu.staging.model import StagedField, StagingTable
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import names_in

TablePaths = Collection[tuple[str, ...]]
"""Base tables, by their full names."""

MOST_FALLBACKS = 5
"""With `duplicates: last`, how many earlier rows are tried in the place of a rejected last one."""
Ids = sa.Select[Any]
"""Some rows of a staging table, by DTUID."""


def waiting_for(staging: StagingTable, tables: TablePaths) -> Iterator[StagedField]:
    for field in staging.fields:
        if field.lookup and field.lookup.key.base.path in tables:
            yield field


def stop_deferring(ctx: StepContext, staging: StagingTable, *, triggers_too: bool) -> None:
    for part in (staging, *staging.one_to_one):
        ctx.database.stop_deferring(part.base, triggers_too=triggers_too)


def warn_of_empty_lookups(ctx: StepContext, staging: StagingTable, later: TablePaths) -> None:
    fields = [field for field in staging.staged_fields if not field.spec.auto_add]
    for key in {f.lookup.key.name: f.lookup.key for f in fields if f.lookup}.values():
        is_applied = key.spec.is_filled or key.base.path in (*later, staging.base.path)
        if not (is_applied or ctx.database.has_rows(key.known_keys(fallback=True))):
            ctx.findings.warn(
                f"staging {key.name} serves lookups only, and {key.base.name} is empty"
            )


def count_rows(ctx: StepContext, selects: Sequence[Ids]) -> int:
    if not selects:
        return 0
    return ctx.database.count((sa.union(*selects) if len(selects) > 1 else selects[0]).subquery())


class AppliedTable:
    """One base table of an apply: a first pass, then passes for the lookups that had to wait."""

    def __init__(self, ctx: StepContext, staging: StagingTable, first: UpsertPass) -> None:
        self._ctx = ctx
        self.staging = staging
        self.first_pass = first
        self._waiting = list(first.waiting)
        self._first = delta = first.delta
        self._counted = first.inserted, first.inserted + first.updated
        self.inserted: Ids = sa.select(delta.table.c.DTUID).where(delta.is_new)
        self.written: list[Ids] = [sa.select(delta.table.c.DTUID).where(delta.is_written)]

    def count(self) -> tuple[int, int]:
        """The rows that were inserted, and written at all."""
        if len(self.written) == 1:
            return self._counted
        return self._counted[0], count_rows(self._ctx, self.written)

    def resolve(self, later: TablePaths) -> None:
        """Fill in the lookups that no table in `later` can satisfy any more."""
        staging, first = self.staging, self._first
        still = {field.name for field in waiting_for(staging, later)}
        due = [field for field in self._waiting if field.name not in still]
        self._waiting = [field for field in self._waiting if field.name in still]
        is_open = any_of([first.open_flag(field) == ONE for field in due])
        if not due or not self._ctx.database.count(first.table, is_open):
            return
        stamps = [f for f in staging.fields if f.spec.write == "on_change" and not f.lookup]
        again = UpsertPass(self._ctx, staging, [*staging.key_fields, *due, *stamps], (), first)
        again.run(staging.work.is_among(sa.select(first.table.c.DTUID).where(is_open)))
        self.written.append(sa.select(again.delta.table.c.DTUID).where(again.delta.is_written))


class Settled(NamedTuple):
    """A staging table's counts just after its rows were written, which later SQL may change."""

    audit: dict[str, Any]
    good: int
    superseded: int


@dataclass(eq=False)
class ApplyHandler:
    """Writes a staging table to its base tables by a plain upsert.

    Other handlers override `write`, and add the rows that they write to `inserted` and `written`.
    """

    ctx: StepContext
    staging: StagingTable
    followers: Followers | None = None
    sql_follows: bool = False
    """Steps of the user's come later in the transaction."""

    def __post_init__(self) -> None:
        self.inserted: list[Ids] = []
        self.written: list[Ids] = []
        self.deleted = 0
        """The staged rows that delete a stored one."""
        self._targets: list[AppliedTable] = []
        self._to_delete: Gone | None = None

    def check(self) -> None:
        """Raise for what the schema lacks, writing nothing."""
        if self.staging.spec.absent:
            AbsentRows(self.ctx, self.staging)
        if self.staging.spec.deletes and self.staging.base.is_view:
            raise self.staging.spec.error(
                f"staging {self.staging.name}: {self.staging.base.name} is a view, so the run "
                "cannot see what refers to its rows, and deletes none. Name the table.",
                "table",
            )
        for part in (self.staging, *self.staging.one_to_one):
            for field in (field for field in part.fields if field.spec.cycles == "reject"):
                CycleCheck.of_lookup(self.ctx, part, field)

    def take_rejects(self, late_rejects: Sequence[Any], chained: Sequence[Fault]) -> None:
        """`late_rejects` are the problems that earlier tries found. `chained` follow from them."""
        ctx, flags = self.ctx, RowFlags(self.ctx, self.staging.work)
        if late_rejects:
            batch = ctx.findings.next_batch()
            for problems in late_rejects:
                ctx.findings.load(problems, Batch=batch)
            flags.mark(batch, ERROR)
        if chained:
            flags.record(chained)
        if self.followers and (late_rejects or chained):
            self.followers.reject_with_leaders()  # the rows below count on the key's staying away

    def write_chosen(self, later: TablePaths, *among: Expression) -> None:
        if (followers := self.followers) is None:
            self.write(later, *among)
            return
        self.write(later, *among, ~followers.is_follower)
        takes_turns = followers.are_superseded and not self.staging.spec.handler
        for _ in range(MOST_FALLBACKS if takes_turns else 0):
            if (promoted := followers.promote()) is None:
                break
            self.write(later, promoted, ~followers.is_follower)
        followers.reject_with_leaders()

    def count_superseded(self, *among: Expression) -> int:
        work, followers = self.staging.work, self.followers
        if followers is None or not followers.are_superseded:
            return 0
        return self.ctx.database.count(work.table, work.is_good, followers.is_follower, *among)

    def count_and_mark_absent(self) -> Settled:
        """Once all rows are written: count them, and mark the base rows that are absent."""
        ctx, staging = self.ctx, self.staging
        ctx.stats.applied.add(staging.name)
        totals = self._totals()
        good = totals.staged - totals.rejected
        settled = Settled(self.account(totals), good, self.count_superseded())
        if staging.takes_last(ctx):
            keep_overruling_rows(ctx, staging)
        if staging.spec.absent and not self.has_whole_input():
            ctx.stats.notes.append(
                f"`absent` of {staging.name} is left out, as the input is partial"
            )
        elif staging.spec.absent and staging.spec.absent.delete:
            self._to_delete = AbsentRows(ctx, staging).find(settled.audit)
        elif staging.spec.absent and staging.spec.absent.set:
            absent = AbsentRows(ctx, staging)
            marked = absent.mark(absent.find(settled.audit))
            ctx.audit(staging.base.name, "absent", updated=marked)
            if marked:
                ctx.stats.notes.append(f"{marked:,} row(s) of {staging.base.name} are absent")
        return settled

    def has_whole_input(self) -> bool:
        return not self.ctx.is_partial_for(self.staging.spec)

    def overlay_of(self, part: StagingTable) -> Overlay | None:
        """For the pass of a 1:1 table."""
        return None

    def delete_absent(self) -> None:
        """Once the later applies have run: they may delete or move the rows that refer to these."""
        gone, self._to_delete = self._to_delete, None
        if gone and gone.count:
            deletion = Deletion(self.ctx, gone, "absent")
            deletion.spare_referred()
            deletion.run()

    def _totals(self) -> Totals:
        """Without a scan, unless a row was rejected or a procedure has had its hands on them."""
        ctx, work = self.ctx, self.staging.work
        if self.staging.spec.has_own_handler or ctx.findings.rejected_in(work.name):
            return totals_of(ctx, work)
        return Totals(ctx.work_log.rows_held(work.name) or 0, 0)

    def write(self, later: TablePaths, *among: Expression) -> None:
        staging = self.staging
        inserted = self.write_main(later, *among)
        if staging.spec.mode == "insert":
            among = (*among, staging.work.is_among(inserted))
        # After the main rows, and so after any trigger that creates these for them.
        for part in staging.one_to_one:
            waiting = [field for field in waiting_for(part, later) if not field.in_key]
            postponed = self._postponed(part, later)
            own = UpsertPass(
                self.ctx,
                part,
                part.fields,
                waiting,
                has_written=True,
                postponed=postponed,
                overlay=self.overlay_of(part),
            )
            self.write_by(own, *among)

    def write_main(self, later: TablePaths, *among: Expression) -> Ids:
        """Write the base table itself. Gives the rows that were inserted."""
        comebacks = Comebacks(self.ctx, self.staging, *among)
        main = self.write_by(
            self.main_pass(later, comebacks.fields, overlay=comebacks.overlay), *among
        )
        comebacks.settle()
        return main.inserted

    def main_pass(
        self, later: TablePaths, fields: Sequence[StagedField], **options: Any
    ) -> UpsertPass:
        staging = self.staging
        names = {field.name for field in waiting_for(staging, [*later, staging.base.path])}
        waiting = [field for field in fields if field.name in names]
        postponed = self._postponed(staging, later)
        return UpsertPass(self.ctx, staging, fields, waiting, postponed=postponed, **options)

    def _postponed(self, staging: StagingTable, later: TablePaths) -> list[ForeignKey]:
        """The deferred foreign keys whose parents the transaction may yet write."""
        find = self.ctx.database.catalogue.find
        parents = ((key, find(key.parent)) for key in staging.base.foreign_keys if key.is_deferred)
        return [
            key for key, parent in parents if self.sql_follows or (parent and parent.path in later)
        ]

    def judge_postponed(self) -> None:
        for target in self._targets:
            target.first_pass.judge_postponed()

    def warn_of_triggers(self, later: TablePaths) -> None:
        """Call once deferred triggers have fired. `later` are the tables applied after this one.

        Where a handler, SQL or another apply may have written the rows since, nobody can tell.
        """
        ctx = self.ctx
        are_ours = not (self.staging.spec.handler or self.sql_follows)
        has_fired = are_ours and ctx.journal.first(
            CHANGE_SET, FiredTriggers=1, **ctx.findings.owner
        )
        for target in self._targets:
            looks_again = bool(has_fired) and target.staging.base.path not in later
            target.first_pass.warn_of_triggers(looks_again=looks_again)

    def write_by(self, first: UpsertPass, *among: Expression) -> AppliedTable:
        first.run(*among)
        self._targets.append(AppliedTable(self.ctx, first.staging, first))
        return self._targets[-1]

    def account(self, totals: Totals | None = None) -> dict[str, Any]:
        return account(self.ctx, self.staging, names_in(self.ctx, self.staging.spec.fill), totals)

    def resolve(self, later: TablePaths) -> None:
        for target in self._targets:
            target.resolve(later)

    def count_kept(self) -> int:
        """The stored values that an empty one has left alone."""
        return sum(target.first_pass.kept for target in self._targets)

    def count(self) -> tuple[int, int]:
        """Audit the base tables. Gives the staged rows that were inserted, and written at all."""
        ctx = self.ctx
        totals = []
        for target in self._targets:
            new, written = target.count()
            ctx.audit(target.staging.base.name, "apply", inserted=new, updated=written - new)
            totals.append((new, written))
        if len(totals) != 1 or self.written:
            mains = [t for t in self._targets if t.staging.key is self.staging.key]
            inserted = [*self.inserted, *(target.inserted for target in mains)]
            everything = [ids for target in self._targets for ids in target.written]
            totals = [(count_rows(ctx, inserted), count_rows(ctx, [*self.written, *everything]))]
        return totals[0]

    def record(self, settled: Settled, new: int, written: int, kept: int) -> int:
        counts = {
            "Applied": 1,
            "Inserted": new,
            "Updated": written - new,
            "Unchanged": settled.good - written - settled.superseded - self.deleted,
            "Deleted": self.deleted,
            "Superseded": settled.superseded,
            "Kept": kept,
        }
        self.ctx.journal.insert(STAGING_AUDIT, settled.audit | counts | self.ctx.findings.owner)
        return written
