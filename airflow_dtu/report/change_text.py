"""Changed fields, for a terminal and for Airflow's task log."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from rich import box
from rich.table import Table
from rich.text import Text

from airflow_dtu.journal.runs import RunRow
from airflow_dtu.journal.store import moment
from airflow_dtu.report.changes import Change
from airflow_dtu.report.model import RunReport
from airflow_dtu.report.terminal import as_text, printable, summary_text


def _table(names: Iterable[str], rows: Iterable[Iterable[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in names:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _cells(change: Change) -> list[str]:
    values = ["" if value is None else f'"{value}"' for value in (change.old, change.new)]
    source = f"{PurePosixPath(change.file).name}:{change.line}" if change.file else change.step
    return [change.action, change.field, *values, source]


_HEADS = ("Change", "Field", "Old", "New", "From")


def changes_table(changes: Iterable[Change]) -> Table:
    return _table(("Table", "Record", *_HEADS), ([c.table, c.record, *_cells(c)] for c in changes))


def preview_text(
    report: RunReport, remarks: Sequence[str], changes: Sequence[Change], total: int
) -> str:
    parts = [as_text(changes_table(changes))] if changes else []
    if total > len(changes):
        parts.append(f"{len(changes):,} of {total:,} changed fields are shown.")
    parts += [summary_text(report, with_steps=not report.tables), *map(printable, remarks)]
    return "\n".join(part for part in (*parts, "Nothing was kept.") if part)


def history_table(changes: Iterable[tuple[RunRow, Change]]) -> Table:
    rows = (
        [
            f"{run.RunID}{' (undone)' if run.Undone else ''}",
            run.Job,
            f"{moment(run.Started):%Y-%m-%d %H:%M}",
            *_cells(change),
        ]
        for run, change in changes
    )
    return _table(("Run", "Job", "Started (UTC)", *_HEADS), rows)
