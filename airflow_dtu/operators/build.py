"""The task that opens a run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NoReturn

from airflow.sdk import Context
from airflow.sdk.exceptions import DownstreamTasksSkipped

from airflow_dtu.definition.model import as_list
from airflow_dtu.errors import DtuError, JobError, RefusedError, StepError
from airflow_dtu.journal.runs import Request
from airflow_dtu.operators.base import DtuOperator
from airflow_dtu.operators.jobs import JobLike, plan_of
from airflow_dtu.operators.orders import ORDER, Order
from airflow_dtu.operators.params import (
    WHOLE,
    as_scalar,
    files_from,
    refuse_unknown,
    variables_from,
)
from airflow_dtu.operators.run_handle import (
    ERROR_KEY,
    MILESTONE_KEY,
    PREVIEW_KEY,
    RunHandle,
    refuse_if_cleared_alone,
)
from airflow_dtu.operators.task_state import recall, remember
from airflow_dtu.operators.undoing import UndoError, undo
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.report.model import RunReport
from airflow_dtu.run.pauses import Answer
from airflow_dtu.run.runner import Runner
from airflow_dtu.run.stored_preview import (
    request_to_apply,
    request_to_repeat,
    storing_preview,
    with_upload,
)

CHANGES_LOGGED = 200
_UNATTENDED = ("scheduled", "backfill", "asset_triggered")


class BuildOperator(DtuOperator):
    """Pins the milestone, checks the job against the schema, and empties the work tables.

    What the arguments leave open comes from the DAG params of the same names.
    `only_known_params` says that the DAG is the job's alone: any other key in the run's conf then
    fails the task, and the DAG's tab can upload, apply and undo.
    """

    template_fields = ("milestone", "variables", "only", "breakpoints")

    def __init__(
        self,
        *,
        job: JobLike,
        milestone: str | None = None,
        variables: Mapping[str, Any] | None = None,
        only: str | None = None,
        breakpoints: Sequence[str] | None = None,
        only_known_params: bool = False,
        **kwargs: Any,
    ) -> None:
        plan = plan_of(job)
        super().__init__(plan=plan, planned=plan.tasks[BUILD], **kwargs)
        self.milestone = milestone
        self.variables = variables
        self.only = only
        self.breakpoints = breakpoints
        self.only_known_params = only_known_params
        self.store_locator(is_whole_dag=only_known_params)

    def work(self, context: Context, answer: Answer | None) -> None:
        try:
            refuse_if_cleared_alone(self, context)
        except RefusedError:
            if earlier := recall(context, "run"):  # clearing has taken it from the later tasks
                RunHandle(**earlier).publish(context)
            raise
        conf = context["dag_run"].conf or {}
        with ExitStack() as stack:
            with _telling_errors(context):
                if self.only_known_params:
                    refuse_unknown(conf, self.dag.params)
                order = Order.of(conf if self.only_known_params else None)
                if conf.get("preview") and (order.apply or order.undo):
                    raise JobError(f'"{ORDER}" applies or undoes. Remove it for a preview.')
                chosen = recall(context, "milestone") or self._milestone(context)
                runner = stack.enter_context(self.runner(chosen))
                milestone = runner.settings.milestone
                remember(context, "milestone", milestone)
                context["ti"].xcom_push(MILESTONE_KEY, milestone)
                if order.undo:
                    undo(self, context, runner, order, answer)
                    self._skip_the_rest()
                request = self._request(context, runner, order)
                is_preview = order.previews or (
                    context["params"].get("preview") and not order.apply
                )
                report = self._preview(context, runner, request) if is_preview else None
                run_id = 0 if report else self.start(context, runner, request)
            if report and not report.passed:
                raise StepError(f"The run would not succeed. {report.error}")
            if report:
                self._skip_the_rest()
            RunHandle(run_id, milestone).publish(context)
            self.log.info("Run %s of job %s, milestone %s", run_id, self.plan.job.job, milestone)
            self.perform(context, runner, answer)

    def _skip_the_rest(self) -> NoReturn:
        raise DownstreamTasksSkipped(tasks=sorted(self.get_flat_relative_ids(upstream=False)))

    def _preview(self, context: Context, runner: Runner, request: Request) -> RunReport:
        with storing_preview(runner, request, self.origin(context)) as preview:
            self.log.info("Preview:\n%s", preview.text(CHANGES_LOGGED))
        # Airflow's own database gets the counts, and no row of the data.
        context["ti"].xcom_push(PREVIEW_KEY, preview.counts())
        return preview.report

    def _milestone(self, context: Context) -> str:
        job, dag_run = self.plan.job, context["dag_run"]
        scheduled = job.scheduled_milestone if dag_run.run_type in _UNATTENDED else None
        chosen = (dag_run.conf or {}).get("milestone")
        param = context["params"].get("milestone")
        return self.milestone or chosen or scheduled or param or job.runnable_milestones[0]

    def _request(self, context: Context, runner: Runner, order: Order) -> Request:
        if order.apply:
            request = request_to_apply(runner, order.apply)
        elif order.again:
            request = request_to_repeat(runner, order.again)
        else:
            request = self._from_params(context["params"], runner.settings.milestone)
            request = with_upload(runner, request, order.upload) if order.upload else request
        return replace(request, by=context["dag_run"].triggering_user_name)

    def _from_params(self, params: Mapping[str, Any], milestone: str) -> Request:
        variables = variables_from(self.plan.job, params)
        variables |= {name: as_scalar(value) for name, value in (self.variables or {}).items()}
        breakpoints = as_list(self.breakpoints or params.get("breakpoints") or [])
        only = self.only or params.get("only") or None
        files = files_from(self.plan.job, milestone, params) if self.plan.job.sources else {}
        full, whole = bool(params.get("full")), bool(files and params.get(WHOLE))
        return Request(variables, only, breakpoints, files=files, full=full, whole=whole)


@contextmanager
def _telling_errors(context: Context) -> Iterator[None]:
    """Hands the run's tab an error that comes before there is a run or a preview to show."""
    try:
        yield
    except DtuError as error:
        context["ti"].xcom_push(
            ERROR_KEY, error.heading if isinstance(error, UndoError) else str(error)
        )
        raise
