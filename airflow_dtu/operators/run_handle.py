"""How the tasks of one run find each other, and the run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from airflow_dtu.errors import JobError, RefusedError
from airflow_dtu.operators.base import DtuOperator
from airflow_dtu.operators.orders import opens_no_run
from airflow_dtu.operators.task_state import remember
from airflow_dtu.plan.tree import BUILD

XCOM_KEY = "dtu_run"
PREVIEW_KEY = "preview"
"""The XCom with a preview's counts."""
MILESTONE_KEY = "dtu_milestone"
"""The XCom that tells in which journal to look for a preview or a refusal."""
ERROR_KEY = "dtu_error"
"""The XCom with an error of build that no journal has."""


@dataclass(frozen=True)
class RunHandle:
    """The run and the milestone that build hands to the later tasks."""

    run: int
    milestone: str

    def publish(self, context: Context) -> None:
        """At once, not as a return value: finalize needs it also after a build that failed."""
        context["ti"].xcom_push(XCOM_KEY, asdict(self))
        remember(context, "run", asdict(self))


def _of_same_job(start: DtuOperator, beside: Callable[[Any], Iterable[Any]]) -> Iterator[Any]:
    """The nearest first, and no further than a build or a finalize: a DAG may run a job twice."""
    seen, queue = {start.task_id}, [start]
    for current in queue:
        for other in beside(current):
            if other.task_id in seen:
                continue
            seen.add(other.task_id)
            ours = isinstance(other, DtuOperator) and other.plan.job.job == start.plan.job.job
            if ours:
                yield other
            if not ours or (other.planned and other.planned.id != BUILD):
                queue.append(other)


def steps_before(operator: DtuOperator) -> dict[str, str]:
    """The task id of each step that is upstream."""
    found: dict[str, str] = {}
    for other in _of_same_job(operator, lambda task: task.upstream_list):
        if other.planned:
            found.setdefault(other.planned.id, other.task_id)
    return found


def task_states(context: Context, task_ids: list[str] | None = None) -> dict[str, Any]:
    ti, run_id = context["ti"], context["run_id"]
    states = ti.get_task_states(dag_id=ti.dag_id, task_ids=task_ids, run_ids=[run_id])
    return dict(states.get(run_id, {}))


def find_run(operator: DtuOperator, context: Context) -> RunHandle:
    build = steps_before(operator).get(BUILD)
    if build is None:
        raise JobError(f"put a BuildOperator of job {operator.plan.job.job} upstream of this task.")
    if handed := context["ti"].xcom_pull(task_ids=build, key=XCOM_KEY):
        return RunHandle(**handed)
    state = task_states(context, [build]).get(build)
    if state == "skipped":
        raise AirflowSkipException(f"{build} was skipped.")
    if state == "success" and opens_no_run(context):
        raise AirflowSkipException(f"this is a preview or an undo, which {build} has done alone.")
    cause = "See its log." if state == "failed" else f"Its state is {state}."
    raise RefusedError(f"{build} has opened no run, so nothing was written. {cause}")


def refuse_if_cleared_alone(operator: DtuOperator, context: Context) -> None:
    """Whatever the step then did, the DAG run would stay green."""
    later = _of_same_job(operator, lambda task: task.downstream_list)
    finalize = next((other.task_id for other in later if other.planned is None), None)
    if finalize is None:
        raise JobError(
            f"put a FinalizeOperator of job {operator.plan.job.job} downstream of this task."
        )
    if task_states(context, [finalize]).get(finalize) == "success":
        raise RefusedError(
            f"this task was cleared alone, after {finalize} had passed, and has done nothing. "
            "Clear it with its downstream tasks, or trigger a new run with the param `only`."
        )
