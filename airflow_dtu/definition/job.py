"""A job: the whole job file."""

import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    model_validator,
)

from airflow_dtu.definition.datasets.targets import Dataset, Locked, Target
from airflow_dtu.definition.model import (
    Duration,
    Model,
    Name,
    Text,
    Texts,
    TimeZone,
    Value,
    as_list,
)
from airflow_dtu.definition.organisation import Renames
from airflow_dtu.definition.rejects import Rejects
from airflow_dtu.definition.rules import Views
from airflow_dtu.definition.source import Source
from airflow_dtu.definition.staging import Staging
from airflow_dtu.definition.steps import GroupSpec, RowCount, Steps, StepSpec, TransactionSpec
from airflow_dtu.definition.supplied import ValueMap

Occasion = Literal["success", "rejects", "failure"]
DEFAULT_MILESTONE = "default"


def _address(text: str) -> str:
    if not re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", text, re.ASCII):
        raise ValueError(f"{text!r} is not one mail address such as hr@example.com.")
    return text


Address = Annotated[Text, AfterValidator(_address)]


class Notify(Model):
    """Who gets a mail about a run, and when."""

    shorthand = "to"

    to: Annotated[
        list[Address],
        BeforeValidator(as_list, json_schema_input_type=list[str] | str),
        Field(min_length=1),
    ]
    """One address or a list."""
    when: Annotated[
        list[Occasion], BeforeValidator(as_list, json_schema_input_type=list[Occasion] | Occasion)
    ] = Field(default=["rejects", "failure"])
    """Any of success (the run is green), rejects (it has some) and failure (it is red)."""
    connection: Text = "smtp_default"
    """The id of Airflow's SMTP connection."""
    from_: Address | None = Field(default=None, alias="from")
    """The sender. By default the connection's."""


def _job_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", text) or ".." in text:
        raise ValueError("a job's name has up to 100 letters, digits, dots, dashes and _.")
    return text


def _without_password(text: str) -> str:
    in_login = r"^[\w+]+://[^/:]*:.*@"
    in_options = r"\?.*(password|passwd|pwd|secret|token)="
    if re.search(f"{in_login}|{in_options}", unquote(text), re.IGNORECASE):
        raise ValueError(
            "the URL holds a password. Put it into an Airflow connection, and name its id here."
        )
    return text


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Datasource = Annotated[Text, AfterValidator(_without_password)]


class OnEvents(Model):
    """The events that start a job. Any one of them does."""

    assets: Texts = Field(default_factory=list)
    """Airflow assets, each by its name or its URI."""
    watch: Texts = Field(default_factory=list)
    """Sources with `queue_in`, whose waiting messages start the job. This needs a triggerer."""
    every: Duration = timedelta(seconds=30)
    """How often a watched queue is looked at."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.assets or self.watch):
            raise ValueError("give `assets` or `watch`.")
        return self


def _schedule_kind(value: Any) -> str:
    return "on_events" if isinstance(value, dict | OnEvents) else "by_clock"


Schedule = Annotated[
    Annotated[Text, Tag("by_clock")] | Annotated[OnEvents, Tag("on_events")],
    Discriminator(_schedule_kind),
]


class Milestone(Model):
    """An environment that the job runs in, such as test or production."""

    datasources: dict[Name, Datasource] = Field(default_factory=dict)
    """Each datasource that the milestone uses; write `same` to use the job's."""
    variables: dict[Name, Value] = Field(default_factory=dict)
    """The variables that differ from the job's."""
    approval: bool = False
    """Pause before the first write, until someone approves the counts."""


class Job(Model):
    """A whole job file."""

    job: Annotated[Text, AfterValidator(_job_name)]
    """The job's name and DAG id."""
    id: int | None = None
    """A number for the job, recorded in the journal."""
    description: Text | None = None
    """Shown in Airflow's list of DAGs."""
    tags: Texts = Field(default_factory=list)
    """Airflow tags."""
    schedule: Schedule | None = None
    """A cron expression, a preset such as @daily, or the events that start the job. By default the
    DAG runs when triggered."""
    timezone: TimeZone = "UTC"
    """The time zone of `schedule` and of {{RunStart}}."""
    retries: Annotated[int, Field(ge=0)] = 0
    """How many times a step is retried after a deadlock, a timeout or a lost connection."""
    lock_timeout: Duration = timedelta(minutes=1)
    """How long a step waits for another session's lock before it rolls back and tries again."""
    queue: Text | None = None
    """The Airflow queue for tasks that do not set their own."""
    pool: Text | None = None
    """The Airflow pool for tasks that do not set their own."""
    commit_every: RowCount | None = None
    """Transactions commit after this many rows. By default each is all or nothing."""
    language: int | None = None
    """The language that the job writes in, and the value of {{SysLID}}."""
    default_language: int | None = None
    """The language that lookups fall back to."""
    organisation: Renames = Field(default_factory=dict)
    """Your own names for ETWeb's tables and columns, such as {tSlot.PID: PersonID}."""
    datasources: Annotated[dict[Name, Datasource], Field(min_length=1)]
    """Airflow connection ids, or URLs without a password. The first holds the work tables and the
    journal."""
    variables: dict[Name, Value] = Field(default_factory=dict)
    """Values for {{name}} in SQL, paths and constants."""
    milestones: dict[Name, Annotated[Milestone, BeforeValidator(lambda raw: raw or {})]] = Field(
        default_factory=dict
    )
    """The environments that the job runs in. The first is the default."""
    scheduled_milestone: str | None = None
    """The milestone of scheduled runs."""
    rejects: Rejects = Field(default_factory=Rejects)
    """How many rejected rows the job accepts, and how many stop the load."""
    notify: Notify | None = None
    """Who gets a mail when a run in Airflow ends."""
    sources: dict[Name, Source] = Field(default_factory=dict)
    """The files and queries to read."""
    staging: dict[Name, Staging] = Field(default_factory=dict)
    """The base tables to load or to look up."""
    value_maps: dict[Name, ValueMap] = Field(default_factory=dict)
    """Translations of legacy values, for `xref`."""
    datasets: dict[Name, Dataset] = Field(default_factory=dict)
    """Field mappings, from which rules are generated."""
    locked: Locked | None = None
    """Marks a frozen copy. `dtu promote` writes it."""
    views: Views = Field(default_factory=list)
    """The .sql files, or patterns, of the views that build creates or replaces."""
    steps: Steps | None = None
    """The steps in order. By default one transaction applies all staging tables, and then the
    datasets run."""
    finally_: Steps = Field(default_factory=list, alias="finally")
    """Steps that finalize runs, also after a failure."""
    keep_runs: Annotated[int, Field(ge=1)] = 30
    """How many runs that changed data the journal keeps."""
    keep_days: Annotated[int, Field(ge=1)] | None = None
    """The journal also drops each run that ended more than this many days ago."""
    full_work_tables: bool = False
    """Keep every row in the untyped and typed tables, even if no SQL of the job reads them."""
    archive_runs: Annotated[int, Field(ge=0)] = 0
    """Keep copies of the work tables for this many earlier runs."""
    empty_staging: bool = False
    """Empty the work tables when a run has succeeded."""
    log_level: Annotated[
        Literal["debug", "info", "warning", "error", "critical"], BeforeValidator(_lower)
    ] = "info"
    """How much the command line logs."""
    log_file: Text | None = None
    """The file that the command line appends its log to."""

    _folder: Path = PrivateAttr(default=Path())
    _frozen: list[str] = PrivateAttr(default_factory=list)

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def dag_id(self) -> str:
        return f"{self.job}.{self.locked.milestone}" if self.locked else self.job

    @property
    def runnable_milestones(self) -> list[str]:
        """The milestones that this file runs. One with a frozen copy runs only that copy."""
        if self.locked:
            return [self.locked.milestone]
        return [name for name in self.milestone_names if name not in self._frozen]

    @property
    def own_datasource(self) -> str:
        return next(iter(self.datasources))

    @property
    def milestone_names(self) -> list[str]:
        return list(self.milestones) or [DEFAULT_MILESTONE]

    @property
    def targets(self) -> dict[str, Target]:
        return {name: t for each in self.datasets.values() for name, t in each.targets.items()}

    def all_steps(self) -> Iterator[StepSpec]:
        targets = [target for each in self.datasets.values() for target in each.targets.values()]
        owners = [*targets, *(source for target in targets for source in target.sources.values())]
        manual = [rule for owner in owners for rule in owner.rules]  # type: ignore[attr-defined]
        return descend([*(self.steps or []), *manual, *self.finally_])

    def applied_in(self, milestone: str) -> list[str]:
        """The staging tables that a whole run applies."""
        if self.steps is None:
            return [name for name, staging in self.staging.items() if staging.is_filled]
        return [step.subject for step in descend(self.steps, milestone) if step.kind == "apply"]

    def handled_by(self, handler: str) -> list[str]:
        return [name for name, staging in self.staging.items() if staging.handler == handler]

    def org_table(self, role: str) -> str:
        """The site's name of one of ETWeb's tables."""
        handled = [s.table for s in self.staging.values() if s.traits.table == role]
        return self.organisation.get(role) or next(iter(handled), role)


def descend(steps: list[StepSpec], milestone: str | None = None) -> Iterator[StepSpec]:
    """The steps in order, each followed by those inside it. By default, of every milestone."""
    for step in steps:
        if milestone is None or step.applies(milestone):
            yield step
            if isinstance(step, GroupSpec | TransactionSpec):
                yield from descend(step.steps, milestone)
