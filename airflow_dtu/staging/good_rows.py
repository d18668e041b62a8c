"""The user's SQL sees only the good rows of the typed tables, even through a view."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from airflow_dtu.definition import work_names
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.steps.context import Run


@contextmanager
def only_good_rows(run: Run, names: set[str]) -> Iterator[None]:
    """The rejected rows wait in scratch tables, and return in the same transaction."""
    database, aside = run.database, []
    reached = database.catalogue.reach(names)
    for typed in layout_of(run).typed.values():
        if typed.name.casefold() in reached and database.count(typed.table, ~typed.is_good):
            # Two steps side by side would each put the same rows back.
            database.lock_inserts(database.catalogue.table([typed.table.name]))
            columns = [name for name in typed.shape if name != work_names.ID]
            scratch = database.tables.scratch({name: typed.shape[name] for name in columns})
            bad = sa.select(*(typed.table.c[name] for name in columns)).where(~typed.is_good)
            database.write(sa.insert(scratch).from_select(columns, bad))
            database.write(sa.delete(typed.table).where(~typed.is_good))
            aside.append(sa.insert(typed.table).from_select(columns, sa.select(scratch)))
    yield
    for statement in aside:
        database.write(statement)
