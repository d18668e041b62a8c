"""A database's own record of which rows of a table have changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, TableInfo, UniqueKey
from airflow_dtu.database.expressions import Expression, any_of, numbered
from airflow_dtu.definition.operation import LOG_WORDS, Action
from airflow_dtu.definition.types import TEXT

if TYPE_CHECKING:
    from airflow_dtu.database.connection import Database

Position = dict[str, Any]
"""How far a log has been read, as JSON in the adapter's own words."""
Connect = Callable[[], AbstractContextManager["Database"]]
"""Opens a further connection to the same database."""


@dataclass(frozen=True)
class Window:
    """The changes since a position."""

    position: Position | None
    """Where the next window starts."""
    gap: str | None = None
    """Why the changes are not all known."""
    changes: sa.FromClause | None = None
    """Each has its `place`, its `action` of LOG_WORDS, and its key as k0, k1, ..."""
    note: str | None = None
    rewrite: str | None = None
    """Why values may have changed without an entry."""


class ChangeLog(ABC):
    """Tells which keys of a table were changed, deleted or renamed. The table has the values."""

    def __init__(
        self, database: "Database", table: TableInfo, reader: str, connect: Connect
    ) -> None:
        """`reader` names whose position it is."""
        self._database, self._table, self._reader, self._connect = database, table, reader, connect
        self._stored = database.tables.of(table)

    @abstractmethod
    def to_set_up(self, key: Sequence[ColumnInfo]) -> list[str]:
        """What is missing for the log to tell rows by these columns, as sentences."""

    @property
    def unique_keys(self) -> list[UniqueKey]:
        """Those that hold after each entry of the log."""
        return [each for each in self._table.unique_keys if not each.where]

    def risks(self) -> list[str]:
        """Warnings for `dtu check`."""
        return []

    def prepare(self) -> None:  # noqa: B027
        """Have the database keep its log from now on. Call it outside of any transaction."""

    @abstractmethod
    def read(self, position: Position | None, key: Sequence[ColumnInfo]) -> Window:
        """Call it first in a transaction, and read the table's rows in that transaction too."""

    def release(self, position: Position) -> None:  # noqa: B027
        """The log before this position is needed no more."""

    def events(self, window: Window) -> Iterator[Sequence[Any]]:
        """The action and the key of each delete and each change of key, in order."""
        if (changes := window.changes) is not None:
            query = sa.select(*list(changes.c)[1:]).where(changes.c.action != self._write_word)
            yield from self._database.each_row(query.order_by(changes.c.place))

    @property
    def _write_word(self) -> Expression:
        return self._database.expressions.constant(LOG_WORDS[Action.WRITE], TEXT)

    def is_changed(
        self, window: Window, key: Sequence[ColumnInfo], further: Sequence[Sequence[object]]
    ) -> Expression:
        """The condition for the table's rows that the window names, or that have `further` keys."""
        assert window.changes is not None
        database, expressions = self._database, self._database.expressions
        shape = database.types.shape_like({f"k{n}": column for n, column in enumerate(key)})
        keys = database.scratch.fill(shape, sa.select(*list(window.changes.c)[2:]))
        own = [self._stored.c[column.name] for column in key]

        def has(column: Expression, value: object) -> Expression:
            return (
                column.is_(None) if value is None else column == expressions.parameter(str(value))
            )

        if further:
            found = sa.select(*own).where(
                any_of([sa.and_(*map(has, own, each)) for each in further])
            )
            database.write(sa.insert(keys).from_select(list(shape), found))
        return (
            sa.exists().where(expressions.same_row(own, list(keys.c), key)).correlate(self._stored)
        )

    def rows(
        self, columns: Sequence[ColumnInfo], condition: Expression
    ) -> Iterator[Sequence[Sequence[Any]]]:
        """The table's rows in batches, each with the action that writes it."""
        values = [*(self._stored.c[column.name] for column in columns), self._write_word]
        with self._database.stream(sa.select(*numbered(values)).where(condition)) as (_, batches):
            yield from batches
