"""What a step is given to work with."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import sqlalchemy as sa

from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.connection import Database
from airflow_dtu.database.expressions import Expression
from airflow_dtu.database.sql import lexer, script
from airflow_dtu.database.sql.script import Statement, only_query
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.settings import Settings
from airflow_dtu.definition.sql import SqlText
from airflow_dtu.definition.staging import Staging
from airflow_dtu.errors import JobError, RowError
from airflow_dtu.journal.findings import Findings
from airflow_dtu.journal.history import note_unseen
from airflow_dtu.journal.runs import Request
from airflow_dtu.journal.schema import TABLE_AUDIT
from airflow_dtu.journal.store import Journal
from airflow_dtu.journal.work_tables import WorkTableLog
from airflow_dtu.steps.datasources import Datasources, Environment
from airflow_dtu.steps.stats import StepStats, Trace
from airflow_dtu.steps.variables import Variables

if TYPE_CHECKING:
    from airflow_dtu.steps.step import Step

T = TypeVar("T")


@dataclass
class Checkpoint:
    """What a step with `commit_every` has committed so far."""

    progress: str | None = None
    """In the step's own words."""
    commit: Callable[[str, Sequence[sa.Table]], None] | None = None
    """Commits, given the new `progress` and the scratch tables to keep. None in a preview."""


@dataclass(frozen=True, eq=False)
class StepContext:
    """The job, the databases and the journal, for one attempt at one step.

    Inside `with`, the databases' statements go to its `trace`. Leaving it rolls back whatever is
    still open in other databases than the job's own.
    """

    job: Job
    settings: Settings
    datasources: Datasources
    environment: Environment
    run_id: int
    started: datetime
    step_id: str
    request: Request = field(default_factory=Request)
    plan_steps: Sequence["Step"] = ()
    is_to_come: Callable[[str], bool] = lambda _: False
    """Whether the run will perform the step of this id after the present one."""
    created_earlier: Collection[str] = ()
    """For `dtu check`: the names, in folded case, of what earlier steps may create or change."""
    attempt: int = 0
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    stats: StepStats = field(default_factory=StepStats)
    trace: Trace = field(default_factory=Trace)
    fatal_writes: dict[object, RowError] = field(default_factory=dict)
    """The writes whose refusal has ended the transaction in the step's earlier attempts."""
    _open: dict[Database, bool] = field(default_factory=dict)
    """The other databases that are in a transaction, each with whether that may write."""
    _cache: dict[object, Any] = field(default_factory=dict)

    def __enter__(self) -> Self:
        self._follow(self.database)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, database: Database) -> None:
        database.listener, database.clock = self.trace.log, self.trace.clock

    @cached_property
    def database(self) -> Database:
        """The job's own, which holds the journal and the work tables."""
        return self.datasources.own

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.database)

    @cached_property
    def findings(self) -> Findings:
        return Findings(self.journal, self.run_id, self.step_id)

    @cached_property
    def work_log(self) -> WorkTableLog:
        return WorkTableLog(self.journal, self.run_id)

    @cached_property
    def variables(self) -> Variables:
        own = self.job, self.settings, self.datasources, self.run_id, self.started
        return Variables(*own, self.is_partial)

    @property
    def files(self) -> Mapping[str, str]:
        """By source, the files given to this run."""
        return self.request.files

    @property
    def is_partial(self) -> bool:
        return self.request.is_partial(self.job)

    def is_partial_for(self, staging: Staging) -> bool:
        return self.request.is_partial_for(self.job, staging)

    def cached(self, make: Callable[["StepContext"], T]) -> T:
        """What `make` gives for this context, made only once."""
        if make not in self._cache:
            self._cache[make] = make(self)
        return cast(T, self._cache[make])

    def forget_cached(self) -> None:
        self._cache.clear()

    def datasource(self, name: str | None) -> Database:
        """A database, not yet connected to."""
        return self.datasources.get(name) if name else self.database

    def open(self, name: str | None, *, writes: bool = False) -> Database:
        """A database in a transaction. A step writes to at most one besides the journal's."""
        database = self.datasource(name)
        if writes:
            database.require_writable()
        if database is not self.database and (
            database not in self._open or writes > self._open[database]
        ):
            if database in self._open:  # it has only been read
                database.rollback()
            self._open[database] = writes
            self._follow(database)
            database.scratch.owner = f"{self.job.job} {self.step_id}"
            database.begin(writes=writes)
        return database

    @property
    def written_elsewhere(self) -> Database | None:
        """The other database that the step has opened for writing, until `close`."""
        return next((database for database, writes in self._open.items() if writes), None)

    def table(self, datasource: str | None, name: str, what: str = "table") -> TableInfo:
        """One of the user's tables or views. Its name may hold {{datasource.NAME}}."""
        database = self.open(datasource)
        parts = script.bind(
            database.tokens(name), self.variables.resolver(database), _refuse_in_name
        )
        return database.catalogue.table("".join(map(str, parts)), what)

    def is_created_earlier(self, name: str) -> bool:
        return lexer.bare_name(name) in self.created_earlier

    def table_if_there(
        self, datasource: str | None, name: str, what: str = "table"
    ) -> TableInfo | None:
        """For a check: None if an earlier step may still create or change it."""
        return None if self.is_created_earlier(name) else self.table(datasource, name, what)

    def close(self, *, cancel: bool = False) -> None:
        """Roll back whatever is open in other databases. `cancel` first stops their statements."""
        for database in self._open:
            if cancel:
                database.cancel("the step was cancelled.")
            database.rollback()
        self._open.clear()

    def script(
        self, sql: SqlText, datasource: str | None = None, staging_table: str | None = None
    ) -> list[Statement]:
        """The statements of the user's SQL, in the database's dialect and with their variables."""
        database = self.datasource(datasource)
        resolve = self.variables.resolver(database, staging_table)
        return database.statements(sql.for_dialect(database.dialect), resolve)

    def query(
        self, sql: SqlText, datasource: str | None = None, staging_table: str | None = None
    ) -> Statement:
        return only_query(self.script(sql, datasource, staging_table))

    def condition(self, sql: SqlText, about: str = "") -> Expression:
        """The user's condition in the job's own database. `about` is the table that it is on."""
        resolve = self.variables.resolver(self.database)
        return self.database.condition(self.text_of(sql), resolve, about)

    def text_of(self, sql: SqlText | None) -> str:
        """The user's SQL as it is written for the job's own database."""
        return sql.for_dialect(self.database.dialect) if sql else ""

    def audit(
        self, table: str, cause: str, *, inserted: int = 0, updated: int = 0, deleted: int = 0
    ) -> None:
        self.stats.rows_changed += inserted + updated + deleted
        counts = {
            "Inserted": inserted,
            "Updated": updated,
            "Deleted": deleted,
            "Attempt": self.attempt,
        }
        self.journal.insert(
            TABLE_AUDIT, TableName=table, Cause=cause, **counts, **self.findings.owner
        )

    def changed_unseen(self, step_id: str) -> None:
        """The user's SQL has written what the change history knows nothing of."""
        self.stats.changed_data = True
        note_unseen(self.journal, self.run_id, step_id)

    @contextmanager
    def time_limit(self, limit: timedelta | None) -> Iterator[None]:
        if limit is None:
            yield
            return
        reason = f"the step was cancelled after its timeout of {limit.total_seconds():g} s."
        over = threading.Event()

        def watch() -> None:
            # A cancel that arrives between two statements is lost, so keep at it.
            wait = limit.total_seconds()
            while not over.wait(wait):
                for database in self.datasources:
                    database.cancel(reason)
                wait = 1

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    # Placeholders


def _refuse_in_name(_: Any) -> str:
    raise JobError("the name of a table cannot hold a variable, only {{datasource.NAME}}.")
