"""Reads a run's rejected rows from the journal, each with its cells and its problems."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.journal.schema import PROBLEM, REJECTED_ROW
from airflow_dtu.journal.store import Journal
from airflow_dtu.report.workbook_writer import LONGEST_TEXT
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.spool import Spool


class RowProblem(NamedTuple):
    """A reason for which a row was rejected."""

    row: int
    table: str | None
    work_row: int | None
    batch: int
    field: str | None
    value: str | None
    reason: str
    message: str | None
    record: str | None

    @property
    def text(self) -> str:
        said = self.message or self.reason
        if self.is_of_broken_row:
            return f"{said}. It came as: {self.value}"
        return f"{self.field}: {said}" if self.field else said

    @property
    def is_of_broken_row(self) -> bool:
        return self.batch == 0 and self.field is None


def read_rejected(
    journal: Journal, run_id: int
) -> Iterator[tuple[int, str | None, list[RowProblem]]]:
    """Each rejected row's DTURow, cells and problems. Two sorted lists merge in flat memory."""
    kept, c = journal.table(REJECTED_ROW), journal.table(PROBLEM).c
    rows = sa.select(kept.c.DTURow, kept.c.Cells).where(kept.c.RunID == run_id)
    row = sa.func.coalesce(c.DTURow, -1)
    found = sa.select(row, c.WorkTable, c.WorkRow, c.Batch, c.Field, c.Value, c.Reason, c.Message)
    found = found.add_columns(c.Record).where(c.RunID == run_id, c.Severity == ERROR)
    found = found.order_by(row, c.WorkTable, c.WorkRow, c.Batch, c.Field)
    with Spool() as spool:
        for batch in _batches(journal, rows.order_by(kept.c.DTURow), kept):
            spool.add(batch)
        problems = chain.from_iterable(_batches(journal, found, journal.table(PROBLEM)))
        both = heapq.merge(
            chain.from_iterable(spool.read()), map(RowProblem._make, problems), key=lambda r: r[0]
        )
        for (number, *_), group in groupby(both, _identity):
            items = list(group)
            cells = None if isinstance(items[0], RowProblem) else items[0][1]
            yield number, cells, [item for item in items if isinstance(item, RowProblem)]


def _identity(item: tuple[Any, ...]) -> tuple[Any, ...]:
    """A row of no source is known by its table and its number there."""
    return item[:3] if item[0] < 0 else item[:1]


def _batches(
    journal: Journal, query: sa.Select[Any], table: sa.Table
) -> Iterator[list[tuple[Any, ...]]]:
    with journal.database.stream(journal.database.dml.skip_locked(query, table)) as (_, batches):
        for rows in batches:
            yield list(map(tuple, rows))


def reasons_text(problems: list[RowProblem]) -> str:
    return "; ".join(dict.fromkeys(problem.text for problem in problems))[:LONGEST_TEXT]


def culprits(job: Job, problem: RowProblem, texts: dict[str, str | None]) -> list[str]:
    """The source's fields that a problem is about."""
    labels = problem.field.split(", ") if problem.field else []
    origins: dict[str, list[str]] = defaultdict(list)
    for name, staging in job.staging.items():
        if work_names.staging_table(name) != problem.table:
            continue
        if staging.fill and problem.value:  # only the SQL knows where a value comes from
            holders = [key for key, text in texts.items() if (text or "").strip() == problem.value]
            if len(holders) == 1:
                return holders
        for label, spec in staging.given_fields:
            origins[label.casefold()] += spec.from_
            origins[label.casefold()] += [n for n in texts if any(r.mentions(n) for r in spec.rule)]
    wanted = [name for label in labels for name in origins[label.casefold()] or [label]]
    return [found for name in wanted if (found := names.find(name, texts))]


def headings(
    job: Job, source: str, detected: DetectedFormat, missing: str | None
) -> dict[str, str]:
    """By heading, its field. A column that the file lacked stays out: it could erase values."""
    specs = job.sources[source].fields if source in job.sources else {}
    columns: dict[str, str] = {}
    for name in detected.fields:
        if name not in (missing or "").split(","):
            columns.setdefault((specs[name].column if name in specs else None) or name, name)
    return columns


def texts_of(cells: str) -> list[str | None]:
    """A rejected row's stored cells. One that was a number stands in a list of its own."""
    return [cell[0] if isinstance(cell, list) else cell for cell in json.loads(cells)]
