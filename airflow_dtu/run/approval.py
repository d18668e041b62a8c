"""Tell those who are asked for approval what each database and each load file will get."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager

from airflow_dtu.apply.transaction import Transaction
from airflow_dtu.database.connection import Database
from airflow_dtu.database.sql import lexer
from airflow_dtu.errors import DtuError, counted
from airflow_dtu.journal.steps import DONE, State
from airflow_dtu.plan.tree import BUILD, Plan
from airflow_dtu.report.locator import dag_run_of
from airflow_dtu.report.terminal import printable
from airflow_dtu.rules.views import JobViews
from airflow_dtu.run.pauses import Answer, Choice
from airflow_dtu.run.preview import Preview, previewing
from airflow_dtu.run.runner import Runner
from airflow_dtu.run.step_inputs import StepInputs
from airflow_dtu.run.stored_preview import storing_preview
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Forecast, Step

log = logging.getLogger(__name__)

_FILES, _UNCOUNTED, _PROBLEMS = "Load files:", "Not counted:", "Problems:"


def counts_to_approve(runner: Runner, step_id: str, answer: Answer | None) -> str:
    """Empty unless the step needs approval. They are worked out again for the answer."""
    if step_id != BUILD or not runner.settings.approval:
        return ""
    row = runner.states()[BUILD]
    if (
        row.State in DONE
        or row.Answer == Choice.CONTINUE
        or (answer and answer.choice == Choice.ABORT)
    ):
        return ""
    log.info("A preview, for the approval:")
    try:
        with _previewing(runner) as preview:
            problems = list(_problems(preview))
        with runner.context(BUILD) as ctx, ctx.database.transaction(writes=False):
            unsure = _Unsure(runner.plan, ctx, preview)
            steps = [task.step for task in runner.plan.tasks_in(runner.settings.milestone)]
            version = StepInputs(ctx).version(steps)
    except DtuError as error:
        return f"There is no preview. {error}"
    lists = defaultdict(list)
    for heading, item in (*_own(runner, preview, unsure), *_elsewhere(runner, preview, unsure)):
        lists[heading].append(item)
    for heading, items in ((_UNCOUNTED, list(unsure.steps.values())), (_PROBLEMS, problems)):
        if items:
            lists[heading] += items
    last = (_FILES, _UNCOUNTED, _PROBLEMS)
    headings = [*(h for h in lists if h not in last), *(h for h in last if h in lists)]
    lines = [line for h in headings for line in (h, *(f"- {item}" for item in lists[h]))]
    lines = [*(lines or ["The run would change nothing."]), f"Version of the job: {version}"]
    return "\n".join(map(printable, lines))


def _previewing(runner: Runner) -> AbstractContextManager[Preview]:
    """In Airflow the run's tab shows it, record by record."""
    if dag_run_of(runner.origin):
        return storing_preview(runner, runner.request, runner.origin, for_approval=True)
    return previewing(runner, runner.request, to_the_end=True)


class _Unsure:
    """The steps whose counts do not hold, as they read what the preview has not written."""

    def __init__(self, plan: Plan, ctx: StepContext, preview: Preview) -> None:
        self.steps: dict[str, str] = {}
        """By id, each with its line in the question."""
        self.tables: set[str] = set()
        """Those that they change in the job's own database, in folded case."""
        states = {step.id: step.state for step in preview.report.steps}
        writers: dict[tuple[Database, str], str] = {}
        for task in plan.all_tasks:
            step, is_unrun = task.step, task.id in preview.forecasts
            if not (is_unrun or (writers and states.get(task.id) == State.COMPLETE)):
                continue
            database = ctx.open(step.reads_from)
            changes = {(ctx.datasource(at), name) for at, name in step.changes(ctx) if name}
            read = JobViews.of(ctx).dependencies_of(database, step.names_selected(ctx))
            met = sorted(name for at, name in writers if at is database and name in read)
            met += sorted(name for at, name in changes & writers.keys() if at is ctx.database)
            if met and (changes or is_unrun):
                self.tables |= {name for at, name in changes if at is ctx.database}
                writer = writers.get((database, met[0])) or writers[ctx.database, met[0]]
                self.steps[task.id] = f"{task.id}: it depends on what {writer} writes"
            if met or is_unrun:
                writers = dict.fromkeys(changes, task.id) | writers


def _heading(runner: Runner, datasource: str | None) -> str:
    name = datasource or runner.plan.job.own_datasource
    return f"Database {name} ({runner.settings.target(name)}):"


def _changes(inserted: int, updated: int, deleted: int) -> str:
    counts = {"inserted": inserted, "updated": updated, "deleted": deleted}
    return ", ".join(f"{rows:,} {verb}" for verb, rows in counts.items() if rows) or "no change"


def _own(runner: Runner, preview: Preview, unsure: _Unsure) -> Iterator[tuple[str, str]]:
    heading, plan = _heading(runner, None), runner.plan
    for name, counts in preview.report.base_tables.items():
        told = _changes(counts.inserted, counts.updated, counts.deleted)
        is_unsure = lexer.bare_name(name) in unsure.tables
        yield heading, f"{name}: {'not counted' if is_unsure else told}"
    steps = {task.id: task.step for task in plan.all_tasks}
    for done in preview.report.steps:
        step = (
            steps.get(done.id)
            if done.state == State.COMPLETE and done.id not in unsure.steps
            else None
        )
        if isinstance(step, Transaction) and any(map(_is_unaudited, step.parts)):
            yield _UNCOUNTED, f"{done.id}: the SQL in it"
        elif step and _is_unaudited(step):
            told = (
                f"changes {counted(done.rows, 'row')}" if done.rows else "reports no changed rows"
            )
            yield heading, f"The step {done.id} {told}"


def _is_unaudited(step: Step) -> bool:
    return step.is_opaque and not step.writes()


def _elsewhere(runner: Runner, preview: Preview, unsure: _Unsure) -> Iterator[tuple[str, str]]:
    earlier: dict[tuple[str, str], Forecast] = {}
    for step_id, forecast in preview.forecasts.items():
        if step_id in unsure.steps:
            continue
        if isinstance(forecast, str):
            yield _UNCOUNTED, f"{step_id}: {forecast}"
        elif forecast.datasource is None:
            yield _FILES, f"{forecast.subject}: {counted(forecast.sent, 'row')}"
        else:
            heading = _heading(runner, forecast.datasource)
            table = (heading, forecast.subject.casefold())
            yield heading, f"{forecast.subject}: {_effect(forecast, earlier.get(table))}"
            earlier[table] = forecast


def _effect(forecast: Forecast, before: Forecast | None) -> str:
    """A forecast sees the table as it is today, without what earlier steps would do to it."""
    if before and before.verb == "truncate" and forecast.verb == "insert":
        return _changes(forecast.sent, 0, 0)
    if before and forecast.verb != "truncate":
        return f"then {counted(forecast.sent, 'row')} to {forecast.verb}"
    if forecast.conflicts:
        return f"the step would fail, as {counted(forecast.conflicts, 'stored row')} would differ"
    return _changes(forecast.inserted, forecast.updated, forecast.deleted)


def _problems(preview: Preview) -> Iterator[str]:
    report = preview.report
    for name, counts in report.tables.items():
        if counts.rejected:
            yield f"{name}: {counted(counts.rejected, 'row')} rejected"
    if not report.passed:
        yield f"The run would not succeed: {report.error}"
