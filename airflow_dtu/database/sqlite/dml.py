"""SQLite's loads, writes and triggers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, TableInfo
from airflow_dtu.database.dml import Dml, Record, Triggers
from airflow_dtu.database.expressions import Query, number
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.database.types import definition_of

if TYPE_CHECKING:
    import pyarrow as pa


VALUES_PER_INSERT = 8_000  # the limit is 32,766; a table has at most 2,000 columns


class SqliteDml(Dml):
    """SQLite's way to load and write rows."""

    def loading(self, table: sa.Table, batch: "pa.RecordBatch") -> Callable[[], None]:
        # The driver takes longest over None. None of our columns that may be NULL has a default.
        names = [name for name in batch.schema.names if batch[name].null_count < batch.num_rows]
        return self._inserting(table, names, [_exact(table.c[name], batch[name]) for name in names])

    def load_values(
        self, table: sa.Table, columns: Sequence[Sequence[Any]], like: Sequence[ColumnInfo]
    ) -> None:
        to_driver = self._database.types.to_driver
        self._inserting(table, table.c.keys(), [list(map(to_driver, each)) for each in columns])()

    def _inserting(
        self, table: sa.Table, names: Sequence[str], columns: list[list[Any]]
    ) -> Callable[[], None]:
        """Many rows to a statement: each one costs the driver more than its values do."""
        start = f"{self._insert_into(table, names)} VALUES "
        row, step = f"({', '.join('?' * len(names))})", VALUES_PER_INSERT // max(1, len(names))
        values: list[Any] = [None] * sum(map(len, columns))
        for index, column in enumerate(columns):
            values[index :: len(columns)] = column

        def send() -> None:
            with self._database.translated():
                for first in range(0, len(values), step * len(names) or 1):
                    part = values[first : first + step * len(names)]
                    sql = start + ", ".join([row] * (len(part) // len(names)))
                    self._database.driver.execute(sql, part)

        return send

    @contextmanager
    def insert_returning_keys(
        self,
        info: TableInfo,
        columns: Sequence[str],
        rows: sa.Select[Any],
        key: Sequence[str],
        into: sa.Table,
    ) -> Iterator[sa.Executable]:
        """SQLite's RETURNING cannot feed another statement."""
        database = self._database
        listed = ", ".join(f"NEW.{database.quote(name)}" for name in key)
        event = f"AFTER INSERT ON {database.quote('main', info.name)}"
        body = f"INSERT INTO {self._tables.name_of(into)} VALUES ({listed});"
        database.execute(Statement(f"CREATE TEMP TRIGGER dtu_new {event} BEGIN {body} END"))
        yield self.inserting(info, columns, rows)
        database.execute(Statement("DROP TRIGGER temp.dtu_new"))

    def carries_lines(self, info: TableInfo, columns: Sequence[str]) -> bool:
        """New rowids follow each other, unless they are given or have reached the highest one."""
        rowid = info.identities(info.primary_key)
        if (
            not rowid
            or rowid[0] in columns
            or info.replaces_rows
            or self._database.triggers.are_enabled(info)
        ):
            return False
        return (self._highest(info) or 0) < 2**62

    def _highest(self, info: TableInfo) -> Any:
        return self._database.scalar(
            sa.select(sa.func.max(self._tables.of(info).c[info.primary_key[0]]))
        )

    def insert_recorded(
        self, info: TableInfo, columns: Sequence[str], rows: Query, lines: Query, record: Record
    ) -> int:
        database, table = self._database, self._tables.of(info)
        places = database.scratch.create(
            {"Place": database.types.row_key, "Line": database.types.bigint}
        )
        sent = database.write(sa.insert(places).from_select(["Line"], lines))
        if (inserted := database.change(self.inserting(info, columns, rows))) == sent:
            rowid, before = table.c[info.primary_key[0]], number(self._highest(info) - sent)
            # Both ways, so that either table can be searched, whatever the statistics say.
            is_new = sa.and_(rowid == places.c.Place + before, places.c.Place == rowid - before)
            into, copy = record(places.join(table, is_new), table, places.c.Line)
            database.write(sa.insert(into).from_select(copy.selected_columns.keys(), copy))
        return inserted

    @contextmanager
    def given_identities(self, info: TableInfo, columns: Sequence[str]) -> Iterator[None]:
        yield  # the next rowid follows the highest one by itself


class SqliteTriggers(Triggers):
    """SQLite's triggers."""

    def fire_without_rows(self, table: TableInfo) -> bool:
        return table.is_view  # the rows of a view are not counted

    def _enabled(self, table: TableInfo) -> Iterator[tuple[str, str]]:
        """SQLite can only drop them, and create them again in their order."""
        listing = (
            "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND lower(tbl_name) "
            "= lower(:name)"
        )
        for name, sql in self._ask(f"{listing} ORDER BY rowid", table.name):
            yield f"DROP TRIGGER {self._database.quote(name)}", sql


def _exact(column: sa.Column[Any], array: "pa.Array") -> list[Any]:
    """SQLite's own reading of a number's text can be off in the last binary place."""
    from airflow_dtu.arrays import as_list

    values = as_list(array)
    if definition_of(column).startswith("REAL"):
        return [value and float(value) for value in values]
    if definition_of(column).startswith("NUMERIC"):
        return [value and _number(value) for value in values]
    return values


def _number(text: str) -> int | float:
    if len(text) > 15:
        whole, _, fraction = text.partition(".")
        if not fraction.strip("0") and abs(int(whole)) < 2**63:
            return int(whole)
    return float(text)
