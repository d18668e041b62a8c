"""What rejects a staged row before it is compared with the base table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from airflow_dtu.database.expressions import ONE, Expression, any_of, flag
from airflow_dtu.errors import StepError
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.keys import BusinessKey
from airflow_dtu.staging.model import StagedField, StagedInput, StagingTable, labels
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.steps.context import StepContext

UNDECIDED = (
    "is empty, but a value is stored. Set `null_overwrite` to true if that clears it, or to false "
    "if that keeps it"
)


def fit_checks(ctx: StepContext, staging: StagingTable, field: StagedField) -> Iterator[Fault]:
    for item in field.inputs:
        value = staging.as_staged(item)
        for condition, reason in ctx.database.coercion.fit_checks(
            value, item.staging_type, item.column
        ):
            yield Fault(condition, reason, field.label, staging.work.shown([item.name]))


def _is_ruled(item: StagedInput) -> bool:
    return bool(item.origin.rule) and not item.origin.xref


def _own_faults(ctx: StepContext, staging: StagingTable) -> Iterator[Fault]:
    database, work = ctx.database, staging.work
    empty = {}
    for field in staging.staged_fields:
        inputs = [(work.table.c[item.name], item) for item in field.inputs]
        if field.in_key:
            empty[field.label] = sa.and_(
                *(database.expressions.is_empty(v, item.staging_type) for v, item in inputs)
            )
            if not staging.key.may_be_empty(field.column):
                yield Fault(empty[field.label], "is part of the key but empty", field.label)
        for value, item in (each for each in inputs if staging.spec.fill or _is_ruled(each[1])):
            for condition, reason in database.coercion.malformed(value, item.staging_type):
                yield Fault(condition, reason, field.label, work.shown([item.name]))
        if not field.lookup:
            yield from fit_checks(ctx, staging, field)
    if all(staging.key.may_be_empty(field.column) for field in staging.key_fields):
        yield Fault(sa.and_(*empty.values()), "the whole key is empty", ", ".join(empty))


def _refused_texts(ctx: StepContext, staging: StagingTable) -> Iterator[Fault]:
    """The texts that are no JSON, array, address or the like, as the database finds."""
    database, work = ctx.database, staging.work
    for field in staging.staged_fields:
        for item in (item for item in field.inputs if database.coercion.may_refuse(item.column)):
            cast = database.coercion.stored(staging.as_staged(item), item.staging_type, item.column)
            try:
                with database.savepoint():
                    database.scalar(sa.select(sa.func.count(cast)).select_from(work.table))
            except StepError:
                why = database.refusal(work.table.c[item.name], item.column)
                reason = f"is not a value of the column's type, {item.column.sql_type}"
                message = database.expressions.concat(f"{reason}: ", why)
                yield Fault(why.is_not(None), reason, field.label, work.shown([item.name]), message)


def _blank_what_files_lack(ctx: StepContext, staging: StagingTable) -> None:
    """What is computed from a missing column serves a new key, and overwrites nothing."""
    work, key = staging.work, staging.key
    for field in (f for f in staging.staged_fields if f.is_computed and not f.in_key):
        if not (lacking := list(staging.lacks_column(ctx, field))):
            continue
        stored, given = key.known_keys(), staging.staged(*staging.key_fields)
        rows = work.table.outerjoin(stored, key.finds(stored, given))
        is_known: list[Expression] = [leaf.is_not(None) for leaf in key.leaves_of(stored)]
        if staging.takes_last(ctx):
            place = sa.func.row_number().over(
                partition_by=key.comparable(given), order_by=work.order
            )
            is_known.append(place > ONE)
        judged = sa.select(work.id.label("id"), flag(any_of(is_known)).label("known"))
        known = judged.select_from(rows).where(work.is_good).correlate(None).subquery()
        blanks = {item.name: sa.null() for item in field.inputs}
        own = known.c.id == work.id, known.c.known == ONE, any_of(lacking)
        ctx.database.write(ctx.database.dml.update_from(work.table, blanks, *own))


def screen(ctx: StepContext, staging: StagingTable, *written: Expression) -> None:
    """Reject rows on their own merits. Only those that meet `written` must fit their columns."""
    flags = RowFlags(ctx, staging.work)
    if refused := list(_refused_texts(ctx, staging)):
        flags.record(refused)
    faults = _own_faults(ctx, staging)
    flags.reject_any(replace(each, condition=sa.and_(each.condition, *written)) for each in faults)
    _blank_what_files_lack(ctx, staging)


def not_found(staging: StagingTable, field: StagedField, condition: Expression) -> Fault:
    assert field.lookup
    reason = f"is not found in {field.lookup.key.base.name}"
    return Fault(condition, reason, field.label, staging.shown(field), is_unresolved=True)


def reject_unresolved(
    ctx: StepContext, staging: StagingTable, fields: Sequence[StagedField], *among: Expression
) -> None:
    """For a handler's rows that take no pass: these lookups must find exactly one row."""
    flags = RowFlags(ctx, staging.work)
    flags.record(ambiguities(staging, fields, own_key=False))
    for field in fields:
        assert field.lookup
        rows, found = field.lookup.join(staging.work.table, staging.staged(field))
        missing = sa.and_(staging.is_given(field), found.is_(None), *among)
        flags.record([replace(not_found(staging, field, missing), rows=rows)])


def ambiguities(
    staging: StagingTable, fields: Sequence[StagedField], *, own_key: bool = True
) -> Iterator[Fault]:
    """A key or a lookup that finds several base rows."""

    def fault(key: BusinessKey, *given: StagedField) -> Fault:
        repeated = key.repeated(fallback=key is not staging.key or not given[0].in_key)
        rows = staging.work.table.join(repeated, key.finds(repeated, staging.staged(*given)))
        reason = f"matches more than one row of {key.base.name}"
        return Fault(
            staging.is_given(*given), reason, labels(given), staging.shown(*given), rows=rows
        )

    if own_key and not staging.key.is_unique:
        yield fault(staging.key, *staging.key_fields)
    for field in fields:
        if field.lookup and not field.lookup.key.is_unique:
            yield fault(field.lookup.key, field)
