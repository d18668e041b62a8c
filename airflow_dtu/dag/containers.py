"""A job as a DAG of its own, or as a task group in any DAG."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airflow.sdk import DAG, Asset, AssetAny, CronTriggerTimetable, TaskGroup
from croniter import CroniterError, croniter

from airflow_dtu.dag.graph import add_tasks
from airflow_dtu.definition.job import Job, OnEvents
from airflow_dtu.definition.settings import settings_for
from airflow_dtu.definition.source import Source
from airflow_dtu.definition.sql import PLACEHOLDER
from airflow_dtu.operators.jobs import JobLike, plan_of
from airflow_dtu.operators.params import job_params


class DtuDag(DAG):
    """A job as a DAG.

    Other arguments go to `DAG`, and win over the job's settings.
    """

    def __init__(self, job: JobLike, **kwargs: Any) -> None:
        plan = plan_of(job)
        params = {**job_params(plan), **(kwargs.pop("params", None) or {})}
        settings: dict[str, Any] = {
            "dag_id": plan.job.dag_id,
            "description": plan.job.description,
            "tags": plan.job.tags,
            "schedule": schedule_of(plan.job),
            "catchup": False,
            "max_active_runs": 1,
        }
        super().__init__(**settings | kwargs)
        add_tasks(plan, self.task_group, only_known_params=True)
        # Last, because each operator copies the DAG's params, and they list every step.
        self.params.update(params)


class DtuTaskGroup(TaskGroup):
    """A job as a task group in any DAG.

    `milestone`, `variables`, `only` and `breakpoints` go to the `BuildOperator`.
    """

    def __init__(
        self,
        job: JobLike,
        *,
        group_id: str | None = None,
        milestone: str | None = None,
        variables: Mapping[str, Any] | None = None,
        only: str | None = None,
        breakpoints: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        plan = plan_of(job)
        kwargs.setdefault("tooltip", plan.job.description or "")
        super().__init__(group_id=group_id or plan.job.job.replace(".", "_"), **kwargs)
        add_tasks(
            plan, self, milestone=milestone, variables=variables, only=only, breakpoints=breakpoints
        )


def schedule_of(job: Job) -> CronTriggerTimetable | AssetAny | str | None:
    """Checked here, since Airflow's own refusal would disable every DAG of the loader file."""
    if job.scheduled_milestone not in (None, *job.runnable_milestones):
        return None  # the DAG of the frozen copy has the schedule
    if isinstance(job.schedule, OnEvents):
        return AssetAny(*_assets(job, job.schedule))
    if job.schedule in (None, "@once"):
        return job.schedule
    timetable = CronTriggerTimetable(str(job.schedule), timezone=job.timezone)
    try:
        croniter(timetable.expression).get_next()
    except (CroniterError, ValueError):
        raise job.error(
            f'"{job.schedule}" is not a schedule. Write a cron expression such as "0 2 * * *", '
            "or a preset such as @daily.",
            "schedule",
        ) from None
    return timetable


def _assets(job: Job, events: OnEvents) -> Iterator[Any]:
    for name in events.assets:
        yield Asset.ref(uri=name) if "://" in name else Asset.ref(name=name)
    for source in (job.sources[name] for name in events.watch if name in job.sources):
        yield _watched(job, source, events)


def _watched(job: Job, source: Source, events: OnEvents) -> Asset:
    from airflow_dtu.operators.watching import watched_queue

    settings = settings_for(job, job.scheduled_milestone)
    values = {"Milestone": settings.milestone, **settings.variables}
    name = PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), source.queue_in or "")
    target = settings.target(source.datasource or "")
    return watched_queue(target, name, events.every.total_seconds())
