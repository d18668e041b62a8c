"""Get the T-SQL of a job without a SQL Server.

A call of `dtu` first runs on SQLite, and every answer that the database gives is noted by the
function that asked. The call then runs again with the real SQL Server adapter, on a connection
that only collects statements. Each function gets its noted answers, so the second run takes the
same way. If it asks more or less than the first, or ends otherwise, that is a `Divergence`.
"""

import sys
import traceback
from collections import defaultdict, deque
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import sqlalchemy as sa

from airflow_dtu import database as database_package
from airflow_dtu.cli import init
from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.mssql import bulk
from airflow_dtu.database.mssql.catalogue import column_info
from airflow_dtu.database.mssql.connection import Mssql
from airflow_dtu.errors import DtuError
from airflow_dtu.incremental.state import Capture
from airflow_dtu.journal.work_tables import WorkTableLog
from airflow_dtu.mapping.export import ExportStep
from airflow_dtu.mapping.holding import Holding
from airflow_dtu.mapping.recheck import Recheck
from airflow_dtu.mapping.target_steps import InsertIntoTarget
from airflow_dtu.rules.rule_rows import RuleRows
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.steps import datasources

ADAPTERS = str(Path(database_package.__file__).parent)
PACKAGE = f"{Path(ADAPTERS).parent}/"
QUESTIONS = {
    "": (
        "rows",
        "scalar",
        "count",
        "has_rows",
        "write",
        "change",
        "change_in_turns",
        "run",
        "is_present",
        "with_hint",
        "has_transaction",
    ),
    "catalogue": (
        "find",
        "table",
        "dependencies_of",
        "describe",
        "referrers",
        "names",
        "definitions",
        "definitions_with",
        "procedures",
    ),
    "tables": ("create_view", "replace_view"),
    "scratch": ("insert_few", "create_from", "from_query"),
    "dml": ("truncate", "lock_rows"),
    "triggers": ("are_enabled", "fire_without_rows"),
}
# These ask a different number of questions on each database. They are answered as a whole, and
# inside them every probe finds something, so that all their statements are generated.
WHOLE = (
    (Capture, "_fingerprint"),
    (RowFlags, "reject_any"),
    (RowFlags, "record"),
    (RuleRows, "_check"),
    (InsertIntoTarget, "_hold_unfit"),
    (Holding, "record"),
    (Recheck, "_hold_unfit"),
    (ExportStep, "_refuse_unfit"),
    (WorkTableLog, "has_shape"),
)
NATIVE = {"text": "nvarchar", "integer": "int", "boolean": "bit", "datetime": "datetime"}


def listener(sql):
    """Hears each statement while the product's frames are still on the stack."""


class Divergence(AssertionError):
    """The replay has not taken the way that the call took on SQLite."""


class CollectingConnection:
    """As much of pymssql as the adapter uses."""

    description = None
    rowcount = -1

    def __init__(self, statements):
        self.statements = statements
        self._rows, self._copied = [], []

    def cursor(self):
        return self

    def execute(self, sql):
        self.statements.append(sql)
        listener(sql)
        answers = {
            "@@ROWCOUNT, @@TRANCOUNT, DB_NAME()": (0, 2, "db"),
            "@@TRANCOUNT, DB_NAME()": (2, "db"),
            "SELECT @@ROWCOUNT": (len(self._copied),),
            "SELECT APPLOCK_": (1,),
            "SELECT @@TRANCOUNT": (1,),
            "SELECT count(*)": (0,),
            "SELECT USER_NAME()": ("user",),
            "SELECT HAS_PERMS_BY_NAME(N'": (1,),
            "SELECT OBJECT_SCHEMA_NAME": ("dbo", "p"),
            "SELECT LEFT(c0, LEN(c0) - 1) FROM": (bulk.PROBE,),
        }
        self._rows = [row for mark, row in answers.items() if _asks(sql, mark)][:1]
        self.description = [("answer", None, None, None, None, None, None)]

    def fetchmany(self, size=None):
        rows, self._rows = self._rows, []
        return rows

    fetchall = fetchmany

    def bulk_copy(self, table, rows, **options):
        self._copied = list(rows)

    def nextset(self):
        return None

    close = commit = rollback = nextset


def _functions(frame):
    """The product's functions on the stack, the outermost first."""
    frames = [each for each, _ in traceback.walk_stack(frame)]
    own = (each.f_code for each in reversed(frames) if each.f_code.co_filename.startswith(PACKAGE))
    return [code.co_qualname for code in own if not code.co_filename.startswith(ADAPTERS)]


def _asks(sql, mark):
    return sql.startswith(mark) if "count" in mark or "LEFT" in mark else mark in sql


def collecting_mssql(statements):
    database = Mssql(sa.make_url("mssql://127.0.0.1/db"))
    database.engine.pool._creator = lambda: CollectingConnection(statements)
    return database


def as_mssql(answer):
    if isinstance(answer, list | tuple) and type(answer) in (list, tuple):
        return type(answer)(map(as_mssql, answer))
    if not isinstance(answer, TableInfo):
        return answer
    columns = []
    for column in answer.columns:
        type_ = column.type
        native = NATIVE.get(type_.kind, str(type_.kind))
        sizes = ((type_.length or -1) * 2, type_.precision or 18, type_.scale or 0)
        typed = column_info(
            column.name, native, *sizes, "Latin1_General_CI_AS" * (native == "nvarchar")
        )
        kept = {name: getattr(column, name) for name in ("nullable", "default", "generated")}
        columns.append(replace(typed, **kept))
    return replace(answer, columns=tuple(columns))


class Replay:
    def __init__(self):
        self.statements = []
        self._answers = defaultdict(deque)
        self._decisions = {}
        self._divergence = None
        self._tables, self._inner_tables = {}, {}
        self._is_replaying = False
        self._inside_whole = False

    @contextmanager
    def noting(self):
        with self._intercepted():
            yield

    def repeat(self, original, call):
        self._is_replaying = True
        with self._intercepted():
            again = call()
        if self._divergence:
            raise self._divergence
        if again.status != original.status:
            raise Divergence(f"the replay has ended otherwise: {again.text}")
        # SQLite keeps dates as texts, so there alone a key with a date is read back.
        unasked = [
            key
            for key, answers in self._answers.items()
            if answers and "Readback.look_again" not in key
        ]
        if unasked:
            raise Divergence(f"the replay has not asked {unasked[0][-4:]}")

    @contextmanager
    def _intercepted(self):
        opening = datasources.open_database

        def open_database(url, **options):
            assert url.get_backend_name() == "sqlite"
            return self._wired(
                collecting_mssql(self.statements) if self._is_replaying else opening(url, **options)
            )

        with ExitStack() as patches:
            for module in (datasources, init):
                patches.enter_context(mock.patch.object(module, "open_database", open_database))
            for owner, name in WHOLE:
                whole = self._answered(getattr(owner, name), whole=True)
                patches.enter_context(mock.patch.object(owner, name, whole))
            yield

    def _wired(self, database):
        for part, names in QUESTIONS.items():
            owner = getattr(database, part) if part else database
            for name in names:
                setattr(owner, name, self._answered(getattr(owner, name)))
        database.coercion.moves_in_sql = self._decided(database.coercion.moves_in_sql)
        database.dml.carries_lines = lambda *_: False  # as on SQL Server
        database.stream = self._streamed(database.stream)
        return database

    def _answered(self, method, whole=False):
        def answer(*arguments, **options):
            caller = sys._getframe(1)
            if caller.f_code.co_filename.startswith(ADAPTERS):
                found = method(*arguments, **options)
                if self._is_replaying and method.__name__ == "find":
                    return self._tables.get(str(arguments[0][-1]).casefold())
                return found
            asker = *_functions(caller), method.__name__
            was_inside, self._inside_whole = self._inside_whole, self._inside_whole or whole
            try:
                if was_inside:
                    return self._inside(method, arguments, options)
                if self._is_replaying:
                    with suppress(DtuError):  # the connection's own answers are empty
                        method(*arguments, **options)
                    return self._next(asker)
                return self._note(asker, lambda: method(*arguments, **options))
            finally:
                self._inside_whole = was_inside

        return answer

    def _inside(self, method, arguments, options):
        if method.__name__ in ("find", "table"):
            if self._is_replaying:
                name = arguments[0] if isinstance(arguments[0], str) else arguments[0][-1]
                known = self._tables.get(str(name).casefold())
                return self._inner_tables.get(str(arguments[0]).casefold(), known)
            found = method(*arguments, **options)
            self._inner_tables[str(arguments[0]).casefold()] = as_mssql(found)
            return found
        probes = "rows", "count", "has_rows", "write", "scalar"
        if not self._is_replaying or method.__name__ not in probes:
            return method(*arguments, **options)
        method(*arguments, **options)
        if method.__name__ != "rows":
            return 1
        table = str(arguments[0].get_final_froms()[0])
        if table == "tzDTUWorkTable":
            return [SimpleNamespace(Shape="{}", RowsInTarget=1)]
        return [] if "tzDTU" in table else [(1,) * len(arguments[0].selected_columns)]

    def _note(self, asker, ask):
        noted = self._answers[asker]
        try:
            noted.append(ask())
        except DtuError as error:
            noted.append(error)
            raise
        return noted[-1]

    def _next(self, asker):
        if not self._answers[asker]:
            self._diverge(f"only the replay has asked {asker[-4:]}")
        answer = self._answers[asker].popleft()
        if isinstance(answer, DtuError):
            raise answer
        if isinstance(answer, TableInfo):
            self._tables[answer.name.casefold()] = as_mssql(answer)
        return as_mssql(answer)

    def _diverge(self, reason):
        """The product's handling of the error diverges too, so the first reason counts."""
        self._divergence = self._divergence or Divergence(reason)
        raise self._divergence

    def _decided(self, decide):
        """SQLite's views may declare too few types for SQL Server to decide alike."""

        def decision(source, column):
            asker = source.name, column.name
            if self._decisions.setdefault(asker, answer := decide(source, column)) != answer:
                self._diverge(f"only one of the databases moves {source.name} in SQL")
            return answer

        return decision

    def _streamed(self, stream):
        @contextmanager
        def streamed(*arguments, **options):
            asker = *_functions(sys._getframe()), "stream"

            def read():
                with stream(*arguments, **options) as (columns, batches):
                    return columns, list(batches)

            if self._inside_whole:
                columns, batches = read()
            elif self._is_replaying:
                read()
                columns, batches = self._next(asker)
            else:
                columns, batches = self._note(asker, read)
            yield columns, iter(batches)

        return streamed
