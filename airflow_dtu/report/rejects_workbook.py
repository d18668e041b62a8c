"""The rejects workbook: the rejected rows as they came, to be corrected and fed back."""

import json
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.types import Kind
from airflow_dtu.journal.results import HELD_BACK, read_results, result_rows
from airflow_dtu.journal.schema import FILE
from airflow_dtu.journal.store import Journal
from airflow_dtu.journal.stored_files import upload_in
from airflow_dtu.report.rejected_rows import (
    RowProblem,
    culprits,
    headings,
    read_rejected,
    reasons_text,
)
from airflow_dtu.report.workbook_writer import EXACT_DIGITS, LONGEST_TEXT, Marked, Workbook
from airflow_dtu.sources import corrections
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.spool import Spool

OTHERS = "Other rejects"
OTHERS_HEADER = (corrections.REASON, "Table", "Value", corrections.FILE, corrections.LINE)
OVERRULES = (
    "not rejected. Leave it here: it comes after a rejected row of its key, and must win again"
)
WIDTHS = {corrections.REASON: 60, corrections.FILE: 30}


@dataclass
class _Sheet:
    """The rejects of files that follow each other and are written alike. Their order matters."""

    source: str
    detected: DetectedFormat
    columns: dict[str, str]
    """By heading, the field."""
    texts: list[str]
    """The headings of the text fields."""
    rows: Spool = field(default_factory=Spool)


class _HeldRows:
    """The rows that a run's datasets have held back, as a sheet for each of their tables."""

    def __init__(self, journal: Journal, run_id: int, stack: ExitStack) -> None:
        self._stack = stack
        self._kept: dict[str, tuple[list[str], dict[int, list[Any]]]] = {}
        for result in (each for each in read_results(journal, run_id) if each.level == HELD_BACK):
            _, rows = self._kept.setdefault(result.name, (result.columns[1:], {}))
            rows.update((row[0], row[1:]) for row in result_rows(journal, run_id, result))
        self.sheets: dict[str, tuple[list[str], Spool]] = {}

    def take(self, problems: list[RowProblem]) -> bool:
        """Whether these are the problems of such a row, which is then in its sheet."""
        table = problems[0].table or ""
        columns, rows = self._kept.get(table, ([], {}))
        if (cells := rows.pop(problems[0].work_row or 0, None)) is None:
            return False
        if table not in self.sheets:
            self.sheets[table] = [corrections.REASON, *columns], self._stack.enter_context(Spool())
        bad = {name for problem in problems for name in (problem.field or "").split(", ")}
        shown = [cell[:LONGEST_TEXT] if isinstance(cell, str) else cell for cell in cells]
        marked = [
            Marked(cell) if name in bad else cell for name, cell in zip(columns, shown, strict=True)
        ]
        self.sheets[table][1].add([reasons_text(problems), *marked])
        return True


def write_rejects(journal: Journal, job: Job, run_id: int, path: Path) -> int:
    """Call it in a transaction. Gives the number of rows in it."""
    files = {file.FirstRow: file for file in journal.select(FILE, RunID=run_id)}
    sheets: list[_Sheet] = []
    last = None
    with ExitStack() as stack:
        others, held = stack.enter_context(Spool()), _HeldRows(journal, run_id, stack)
        for row, cells, problems in read_rejected(journal, run_id):
            line = row % work_names.ROWS_PER_FILE
            file = files.get(row - line) if row >= 0 else None
            location = [file.Path.replace("\\", "/").rpartition("/")[2], line] if file else []
            if file is None or cells is None:
                if not problems or held.take(problems):
                    continue
                values = dict.fromkeys(problem.value for problem in problems if problem.value)
                others.add(
                    [reasons_text(problems), problems[0].table, "; ".join(values), *location]
                )
                continue
            upload = file.Path if upload_in(file.Path) else None
            if (form := (file.Source, file.Spelling, file.MissingFields, upload)) != last:
                sheets.append(_sheet(job, *(last := form)))
                stack.enter_context(sheets[-1].rows)
            shown, check = _shown(job, sheets[-1], json.loads(cells), problems)
            sheets[-1].rows.add([reasons_text(problems) or OVERRULES, *shown, *location, check])
        return _save(sheets, held, others, path)


def _save(sheets: list[_Sheet], held: _HeldRows, others: Spool, path: Path) -> int:
    book, count, notes = Workbook(), 0, []
    for sheet in sheets:
        header = [corrections.REASON, *sheet.columns, *corrections.OWN_COLUMNS[1:]]
        count += book.add(sheet.source, header, sheet.rows.read(), widths=WIDTHS, texts=sheet.texts)
        notes.append((book.titles[-1], sheet.source, sheet.detected.to_json()))
    for table, (header, rows) in held.sheets.items():
        count += book.add(f"{table} held back", header, rows.read(), widths=WIDTHS)
    if others.mark() or not book.titles:
        title = OTHERS if others.mark() else "No rejects"
        count += book.add(title, OTHERS_HEADER, others.read(), widths=WIDTHS)
    if notes:
        book.add(corrections.NOTES_SHEET, corrections.NOTES_HEADER, notes, hidden=True)
    book.save(path)
    return count


def _sheet(job: Job, source: str, spelt: str, missing: str | None, upload: str | None) -> _Sheet:
    lacked = missing.split(",") if missing else []
    detected = replace(DetectedFormat.from_json(spelt), lacked=lacked, upload=upload)
    specs = job.sources[source].fields if source in job.sources else {}
    columns = headings(job, source, detected, missing)
    texts = [
        h for h, name in columns.items() if name in specs and specs[name].type.kind == Kind.TEXT
    ]
    return _Sheet(source, detected, columns, texts)


def _shown(
    job: Job, sheet: _Sheet, stored: list[Any], problems: list[RowProblem]
) -> tuple[list[Any], str | None]:
    """A row's cells, and its check where the sheet cannot show what was wrong with it."""
    cells = dict(zip(sheet.detected.fields, stored, strict=True))
    whole = {name: cell[0] if isinstance(cell, list) else cell for name, cell in cells.items()}
    texts = {name: text and text[:LONGEST_TEXT] for name, text in whole.items()}
    bad = {name for problem in problems for name in culprits(job, problem, texts)}
    unread = [name for name in texts if texts[name] != whole[name]]
    bad.update(unread)
    unread += [
        p.field for p in problems if p.field in texts and p.field and p.reason in _unreadable()
    ]
    is_broken = any(problem.is_of_broken_row for problem in problems)
    shown = []
    for name in sheet.columns.values():
        value = texts[name] or None
        if value and isinstance(cells[name], list):
            value = _number(value, sheet.detected.native[name])
        shown.append(Marked(value) if is_broken or name in bad else value)
    return shown, corrections.seal(texts, None if is_broken else unread) or None


@cache
def _unreadable() -> set[str]:
    from airflow_dtu.marks import MARK_FAULTS
    from airflow_dtu.sources.parsing.literals import HOLDS_NUL

    return {HOLDS_NUL, *MARK_FAULTS.values()}


def _number(text: str, point: str) -> Any:
    number = Decimal(text)
    return number if len(number.as_tuple().digits) <= EXACT_DIGITS else text.replace(".", point)
