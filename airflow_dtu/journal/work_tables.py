"""Which work tables exist, in which shape, and which run filled them."""

import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.tables import Shape
from airflow_dtu.definition.work_names import ROW
from airflow_dtu.errors import StepError
from airflow_dtu.journal.schema import LOG, WORK_TABLE
from airflow_dtu.journal.store import Journal


def _entry(kind: str, name: str) -> str:
    """No work table has a space in its name."""
    return f"{kind} {name}".casefold()[-250:]


class WorkTableLog:
    """Creates and empties work tables, and notes in the journal what each one holds."""

    def __init__(self, journal: Journal, run_id: int) -> None:
        self._journal = journal
        self._database = journal.database
        self._run_id = run_id

    def _shape(self, name: str) -> Shape | None:
        row = self._journal.first(WORK_TABLE, Name=name.casefold())
        return json.loads(row.Shape) if row else None

    def has_shape(self, name: str, shape: Shape) -> bool:
        return list((self._shape(name) or {}).items()) == list(shape.items())

    def prepare(self, name: str, shape: Shape, copies: int) -> None:
        """Leave the table empty and in this shape."""
        tables = self._database.tables
        table = tables.describe(name, shape)
        existing = self._database.catalogue.find([table.name])
        if existing is None:
            tables.create(table, verb=tables.create_work)
        elif self._shape(name) is None and not existing.find(ROW):
            raise StepError(
                f"the table {existing.name} exists, and is not a work table of airflow-dtu. "
                "Give the source or staging table another name."
            )
        else:
            self.empty(name, copies)
            if not self.has_shape(name, shape) or len(existing.columns) != len(shape):
                tables.reshape(table, self._shape(name) or {})
        self._journal.delete(WORK_TABLE, Name=name.casefold())
        self._journal.insert(WORK_TABLE, Name=name.casefold(), Shape=json.dumps(shape))

    def remake(self, name: str, shape: Shape, key: list[str]) -> None:
        """A working or target table: empty, in this shape, and safe from crashes."""
        tables, old = self._database.tables, self._shape(name)
        table, existing = tables.describe(name, shape), self._database.catalogue.find([name])
        if existing and old is None:
            raise StepError(
                f"the table {existing.name} exists, and was not made from mappings. "
                "Give the target another name."
            )
        key = key if tables.can_index(shape, key) else []
        keeps_key = existing and [c.casefold() for c in existing.primary_key] == [
            c.casefold() for c in key
        ]
        if old and keeps_key and all(old.get(column) == shape[column] for column in key):
            tables.empty(table)
            tables.reshape(table, old, key)
        else:
            tables.drop(name)
            tables.create(table, key)
        self._journal.delete(WORK_TABLE, Name=name.casefold())
        self._journal.insert(WORK_TABLE, Name=name.casefold(), Shape=json.dumps(shape))

    def remove(self, name: str) -> None:
        self._database.tables.drop(name)
        self._journal.delete(WORK_TABLE, Name=name.casefold())

    def remove_own(self, name: str) -> None:
        """With its copies, and only if it is a work table."""
        if self._shape(name) is not None:
            for copy in self._journal.select(WORK_TABLE, CopyOf=name.casefold()):
                self._drop_copy(copy.Name)
            self.remove(name)

    def record_in_target(self, working_table: str, rows: int | None) -> None:
        """None says that this run has taken the table's rows out of the target."""
        noted = {"RowsInTarget": rows, "RunID": self._run_id}
        self._journal.update(WORK_TABLE, noted, Name=working_table.casefold())

    def is_withdrawn(self, working_table: str) -> bool:
        """Whether this run has taken its rows out of the target, and not yet put any back."""
        own = {"Name": working_table.casefold(), "RunID": self._run_id, "RowsInTarget": None}
        return bool(self._journal.first(WORK_TABLE, **own))

    def record_taken_out(self, target: str, rows: int) -> None:
        """Note the rows that a target has lost since its sources loaded it, as they were unfit."""
        self._journal.update(WORK_TABLE, {"RowsHeld": rows}, Name=target.casefold())

    def taken_out(self, target: str) -> int:
        row = self._journal.first(WORK_TABLE, Name=target.casefold())
        return int(row.RowsHeld or 0) if row else 0

    def rows_in_target(self, working_table: str) -> int | None:
        """None unless the target, in its present shape, has been loaded from this table."""
        row = self._journal.first(WORK_TABLE, Name=working_table.casefold())
        return row.RowsInTarget if row else None

    def forget_steps(self, name: str) -> None:
        self._journal.update(WORK_TABLE, {"Steps": " "}, Name=name.casefold())

    def record_step(self, name: str, step_id: str, *, has_effect: bool) -> None:
        """Note that a step has worked on a target or a working table. Others may do so at once."""
        steps = self._journal.table(WORK_TABLE).c.Steps
        longer = self._database.expressions.concat(steps, f" {step_id}{'*' if has_effect else ''}")
        self._journal.update(
            WORK_TABLE, {"Steps": longer}, steps.is_not(None), Name=name.casefold()
        )

    def steps(self, name: str) -> list[tuple[str, bool]] | None:
        """Those since it was emptied, each with whether it had an effect. None if unknown."""
        row = self._journal.first(WORK_TABLE, Name=name.casefold())
        if row is None or row.Steps is None:
            return None
        return [(step.rstrip("*"), step.endswith("*")) for step in row.Steps.split()]

    def note(self, kind: str, name: str, facts: Mapping[str, Any]) -> None:
        """Keep something about a table for later steps and runs, such as a snapshot's columns."""
        self._journal.delete(WORK_TABLE, Name=_entry(kind, name))
        self._journal.insert(WORK_TABLE, Name=_entry(kind, name), Shape=json.dumps(facts))

    def noted(self, kind: str, name: str) -> Mapping[str, Any]:
        return self._shape(_entry(kind, name)) or {}

    def empty(self, name: str, copies: int) -> None:
        """Keep a copy first, and drop the copies of all but the last `copies` runs."""
        tables = self._database.tables
        row = self._journal.first(WORK_TABLE, Name=name.casefold())
        if copies and row and row.RunID:
            copy = f"{name}_Run{row.RunID}"
            tables.drop(copy)
            tables.copy(name, copy)
            self._journal.delete(WORK_TABLE, Name=copy)
            self._journal.insert(WORK_TABLE, Name=copy, RunID=row.RunID, CopyOf=name.casefold())
        kept = self._journal.select(WORK_TABLE, CopyOf=name.casefold())
        for old in sorted(kept, key=lambda row: -row.RunID)[copies:]:
            self._drop_copy(old.Name)
        tables.empty(tables.describe(name, {}))
        self._journal.update(WORK_TABLE, {"RunID": None, "RowsHeld": None}, Name=name.casefold())

    def _drop_copy(self, copy: str) -> None:
        self._database.tables.drop(copy)
        self._journal.delete(WORK_TABLE, Name=copy)

    def drop_pruned_copies(self, name: str) -> None:
        """Drop the copies of the runs that the journal no longer has."""
        for copy in self._journal.select(WORK_TABLE, CopyOf=name.casefold()):
            if not self._journal.first(LOG, RunID=copy.RunID):
                self._drop_copy(copy.Name)

    def record(self, name: str, rows: int) -> None:
        filled = {"RunID": self._run_id, "RowsHeld": rows}
        self._journal.update(WORK_TABLE, filled, Name=name.casefold())

    def rows_held(self, name: str) -> int | None:
        """None unless this run has filled the table."""
        row = self._journal.first(WORK_TABLE, Name=name.casefold(), RunID=self._run_id)
        return int(row.RowsHeld) if row else None

    def verify(self, name: str, table: sa.Table, filler: str) -> int:
        """An emptied table must never pass for an input without rows."""
        recorded = self.rows_held(name)
        if recorded is None:
            raise StepError(f"{name} has not been filled for this run. {filler} must run first.")
        if (found := self._database.count(table)) != recorded:
            raise StepError(
                f"{name} holds {found:,} rows, but this run left {recorded:,} in it. A crash of "
                "the database server empties work tables, and `dtu forget` takes rows out. Run "
                f"again from {filler}."
            )
        return recorded
