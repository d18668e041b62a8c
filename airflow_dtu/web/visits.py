"""Who asks for a page and what they may do, and the responses that all routes give."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, Annotated
from urllib.parse import quote, urlsplit

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.configuration import conf
from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse

from airflow_dtu.report.html.page import notice_page
from airflow_dtu.report.html.paging import Asked
from airflow_dtu.report.html.rendering import content_policy
from airflow_dtu.report.html.served import NoticeError, Served
from airflow_dtu.streams.limits import MB
from airflow_dtu.web.dag_runs import JobInDag, JobInRun, jobs_in, jobs_of
from airflow_dtu.web.opening import Found, choose

DAG = "/dags/{dag_id}"
RUN = "/dags/{dag_id}/runs/{run_id:path}"
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"{content_policy()}; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
}

require_trigger_right = requires_access_dag("POST", DagAccessEntity.RUN)


def require_same_origin(request: Request) -> None:
    """Refuse what another site's page sends with the user's cookie."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):  # browsers send it only over HTTPS and to localhost
        is_ours = site == "same-origin"
    elif origin := headers.get("origin"):
        public = urlsplit(conf.get("api", "base_url", fallback="") or "").netloc
        is_ours = urlsplit(origin).netloc in {headers.get("host"), public} - {""}
    else:
        is_ours = headers.get("authorization", "").lower().startswith("bearer ")
    if not is_ours:
        raise HTTPException(403, "This form is taken only from Airflow's own pages.")


class Visit:
    """One request: its DAG, its user, and what the page around the answer shows."""

    def __init__(
        self, request: Request, dag_id: str, user: GetUserDep, asked: Annotated[Asked, Depends()]
    ) -> None:
        self.request, self.dag_id, self.user = request, dag_id, user
        self.asked = asked.tidied()
        self.served = Served(f"{request.scope['root_path']}/dags/{quote(dag_id, safe='')}")
        request.state.visit = self

    def job(self) -> JobInDag:
        """Of the DAG as it is now."""
        return self._choose(jobs_of(self.dag_id))

    def job_in_run(self) -> JobInRun:
        found = self._choose(jobs_in(self.dag_id, self.request.path_params["run_id"]))
        self.served = replace(self.served, progress=found.progress)
        return found

    def _choose(self, jobs: Sequence[Found] | None) -> Found:
        names = {job.task: job.task.removesuffix(".build") for job in jobs or []}
        self.served = replace(self.served, jobs=names)
        found = choose(jobs, self.asked.task)
        self.asked, locator = replace(self.asked, task=found.task), found.locator
        self.served = replace(
            self.served,
            has_outline=bool(locator.outline),
            milestones=locator.milestones,
            uploads=locator.uploads,
            is_whole_dag=locator.is_whole_dag,
            may_write=locator.is_whole_dag and self._may_trigger(),
        )
        return found

    def _may_trigger(self) -> bool:
        with suppress(HTTPException):
            require_trigger_right(self.request, self.user)
            return True
        return False


Visiting = Annotated[Visit, Depends()]


def page(text: str, status: int = 200) -> Response:
    return HTMLResponse(text, status, HEADERS)


def redirect(location: str) -> Response:
    return RedirectResponse(location, 303, HEADERS)


def show_notice(request: Request, notice: Exception) -> Response:
    """Only a run's report may be a notice without being an error, and renews itself."""
    assert isinstance(notice, NoticeError)
    visit: Visit = request.state.visit
    if request.method == "GET" and request.url.path.endswith(("/report", "/start")):
        return page(notice_page(notice, visit.asked, visit.served), notice.status)
    text = notice_page(notice, visit.asked, replace(visit.served, progress=None))
    return page(text, 404 if notice.status < 400 else notice.status)


def download(content: IO[bytes], name: str) -> Response:
    """Closes the file when it is sent."""

    def chunks() -> Iterator[bytes]:
        with content:
            content.seek(0)
            yield from iter(partial(content.read, MB), b"")

    plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    headers = HEADERS | {"Content-Disposition": disposition}
    return StreamingResponse(chunks(), media_type="application/octet-stream", headers=headers)
