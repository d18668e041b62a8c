"""The one way by which an import writes to a base table. Every change goes on record."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from airflow_dtu.apply.key_names import copied_columns, key_names, stamp_columns, varying_columns
from airflow_dtu.apply.restarts import StaleError
from airflow_dtu.database.catalogue import Generated, TableInfo
from airflow_dtu.database.connection import Turns
from airflow_dtu.database.expressions import Expression, Query, any_of, number, numbered
from airflow_dtu.database.tables import FEW_ROWS
from airflow_dtu.errors import StepError
from airflow_dtu.journal.history import (
    AFTER,
    BEFORE,
    Action,
    ChangeLayout,
    ChangeSet,
    Images,
    KeyName,
    prepare_history_table,
    read_change_sets,
)
from airflow_dtu.journal.schema import CHANGE_SET
from airflow_dtu.steps.context import StepContext


class ChangeRecorder:
    """Records the rows of one write in the change history."""

    def __init__(
        self, ctx: StepContext, base: TableInfo, action: Action, layout: ChangeLayout
    ) -> None:
        self._ctx = ctx
        self._base = base
        self.written = layout.written
        self._base_table = ctx.database.tables.of(base)
        name = prepare_history_table(ctx.database, ctx.job.job, base, layout, action)
        # Steps side by side cannot agree on a next number without waiting for each other.
        id_ = secrets.randbits(62)
        self._change = ChangeSet(id_, ctx.run_id, ctx.step_id, action, name, layout, 0, True, False)
        self.table = Images(ctx.database, self._change, AFTER).table

    def images(
        self,
        side: Expression,
        rows: Query,
        values: Mapping[str, Expression],
        keys: Sequence[Expression],
        line: Expression | None = None,
    ) -> Query:
        """What is to go into the history. `rows` gives the FROM and WHERE of the expressions."""
        images = Images(self._ctx.database, self._change, side)
        columns = {"DTUSet": number(self._change.id), "DTUSide": side}
        columns |= {} if line is None else {"DTURow": line}
        columns |= {f"K{index}": key for index, key in enumerate(keys)}
        columns |= {images.slot(name): value for name, value in values.items()}
        return rows.with_only_columns(*(value.label(n) for n, value in columns.items()))

    def add(self, images: Query) -> int:
        insert = sa.insert(self.table).from_select(images.selected_columns.keys(), images)
        return self._ctx.database.write(insert)

    def close(self, rows: int, *, is_whole: bool) -> None:
        ctx, change = self._ctx, self._change
        earlier = read_change_sets(ctx.journal, RunID=ctx.run_id)
        if rows > FEW_ROWS:
            ctx.database.tables.analyze(self.table, ["DTUSet", "K0"])
        ctx.journal.insert(
            CHANGE_SET,
            **ctx.findings.owner,
            SetID=change.id,
            Place=len(earlier) + 1,
            Action=change.action.value,
            HistoryTable=change.history_table,
            Layout=change.layout.to_json(),
            RowsChanged=rows,
            IsWhole=int(is_whole),
            FiredTriggers=int(ctx.database.triggers.are_enabled(self._base)),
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
        database, layout = self._ctx.database, inserts[0].layout
        others = [n for n in layout.columns if n not in (*layout.written, *layout.identity)]
        touched = Images(database, self._change, AFTER)
        identity = [*map(self._base.column, layout.identity)]

        def is_touched(inserted: Images) -> list[Expression]:
            return [
                touched.where,
                database.expressions.same_row(inserted.keys, touched.keys, identity),
            ]

        if others:
            self._copy_stored(inserts, others, is_touched)

    def _copy_stored(
        self,
        changes: Sequence[ChangeSet],
        names: Sequence[str],
        where: Callable[[Images], Sequence[Expression]],
    ) -> None:
        """From the base table into the rows after these changes, which share a history table."""
        database, layout = self._ctx.database, changes[0].layout
        images, table = Images(database, changes[0], AFTER, alias=False), self._base_table
        identity = [*map(self._base.column, layout.identity)]
        stored = [table.c[name] for name in layout.identity]
        changed = [
            database.expressions.differs(table.c[name], images[name], self._base.column(name))
            for name in names
        ]
        database.write(
            database.dml.update_from(
                images.table,
                {images.slot(name): table.c[name] for name in names},
                images.table.c.DTUSet.in_([number(change.id) for change in changes]),
                images.table.c.DTUSide == AFTER,
                database.expressions.same_row(images.keys, stored, identity),
                any_of(changed),
                *where(images),
            )
        )


class ChangeWriter:
    """Inserts, updates and deletes the rows of a base table, and records each change."""

    def __init__(
        self,
        ctx: StepContext,
        base: TableInfo,
        key: Sequence[str] = (),
        scope: Expression | None = None,
        *,
        more_keys: Callable[[], Mapping[str, KeyName]] = dict,
        marks_absent: bool = False,
    ) -> None:
        """`key` is the business key. Within `scope`, it stands in for a missing primary key.

        `more_keys` gives those of the columns whose IDs only the caller knows the meaning of.
        """
        self._more_keys = more_keys
        self._marks_absent = marks_absent
        self._ctx = ctx
        self._database = ctx.database
        self._base = base
        self._key = key
        self.recordings: list[ChangeRecorder] = []
        self._scope = [] if base.primary_key or scope is None else [scope]
        self.table = ctx.database.tables.of(base)
        self._columns = [c.name for c in base.columns if c.generated != Generated.ALWAYS]
        self._identity = list(base.primary_key or key or self._columns)
        self._label = [name for name in key or self._identity if name in self._columns]

    def inserting(self, columns: Sequence[str], rows: sa.Select[Any]) -> sa.Executable:
        return self._database.dml.inserting(self._base, columns, rows)

    def updating(self, values: Mapping[str, Expression], *where: Expression) -> sa.Update:
        return self._database.dml.update_from(self.table, values, *where)

    def _recording(self, action: Action, written: Sequence[str]) -> ChangeRecorder:
        ctx, base = self._ctx, self._base
        keys = {**key_names(ctx, base), **self._more_keys()}
        layout = ChangeLayout(
            base.path,
            self._columns,
            self._identity,
            written,
            self._label,
            keys,
            stamp_columns(ctx, base),
            varying_columns(ctx, base),
            copied_columns(ctx, base),
            [name for name in base.primary_key if name not in (*self._key, *keys)],
            self._marks_absent,
        )
        return ChangeRecorder(ctx, base, action, layout)

    def _close(self, recording: ChangeRecorder, rows: int, *, is_whole: bool) -> None:
        recording.close(rows, is_whole=is_whole)
        self.recordings.append(recording)

    def take_stored(self, names: Sequence[str]) -> None:
        """Bring the history of these columns up to what triggers have made of them since."""
        for recording in self.recordings:
            if written := [name for name in names if name in recording.written]:
                recording.take_stored(written, *self._scope)

    def _stored(self, names: Sequence[str]) -> dict[str, Expression]:
        return {name: self.table.c[name] for name in names}

    def _scratch(self, names: Sequence[str], **more: str) -> sa.Table:
        spelt = [self._database.types.sql_type_like(self._base.column(name)) for name in names]
        return self._database.scratch.create({f"DTUKey{i}": s for i, s in enumerate(spelt)} | more)

    def insert(
        self,
        columns: Sequence[str],
        rows: sa.Select[Any],
        expected: int | None = None,
        lines: Query | None = None,
        part_by: Expression | None = None,
    ) -> int:
        """`lines` gives each new row's business key, then its number in the input.

        With `part_by`, an indexed number in whose order the rows are, they may go in parts.
        """
        database, base = self._database, self._base
        with database.dml.given_identities(base, base.identities(columns)):
            if not database.dml.tells_new_keys(base):
                return self._confirmed(self._insert_blindly(columns, rows), expected)
            if lines is not None and expected and database.dml.carries_lines(base, columns):
                line = list(lines.selected_columns)[-1]
                return self._insert_and_record(columns, rows, line, expected, part_by)
            origins = None if lines is None else self._origins(lines)
            keys = self._scratch(self._identity)
            with database.dml.insert_returning_keys(
                base, columns, rows, self._identity, keys
            ) as insert:
                inserted = self._confirmed(database.change(insert), expected)
        if inserted:
            self._record_insert(columns, inserted, keys, origins)
        return inserted

    def _insert_and_record(
        self,
        columns: Sequence[str],
        rows: Query,
        line: Expression,
        expected: int,
        part_by: Expression | None,
    ) -> int:
        """Each row's line comes along, which spares the search for the new rows."""
        recording, dml = self._recording(Action.INSERT, columns), self._database.dml

        def record(
            joined: sa.FromClause, new: sa.FromClause, own: Expression
        ) -> tuple[sa.Table, Query]:
            keys = [new.c[name] for name in self._identity]
            values: dict[str, Expression] = {name: new.c[name] for name in self._columns}
            query = sa.select().select_from(joined)
            return recording.table, recording.images(AFTER, query, values, keys, own)

        inserted = 0
        for part in self._parts(rows, expected, part_by):
            lines = part.with_only_columns(line, maintain_column_froms=True)
            inserted += dml.insert_recorded(self._base, columns, part, lines, record)
        self._close(recording, self._confirmed(inserted, expected), is_whole=True)
        if expected > FEW_ROWS:
            self._database.tables.correct_statistics(self._base)
        return expected

    def _parts(self, rows: Query, count: int, by: Expression | None) -> Iterator[Query]:
        size, whole = self._database.dml.rows_per_insert, rows
        while by is not None and size and count > size:
            last = rows.with_only_columns(by, maintain_column_froms=True).offset(size - 1).limit(1)
            bound = number(self._database.scalar(last))
            yield rows.where(by <= bound)
            rows, count = whole.where(by > bound), count - size
        yield rows

    def _with_lines(
        self, rows: sa.FromClause, stored: sa.Table, origins: sa.FromClause
    ) -> tuple[sa.FromClause, Expression]:
        """`origins` has the business key, and then the row's number in the input."""
        expressions, key = self._database.expressions, [*map(self._base.column, self._key)]
        own = [expressions.exact(stored.c[column.name], column) for column in key]
        staged = [expressions.exact(origins.c[index], column) for index, column in enumerate(key)]
        named = numbered(staged, "DTUKey")
        known = expressions.joinable(
            sa.select(*named, origins.c[len(key)].label("DTURow"))
        ).subquery()
        return rows.outerjoin(
            known, expressions.same_row(own, list(known.c)[:-1], key)
        ), known.c.DTURow

    def _origins(self, lines: Query) -> sa.Table:
        origins = self._scratch(self._key, DTURow=self._database.types.bigint)
        if self._database.write(sa.insert(origins).from_select(origins.c.keys(), lines)) > FEW_ROWS:
            self._database.tables.analyze(origins)
        return origins

    def _record_insert(
        self, columns: Sequence[str], inserted: int, keys: sa.Table, origins: sa.Table | None
    ) -> None:
        base = self._base
        if inserted > FEW_ROWS:
            self._database.tables.analyze(keys)
            self._database.tables.correct_statistics(base)
        identity = list(self._stored(self._identity).values())
        is_new = self._database.expressions.same_row(
            identity, list(keys.c), [*map(base.column, self._identity)]
        )
        rows: sa.FromClause = keys.join(self.table, is_new)
        line = None
        if origins is not None:
            rows, line = self._with_lines(rows, self.table, origins)
        recording = self._recording(Action.INSERT, columns)
        query = sa.select().select_from(rows).where(*self._scope)
        images = recording.images(AFTER, query, self._stored(self._columns), identity, line)
        recorded = recording.add(images)
        self._close(recording, inserted, is_whole=recorded == inserted)

    def _insert_blindly(self, columns: Sequence[str], rows: sa.Select[Any]) -> int:
        """What was sent is on record, but not which rows came of it."""
        named = numbered(rows.selected_columns, "c")
        sent = rows.order_by(None).with_only_columns(*named, maintain_column_froms=True).subquery()
        recording = self._recording(Action.INSERT, columns)
        values: dict[str, Expression] = dict(zip(columns, sent.c, strict=True))
        recorded = recording.add(recording.images(AFTER, sa.select().select_from(sent), values, []))
        inserted = self._database.change(self.inserting(columns, rows))
        if recorded:
            self._close(recording, recorded, is_whole=False)
        return inserted

    def _rows(self, *where: Expression) -> Query:
        return sa.select().select_from(self.table).where(*where)

    def _locked(self, *where: Expression) -> Query:
        """So that what is recorded as old is what the write replaces."""
        rows = self._rows(*where)
        return rows if self._base.is_view else self._database.dml.locked(rows, self.table)

    def lock(self, *where: Expression) -> int:
        """Keep others from changing these rows until the commit. Gives how many there are."""
        return self._database.dml.lock_rows(self._rows(*where), self.table)

    def update(
        self,
        values: Mapping[str, Expression],
        *where: Expression,
        expected: int | None = None,
        line: Expression | None = None,
        turns: Turns | None = None,
    ) -> int:
        """With `turns` it takes a statement for each, and the history has each row's turn."""
        recording, rows = self._recording(Action.UPDATE, list(values)), self._locked(*where)
        keys = [values.get(name, self.table.c[name]) for name in self._identity]
        before = self._stored(list(values))
        recorded = recording.add(
            recording.images(BEFORE, rows, before, keys, turns.of_row if turns else None)
        )
        if expected is not None and recorded != expected:
            raise StaleError(self._base.name)
        if recorded:
            rows, after = self._rows(*where), self._stored(self._label) | dict(values)
            recording.add(recording.images(AFTER, rows, after, keys, line))
        statement = self.updating(values, *where)
        database = self._database
        changed = (
            database.change_in_turns(statement, turns) if turns else database.change(statement)
        )
        updated = self._confirmed(changed, expected)
        if recorded and self._database.triggers.are_enabled(self._base):
            recording.take_stored([*self._label, *values], *self._scope)
        if recorded or updated:
            self._close(recording, recorded, is_whole=recorded == updated or self._base.is_view)
        return updated

    def delete(self, *where: Expression, expected: int | None = None) -> int:
        recording = self._recording(Action.DELETE, self._columns)
        keys = list(self._stored(self._identity).values())
        before = recording.images(BEFORE, self._locked(*where), self._stored(self._columns), keys)
        recorded = recording.add(before)
        if expected is not None and recorded != expected:
            raise StaleError(self._base.name)
        deleted = self._confirmed(
            self._database.change(sa.delete(self.table).where(*where)), expected
        )
        if recorded or deleted:
            self._close(recording, recorded, is_whole=recorded == deleted)
        return deleted

    def _confirmed(self, rows: int, expected: int | None) -> int:
        # What a view's triggers write is not counted by every database.
        if expected is not None and rows != expected and not self._base.is_view:
            raise StepError(
                f"{self._base.name} took {rows:,} of {expected:,} rows. A trigger or a conflict "
                "clause skips rows without an error."
            )
        return rows


class TrialWriter(ChangeWriter):
    """Writes with no record and no count, for a trial that is rolled back."""

    def insert(
        self,
        columns: Sequence[str],
        rows: sa.Select[Any],
        expected: int | None = None,
        lines: Query | None = None,
        part_by: Expression | None = None,
    ) -> int:
        with self._database.dml.given_identities(self._base, self._base.identities(columns)):
            return self._database.write(self.inserting(columns, rows))

    def update(
        self,
        values: Mapping[str, Expression],
        *where: Expression,
        expected: int | None = None,
        line: Expression | None = None,
        turns: Turns | None = None,
    ) -> int:
        assert not turns  # a trial takes one wave at a time
        return self._database.write(self.updating(values, *where))
