"""A preview: the run itself, inside one transaction that is rolled back."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from airflow_dtu.errors import CannotPreviewError, DtuError, JobError, RolledBackError, RowError
from airflow_dtu.journal.runs import Request
from airflow_dtu.journal.store import Journal
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.report.change_text import preview_text
from airflow_dtu.report.changes import count_changes, read_changes
from airflow_dtu.report.reading import RunReport
from airflow_dtu.run.pauses import Pause
from airflow_dtu.run.runner import Runner

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preview:
    report: RunReport
    journal: Journal
    """In a transaction that still sees all that the run would record."""
    stop: str | None
    """Where and why it ended before the job did."""

    def text(self, changes: int) -> str:
        """With the first problems, and this many changed fields."""
        run = self.report.run
        shown = read_changes(self.journal, run, limit=changes)
        return preview_text(self.report, self.stop, shown, count_changes(self.journal, run))

    def counts(self) -> str:
        bare = replace(self.report, first_problems=[], reasons=[], problem_count=0)
        return preview_text(bare, self.stop, [], 0)


@contextmanager
def previewing(runner: Runner, request: Request) -> Iterator[Preview]:
    """`runner` has a run that waits for this preview, or none. It is not changed."""
    runner.refuse_if_another_works()  # it would be held up
    fatal_writes: dict[str, dict[object, RowError]] = defaultdict(dict)
    while True:
        with runner.understudy() as rehearsal:
            rehearsal.fatal_writes = fatal_writes
            rehearsal.start(request, "a preview")
            try:
                stop, report = _rehearse(rehearsal)
            except RolledBackError:
                continue  # its earlier steps are gone with the transaction
            journal = rehearsal.context(BUILD).journal
            with journal.database.transaction(writes=False):
                yield Preview(report, journal, stop)
            return


def _rehearse(runner: Runner) -> tuple[str | None, RunReport]:
    steps = [*runner.plan.tasks, *(task.id for task in runner.plan.closing)]
    for place, step_id in enumerate(steps):
        try:
            runner.perform(step_id)
        except RolledBackError:
            raise
        except CannotPreviewError as error:
            runner.skip(steps[place:], "not previewed")
            return f"The preview stops before {step_id}: {error}", runner.finalize()
        except DtuError as error:
            try:
                report = runner.finalize(error=f"{step_id}: {error}")
            except DtuError:  # the error has ended the whole transaction
                raise type(error)(f"The run would fail. {step_id}: {error}") from None
            return None, replace(report, is_job_at_fault=isinstance(error, JobError))
    return None, runner.finalize()


def add_counts(runner: Runner, pause: Pause) -> None:
    """Tell those who are asked for approval what they would approve."""
    if pause.step_id != BUILD or not runner.settings.approval:
        return
    log.info("A preview, for the approval:")
    try:
        with previewing(runner, runner.request) as preview:
            pause.details = preview.counts()
    except DtuError as error:
        pause.details = f"There is no preview. {error}"
    runner.note(pause.step_id, f"{pause.question}\n{pause.details}")
