"""A run's databases, each opened only when a step needs it, and its way to remote files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.adapters import open_database, parse_url
from airflow_dtu.database.connection import Database
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.settings import Settings
from airflow_dtu.sources.records import PrivateKey

Progress = Callable[[int, float | None], None]
"""Hears the rows read so far, and the fraction done where that is known."""


@dataclass(frozen=True)
class Environment:
    """What Airflow or the command line lends to a run: connections, remote files and keys."""

    connection_url: Callable[[str], sa.URL]
    """The URL of an Airflow connection id."""
    open_remote: Callable[[str], Any]
    """A path object for the URL of remote storage."""
    private_key: Callable[[str], PrivateKey]
    """The PGP key of an Airflow connection id."""
    progress: Progress | None = None
    keeps_load_files: bool = False
    """Whether exports go into the journal too, from where the run's page offers them."""


class Datasources:
    """The databases of one milestone, by the job's names for them."""

    def __init__(
        self,
        job: Job,
        settings: Settings,
        environment: Environment,
        *,
        may_create: bool = False,
        is_preview: bool = False,
    ) -> None:
        self._job = job
        self._settings = settings
        self._environment = environment
        # A job that loads base tables needs them to exist: a missing file is a wrong path.
        self._may_create = may_create and not job.staging
        self._is_preview = self._writes_only_own = is_preview
        self._by_name: dict[str, Database] = {}
        self._by_url: dict[sa.URL, Database] = {}
        self._others: list[Database] = []
        if is_preview:
            self.get(job.own_datasource)

    @property
    def own(self) -> Database:
        return self.get(self._job.own_datasource)

    def get(self, name: str) -> Database:
        """Two names for one database share a connection, or they would wait for each other."""
        if name not in self._by_name:
            if (url := self.url(name)) not in self._by_url:
                create = self._may_create and name == self._job.own_datasource
                database = self._by_url[url] = self._open(url, create=create)
                is_own = name == self._job.own_datasource
                database.read_only = self._writes_only_own and not is_own
                if self._is_preview:
                    database.locks.session += " preview"
                    database.is_preview = database.is_enclosed = is_own
            self._by_name[name] = self._by_url[url]
        return self._by_name[name]

    def url(self, name: str) -> sa.URL:
        target = self._settings.target(name)
        if "://" in target:
            return parse_url(target, self._job.folder)
        return self._environment.connection_url(target)

    def _open(self, url: sa.URL, *, create: bool = False) -> Database:
        database = open_database(url, create=create)
        database.locks.limit = self._job.lock_timeout.total_seconds()
        database.locks.session = f"dtu {self._job.job} {self._settings.milestone}"
        return database

    @contextmanager
    def another(self, name: str | None) -> Iterator[Database]:
        """A connection that nothing else uses."""
        self._others.append(database := self._open(self.url(name or self._job.own_datasource)))
        try:
            yield database
        finally:
            self._others.remove(database)
            database.close()

    @contextmanager
    def enclosing(self) -> Iterator[None]:
        """Lets the steps within commit together. So they may write only to the own database."""
        own = self.own

        def restrict(*, on: bool) -> None:
            self._writes_only_own = on
            for database in self:
                database.read_only = on and database is not own

        restrict(on=True)
        try:
            with own.enclosing():
                yield
        finally:
            restrict(on=False)

    def __iter__(self) -> Iterator[Database]:
        return iter([*self._by_url.values(), *self._others])

    def close(self) -> None:
        for database in self:
            database.close()
