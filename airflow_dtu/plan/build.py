"""The steps that a plan adds of its own accord."""

from airflow_dtu.apply.transaction import Transaction
from airflow_dtu.definition.steps import ApplySpec, GroupSpec
from airflow_dtu.errors import StepError
from airflow_dtu.incremental.guards import refuse_sql_on_changes, refuse_writes_before_apply
from airflow_dtu.incremental.state import start_run
from airflow_dtu.mapping.registry import unfinished_mappings
from airflow_dtu.plan.partial_input import refuse_unprepared
from airflow_dtu.plan.selection import Selection
from airflow_dtu.plan.tree import BUILD, Plan, Task
from airflow_dtu.rules.procedure import refuse_changed_procedures
from airflow_dtu.rules.views import JobViews
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.storage import settle_storage
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step


class Build(Step):
    """The first step of every run, which checks the job and prepares its work tables."""

    id = BUILD
    label = "check the job against the schema, and empty the work tables"

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def run(self, ctx: StepContext) -> int:
        for warning in self.check(ctx):
            ctx.findings.warn(warning)
        refuse_unprepared(ctx, [*self._selected(ctx), *self.plan.closing])
        settle_storage(ctx)
        works, views = layout_of(ctx).work_tables, JobViews.of(ctx)
        reshaped = [w.name.casefold() for w in works if not ctx.work_log.has_shape(w.name, w.shape)]
        views.drop([view for view in views.reading(reshaped) if view.database is ctx.database])
        for work in works:
            ctx.work_log.prepare(work.name, work.shape, ctx.job.archive_runs)
        start_run(ctx)
        return 0

    def _refuse_changed_procedures(self, ctx: StepContext) -> None:
        """Before anything is written. One that a step creates is looked at when it is called."""
        created: set[str] = set()
        for task in self._selected(ctx) if ctx.job.locked else ():
            refuse_changed_procedures(ctx, task.step, but=created)
            created |= task.step.creates(ctx)

    def _refuse_hidden_sql(self, ctx: StepContext) -> None:
        """Which work tables a view or a procedure reads decides which rows it is shown."""
        steps = [task.step for task in self._selected(ctx)] if ctx.job.sources else []
        own = (step for step in steps if ctx.datasource(step.reads_from) is ctx.database)
        words = {word for step in own for word in step.names_used(ctx)}
        if words and (grants := ctx.database.catalogue.hidden_definitions(words)):
            raise StepError(
                "the login cannot read the SQL of a view or procedure that the job uses, and so "
                f"cannot keep rejected rows from it. Ask for: {'; '.join(grants)}."
            )

    def question(self, ctx: StepContext) -> str | None:
        return unfinished_mappings(ctx, [task.step for task in self._selected(ctx)])

    def _selected(self, ctx: StepContext) -> list[Task]:
        tasks = Selection(self.plan, ctx).named if ctx.request.only else self.plan.tasks.values()
        return [task for task in tasks if task.applies(ctx.settings.milestone)]

    def check(self, ctx: StepContext) -> list[str]:
        """Only what no step can mend: views and rules are looked at when their turn comes."""
        layout = layout_of(ctx)
        for work in layout.work_tables:
            _ = work.table  # refuses names that are too long
        leaves: list[Step] = []
        for task in self.plan.tasks.values():
            if not task.applies(ctx.settings.milestone):
                continue
            for datasource in task.step.datasources():
                ctx.settings.target(datasource)
            if isinstance(task.step, Transaction):
                task.step.check_lookups(ctx)
            refuse_sql_on_changes(ctx, task.step)
            leaves += task.step.leaves(ctx)
        refuse_writes_before_apply(ctx, leaves)
        self._refuse_changed_procedures(ctx)
        self._refuse_hidden_sql(ctx)
        if ctx.job.steps is None:
            return []
        applied = {spec.apply for spec in ctx.job.all_steps() if isinstance(spec, ApplySpec)}
        return [
            f"no step applies staging {name}"
            for name in layout.staging_tables
            if name not in applied
        ]


class Gate(Step):
    """Holds the breakpoint of a group, whose children may start side by side."""

    def __init__(self, group: GroupSpec) -> None:
        self.id = f"before_{group.id}"
        self.label = f"pause before {group.group}"

    def run(self, ctx: StepContext) -> int:
        return 0
