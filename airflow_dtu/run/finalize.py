"""Finalize: judge a run by its journal, tidy up, and end its lease."""

from collections.abc import Collection
from contextlib import suppress

from airflow_dtu.definition.work_names import work_tables
from airflow_dtu.errors import DtuError, TransientError
from airflow_dtu.extract.inbox import Inbox
from airflow_dtu.extract.messages import acknowledge_messages
from airflow_dtu.journal.previews import Previews
from airflow_dtu.journal.reject_counts import reason_against
from airflow_dtu.journal.runs import Outcome, Runs
from airflow_dtu.journal.schema import PROBLEM
from airflow_dtu.journal.steps import DONE, State, StepLog, StepRow
from airflow_dtu.journal.store import now
from airflow_dtu.plan.tree import FINALIZE, Plan
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.user_sql import tables_read
from airflow_dtu.steps.context import StepContext


def conclude(
    plan: Plan, ctx: StepContext, failed_tasks: Collection[str], error: str | None
) -> None:
    steps, runs = StepLog(ctx.journal, ctx.run_id), Runs(ctx.journal, ctx.job)
    _settle(plan, steps)
    is_real = not ctx.database.is_preview
    try:
        if is_real:
            _release_inputs(plan, ctx, steps.read())
    except DtuError as failure:
        error = error or f"{FINALIZE}: {failure}"
    outcome, reason = _judge(plan, ctx, steps.read(), failed_tasks, error)
    passed = outcome in (Outcome.CLEAN, Outcome.WARNINGS)
    if is_real and passed and ctx.job.empty_staging:
        for work in layout_of(ctx).work_tables:
            ctx.work_log.empty(work.name, ctx.job.archive_runs)
    if FINALIZE not in steps.read():
        steps.add({FINALIZE: plan.positions[FINALIZE]})
    state = State.COMPLETE if passed else State.FAILED
    steps.set(FINALIZE, state, Started=now(), Seconds=0, RowsAffected=0, Note=reason)
    runs.end(ctx.run_id, outcome, reason)
    if is_real:
        runs.prune(ctx.settings.milestone)
        Previews(ctx.journal, ctx.job).prune(ctx.settings.milestone)
        for name in work_tables(ctx.job) if ctx.job.keep_days else ():
            ctx.work_log.drop_pruned_copies(name)


def _settle(plan: Plan, steps: StepLog) -> None:
    """Nothing works or waits any more, and steps that left the job undone are forgotten."""
    for step_id, row in steps.read().items():
        left_no_trace = (
            row.State in (State.PENDING, State.FAILED, State.STOPPED) and not row.InDoubt
        )
        if not plan.knows(step_id) and left_no_trace:
            steps.remove(step_id)
        elif row.State == State.RUNNING:
            steps.set(step_id, State.FAILED, Note="its process ended before the step did.")
        elif row.State == State.PAUSED:
            steps.set(step_id, State.FAILED)


def _release_inputs(plan: Plan, ctx: StepContext, rows: dict[str, StepRow]) -> None:
    """Let go of the input of each source whose rows every step that takes them has committed."""
    tasks = [task for task in plan.tasks.values() if task.applies(ctx.settings.milestone)]
    complete = {step_id for step_id, row in rows.items() if row.State == State.COMPLETE}
    for name, source in ctx.job.sources.items():
        if f"import_{name}" not in complete:
            continue
        if source.file and not source.archive:
            Inbox(ctx, name).warn_of_changes()
        if not (source.archive or ((source.queue_in or source.reads_log) and not ctx.files)):
            continue
        carriers, takers = {f"import_{name}"}, set[str]()
        for task in tasks:
            if any(work.filler in carriers for work in tables_read(ctx, task.step)):
                (carriers if task.step.fills else takers).add(task.id)
        if takers and carriers | takers <= complete:
            _release(ctx, name)


def _release(ctx: StepContext, name: str) -> None:
    source = ctx.job.sources[name]
    if source.queue_in:
        acknowledge_messages(ctx, name)
    elif source.reads_log:
        from airflow_dtu.incremental.by_log import release_log

        with suppress(TransientError):  # this worker may not reach the source
            release_log(ctx, name)
    else:
        Inbox(ctx, name).archive()


def _judge(
    plan: Plan,
    ctx: StepContext,
    rows: dict[str, StepRow],
    failed_tasks: Collection[str],
    error: str | None,
) -> tuple[Outcome, str | None]:
    if error:
        return Outcome.FAILED, error
    unfinished = [
        s for s in list(plan.positions)[:-1] if s not in rows or rows[s].State not in DONE
    ]
    for step_id in (*filter(plan.partition, rows), *unfinished):
        if step_id in rows and rows[step_id].State == State.FAILED:
            return Outcome.FAILED, f"{step_id}: {rows[step_id].Note}"
    stopped = [row for row in rows.values() if row.State == State.STOPPED]
    if stopped and {row.StepID for row in stopped}.issuperset(failed_tasks):
        return Outcome.REJECTS, stopped[0].Note
    if failed_tasks:
        return Outcome.FAILED, f"the task {next(iter(failed_tasks))} failed. See its log."
    if unfinished:
        state = rows[unfinished[0]].State if unfinished[0] in rows else "new"
        return Outcome.FAILED, f"{unfinished[0]} is {state}, not complete. Run again from there."
    if reason := reason_against(ctx.journal, ctx.run_id, ctx.job):
        return Outcome.REJECTS, reason
    problems = ctx.journal.table(PROBLEM)
    noted = ctx.database.count(problems, problems.c.RunID == ctx.run_id)
    return Outcome.WARNINGS if noted else Outcome.CLEAN, None
