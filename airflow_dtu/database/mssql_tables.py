"""SQL Server's tables: bulk copy, scratch tables, identities."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, Generated, TableInfo
from airflow_dtu.database.mssql_text import literal, selecting_into
from airflow_dtu.database.tables import Shape, Tables
from airflow_dtu.database.user_sql import Fragment, Statement
from airflow_dtu.database.values import spelling
from airflow_dtu.errors import DtuError, StepError

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_dtu.database.mssql import Mssql

END = "|"
PROBE = "Ω東😀é " * 1000
"""Sent and read back once for each connection: some driver versions garble Unicode in bulk."""

_READERS = """
    SELECT QUOTENAME(SCHEMA_NAME(v.schema_id)) + '.' + QUOTENAME(v.name)
    FROM sys.views v JOIN sys.sql_modules m ON m.object_id = v.object_id
    WHERE m.is_schema_bound = 0 AND CHARINDEX(LOWER(:name), LOWER(m.definition)) > 0
"""
_READ_AS = {"datetime2": "nvarchar(27)", "time": "nvarchar(16)", "datetimeoffset": "nvarchar(34)"}


def _marked(value: Any) -> bytes | None:
    """In NVARCHAR's own encoding: the driver guesses that from a catalogue it may not see."""
    if value is None:
        return None
    if isinstance(value, bytes):
        value = value.hex()
    elif isinstance(value, Decimal | bool):
        value = f"{Decimal(value):f}"
    return f"{value}{END}".encode("utf-16-le")


class MssqlTables(Tables):
    identity = "bigint IDENTITY(1, 1)"
    create_scratch = "CREATE TABLE"

    _database: "Mssql"
    _is_probed = False

    def _scratch_name(self) -> str:
        return f"#{super()._scratch_name()}"

    def _schema(self, info: TableInfo) -> str | None:
        if len(info.path) == 3:
            return self._database.quote(*info.path[:2])  # SQLAlchemy splits this into two names
        return super()._schema(info)

    def scratch_from(self, query: Statement) -> TableInfo:
        database, name = self._database, self._scratch_name()
        columns = database.catalogue.describe(query)
        if not all(column.name for column in columns):
            raise StepError("every column of the query needs a name.")
        database.change(
            Statement(selecting_into(database.render(query), name), tokens=query.tokens)
        )
        self._scratch.append(sa.Table(name, sa.MetaData()))
        return TableInfo((name,), tuple(replace(column, nullable=True) for column in columns))

    def reshape(self, table: sa.Table, old: Shape, key: Sequence[str] = ()) -> None:
        """A view's `*` keeps its columns by position: after a drop it would mix them up."""
        super().reshape(table, old)
        if any(
            name not in table.c or spelling(table.c[name]) != spelt for name, spelt in old.items()
        ):
            for (view,) in self._database.rows(sa.text(_READERS).bindparams(name=table.name)):
                self._database.ddl(f"EXEC sp_refreshview {literal(view)}")

    def can_index(self, shape: Shape, columns: Sequence[str]) -> bool:
        return not any("(max)" in shape[name] for name in columns)

    def drop_index(self, table: sa.Table, columns: Sequence[str]) -> None:
        name = self._index_name(table, columns)
        self._database.execute(Statement(f"DROP INDEX IF EXISTS {name} ON {self.name_of(table)}"))

    def share(self, table: sa.Table) -> None:
        """The first to hold 5,000 locks would otherwise lock the table until its commit."""
        self._database.ddl(f"ALTER TABLE {self.name_of(table)} SET (LOCK_ESCALATION = DISABLE)")

    def copy(self, name: str, copy: str) -> None:
        source, target = (self._database.quote(self._checked(each)) for each in (name, copy))
        self._database.ddl(f"SELECT * INTO {target} FROM {source}")

    def replace_view(self, name: str, rest: str) -> None:
        if self._database.catalogue.find(name):
            self._database.ddl(f"ALTER VIEW {name}{rest}")
        else:
            self.create_view(name, rest)

    def unblocked(self, query: sa.Select[Any], table: sa.Table) -> sa.Select[Any]:
        return query.with_hint(table, "WITH (READPAST, READCOMMITTEDLOCK)")

    def exactly(self, info: TableInfo, columns: Sequence[str]) -> sa.Select[*tuple[Any, ...]]:
        """As text where the driver would drop the seventh digit of a second."""
        table, selected = self.of(info), []
        for column in map(info.column, columns):
            value: Any = table.c[column.name]
            if column.native in _READ_AS and column.second_digits == 7:
                value = Fragment(f"CONVERT({_READ_AS[column.native]}, ", value, ", 121)")
            selected.append(value.label(sa.quoted_name(column.name, True)))
        return sa.select(*selected)

    def inserting(
        self, info: TableInfo, columns: Sequence[str], rows: sa.Select[Any]
    ) -> sa.Executable:
        """SQLAlchemy would drop the ORDER BY, which gives identities their order."""
        return Statement(f"{self._insert_into(info, columns)} ", rows)

    def tells_new_keys(self, info: TableInfo) -> bool:
        """Before an INSTEAD OF trigger, OUTPUT shows rows that have no identity yet."""
        return not (info.is_view or info.completes_rows)

    @contextmanager
    def noting_keys(
        self,
        info: TableInfo,
        columns: Sequence[str],
        rows: sa.Select[Any],
        key: Sequence[str],
        into: sa.Table,
    ) -> Iterator[sa.Executable]:
        if all(n in columns and info.column(n).generated == Generated.IDENTITY for n in key):
            given = [rows.selected_columns[columns.index(name)] for name in key]
            keys = rows.order_by(None).with_only_columns(*given, maintain_column_froms=True)
            self._database.write(sa.insert(into).from_select(into.c.keys(), keys))
            yield self.inserting(info, columns, rows)
            return
        start = self._insert_into(info, columns)
        listed = ", ".join(f"inserted.{self._database.quote(name)}" for name in key)
        noted = f"{self.name_of(into)} ({self._list(into, into.c.keys())})"
        yield Statement(f"{start} OUTPUT {listed} INTO {noted} ", rows)

    def locked(self, query: sa.Select[Any], table: sa.Table) -> sa.Select[Any]:
        return query.with_hint(table, "WITH (XLOCK)")

    @contextmanager
    def given_identities(self, info: TableInfo, columns: Sequence[str]) -> Iterator[None]:
        if not columns:
            yield
            return
        setting = f"SET IDENTITY_INSERT {self._database.quote(*info.path)}"
        self._database.execute(Statement(f"{setting} ON"))
        try:
            yield
        finally:
            with suppress(DtuError):  # the connection may be gone, and the setting with it
                self._database.execute(Statement(f"{setting} OFF"))

    def loading(self, table: sa.Table, batch: "pa.RecordBatch") -> Callable[[], None]:
        names = batch.schema.names
        return lambda: self._load(table, names, [each.to_pylist() for each in batch.columns])

    def load_values(
        self, table: sa.Table, columns: Sequence[Sequence[Any]], like: Sequence[ColumnInfo]
    ) -> None:
        self._load(table, table.c.keys(), columns)

    def _load(
        self, table: sa.Table, names: Sequence[str], columns: Sequence[Sequence[Any]]
    ) -> None:
        """Bulk copy turns '' into NULL, trims and rounds, so all goes as text with an end mark.

        It runs on our own connection, and so inside the transaction. The server then converts.
        """
        database = self._database
        if not self._is_probed:
            self._probe()
        with self._bulk_copied(columns) as (scratch, texts):
            values = [
                f"CONVERT(varbinary(max), {text}, 2)"
                if "binary" in spelling(table.c[name])
                else text
                for name, text in zip(names, texts, strict=True)
            ]
            start = f"INSERT INTO {self.name_of(table)} ({self._list(table, names)})"
            rows = database.write(Statement(f"{start} SELECT {', '.join(values)} FROM {scratch}"))
        if rows != len(columns[0]):
            raise StepError(f"bulk copy delivered {rows:,} of {len(columns[0]):,} rows.")

    def _probe(self) -> None:
        with self._bulk_copied([[PROBE]]) as (scratch, (text,)):
            if self._database.scalar(Statement(f"SELECT {text} FROM {scratch}")) != PROBE:
                raise StepError(
                    "this build of pymssql alters Unicode text in bulk copy. Upgrade it."
                )
        self._is_probed = True

    @contextmanager
    def _bulk_copied(self, columns: Sequence[Sequence[Any]]) -> Iterator[tuple[str, list[str]]]:
        """A scratch table with these columns, and the expressions that give their texts back."""
        database, name = self._database, self._scratch_name()
        listed = [f"c{place}" for place in range(len(columns))]
        definitions = ", ".join(f"{column} nvarchar(max) NULL" for column in listed)
        database.execute(Statement(f"CREATE TABLE {name} ({definitions})"))
        marked = [list(map(_marked, column)) for column in columns]
        with database.translated():
            rows = zip(*marked, strict=True)
            database.driver.bulk_copy(name, rows, batch_size=len(columns[0]) + 1, tablock=True)
        yield name, [f"LEFT({column}, LEN({column}) - 1)" for column in listed]
        database.execute(Statement(f"DROP TABLE {name}"))
