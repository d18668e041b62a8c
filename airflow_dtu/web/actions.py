"""The forms that write. They only store files, and leave the work to a DAG run."""

import hashlib
import io
import json
import re
from collections.abc import AsyncIterator, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Response
from starlette.datastructures import FormData, UploadFile

from airflow_dtu.database.expressions import number
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal.previews import PreviewRow, files_of
from airflow_dtu.journal.runs import Request
from airflow_dtu.journal.schema import PREVIEW_RECORD
from airflow_dtu.journal.stored_files import ID_BITS, LARGEST_UPLOAD, FileKind, StoredFiles
from airflow_dtu.operators.orders import Order
from airflow_dtu.report.html.preview_page import shown_records
from airflow_dtu.report.html.served import NoticeError
from airflow_dtu.sources.corrections import PLAIN_NUMBER, Typed
from airflow_dtu.streams.limits import MB
from airflow_dtu.web.dag_runs import run_id_for, trigger
from airflow_dtu.web.opening import Opened, journal_of, opened
from airflow_dtu.web.visits import DAG, RUN, Visit, Visiting, redirect

MOST_FIELDS = 30_000
LONGEST_NAME = 120
_CELL = re.compile(r"cell-([0-9]{1,18})-[0-9]+")

router = APIRouter()


def _refusal(text: str, status: int = 400) -> NoticeError:
    return NoticeError("That cannot be done", text, status=status, level="failed")


_TOO_LARGE = f"The file is larger than {LARGEST_UPLOAD // MB} MB. Zip it, or put it into the inbox."


async def _form(visit: Visiting) -> AsyncIterator[FormData]:
    """FastAPI's own parameters would read the body ahead of the guards, whatever its size."""
    length = visit.request.headers.get("content-length", "")
    if not length.isdecimal():
        raise _refusal("The request does not state its length.", 411)
    if int(length) > LARGEST_UPLOAD + MB:
        raise _refusal(_TOO_LARGE, 413)
    async with visit.request.form(max_files=1, max_fields=MOST_FIELDS) as form:
        yield form


Form = Annotated[FormData, Depends(_form)]


def _require_own_dag(visit: Visit) -> None:
    if not visit.served.is_whole_dag:
        raise _refusal("This DAG does more than the job, so its pages do not trigger it.")


def _start(
    visit: Visit, run_id: str, milestone: str, order: Order, note: str | None = None
) -> Response:
    try:
        trigger(visit.dag_id, run_id, milestone, order, visit.user.get_name(), note)
    except RefusedError as error:
        raise _refusal(str(error), 409) from None
    return redirect(visit.served.report_of(run_id))


def _file_in(form: FormData) -> tuple[str, IO[bytes]]:
    """With a name that is only ever shown, and that tells the file's format."""
    file = form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise _refusal("Choose a file.")
    if (file.size or 0) > LARGEST_UPLOAD:
        raise _refusal(_TOO_LARGE, 413)
    name = re.split(r"[/\\]", file.filename)[-1]
    return "".join(filter(str.isprintable, name))[-LONGEST_NAME:].strip(" .") or "file", file.file


def _store(
    visit: Visit,
    form: FormData,
    files: StoredFiles,
    kind: FileKind,
    content: IO[bytes],
    **about: Any,
) -> int:
    """Once for each sending of a form. Gives the file's ID."""
    digest = hashlib.sha256(repr([visit.dag_id, form.get("token"), about]).encode())
    for chunk in iter(partial(content.read, MB), b""):
        digest.update(chunk)
    id_ = int.from_bytes(digest.digest()) % (1 << ID_BITS)
    content.seek(0)
    files.add_once(kind, content, id_, StoredBy=visit.user.get_name(), **about)
    return id_


@router.post(f"{DAG}/upload")
def upload(visit: Visiting, form: Form) -> Response:
    locator = visit.job().locator
    _require_own_dag(visit)
    milestone, source = str(form.get("milestone")), str(form.get("source"))
    if milestone not in locator.milestones or source not in locator.uploads:
        raise _refusal("The job has no such milestone or source.")
    name, content = _file_in(form)
    about = {"Milestone": milestone, "Source": source, "IsWhole": int(form.get("whole") == "yes")}
    with journal_of(locator, milestone) as journal:
        with journal.database.transaction():
            journal.prepare()
        with journal.database.transaction():
            files = StoredFiles(journal, locator.job)
            id_ = _store(visit, form, files, FileKind.UPLOAD, content, Name=name, **about)
    return _start(
        visit, run_id_for("preview", id_), milestone, Order(upload=id_), f"{name} for {source}"
    )


def _preview(visit: Visit, o: Opened) -> PreviewRow:
    _require_own_dag(visit)
    if o.preview is None or o.preview.IsForApproval:
        raise _refusal("This DAG run has no preview that could be corrected or applied.", 409)
    return o.preview


def _note(preview: PreviewRow) -> str | None:
    """Tells a DAG run from the others in a list."""
    files = Request.from_json(preview.Request).files
    return (
        ", ".join(f"{PurePosixPath(path).name} for {name}" for name, path in files.items()) or None
    )


@router.post(f"{RUN}/corrections")
def correct(visit: Visiting, form: Form) -> Response:
    """Save the cells or the workbook, or discard those saved; and preview again on request."""
    with opened(visit.job_in_run(), writes=True) as o:
        preview, files = _preview(visit, o), StoredFiles(o.journal, o.job.job)
        about = {"Milestone": preview.Milestone, "RunID": preview.RunID}
        if form.get("then") == "discard":
            files.delete(files.corrections(preview.RunID))
        elif "file" in form:
            if not files_of(Request.from_json(preview.Request)):
                raise _refusal("Only the preview of an upload can be corrected.", 409)
            name, content = _file_in(form)
            _store(visit, form, files, FileKind.WORKBOOK, content, Name=name, **about)
        elif cells := list(_typed_cells(o, preview, files, form)):
            content = io.BytesIO(json.dumps(cells).encode())
            _store(visit, form, files, FileKind.CELLS, content, Name="cells.json", **about)
        made = [file.FileID for file in files.corrections(preview.RunID)]
    if form.get("then") != "preview":
        return redirect(f"report?{urlencode(visit.asked.given())}")
    run_id = run_id_for("preview", preview.RunID, made, form.get("token"))
    return _start(visit, run_id, preview.Milestone, Order(again=preview.RunID), _note(preview))


def _typed_cells(
    o: Opened, preview: PreviewRow, files: StoredFiles, form: FormData
) -> Iterator[tuple[str | None, int | None, dict[str, Typed]]]:
    """Those that differ from what the form has shown, by file and line."""
    if not (rows := {int(match[1]) for name in form if (match := _CELL.fullmatch(name))}):
        return
    seen = str(form.get("seen", ""))[:9]
    earlier = files.corrections(preview.RunID)[: int(seen) if seen.isdecimal() else 0]
    is_sent = o.journal.table(PREVIEW_RECORD).c.DTURow.in_([*map(number, rows)])
    for shown in shown_records(o.journal, preview, files.typed_cells(earlier), is_sent):
        typed: dict[str, Typed] = {}
        for index, cell in enumerate(shown.record.cells if shown.is_editable else ()):
            sent = form.get(f"cell-{shown.record.row}-{index}")
            was = shown.text(cell)
            if isinstance(sent, str) and _lines(sent) != _lines(was):
                typed[cell.name] = _as_stored(_lines(sent), cell.point)
        is_confirmed = f"cell-{shown.record.row}-{len(shown.record.cells)}" in form
        if typed or (is_confirmed and shown.is_editable):
            yield shown.file, shown.line, typed


def _as_stored(text: str, point: str | None) -> Typed:
    """A cell that held a number stays one, whatever the file's other values show."""
    plain = text.strip().replace(point or ".", ".")
    is_number = point and (point == "." or "." not in text) and PLAIN_NUMBER.fullmatch(plain)
    return [plain] if is_number else text


def _lines(text: str) -> str:
    """A browser changes the line ends."""
    return re.sub(r"\r\n?", "\n", text)


@router.post(f"{RUN}/apply")
def apply(visit: Visiting, form: Form) -> Response:
    with opened(visit.job_in_run()) as o:
        preview = _preview(visit, o)
        if form.get("preview") != str(preview.RunID):
            raise _refusal(
                "The preview has been made anew since you saw it. Look at it again.", 409
            )
        if StoredFiles(o.journal, o.job.job).corrections(preview.RunID):
            raise _refusal("Saved corrections wait. Preview again, or discard them.", 409)
    run_id = run_id_for("apply", preview.RunID)
    return _start(visit, run_id, preview.Milestone, Order(apply=preview.RunID), _note(preview))


@router.post(f"{RUN}/undo")
def undo(visit: Visiting, form: Form) -> Response:
    with opened(visit.job_in_run()) as o:
        _require_own_dag(visit)
        if (run := o.run) is None:
            raise _refusal("A preview changes nothing, so there is nothing to undo.", 409)
    order = Order(undo=run.RunID, partial=form.get("partial") == "yes")
    return _start(visit, run_id_for("undo", run.RunID, form.get("token")), run.Milestone, order)
