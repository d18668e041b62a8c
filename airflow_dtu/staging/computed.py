"""The inputs that a `rule`, an `xref` or a `default` computes from a source's rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import cast

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import (
    NEVER,
    ONE,
    SEPARATOR,
    ZERO,
    Expression,
    Query,
    any_of,
    flag,
    numbered,
)
from airflow_dtu.definition import work_names
from airflow_dtu.definition.types import TEXT, FieldType
from airflow_dtu.errors import RowError, StepError
from airflow_dtu.sources.parsing.literals import parse_literal
from airflow_dtu.staging.binding import located
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.duplicates import source_key
from airflow_dtu.staging.model import StagedField, StagedInput, StagingTable, WorkTable
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.staging.source_values import COMPUTED, constant_of, staged_value
from airflow_dtu.staging.value_maps import Translations, ValueMapper, check_value_map
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import names_in, own_tables
from airflow_dtu.steps.trials import attempt, ids_in_order, refused_ids

MOST_REFUSED_VALUES = 10_000
FAILED = "DTUFailed"
RULE_FAILS = "its rule fails"


def computed_inputs(fields: Iterable[StagedField]) -> dict[StagedInput, str]:
    """Each with its field's label."""
    return {i: field.label for field in fields for i in field.inputs if i.origin.is_computed}


@dataclass(frozen=True)
class _Failure:
    """Why some rows get no value for one input."""

    item: StagedInput
    why: Expression
    """NULL for the other rows."""
    shown: Expression | None
    reason: str | Expression


class Computation:
    """Computes inputs for the rows of a table that has a source's typed fields.

    It is all one statement. A row that a rule fails on, or whose value a map lacks, gets NULL.
    """

    def __init__(
        self,
        ctx: StepContext,
        staging: StagingTable,
        fields: Iterable[StagedField],
        source: WorkTable,
        *among: Expression,
    ) -> None:
        self._ctx = ctx
        self._database = ctx.database
        self._staging = staging
        self._labels = computed_inputs(fields)
        self._source = source
        self._among = among
        self._refusals: dict[StagedInput, sa.Table] = {}
        self._reset()

    def _reset(self) -> None:
        self._rows: sa.FromClause = self._source.table
        self._failures: list[_Failure] = []
        self._mappers: dict[str, ValueMapper] = {}

    def _select(self, *columns: Expression) -> Query:
        return sa.select(*columns).select_from(self._rows).where(*self._among)

    def _sql_type(self, item: StagedInput) -> str:
        return self._database.types.sql_type(item.staging_type, item.column)

    def _rule(self, item: StagedInput) -> Expression:
        assert item.origin.rule
        value, expressions = self._ctx.condition(item.origin.rule), self._database.expressions
        if item.origin.xref:
            return expressions.as_text(value, TEXT)
        if item.staging_type != TEXT or item.column.takes_anything:
            return value
        return sa.func.nullif(expressions.as_text(value, TEXT), sa.literal_column("''"))

    def _value(self, item: StagedInput, *, is_shown: bool) -> Expression:
        """Joins what the value needs to `_rows`. One that `is_shown` only is never computed."""
        ctx, origin, source = self._ctx, item.origin, self._source
        if origin.rule:
            value = self._guarded(item)
        elif origin.xref:
            value = source.shown(origin.reads, SEPARATOR)
        else:
            value = staged_value(ctx, self._staging, item, source, fits=True)
        if origin.xref:
            value = self._translated(item, value, is_shown=is_shown)
        if origin.default is None:
            return value
        own = self._staging.spec, self._labels[item], origin.default, item.staging_type, item.column
        value = sa.func.coalesce(value, constant_of(ctx, *own))
        sound = [each.why.is_(None) for each in self._failures if each.item is item]
        return sa.case((sa.and_(*sound), value)) if sound else value

    def _guarded(self, item: StagedInput) -> Expression:
        if (refusals := self._refusals.get(item)) is None:
            return self._rule(item)
        self._rows = self._rows.outerjoin(refusals, refusals.c.DTURefused == self._source.row)
        shown = self._source.shown(item.origin.reads) if item.origin.reads else None
        self._failures.append(_Failure(item, refusals.c.DTUWhy, shown, RULE_FAILS))
        return sa.case((refusals.c.DTURefused.is_(None), self._rule(item)))

    def _translated(self, item: StagedInput, text: Expression, *, is_shown: bool) -> Expression:
        name, text = item.origin.xref or "", sa.func.coalesce(text, sa.literal_column("''"))
        known = Translations(self._database, text, self._sql_type(item))
        if not is_shown:
            if name not in self._mappers:
                self._mappers[name] = ValueMapper(self._ctx, name)
            choose = partial(_target, self._mappers[name], item.staging_type)
            known.fill(self._select(), item.column, choose)
        self._rows = self._rows.outerjoin(known.table, known.match)
        if known.refused:
            shown = text if item.origin.rule else self._source.shown(item.origin.reads)
            self._failures.append(_Failure(item, known.why, shown, known.why))
        return known.value

    def statement(
        self, into: sa.Table, given: Mapping[str, Expression], *, is_shown: bool = False
    ) -> sa.Insert:
        """`given` are the other columns. A column `FAILED` gets 1 where a value is lacking."""
        self._reset()
        prefix = COMPUTED if FAILED in into.c else ""
        values = {prefix + i.name: self._value(i, is_shown=is_shown) for i in self._labels}
        if prefix:
            values[FAILED] = flag(any_of([each.why.is_not(None) for each in self._failures]))
        columns = {**given, **values}
        return sa.insert(into).from_select(list(columns), self._select(*columns.values()))

    def insert(self, into: sa.Table, given: Mapping[str, Expression]) -> int:
        """Runs `statement`, and gives its rows."""
        ruled, rows = [item for item in self._labels if item.origin.rule], 0

        def write() -> None:
            nonlocal rows
            rows = self._database.write(self.statement(into, given))

        if not ruled:
            write()
        elif attempt(self._ctx, write, self._staging.name, self._source.name):
            searched = {item: self._search(item) for item in ruled}
            self._refusals = {item: found for item, found in searched.items() if found is not None}
            write()
        return rows

    def _search(self, item: StagedInput) -> sa.Table | None:
        """The rows that a rule fails on, each as DTURefused with its DTUWhy."""
        ctx, database, source = self._ctx, self._database, self._source
        types, text = database.types, database.types.sql_type(TEXT)
        alike = source_key(source, item.origin.reads)
        if work_names.ROW.casefold() in names_in(ctx, item.origin.rule):
            alike.append(source.row)
        first = sa.func.min(source.row).over(partition_by=alike or None)
        rows = sa.select(source.row, first).where(*self._among)
        families = database.scratch.fill({"Member": types.row_key, "Family": types.bigint}, rows)
        if not (errors := self._errors(item, source.row.in_(sa.select(families.c.Family)))):
            return None
        whys = database.scratch.create({"Family": types.row_key, "Why": text})
        messages = [f"{RULE_FAILS}: {error}".replace("\0", "") for error in errors.values()]
        database.dml.load_values(whys, [list(errors), messages], [ColumnInfo("Why", TEXT, text)])
        database.tables.analyze(whys)
        refused = sa.select(families.c.Member, whys.c.Why).where(families.c.Family == whys.c.Family)
        return database.scratch.fill({"DTURefused": types.row_key, "DTUWhy": text}, refused)

    def _errors(self, item: StagedInput, is_sample: Expression) -> dict[int, RowError]:
        """Tries a rule on one row for each of its distinct inputs."""
        ctx, database, source = self._ctx, self._database, self._source
        shape = _plain_shape(source)
        copied = sa.select(*(source.table.c[name] for name in shape)).where(is_sample)
        samples = database.scratch.fill(shape, copied)
        database.tables.index(samples, [work_names.ROW])
        named = samples.alias(source.table.name)
        sql_type = database.types.sql_type(TEXT) if item.origin.xref else self._sql_type(item)
        results = database.scratch.create({"Result": sql_type})

        def try_range(low: int, high: int) -> RowError | None:
            rows = sa.select(self._rule(item)).select_from(named)
            rows = rows.where(named.c[work_names.ROW].between(low, high))
            write = partial(database.write, sa.insert(results).from_select(["Result"], rows))
            return attempt(ctx, write, self._staging.name, source.name, item.name, low, high)

        label = f"staging {self._staging.name}: the rule of {self._labels[item]}"
        if error := try_range(0, -1):
            raise StepError(f"{label} fails: {error}")
        found = refused_ids(ctx, ids_in_order(ctx, samples.c[work_names.ROW]), try_range)
        errors = dict(islice(found, MOST_REFUSED_VALUES + 1))
        if len(errors) > MOST_REFUSED_VALUES:
            raise StepError(
                f"{label} fails on more than {MOST_REFUSED_VALUES:,} different values, first with: "
                f"{next(iter(errors.values()))}"
            )
        return errors

    def reject_failures(self) -> bool:
        """After an insert into the staging table. Tells whether a row was rejected."""
        work, faults = self._staging.work, []
        for failure in self._failures:
            shown = sa.null() if failure.shown is None else failure.shown
            columns = numbered([self._source.row, failure.why, shown])
            row, why, value = (failed := self._select(*columns).subquery()).c
            reason, message = (
                (failure.reason, why) if isinstance(failure.reason, str) else (why, None)
            )
            rows = work.table.join(failed, row == work.row)
            faults.append(
                Fault(why.is_not(None), reason, self._labels[failure.item], value, message, rows)
            )
        for mapper in self._mappers.values():
            mapper.store_missing()
        return RowFlags(self._ctx, work).record(faults) is not None

    def check(self) -> None:
        """Raise for a rule that the database does not understand, writing nothing."""
        database, source = self._database, self._source
        empty = [
            database.expressions.cast(sa.null(), sql_type).label(source.table.c[name].name)
            for name, sql_type in source.shape.items()
            if name in source.types
        ]
        rows = sa.select(*empty, ZERO.label(source.table.c[work_names.ROW].name)).subquery(
            source.table.name
        )
        coming = {*self._ctx.created_earlier, *own_tables(self._ctx)} - {source.name.casefold()}
        for name in self._staging.spec.value_maps:
            check_value_map(self._ctx, name)
        for item, label in self._labels.items():
            if item.origin.rule and coming.isdisjoint(names_in(self._ctx, item.origin.rule)):
                with located(self._staging.spec, f"{self._staging.name}: {label}", "fields", label):
                    database.rows(sa.select(self._rule(item)).select_from(rows).where(NEVER))


def _target(mapper: ValueMapper, type_: FieldType, legacy: str, rows: int) -> str | None:
    if mapper.lacks(legacy, rows):
        raise ValueError(f"is not in value map {mapper.name}")
    target = mapper.target(legacy)
    try:
        return None if target is None else parse_literal(target, type_)
    except ValueError as error:
        raise ValueError(f'value map {mapper.name} gives "{target}": {error}') from None


def _plain_shape(source: WorkTable) -> dict[str, str]:
    return {name: sql_type for name, sql_type in source.shape.items() if name != work_names.ID}


def with_computed(
    ctx: StepContext,
    staging: StagingTable,
    fields: Sequence[StagedField],
    source: WorkTable,
    *among: Expression,
) -> WorkTable:
    """A source's table from which `input_values` can take these fields.

    If none of them is computed, that is the table itself. Otherwise it is a copy of the rows that
    meet `among`, with the computed inputs and `FAILED`.
    """
    if not (items := computed_inputs(fields)):
        return source
    types, own = ctx.database.types, _plain_shape(source)
    shape = own | {COMPUTED + i.name: types.sql_type(i.staging_type, i.column) for i in items}
    copy = ctx.database.scratch.create(shape | {FAILED: types.flag_type})
    given: dict[str, Expression] = {name: source.table.c[name] for name in own}
    Computation(ctx, staging, fields, source, *among).insert(copy, given)
    ctx.database.tables.analyze(copy)
    return replace(source, copy=cast(sa.Table, copy.alias(source.table.name)))


def has_failed(source: WorkTable) -> Expression:
    """For the result of `with_computed`: a rule or a map has given the row no value."""
    return source.table.c[FAILED] == ONE if FAILED in source.table.c else NEVER
