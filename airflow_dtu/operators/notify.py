"""Tell those whom the job names how its run has ended. Nothing here can change that ending."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from airflow.sdk import Context

from airflow_dtu.definition.job import Notify
from airflow_dtu.errors import DtuError
from airflow_dtu.hooks.mail import send_mail
from airflow_dtu.journal.findings import WARNING
from airflow_dtu.journal.reject_counts import rejected_rows
from airflow_dtu.journal.schema import PROBLEM
from airflow_dtu.operators.base import DtuOperator
from airflow_dtu.operators.link import ReportLink
from airflow_dtu.operators.orders import opens_no_run
from airflow_dtu.operators.run_handle import find_run
from airflow_dtu.plan.tree import FINALIZE
from airflow_dtu.report.mail import Ending


def notify(operator: DtuOperator, context: Context, *, is_green: bool) -> None:
    settings = operator.plan.job.notify
    if settings is None or opens_no_run(context):
        return
    try:
        ending = _ending(operator, context, is_green=is_green)
        if ending.occasions.isdisjoint(settings.when):
            return
        failures = list(_send(operator, settings, ending))
        if ending.report:
            _note(operator, ending.report.milestone, ending.report.run, failures)
    except Exception:
        operator.log.exception("`notify` has failed. The run's verdict stands.")


def _ending(operator: DtuOperator, context: Context, *, is_green: bool) -> Ending:
    link = ReportLink().get_link(operator, ti_key=context["ti"])
    ending = Ending(operator.dag_id, link, is_green, None)
    with suppress(DtuError):  # then most of all must someone be told
        handle = find_run(operator, context)
        with operator.runner(handle.milestone) as runner:
            ending = replace(ending, report=runner.report(handle.run))
            journal = runner.context(FINALIZE).journal
            with journal.database.transaction(writes=False):
                shares = rejected_rows(journal, handle.run)
            ending = replace(ending, rejected=sum(share.rejected for share in shares))
    return ending


def _send(operator: DtuOperator, settings: Notify, ending: Ending) -> Iterator[str]:
    """Yields what went wrong."""
    html = ending.html
    for address in dict.fromkeys(settings.to):
        try:
            send_mail(settings, address, ending.subject, html)
            operator.log.info("Mail sent to %s", address)
        except Exception as error:
            failure = (
                f'the mail to {address} was not sent by connection "{settings.connection}": '
                f"{type(error).__name__}: {error}"
            )
            operator.log.error("%s", failure)
            yield failure


def _note(operator: DtuOperator, milestone: str, run_id: int, failures: list[str]) -> None:
    """As warnings in the report, in place of those of an earlier try."""
    own = {"RunID": run_id, "StepID": FINALIZE, "Field": "notify", "Batch": 0, "Severity": WARNING}
    with operator.runner(milestone) as runner:
        journal = runner.context(FINALIZE).journal
        with journal.database.transaction():
            journal.delete(PROBLEM, **own)
            journal.insert(PROBLEM, *(own | {"Reason": failure} for failure in failures))
