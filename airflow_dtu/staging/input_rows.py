"""What the rows of a staging table's input say, also those that were never staged."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import compress

import sqlalchemy as sa

from airflow_dtu.database.expressions import ONE, ZERO, Expression, Query, any_of, numbered
from airflow_dtu.definition import work_names
from airflow_dtu.staging.computed import has_failed, with_computed
from airflow_dtu.staging.keys import BusinessKey
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagedField, StagingTable, WorkTable
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.staging.source_values import input_value, input_values
from airflow_dtu.steps.context import StepContext


class Fate(Enum):
    """What has become of a row of the input."""

    GOOD = auto()
    REJECTED = auto()
    LEFT_OUT = auto()
    SKIPPED = auto()


class InputRows:
    """Gives the values of a staging table's fields, such as its key, for its rows of any fate.

    Of a table with a `fill`, only the staged rows are known.
    """

    def __init__(self, ctx: StepContext, staging: StagingTable) -> None:
        self._ctx = ctx
        self._staging = staging
        self._work = staging.work
        source, layout = staging.spec.from_ or "", layout_of(ctx)
        self._typed = layout.typed.get(source)
        self._is_direct = source in layout.storage.direct
        self._skipped = layout.skipped.get(source)

    def values(
        self, fields: Sequence[StagedField], fates: Collection[Fate], *, filtered: bool = False
    ) -> Iterator[Query]:
        """Queries of the fields' inputs. With `filtered`, a rejected row must meet `where`."""
        work, typed = self._work, self._typed
        if Fate.GOOD in fates:
            yield self._staged(fields, work).where(
                *[] if Fate.REJECTED in fates else [work.is_good]
            )
        elif Fate.REJECTED in fates and self._has_rejects(work):
            columns = [
                work_names.IS_GARBAGE,
                *(item.name for field in fields for item in field.inputs),
            ]
            yield self._staged(fields, self._copy(work, columns, ~work.is_good))
        if typed and Fate.REJECTED in fates and self._has_rejects(typed):
            yield self._select(fields, typed, self._rejected(typed, filtered=filtered))
        if typed and Fate.LEFT_OUT in fates and not self._is_direct and self._leaves_out(typed):
            good = sa.select(typed.row).where(typed.is_good).correlate(None)
            yield self.values_in(fields, sa.select(good.except_(sa.select(work.row)).subquery()))
        if self._skipped and Fate.SKIPPED in fates:
            yield self._select(fields, self._skipped)

    def values_in(self, fields: Sequence[StagedField], rows: Query) -> Query:
        """The same for the source's rows whose DTURow a query gives, which are not good ones."""
        return self._select(fields, self._typed_rows(), rows)

    def _typed_rows(self) -> WorkTable:
        """The typed table. Where that lacks the staged rows, a copy with the rejected of them."""
        typed, work = self._typed, self._work
        assert typed
        if not self._is_direct:
            return typed
        copy = self._copy(typed, typed.shape)
        inputs = [item for field in self._staging.staged_fields for item in field.inputs]
        columns: dict[str, Expression] = {work_names.ROW: work.row, work_names.IS_GARBAGE: ZERO}
        for item in sorted(inputs, key=lambda item: item.origin.default is None):
            if item.origin.source_field:
                columns[item.origin.source_field] = work.table.c[item.name]
        late = sa.select(*numbered(columns.values())).where(~work.is_good)
        self._ctx.database.write(sa.insert(copy.table).from_select(list(columns), late))
        self._ctx.database.tables.analyze(copy.table)
        return copy

    def _staged(self, fields: Sequence[StagedField], work: WorkTable) -> Query:
        values = replace(self._staging, work=work).staged(*fields)
        return sa.select(*numbered(values or [ONE])).select_from(work.table)

    def _select(self, fields: Sequence[StagedField], source: WorkTable, *rows: Query) -> Query:
        ctx, staging, among = self._ctx, self._staging, [*map(source.is_among, rows)]
        table = with_computed(ctx, staging, fields, source, *among)
        if among and table is source:
            table = self._copy(
                source, [work_names.ROW, *(n for f in fields for n in f.reads)], *among
            )
        values = input_values(ctx, staging, fields, table)
        return sa.select(*numbered(values or [ONE])).select_from(table.table)

    def _copy(self, work: WorkTable, columns: Iterable[str], *among: Expression) -> WorkTable:
        """Some rows in a table of their own, of which a planner knows how many they are."""
        shape = {name: work.shape[name] for name in columns}
        rows = sa.select(*(work.table.c[name] for name in shape)).where(*among)
        return replace(work, copy=self._ctx.database.scratch.fill(shape, rows))

    def _has_rejects(self, typed: WorkTable) -> bool:
        return any(self._ctx.findings.rejected_in(each.name) for each in (typed, self._work))

    def _leaves_out(self, typed: WorkTable) -> bool:
        count, work = self._ctx.database.count, self._work
        return count(typed.table, typed.is_good) != count(work.table, work.row.is_not(None))

    def _rejected(self, typed: WorkTable, *, filtered: bool = False) -> Query:
        meets = self._staging.filter(self._ctx) if filtered else []
        early = sa.select(typed.row).where(~typed.is_good, *meets).correlate(None)
        late = sa.select(self._work.row).where(~self._work.is_good).correlate(None)
        return sa.select(sa.union(early, late).subquery())

    def unreadable(
        self, fields: Sequence[StagedField], needed: Sequence[bool] = (), among: Query | None = None
    ) -> Query | None:
        """The DTURow of the rejected rows that do not tell these fields. None if there are none.

        With `needed`, which has an entry for each input, empty values do not tell them either.
        """
        ctx, staging = self._ctx, self._staging
        if self._typed is None or not self._has_rejects(self._typed):
            return None
        rows = self._rejected(self._typed) if among is None else among
        typed = self._typed_rows()
        typed = with_computed(ctx, staging, fields, typed, typed.is_among(rows))
        lost = [sa.and_(*(typed.table.c[name].is_(None) for name in typed.types))]
        reads = [name for field in fields for name in field.reads]
        lost.append(failed_to_type(ctx, typed, reads, ctx.findings.problems.c.Value.is_not(None)))
        reasons = [sa.and_(~typed.is_good, any_of(lost)), has_failed(typed)]
        if needed:
            inputs = (item for field in fields for item in field.inputs)
            empty = [input_value(ctx, staging, item, typed).is_(None) for item in inputs]
            reasons += [sa.and_(*empty), *compress(empty, needed)]
        found = sa.select(typed.row).where(typed.is_among(rows), any_of(reasons))
        listed = found.correlate(None).subquery()
        return sa.select(listed) if ctx.database.has_rows(listed) else None

    def first_location(self, rows: Query) -> str:
        """Where the first of some rows stands, for a message."""
        first = sa.select(sa.func.min(rows.subquery().c[0]).label("first")).subquery()
        location = RowFlags(self._ctx, self._work).location(first.c.first)
        return str(self._ctx.database.scalar(sa.select(location)))


def as_known_keys(key: BusinessKey, values: Query) -> sa.Subquery:
    """The keys that a query gives, in the form that `BusinessKey.finds` joins, with a `hit`."""
    named = numbered(key.comparable(list(values.subquery().c)), "DTUKey")
    return key.database.expressions.joinable(sa.select(*named, ONE.label("hit"))).subquery()


def failed_to_type(
    ctx: StepContext, typed: WorkTable, fields: Collection[str], *where: Expression
) -> Expression:
    """Whether one of these fields of a typed row has failed as it was read, which is batch 0."""
    problems = ctx.findings.problems
    c = problems.c
    own = sa.select(c.WorkRow).where(
        c.RunID == ctx.run_id, c.WorkTable == typed.name, c.Batch == ZERO
    )
    rows = ctx.database.dml.skip_locked(own.where(c.Field.in_(sorted({*fields})), *where), problems)
    return typed.id.in_(rows) if fields else any_of([])
