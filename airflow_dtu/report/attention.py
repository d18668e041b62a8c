"""What a reader of the report should look at first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from airflow_dtu.definition.job import Job
from airflow_dtu.errors import counted
from airflow_dtu.journal.findings import ERROR, WARNING
from airflow_dtu.journal.runs import Request
from airflow_dtu.journal.steps import State
from airflow_dtu.report.model import RunReport
from airflow_dtu.report.trend import Trend


@dataclass(frozen=True)
class Concern:
    """A sentence at the top of the report, with the section that it leads to."""

    level: str
    text: str
    section: str


def success(report: RunReport) -> str:
    """The verdict of a run that succeeded."""
    counts = {"rejected row": report.accepted_rejects, "warning": report.warning_count}
    found = " and ".join(counted(number, noun) for noun, number in counts.items() if number)
    return f"succeeded with {found}" if found else "succeeded"


def partial_input(job: Job, request: Request) -> str | None:
    """What a preview of given files does not show, as they are not the whole input."""
    waiting = ", ".join(
        name
        for name, staging in job.staging.items()
        if (staging.absent or (staging.deletes and not staging.operation))
        and request.is_partial_for(job, staging)
    )
    why = "is the whole input of its own source alone" if request.whole else "is only some rows"
    return (
        f"The file {why}, so no record of {waiting} is gone for being missing." if waiting else None
    )


def concerns(
    report: RunReport, trends: list[Trend], levels: Mapping[str, int]
) -> Iterator[Concern]:
    """`levels` counts the problems."""
    yield from _errors(report, levels[ERROR])
    yield from _warnings(report, trends, levels[WARNING])


def _errors(report: RunReport, errors: int) -> Iterator[Concern]:
    for step in report.steps:
        if step.in_doubt:
            yield Concern(ERROR, f"It is unknown whether the step {step.id} took effect.", "steps")
        elif step.state == State.FAILED:
            yield Concern(ERROR, f"The step {step.id} failed.", "steps")
        elif step.state == State.STOPPED:
            yield Concern(ERROR, f"The run has stopped before the step {step.id}.", "steps")
    rejected = {name: counts for name, counts in report.tables.items() if counts.rejected}
    for name, counts in rejected.items():
        text = f"{name}: {counts.rejected:,} of {counted(counts.read, 'row')} rejected."
        yield Concern(ERROR, text, "problems")
    if errors and not rejected:
        yield Concern(ERROR, f"{counted(errors, 'error')} in the input.", "problems")
    for result in report.reports:
        if result.level == ERROR and result.rows:
            text = f"The report {result.name} found {counted(result.rows, 'row')}."
            yield Concern(ERROR, text, "reports")


def _warnings(report: RunReport, trends: list[Trend], warnings: int) -> Iterator[Concern]:
    for trend in trends:
        if trend.flag:
            sizes = f"{counted(trend.rows, 'row')}, against {trend.usual:,}"
            yield Concern(WARNING, f"{trend.source} is {trend.flag} than usual: {sizes}.", "trend")
    if warnings:
        yield Concern(WARNING, f"{counted(warnings, 'warning')}.", "problems")
    for step in report.steps:
        if step.skipped and not step.id.startswith("import_"):  # change capture is no concern
            text = f"The step {step.id} skipped {counted(step.skipped, 'row')} of its view."
            yield Concern(WARNING, text, "steps")
