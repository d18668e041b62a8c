"""A preview: the run itself, inside one transaction that is rolled back."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from airflow_dtu.errors import (
    CannotPreviewError,
    DtuError,
    RolledBackError,
    RowError,
    StoppedError,
)
from airflow_dtu.journal.runs import Request
from airflow_dtu.journal.store import Journal
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.report.attention import partial_input
from airflow_dtu.report.change_text import preview_text
from airflow_dtu.report.changes import count_changes, read_changes
from airflow_dtu.report.model import RunReport
from airflow_dtu.run.loop import run_steps
from airflow_dtu.run.runner import Runner
from airflow_dtu.steps.step import Forecast


@dataclass(frozen=True)
class Preview:
    """What a previewed run has done, before its rollback."""

    report: RunReport
    journal: Journal
    """In a transaction that still sees all that the run would record."""
    stop: str | None
    """Where and why it ended before the job did."""
    stops_before: str | None
    forecasts: dict[str, Forecast | str]
    """By step that was only counted: its counts, or why there are none."""
    partial_input: str | None

    @property
    def _remarks(self) -> list[str]:
        return [remark for remark in (self.partial_input, self.stop) if remark]

    def text(self, changes: int) -> str:
        """With the first problems, and this many changed fields."""
        run = self.report.run
        shown = read_changes(self.journal, run, limit=changes)
        return preview_text(self.report, self._remarks, shown, count_changes(self.journal, run))

    def counts(self) -> str:
        bare = replace(self.report, first_problems=[], reasons=[], problem_count=0)
        return preview_text(bare, self._remarks, [], 0)


@contextmanager
def previewing(runner: Runner, request: Request, *, to_the_end: bool = False) -> Iterator[Preview]:
    """`runner` has a run that waits for this preview, or none. It is not changed.

    With `to_the_end`, a step that cannot be taken back is only counted, and the preview goes on.
    """
    runner.refuse_if_another_works()  # it would be held up
    fatal_writes: dict[str, dict[object, RowError]] = defaultdict(dict)
    while True:
        with runner.preview_runner() as previewer:
            previewer.fatal_writes = fatal_writes
            previewer.start(request.unchecked(), "a preview")
            forecasts: dict[str, Forecast | str] = {}
            try:
                (stops_before, stop), report = _preview_steps(
                    previewer, forecasts if to_the_end else None
                )
            except RolledBackError:
                continue  # its earlier steps are gone with the transaction
            journal = previewer.context(BUILD).journal
            with journal.database.transaction(writes=False):
                notice = partial_input(runner.plan.job, request)
                yield Preview(report, journal, stop, stops_before, forecasts, notice)
            return


def _preview_steps(
    runner: Runner, forecasts: dict[str, Forecast | str] | None
) -> tuple[tuple[str | None, str | None], RunReport]:
    """Gives the step before which the preview has stopped and why, if it has, and its report."""
    steps = [task.id for task in runner.plan.all_tasks]
    stop: tuple[str | None, str | None] = None, None

    def perform(step_id: str) -> None:
        nonlocal stop
        try:
            runner.perform(step_id)
        except CannotPreviewError as error:
            if forecasts is None:
                stop = step_id, f"The preview stops before {step_id}: {error}"
                runner.skip(steps[steps.index(step_id) :], "not previewed")
                raise StoppedError(stop[1]) from None
            forecasts[step_id] = _forecast(runner, step_id) or str(error)
            runner.skip([step_id], "not previewed")

    report, _ = run_steps(runner, steps, perform)
    return stop, report


def _forecast(runner: Runner, step_id: str) -> Forecast | str | None:
    try:
        return runner.forecast(step_id)
    except DtuError as error:
        return str(error)
