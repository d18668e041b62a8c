"""A step is a plain object that runs against a run and returns its rows. It never commits."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from airflow_dtu.database.sql import effects, lexer
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.definition import work_names
from airflow_dtu.definition.freezing import document_of
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.sql import SqlText
from airflow_dtu.definition.steps import StepSpec
from airflow_dtu.steps.context import StepContext

TableNames = set[tuple[str | None, str]]
"""Tables by datasource and by name, which is in folded case and has no schema."""


@dataclass(frozen=True)
class Forecast:
    """What a step would do to a table in another database, or to a load file."""

    datasource: str | None
    """None for a file."""
    subject: str
    sent: int = 0
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    conflicts: int = 0
    """The rows that would fail the step, as they are there with other values."""
    verb: str = "insert"
    """What it does with the rows that it sends: insert, update or delete. Or else truncate."""


class Privilege(NamedTuple):
    """A table or view that a step reads, with the verbs by which it also writes it."""

    datasource: str | None
    table: str
    verbs: Sequence[str] = ()


class Step(ABC):
    """One unit of a run's work. Besides running, it tells what it reads and writes."""

    id: str
    label: str
    """What the step does, in a few words."""
    spec: StepSpec | None = None
    fills: Sequence[str] = ()
    """The work tables that the step fills."""
    needs: Sequence[str] = ()
    """The ids of the steps that prepare it, besides those that fill what it reads."""
    definition: str = ""
    """The part of the job that, once edited, outdates what the step put into them."""
    runs_user_sql: bool = True
    """Its SQL may change the work tables that it names."""
    can_roll_back: bool = True
    """False if it leaves something outside the databases, such as a file."""
    only_copies: bool = False
    """It reads a system whose views are not ours."""
    only_validates: bool = False
    """It rejects or warns of rows, and changes nothing else."""
    is_hand_written: bool = False
    """The user has written what it does, so nobody knows that a second time does no harm."""
    is_opaque: bool = False
    """Only its SQL tells what it writes, as with a script or a procedure."""
    reads_from: str | None = None
    """The datasource in which `names_used` are names."""

    @abstractmethod
    def run(self, ctx: StepContext) -> int: ...

    def prepare(self, ctx: StepContext) -> None:  # noqa: B027
        """What must be done before the step's transaction begins."""

    def leaves(self, ctx: StepContext) -> Sequence["Step"]:
        """The step itself, or the parts of a transaction that take effect, in their order."""
        return [self]

    def takes_effect(self, ctx: StepContext) -> bool:
        """Whether its own settings let it run in this milestone, and with this input."""
        spec, milestone = self.spec, ctx.settings.milestone
        return not spec or (
            spec.applies(milestone) and not (ctx.is_partial and spec.on_partial == "skip")
        )

    def question(self, ctx: StepContext) -> str | None:
        """What a person must confirm before the step runs."""
        return None

    def warning_if_skipped(self, ctx: StepContext) -> str | None:
        """What a person who skips the step may not expect."""
        return None

    def waits_until(self, ctx: StepContext) -> datetime | None:
        """While its input is not there: the time, in UTC, when it stops waiting."""
        return None

    def is_repeatable(self, ctx: StepContext) -> bool:
        """Whether running it twice leaves the same data as running it once."""
        return False

    def may_write_unseen(self, ctx: StepContext) -> bool:
        """Whether the user's SQL in it may write what neither history nor counts would show."""
        words = self.names_used(ctx)
        return bool(words) and ctx.open(self.reads_from).catalogue.calls_writer(words)

    def may_write_beyond(self, ctx: StepContext) -> bool:
        """Whether it may write more than the work tables, other than by an apply."""
        own = own_tables(ctx)
        written = [
            ctx.datasource(at) is ctx.database and lexer.bare_name(table) in own
            for at, table in self.writes()
        ]
        return not self.can_roll_back or not all(written) or self.may_write_unseen(ctx)

    def uses_partial_input(self, ctx: StepContext) -> bool:
        return "partialinput" in self.names_used(ctx)

    def mistakes_partial_input(self, ctx: StepContext) -> bool:
        """Whether it may write as if given files were the whole input, and the job is silent."""
        is_decided = bool(self.spec and self.spec.on_partial) or self.uses_partial_input(ctx)
        return not is_decided and self.may_write_beyond(ctx)

    def creates(self, ctx: StepContext) -> set[str]:
        """The tables, views and procedures that it may create, in folded case."""
        return set()

    def check(self, ctx: StepContext) -> list[str]:
        """Raise for a mistake and give the warnings, writing nothing."""
        return []

    def explain(self, ctx: StepContext) -> list[str]:
        """The SQL that the step would run."""
        return []

    def names_used(self, ctx: StepContext) -> set[str]:
        """The names, in folded case, through which the step may reach a work table or a view."""
        return set()

    def names_selected(self, ctx: StepContext) -> set[str]:
        """Those of `names_used` from which it takes rows, as opposed to only writing them."""
        return self.names_used(ctx)

    def names_read(self, ctx: StepContext) -> set[str]:
        """The names that `names_used` lead to in the job's own database."""
        if ctx.datasource(self.reads_from) is not ctx.database:
            return set()
        return ctx.database.catalogue.dependencies_of(self.names_used(ctx))

    def tables_named(self, ctx: StepContext) -> set[str]:
        """Those of `names_used` through which the user's SQL may see several rows at once."""
        return self.names_used(ctx)

    def datasources(self) -> list[str]:
        """Those that it needs besides the job's own."""
        return list(self.spec.datasources().values()) if self.spec else []

    def writes(self) -> list[tuple[str | None, str]]:
        """The user's tables that it is known to write, each with its datasource."""
        return []

    def privileges(self) -> list[Privilege]:
        """What the login must be allowed to do with the user's tables, for `dtu check`."""
        return []

    def changes(self, ctx: StepContext) -> TableNames:
        """The tables that it may change, as far as its SQL tells."""
        return {(at, lexer.bare_name(table)) for at, table in self.writes()}

    def resets(self, ctx: StepContext) -> TableNames:
        """The tables in which nothing that earlier steps did outlasts it."""
        return set()

    def inputs_taken_over(self, ctx: StepContext) -> dict[str, Any]:
        """The inputs of other steps whose work it does in this run."""
        return {}

    def inputs(self, ctx: StepContext) -> dict[str, Any]:
        """What its result is made from, besides views and data, under names for people."""
        return {"the step": essence_of(self.spec) if self.spec else self.definition}

    def forecast(self, ctx: StepContext) -> Forecast | None:
        """For a step that no preview can run: its counts, found without keeping anything."""
        return None

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.definition.encode()).hexdigest()


class RuleStep(Step):
    """A step of a rule list. The guards of previews and of partial input go by what it `writes`."""

    spec: StepSpec

    def __init__(self, job: Job, spec: StepSpec) -> None:
        self.spec = spec
        self.id = spec.id
        self.reads_from = spec.datasource

    @abstractmethod
    def writes(self) -> list[tuple[str | None, str]]: ...

    @abstractmethod
    def check(self, ctx: StepContext) -> list[str]: ...


def essence_of(spec: StepSpec) -> dict[str, Any]:
    """A step's settings, without those that only say when, where and whether it runs."""
    placing = set(StepSpec.model_fields) - {"datasource"}
    return {key: value for key, value in document_of(spec).items() if key not in placing}


def names_in(ctx: StepContext, sql: SqlText | None, datasource: str | None = None) -> set[str]:
    return lexer.words(sql.for_dialect(ctx.datasource(datasource).dialect)) if sql else set()


def tables_in(ctx: StepContext, condition: SqlText | None) -> set[str]:
    """The names in a condition, without those that only qualify a column."""
    tokens = ctx.database.tokens(ctx.text_of(condition))
    return lexer.words(lexer.join(lexer.without_qualifiers(tokens)))


def own_tables(ctx: StepContext) -> set[str]:
    """The job's work tables and those of its mappings, as its SQL may name them."""
    tables = [*work_names.work_tables(ctx.job), *work_names.generated_tables(ctx.job)]
    return {name.casefold() for name in (*tables, "StagingTable")}


def writes_beyond(
    ctx: StepContext, statements: Iterable[Statement], datasource: str | None = None
) -> bool:
    """Whether the text of the user's statements shows a write to more than the work tables."""
    spared = own_tables(ctx) if ctx.datasource(datasource) is ctx.database else set()
    return effects.writes_beyond([statement.tokens for statement in statements], spared)
