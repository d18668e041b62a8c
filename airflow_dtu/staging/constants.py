"""The constants of a job, as values of a column's type."""

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.start_time import StartTime
from airflow_dtu.database.values import Expression
from airflow_dtu.definition.model import Model, Scalar
from airflow_dtu.definition.types import FieldType, Kind
from airflow_dtu.sources.literals import parse_literal
from airflow_dtu.steps.context import Run


def constant_of(
    run: Run, owner: Model, field: str, given: Scalar, type_: FieldType, column: ColumnInfo
) -> Expression:
    """A constant of the type in which it waits for `column`."""
    value, values = run.constant(given), run.database.values
    if (
        isinstance(value, StartTime)
        and type_.kind == Kind.DATETIME
        and values.holds_instants(column)
    ):
        return values.cast(values.parameter(value.instant.isoformat()), values.spell(type_, column))
    value = run.scalar(value, type_)
    try:
        return run.database.values.constant(parse_literal(value, type_), type_)
    except ValueError as error:
        raise owner.error(f'{field}: the value "{value}": {error}.', "fields", field) from None
