"""A source whose typed table the user's SQL fills."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.user_sql import Statement
from airflow_dtu.database.values import INTEGER_BOUNDS, number
from airflow_dtu.definition import work_names
from airflow_dtu.definition.source import Source
from airflow_dtu.definition.types import Kind
from airflow_dtu.staging.flags import Fault, Flags
from airflow_dtu.staging.good_rows import only_good_rows
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.work_table import WorkTable
from airflow_dtu.steps.context import Run


def fill_source(run: Run, name: str, statements: Sequence[Statement], names_used: set[str]) -> int:
    """Gives the rows, and leaves them numbered."""
    typed = layout_of(run).typed[name]
    with only_good_rows(run, names_used):
        for statement in statements:
            run.database.run(statement)
    numbers = typed.table.c[work_names.ID]
    lowest = run.database.scalar(sa.select(sa.func.min(numbers))) or 1
    numbered = numbers + number(work_names.first_row(run.job, name) + 1 - lowest)
    return run.database.write(sa.update(typed.table).values({work_names.ROW: numbered}))


def check_filled(run: Run, name: str) -> None:
    typed = layout_of(run).typed[name]
    flags = Flags(run, typed)
    flags.take_from_user()
    flags.reject_any(_faults(run, run.job.sources[name], typed))


def _faults(run: Run, source: Source, typed: WorkTable) -> Iterator[Fault]:
    values = run.database.values
    for name, field in source.fields.items():
        value, carrier = typed.table.c[name], typed.types[name]
        bounds = INTEGER_BOUNDS[64] if field.type.kind == Kind.INTEGER else None
        declared = ColumnInfo(name, field.type, str(field.type), bounds=bounds)
        tests = [*values.malformed(value, carrier), *values.misfits(value, carrier, declared)]
        if field.required:
            tests.append((values.is_empty(value, carrier), "is required but empty"))
        for condition, reason in tests:
            yield Fault(condition, reason, name, typed.shown([name]))
