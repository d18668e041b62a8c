"""Tells whether two runs make the same changes, whatever their order, new IDs and stamps."""

import hashlib
import json
import re
from collections import defaultdict
from datetime import datetime, timedelta
from operator import eq

from airflow_dtu.journal.history import Action
from airflow_dtu.journal.schema import CHANGE_SET, FILE, STEP, TABLE_AUDIT
from airflow_dtu.journal.store import Journal, now
from airflow_dtu.report.records import Fate, Record

FURTHEST_ZONE = timedelta(hours=15)
_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T](?!00:00:00)\d\d:\d\d")
_RANDOM_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}", re.IGNORECASE)


class Digest:
    """Two sums of hashes for each table and each column: an exact one, and one without stamps.

    Either will do. SQL and triggers can stamp any column, and only the values tell that they have.
    """

    def __init__(self, journal: Journal, run_id: int, started: datetime) -> None:
        self._sums: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        self._number = str(max(run_id, 0))
        self._around_now = [
            f"{time:%Y-%m-%d %H:%M}" for time in (started - FURTHEST_ZONE, now() + FURTHEST_ZONE)
        ]
        for file in journal.select(FILE, RunID=run_id):
            self._add(f"the file of {file.Source}", file.Checksum)
        for row in journal.select(TABLE_AUDIT, RunID=run_id):
            self._add(row.TableName, (row.StepID, row.Inserted, row.Updated, row.Deleted))
        for row in journal.select(CHANGE_SET, RunID=run_id, Action=Action.UNSEEN.value):
            steps = journal.select(STEP, only=["RowsAffected"], RunID=run_id, StepID=row.StepID)
            self._add(f"the step {row.StepID}", [step.RowsAffected for step in steps])

    def _add(self, subject: str, exact: object, unstamped: object = None) -> None:
        sums, own = self._sums[subject], _hash(exact)
        sums[0] += own
        sums[1] += own if unstamped in (None, exact) else _hash(unstamped)

    def _unstamped(self, text: str | None, *, may_vary: bool) -> str | None:
        earliest, latest = self._around_now
        if text and _TIME.match(text) and earliest <= text.replace("T", " ") <= latest:
            return "a stamp"
        is_of_run = may_vary and text and (text == self._number or _RANDOM_ID.fullmatch(text))
        return "a stamp" if is_of_run else text

    def add(self, record: Record) -> None:
        if record.fate == Fate.REJECTED:
            self._add(f"the rejects of {record.table}", record.row)
            return
        label = {name: text for name, text in record.label.items() if name not in record.varying}
        exact = repr([record.fate.value, *label.values()])
        plain = [self._unstamped(text, may_vary=n in record.may_vary) for n, text in label.items()]
        unstamped = repr([record.fate.value, *plain])
        self._add(record.table, exact, unstamped)
        for cell in (cell for cell in record.cells if cell.name not in record.varying):
            new = self._unstamped(cell.new, may_vary=cell.name in record.may_vary)
            new = None if cell.name in record.of_triggers else new
            self._add(
                f"{record.table}.{cell.name}",
                (exact, cell.old, cell.new),
                (unstamped, cell.old, new),
            )

    def to_json(self) -> str:
        return json.dumps(self._sums)

    def differences(self, stored: str) -> list[str]:
        """The tables, columns, files and steps in which another digest differs."""
        other = json.loads(stored)
        return [
            subject
            for subject in sorted({*other, *self._sums})
            if not any(map(eq, self._sums[subject], other.get(subject, ())))
        ]


def _hash(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=16).digest())
