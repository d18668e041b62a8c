"""Find a job's earlier runs. Each milestone keeps its own, in its own database."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from airflow_dtu.definition.job import Job
from airflow_dtu.definition.settings import settings_for
from airflow_dtu.errors import DtuError, RefusedError
from airflow_dtu.journal.runs import Request, RunRow, Runs
from airflow_dtu.journal.store import Journal, moment, now
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.datasources import Datasources, Environment

log = logging.getLogger(__name__)


@contextmanager
def open_journal(job: Job, milestone: str, environment: Environment) -> Iterator[Journal]:
    with closing(Datasources(job, settings_for(job, milestone), environment)) as datasources:
        yield Journal(datasources.own)


def find_run(
    job: Job, milestone: str | None, environment: Environment, run_id: int | None = None
) -> RunRow:
    """The run with this number, or the last; without a milestone, of any that can be reached."""
    milestones = (
        [milestone] if milestone else job.runnable_milestones if job.locked else job.milestone_names
    )
    found, errors = [], []
    for name in milestones:
        try:
            found += _runs(job, name, environment)
        except DtuError as error:
            errors.append(error)
            if len(milestones) > 1:
                log.info("Milestone %s is left out: %s", name, error)
    found = [run for run in found if run_id in (None, run.RunID)]
    if len(errors) == len(milestones):
        raise errors[0]
    if not found:
        raise RefusedError(
            f"the journal has no run{f' {run_id}' if run_id else ''} of job {job.job}."
        )
    if run_id and len(found) > 1:
        raise RefusedError(f"several milestones have a run {run_id}. Name one with --milestone.")
    return max(found, key=lambda run: moment(run.Started) or now())


def _runs(job: Job, milestone: str, environment: Environment) -> list[RunRow]:
    with open_journal(job, milestone, environment) as journal:
        if not journal.open_for_reading():
            return []
        with journal.database.transaction(writes=False):
            return Runs(journal, job).all(Milestone=milestone)


@contextmanager
def context_of(
    job: Job, milestone: str | None, environment: Environment, run: RunRow | None
) -> Iterator[StepContext]:
    """For work on a run that has ended, with the variables that it had; or before any run."""
    variables = Request.from_json(run.Request).variables if run else {}
    known = {name: value for name, value in variables.items() if name in job.variables}
    settings, started = settings_for(job, milestone, known), moment(run and run.Started) or now()
    with closing(Datasources(job, settings, environment)) as datasources:
        run_id = run.RunID if run else 0
        yield StepContext(job, settings, datasources, environment, run_id, started, "undo")
