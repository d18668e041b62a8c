"""What a source's rows say in some fields, also the rows that never reached the staging table."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from airflow_dtu.database.values import Expression, any_of, collated
from airflow_dtu.definition.types import Kind
from airflow_dtu.staging.constants import constant_of
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.mapping import Field, Mapping
from airflow_dtu.staging.work_table import WorkTable
from airflow_dtu.steps.context import Run


@dataclass(frozen=True)
class SourceValues:
    rows: sa.FromClause
    values: list[Expression]
    """One for each input, over the typed table alone."""
    is_empty: list[Expression]
    is_unreadable: Expression
    """The row was rejected, and one of these values, or the row's very shape, was lost."""


def input_values(
    run: Run, mapping: Mapping, fields: Sequence[Field], table: WorkTable
) -> list[Expression]:
    """Over a table that has the source's typed fields, ready to be compared as when staged."""
    values, given = run.database.values, []
    for item in (item for field in fields for item in field.inputs):
        if item.source_field is None:
            assert item.constant is not None
            value = constant_of(run, mapping.spec, item.name, item.constant, item.carrier)
        else:
            read = table.table.c[item.source_field]
            value = values.carried(read, table.types[item.source_field], item.carrier)
        if item.column.collation and item.carrier.kind == Kind.TEXT:
            value = collated(value, item.column.collation)
        given.append(values.stored(value, item.carrier, item.column))
    return given


def source_values(run: Run, mapping: Mapping, fields: Sequence[Field]) -> SourceValues:
    layout, source = layout_of(run), mapping.spec.from_ or ""
    typed, untyped = layout.typed[source], layout.untyped.get(source)
    given, empty, lost = input_values(run, mapping, fields, typed), [], []
    for value, item in zip(given, (i for field in fields for i in field.inputs), strict=True):
        origin = item.source_field
        empty.append((typed.table.c[origin] if origin else value).is_(None))
        if origin and untyped:
            lost.append(sa.and_(empty[-1], untyped.table.c[origin].is_not(None)))
    lost.append(sa.and_(*(typed.table.c[name].is_(None) for name in typed.types)))
    rows = typed.table.join(untyped.table, untyped.row == typed.row) if untyped else typed.table
    return SourceValues(rows, given, list(empty), sa.and_(~typed.is_good, any_of(lost)))
