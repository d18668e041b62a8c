"""PostgreSQL, through psycopg 3."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, Procedure, TableInfo
from airflow_dtu.database.change_log import ChangeLog, Connect
from airflow_dtu.database.connection import ENGINE_OPTIONS, Capabilities, Database
from airflow_dtu.database.expressions import Expression
from airflow_dtu.database.postgres.catalogue import PostgresCatalogue
from airflow_dtu.database.postgres.change_log import PostgresChangeLog
from airflow_dtu.database.postgres.coercion import PostgresCoercion
from airflow_dtu.database.postgres.dml import PostgresDml, PostgresTriggers
from airflow_dtu.database.postgres.expressions import PostgresExpressions
from airflow_dtu.database.postgres.locks import LOCK_CLASS, PostgresLocks, lock_number
from airflow_dtu.database.postgres.tables import PostgresScratch, PostgresTables
from airflow_dtu.database.postgres.types import PostgresTypes
from airflow_dtu.database.sql.script import Statement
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

log = logging.getLogger(__name__)

# Joins need memory. By the default cost of a page, changing one row in a hundred reads them all.
# A cursor is read to its end, so a plan that only starts fast may take quadratic time.
PLANNING = {"work_mem": "64MB", "random_page_cost": "1.1", "cursor_tuple_fraction": "1"}

# By the start of the SQLSTATE. Any other is a value's, a constraint's or a trigger's own.
_ERRORS: dict[tuple[str, ...], type[DtuError]] = {
    ("40001", "40P01", "55P03"): BlockedError,
    ("08", "40", "53300", "57"): TransientError,
    ("23503",): OrphanError,
    ("0A", "2200H", "25", "26", "28", "2D", "3", "42", "53", "55", "58", "XX"): StepError,
}
_REFUSAL = """
    CREATE OR REPLACE FUNCTION pg_temp.dtu_refusal(given text, type text) RETURNS text
    STRICT LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE 'SELECT CAST($1 AS ' || type || ')' USING given;
        RETURN NULL;
    EXCEPTION WHEN OTHERS THEN
        RETURN SQLERRM;
    END $$
"""
_DEFERRED = """
    SELECT CAST(CAST(connamespace AS regnamespace) AS text) || '.' || quote_ident(conname)
    FROM pg_constraint WHERE conrelid = CAST(:name AS regclass) AND condeferred
      AND contype <> 'f' AND (contype <> 't' OR :triggers)
"""


class Postgres(Database):
    """A connection to PostgreSQL."""

    dialect = "postgresql"
    missing_name = r'relation "(?P<table>[^"]+)" does not|column "?(?P<column>[^" ]+)"? .*does not'
    can = Capabilities(
        rolls_back_fully=True,
        survives_errors=True,
        has_truncate=True,
        enforces_types=True,
        converts_in_sql=True,
        name_bytes=63,
        outlasting_words=frozenset({"dblink", "dblink_exec"}),
    )

    def __init__(self, url: sa.URL) -> None:
        try:
            engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args={"client_encoding": "utf8", "prepare_threshold": None},
                use_native_hstore=False,
                **ENGINE_OPTIONS,
            )
        except ImportError:
            raise JobError("PostgreSQL needs the extra: install airflow-dtu[postgres].") from None
        sa.event.listen(engine, "before_cursor_execute", _read_as_text)
        super().__init__(engine)
        self.catalogue = PostgresCatalogue(self)
        self.types = PostgresTypes()
        self.expressions = PostgresExpressions(self.types)
        self.coercion = PostgresCoercion(self.expressions)
        self.tables = PostgresTables(self)
        self.scratch = PostgresScratch(self)
        self.dml = PostgresDml(self)
        self.triggers = PostgresTriggers(self)
        self.locks = PostgresLocks(self)

    def _prepare(self) -> None:
        self.driver.add_notice_handler(_log_notice)
        # Compiling a statement that runs once costs more than it saves.
        self.execute(Statement("SET DateStyle = ISO; SET extra_float_digits = 1; SET jit = off"))
        for name, value in PLANNING.items():
            unless_set = f"FROM pg_settings WHERE name = '{name}' AND source = 'default'"
            self.execute(Statement(f"SELECT set_config(name, '{value}', false) {unless_set}"))
        # From version 14, and not on every system: stop a statement whose client has died.
        with suppress(StepError), self.savepoint():
            self.execute(Statement("SET client_connection_check_interval = 1000"))
        # A statement must see what was committed while it waited for its turn.
        stale = "current_setting('default_transaction_isolation') = 'repeatable read'"
        setting = "set_config('default_transaction_isolation', 'read committed', false)"
        self.execute(Statement(f"SELECT {setting} WHERE {stale}"))
        self.locks.start()
        self.connection.commit()

    def change_log(self, table: TableInfo, reader: str, connect: Connect) -> ChangeLog:
        return PostgresChangeLog(self, table, reader, connect)

    def has_transaction(self) -> bool:
        return True  # the rollback to a savepoint ends any error

    def check_deferred(self) -> None:
        with self.translated():
            part = self.connection.begin_nested() if self.is_enclosed else None
        self.execute(Statement("SET CONSTRAINTS ALL IMMEDIATE"))
        if part:  # the next step must be able to defer again
            with self.translated():
                part.rollback()

    def stop_deferring(self, table: TableInfo, *, triggers_too: bool) -> None:
        query = sa.text(_DEFERRED).bindparams(name=self.quote(*table.path), triggers=triggers_too)
        for (name,) in self.rows(query):
            self.execute(Statement(f"SET CONSTRAINTS {name} IMMEDIATE"))

    def _cancel_statement(self, driver_connection: Any) -> None:
        driver_connection.cancel_safe(timeout=5)

    def _describe(self, error: BaseException) -> str:
        diagnosis = getattr(error, "diag", None)
        if not diagnosis or not diagnosis.message_primary:
            return " ".join(str(error).split())
        parts = [diagnosis.message_primary, diagnosis.message_detail, diagnosis.message_hint]
        return ". ".join(" ".join(part.split()).rstrip(".") for part in parts if part) + "."

    def _error(self, cause: BaseException, message: str) -> DtuError:
        state = getattr(cause, "sqlstate", None)
        if state is None:
            is_lost = type(cause).__name__ == "OperationalError"
            return TransientError(message) if is_lost else StepError(message)
        if getattr(cause, "diag").source_function == "ExecWithCheckOptions":  # noqa: B009
            return RowError(message)  # row-level security has the state of a missing right
        if state == "42501":
            message += " `dtu check` names the rights that an import needs."
        found = (error for states, error in _ERRORS.items() if state.startswith(states))
        return next(found, RowError)(message)

    def time_zone(self) -> str:
        return str(self.scalar(Statement("SELECT current_setting('TimeZone')")))

    def misreads(self, instant: datetime) -> bool:
        local = self.expressions.parameter(instant.replace(tzinfo=None))
        return bool(self.scalar(sa.select(self.expressions.cast(local, "timestamptz"))) != instant)

    def refusal(self, text: Expression, column: ColumnInfo) -> Expression:
        self.execute(Statement(_REFUSAL))
        return sa.func.pg_temp.dtu_refusal(text, self.expressions.parameter(column.sql_type))

    def call(self, procedure: Procedure, values: Mapping[str, Any]) -> Statement:
        """Values go as untyped text, so that each takes its parameter's type or fails."""
        outputs = {p.name: None for p in procedure.parameters if p.is_output}
        parts: list[Any] = []
        for name, value in (outputs | dict(values)).items():
            text = None if value is None else str(value)
            parts += [
                f"{', ' if parts else ''}{self.quote(name)} => ",
                self.expressions.parameter(text),
            ]
        verb = "SELECT * FROM" if procedure.is_function else "CALL"
        return Statement(f"{verb} {self.quote(*procedure.path)}(", *parts, ")")

    def _lock(self, function: str, name: str) -> Any:
        return self.scalar(Statement(f"SELECT {function}({LOCK_CLASS}, {lock_number(name)})"))

    def show_presence(self, name: str) -> None:
        self._lock("pg_advisory_lock_shared", name)

    def is_present(self, name: str) -> bool:
        if free := self._lock("pg_try_advisory_lock", name):
            self._lock("pg_advisory_unlock", name)
        return not free

    def _lock_until_commit(self, name: str) -> None:
        self._lock("pg_advisory_xact_lock", name)


def _read_as_text(*event: Any) -> None:
    """Streamed rows keep JSON, arrays and intervals as text, which Python's forms would change."""
    _, cursor, _, _, context, _ = event
    if context.execution_options.get("stream_results"):
        from psycopg.types.string import TextLoader

        for info in cursor.adapters.types:
            cursor.adapters.register_loader(info.array_oid, TextLoader)
            if info.name in ("json", "jsonb", "interval") or info.name.endswith("range"):
                cursor.adapters.register_loader(info.oid, TextLoader)


def _log_notice(notice: Any) -> None:
    """What RAISE NOTICE says belongs in the log; "does not exist, skipping" does not."""
    if notice.context:
        log.info("%s", notice.message_primary)
