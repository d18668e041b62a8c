"""The constants of a job, as values of a column's type."""

from airflow_dtu.database.values import Expression
from airflow_dtu.definition.model import Model, Scalar
from airflow_dtu.definition.types import FieldType
from airflow_dtu.sources.literals import parse_literal
from airflow_dtu.steps.context import Run


def constant_of(run: Run, owner: Model, field: str, given: Scalar, type_: FieldType) -> Expression:
    value = run.scalar(run.constant(given), type_)
    try:
        return run.database.values.constant(parse_literal(value, type_), type_)
    except ValueError as error:
        raise owner.error(f'{field}: the value "{value}": {error}.', "fields", field) from None
