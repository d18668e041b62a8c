"""A stored preview as a web page: its records, and the forms that correct and apply it."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from airflow_dtu.definition.job import Job
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.errors import counted
from airflow_dtu.journal.history import RECORDED_CAUSES
from airflow_dtu.journal.previews import PreviewRow, Previews
from airflow_dtu.journal.runs import Outcome, Request
from airflow_dtu.journal.schema import FILE, PREVIEW_RECORD
from airflow_dtu.journal.store import Condition, Journal
from airflow_dtu.journal.stored_files import Cells, FileKind, StoredFiles, upload_in
from airflow_dtu.report.attention import partial_input
from airflow_dtu.report.html.page import ROWS_PER_PAGE, report_content
from airflow_dtu.report.html.paging import Asked, Page, page_of
from airflow_dtu.report.html.rendering import render
from airflow_dtu.report.html.served import Served
from airflow_dtu.report.locator import dag_run_of
from airflow_dtu.report.model import RunReport
from airflow_dtu.report.records import Cell, Fate, Record
from airflow_dtu.report.search import Search
from airflow_dtu.sources.corrections import Typed


@dataclass(frozen=True)
class ShownRecord:
    """A record with its place in the input, and with what has been typed into its cells."""

    record: Record
    file: str | None
    line: int | None
    typed: dict[str, Typed]
    is_corrected: bool
    is_editable: bool
    step: str = ""

    def text(self, cell: Cell) -> str:
        """What the form shows in a cell."""
        typed = self.typed.get(cell.name, cell.new or "")
        return typed[0].replace(".", cell.point or ".") if isinstance(typed, list) else typed


def preview_page(
    journal: Journal,
    job: Job,
    preview: PreviewRow,
    asked: Asked,
    served: Served,
    *,
    after_run: str | None = None,
    applied: str | None = None,
) -> str:
    """`after_run` tells of the run that has made it. `applied` links to the one that applies it."""
    content = report_content(journal, job, preview, asked, served)
    files, request = StoredFiles(journal, job.job), content["request"]
    pending = files.corrections(preview.RunID)
    may_act = served.may_write and not preview.IsForApproval
    may_correct = may_act and not applied and any(map(upload_in, request.files.values()))
    counts = json.loads(preview.Counts)
    fates = Counter(dict.fromkeys(["", *(fate.value for fate in Fate)], 0))
    for fate, table, number in counts:
        fates.update(dict.fromkeys(("", fate), number if asked.table in ("", table) else 0))
    typed = files.typed_cells(pending) if may_correct else None
    return render(
        "preview.html",
        preview=preview,
        after_run=after_run,
        applied=applied,
        earlier=_earlier(journal, job, request, served),
        remarks=list(_remarks(job, preview, content)),
        fates=fates,
        tables=sorted({table for _, table, _ in counts}),
        rejected=sum(number for fate, _, number in counts if fate == Fate.REJECTED),
        records=_records(journal, preview, asked, fates[asked.fate], typed),
        pending=len(pending),
        workbooks=[file.Name for file in pending if file.Kind == FileKind.WORKBOOK],
        may_act=may_act,
        may_correct=may_correct,
        **content,
    )


def _earlier(journal: Journal, job: Job, request: Request, served: Served) -> str | None:
    """The link to the preview in which the last corrections were made, and can be changed."""
    for id_ in request.corrections[-1:]:
        for file in StoredFiles(journal, job.job).all(FileID=id_):
            for preview in Previews(journal, job).all(RunID=file.RunID):
                if dag_run := dag_run_of(preview.Origin):
                    return served.report_of(dag_run[1])
    return None


def _remarks(job: Job, preview: PreviewRow, content: dict[str, Any]) -> Iterator[str]:
    report: RunReport = content["report"]
    request: Request = content["request"]
    warnings = report.problem_count - content["errors"]
    yield "This preview has changed nothing in the database."
    if request.whole:
        yield "The file counts as the whole input of its source."
    if notice := partial_input(job, request):
        yield notice
    if report.outcome == Outcome.REJECTS:
        yield f"The run would keep what is listed here, but end red: {report.error}"
    if warnings:
        yield f"See the {counted(warnings, 'warning')} under Rejects and warnings."
    unlisted = [
        n for n, counts in report.base_tables.items() if {*counts.causes} - {*RECORDED_CAUSES}
    ]
    if unlisted:
        yield f"What rules and SQL write to {', '.join(unlisted)} is only counted, under Rows."
    if preview.Stop:
        yield f"{preview.Stop} If you apply it, the steps from there on run too, unchecked."


def _records(
    journal: Journal, preview: PreviewRow, asked: Asked, total: int, typed: Cells | None
) -> Page[ShownRecord]:
    """`total` holds unless there is a search."""
    table = journal.table(PREVIEW_RECORD)
    chosen = {"Fate": asked.fate, "TableName": asked.table}
    where = [table.c[name] == value for name, value in chosen.items() if value]
    if asked.record_search:
        search = Search(journal, preview.RunID, asked.record_search)
        where.append(sa.or_(search.matches_lowered(table.c.Shown), search.is_at(table.c.DTURow)))
        total = journal.database.count(table, table.c.RunID == preview.RunID, *where)

    def read(offset: int) -> list[ShownRecord]:
        return shown_records(journal, preview, typed, *where, offset=offset, limit=ROWS_PER_PAGE)

    return page_of(total, asked.record_page, ROWS_PER_PAGE, read)


def shown_records(
    journal: Journal,
    preview: PreviewRow,
    typed: Cells | None,
    *where: Condition,
    offset: int = 0,
    limit: int | None = None,
) -> list[ShownRecord]:
    """Without `typed`, none of them can be corrected."""
    paths = {file.FirstRow: file.Path for file in journal.select(FILE, RunID=preview.RunID)}
    c, shown = journal.table(PREVIEW_RECORD).c, []
    query = sa.select(c.Content).where(c.RunID == preview.RunID, *where).order_by(c.Place)
    for (content,) in journal.database.rows(query.limit(limit).offset(offset or None)):
        record = Record.from_json(content)
        line = (record.row or 0) % ROWS_PER_FILE
        path = paths.get((record.row or 0) - line, "") if line else ""
        is_editable = typed is not None and record.fate == Fate.REJECTED
        is_editable &= bool(record.cells and upload_in(path))
        own = (typed or {}).get((path, line))
        shown.append(
            ShownRecord(record, path, line or None, own or {}, own is not None, is_editable)
        )
    return shown
