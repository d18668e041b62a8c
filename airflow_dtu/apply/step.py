"""The step that applies one staging table, as a part of a transaction."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from airflow_dtu.apply.auto_add import AutoAdd
from airflow_dtu.apply.duplicates import Followers, RepeatedKeys
from airflow_dtu.apply.feeds.order import FeedOrder
from airflow_dtu.apply.handler import ApplyHandler
from airflow_dtu.apply.lifecycle.former_keys import FormerKeys
from airflow_dtu.apply.procedure import OwnProcedure
from airflow_dtu.apply.upsert import UpsertPass
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.steps import ApplySpec
from airflow_dtu.errors import JobError, StepError
from airflow_dtu.incremental.guards import refuse_sql_on_changes
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.staging.screening import screen
from airflow_dtu.staging.user_sql import run_user_sql
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step


class Apply(Step):
    """Writes the good rows of a staging table to its base tables, through its handler."""

    spec: ApplySpec
    runs_user_sql = False

    def __init__(
        self, job: Job, spec: ApplySpec, handler: type[ApplyHandler] | Step = ApplyHandler
    ) -> None:
        """`handler` is a built-in one, or the call of the site's own procedure."""
        self._job = job
        self._handler = handler
        self.spec = spec
        self.id = spec.id
        self.name = spec.apply
        self.label = f"apply {spec.apply}"

    def staging(self, ctx: StepContext) -> StagingTable:
        return layout_of(ctx).staging_tables[self.name]

    def handler(
        self, ctx: StepContext, followers: Followers | None = None, *, sql_follows: bool = False
    ) -> ApplyHandler:
        if isinstance(self._handler, Step):
            return OwnProcedure(ctx, self.staging(ctx), followers, sql_follows, call=self._handler)
        return self._handler(ctx, self.staging(ctx), followers, sql_follows)

    def run(self, ctx: StepContext) -> int:
        raise TypeError("an apply ends only with its transaction, which drives its handler")

    def check(self, ctx: StepContext) -> list[str]:
        self.handler(ctx).check()
        for field in self.staging(ctx).staged_fields:
            if field.spec.auto_add and field.lookup:
                AutoAdd(ctx, self.staging(ctx), field).check()
        return []

    def explain(self, ctx: StepContext) -> list[str]:
        staging = self.staging(ctx)
        return (
            [] if staging.spec.handler else UpsertPass(ctx, staging, staging.fields, ()).explain()
        )

    def may_write_beyond(self, ctx: StepContext) -> bool:
        """Only a procedure can, unless the job says that it is safe."""
        call = self._handler
        return isinstance(call, Step) and call.mistakes_partial_input(ctx)

    def names_used(self, ctx: StepContext) -> set[str]:
        used = set()
        for name in filter(None, (self.name, self._job.staging[self.name].parent_staging)):
            source = self._job.staging[name].from_
            used |= {
                work_names.staging_table(name),
                *(work_names.capture_tables(self._job, source) if source else []),
            }
        return {name.casefold() for name in used}

    def tables_named(self, ctx: StepContext) -> set[str]:
        return set()

    def writes(self) -> list[tuple[str | None, str]]:
        staging = self._job.staging[self.name]
        added = [f.lookup for _, f in staging.all_fields if f.lookup and f.auto_add]
        tables = [self._job.staging[name].table for name in (self.name, *added)]
        return [(None, name) for name in (*tables, *staging.one_to_one) if self.spec.active]


def choose_rows(ctx: StepContext, staging: StagingTable) -> Followers | None:
    """Reject rows on their own merits, and leave one to write for each key."""
    if staging.spec.operation:
        return FeedOrder(ctx, staging).settle()
    screen(ctx, staging)
    if staging.former_key:
        FormerKeys(ctx, staging).reject_unclear()
    return RepeatedKeys(ctx, staging).settle()


def applied_by(ctx: StepContext, steps: Iterable[Step]) -> list[StagingTable]:
    """The staging tables of the applies among these steps."""
    return [step.staging(ctx) for step in steps if isinstance(step, Apply)]


@contextmanager
def as_part(ctx: StepContext, part: Step) -> Iterator[None]:
    """Runs a part of a transaction with its own timeout, and its id before an error."""
    try:
        with ctx.time_limit(part.spec.timeout if part.spec else None):
            yield
    except (StepError, JobError) as error:
        if part.id == ctx.step_id:
            raise
        raise type(error)(f"{part.id}: {error}") from None


def run_part(ctx: StepContext, part: Step) -> int:
    """Runs a part of a transaction that is no apply. An earlier part may have changed its views."""
    refuse_sql_on_changes(ctx, part)
    return run_user_sql(ctx, part)
