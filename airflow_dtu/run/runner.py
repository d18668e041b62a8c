"""One process's hold on one run of a job."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial, wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from airflow_dtu.definition.settings import settings_for
from airflow_dtu.errors import (
    BlockedError,
    DtuError,
    JobError,
    RefusedError,
    RolledBackError,
    RowError,
    counted,
)
from airflow_dtu.journal.runs import Request, RunRow, Runs, presence_name
from airflow_dtu.journal.steps import DONE, State, StepLog, StepRow
from airflow_dtu.journal.store import Journal, moment, now
from airflow_dtu.plan.selection import Selection
from airflow_dtu.plan.tree import BUILD, FINALIZE, Plan, Task
from airflow_dtu.report.model import RunReport, read_report
from airflow_dtu.run.admission import Admission
from airflow_dtu.run.edits import reconcile
from airflow_dtu.run.finalize import conclude
from airflow_dtu.run.lock_retry import LockRetry
from airflow_dtu.run.pauses import Answer, Pause
from airflow_dtu.run.stale_work import StaleWork
from airflow_dtu.run.views import ViewKeeper
from airflow_dtu.staging.user_sql import names_reached, only_good_rows
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.datasources import Datasources, Environment
from airflow_dtu.steps.step import Forecast

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


def _retried(
    method: "Callable[Concatenate[Runner, P], T]",
) -> "Callable[Concatenate[Runner, P], T]":
    """For a method that can start over once a lock has made it roll back."""

    @wraps(method)
    def retrying(runner: "Runner", /, *arguments: P.args, **options: P.kwargs) -> T:
        return runner.retrying(lambda: method(runner, *arguments, **options))

    return retrying


class Runner:
    """Performs the steps of one run, under its lease.

    `start` or `resume` a run, `perform` its steps, then `finalize` it.

    The command line does all that in one process, and is `attended`. Airflow makes a runner
    for each task.
    """

    def __init__(
        self,
        plan: Plan,
        milestone: str | None,
        environment: Environment,
        *,
        attended: bool,
        is_preview: bool = False,
    ) -> None:
        self.plan = plan
        self.is_preview = is_preview
        self.settings = settings_for(plan.job, milestone)
        self._environment = environment
        self._attended = attended
        self._datasources = Datasources(
            plan.job, self.settings, environment, may_create=True, is_preview=is_preview
        )
        self._database = self._datasources.own
        self._journal = Journal(self._database)
        self._runs = Runs(self._journal, plan.job)
        self.request = Request()
        self._views = ViewKeeper()
        self._started = now()
        self.run_id = 0
        self.origin = ""
        self._preview_runner: Runner | None = None
        self._lock_retry = LockRetry()
        self._may_be_stale = False
        """Whether the run has steps that another process made, from the job as it was then."""
        self.fatal_writes: dict[str, dict[object, RowError]] = defaultdict(dict)
        """By step, the refusals that have made it start over."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._datasources.close()

    def cancel(self, reason: str) -> None:
        """Stop the running statement on its server. Safe from a signal handler or a thread."""
        for database in self._datasources:
            database.cancel(reason)
        if self._preview_runner:
            self._preview_runner.cancel(reason)

    def retrying(self, work: Callable[[], T]) -> T:
        """Not for one of several steps in a transaction: the others would keep their locks."""
        return work() if self._database.is_enclosed else self._lock_retry.retry(work)

    def in_one_transaction(self) -> AbstractContextManager[None]:
        """The steps that are performed within commit together, or not at all."""
        return self._datasources.enclosing()

    def preview_runner(self) -> "Runner":
        """A runner on connections of its own, whose work is rolled back when it closes."""
        self._preview_runner = Runner(
            self.plan, self.settings.milestone, self._environment, attended=True, is_preview=True
        )
        return self._preview_runner

    def refuse_if_another_works(self) -> None:
        if self._journal.open_for_reading():
            with self._database.transaction(writes=False):
                self._runs.refuse_if_working(but=self.run_id)

    @_retried
    def start(self, request: Request, origin: str) -> int:
        """Open a run. In Airflow `origin` names the DAG run, so that a retried build finds it."""
        settings_for(self.plan.job, self.settings.milestone, request.variables)
        job, milestone = self.plan.job, self.settings.milestone
        if milestone not in job.runnable_milestones:
            if job.locked:
                raise JobError(f"this copy runs only {job.locked.milestone}.")
            raise JobError(f"{milestone} is frozen: run the DAG {job.job}.{milestone}.")
        only = self.plan.find(request.only).id if request.only else None
        breakpoints = [self.plan.find(name).id or "" for name in request.breakpoints]
        request = replace(request, only=only, breakpoints=breakpoints)
        with self._database.transaction():
            self._journal.prepare()
            run_id = None if self._attended else self._unfinished_build(origin)
            if run_id is None:
                run_id = self._runs.open(milestone, origin, request, attended=self._attended)
                positions = {
                    s: position for s, position in self.plan.positions.items() if s != FINALIZE
                }
                StepLog(self._journal, run_id).add(positions)
            self._hold(run_id)
        return run_id

    def _unfinished_build(self, origin: str) -> int | None:
        for run in self._runs.all(Origin=origin, Ended=None):
            if not StepLog(self._journal, run.RunID).read()[BUILD].Acknowledged:
                return int(run.RunID)
            self._runs.abandon(run.RunID, "its DAG run was started again from build.")
        return None

    @_retried
    def resume(self, run_id: int) -> None:
        """Take up a run, also one that has ended, unless a newer one has taken over."""
        with self._database.transaction():
            alone = self._attended and run_id != self.run_id
            self._runs.reopen(run_id, attended=self._attended, alone=alone)
            reconcile(self.plan, StepLog(self._journal, run_id))
            self._may_be_stale = True
            self._hold(run_id)

    def _hold(self, run_id: int) -> None:
        run = self.find(run_id)
        if not self.is_preview:
            self._database.show_presence(presence_name(self.plan.job.job))
        self.run_id, self.origin = run_id, run.Origin
        self.request = Request.from_json(run.Request)
        self._started = moment(run.Started) or now()
        variables = {
            k: v for k, v in self.request.variables.items() if k in self.plan.job.variables
        }
        self.settings = settings_for(self.plan.job, run.Milestone, variables)

    def find(self, run_id: int) -> RunRow:
        run = self._runs.get(run_id)
        if run is None:
            raise RefusedError(f"the journal has no run {run_id} of this job. Start a new run.")
        return run

    def context(self, step_id: str) -> StepContext:
        ctx = StepContext(
            self.plan.job,
            self.settings,
            self._datasources,
            self._environment,
            self.run_id,
            self._started,
            step_id,
            self.request,
            plan_steps=[task.step for task in self.plan.tasks.values()],
            fatal_writes=self.fatal_writes[step_id],
        )
        task = self.plan.tasks.get(step_id)
        if task is None:
            return ctx
        return replace(ctx, is_to_come=partial(Selection(self.plan, ctx).is_to_come, task))

    def states(self) -> dict[str, StepRow]:
        with self._database.transaction(writes=False):
            return StepLog(self._journal, self.run_id).read()

    def perform(self, step_id: str, answer: Answer | None = None, details: str = "") -> State:
        """COMPLETE or SKIPPED. Raises `Pause` or `NotYet` to wait, and `DtuError` if it fails.

        `details` are the counts that an approval shows.
        """
        task = self._task(step_id)
        self._read_partitions(task)
        unrecorded = [answer] if answer else []
        while True:
            try:
                return self._perform(task, unrecorded, details)
            except RolledBackError as error:
                if self._database.is_enclosed:
                    raise
                log.info("%s: starting over, to find the refused rows. %s", step_id, error)

    @_retried
    def _perform(self, task: Task, unrecorded: list[Answer], details: str) -> State:
        """`unrecorded` holds the answer until the journal has it. It serves only once."""
        step_id, ctx, started = task.id, self.context(task.id), time.monotonic()
        try:
            with self._database.transaction():
                admission = Admission(self.plan, ctx, task)
                answer = unrecorded[0] if unrecorded else None
                is_own_task = not (self._attended or self._database.is_enclosed)
                decision = admission.decide(
                    answer, details, in_airflow=is_own_task, may_be_stale=self._may_be_stale
                )
                attempt = admission.claim() if decision is State.RUNNING else None
                self._runs.confirm_lease(self.run_id)
        except DtuError as error:
            if not isinstance(error, BlockedError):  # else the note would wait for the same lock
                self.note_refusal(step_id, error)
            raise
        finally:
            ctx.close()
        unrecorded.clear()
        if isinstance(decision, Exception):
            raise decision
        if attempt is None:
            log.info("%s: %s", step_id, "skipped" if decision == State.SKIPPED else "done before")
            return decision
        log.info("%s: %s", step_id, task.step.label)
        # Steps side by side have not been looked at, so one look serves only if it saw them all.
        self._may_be_stale &= len(self.plan.before(task)) < self.plan.positions.get(step_id, 1)
        attempt.run(partial(self._views.before, step=task.step))
        self._views.after(ctx, task.step)
        done = "; ".join([counted(attempt.rows, "row"), *ctx.stats.notes])
        log.info("%s: %s, %.1f s", step_id, done, time.monotonic() - started)
        return State.COMPLETE

    def _read_partitions(self, whole: Task) -> None:
        """Those that no task has read, or that an edit of the job has outdated."""
        if not whole.partitions:
            return
        rows = self.states()
        split = rows.get(whole.step.needs[0])
        for step_id in whole.partition_ids(rows) if split and split.State == State.COMPLETE else ():
            row, step = rows[step_id], self._task(step_id).step
            if row.State == State.COMPLETE and row.Fingerprint == step.fingerprint:
                continue
            self.restart_from(step_id)
            try:
                self.perform(step_id)
            except DtuError as error:
                raise type(error)(f"{step_id}: {error}") from None

    def _task(self, step_id: str) -> Task:
        last = next((t for t in self.plan.closing if t.id == step_id), None)
        task = last or self.plan.partition(step_id) or self.plan.find(step_id)
        if not isinstance(task, Task):
            raise RefusedError(f"{step_id} is a group, not a step.")
        return task

    def note_refusal(self, step_id: str, error: DtuError) -> None:
        """A step that was refused is failed, unless its row says something that must stay."""
        try:
            with self._database.transaction():
                steps = StepLog(self._journal, self.run_id)
                row = steps.read().get(step_id)
                replaceable = (
                    State.PENDING,
                    State.OUTDATED,
                    State.FAILED,
                    State.PAUSED,
                    State.STOPPED,
                )
                if row and row.State in replaceable:
                    steps.set(step_id, State.FAILED, Note=str(error))
        except DtuError as second:
            log.warning("The journal could not take the error of %s: %s", step_id, second)

    @_retried
    def skip(self, step_ids: Collection[str], reason: str) -> None:
        with self._database.transaction():
            StepLog(self._journal, self.run_id).set_all(step_ids, State.SKIPPED, Note=reason)

    @_retried
    def accept_stale_work(self, by: str) -> None:
        with self._database.transaction(), self.context(BUILD) as ctx:
            StaleWork(self.plan, ctx, list(self.plan.tasks.values())).accept(by)

    @_retried
    def end_deserted(self, why_over: Callable[[RunRow], str | None]) -> None:
        if self._journal.open_for_reading():
            with self._database.transaction():
                self._runs.end_deserted(why_over)

    def forecast(self, step_id: str) -> Forecast | None:
        """In a preview, count what a step would do that cannot be taken back."""
        with self.context(step_id) as ctx:
            step = self._views.for_counting(ctx, self._task(step_id).step)
            with self._database.transaction(), only_good_rows(ctx, names_reached(ctx, step)):
                return step.forecast(ctx)

    @_retried
    def restart_from(self, step_id: str) -> None:
        """What clearing a task with its downstream tasks does in Airflow."""
        with self._database.transaction():
            Admission(self.plan, self.context(step_id), self._task(step_id)).outdate()
            self._runs.confirm_lease(self.run_id)

    @_retried
    def leave_open(self) -> None:
        """This process goes, and the run stays: it is paused, or has phases to come."""
        with self._database.transaction():
            self._runs.confirm_lease(self.run_id, Attended=0)

    @_retried
    def finalize(
        self,
        *,
        succeeded: Collection[str] = (),
        failed: Collection[str] = (),
        error: str | None = None,
    ) -> RunReport:
        """End the run. `succeeded` and `failed` are the steps as Airflow saw them."""
        if self.states()[BUILD].State == State.COMPLETE:
            for task in self.plan.closing:
                with suppress(DtuError, Pause):  # the journal has it, and the verdict tells it
                    self.perform(task.id)
        ctx = self.context(FINALIZE)
        all_done = all(
            row.State in DONE for s, row in self.states().items() if s in self.plan.tasks
        )
        broken_views = self._views.at_the_end(ctx) if all_done else []
        with self._database.transaction():
            steps = StepLog(self._journal, self.run_id)
            rows = steps.read()
            steps.set_all(
                [s for s in succeeded if s in rows and rows[s].State in DONE], Acknowledged=1
            )
            self._runs.confirm_lease(self.run_id)
            steps.forget_findings(FINALIZE)
            for warning in (*broken_views, *(self._unasked_stale_work(ctx) if all_done else ())):
                ctx.findings.warn(warning)
            conclude(self.plan, ctx, failed, error)
        return self.report()

    def _unasked_stale_work(self, ctx: StepContext) -> list[str]:
        """A run whose last steps are skipped has had no step at which to pause."""
        tasks, rows = list(self.plan.tasks.values()), StepLog(self._journal, self.run_id).read()
        if not self._may_be_stale or rows[tasks[-1].id].State != State.SKIPPED:
            return []
        with ctx, suppress(DtuError):
            return StaleWork(self.plan, ctx, tasks).findings
        return []

    def report(self, run_id: int | None = None) -> RunReport:
        with self._database.transaction(writes=False):
            return read_report(self._journal, self.plan.job, self.find(run_id or self.run_id))
