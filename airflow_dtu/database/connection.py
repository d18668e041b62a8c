"""One connection to one database: transactions, statements and errors."""

import logging
import re
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, NoReturn

import sqlalchemy as sa

from airflow_dtu.clock import Clock, Phase
from airflow_dtu.database.catalogue import Catalogue, ColumnInfo, Procedure, TableInfo
from airflow_dtu.database.change_log import ChangeLog, Connect
from airflow_dtu.database.coercion import Coercion
from airflow_dtu.database.dml import Dml, Triggers
from airflow_dtu.database.expressions import ONE, Expression, Expressions
from airflow_dtu.database.locks import LockTimer
from airflow_dtu.database.scratch import Scratch
from airflow_dtu.database.sql import lexer, script
from airflow_dtu.database.sql.lexer import Token
from airflow_dtu.database.sql.script import Fragment, Part, Resolve, Statement
from airflow_dtu.database.sql.start_time import StartTime
from airflow_dtu.database.tables import Tables
from airflow_dtu.database.types import Types
from airflow_dtu.errors import (
    CannotPreviewError,
    DtuError,
    JobError,
    StepError,
    TransientError,
    nearest,
)

log = logging.getLogger(__name__)

BATCH_BYTES = 16_000_000
_ROUTINES = ("TRIGGER", "PROCEDURE", "FUNCTION", "EVENT")
_BEFORE_A_COLUMN = {*",=<>+-*/|", "SELECT", "SET", "OF", "WHERE", "WHEN", "AND", "OR", "BY"}

Row = sa.Row[*tuple[Any, ...]]
Rows = Sequence[Row]
Listener = Callable[[str, int | None, float], None]
"""Hears each statement that may change the user's data: its SQL, its rows and its seconds."""

# The linter cannot see the joins inside the user's SQL.
ENGINE_OPTIONS: dict[str, Any] = {"poolclass": sa.NullPool, "enable_from_linting": False}


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a database can do. Each adapter states all of it."""

    rolls_back_fully: bool
    """A rollback takes back all writes, and DDL too. A job's own database must."""
    survives_errors: bool
    """A transaction can go on from a savepoint after an error."""
    has_truncate: bool
    """It has a TRUNCATE that a rollback takes back."""
    enforces_types: bool
    """A column refuses a value that is too long for it, or of another type."""
    converts_in_sql: bool
    """We know its types well enough to move rows inside it."""
    name_bytes: int
    """The longest name of a table or column."""
    outlasting_words: frozenset[str]
    """The user's SQL that holds one of these may leave something after a rollback."""


@dataclass(frozen=True)
class Turns:
    """The order in which an UPDATE must take its rows, where one frees a value for the next."""

    of_row: Expression
    """An indexed number."""
    numbers: Sequence[int]


class Database(ABC):
    """A connection to one database, with the parts of its adapter."""

    dialect: str
    missing_name: ClassVar[str] = r"(?!)"
    """Finds the `table` or `column` in the error for a name that does not exist."""

    can: ClassVar[Capabilities]
    catalogue: Catalogue
    types: Types
    expressions: Expressions
    coercion: Coercion
    tables: Tables
    scratch: Scratch
    dml: Dml
    triggers: Triggers

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.listener: Listener | None = None
        self.clock = Clock()
        self._connection: sa.Connection | None = None
        self._cancelled: TransientError | None = None
        self.locks = LockTimer(self)
        self.is_preview = False
        """It serves a preview: it is enclosed, and `close` rolls all of its work back."""
        self.is_enclosed = False
        """Its transactions are savepoints in one that outlasts them."""
        self.read_only = False
        """It refuses writes, as a preview could not take them back."""
        self._has_enclosure = False
        self._at_commit: list[Callable[[], None]] = []

    # The connection

    @property
    def connection(self) -> sa.Connection:
        if self._connection is None:
            with self.translated(connecting=True):
                self._connection = self.engine.connect()
                self._prepare()
        return self._connection

    @property
    def driver(self) -> Any:
        return self.connection.connection.driver_connection

    def _prepare(self) -> None:  # noqa: B027
        """Set up a new connection, and leave no transaction open."""

    def close(self) -> None:
        if self._has_enclosure:
            self._has_enclosure = False
            self.rollback()
            # Nothing may follow it.
            self._cancelled = TransientError("the transaction around the steps has ended.")
        self.locks.stop()
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(sa.exc.SQLAlchemyError):
                connection.close()

    @property
    def label(self) -> str:
        """Where the database is, without credentials."""
        url = self.engine.url
        server = f"{url.host}{f':{url.port}' if url.port else ''}/" if url.host else ""
        return f"{self.dialect} {server}{url.database or ''}"

    def quote(self, *parts: str) -> str:
        preparer = self.engine.dialect.identifier_preparer
        start, end = preparer.initial_quote, preparer.final_quote
        return ".".join(start + part.replace(end, end * 2) + end for part in parts)

    def own_name(self) -> str:
        """The name that qualifies this database's tables."""
        return self.engine.url.database or ""

    # Transactions

    def begin(self, *, writes: bool = True) -> None:
        with self.translated():
            self.connection.begin()

    def commit(self) -> None:
        self.scratch.drop_all()
        with self.translated():
            self.connection.commit()

    def commit_and_go_on(self, keep: Sequence[sa.Table] = ()) -> None:
        """Inside `transaction`. Of the scratch tables, only those in `keep` stay."""
        with self.scratch.sparing(keep):
            self.commit()
        self.begin()

    def rollback(self) -> None:
        self._cancelled = None
        self.catalogue.forget()
        if self._connection is not None:
            try:
                self._roll_back()
            except (sa.exc.SQLAlchemyError, DtuError):
                self.close()  # which rolls back as well
        if self._connection is not None and self._connection.invalidated:
            self.close()
        self.scratch.forget()

    def _roll_back(self) -> None:
        self.connection.rollback()

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        if writes:
            self.require_writable()
        with self._as_savepoint() if self.is_enclosed else self._committed(writes=writes):
            yield

    @contextmanager
    def enclosing(self) -> Iterator[None]:
        """Joins the transactions within into one, which commits at the end."""
        with self._committed(writes=True):
            self.is_enclosed = self._has_enclosure = True
            try:
                yield
            finally:
                self.is_enclosed = self._has_enclosure = False
                due, self._at_commit = self._at_commit, []
            for work in due:
                work()

    def before_commit(self, work: Callable[[], None]) -> None:
        """Do the work now, or at the end of `enclosing`, so that its locks are held briefly."""
        if self.is_enclosed and not self.is_preview:
            self._at_commit.append(work)
        else:
            work()

    def require_writable(self) -> None:
        if self.read_only:
            raise CannotPreviewError(f"it writes to another database, {self.label}.")

    @contextmanager
    def _as_savepoint(self) -> Iterator[None]:
        if not self._has_enclosure:
            self.begin()
            self._has_enclosure = True
        with self.translated():
            part = self.connection.begin_nested()
        try:
            yield
            self.scratch.drop_all()
        except BaseException as error:
            if not isinstance(error, DtuError):
                self._interrupt()
            self._roll_back_part(part)
            raise
        with self.translated():
            part.commit()

    def _roll_back_part(self, part: sa.NestedTransaction) -> None:
        self.catalogue.forget()
        self.scratch.forget()
        if self._has_enclosure and not self.connection.invalidated:
            with suppress(sa.exc.SQLAlchemyError, DtuError):
                part.rollback()
                self._cancelled = None
                return
        self.close()

    @contextmanager
    def _committed(self, *, writes: bool) -> Iterator[None]:
        try:
            self.begin(writes=writes)
            yield
            if writes:
                self.commit()
            else:
                self.rollback()
        except BaseException as error:
            if not isinstance(error, DtuError):
                self._interrupt()  # a signal may have left a statement running on the server
            self.rollback()
            raise

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        with self.translated():
            nested = self.connection.begin_nested()
        try:
            yield
        except Exception:
            self.catalogue.forget()
            with suppress(sa.exc.SQLAlchemyError):  # the first error is the one to tell
                nested.rollback()
            raise
        with self.translated():
            nested.commit()

    @abstractmethod
    def has_transaction(self) -> bool:
        """Whether the transaction has survived an error. Ask after leaving a savepoint."""

    @abstractmethod
    def check_deferred(self) -> None:
        """Check now the constraints that are deferred to the commit."""

    @abstractmethod
    def stop_deferring(self, table: TableInfo, *, triggers_too: bool) -> None:
        """Check a table's deferred constraints with each statement, but for its foreign keys."""

    def cancel(self, reason: str | TransientError) -> None:
        """Stop the running statement, and refuse more until the rollback. For other threads."""
        self._cancelled = TransientError(reason) if isinstance(reason, str) else reason
        self._interrupt()

    def _interrupt(self) -> None:
        if self._connection is not None and not self._connection.invalidated:
            with suppress(Exception):
                self._cancel_statement(self.driver)

    @abstractmethod
    def _cancel_statement(self, driver_connection: Any) -> None: ...

    # Statements

    def execute(
        self, statement: sa.Executable, parameters: Any = None, **options: Any
    ) -> sa.CursorResult[Any]:
        started = time.monotonic()
        with self.translated():
            result = self.connection.execute(statement, parameters, execution_options=options)
        if log.isEnabledFor(logging.DEBUG):
            log.debug("%.3f s: %s", time.monotonic() - started, self.show(statement))
        return result

    def rows(self, statement: sa.Executable) -> Rows:
        with self.translated():
            return self.execute(statement).all()

    def scalar(self, statement: sa.Executable) -> Any:
        rows = self.rows(statement)
        return rows[0][0] if rows else None

    def count(self, table: sa.FromClause, *conditions: sa.ColumnElement[Any]) -> int:
        return int(self.scalar(sa.select(sa.func.count()).select_from(table).where(*conditions)))

    def has_rows(self, table: sa.FromClause) -> bool:
        return bool(self.rows(sa.select(ONE).select_from(table).limit(1)))

    @contextmanager
    def stream(
        self, statement: sa.Executable, *, logged: bool = False
    ) -> Iterator[tuple[list[str], Iterator[Rows]]]:
        """The column names and the rows in batches. Run nothing else here in the meantime."""
        started, rows, result = time.monotonic(), 0, None

        def batches(result: sa.CursorResult[Any]) -> Iterator[Rows]:
            nonlocal rows
            size = 100
            while True:
                with self.translated():
                    batch = result.fetchmany(size)
                if not batch:
                    return
                rows += len(batch)
                sample = batch[:: len(batch) // 20 + 1]
                row_bytes = sum(sys.getsizeof(value) + 8 for row in sample for value in row)
                size = max(1, BATCH_BYTES * len(sample) // row_bytes)
                yield batch

        try:
            with self.clock.timing(Phase.READING):
                result = self.execute(statement, stream_results=True)
            if not result.returns_rows:
                raise StepError("the query gives no rows and no columns. It must be a SELECT.")
            self._check_result(result)
            yield list(result.keys()), self.clock.timed(Phase.READING, batches(result))
        finally:
            if result is not None:
                with suppress(Exception):
                    result.close()
            if logged and self.listener:
                self.listener(self.show(statement), rows, time.monotonic() - started)

    def each_row(self, statement: sa.Executable) -> Iterator[Row]:
        """The rows of a query of any size. Run nothing else here until the last one."""
        with self.stream(statement) as (_, batches):
            for batch in batches:
                yield from batch

    def _check_result(self, result: sa.CursorResult[Any]) -> None:  # noqa: B027
        """Refuse a query whose values would change on their way here."""

    def change_log(self, table: TableInfo, reader: str, connect: Connect) -> ChangeLog | None:
        """None if this database keeps no log that we can read."""
        return None

    def time_zone(self) -> str:
        """The zone that this connection gives to a time without an offset."""
        return "UTC"

    def write(self, statement: sa.Executable) -> int:
        """Run one INSERT, UPDATE or DELETE, and give the number of its own rows."""
        return self.execute(statement, preserve_rowcount=True).rowcount

    def change(self, statement: sa.Executable, rows: int | None = None) -> int:
        """A write to the user's data, which the log and the journal show."""
        return self._logged(statement, lambda: max(self.write(statement), rows or 0)) or 0

    def change_in_turns(self, statement: sa.Update, turns: Turns) -> int:
        """The same for an update that is made once for each turn."""
        each = statement.where(turns.of_row == sa.bindparam("dtu_turn", type_=sa.Integer))
        given = [{"dtu_turn": turn} for turn in turns.numbers]
        return self._logged(each, lambda: self._write_each(each, given)) or 0

    def _write_each(self, statement: sa.Executable, parameters: list[dict[str, Any]]) -> int:
        return self.execute(statement, parameters, preserve_rowcount=True).rowcount

    def run(self, statement: Statement) -> int | None:
        """Run the user's statement, and give the rows that it changed if the database tells."""
        self.catalogue.forget()
        return self._logged(statement, lambda: self._run(statement))

    def _run(self, statement: Statement) -> int | None:
        result = self.execute(statement)
        with self.translated():
            if result.returns_rows:
                for _ in result:  # some databases work only as rows are fetched
                    pass
        changes = statement.verb in ("INSERT", "UPDATE", "DELETE", "MERGE")
        return max(result.rowcount, 0) if changes else None

    def _logged(self, statement: sa.Executable, work: Callable[[], int | None]) -> int | None:
        started, rows = time.monotonic(), None
        try:
            with self.clock.timing(Phase.WRITING):
                rows = work()
            return rows
        finally:
            if self.listener:
                self.listener(self.show(statement), rows, time.monotonic() - started)

    def ddl(self, sql: str) -> None:
        self.catalogue.forget()
        self.execute(Statement(sql))

    def show(self, statement: Any) -> str:
        """A statement for people to read. Its values stay out."""
        if isinstance(statement, Statement) and statement.tokens:
            return lexer.join(statement.tokens)
        dialect: Any = type(self.engine.dialect)
        return str(statement.compile(dialect=dialect(paramstyle="named")))

    # The user's SQL

    def statements(self, sql: str, resolve: Resolve) -> list[Statement]:
        return [self.statement(tokens, resolve) for tokens in self.split(sql)]

    def split(self, sql: str) -> list[list[Token]]:
        parts = [script.trimmed(part) for part in self._split(self.tokens(sql))]
        return [tokens for tokens in parts if tokens]

    def statement(self, tokens: list[Token], resolve: Resolve) -> Statement:
        statement = Statement(*self.bind(tokens, resolve), tokens=tokens)
        self._refuse_transaction_control(statement)
        if statement.verb in ("CREATE", "ALTER") and "VIEW" in _keywords(tokens)[:5]:
            script.bind(tokens, resolve, script.refuse_in_view)
        return statement

    def condition(self, sql: str, resolve: Resolve, table: str = "") -> Fragment:
        """`table` is the one that it is about."""
        tokens = script.trimmed(self.tokens(sql))
        return Fragment("(", *self.bind(tokens, resolve, self.tokens(f" FROM {table}")), ")")

    def bind(
        self, tokens: list[Token], resolve: Resolve, beside: Sequence[Token] = ()
    ) -> list[Part]:
        """The user's SQL with its variables as values. `beside` is the statement's rest."""

        def value(given: Any) -> Part:
            if isinstance(given, StartTime):
                with nullcontext() if self._is_busy() else self.transaction(writes=False):
                    given = given.for_sql(self, [*tokens, *beside])
            return self.expressions.parameter(given)

        return script.bind(tokens, resolve, value)

    def _is_busy(self) -> bool:
        return self._connection is not None and self._connection.in_transaction()

    def misreads(self, instant: datetime) -> bool:
        """Whether a column with a zone would take this local time for another instant."""
        return False

    def tokens(self, sql: str) -> list[Token]:
        return list(lexer.tokens(sql, self.dialect))

    def _split(self, tokens: list[Token]) -> Iterator[list[Token]]:
        """Split at semicolons, but not inside the BEGIN ... END of a trigger or a routine."""
        statement: list[Token] = []
        code: list[str] = []
        blocks = 0
        for depth, token in lexer.with_depth(tokens):
            if token.text == ";" and not depth and blocks <= 0:
                yield statement
                statement, code, blocks = [], [], 0
                continue
            statement.append(token)
            if token.is_code and not depth:
                if _has_body(code):
                    blocks += _block_step(code[-1], token.keyword)
                code.append(token.keyword or token.text)
        yield statement

    def _refuse_transaction_control(self, statement: Statement) -> None:
        keywords = _keywords(statement.tokens)
        ends = statement.verb in ("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT")
        if ends and "TO" not in keywords[:3]:
            raise JobError(
                f"the SQL has a {statement.verb}. A step is one transaction, which the run "
                "begins and ends: remove it, or split the script into steps."
            )

    # Errors

    @contextmanager
    def translated(self, *, connecting: bool = False) -> Iterator[None]:
        """Turn the driver's errors into ours, free of parameters and passwords."""
        if self._cancelled:
            raise self._cancelled
        self.locks.statement_started = time.monotonic()
        try:
            yield
        except sa.exc.PendingRollbackError:
            raise TransientError(f"the connection to {self.label} was lost.") from None
        except self._driver_errors() as error:
            cause = getattr(error, "orig", error)
            message = self._describe(cause)
            if password := self.engine.url.password:
                message = message.replace(password, "***") if len(password) > 3 else message
            if self._cancelled:
                raise self._cancelled from None
            if connecting:
                raise TransientError(f"cannot connect to {self.label}: {message}") from None
            if getattr(error, "connection_invalidated", False):
                raise TransientError(message) from None
            raise self._error(cause, message) from None
        finally:
            self.locks.statement_started = None

    def _driver_errors(self) -> tuple[type[Exception], ...]:
        return (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error)

    def _describe(self, error: BaseException) -> str:
        return str(error).strip()

    def with_hint(self, error: StepError, words: set[str]) -> str:
        """The message, with the nearest name if it is about a missing one. After the rollback."""
        match = re.search(self.missing_name, str(error))
        if not match or re.search("Did you mean|Perhaps you meant", str(error)):
            return str(error)
        with suppress(DtuError), self.transaction(writes=False):
            known = self.catalogue.names()
            if match["column"]:
                reached, tables, known = self.catalogue.dependencies_of(words), known, []
                for table in (name for name in tables if name.casefold() in reached):
                    with suppress(StepError):  # the broken view itself
                        known += self.catalogue.table([table]).column_names
            name = (match["table"] or match["column"]).rpartition(".")[2]
            return f"{str(error).rstrip('.')}.{nearest(name, known)}"
        return str(error)

    def _error(self, cause: BaseException, message: str) -> DtuError:
        """Our error for one of the driver's. Its class says what may help."""
        return StepError(message)

    def refusal(self, text: Expression, column: ColumnInfo) -> Expression:
        """Why a text is no value of a type for which `Values.may_refuse` holds, or else NULL."""
        raise NotImplementedError

    # Signs of life

    @abstractmethod
    def show_presence(self, name: str) -> None:
        """Hold a shared lock that the database drops when this process goes."""

    @abstractmethod
    def is_present(self, name: str) -> bool:
        """Whether another process holds that lock."""

    def lock_journal(self) -> None:
        """Let one transaction at a time create the journal or take a lease."""
        self._lock_until_commit("")

    def lock_inserts(self, table: TableInfo) -> None:
        """Let one transaction of ours at a time add keys to a table. The application goes on."""
        self._lock_until_commit(f"table {'.'.join(table.path)}")

    @abstractmethod
    def _lock_until_commit(self, name: str) -> None:
        """Hold a lock of this name until the transaction ends."""

    def call(self, procedure: Procedure, values: Mapping[str, Any]) -> Statement:
        """The statement that runs a procedure of the catalogue with named parameters."""
        raise NotImplementedError


def _keywords(tokens: list[Token]) -> list[str]:
    return [token.keyword for token in tokens if token.keyword]


def _has_body(code: list[str]) -> bool:
    """Whether a statement that starts like this creates a trigger or a routine."""
    kinds = (word for word in code[:12] if word in (*_ROUTINES, "TABLE", "VIEW", "INDEX"))
    return code[:1] == ["CREATE"] and next(kinds, "") in _ROUTINES


def _block_step(last: str, keyword: str) -> int:
    """How a keyword changes the number of open blocks. END IF and its like close none."""
    if last == "END":
        return int(keyword in ("IF", "LOOP", "WHILE", "REPEAT")) - (keyword == "END")
    if last == "." or (keyword == "BEGIN" and last in _BEFORE_A_COLUMN):
        return 0
    return int(keyword in ("BEGIN", "CASE")) - (keyword == "END")


def refuse_as_own(database: Database) -> NoReturn:
    raise JobError(f"{database.dialect} cannot be a job's own datasource.")
