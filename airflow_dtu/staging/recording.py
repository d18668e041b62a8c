"""Put the rows of one write into the change history."""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

import sqlalchemy as sa

from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.tables import FEW_ROWS, Query
from airflow_dtu.database.values import Expression, any_of, number
from airflow_dtu.journal.changes import (
    AFTER,
    Action,
    ChangeSet,
    Images,
    Layout,
    prepare_history_table,
    read_change_sets,
    same_row,
)
from airflow_dtu.journal.schema import CHANGE_SET
from airflow_dtu.steps.context import Run


class Recording:
    def __init__(self, run: Run, base: TableInfo, action: Action, layout: Layout) -> None:
        self._run = run
        self._base = base
        self.written = layout.written
        self._base_table = run.database.tables.of(base)
        name = prepare_history_table(run.database, run.job.job, base, layout, action)
        # Steps side by side cannot agree on a next number without waiting for each other.
        id_ = secrets.randbits(62)
        self._change = ChangeSet(id_, run.id, run.step_id, action, name, layout, 0, True, False)
        self.table = Images(run.database, self._change, AFTER).table

    def images(
        self,
        side: Expression,
        rows: Query,
        values: Mapping[str, Expression],
        keys: Sequence[Expression],
        line: Expression | None = None,
    ) -> Query:
        """What is to go into the history. `rows` gives the FROM and WHERE of the expressions."""
        images = Images(self._run.database, self._change, side)
        columns = {"DTUSet": number(self._change.id), "DTUSide": side}
        columns |= {} if line is None else {"DTURow": line}
        columns |= {f"K{place}": key for place, key in enumerate(keys)}
        columns |= {images.slot(name): value for name, value in values.items()}
        return rows.with_only_columns(*(value.label(n) for n, value in columns.items()))

    def add(self, images: Query) -> int:
        insert = sa.insert(self.table).from_select(images.selected_columns.keys(), images)
        return self._run.database.write(insert)

    def close(self, rows: int, *, is_whole: bool) -> None:
        run, change = self._run, self._change
        earlier = read_change_sets(run.journal, RunID=run.id)
        if rows > FEW_ROWS:
            run.database.tables.analyze(self.table, ["DTUSet", "K0"])
        run.journal.insert(
            CHANGE_SET,
            **run.findings.owner,
            SetID=change.id,
            Place=len(earlier) + 1,
            Action=change.action.value,
            HistoryTable=change.history_table,
            Layout=json.dumps(asdict(change.layout)),
            RowsChanged=rows,
            IsWhole=int(is_whole),
            FiredTriggers=int(run.database.triggers.are_enabled(self._base)),
        )
        inserts: dict[object, list[ChangeSet]] = defaultdict(list)
        for insert in earlier if change.action == Action.UPDATE else ():
            if insert.action == Action.INSERT and insert.layout.has_rows_of(change.layout):
                inserts[insert.history_table, *insert.layout.written].append(insert)
        for alike in inserts.values():
            self._follow(alike)

    def take_stored(self, names: Sequence[str], *where: Expression) -> None:
        """Replace the values that were sent by those that a trigger has left."""
        self._copy_stored([self._change], list(dict.fromkeys(names)), lambda _: where)

    def _follow(self, inserts: Sequence[ChangeSet]) -> None:
        """Keep an inserted row's other columns as the run leaves them, for undo to compare."""
        database, layout = self._run.database, inserts[0].layout
        others = [n for n in layout.columns if n not in (*layout.written, *layout.identity)]
        touched = Images(database, self._change, AFTER)
        identity = [*map(self._base.column, layout.identity)]

        def is_touched(inserted: Images) -> list[Expression]:
            return [touched.where, same_row(database.values, inserted.keys, touched.keys, identity)]

        if others:
            self._copy_stored(inserts, others, is_touched)

    def _copy_stored(
        self,
        changes: Sequence[ChangeSet],
        names: Sequence[str],
        where: Callable[[Images], Sequence[Expression]],
    ) -> None:
        """From the base table into the rows after these changes, which share a history table."""
        database, layout = self._run.database, changes[0].layout
        images, table = Images(database, changes[0], AFTER, alias=False), self._base_table
        identity = [*map(self._base.column, layout.identity)]
        stored = [table.c[name] for name in layout.identity]
        changed = [
            database.values.differs(table.c[name], images[name], self._base.column(name))
            for name in names
        ]
        statement = sa.update(images.table).values({images.slot(n): table.c[n] for n in names})
        database.write(
            statement.where(
                images.table.c.DTUSet.in_([number(change.id) for change in changes]),
                images.table.c.DTUSide == AFTER,
                same_row(database.values, images.keys, stored, identity),
                any_of(changed),
                *where(images),
            )
        )
