"""The keys of all the rows that a source had, also those that never reached its working table."""

from collections.abc import Sequence
from functools import cached_property

import sqlalchemy as sa

from airflow_dtu.database.expressions import NEVER, Expression, Query, any_of, number
from airflow_dtu.definition.datasets.relations import Reference, parent_reference, referred
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.types import TEXT, Kind
from airflow_dtu.definition.work_names import typed_table
from airflow_dtu.errors import StepError
from airflow_dtu.journal.loads import row_name
from airflow_dtu.mapping.tables import TargetTable, WorkingTable, key_text
from airflow_dtu.staging.user_sql import hidden_rejects
from airflow_dtu.steps.context import StepContext

_GOOD, _REJECTED, _INCOMPLETE = map(number, range(3))
"""The last stands for rows that may lack because of other tables' rejects, or of partial input."""


def uses_of_keys(job: Job, name: str) -> list[str]:
    """What the job needs a target's input keys for."""
    target = job.targets[name]
    uses = {
        "children": any(name in referred(job, other) for other in job.targets),
        "duplicates": target.duplicates,
        "since": target.export and target.export.since,
        "together": target.parent and target.parent.together,
    }
    return [use for use, is_needed in uses.items() if is_needed]


def copied_columns(working: WorkingTable, fields: Sequence[str]) -> dict[str, str]:
    """By field, the column that it copies. Empty unless the others are constants."""
    copied: dict[str, str] = {}
    for field in fields:
        mapping = working.mappings.get(field)
        if not mapping or not (mapping.copy_ or mapping.default is not None):
            return {}
        copied |= {field: mapping.copy_} if mapping.copy_ else {}
    return copied


class KeysRead:
    """A table beside the working table. It tells a row that was left out from one that is unknown.

    It also has the rows that the import has rejected. In those, NULL may stand for any key.
    """

    def __init__(self, ctx: StepContext, working: WorkingTable) -> None:
        self._ctx, self._working = ctx, working
        self._name, types = f"{working.name}_ZKEYS", ctx.database.types
        self._shape = dict.fromkeys(("LegacyKey", "TargetKey", "ParentKey"), types.sql_type(TEXT))
        self._shape["State"] = types.flag_type

    @cached_property
    def table(self) -> sa.Table:
        if not self._ctx.work_log.has_shape(self._name, self._shape):
            name = self._working.name
            raise StepError(
                f"it is not known which rows {name} has read. Run again from {name}_truncate, "
                f"with the step {name}_insert."
            )
        return self._ctx.database.tables.describe(self._name, self._shape)

    def drop(self) -> None:
        if self._ctx.work_log.has_shape(self._name, self._shape):
            self._ctx.work_log.remove(self._name)

    def fill(self, origin: sa.Table, others: set[str]) -> None:
        """`others` are the further names through which the source has read tables."""
        ctx, working, database = self._ctx, self._working, self._ctx.database
        if not (uses := uses_of_keys(ctx.job, working.target.name)):
            return
        ctx.work_log.remake(self._name, self._shape, [])
        if "children" in uses:
            self._add(origin, _GOOD)
        own, rejects = working.origin.name.casefold(), hidden_rejects(ctx)
        if own in rejects:
            self._add(rejects[own], _REJECTED)
        read = database.catalogue.dependencies_of({own, *others})
        is_partial = ctx.is_partial and any(
            typed_table(name).casefold() in read and not ctx.request.has_all_of(name)
            for name in ctx.job.sources
        )
        if is_partial or (read - {own} | others) & rejects.keys():
            database.write(sa.insert(self.table).values(State=_INCOMPLETE))
        database.tables.analyze(self.table)

    def _add(self, rows: sa.Table, state: Expression) -> None:
        working, target = self._working, self._working.target
        parent = parent_reference(self._ctx.job, target.name, working.source_name)
        on = target.spec.spelt(target.spec.parent.on) if target.spec.parent else []
        keys = [working.source.key, list(copied_columns(working, target.key).values())]
        keys.append(self._naming_parent(parent, copied_columns(working, on)))
        found = sa.select(*(self._text(rows, key) for key in keys), state).select_from(rows)
        self._ctx.database.write(sa.insert(self.table).from_select(list(self._shape), found))

    def _naming_parent(self, parent: Reference | None, copied: dict[str, str]) -> list[str]:
        """The columns whose texts are those of the parent's key. None where they may differ."""
        working = self._working
        if parent is None:
            columns, theirs = list(copied.values()), [working.target.columns[f] for f in copied]
        else:
            other = WorkingTable(self._ctx, TargetTable(self._ctx, parent.target), parent.source)
            columns, theirs = (
                parent.columns,
                [other.legacy(name).column for name in other.source.key],
            )
        for own, column in zip(map(working.legacy, columns), theirs, strict=True):
            kinds = [own.column.type.kind, column.type.kind]
            is_text = kinds[1] == Kind.TEXT or (parent and kinds[0] == Kind.TEXT)
            if not (is_text or kinds in ([Kind.INTEGER] * 2, [Kind.DATE] * 2)):
                return []
        return columns

    def _text(self, rows: sa.Table, columns: Sequence[str]) -> Expression:
        expressions = self._ctx.database.expressions
        wanted = list(map(self._working.legacy, columns))
        if not wanted or any(each.alias for each in wanted):
            return sa.null()
        by_name = {column.name.casefold(): column for column in rows.c}
        texts = [
            expressions.as_text(by_name[w.column.name.casefold()], w.column.type) for w in wanted
        ]
        text = key_text(expressions, texts)
        return sa.case((~any_of([each.is_(None) for each in texts]), text)) if texts[1:] else text

    def good(self, column: str) -> Query:
        """One of the keys of the rows that the working table has, or lacks on purpose."""
        keys = self.table
        is_unclear = self._ctx.database.count(keys, keys.c.State == _INCOMPLETE)
        return sa.select(keys.c[column]).where(NEVER if is_unclear else keys.c.State == _GOOD)

    def left_out(self, column: str) -> Query:
        present = sa.select(self._working.legacy_key())
        is_there = self._ctx.database.scratch.has_text(self.table.c.LegacyKey, present)
        return self.good(column).where(~is_there)

    def rejected(self, column: str) -> Query:
        keys = self.table
        return sa.select(keys.c[column]).where(keys.c.State != _GOOD)

    def rejected_names(self) -> Query:
        """The rejected rows, as `WorkingTable.row_name` calls them."""
        (key,) = (rejected := self.rejected("LegacyKey")).selected_columns
        name = row_name(self._ctx.database.expressions, self._working.source_name, key)
        return rejected.with_only_columns(name)

    def has_unknown(self, column: str) -> bool:
        """Whether a row is lacking, of which this key is not known."""
        keys = self.table
        return bool(self._ctx.database.count(keys, keys.c.State != _GOOD, keys.c[column].is_(None)))
