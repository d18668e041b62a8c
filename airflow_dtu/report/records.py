"""What a run does to each record: its writes to a row folded into one, and its rejected rows."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import compress, count, groupby
from typing import NamedTuple, Self

from airflow_dtu.definition.job import Job
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.journal.history import Action, ChangeSet
from airflow_dtu.journal.schema import FILE
from airflow_dtu.journal.store import Journal
from airflow_dtu.report.changes import ChangedRow, changes_of, record_text
from airflow_dtu.report.rejected_rows import culprits, headings, read_rejected, texts_of
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.temporary import no_room

_DELETED, _ABSENT = "It is deleted.", "It is marked, as the input lacks it."


class Fate(StrEnum):
    """What a run does to a record, in the order in which a preview lists them."""

    REJECTED = "rejected"
    CHANGED = "changed"
    GONE = "gone"
    NEW = "new"


class Cell(NamedTuple):
    """One field of a record. That of a rejected row is its column, with `new` as it came."""

    name: str
    old: str | None
    new: str | None
    is_bad: bool = False
    point: str | None = None
    """For a cell that held a number: the decimal separator with which it is shown."""


@dataclass
class Record:
    """A row of a base table that a run changes, or a row of the input that it rejects."""

    fate: Fate
    table: str
    label: dict[str, str | None]
    row: int | None
    cells: list[Cell]
    reasons: list[str] = field(default_factory=list)
    varying: list[str] = field(default_factory=list)
    """The columns whose new values differ from run to run: stamps and generated IDs."""
    may_vary: list[str] = field(default_factory=list)
    """Those that the job's SQL may fill with the run's number or with random IDs."""
    of_triggers: list[str] = field(default_factory=list)
    """Those in which only a trigger can make the same file give another value."""
    name: str = ""
    """Its key as one text."""

    def to_json(self) -> str:
        return json.dumps(vars(self), ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        cells = [Cell(*cell) for cell in stored["cells"]]
        return cls(**stored | {"fate": Fate(stored["fate"]), "cells": cells})

    @property
    def is_deleted(self) -> bool:
        return _DELETED in self.reasons

    @property
    def texts(self) -> list[str]:
        """All that a page shows of it, with the values side by side, as in a person's name."""
        values = [
            " ".join(filter(None, each)) for each in zip(*(c[1:3] for c in self.cells), strict=True)
        ]
        names = [cell.name for cell in self.cells if self.fate == Fate.CHANGED or cell.is_bad]
        return [self.fate, self.table, self.name, *names, *values, *self.reasons]


def read_records(journal: Journal, job: Job, run_id: int) -> Iterator[Record]:
    """By fate, table and line. The database is free again when the first one comes."""
    try:
        with closing(sqlite3.connect("")) as sorter:  # a file without a name
            sorter.execute("CREATE TABLE writes (record, place INTEGER PRIMARY KEY, content)")
            sorter.execute("CREATE TABLE records (fate, name, line, content)")
            sorter.executemany("INSERT INTO writes VALUES (?, NULL, ?)", _writes(journal, run_id))
            writes = sorter.execute("SELECT record, content FROM writes ORDER BY record, place")
            groups = (group for _, group in groupby(writes, lambda write: write[0]))
            folded = (r for own in groups for r in _folded(Record.from_json(w[1]) for w in own))
            for records in (folded, _rejected(journal, job, run_id)):
                rows = (([*Fate].index(r.fate), r.table, r.row, r.to_json()) for r in records)
                sorter.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", rows)
            order = "fate, name, line IS NULL, line, rowid"
            for (content,) in sorter.execute(f"SELECT content FROM records ORDER BY {order}"):
                yield Record.from_json(content)
    except sqlite3.OperationalError as error:
        raise no_room(OSError(str(error))) from error


def _writes(journal: Journal, run_id: int) -> Iterator[tuple[str, str]]:
    """Each write to a row, after the row's identity."""
    unknown = count()
    for changes in changes_of(journal, run_id):
        change = changes.change
        for row in changes.by_row():
            identity = row.identity if change.is_whole else next(unknown)
            yield repr((change.layout.path, identity)), _written(change, row).to_json()


def _written(change: ChangeSet, row: ChangedRow) -> Record:
    layout, varying = change.layout, list(change.layout.stamps)
    fate = Fate.GONE if change.action == Action.DELETE or layout.marks_absent else Fate.CHANGED
    if change.action == Action.INSERT:
        fate, varying = Fate.NEW, [*varying, *layout.generated]
    cells = [Cell(*each) for each in row.fields]
    reasons = [_DELETED] if change.action == Action.DELETE else [_ABSENT] * layout.marks_absent
    return Record(
        fate,
        change.table,
        row.label,
        row.row,
        cells,
        reasons,
        varying,
        [*layout.may_vary],
        [*layout.copied] * change.fired_triggers,
        record_text(row.label),
    )


def _folded(writes: Iterable[Record]) -> Iterator[Record]:
    """What the writes to one row come to. After a delete, its ID may be a new record's."""
    record = None
    for write in writes:
        if record and write.fate == Fate.NEW:
            yield record
            record = None
        record = _after(record, write) if record else write
    if record and (record.cells or record.fate != Fate.CHANGED):
        yield record


def _after(record: Record, write: Record) -> Record | None:
    is_deleted = write.is_deleted
    if record.fate == Fate.NEW and is_deleted:
        return None
    cells = {c.name: c._replace(new=None) if is_deleted else c for c in record.cells}
    for cell in write.cells:
        cells[cell.name] = cell._replace(old=cells.get(cell.name, cell).old)
    record.cells = [cell for cell in cells.values() if cell.old != cell.new]
    record.label, record.name, record.row = write.label, write.name, record.row or write.row
    if record.fate == Fate.NEW:
        record.cells = [cell._replace(old=None) for cell in record.cells if cell.new is not None]
    elif write.fate == Fate.GONE:
        record.fate, record.reasons = write.fate, write.reasons
    return record


def _rejected(journal: Journal, job: Job, run_id: int) -> Iterator[Record]:
    files = {file.FirstRow: file for file in journal.select(FILE, RunID=run_id)}
    formats = {first: DetectedFormat.from_json(file.Spelling) for first, file in files.items()}
    columns = {
        first: headings(job, file.Source, formats[first], file.MissingFields)
        for first, file in files.items()
    }
    for row, stored, problems in read_rejected(journal, run_id):
        if not problems:
            continue
        file, cells = files.get(row - row % ROWS_PER_FILE) if row >= 0 else None, []
        reasons = list(dict.fromkeys(problem.text for problem in problems))
        if file and stored:
            detected = formats[file.FirstRow]
            texts = dict(zip(detected.fields, texts_of(stored), strict=True))
            is_number = (isinstance(cell, list) for cell in json.loads(stored))
            points = {name: detected.native[name] for name in compress(detected.fields, is_number)}
            bad = {name for problem in problems for name in culprits(job, problem, texts)}
            is_broken = any(problem.is_of_broken_row for problem in problems)
            cells = [
                _sent(heading, texts[name], is_broken or name in bad, points.get(name))
                for heading, name in columns[file.FirstRow].items()
            ]
        table = file.Source if file else problems[0].table or ""
        name = next(filter(None, (problem.record for problem in problems)), "")
        yield Record(Fate.REJECTED, table, {}, row if file else None, cells, reasons, name=name)


def _sent(heading: str, text: str | None, is_bad: bool, point: str | None) -> Cell:
    """A number is shown as the file's texts spell theirs, as that is how an edit is read."""
    return Cell(heading, None, (text or "").replace(".", point or ".") or None, is_bad, point)
