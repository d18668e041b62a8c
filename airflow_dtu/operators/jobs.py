"""The ways in which a DAG file names a job."""

import inspect
from pathlib import Path

from airflow_dtu.definition.job import Job
from airflow_dtu.definition.loading import load_job
from airflow_dtu.plan.planner import plan_job
from airflow_dtu.plan.tree import Plan

JobLike = str | Path | Job | Plan


def calling_folder() -> Path:
    """The folder of the DAG file. A worker's current folder could be any."""
    frame = inspect.currentframe()
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("airflow", "airflow_dtu") and "__file__" in frame.f_globals:
            return Path(frame.f_globals["__file__"]).absolute().parent
        frame = frame.f_back
    return Path.cwd()


def plan_of(job: JobLike) -> Plan:
    if isinstance(job, Plan):
        return job
    return plan_job(job if isinstance(job, Job) else load_job(calling_folder() / job))
