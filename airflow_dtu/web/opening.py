"""Opens the journal of a job that a DAG knows, at a DAG run's run or preview."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from airflow_dtu.database.adapters import open_database
from airflow_dtu.definition.job import Job
from airflow_dtu.errors import DtuError, RefusedError
from airflow_dtu.hooks.connections import connection_url
from airflow_dtu.journal.previews import PreviewRow, Previews
from airflow_dtu.journal.runs import RunRow, Runs
from airflow_dtu.journal.steps import State, StepLog
from airflow_dtu.journal.store import Journal
from airflow_dtu.journal.stored_files import FileKind, StoredFiles
from airflow_dtu.operators.run_handle import ERROR_KEY, PREVIEW_KEY
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.report.html.served import NoticeError
from airflow_dtu.report.locator import Locator, dag_run_of
from airflow_dtu.web.dag_runs import JobInDag, JobInRun

Found = TypeVar("Found", bound=JobInDag)

_WAITS_FOR_ANSWER = "awaiting_input"
_ENDED = ("success", "failed", "skipped", "upstream_failed")


@dataclass(frozen=True)
class Opened:
    """A job's open journal, with what a DAG run has left in it: a run, a preview, or both."""

    journal: Journal
    job: Job
    run: RunRow | None
    preview: PreviewRow | None
    """Beside a run, only until its build is complete."""

    @property
    def shown(self) -> RunRow:
        shown = self.preview or self.run
        assert shown
        return shown


def choose(jobs: Sequence[Found] | None, task: str) -> Found:
    if jobs is None:
        raise NoticeError("Not found", "Airflow does not know this DAG or DAG run.", status=404)
    if not jobs:
        raise NoticeError(
            "This DAG runs no DTU job",
            "Airflow shows this tab on every DAG. On one that imports or migrates with "
            "airflow-dtu, it tells what a run read, rejected and changed.",
        )
    for job in jobs:
        if task in ("", job.task):
            return job
    raise NoticeError("No such job", "No task of that name opens a DTU run here.", status=404)


@contextmanager
def journal_of(locator: Locator, milestone: str) -> Iterator[Journal]:
    try:
        target = locator.target(milestone)
        url = connection_url(target) if isinstance(target, str) else target
        with closing(open_database(url)) as database:
            yield Journal(database)
    except RefusedError as error:
        raise NoticeError("That cannot be done", str(error), status=409, level="failed") from None
    except DtuError as error:
        text = "Airflow's API server works with the job's own database, and met this error:"
        raise NoticeError(
            "The job's database cannot be used", text, str(error), 503, "failed"
        ) from None


def _require_result(found: JobInRun) -> None:
    """Raise while the journal has nothing to show, or the run's one transaction locks it."""
    order, state = found.order, found.task_state
    what = "preview" if found.is_preview else "undo" if order.undo else "run"
    if state == "failed" and (error := found.xcoms.get(ERROR_KEY)):
        title = "Nothing is undone" if order.undo else f"The {what} has failed"
        raise NoticeError(title, (order.undo and _refusal(found)) or error, level="failed")
    if order.undo and state == "success":
        text = "Its changes are taken back." + " What undo cannot reverse stays." * order.partial
        raise NoticeError(f"Run {order.undo} is undone", text, level="clean")
    if order.undo and state == _WAITS_FOR_ANSWER:
        text = f"Someone must approve the undo of run {order.undo}, under Required Actions."
        raise NoticeError("Waiting for approval", text, level="paused")
    is_working = found.progress and state not in (*_ENDED, _WAITS_FOR_ANSWER)
    if found.state == "queued" or (is_working and (what != "run" or order.apply)):
        raise _running(found, what)
    if order.undo or found.milestone is None:
        raise _no_run(found)


def _refusal(found: JobInRun) -> str | None:
    """Why an undo has failed, if the journal has that."""
    dag_run = dag_run_of(found.origin)
    if not (found.milestone and dag_run):
        return None
    with journal_of(found.locator, found.milestone) as journal:
        if not journal.open_for_reading():
            return None
        with journal.database.transaction(writes=False):
            files = StoredFiles(journal, found.locator.job)
            kept = files.all(Kind=FileKind.REFUSAL.value, Name=dag_run[1])
            return b"".join(files.read(kept[-1])).decode() if kept else None


def _running(found: JobInRun, what: str) -> NoticeError:
    if found.state == "queued":
        text = f"The {what} starts in a moment, unless the DAG is paused or has another run to end."
        return NoticeError("Waiting", text, level="running")
    text = f"The {what} is under way. Its result will appear here."
    return NoticeError("Running", text, level="running")


def _no_run(found: JobInRun) -> NoticeError:
    if counts := found.xcoms.get(PREVIEW_KEY):
        text = "The journal no longer has its records. These were its counts:"
        return NoticeError("Preview", text, counts)
    if found.run is not None:
        return NoticeError(
            "The journal no longer has this run",
            "The job keeps as many runs as `keep_runs` says. The log of finalize has a summary.",
        )
    if found.progress and found.task_state not in _ENDED:
        return _running(found, "run")
    text = f"The task {found.task} has opened no run. Its state is {found.task_state}; see its log."
    return NoticeError("No run", text, level="failed" if found.task_state == "failed" else "")


@contextmanager
def opened(found: JobInRun, *, writes: bool = False) -> Iterator[Opened]:
    """In a transaction."""
    _require_result(found)
    assert found.milestone
    job = found.locator.outlined_job()
    with journal_of(found.locator, found.milestone) as journal:
        if not journal.open_for_reading():
            raise _no_run(found)
        with journal.database.transaction(writes=writes):
            runs = [] if found.is_preview else Runs(journal, job).all(Origin=found.origin)
            run = next((run for run in runs if found.run in (None, run.RunID)), None)
            is_built = run and StepLog(journal, run.RunID).read()[BUILD].State == State.COMPLETE
            has_preview = found.is_preview or (run and not is_built)
            previews = Previews(journal, job).all(Origin=found.origin) if has_preview else []
            if not (run or previews):
                raise _no_run(found)
            yield Opened(journal, job, run, next(iter(previews), None))
