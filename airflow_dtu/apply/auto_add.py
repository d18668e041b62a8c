"""Add the keys that a lookup does not find."""

from collections.abc import Iterator
from dataclasses import replace

import sqlalchemy as sa

from airflow_dtu.apply.delta import Delta
from airflow_dtu.apply.languages import insert_rows, lock_key_inserts
from airflow_dtu.apply.writer import ChangeWriter, TrialWriter
from airflow_dtu.database.catalogue import Generated
from airflow_dtu.database.expressions import ONE, ZERO, Expression, numbered
from airflow_dtu.database.sql.script import enclosed
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.model import StagedField, StagingTable
from airflow_dtu.staging.screening import fit_checks
from airflow_dtu.staging.source_values import constant_of
from airflow_dtu.steps.context import StepContext


class AutoAdd:
    """Adds the keys that one lookup does not find to the table that it looks up."""

    def __init__(self, ctx: StepContext, staging: StagingTable, field: StagedField) -> None:
        assert field.lookup
        self._ctx = ctx
        self._staging = staging
        self.field = field
        self._lookup = field.lookup
        self._key = field.lookup.key
        self.table = self._key.base.name

    def _new_row(
        self, rows: sa.FromClause
    ) -> tuple[sa.FromClause, dict[str, Expression], list[Expression]]:
        """`rows` with the key's own lookups, the new row's values, and when it can be added."""
        given = iter(self._staging.staged(self.field))
        values: dict[str, Expression] = {}
        complete = []
        for part in self._key.parts:
            inputs = [next(given) for _ in (part.lookup.key.leaves if part.lookup else [part])]
            value = inputs[0]
            if part.lookup:
                rows, value = part.lookup.join(rows, inputs)
            values[part.column.name] = value
            is_empty = sa.and_(*(item.is_(None) for item in inputs))
            empty = [is_empty] if self._key.may_be_empty(part.column) else []
            complete.append(sa.or_(value.is_not(None), *empty))
        return rows, self._constants() | values, complete

    def _constants(self) -> dict[str, Expression]:
        """The lookup table's own `value` fields go into the rows that are added."""
        constants, spec, database = {}, self._key.spec, self._ctx.database
        for name, field in spec.active_fields.items():
            if field.value and not field.lookup and name not in spec.key_fields:
                column = self._key.base.column(name)
                type_ = database.types.reading_type(column)
                constant = constant_of(self._ctx, spec, name, field.value[0], type_, column)
                constants[column.name] = database.coercion.stored(constant, type_, column)
        return constants

    def check(self) -> None:
        base = self._key.base
        _, values, _ = self._new_row(self._staging.work.table)
        for column in base.columns:
            needed = not (column.nullable or column.default or base.completes_rows)
            if (
                needed
                and column != self._key.shared_id
                and column.generated == Generated.NO
                and column.name not in values
            ):
                raise self._staging.spec.error(
                    f"staging {self._staging.name}: auto_add cannot add to {base.name}, where "
                    f"{column.name} is NOT NULL. Give it a `value` under staging {self._key.name}.",
                    "fields",
                    self.field.label,
                )

    def faults(self, delta: Delta) -> Iterator[Fault]:
        """Keys that the lookup table could not take."""
        is_open, base = delta.open_flag(self.field) == ONE, self._key.base
        for fault in fit_checks(self._ctx, self._staging, self.field):
            yield replace(fault, condition=sa.and_(is_open, fault.condition))
        rows, values, _ = self._new_row(delta.with_staging)
        named = [value.label(sa.quoted_name(name, True)) for name, value in values.items()]
        new = sa.select(delta.table.c.DTUID.label("DTUID"), *named).select_from(rows).where(is_open)
        candidates = new.correlate(None).subquery(sa.quoted_name(base.name, True))
        for check in base.checks:
            if set(base.columns_in(check.sql)) <= set(values):
                broken = sa.select(candidates.c.DTUID).where(sa.not_(enclosed(check.sql)))
                reason = f"cannot be added to {base.name}: it breaks the check {check.name}"
                shown = self._staging.shown(self.field)
                yield Fault(delta.table.c.DTUID.in_(broken), reason, self.field.label, shown)

    def add(self, delta: Delta) -> int:
        """Once for each key, as its first row spells it."""
        lock_key_inserts(self._ctx, self._key)
        added = self._insert(delta, ChangeWriter)
        self._ctx.audit(self._key.base.name, "auto_add", inserted=added)
        return added

    def try_out(self, delta: Delta, among: Expression) -> None:
        self._insert(delta, TrialWriter, among)

    def _insert(self, delta: Delta, writing: type[ChangeWriter], *among: Expression) -> int:
        key = self._key
        given = self._staging.staged(self.field)
        rows, found = self._lookup.join(delta.with_staging, given)
        rows_, values, complete = self._new_row(rows)
        rank = sa.func.row_number().over(
            partition_by=self._key.comparable(given), order_by=delta.order
        )
        order = numbered(delta.order, "o")
        named = numbered(values.values(), "v")
        wanted = (
            sa.select(*named, *order, rank.label("place"))
            .select_from(rows_)
            .where(delta.open_flag(self.field) == ONE, found.is_(None), *complete, *among)
            .subquery()
        )
        first = sa.select(wanted).where(wanted.c.place == ONE)
        new = dict(zip(values, wanted.c, strict=False))
        writer = writing(self._ctx, key.base, key.column_names, key.scope)
        return insert_rows(
            self._ctx, writer, key, new, first, wanted.c.o0, [wanted.c.o0, wanted.c.o1]
        )


def resolve_again(ctx: StepContext, delta: Delta, field: StagedField) -> None:
    """Give the open rows what their lookup finds now."""
    assert field.lookup
    table, is_open = delta.table, delta.open_flag(field)
    rows, found = field.lookup.join(delta.with_staging, delta.staging.staged(field))
    resolved = sa.select(table.c.DTUID.label("id"), found.label("found")).select_from(rows)
    known = resolved.where(is_open == ONE, found.is_not(None)).subquery()
    values: dict[str, Expression] = {
        str(delta.value(field.name).key): known.c.found,
        str(is_open.key): ZERO,
        str(delta.differs_flag(field).key): ONE - table.c.DTUNew,
    }
    if delta.decides(field):
        values["DTUWrite"] = ONE
    ctx.database.write(ctx.database.dml.update_from(table, values, known.c.id == table.c.DTUID))
