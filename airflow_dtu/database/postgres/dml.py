"""PostgreSQL's loads, writes and triggers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, Generated, TableInfo
from airflow_dtu.database.dml import Dml, Record, Triggers
from airflow_dtu.database.expressions import Query
from airflow_dtu.database.sql.script import Fragment, Part, Statement

if TYPE_CHECKING:
    import pyarrow as pa


_NEW_ROWS = "dtu_new"


class PostgresDml(Dml):
    """PostgreSQL's way to load and write rows."""

    rows_per_insert = 50_000  # then the rows are still in memory for the history and the checks

    def loading(self, table: sa.Table, batch: "pa.RecordBatch") -> Callable[[], None]:
        from airflow_dtu.database.postgres.bulk import copy_text

        data = copy_text(batch)
        columns = self._tables.column_list(table, batch.schema.names)

        def send() -> None:
            with self._copying(
                f"COPY {self._tables.name_of(table)} ({columns}) FROM STDIN"
            ) as copy:
                copy.write(data)

        return send

    def load_values(
        self, table: sa.Table, columns: Sequence[Sequence[Any]], like: Sequence[ColumnInfo]
    ) -> None:
        with self._copying(f"COPY {self._tables.name_of(table)} FROM STDIN") as copy:
            for row in zip(*columns, strict=True):
                copy.write_row(row)

    @contextmanager
    def _copying(self, sql: str) -> Iterator[Any]:
        database = self._database
        with database.translated(), database.driver.cursor() as cursor, cursor.copy(sql) as copy:
            yield copy

    def inserting(
        self, info: TableInfo, columns: Sequence[str], rows: sa.Select[Any]
    ) -> sa.Executable:
        if all(info.column(name).generated != Generated.IDENTITY for name in columns):
            return super().inserting(info, columns, rows)
        return Statement(f"{self._insert_into(info, columns)} OVERRIDING SYSTEM VALUE ", rows)

    @contextmanager
    def insert_returning_keys(
        self,
        info: TableInfo,
        columns: Sequence[str],
        rows: sa.Select[Any],
        key: Sequence[str],
        into: sa.Table,
    ) -> Iterator[sa.Executable]:
        end = f"INSERT INTO {self._tables.name_of(into)} TABLE {_NEW_ROWS}"
        yield self._returning(info, columns, rows, key, end)

    def _returning(
        self,
        info: TableInfo,
        columns: Sequence[str],
        rows: Query,
        given: Sequence[str],
        *then: Part,
    ) -> Statement:
        start = f"WITH {_NEW_ROWS} AS ({self._insert_into(info, columns)}"
        if any(info.column(name).generated == Generated.IDENTITY for name in columns):
            start += " OVERRIDING SYSTEM VALUE"
        end = f"RETURNING {self._tables.column_list(self._tables.of(info), given)})"
        return Statement(f"{start} ", rows, f" {end} ", *then)

    def carries_lines(self, info: TableInfo, columns: Sequence[str]) -> bool:
        """A trigger may change a row after RETURNING has shown it."""
        return not self._database.triggers.are_enabled(info)

    def insert_recorded(
        self, info: TableInfo, columns: Sequence[str], rows: Query, lines: Query, record: Record
    ) -> int:
        """RETURNING cannot show the line, but gives the rows in the order in which they came."""
        new = self._tables.of(replace(info, path=(_NEW_ROWS,)))
        line = Fragment("(ARRAY(", lines.correlate(None), "))[row_number() OVER ()]")
        into, copy = record(new, new, line)
        start = f"{self._insert_into(into, copy.selected_columns.keys())} "
        return self._database.change(
            self._returning(info, columns, rows, info.column_names, start, copy)
        )

    @contextmanager
    def given_identities(self, info: TableInfo, columns: Sequence[str]) -> Iterator[None]:
        """Move each sequence past the given values, or the application's next insert fails."""
        yield
        table = self._tables.of(info)
        for column in columns:
            sequence = sa.func.pg_get_serial_sequence(self._database.quote(*info.path), column)
            highest = sa.select(sa.func.max(table.c[column])).scalar_subquery()
            last = sa.func.coalesce(sa.func.pg_sequence_last_value(sequence), 0)
            self._database.rows(sa.select(sa.func.setval(sequence, highest)).where(highest > last))


class PostgresTriggers(Triggers):
    """PostgreSQL's triggers."""

    def _enabled(self, table: TableInfo) -> Iterator[tuple[str, str]]:
        """Those of its partitions too."""
        listing = """
            WITH RECURSIVE tree AS (
                SELECT CAST(CAST(:name AS regclass) AS oid) AS member
                UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member)
            SELECT CAST(CAST(tgrelid AS regclass) AS text), tgname, tgenabled = 'A'
            FROM pg_trigger JOIN tree ON tgrelid = member
            WHERE NOT tgisinternal AND tgenabled IN ('O', 'A')
        """
        for owner, name, always in self._ask(listing, self._database.quote(*table.path)):
            trigger = f"TRIGGER {self._database.quote(name)}"
            yield (
                f"ALTER TABLE ONLY {owner} DISABLE {trigger}",
                f"ALTER TABLE ONLY {owner} ENABLE {'ALWAYS ' if always else ''}{trigger}",
            )
