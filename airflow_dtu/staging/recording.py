"""Put the rows of one write into the change history."""

import json
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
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

    def _follow(self, inserts: Sequence[ChangeSet]) -> None:
        """Keep an inserted row's other columns as the run leaves them, for undo to compare."""
        database, layout = self._run.database, inserts[0].layout
        others = [n for n in layout.columns if n not in (*layout.written, *layout.identity)]
        if not others:
            return
        inserted, touched = Images(database, inserts[0], AFTER, alias=False), self._touched()
        table, identity = database.tables.of(self._base), [*map(self._base.column, layout.identity)]
        stored = [table.c[name] for name in layout.identity]
        changed = [
            database.values.differs(table.c[name], inserted[name], self._base.column(name))
            for name in others
        ]
        statement = sa.update(inserted.table).values({inserted.slot(n): table.c[n] for n in others})
        database.write(
            statement.where(
                inserted.table.c.DTUSet.in_([number(insert.id) for insert in inserts]),
                touched.where,
                same_row(database.values, inserted.keys, touched.keys, identity),
                same_row(database.values, inserted.keys, stored, identity),
                any_of(changed),
            )
        )

    def _touched(self) -> Images:
        return Images(self._run.database, self._change, AFTER)
