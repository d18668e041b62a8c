"""SQL Server 2016 or later, and Azure SQL."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import Procedure, TableInfo
from airflow_dtu.database.change_log import ChangeLog, Connect
from airflow_dtu.database.connection import ENGINE_OPTIONS, Capabilities, Database
from airflow_dtu.database.mssql import tsql
from airflow_dtu.database.mssql.cancelling import CancellableSocket
from airflow_dtu.database.mssql.catalogue import MssqlCatalogue
from airflow_dtu.database.mssql.change_log import MssqlChangeLog
from airflow_dtu.database.mssql.coercion import MssqlCoercion
from airflow_dtu.database.mssql.dml import MssqlDml, MssqlTriggers
from airflow_dtu.database.mssql.expressions import MssqlExpressions
from airflow_dtu.database.mssql.locks import UNSEEN, MssqlLocks
from airflow_dtu.database.mssql.login import APP_NAME, login_for
from airflow_dtu.database.mssql.tables import MssqlScratch, MssqlTables
from airflow_dtu.database.mssql.tsql import literal
from airflow_dtu.database.mssql.types import BINARY_COLLATION, CODE_PAGE_TEXT, MssqlTypes
from airflow_dtu.database.sql.lexer import Token
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.errors import (
    BlockedError,
    DtuError,
    JobError,
    OrphanError,
    OutcomeUnknownError,
    RowError,
    StepError,
    TransientError,
)

log = logging.getLogger(__name__)

SERVER_VERSION = (13,)  # 2016: we write nothing that needs more
GUARD = "dtu-transaction"

# Without XACT_ABORT a batch goes on after an error; without ANSI_WARNINGS text is cut silently.
SETTINGS = (
    "SET XACT_ABORT, ANSI_WARNINGS, ANSI_NULLS, ANSI_PADDING, ANSI_NULL_DFLT_ON, ARITHABORT, "
    "CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON; SET IMPLICIT_TRANSACTIONS OFF; "
    "SET ROWCOUNT 0; SET TEXTSIZE 2147483647; "
    "SET DEADLOCK_PRIORITY LOW"  # a step can try again, and the application's user cannot
)

_DEADLOCK_OR_CONFLICT = (601, 1205, 3960)  # 601: a row has moved under a read with NOLOCK
_LOCK_TIMEOUTS = (1222, 51222)  # the server's, and ours for an application lock
_QUERY_TIMEOUT = 20003
_LOGIN_CUT_SHORT = (20002, 20017)
_ROW_TOO_WIDE = (511, 8618)
_WIDTH = (
    " A row of SQL Server has room for about 300 filled text fields. Leave fields out of the "
    "source or the target, or split it in two."
)
_FOREIGN_KEY_OR_CHECK = 547
_RESOURCE_SEVERITY = 17  # from here on, no row is at fault
_NOT_A_ROWS = (207, 208, 229, 230, 262, 297, 916, 2812)  # a name or a right is missing
_CONNECTION_LOST = (596, 6005, 20004, 20006, 20009, 20017, 20047)
_AZURE_BUSY = (10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920)
_ERROR_SEVERITY = 11


class Mssql(Database):
    """A connection to SQL Server."""

    dialect = "mssql"
    catalogue: MssqlCatalogue
    expressions: MssqlExpressions
    missing_name = r"Invalid (?:object name '(?P<table>[^']+)|column name '(?P<column>[^']+))'"
    can = Capabilities(
        rolls_back_fully=True,
        survives_errors=False,
        has_truncate=True,
        enforces_types=True,
        converts_in_sql=True,
        name_bytes=128,
        outlasting_words=frozenset({"commit", "openquery", "xp_cmdshell"}),
    )

    def __init__(self, url: sa.URL) -> None:
        self._login = login_for(url)
        engine = sa.create_engine(
            url.set(drivername="mssql+pymssql", query={}),
            creator=self._open,
            paramstyle="named",
            **ENGINE_OPTIONS,
        )
        # SQLAlchemy's own probes cost several round trips in every task.
        engine.dialect.initialize = lambda _: None  # type: ignore[method-assign, assignment]
        engine.dialect.server_version_info = SERVER_VERSION
        engine.dialect._setup_version_attributes()  # type: ignore[attr-defined]
        for event in ("do_execute", "do_executemany"):
            sa.event.listen(engine, event, self._send)
        super().__init__(engine)
        self.catalogue = MssqlCatalogue(self)
        self.types = MssqlTypes()
        self.expressions = MssqlExpressions(self.types)
        self.coercion = MssqlCoercion(self.expressions)
        self.tables = MssqlTables(self)
        self.scratch = MssqlScratch(self)
        self.dml = MssqlDml(self)
        self.triggers = MssqlTriggers(self)
        self.locks = MssqlLocks(self)
        self.line = CancellableSocket(self._login.arguments.get("timeout", 0))
        self._errors: list[str] = []
        self._severity = 0
        """The highest among `_errors`."""
        self._last_rows: list[Any] = []
        self._settings_touched = False

    def connect(self) -> Any:
        """A new connection of the driver. Unless it is given, the program's name tells the run."""
        name = self._login.arguments["appname"]
        told = f"{APP_NAME} {self.locks.session}".strip()[:128]
        return self._login.connect(appname=told if name == APP_NAME else name)

    def _open(self) -> Any:
        self._errors.clear()
        self.line.has_timed_out = False
        connection = self.connect()
        connection._conn.set_msghandler(self._hear)
        return connection

    def _prepare(self) -> None:
        self.batch(SETTINGS)
        self.locks.start()
        self.connection.rollback()

    def _hear(self, _: int, severity: int, __: bytes, where: bytes, line: int, text: bytes) -> None:
        message = text.decode(errors="replace")
        if severity >= _ERROR_SEVERITY:
            self._severity = max(severity, self._severity if self._errors else 0)
            self._errors.append(
                f"{message} (line {line} of {where.decode()})" if where else message
            )
        else:
            log.info("%s", message)

    # Statements

    def _send(self, cursor: Any, sql: str, values: Any, context: Any) -> bool:
        """Takes the place of the driver's `execute`."""
        self._errors.clear()
        drains = context.execution_options.get("drains") or isinstance(values, list)
        counted = "\n;SELECT @@ROWCOUNT" if context.execution_options.get("counts") else ""
        for each in values if isinstance(values, list) else [values]:
            with self.line:
                cursor.execute(tsql.with_values(sql, each) + counted)
                if drains:
                    self._drain(cursor)
        return True

    def bulk_copy(self, table: str, rows: Iterable[Sequence[bytes | None]], count: int) -> None:
        """On our own connection, and so inside the transaction."""
        self._errors.clear()
        with self.translated():
            self.driver.bulk_copy(table, rows, batch_size=count + 1, tablock=True)

    def _drain(self, cursor: Any) -> None:
        """An error after a result set shows only to those who read on."""
        self._last_rows = []
        while True:
            if cursor.description:
                self._last_rows = cursor.fetchmany(1)
            if not cursor.nextset():
                break
        cursor.description = None
        if self._errors:
            raise self._error(Exception(), " ".join(self._errors))

    def batch(self, sql: str) -> Any:
        """Run it to its end, and give the first row of its last result."""
        self.execute(Statement(sql), drains=True)
        return self._last_rows[0] if self._last_rows else None

    def write(self, statement: sa.Executable) -> int:
        """The driver's own count may be a trigger's."""
        self._restore_settings()
        self.execute(statement, drains=True, counts=True)
        return int(self._last_rows[0][0])

    def _write_each(self, statement: sa.Executable, parameters: list[dict[str, Any]]) -> int:
        self._restore_settings()
        rows = 0
        for each in parameters:
            self.execute(statement, each, drains=True, counts=True)
            rows += int(self._last_rows[0][0])
        return rows

    def render(self, statement: Statement) -> str:
        compiled = statement.compile(dialect=self.engine.dialect)
        return tsql.with_values(str(compiled), compiled.params or {})

    def _run(self, statement: Statement) -> int | None:
        """The user's SQL, behind three guards.

        A second BEGIN keeps a stray COMMIT from committing. With implicit transactions, what
        follows a ROLLBACK is not committed by itself. The lock, which ends with the transaction,
        shows a ROLLBACK even if a new transaction was begun.
        """
        self._settings_touched = True
        before = self.batch(
            f"EXEC sp_getapplock N'{GUARD}', 'Shared', 'Transaction'; BEGIN TRANSACTION; "
            "SET IMPLICIT_TRANSACTIONS ON; SELECT @@TRANCOUNT, DB_NAME()"
        )
        merges = any(token.keyword == "MERGE" for token in statement.tokens)
        self.execute(Statement(*statement.parts, ";" if merges else ""), drains=True)
        rows, *after = self.batch("SELECT @@ROWCOUNT, @@TRANCOUNT, DB_NAME()")
        if after[1] != before[1]:
            self.close()
            raise StepError(f"the SQL changes to the database {after[1]}. Remove its USE.")
        held = f"SELECT APPLOCK_MODE('public', N'{GUARD}', 'Transaction')"
        if not after[0] or self.batch(held)[0] == "NoLock":
            raise OutcomeUnknownError(
                "the SQL, or a procedure or trigger that it ran, ended the step's transaction and "
                "raised no error. Look for a ROLLBACK in a CATCH block. No later step has run."
            )
        if after[0] != before[0]:
            raise StepError("the SQL does not pair its BEGIN TRANSACTION and COMMIT statements.")
        self.batch("SET IMPLICIT_TRANSACTIONS OFF; COMMIT TRANSACTION")
        is_dml = statement.verb in ("INSERT", "UPDATE", "DELETE", "MERGE", "DECLARE")
        return int(rows) if is_dml else None

    def _restore_settings(self) -> None:
        """Not after each batch: a script's SET is meant for its next batch."""
        if self._settings_touched:
            self._settings_touched = False
            self.batch(SETTINGS)

    def _split(self, tokens: list[Token]) -> Iterator[list[Token]]:
        for batch in tsql.batches(tokens):
            statements = list(super()._split(batch))
            yield from statements if tsql.are_independent(statements) else [batch]

    def _refuse_transaction_control(self, statement: Statement) -> None:
        """T-SQL nests transactions, so a script may have its own. `_run` guards ours."""

    def call(self, procedure: Procedure, values: Mapping[str, Any]) -> Statement:
        """Through variables, as EXEC takes no expressions."""
        types = {parameter.name: parameter.column for parameter in procedure.parameters}
        outputs = {p.name: None for p in procedure.parameters if p.is_output}
        parts: list[Any] = []
        arguments = []
        for index, (name, value) in enumerate((outputs | dict(values)).items()):
            column = types[name]
            sql_type = (
                self.types.sql_type_like(column).partition(" COLLATE")[0]
                if column
                else "sql_variant"
            )
            parts += [f"DECLARE @v{index} {sql_type} = ", self.expressions.parameter(value), "; "]
            if column and column.native in CODE_PAGE_TEXT:
                changed = f"IF CAST(@v{index} AS nvarchar(max)) COLLATE {BINARY_COLLATION} <> "
                reason = literal(
                    f"parameter {name} is varchar, which lacks some of its characters."
                )
                parts += [
                    changed,
                    self.expressions.parameter(value),
                    f" THROW 50000, {reason}, 1; ",
                ]
            arguments.append(f" @{name} = @v{index}")
        return Statement(*parts, f"EXEC {self.quote(*procedure.path)}{','.join(arguments)}")

    # Transactions

    def begin(self, *, writes: bool = True) -> None:
        super().begin()
        self._restore_settings()
        self.batch("BEGIN TRANSACTION")

    def commit(self) -> None:
        self.scratch.drop_all()
        self.batch("COMMIT TRANSACTION")
        super().commit()

    def _roll_back(self) -> None:
        self.batch("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION")
        super()._roll_back()

    def change_log(self, table: TableInfo, reader: str, connect: Connect) -> ChangeLog:
        return MssqlChangeLog(self, table, reader, connect)

    def has_transaction(self) -> bool:
        """Under XACT_ABORT, most errors end it."""
        return bool(self.batch("SELECT @@TRANCOUNT")[0])

    def check_deferred(self) -> None:
        """SQL Server defers no constraint."""

    def stop_deferring(self, table: TableInfo, *, triggers_too: bool) -> None:
        """Likewise."""

    def _cancel_statement(self, driver_connection: Any) -> None:
        self.line.cut()

    def misreads(self, instant: datetime) -> bool:
        return bool(instant.utcoffset())

    def own_name(self) -> str:
        if not self.engine.url.database:
            raise JobError(f"the connection to {self.label} names no database: fill in its schema.")
        return self.engine.url.database

    # Errors

    def _driver_errors(self) -> tuple[type[Exception], ...]:
        from pymssql._mssql import MSSQLException  # bulk copy raises these

        return (*super()._driver_errors(), MSSQLException)

    def _describe(self, error: BaseException) -> str:
        number, text = _number_and_text(error)
        if self.line.has_timed_out:
            return (
                f"the server gave no answer in {self.line.timeout} s, the connection's `timeout`."
            )
        if self._errors:
            return " ".join(self._errors[:5]) + (_WIDTH if number in _ROW_TOO_WIDE else "")
        text = " ".join(re.sub(r"DB-Lib error message \d+, severity \d+:", " ", text).split())
        is_login = self._connection is None and number in _LOGIN_CUT_SHORT
        return f"{text.rstrip('.')}.{self._login.hint}" if is_login else text

    def _error(self, cause: BaseException, message: str) -> DtuError:
        number = _number_and_text(cause)[0]
        if number in _LOCK_TIMEOUTS:
            return self.locks.timed_out(UNSEEN)
        if number in _DEADLOCK_OR_CONFLICT:
            return BlockedError(message)
        if self.line.has_timed_out or number in (_QUERY_TIMEOUT, *_CONNECTION_LOST, *_AZURE_BUSY):
            return TransientError(message)
        if number == _FOREIGN_KEY_OR_CHECK and "FOREIGN KEY" in message.upper():
            return OrphanError(message)
        is_a_rows = self._errors and self._severity < _RESOURCE_SEVERITY
        return RowError(message) if is_a_rows and number not in _NOT_A_ROWS else StepError(message)

    # Signs of life

    def _lock(self, name: str, mode: str, owner: str) -> None:
        self.batch(
            "DECLARE @granted int; "
            f"EXEC @granted = sp_getapplock {literal(name)}, '{mode}', '{owner}'; "
            "IF @granted IN (-1, -3) THROW 51222, 'An application lock was not given in time.', 1; "
            "IF @granted < 0 THROW 50000, 'An application lock was refused.', 1"
        )

    def show_presence(self, name: str) -> None:
        self._lock(name, "Shared", "Session")

    def is_present(self, name: str) -> bool:
        return not self.batch(
            f"SELECT APPLOCK_TEST('public', {literal(name)}, 'Exclusive', 'Session')"
        )[0]

    def _lock_until_commit(self, name: str) -> None:
        self._lock(f"dtu-{name}"[:255], "Exclusive", "Transaction")


def _number_and_text(error: BaseException) -> tuple[int, str]:
    details = error.args[0] if error.args and isinstance(error.args[0], tuple) else error.args
    if len(details) == 2 and isinstance(details[0], int):
        text = details[1]
        return details[0], text.decode(errors="replace") if isinstance(text, bytes) else str(text)
    return 0, str(error)
