"""What all operators share: a runner while they work, and errors as Airflow wants them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRescheduleException,
    AirflowRuntimeError,
    AirflowSkipException,
    AirflowTaskTimeout,
    DownstreamTasksSkipped,
)

from airflow_dtu.errors import DtuError, RefusedError, TransientError
from airflow_dtu.hooks.connections import connection_url, private_key
from airflow_dtu.hooks.storage import open_remote
from airflow_dtu.journal.runs import Request, RunRow
from airflow_dtu.operators.assets import assets_written
from airflow_dtu.operators.hitl import SPARE_RETRIES, ask, take_answer
from airflow_dtu.operators.link import ReportLink
from airflow_dtu.plan.tree import BUILD, Plan, Task
from airflow_dtu.report.locator import Locator, dag_run_of, origin_of
from airflow_dtu.report.terminal import describe
from airflow_dtu.run.approval import counts_to_approve
from airflow_dtu.run.pauses import Answer, NotYet, Pause
from airflow_dtu.run.runner import Runner
from airflow_dtu.run.stored_preview import apply_preview
from airflow_dtu.steps.datasources import Environment

RETRY_DELAY = timedelta(seconds=5)
LONGEST_LOOK_SECONDS = 60
ENVIRONMENT = Environment(connection_url, open_remote, private_key, keeps_load_files=True)


class DtuOperator(BaseOperator):
    """The base of all operators of a job.

    `planned` is the plan's task that the operator performs; finalize has none.
    """

    shallow_copy_attrs = ("plan", "planned")
    ui_color = "#e8f0fe"
    operator_extra_links = (ReportLink(),)

    def __init__(
        self,
        *,
        plan: Plan,
        planned: Task | None,
        retries: int | None = None,
        retry_delay: timedelta | float = RETRY_DELAY,
        **kwargs: Any,
    ) -> None:
        if planned and (retries is None or planned.setting("retries") is not None):
            retries = plan.retries(planned)
        own_retries = plan.job.retries if retries is None else retries
        spare = SPARE_RETRIES if planned else 0
        kwargs = plan.placement(planned) | kwargs
        super().__init__(retries=max(own_retries, spare), retry_delay=retry_delay, **kwargs)
        self.plan = plan
        self.planned = planned
        self.own_retries = own_retries
        self._runner: Runner | None = None
        self._assets = {
            milestone: assets_written(plan.job, planned, milestone) if planned else []
            for milestone in plan.job.milestone_names
        }
        if announced := {a.uri: a for assets in self._assets.values() for a in assets}:
            self.outlets = [*self.outlets, *announced.values()]

    def store_locator(self, *, is_whole_dag: bool = False) -> None:
        """Of a task that opens runs. Users can edit an XCom, but not the serialised DAG."""
        self.doc_json = Locator.of(self.plan.job, is_whole_dag=is_whole_dag).to_json()

    def work(self, context: Context, answer: Answer | None) -> Any:
        """What it gives becomes the task's XCom."""
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        return self._guarded(context, None)

    def execute_complete(self, context: Context, event: Mapping[str, Any]) -> Any:
        assert self.planned
        return self._guarded(context, take_answer(context, event, self.planned.id))

    def on_kill(self) -> None:
        if self._runner:
            self._runner.cancel("Airflow stopped the task.")

    def _guarded(self, context: Context, answer: Answer | None) -> Any:
        """Only what a retry can mend is retried, and only as often as the job says."""
        ti, may_retry = context["ti"], False
        try:
            return self.work(context, answer)
        except (
            AirflowSkipException,
            AirflowRescheduleException,
            AirflowRuntimeError,
            DownstreamTasksSkipped,
        ):
            raise
        except (TransientError, AirflowTaskTimeout) as error:
            message = str(error) or "the task has timed out."
            tries = ti.try_number - (ti.max_tries - (self.retries or 0))
            may_retry = tries <= self.own_retries
        except DtuError as error:
            message = str(error)
        except Exception as error:
            raise AirflowFailException(f"{type(error).__name__}: {error}") from error
        # The pages show only the start of a line, where a long path would hide the cause.
        message = re.sub(rf"(?<![\w/]){re.escape(str(self.plan.job.folder))}/", "", message)
        self.log.error("%s", message)
        self.log.info("::group::Traceback")  # Airflow adds one; the log page folds it away
        # Raised out here, so that the log shows no chain of causes.
        raise AirflowException(message) if may_retry else AirflowFailException(message)

    @contextmanager
    def runner(self, milestone: str | None) -> Iterator[Runner]:
        with Runner(self.plan, milestone, ENVIRONMENT, attended=False) as self._runner:
            yield self._runner

    def perform(self, context: Context, runner: Runner, answer: Answer | None) -> str:
        """Perform the operator's step, or wait for an answer. Returns the step's state."""
        assert self.planned
        milestone = runner.settings.milestone
        try:
            counts = counts_to_approve(runner, self.planned.id, answer)
            if runner.request.preview and self.planned.id == BUILD:
                state = apply_preview(runner, answer, counts)
            else:
                state = runner.perform(self.planned.id, answer, counts)
        except Pause as pause:
            link = ReportLink().get_link(self, ti_key=context["ti"]) if pause.details else None
            ask(context, pause, self.planned, milestone, link, was_answered=answer is not None)
        except NotYet as waiting:
            self.log.info("%s", waiting)
            if waiting.asker:
                self._require_asking(context, waiting.asker)
            # Often enough to keep the lease, and a tenth of a short wait.
            delay = min(max(waiting.seconds / 10, 1), LONGEST_LOOK_SECONDS)
            raise AirflowRescheduleException(datetime.now(UTC) + timedelta(seconds=delay)) from None
        except DtuError:
            self._log_problems(runner)
            raise
        # Airflow announces the outlets that the task has when it ends.
        others = [a for assets in self._assets.values() for a in assets]
        self.outlets = [a for a in self.outlets if a in self._assets[milestone] or a not in others]
        return state

    def _require_asking(self, context: Context, step_id: str) -> None:
        """Fail with the task that holds the breakpoint of this one's group."""
        ti, run_id = context["ti"], context["run_id"]
        ids = [
            task.task_id
            for task in self.dag.tasks
            if isinstance(task, DtuOperator) and task.plan is self.plan
            if task.planned and task.planned.id == step_id
        ]
        states = ti.get_task_states(dag_id=ti.dag_id, task_ids=ids, run_ids=[run_id]).get(
            run_id, {}
        )
        if any(
            states.get(task_id) in ("failed", "upstream_failed", "success", "skipped")
            for task_id in ids
        ):
            raise RefusedError(f"its group was not let through at {step_id}. Clear both tasks.")

    def start(self, context: Context, runner: Runner, request: Request) -> int:
        """Open a run. One whose DAG run was marked as over no longer holds the job."""

        def why_over(run: RunRow) -> str | None:
            with suppress(AirflowRuntimeError):  # it may be another Airflow's
                if dag_run := dag_run_of(run.Origin):
                    state = context["ti"].get_dagrun_state(*dag_run)
                    if state in ("failed", "success"):
                        return f"its DAG run was marked as {getattr(state, 'value', state)}."
            return None

        runner.end_deserted(why_over)
        return runner.start(request, self.origin(context))

    def _log_problems(self, runner: Runner) -> None:
        with suppress(DtuError):
            report = runner.report()
            if lines := "\n".join(map(describe, report.first_problems)):
                self.log.warning("Problems so far (%s in all):\n%s", report.problem_count, lines)

    def origin(self, context: Context) -> str:
        return origin_of(self.dag_id, context["run_id"], self.task_id, context["ti"].map_index)
