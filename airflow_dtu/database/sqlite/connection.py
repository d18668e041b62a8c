"""SQLite, the embedded database: one file in WAL mode, one writer at a time."""

import fcntl
import sqlite3
import time
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.connection import ENGINE_OPTIONS, Capabilities, Database
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.script import Fragment, Resolve, Statement
from airflow_dtu.database.sqlite.catalogue import SqliteCatalogue
from airflow_dtu.database.sqlite.coercion import SqliteCoercion
from airflow_dtu.database.sqlite.dml import SqliteDml, SqliteTriggers
from airflow_dtu.database.sqlite.expressions import SqliteExpressions, register_functions
from airflow_dtu.database.sqlite.locks import SqliteLocks
from airflow_dtu.database.sqlite.tables import SqliteScratch, SqliteTables
from airflow_dtu.database.sqlite.types import SqliteTypes
from airflow_dtu.errors import (
    BlockedError,
    DtuError,
    JobError,
    OrphanError,
    RowError,
    StepError,
    TransientError,
)

if TYPE_CHECKING:
    pass

CACHE_KIB = 64_000
BUSY_SECONDS = 1  # a waiting writer looks up this often, to notice that it was cancelled
_ERRORS: dict[tuple[str, ...], type[DtuError]] = {
    ("SQLITE_BUSY",): BlockedError,
    ("SQLITE_LOCKED", "SQLITE_INTERRUPT"): TransientError,
    ("SQLITE_CONSTRAINT_FOREIGNKEY",): OrphanError,
    ("SQLITE_CONSTRAINT", "SQLITE_MISMATCH", "SQLITE_TOOBIG"): RowError,
}


class Sqlite(Database):
    """A connection to a SQLite file."""

    dialect = "sqlite"
    locks: SqliteLocks
    missing_name = r"no such (?:table: (?:main\.)?(?P<table>\S+)|column: (?P<column>\S+))"
    can = Capabilities(
        rolls_back_fully=True,
        survives_errors=True,
        has_truncate=False,
        enforces_types=False,
        converts_in_sql=True,
        name_bytes=128,
        outlasting_words=frozenset(),
    )

    def __init__(self, url: sa.URL, *, create: bool = False) -> None:
        self._path = Path(url.database or "")
        if not url.database or url.database == ":memory:":
            raise JobError("a SQLite datasource needs a file: sqlite:///name.db.")
        self._create = create
        self._presence: IO[bytes] | None = None
        super().__init__(
            sa.create_engine("sqlite://", creator=self._open, paramstyle="named", **ENGINE_OPTIONS)
        )
        self.catalogue = SqliteCatalogue(self)
        self.types = SqliteTypes()
        self.expressions = SqliteExpressions(self.types)
        self.coercion = SqliteCoercion(self.expressions)
        self.tables = SqliteTables(self)
        self.scratch = SqliteScratch(self)
        self.dml = SqliteDml(self)
        self.triggers = SqliteTriggers(self)
        self.locks = SqliteLocks(self, self._path)

    def _open(self) -> sqlite3.Connection:
        if not self._create and not self._path.is_file():
            raise JobError(f"there is no SQLite database at {self._path}.")
        # With the driver's own transactions, DROP TABLE would survive a rollback.
        connection = sqlite3.connect(self._path, timeout=BUSY_SECONDS, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        # Python runs signal handlers only between bytecodes, so give it some to run.
        connection.set_progress_handler(lambda: None, 5_000_000)
        register_functions(connection)
        return connection

    @property
    def label(self) -> str:
        return f"sqlite {self._path}"

    def own_name(self) -> str:
        return "main"

    def condition(self, sql: str, resolve: Resolve, table: str = "") -> Fragment:
        """SQLite takes a "name" that is no column for a text. One in backticks it never does."""
        names = (
            f"`{lexer.unquote(token).replace('`', '``')}`"
            if token.text[0] == '"' and token.kind == "quoted"
            else token.text
            for token in self.tokens(sql)
        )
        return super().condition("".join(names), resolve, table)

    def begin(self, *, writes: bool = True) -> None:
        super().begin()
        if not writes:
            self.execute(Statement("BEGIN"))
            return
        # A transaction that reads first would fail at once beside another writer.
        self.locks.wait = None
        while True:
            asked = time.monotonic()
            try:
                self.rows(Statement("PRAGMA journal_mode = WAL"))
                self.execute(Statement("BEGIN IMMEDIATE"))
            except BlockedError:
                if self.locks.is_over(self.locks.look(), asked):
                    raise self.locks.timed_out() from None
            else:
                self.locks.sign()
                return

    def commit(self) -> None:
        super().commit()
        self.locks.stop()

    def rollback(self) -> None:
        super().rollback()
        self.locks.stop()

    def has_transaction(self) -> bool:
        return bool(self.driver.in_transaction)

    def check_deferred(self) -> None:
        """SQLite defers only foreign keys, which an apply checks by its own queries."""

    def stop_deferring(self, table: TableInfo, *, triggers_too: bool) -> None:
        """Likewise."""

    def _lock_until_commit(self, name: str) -> None:
        """Only one transaction writes at a time."""

    def write(self, statement: sa.Executable) -> int:
        self.execute(statement).close()
        return self._changes()

    def _run(self, statement: Statement) -> int | None:
        return None if super()._run(statement) is None else self._changes()

    def _changes(self) -> int:
        """The driver counts no rows for a statement that starts with WITH."""
        return int(self.connection.exec_driver_sql("SELECT changes()").scalar_one())

    def _cancel_statement(self, driver_connection: Any) -> None:
        driver_connection.interrupt()

    def _error(self, cause: BaseException, message: str) -> DtuError:
        if message in ("malformed JSON", "integer overflow"):  # these have no code of their own
            return RowError(message)
        name = getattr(cause, "sqlite_errorname", "")
        found = (error for names, error in _ERRORS.items() if name.startswith(names))
        return next(found, StepError)(message)

    def _lock_file(self, name: str) -> Path:
        return self._path.with_name(f"{self._path.name}-{name}.lock")

    def show_presence(self, name: str) -> None:
        if self._presence is None:
            self._presence = self._lock_file(name).open("ab")
            fcntl.flock(self._presence, fcntl.LOCK_SH)

    def is_present(self, name: str) -> bool:
        if not self._lock_file(name).exists():
            return False
        with self._lock_file(name).open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def close(self) -> None:
        super().close()
        if self._presence is not None:
            self._presence.close()
            self._presence = None
