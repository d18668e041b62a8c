"""The views that a job keeps in files.

Build creates those that it can. One whose tables a later step makes, or whose file is edited
while the run is failed or paused, is created before the first step that reads it.
"""

import hashlib
import logging
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import cast
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from airflow_dtu.database.connection import Database, Row
from airflow_dtu.database.sql import lexer, script
from airflow_dtu.database.sql.lexer import Token
from airflow_dtu.definition.freezing import checksum
from airflow_dtu.definition.rules import ViewSpec
from airflow_dtu.definition.settings import Settings
from airflow_dtu.errors import JobError, StepError
from airflow_dtu.journal.schema import LOG, VIEW
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.datasources import Datasources

log = logging.getLogger(__name__)

# Scripted views start with these, and we replace the view ourselves.
_IGNORED = (["DROP", "VIEW"], ["SET", "ANSI_NULLS"], ["SET", "QUOTED_IDENTIFIER"])
_PARSED: "WeakKeyDictionary[Datasources, tuple[Settings, JobViews]]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class View:
    """A view from the job's files."""

    database: Database
    datasource: str
    name: str
    """As the user wrote it, schema and quotes included."""
    rest: str
    """All that follows the name."""
    origin: str
    words: set[str]

    @property
    def word(self) -> str:
        return lexer.bare_name(self.name)

    @property
    def query(self) -> str | None:
        """Its SELECT, unless it has a list of columns or options."""
        tokens = self.database.tokens(self.rest)
        first = next(index for index, token in enumerate(tokens) if token.is_code)
        return lexer.join(tokens[first + 1 :]) if tokens[first].keyword == "AS" else None

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.datasource} {self.name} {self.rest}".encode()).hexdigest()


def _name_and_rest(spec: ViewSpec, tokens: list[Token], origin: str) -> tuple[str, list[Token]]:
    if tokens[0].keyword != "CREATE":
        name = spec.name or (spec.sql.file.stem if spec.sql.file else None)
        if not name or (
            tokens[0].keyword not in ("SELECT", "WITH", "VALUES") and tokens[0].text != "("
        ):
            raise JobError(f"{origin}: expected CREATE VIEW, or the SELECT of a view with a name.")
        return name, [Token("word", " AS\n"), *tokens]
    code = [index for index, token in enumerate(tokens) if token.is_code]
    keywords = [tokens[index].keyword for index in code]
    if "VIEW" not in keywords[:4] or len(keywords) < 5:
        raise JobError(f"{origin}: a file under `views` creates only views.")
    start = keywords.index("VIEW") + 1
    if keywords[start : start + 3] == ["IF", "NOT", "EXISTS"]:
        start += 3
    end = start
    while end + 2 < len(code) and tokens[code[end + 1]].text == ".":
        end += 2
    return lexer.join(tokens[code[start] : code[end] + 1]), tokens[code[end] + 1 :]


def _read(ctx: StepContext, spec: ViewSpec) -> Iterator[View]:
    database, origin = ctx.datasource(spec.datasource), spec.name or "views"
    if file := spec.sql.file:
        origin = str(
            file.relative_to(ctx.job.folder) if file.is_relative_to(ctx.job.folder) else file
        )
    statements = [
        tokens
        for tokens in database.split(spec.sql.for_dialect(database.dialect))
        if [token.keyword for token in tokens if token.is_code][:2] not in _IGNORED
    ]
    if not statements:
        raise JobError(
            f"{origin} holds no view. To switch a rule off, give its step `active: false`."
        )
    for tokens in statements:
        name, rest = _name_and_rest(spec, tokens, origin)
        try:
            text = "".join(
                map(str, script.bind(rest, ctx.variables.resolver(database), script.refuse_in_view))
            )
        except JobError as error:
            raise JobError(f"{origin}: {error}") from None
        datasource = spec.datasource or ctx.job.own_datasource
        yield View(database, datasource, name, text, origin, lexer.words(text))


def _stored_digests(views: list[View]) -> dict[View, str]:
    digests: dict[View, str] = {}
    for database in {view.database for view in views}:
        with database.transaction(writes=False):
            stored = database.catalogue.definitions()
            own = (view for view in views if view.database is database and view.word in stored)
            digests |= {view: checksum(stored[view.word]) for view in own}
    return digests


class JobViews:
    """The views in a job's files, in the order in which they can be created.

    Each view is replaced in a transaction of its own, so none may be open.
    """

    def __init__(self, ctx: StepContext) -> None:
        known = ctx.settings.datasources
        specs = [s for s in ctx.job.views if (s.datasource or ctx.job.own_datasource) in known]
        views = [view for spec in specs for view in _read(ctx, spec)]
        named = {(view.database, view.word): view for view in views}
        self._reads = {
            view: [
                named[view.database, w]
                for w in view.words - {view.word}
                if (view.database, w) in named
            ]
            for view in views
        }
        try:
            self.views = list(TopologicalSorter(self._reads).static_order())
        except CycleError:  # a column or an alias is named like a view
            self.views = views

    @classmethod
    def of(cls, ctx: StepContext) -> "JobViews":
        """Parsed once for all the steps that one process runs."""
        if ctx.datasources not in _PARSED or _PARSED[ctx.datasources][0] is not ctx.settings:
            _PARSED[ctx.datasources] = ctx.settings, cls(ctx)
        return _PARSED[ctx.datasources][1]

    def definitions(self, database: Database) -> Mapping[str, str]:
        """The SQL of a database's views and procedures, once these views are created."""
        own = {view.word: view.rest for view in self.views if view.database is database}
        return ChainMap(own, cast(dict[str, str], database.catalogue.definitions()))

    def dependencies_of(self, database: Database, words: set[str]) -> set[str]:
        """The words, with those that they lead to, also through views that are not created yet."""
        words = database.catalogue.dependencies_of(words)
        return database.catalogue.dependencies_of(
            words.union(*(v.words for v in self.behind(database, words)))
        )

    def reading(self, words: Collection[str]) -> list[View]:
        """The views that read one of these names, directly or not, in the order of creation."""
        found: list[View] = []
        for view in self.views:
            if not view.words.isdisjoint(words) or any(each in found for each in self._reads[view]):
                found.append(view)
        return found

    def behind(self, database: Database, words: Collection[str]) -> list[View]:
        """The views that these names are or lead to."""
        needed = {view for view in self.views if view.database is database and view.word in words}
        for view in reversed(self.views):
            if view in needed:
                needed.update(self._reads[view])
        return [view for view in self.views if view in needed]

    def outstanding(self, ctx: StepContext) -> list[View]:
        with ctx.database.transaction(writes=False):
            created = {row.Fingerprint for row in ctx.journal.select(VIEW, RunID=ctx.run_id)}
        return [view for view in self.views if view.fingerprint not in created]

    def create(self, ctx: StepContext, views: Collection[View]) -> list[str]:
        """Gives the errors of those that cannot be created now."""
        errors, created = [], []
        for view in views:
            try:
                self._replace(view)
                created.append(view)
            except StepError as error:
                message = view.database.with_hint(error, view.words)
                errors.append(f"view {view.name} ({view.origin}): {message}")
        stored = _stored_digests(created)
        for view in created:
            with ctx.database.transaction():
                named = {"RunID": ctx.run_id, "Datasource": view.datasource, "Name": view.name}
                texts = {"Definition": view.rest, "Stored": stored.get(view)}
                ctx.journal.delete(VIEW, **named)
                ctx.journal.insert(VIEW, **named, Fingerprint=view.fingerprint, **texts)
            log.debug("View %s is created.", view.name)
        return errors

    def left_behind(self, ctx: StepContext, database: Database) -> dict[str, Row]:
        """By name, the last records of the views that this job's files once held there."""
        views, runs = ctx.journal.table(VIEW).c, ctx.journal.table(LOG).c
        newest = sa.select(views.Datasource, views.Name, sa.func.max(views.RunID).label("id"))
        last = (
            newest.where(ctx.journal.is_real(VIEW))
            .group_by(views.Datasource, views.Name)
            .subquery()
        )
        columns = (views.RunID, views.Datasource, views.Name, views.Stored, runs.Job)
        query = sa.select(*(column.label(column.key) for column in columns)).where(
            views.Datasource == last.c.Datasource,
            views.Name == last.c.Name,
            views.RunID == last.c.id,
            runs.RunID == views.RunID,
            *map(ctx.journal.is_real, (VIEW, LOG)),
        )
        rows = sorted(ctx.database.rows(query), key=lambda row: row.RunID)
        own = {view.word for view in self.views if view.database is database}
        return {
            word: row
            for word, row in {lexer.bare_name(row.Name): row for row in rows}.items()
            if word not in own
            and row.Job == ctx.job.job
            and row.Datasource in ctx.settings.datasources
            if ctx.datasource(row.Datasource) is database
        }

    def _replace(self, view: View) -> None:
        database = view.database
        has_one_try = database.is_enclosed and not database.can.survives_errors
        if not has_one_try:
            with suppress(StepError), database.transaction():
                database.tables.replace_view(view.name, view.rest)
                return
        # Its columns may have changed, which some databases allow only to a new view.
        with database.transaction():
            readers = [
                v for v in self.reading([view.word]) if v is not view and v.database is database
            ]
            dropped = self.drop([view, *readers])
            # With one try, a reader waits until a step needs it.
            for each in [view] if has_one_try else dict.fromkeys([view, *dropped]):
                database.tables.create_view(each.name, each.rest)

    def drop(self, views: list[View]) -> list[View]:
        """In the open transaction. Gives those that existed."""
        existing = [view for view in views if view.database.catalogue.find(view.name)]
        for view in reversed(existing):
            view.database.ddl(f"DROP VIEW {view.name}")
        return existing
