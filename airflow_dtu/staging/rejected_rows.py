"""Keep rejected rows in the journal as they came, as the next run empties the work tables."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.values import number
from airflow_dtu.definition.work_names import ROWS_PER_FILE, ROWS_PER_SOURCE, first_row
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.journal.schema import FILE, REJECTED_ROW
from airflow_dtu.sources.corrections import PLAIN_NUMBER, Spelling
from airflow_dtu.spool import Spool
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.steps.context import Run


def keep_rejected_rows(run: Run, among: sa.ColumnElement[bool]) -> None:
    """The source rows that these problems reject."""
    problems = run.findings.problems
    rejected = sa.select(problems.c.DTURow).where(among, problems.c.Severity == ERROR)
    keep_rows(run, run.database.tables.unblocked(rejected, problems))


def keep_rows(run: Run, rejected: sa.Select[Any]) -> None:
    """The source rows whose DTURow a query gives."""
    import pyarrow as pa

    (row,) = rejected.selected_columns
    offset = row - row % number(ROWS_PER_SOURCE)
    offsets = {row[0] for row in run.database.rows(rejected.with_only_columns(offset).distinct())}
    with Spool() as spool:  # a connection does one thing at a time
        for name in layout_of(run).untyped:
            if first_row(run.job, name) in offsets:
                for rows in _rows(run, name, rejected):
                    spool.add(pa.record_batch(rows))
        for rows in spool.read():
            run.findings.load(rows, into=REJECTED_ROW)


def _rows(run: Run, source: str, rejected: sa.Select[Any]) -> Iterator[dict[str, list[Any]]]:
    layout = layout_of(run)
    untyped, typed = layout.untyped[source], layout.typed[source]
    files = run.journal.select(FILE, RunID=run.id, Source=source)
    spellings = {file.FirstRow: Spelling.from_json(file.Spelling) for file in files}
    if not files:
        return
    fields = spellings[files[0].FirstRow].fields
    native = [name for name in fields if any(name in s.native for s in spellings.values())]
    query = sa.select(untyped.row, *(untyped.table.c[name] for name in fields))
    if native:
        query = query.add_columns(*(typed.table.c[name] for name in native))
        query = query.select_from(untyped.table.outerjoin(typed.table, typed.row == untyped.row))
    with run.database.stream(query.where(untyped.row.in_(rejected))) as (_, batches):
        for rows in batches:
            cells = [
                _cells(row[1:], native, spellings[row[0] - row[0] % ROWS_PER_FILE]) for row in rows
            ]
            yield {"DTURow": [row[0] for row in rows], "Cells": cells}


def _cells(row: Sequence[Any], native: list[str], spelling: Spelling) -> str:
    """A JSON list of texts. One that was stored as a number stands in a list of its own."""
    cells = list(row[: len(spelling.fields)])
    for name, value in zip(native, row[len(cells) :], strict=True):
        place = spelling.fields.index(name)
        text = cells[place]
        if name in spelling.native and text and PLAIN_NUMBER.fullmatch(text):
            # Only the typed value tells the number 1.234 from the text that means 1234.
            is_grouped = "." in text and value and float(value) == float(text.replace(".", ""))
            cells[place] = text if is_grouped else [text]
    return json.dumps(cells, ensure_ascii=False)
