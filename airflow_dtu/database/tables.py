"""Create, fill and empty the tables that are ours: work tables, scratch tables, the journal."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

import sqlalchemy as sa

from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.user_sql import Statement
from airflow_dtu.database.values import SqlType
from airflow_dtu.errors import JobError

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_dtu.database.base import Database

Shape = Mapping[str, str]
"""Column definitions by name, such as {"Code": "text NOT NULL"}."""


class Tables(ABC):
    identity: ClassVar[str]
    """The definition of a 64-bit column that numbers new rows."""
    row_key: ClassVar[str] = "bigint"
    """The definition of a 64-bit column that we number and join on."""
    create_work: ClassVar[str] = "CREATE TABLE"
    create_scratch: ClassVar[str] = "CREATE TEMPORARY TABLE"

    def __init__(self, database: "Database") -> None:
        self._database = database
        self._scratch: list[sa.Table] = []
        self._numbered = 0

    def fold(self, name: str) -> str:
        """The spelling under which the user's SQL finds a name without quotes."""
        return name

    def describe(self, name: str, shape: Shape) -> sa.Table:
        """One of our tables. Its columns keep our spelling as their keys."""
        to_driver = self._database.values.to_driver
        columns: list[sa.Column[Any]] = [
            sa.Column(self._checked(column), SqlType(definition, to_driver), key=column, quote=True)
            for column, definition in shape.items()
        ]
        return sa.Table(self._checked(name), sa.MetaData(), *columns, quote=True)

    def _checked(self, name: str) -> str:
        if len(name.encode()) > self._database.name_bytes:
            raise JobError(
                f"the name {name} is longer than the {self._database.name_bytes} characters that "
                f"{self._database.dialect} allows. Shorten the names that it is made of."
            )
        return self.fold(name)

    def of(self, info: TableInfo) -> sa.Table:
        """One of the user's tables or views."""
        columns: list[sa.Column[Any]] = [
            sa.Column(column.name, SqlType(column.sql_type), quote=True) for column in info.columns
        ]
        return sa.Table(info.name, sa.MetaData(), *columns, schema=self._schema(info), quote=True)

    def _schema(self, info: TableInfo) -> str | None:
        return sa.quoted_name(info.path[-2], quote=True) if len(info.path) > 1 else None

    def name_of(self, table: sa.Table) -> str:
        return self._database.quote(table.name)

    def _definitions(self, table: sa.Table) -> list[str]:
        return [
            f"{self._database.quote(column.name)} {column.type.get_col_spec()}"  # type: ignore[attr-defined]
            for column in table.c
        ]

    def create(self, table: sa.Table, key: Sequence[str] = (), verb: str = "CREATE TABLE") -> None:
        parts = self._definitions(table)
        if key:
            parts.append(f"PRIMARY KEY ({self._list(table, key)})")
        self._database.ddl(f"{verb} {self.name_of(table)} ({', '.join(parts)})")

    def _list(self, table: sa.Table, columns: Sequence[str]) -> str:
        return ", ".join(self._database.quote(table.c[column].name) for column in columns)

    def index(self, table: sa.Table, columns: Sequence[str]) -> None:
        name = self._database.quote(self.fold(f"ix_{table.name.lstrip('#')}_{columns[-1]}"[:60]))
        listed = self._list(table, columns)
        self._database.execute(
            Statement(f"CREATE INDEX {name} ON {self.name_of(table)} ({listed})")
        )

    def add_column(self, table: sa.Table, column: str) -> None:
        definition = self._definitions(table)[list(table.c.keys()).index(column)]
        self._database.ddl(f"ALTER TABLE {self.name_of(table)} ADD {definition}")

    def drop(self, name: str) -> None:
        self._database.ddl(f"DROP TABLE IF EXISTS {self._database.quote(self.fold(name))}")

    def reshape(self, table: sa.Table, old: Shape) -> None:
        """Give a work table a new shape. Views on it stay."""
        self.drop(table.name)
        self.create(table, verb=self.create_work)

    def empty(self, table: sa.Table) -> None:
        self._database.execute(Statement(f"TRUNCATE TABLE {self.name_of(table)}"))

    def copy(self, name: str, copy: str) -> None:
        source, target = (self._database.quote(self._checked(each)) for each in (name, copy))
        self._database.ddl(f"CREATE TABLE {target} AS SELECT * FROM {source}")

    def analyze(self, table: sa.Table, columns: Sequence[str] = ()) -> None:  # noqa: B027
        """Tell the planner what a table now holds."""

    def unblocked(self, query: sa.Select[Any], table: sa.Table) -> sa.Select[Any]:
        """A query of the journal that does not wait for the rows of steps beside this one."""
        return query

    @abstractmethod
    def load(self, table: sa.Table, batch: "pa.RecordBatch") -> None:
        """Bulk-load in the open transaction. Values are integers or canonical text."""

    @contextmanager
    def given_identities(self, info: TableInfo, columns: Sequence[str]) -> Iterator[None]:
        """Around an INSERT that supplies values to these identity columns."""
        yield

    # Scratch tables last until their transaction ends, and only this connection sees them.

    def _scratch_name(self) -> str:
        self._numbered += 1
        return f"dtu_scratch_{self._numbered}"

    def describe_scratch(self, shape: Shape) -> sa.Table:
        return self.describe(self._scratch_name(), shape)

    def scratch(self, table: sa.Table | Shape) -> sa.Table:
        if not isinstance(table, sa.Table):
            table = self.describe_scratch(table)
        definitions = ", ".join(self._definitions(table))
        self._database.execute(
            Statement(f"{self.create_scratch} {self.name_of(table)} ({definitions})")
        )
        self._scratch.append(table)
        return table

    def scratch_from(self, query: Statement) -> TableInfo:
        """The rows of the user's query, computed once."""
        name = self._scratch_name()
        self._database.execute(self._create_as(self._database.quote(name), query))
        self._scratch.append(sa.Table(name, sa.MetaData()))
        return self._database.catalogue.table([name])

    def _create_as(self, name: str, query: Statement) -> Statement:
        return Statement(f"{self.create_scratch} {name} AS ", *query.parts)

    def drop_scratch(self) -> None:
        while self._scratch:
            name = self.name_of(self._scratch.pop())
            self._database.execute(Statement(f"DROP TABLE IF EXISTS {name}"))

    def forget_scratch(self) -> None:
        self._scratch.clear()
