"""Scratch tables, which hold a step's intermediate results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar

import sqlalchemy as sa

from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.expressions import Expression, Query
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.database.tables import Shape
from airflow_dtu.definition.types import TEXT

if TYPE_CHECKING:
    from airflow_dtu.database.connection import Database


class Scratch:
    """Makes tables that last until their transaction ends, and that only this connection sees."""

    create_verb: ClassVar[str] = "CREATE TEMPORARY TABLE"

    def __init__(self, database: "Database") -> None:
        self._database = database
        self._tables: list[sa.Table] = []
        self._numbered = 0
        self.owner = ""
        """The job and step that the tables are made for."""

    def insert_few(self, table: sa.Table, columns: Mapping[str, Expression], rows: Query) -> int:
        """For a query that reads many rows to find a few. `rows` gives its FROM and WHERE."""
        query = rows.with_only_columns(*columns.values())
        return self._database.write(sa.insert(table).from_select(list(columns), query))

    def create_from(self, table: sa.Table, columns: Mapping[str, Expression], rows: Query) -> int:
        """The same for a new table, all of whose columns are given."""
        return self.insert_few(self.create(table), columns, rows)

    def next_name(self) -> str:
        self._numbered += 1
        return f"dtu_scratch_{self._numbered}"

    def describe(self, shape: Shape) -> sa.Table:
        return self._database.tables.describe(self.next_name(), shape)

    def create(self, table: sa.Table | Shape) -> sa.Table:
        if not isinstance(table, sa.Table):
            table = self.describe(table)
        definitions = ", ".join(self._database.tables.definitions(table))
        self._database.execute(
            Statement(f"{self.create_verb} {self._database.tables.name_of(table)} ({definitions})")
        )
        self._tables.append(table)
        return table

    def fill(self, shape: Shape, rows: Query, index: Sequence[str] = ()) -> sa.Table:
        """A new table with the result of one of our queries, ready to be joined on `index`."""
        table = self.create(shape)
        self._database.write(sa.insert(table).from_select(list(shape), rows))
        if index:
            self.index(table, index)
        self._database.tables.analyze(table)
        return table

    def has_text(self, text: Expression, *texts: Query) -> Expression:
        """Whether a text is exactly one of those that these queries give now."""
        table = self.create({"Text": self._database.types.sql_type(TEXT)})
        for query in texts:
            self._database.write(sa.insert(table).from_select(["Text"], query))
        self.index(table, ["Text"])
        self._database.tables.analyze(table)
        is_same = self._database.expressions.same_text(table.c.Text, text)
        return sa.exists().where(is_same).correlate_except(table)

    def from_query(self, query: Statement) -> TableInfo:
        """The rows of the user's query, computed once."""
        name = self.next_name()
        self._database.run(self._create_as(self._database.quote(name), query))
        self._tables.append(sa.Table(name, sa.MetaData()))
        return self._database.catalogue.table([name])

    def _create_as(self, name: str, query: Statement) -> Statement:
        return Statement(f"{self.create_verb} {name} AS ", *query.parts)

    def index(self, table: sa.Table, columns: Sequence[str]) -> None:
        """For a database that cannot join by hashing."""

    def drop_all(self) -> None:
        while self._tables:
            name = self._database.tables.name_of(self._tables.pop())
            self._database.execute(Statement(f"DROP TABLE IF EXISTS {name}"))

    @contextmanager
    def sparing(self, kept: Sequence[sa.Table]) -> Iterator[None]:
        self._tables = [table for table in self._tables if table not in kept]
        yield
        self._tables += kept

    def forget(self) -> None:
        self._tables.clear()
