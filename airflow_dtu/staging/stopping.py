"""`rejects: {stop: ...}`."""

from airflow_dtu.errors import StepError
from airflow_dtu.journal.tally import reason_to_stop, rejected_rows
from airflow_dtu.steps.context import Run


def stop_at_rejects(run: Run) -> None:
    if reason := reason_to_stop(rejected_rows(run.journal, run.id), run.job.rejects):
        raise StepError(f"{reason} The step has kept nothing{' more' * bool(run.progress)}.")
