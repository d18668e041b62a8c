"""Reads a DAG's jobs and runs from Airflow's database, and triggers runs.

Connections and paths come only from the serialised DAG. An XCom or a conf, which users can edit,
merely chooses among the job's milestones.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from airflow.api.common.trigger_dag import trigger_dag
from airflow.api_fastapi.common.dagbag import create_dag_bag
from airflow.exceptions import DagNotFound, DagRunAlreadyExists
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType

from airflow_dtu.definition.job import DEFAULT_MILESTONE
from airflow_dtu.errors import JobError, RefusedError
from airflow_dtu.operators.orders import ORDER, Order
from airflow_dtu.operators.run_handle import ERROR_KEY, MILESTONE_KEY, PREVIEW_KEY, XCOM_KEY
from airflow_dtu.report.locator import Locator, origin_of

MOST_RECENT = 15
_UNFINISHED = ("queued", "running")

_dag_bag = cache(create_dag_bag)


@dataclass(frozen=True)
class JobInDag:
    """A job as a DAG knows it."""

    task: str
    """The task that opens the job's runs."""
    locator: Locator


@dataclass(frozen=True)
class JobInRun(JobInDag):
    """A job as a DAG run knows it: its milestone, its run's number, and how far it has come."""

    origin: str
    milestone: str | None
    run: Any
    """The run's number, once build has handed it on."""
    order: Order
    is_preview: bool
    state: str
    """That of the DAG run."""
    task_state: str | None
    progress: str | None
    """Changes with each new state of the DAG run or its tasks. None once it has ended."""
    xcoms: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RecentRun:
    """A DAG run, for a list."""

    id: str
    what: str
    note: str | None
    triggered: datetime
    by: str | None
    state: str


def _jobs(dag: Any) -> list[JobInDag]:
    tasks = sorted(dag.tasks if dag else [], key=lambda task: task.task_id)
    found = ((task, Locator.from_json(getattr(task, "doc_json", None))) for task in tasks)
    return [JobInDag(task.task_id, locator) for task, locator in found if locator]


def jobs_of(dag_id: str) -> list[JobInDag] | None:
    """The jobs of a DAG as it is now; None if there is no such DAG."""
    with create_session(scoped=False) as session:
        dag = _dag_bag().get_latest_version_of_dag(dag_id, session=session)
    return _jobs(dag) if dag else None


def jobs_in(dag_id: str, run_id: str) -> list[JobInRun] | None:
    """The jobs of a DAG run; None if there is no such DAG run."""
    with create_session(scoped=False) as session:
        dag_run = session.scalar(sa.select(DagRun).filter_by(dag_id=dag_id, run_id=run_id))
        if dag_run is None:
            return None
        # The states come first: what a finished task has handed on is then there.
        tasks = sa.select(TaskInstance.task_id, TaskInstance.map_index, TaskInstance.state)
        tasks = tasks.filter_by(dag_id=dag_id, run_id=run_id)
        states = sorted(session.execute(tasks), key=lambda task: (task.task_id, task.map_index))
        keys = [XCOM_KEY, PREVIEW_KEY, MILESTONE_KEY, ERROR_KEY]
        query = sa.select(XComModel.task_id, XComModel.key, XComModel.value).where(
            XComModel.dag_run_id == dag_run.id, XComModel.key.in_(keys)
        )
        xcoms = list(session.execute(query))
        jobs = _jobs(_dag_bag().get_dag_for_run(dag_run, session=session))
        state, conf = str(dag_run.state), dag_run.conf or {}
    progress = _digest(state, states) if state in _UNFINISHED else None
    found = []
    for job in jobs:
        own = {key: value for task, key, value in xcoms if task == job.task}
        handle, order = _handle(own.pop(XCOM_KEY, None)), _order(conf)
        milestones = list(job.locator.journals)
        milestone = handle.get("milestone") or own.get(MILESTONE_KEY) or _only(milestones)
        is_preview = order.previews or conf.get("preview") is True or PREVIEW_KEY in own
        found.append(
            JobInRun(
                job.task,
                job.locator,
                origin_of(dag_id, run_id, job.task),
                milestone if milestone in milestones else None,
                handle.get("run"),
                order,
                is_preview and not handle,
                state,
                next((task.state for task in states if task.task_id == job.task), None),
                progress,
                {key: value for key, value in own.items() if isinstance(value, str)},
            )
        )
    return found


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _only(milestones: list[str]) -> str | None:
    return milestones[0] if len(milestones) == 1 else None


def _order(conf: dict[str, Any]) -> Order:
    with suppress(JobError):
        return Order.of(conf)
    return Order()


def _handle(value: Any) -> dict[str, Any]:
    """Never through Airflow's deserialiser, which can import classes."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def is_paused(dag_id: str) -> bool:
    with create_session(scoped=False) as session:
        return bool(session.scalar(sa.select(DagModel.is_paused).filter_by(dag_id=dag_id)))


def has_run(dag_id: str, run_id: str) -> bool:
    with create_session(scoped=False) as session:
        return bool(session.scalar(sa.select(DagRun.id).filter_by(dag_id=dag_id, run_id=run_id)))


def recent_runs(dag_id: str) -> list[RecentRun]:
    """The newest first."""
    with create_session(scoped=False) as session:
        query = sa.select(DagRun).filter_by(dag_id=dag_id).order_by(DagRun.id.desc())
        return [
            RecentRun(
                run.run_id,
                _what(run.conf or {}),
                run.note,
                run.run_after,
                run.triggering_user_name,
                str(run.state),
            )
            for run in session.scalars(query.limit(MOST_RECENT))
        ]


def _what(conf: dict[str, Any]) -> str:
    order = _order(conf)
    kinds = {
        "Preview of an upload": order.upload,
        "Applying a preview": order.apply,
        f"Undo of run {order.undo}": order.undo,
        "Preview, repeated": order.again,
        "Preview": conf.get("preview"),
    }
    what, milestone = next(filter(kinds.get, kinds), "Run"), conf.get("milestone")
    return what if milestone in (None, DEFAULT_MILESTONE) else f"{what}, in {milestone}"


def run_id_for(verb: str, *identity: object) -> str:
    """The same for each sending of one form, so that Airflow takes only the first."""
    return f"{verb}__{_digest(*identity)}"


def trigger(
    dag_id: str, run_id: str, milestone: str, order: Order, user: str, note: str | None
) -> None:
    """Unless the DAG run is there already."""
    conf = {
        "milestone": milestone,
        "preview": order.previews,
        ORDER: order.model_dump(exclude_defaults=True),
    }
    try:
        with create_session(scoped=False) as session:
            trigger_dag(
                dag_id,
                triggered_by=DagRunTriggeredByType.UI,
                triggering_user_name=user,
                run_id=run_id,
                conf=conf,
                note=note,
                session=session,
            )
    except (DagRunAlreadyExists, sa.exc.IntegrityError):
        if not has_run(dag_id, run_id):
            raise
    except (DagNotFound, ValueError) as error:
        raise RefusedError(f"Airflow does not start the DAG: {error}") from None
