"""The values that a staging table gets from its source's rows and from the job's constants."""

from collections.abc import Sequence
from typing import cast

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import Expression, collated
from airflow_dtu.database.sql.start_time import StartTime
from airflow_dtu.definition.model import Model, Scalar
from airflow_dtu.definition.types import FieldType, Kind
from airflow_dtu.sources.parsing.literals import parse_literal
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagedField, StagedInput, StagingTable, WorkTable
from airflow_dtu.steps.context import StepContext

COMPUTED = "DTU_"
"""Goes before the name of a computed input, where it stands beside the source's fields."""


def constant_text(
    ctx: StepContext, owner: Model, field: str, given: Scalar, type_: FieldType, column: ColumnInfo
) -> str | None:
    """A constant as canonical text, for the type in which it waits for `column`."""
    value = ctx.variables.constant(given)
    if _is_instant(ctx, given, type_, column):
        return str(value.instant.isoformat())
    value = ctx.variables.scalar(value, type_)
    try:
        return parse_literal(value, type_)
    except ValueError as error:
        raise owner.error(f'{field}: the value "{value}": {error}.', "fields", field) from None


def _is_instant(ctx: StepContext, given: Scalar, type_: FieldType, column: ColumnInfo) -> bool:
    is_start = isinstance(ctx.variables.constant(given), StartTime)
    return is_start and type_.kind == Kind.DATETIME and ctx.database.types.holds_instants(column)


def constant_of(
    ctx: StepContext, owner: Model, field: str, given: Scalar, type_: FieldType, column: ColumnInfo
) -> Expression:
    """The same in SQL."""
    text, expressions = (
        constant_text(ctx, owner, field, given, type_, column),
        ctx.database.expressions,
    )
    if _is_instant(ctx, given, type_, column):
        return expressions.cast(
            expressions.parameter(text), ctx.database.types.sql_type(type_, column)
        )
    return expressions.constant(text, type_)


def stored_constant(
    ctx: StepContext, owner: Model, field: str, given: Scalar | None, column: ColumnInfo
) -> Expression:
    """A constant, ready to be written to `column` or compared with it."""
    value = (
        sa.null() if given is None else constant_of(ctx, owner, field, given, column.type, column)
    )
    return ctx.database.coercion.stored(value, column.type, column)


def stamps_of(ctx: StepContext, staging: StagingTable) -> dict[str, Expression]:
    """By column, what the `on_change` fields give a row that changes without being in the input."""
    stamps = {}
    for field in (f for f in staging.fields if f.spec.write == "on_change"):
        given = [_without_a_row(ctx, staging, item) for item in field.inputs]
        values = [value for value in given if value is not None]
        if len(values) == len(given) and field.lookup:
            known = field.lookup.key.known_keys(field.lookup.target, fallback=True)
            found = sa.select(known.c.DTUTarget).where(field.lookup.key.finds(known, values))
            stamps[field.name] = cast(Expression, found.scalar_subquery())
        elif len(values) == len(given):
            (stamps[field.name],) = values
    return stamps


def _without_a_row(ctx: StepContext, staging: StagingTable, item: StagedInput) -> Expression | None:
    origin, type_ = item.origin, item.staging_type
    if origin.constant is not None:
        value = constant_of(ctx, staging.spec, item.name, origin.constant, type_, item.column)
    elif origin.rule and not (origin.reads or origin.xref):
        value = ctx.condition(origin.rule)
    else:
        return None
    return ctx.database.coercion.stored(value, type_, item.column)


def staged_value(
    ctx: StepContext, staging: StagingTable, item: StagedInput, table: WorkTable, *, fits: bool
) -> Expression:
    """An input's source field in one of the source's tables, as the staging table holds it.

    `fits` says that the value is known to be of its declared type.
    """
    database, source, field = ctx.database, staging.spec.from_ or "", item.origin.source_field or ""
    read: Expression = table.table.c[field]
    type_, zoning = table.types[field], layout_of(ctx).zonings[source][field]
    if fits and ctx.job.sources[source].fill:
        type_ = layout_of(ctx).types[source][field]
        read = database.coercion.narrowed(read, type_)
    if zoning.holds_instants:
        if zoning.zone and not database.types.holds_instants(item.column):
            read = database.expressions.local_time(read, zoning.zone)
        return database.coercion.as_staged(read, type_, item.staging_type)
    value, choice = database.coercion.as_staged(read, type_, item.staging_type), zoning.ambiguous
    instants = (
        database.expressions.instants(value, item.staging_type, item.column) if choice else None
    )
    return value if instants is None else instants[choice == "later"]


def input_value(
    ctx: StepContext, staging: StagingTable, item: StagedInput, table: WorkTable
) -> Expression:
    """An input as the fill would stage it, over a table that `with_computed` has given."""
    if item.origin.is_computed:
        return table.table.c[COMPUTED + item.name]
    if (constant := item.origin.constant) is not None:
        return constant_of(ctx, staging.spec, item.name, constant, item.staging_type, item.column)
    return staged_value(ctx, staging, item, table, fits=False)


def input_values(
    ctx: StepContext, staging: StagingTable, fields: Sequence[StagedField], table: WorkTable
) -> list[Expression]:
    """The same for all inputs of some fields, ready to be compared as when staged."""
    given = []
    for item in (item for field in fields for item in field.inputs):
        value = input_value(ctx, staging, item, table)
        if item.column.collation and item.staging_type.kind == Kind.TEXT:
            value = collated(value, item.column.collation)
        given.append(ctx.database.coercion.stored(value, item.staging_type, item.column))
    return given
