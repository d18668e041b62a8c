"""Bulk loads, reads, row locks, writes and triggers, where they differ by database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, TableInfo
from airflow_dtu.database.expressions import NEVER, ONE, Expression, Query, number
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.errors import StepError

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_dtu.database.connection import Database, Rows


Record = Callable[[sa.FromClause, sa.FromClause, Expression], tuple[sa.Table, Query]]
"""Gives a table and what is to go into it, from a FROM, the new rows in that, and their lines."""


class Dml(ABC):
    """Builds and runs the statements that load, read, lock and write rows."""

    rows_per_insert: ClassVar[int | None] = None
    """More than these go faster in several calls of `insert_recorded`."""

    def __init__(self, database: "Database") -> None:
        self._database = database
        self._tables = database.tables

    def skip_locked(self, query: sa.Select[Any], table: sa.Table) -> sa.Select[Any]:
        """A query of the journal that does not wait for the rows of steps beside this one."""
        return query

    def by_index(self, query: sa.Select[Any], table: sa.Table) -> sa.Select[Any]:
        """A query of the journal that must not meet other jobs' rows, however small the table."""
        return query

    def settled(self, query: Query, table: sa.FromClause) -> Query:
        """A query of rows that nobody changes any more, which need not wait for a lock."""
        return query

    def load(self, table: sa.Table, batch: "pa.RecordBatch") -> None:
        """Bulk-load in the open transaction. Values are integers or canonical text."""
        self.loading(table, batch)()

    @abstractmethod
    def loading(self, table: sa.Table, batch: "pa.RecordBatch") -> Callable[[], None]:
        """`load` in two halves. This one needs no connection, so another thread may do it."""

    def loading_all(self, loads: Sequence[tuple[sa.Table, "pa.RecordBatch"]]) -> Callable[[], None]:
        """`loading` for the same rows in several tables."""
        ready = [self.loading(table, batch) for table, batch in loads]

        def load() -> None:
            for each in ready:
                each()

        return load

    @abstractmethod
    def load_values(
        self, table: sa.Table, columns: Sequence[Sequence[Any]], like: Sequence[ColumnInfo]
    ) -> None:
        """Bulk-load Python values: the rows' numbers, then one column for each of `like`."""

    def reading(self, info: TableInfo, columns: Sequence[str]) -> sa.Executable:
        return Statement(self.exactly(info, columns))

    def exactly(self, info: TableInfo, columns: Sequence[str]) -> Query:
        """The query that gives these columns without loss."""
        table = self._tables.of(info)
        return sa.select(*(table.c[name] for name in columns))

    def lossless(self, value: Expression, column: ColumnInfo) -> Expression:
        """A column of one of our own tables, in a form that the driver does not round."""
        return value

    def inserting(
        self, info: TableInfo, columns: Sequence[str], rows: sa.Select[Any]
    ) -> sa.Executable:
        return sa.insert(self._tables.of(info)).from_select(columns, rows)

    def _insert_into(self, table: sa.Table | TableInfo, columns: Sequence[str]) -> str:
        table = self._tables.of(table) if isinstance(table, TableInfo) else table
        listed = self._tables.column_list(table, columns)
        return f"INSERT INTO {self._tables.name_of(table)} ({listed})"

    def tells_new_keys(self, info: TableInfo) -> bool:
        return not info.is_view

    @abstractmethod
    def insert_returning_keys(
        self,
        info: TableInfo,
        columns: Sequence[str],
        rows: sa.Select[Any],
        key: Sequence[str],
        into: sa.Table,
    ) -> AbstractContextManager[sa.Executable]:
        """An INSERT that also puts each new row's `key` into a scratch table."""

    def carries_lines(self, info: TableInfo, columns: Sequence[str]) -> bool:
        """Whether `insert_recorded` can tell which input row has become which stored row."""
        return False

    def insert_recorded(
        self, info: TableInfo, columns: Sequence[str], rows: Query, lines: Query, record: Record
    ) -> int:
        """Insert ordered rows, and record each as it is stored. `lines` are in the same order."""
        raise NotImplementedError

    def locked(
        self, query: sa.Select[Any], table: sa.Table, *, for_delete: bool = False
    ) -> sa.Select[Any]:
        """Until the commit, nobody else changes the rows that it reads.

        With `for_delete`, no new row comes to refer to them either.
        """
        return query.with_for_update(of=table)

    def lock_rows(self, rows: Query, table: sa.Table, *, for_delete: bool = False) -> int:
        """Lock the rows of a table that a query's FROM and WHERE give, and count them."""
        query = rows.with_only_columns(number(1).label("one"))
        return self._database.count(self.locked(query, table, for_delete=for_delete).subquery())

    def hold_columns(self, table: sa.Table) -> None:
        """Until the commit, nobody alters the table."""
        nothing = sa.select(ONE).select_from(table).where(NEVER)
        self._database.rows(self.locked(nothing, table))

    def update_from(
        self,
        table: sa.Table,
        values: Mapping[str, Expression],
        match: Expression,
        *where: Expression,
    ) -> sa.Update:
        """An UPDATE whose values come from other tables, which `match` joins to this one."""
        return sa.update(table).values(dict(values)).where(match, *where)

    def truncate(self, info: TableInfo) -> int:
        """Gives the rows removed. It never cascades into other tables."""
        database, table = self._database, self._tables.of(info)
        referrers = database.catalogue.referrers(info)
        for other, foreign in referrers:
            child = self._tables.of(other)
            refers = [child.c[other.column(name).name].is_not(None) for name in foreign.columns]
            if other.path != info.path and (rows := database.count(child, *refers)):
                raise StepError(
                    f"{rows:,} row(s) of {other.name} refer to {info.name}. Empty it first."
                )
        if referrers or not self._can_truncate(info):
            return database.change(sa.delete(table))
        rows = database.count(table)
        database.change(Statement(f"TRUNCATE TABLE {self._tables.name_of(table)}"), rows)
        return rows

    def _can_truncate(self, info: TableInfo) -> bool:
        return self._database.can.has_truncate

    @abstractmethod
    def given_identities(
        self, info: TableInfo, columns: Sequence[str]
    ) -> AbstractContextManager[None]:
        """Around an INSERT that supplies values to these identity columns."""


class Triggers(ABC):
    """Finds a table's enabled triggers, and switches them off for a while."""

    def __init__(self, database: "Database") -> None:
        self._database = database

    @abstractmethod
    def _enabled(self, table: TableInfo) -> Iterator[tuple[str, str]]:
        """For each enabled trigger, the statements that switch it off and on again."""

    def are_enabled(self, table: TableInfo) -> bool:
        return any(self._enabled(table))

    def fire_without_rows(self, table: TableInfo) -> bool:
        """Whether a trigger may fire for a statement that finds no rows."""
        return self.are_enabled(table)

    def _ask(self, sql: str, name: str) -> "Rows":
        return self._database.rows(sa.text(sql).bindparams(name=name))

    @contextmanager
    def disabled(self, tables: Sequence[TableInfo]) -> Iterator[None]:
        switches = [switch for table in dict.fromkeys(tables) for switch in self._enabled(table)]
        for off, _ in switches:
            self._database.execute(Statement(off))
        yield
        for _, on in switches:
            self._database.execute(Statement(on))
