"""The pages that only read: the DAG's tab, a run or its preview, a history, and an undo's scope."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from airflow_dtu.definition.job import Job
from airflow_dtu.errors import DtuError
from airflow_dtu.journal.runs import Request, RunRow
from airflow_dtu.journal.steps import State, StepLog
from airflow_dtu.journal.store import moment
from airflow_dtu.operators.base import ENVIRONMENT
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.report.html.page import changes_content, served_page
from airflow_dtu.report.html.preview_page import preview_page
from airflow_dtu.report.html.rendering import render
from airflow_dtu.report.html.served import NoticeError, key_parts
from airflow_dtu.report.locator import dag_run_of
from airflow_dtu.run.past_runs import context_of, find_run
from airflow_dtu.undo.record_history import trace
from airflow_dtu.undo.undo import Undo
from airflow_dtu.web import dag_runs
from airflow_dtu.web.opening import Opened, opened
from airflow_dtu.web.visits import DAG, HEADERS, RUN, Visit, Visiting, page

router = APIRouter()


@dataclass(frozen=True)
class _PastRun:
    """A run in a record's history."""

    id: int
    job: str
    started: datetime | None
    by: str
    is_undone: bool
    link: str | None


def _keys(job: Job) -> dict[str, list[str]]:
    """By staging table, the one with the most fields first."""
    ordered = sorted(job.staging.items(), key=lambda each: -len(each[1].all_fields))
    return {name: staging.key for name, staging in ordered}


@router.get(f"{DAG}/start")
def start(visit: Visiting) -> Response:
    job = visit.job().locator.outlined_job()
    text = render(
        "start.html",
        asked=visit.asked,
        served=visit.served,
        job=job.job,
        keys=_keys(job),
        is_paused=dag_runs.is_paused(visit.dag_id),
        recent=dag_runs.recent_runs(visit.dag_id),
    )
    return page(text)


@router.get(f"{RUN}/report")
def report(visit: Visiting) -> Response:
    with opened(visit.job_in_run()) as o:
        shown = o.journal, o.job, o.shown, visit.asked, visit.served
        if o.preview is None:
            return page(served_page(*shown))
        applying = dag_runs.run_id_for("apply", o.preview.RunID)
        is_applied = dag_runs.has_run(visit.dag_id, applying)
        link = visit.served.report_of(applying) if is_applied else None
        return page(preview_page(*shown, after_run=_state_of_run(o), applied=link))


def _state_of_run(o: Opened) -> str | None:
    """Why a run shows a preview."""
    if o.run is None:
        return None
    build = StepLog(o.journal, o.run.RunID).read()[BUILD]
    if build.State == State.PAUSED:
        return f"{build.Note}\nAnswer under Required Actions of this DAG run."
    return f"Run {o.run.RunID}: {build.Note or 'it is at its start.'}"


@router.get(f"{RUN}/progress")
def progress(visit: Visiting) -> Response:
    return PlainTextResponse(visit.job_in_run().progress or "", headers=HEADERS)


@router.get(f"{DAG}/history")
def history(visit: Visiting, staging: str = "", key: str = "", milestone: str = "") -> Response:
    """Only this job's changes: the user may have no right to another job's DAG."""
    locator = visit.job().locator
    job, changes, error = locator.outlined_job(), [], None
    if milestone not in locator.milestones or staging not in job.staging or "\0" in key:
        raise NoticeError("No history", "The job has no such milestone or kind of record.")
    try:
        last = find_run(job, milestone, ENVIRONMENT)
        with (
            context_of(job, milestone, ENVIRONMENT, last) as ctx,
            ctx.database.transaction(writes=False),
        ):
            found = trace(ctx, staging, key_parts(job, staging, key))
            changes = [
                (_past_run(visit, run), change) for run, change in found if run.Job == job.job
            ]
    except DtuError as refusal:
        error = str(refusal)
    about = {"staging": staging, "key": key, "milestone": milestone, "keys": _keys(job)}
    content = {"asked": visit.asked, "served": visit.served, "changes": changes, "error": error}
    return page(render("history.html", **about, **content))


def _past_run(visit: Visit, run: RunRow) -> _PastRun:
    dag_run = dag_run_of(run.Origin)
    is_ours = dag_run and dag_run[0] == visit.dag_id
    by = Request.from_json(run.Request).by or ("Airflow" if dag_run else run.Origin)
    link = visit.served.report_of(dag_run[1]) if dag_run and is_ours else None
    return _PastRun(run.RunID, run.Job, moment(run.Started), by, bool(run.Undone), link)


@router.get(f"{RUN}/undo")
def undo_scope(visit: Visiting) -> Response:
    with opened(visit.job_in_run()) as o:
        if o.run is None:
            raise NoticeError("Nothing to undo", "A preview changes nothing.")
        with (
            context_of(o.job, o.run.Milestone, ENVIRONMENT, o.run) as ctx,
            ctx.database.transaction(writes=False),
        ):
            scope = Undo(ctx).scope(partial=True)
        content = changes_content(o.journal, o.job, o.run, visit.asked, visit.served)
        return page(render("undo.html", run=o.run, scope=scope, **content))
