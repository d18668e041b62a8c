"""A database's own record of which rows of a table have changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, TableInfo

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


class ChangeLog(ABC):
    """Tells which keys of a table were changed, deleted or renamed. The table has the values."""

    def __init__(
        self, database: "Database", table: TableInfo, reader: str, connect: Connect
    ) -> None:
        """`reader` names whose position it is."""
        self._database, self._table, self._reader, self._connect = database, table, reader, connect

    @abstractmethod
    def to_set_up(self, key: Sequence[ColumnInfo]) -> list[str]:
        """What is missing for the log to tell rows by these columns, as sentences."""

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
