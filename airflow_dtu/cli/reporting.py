"""`dtu report`, and the summary that closes a run."""

import logging
import sys
from pathlib import Path

from airflow_dtu.cli import setting_up
from airflow_dtu.definition.job import Job
from airflow_dtu.journal.runs import Outcome
from airflow_dtu.report.as_json import write_json
from airflow_dtu.report.reading import RunReport, read_problems, read_report
from airflow_dtu.report.terminal import print_summary, summary_text
from airflow_dtu.run.history import find_run, open_journal

EXIT_STATUS = {
    Outcome.CLEAN: 0,
    Outcome.WARNINGS: 0,
    Outcome.FAILED: 1,
    Outcome.REJECTS: 3,
    Outcome.PAUSED: 4,
    Outcome.RUNNING: 4,
}


def show(job: Job, report: RunReport, *, as_json: bool, with_steps: bool) -> None:
    if not as_json:
        print_summary(report, setting_up.console(), with_steps=with_steps)
        return
    with (
        open_journal(job, report.milestone, setting_up.environment()) as journal,
        journal.database.transaction(writes=False),
    ):
        write_json(report, read_problems(journal, report.run), sys.stdout)


def log_summary(job: Job, report: RunReport) -> None:
    if job.log_file:
        with setting_up.logging_for(job, setting_up.console(stderr=True)):
            level = logging.INFO if report.passed else logging.ERROR
            logging.getLogger(setting_up.SUMMARY_LOG).log(level, "%s", summary_text(report))


def report(path: Path, milestone: str | None, run_id: int | None, *, as_json: bool) -> int:
    job, environment = setting_up.load_plan(path).job, setting_up.environment()
    run = find_run(job, milestone, environment, run_id)
    with (
        open_journal(job, run.Milestone, environment) as journal,
        journal.database.transaction(writes=False),
    ):
        found = read_report(journal, job, run)
    show(job, found, as_json=as_json, with_steps=True)
    return 0
