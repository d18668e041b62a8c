"""The files of a run or a preview: its workbooks, and its load files as it wrote them."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response

from airflow_dtu.journal.stored_files import ID_BITS, FileKind, StoredFiles
from airflow_dtu.report.html.served import NoticeError
from airflow_dtu.report.migration import write_results
from airflow_dtu.report.missing_values import write_missing
from airflow_dtu.report.model import read_report
from airflow_dtu.report.rejects_workbook import write_rejects
from airflow_dtu.temporary import temporary_file
from airflow_dtu.web.opening import Opened, opened
from airflow_dtu.web.visits import RUN, Visit, Visiting, download

router = APIRouter()


def _workbook(visit: Visit, kind: str, write: Callable[[Opened, Path], object]) -> Response:
    with opened(visit.job_in_run()) as o, tempfile.TemporaryDirectory() as folder:
        write(o, path := Path(folder, f"{kind}.xlsx"))
        run = "preview" if o.preview else o.shown.RunID
        return download(path.open("rb"), f"{o.job.job}-{run}-{path.name}")


@router.get(f"{RUN}/rejects.xlsx")
def rejects(visit: Visiting) -> Response:
    def write(o: Opened, path: Path) -> None:
        if not visit.served.has_outline:
            raise NoticeError("No workbook", "Write it with `dtu report --rejects`.")
        write_rejects(o.journal, o.job, o.shown.RunID, path)

    return _workbook(visit, "rejects", write)


@router.get(f"{RUN}/results.xlsx")
def results(visit: Visiting) -> Response:
    def write(o: Opened, path: Path) -> None:
        report = read_report(o.journal, o.job, o.shown)
        write_results(o.journal, report.run, report.reconciliation, report.totals, path)

    return _workbook(visit, "results", write)


@router.get(f"{RUN}/missing.xlsx")
def missing(visit: Visiting) -> Response:
    return _workbook(
        visit, "missing", lambda o, path: write_missing(o.journal, o.job, o.shown.RunID, path)
    )


@router.get(f"{RUN}/file")
def load_file(visit: Visiting, id: Annotated[int, Query(ge=0, lt=1 << ID_BITS)]) -> Response:
    with opened(visit.job_in_run()) as o:
        files, content = StoredFiles(o.journal, o.job.job), temporary_file()
        file = files.get(id, RunID=o.shown.RunID, Kind=FileKind.LOAD_FILE.value)
        content.writelines(files.read(file))
    return download(content, file.Name)
