"""The report as a web page: served by Airflow, or written as one file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import sqlalchemy as sa

from airflow_dtu.database.expressions import number
from airflow_dtu.definition.job import Job
from airflow_dtu.journal.findings import ERROR, WARNING
from airflow_dtu.journal.results import MISSING, read_results, result_rows
from airflow_dtu.journal.runs import Outcome, Request, RunRow
from airflow_dtu.journal.schema import FILE, PROBLEM, REJECTED_ROW, STEP
from airflow_dtu.journal.store import Journal
from airflow_dtu.journal.stored_files import FileKind, StoredFiles
from airflow_dtu.report.attention import concerns, success
from airflow_dtu.report.changes import count_changes, read_changes
from airflow_dtu.report.html.flow import flows
from airflow_dtu.report.html.paging import Asked, Page, matching, page_of, reason_key, with_reason
from airflow_dtu.report.html.rendering import render
from airflow_dtu.report.html.served import NoticeError, Served, history_link
from airflow_dtu.report.model import Problem, RunReport, count_problems, read_problems, read_report
from airflow_dtu.report.rejected_rows import texts_of
from airflow_dtu.report.trend import read_trends
from airflow_dtu.report.workbook_writer import replacing

ROWS_PER_PAGE = 25
ROWS_IN_FILE = 5_000
MOST_REASONS = 100
MOST_RESULT_ROWS = 50
MOST_SQL = 2_000_000
"""Characters, shared among the steps."""
LONGEST_ROW = 500


class Download(NamedTuple):
    """A file that the page offers."""

    name: str
    what: str
    link: str
    bytes: int | None = None


def served_page(journal: Journal, job: Job, run: RunRow, asked: Asked, served: Served) -> str:
    content = report_content(journal, job, run, asked, served)
    report = content["report"]
    if report.outcome == Outcome.RUNNING and not (served.progress or run.Attended):
        error = "Its DAG run has ended before the run did."
        content["report"] = replace(report, outcome=Outcome.FAILED, error=error)
    has_changes = content["changes"].total or asked.change_search
    may_undo = served.may_write and has_changes and run.Ended and not run.Undone
    return render("report.html", may_undo=may_undo, **content)


def write_page(journal: Journal, job: Job, run: RunRow, path: Path) -> None:
    text = render("report.html", may_undo=False, **report_content(journal, job, run, Asked(), None))
    with replacing(path, is_ours=_is_report) as draft:
        draft.write_text(text, encoding="utf-8")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>Run " in file.read(2000)


def notice_page(notice: NoticeError, asked: Asked, served: Served) -> str:
    return render("notice.html", notice=notice, asked=asked, served=served)


def report_content(
    journal: Journal, job: Job, run: RunRow, asked: Asked, served: Served | None
) -> dict[str, Any]:
    """What the sections of a report show. `run` may be a stored preview."""
    size = ROWS_PER_PAGE if served else ROWS_IN_FILE
    report = read_report(journal, job, run, MOST_REASONS)
    trends = read_trends(journal, job, run)
    errors = count_problems(journal, report.run, [journal.table(PROBLEM).c.Severity == ERROR])
    levels = {ERROR: errors, WARNING: report.problem_count - errors}
    problems = _problems(journal, report, asked, size)
    return {
        **changes_content(journal, job, run, asked, served),
        "request": Request.from_json(run.Request),
        "report": report,
        "success": success(report),
        "origin": run.Origin,
        "is_undone": run.RunID > 0 and bool(run.Undone),
        "concerns": list(concerns(report, trends, levels)),
        "flows": flows(job, report),
        "errors": errors,
        "reasons": {reason_key(reason): reason for reason in report.reasons},
        "problems": problems,
        "cells": _cells(journal, report.run, problems.rows),
        "downloads": list(_downloads(journal, report, asked)) if served else [],
        "results": [
            (each, list(result_rows(journal, report.run, each, MOST_RESULT_ROWS)))
            for each in report.reports
        ],
        "statements": _statements(journal, report),
        "trends": trends,
    }


def _problems(journal: Journal, report: RunReport, asked: Asked, size: int) -> Page[Problem]:
    where = [with_reason(journal, r) for r in report.reasons if reason_key(r) == asked.reason]
    where += [matching(journal, report.run, asked.search)] if asked.search else []
    total = count_problems(journal, report.run, where) if where else report.problem_count
    return page_of(
        total,
        asked.page,
        size,
        lambda offset: read_problems(journal, report.run, size, offset=offset, where=where),
    )


def _cells(journal: Journal, run_id: int, problems: list[Problem]) -> dict[tuple[str, int], str]:
    """By file and line, the rejected rows of these problems as they came."""
    first_rows = {file.Path: file.FirstRow for file in journal.select(FILE, RunID=run_id)}
    places = {
        first_rows[p.file] + p.line: (p.file, p.line)
        for p in problems
        if p.file in first_rows and p.file and p.line
    }
    found, row = {}, journal.table(REJECTED_ROW).c.DTURow
    if places:
        for kept in journal.select(REJECTED_ROW, row.in_([*map(number, places)]), RunID=run_id):
            found[places[kept.DTURow]] = " ".join(filter(None, texts_of(kept.Cells)))[:LONGEST_ROW]
    return found


def _downloads(journal: Journal, report: RunReport, asked: Asked) -> Iterator[Download]:
    task = urlencode({"task": asked.task})
    for file in StoredFiles(journal, report.job).all(
        RunID=report.run, Kind=FileKind.LOAD_FILE.value
    ):
        what = f"As {file.StepID} wrote it in this run"
        yield Download(file.Name, what, f"file?id={file.FileID}&{task}", file.Bytes)
    if report.reconciliation or report.reports:
        what = "The reconciliation, and all rows of the reports"
        yield Download("results.xlsx", what, f"results.xlsx?{task}")
    if any(result.level == MISSING for result in read_results(journal, report.run)):
        yield Download(
            "missing.xlsx", "The values that the value maps lack", f"missing.xlsx?{task}"
        )


def changes_content(
    journal: Journal, job: Job, run: RunRow, asked: Asked, served: Served | None
) -> dict[str, Any]:
    """What the list of a run's changes needs."""
    size, search = ROWS_PER_PAGE if served else ROWS_IN_FILE, asked.change_search
    changes = page_of(
        count_changes(journal, run.RunID, search),
        asked.change_page,
        size,
        lambda offset: read_changes(journal, run.RunID, search, offset, size),
    )
    about = {"task": asked.task, "milestone": run.Milestone}
    link = partial(history_link, served, job, about) if served else None
    return {"asked": asked, "served": served, "changes": changes, "history_link": link}


def _statements(journal: Journal, report: RunReport) -> dict[str, str]:
    c, longest = journal.table(STEP).c, MOST_SQL // max(len(report.steps), 1)
    query = sa.select(c.StepID, journal.database.expressions.cut(c.Statements, longest + 1))
    return {
        step: sql[:longest] + ("\n-- The rest is in the log." if len(sql) > longest else "")
        for step, sql in journal.database.rows(query.where(c.RunID == report.run))
        if sql
    }
