"""Read rows that are bound for another table."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from airflow_dtu.database.base import Database, Rows
from airflow_dtu.spool import Spool


@contextmanager
def read_rows(
    database: Database, query: sa.Executable, *, to_the_end: bool
) -> Iterator[tuple[list[str], Iterator[Rows]]]:
    """`to_the_end` reads all rows to disk first, which frees the connection for writing."""
    with Spool() as spool:
        with database.stream(query, heard=True) as (columns, batches):
            if not to_the_end:
                yield columns, batches
                return
            for batch in batches:
                spool.add(list(map(tuple, batch)))
        yield columns, spool.read()
