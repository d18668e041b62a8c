"""Take back one change set, unless that would destroy what somebody has done since."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, Generated
from airflow_dtu.database.connection import Database, Turns
from airflow_dtu.database.expressions import ALWAYS, ONE, Expression, any_of, flag
from airflow_dtu.definition.types import INTEGER
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal.history import AFTER, BEFORE, Action, ChangeSet, Images
from airflow_dtu.report.terminal import printable
from airflow_dtu.staging.references import Reference

ROWS_NAMED = 20


def gather_rows(database: Database, change: ChangeSet) -> sa.Table:
    """A change set's rows in a scratch table: their keys K0, ..., old values O0 and new N0."""
    old = Images(database, change, BEFORE)
    new = Images(database, change, AFTER)
    own, is_update = old if change.action == Action.DELETE else new, change.action == Action.UPDATE
    rows = (
        own.rows.join(old.rows, sa.and_(old.where, new.paired_with(old))) if is_update else own.rows
    )
    columns = {f"K{n}": key for n, key in enumerate(zip(own.keys, own.key_columns, strict=True))}
    keys = list(columns)
    for index, name in enumerate(change.layout.columns):
        columns[f"N{index}"] = own[name], own.column(name)
        if is_update and name in change.layout.written:
            columns[f"O{index}"] = old[name], own.column(name)
    if is_update:
        columns["Turn"] = old.line, ColumnInfo("Turn", INTEGER, database.types.bigint)
    shape = {name: database.types.sql_type_like(column) for name, (_, column) in columns.items()}
    query = sa.select(*(value.label(name) for name, (value, _) in columns.items()))
    return database.scratch.fill(shape, query.select_from(rows).where(own.where), keys)


class Reversal:
    """Checks and takes back one change set, whose `rows` are from `gather_rows`."""

    def __init__(self, database: Database, change: ChangeSet, rows: sa.Table) -> None:
        self._database = database
        self._change = change
        self._layout = layout = change.layout
        self._base = database.catalogue.table(layout.path)
        self._table = database.tables.of(self._base)
        for name in (*layout.identity, *layout.written, *layout.label):
            if not self._base.find(name):
                raise RefusedError(
                    f"{change.table} has no column {name} any more. Nothing is undone."
                )
        self._identity = [self._base.column(name) for name in layout.identity]
        self._written = [self._base.column(name).name for name in layout.written]
        self._rows = rows
        self._keys = [self._rows.c[f"K{index}"] for index in range(len(self._identity))]

    def _left(self, name: str) -> Expression:
        """What the write left in the column; for a delete, what it removed."""
        return self._rows.c[f"N{self._layout.columns.index(name)}"]

    def _old(self, name: str) -> Expression:
        return self._rows.c[f"O{self._layout.columns.index(name)}"]

    def _is_row(self, stored: sa.FromClause) -> Expression:
        own = [stored.c[column.name] for column in self._identity]
        return self._database.expressions.same_row(own, self._keys, self._identity)

    @property
    def _present(self) -> sa.Join:
        return self._rows.join(self._table, self._is_row(self._table))

    def _was_changed(self, name: str) -> Expression:
        if self._change.action != Action.UPDATE:
            return ALWAYS
        return self._database.expressions.differs(
            self._left(name), self._old(name), self._base.column(name)
        )

    def _is_edited(self, name: str) -> Expression:
        differs = self._database.expressions.differs(
            self._table.c[name], self._left(name), self._base.column(name)
        )
        # With another business key, it may be another record that has got the same ID.
        return differs if name in self._layout.label else sa.and_(self._was_changed(name), differs)

    # What stands in the way

    def _named(self, rows: sa.FromClause, reasons: dict[str, Expression]) -> Iterator[str]:
        if not reasons or not (total := self._database.count(rows, any_of([*reasons.values()]))):
            return
        label = self._layout.label
        texts = [
            self._database.expressions.as_text(self._left(n), self._base.column(n).type)
            for n in label
        ]
        query = sa.select(*texts, *map(flag, reasons.values())).select_from(rows)
        query = query.where(any_of([*reasons.values()])).order_by(*self._keys).limit(ROWS_NAMED)
        for row in self._database.rows(query):
            record = ", ".join(f"{name} {value}" for name, value in zip(label, row, strict=False))
            why = [reason for reason, hit in zip(reasons, row[len(label) :], strict=True) if hit]
            yield printable(f"{self._base.name}, {record}: {'; '.join(why)}")
        if total > ROWS_NAMED:
            yield f"{self._base.name}: and {total - ROWS_NAMED:,} more"

    def _edits(self, names: Sequence[str]) -> Iterator[str]:
        reasons = {f"{name} was changed since": self._is_edited(name) for name in names}
        return self._named(self._present, reasons)

    def lock(self) -> int:
        """Keep others from changing the rows until the undo ends. Gives how many there are."""
        rows, deletes = sa.select().select_from(self._present), self._change.action == Action.INSERT
        return self._database.dml.lock_rows(rows, self._table, for_delete=deletes)

    def later_entries(self) -> Iterator[str]:
        """What people have put into an inserted row's other columns. Ask before any reversal."""
        known = (*self._written, *self._layout.identity)
        others = [
            n for n in self._base.column_names if n in self._layout.columns and n not in known
        ]
        yield from self._edits(others)
        reasons = {
            f"{column.name} was added and filled since": self._is_filled(column)
            for column in self._base.columns
            if column.name not in self._layout.columns and column.generated == Generated.NO
        }
        yield from self._named(self._present, reasons)

    def _is_filled(self, column: ColumnInfo) -> Expression:
        stored = self._table.c[column.name]
        if not column.default:
            return stored.is_not(None)
        differs = self._database.expressions.differs(
            self._database.expressions.default_of(column), stored, column
        )
        return sa.and_(stored.is_not(None), differs)

    def retyped(self) -> Iterator[str]:
        """The columns whose type has changed, so that their old values no longer fit or compare."""
        action, images = self._change.action, Images(self._database, self._change, AFTER)
        concerned = {*self._layout.identity, *self._layout.label, *self._written}
        for name in self._layout.columns:
            then, now = images.column(name), self._base.find(name)
            if now is None or (action == Action.UPDATE and name not in concerned):
                continue
            if self._database.types.sql_type_like(then) == self._database.types.sql_type_like(now):
                continue
            change = f"{name} has changed from {then.sql_type} to {now.sql_type}"
            if not self._database.types.are_alike(then, now):
                yield printable(f"{self._base.name}: {change}")
            elif action != Action.INSERT and name in self._written:
                old = self._old(name) if action == Action.UPDATE else self._left(name)
                fit_checks = self._database.coercion.fit_checks(old, then.type, now)
                reasons = {
                    f"{change}, and its old value {why}": sa.and_(self._was_changed(name), unfit)
                    for unfit, why in fit_checks
                }
                yield from self._named(self._rows, reasons)

    def conflicts(self, references: Sequence[Reference], *, is_known_by_key: bool) -> Iterator[str]:
        table, present = self._table, self._present
        if self._change.action == Action.DELETE:
            label = [self._base.column(name) for name in self._layout.label]
            if is_known_by_key and label and not self._database.count(present):
                own, left = [table.c[c.name] for c in label], [*map(self._left, self._layout.label)]
                present = self._rows.join(
                    table, self._database.expressions.same_row(own, left, label)
                )
            yield from self._named(present, {"is there again": ALWAYS})
            return
        if self.lock() != self._change.rows:
            own = [table.c[column.name] for column in self._identity]
            stored = sa.select(*own, sa.func.count().label("DTUFound")).group_by(*own).subquery()
            reasons = {
                "was deleted since": stored.c.DTUFound.is_(None),
                "is there several times": stored.c.DTUFound > ONE,
            }
            yield from self._named(self._rows.outerjoin(stored, self._is_row(stored)), reasons)
        yield from self._edits(list(dict.fromkeys([*self._written, *self._layout.label])))
        for reference in references:
            if reference.parent == self._base.path:
                yield from self._referred_to(reference, present)

    def _referred_to(self, reference: Reference, present: sa.FromClause) -> Iterator[str]:
        parent = [self._base.column(name).name for name in reference.parent_columns]
        is_insert = self._change.action == Action.INSERT
        affected = [self._was_changed(n) for n in parent if is_insert or n in self._written]
        if not affected:
            return
        child = self._database.tables.of(reference.child).alias()
        own = [child.c[reference.child.column(name).name] for name in reference.columns]
        query = sa.select(*(column.label(f"R{index}") for index, column in enumerate(own)))
        if is_insert and reference.child.path == self._base.path:  # these go together
            query = query.where(~sa.exists().where(self._is_row(child)).correlate(child))
        used = query.distinct().subquery()
        match = [self._table.c[name] == used.c[index] for index, name in enumerate(parent)]
        if reference.is_shared:
            other = self._table.alias()
            stays = ~sa.exists().where(self._is_row(other)).correlate(other)
            alike = [other.c[name] == self._table.c[name] for name in parent]
            match.append(~sa.exists().where(*alike, stays).correlate(self._table))
        reason = f"{reference} refers to it"
        yield from self._named(present.join(used, sa.and_(*match)), {reason: any_of(affected)})

    # The write

    def apply(self, *, without_triggers: bool) -> None:
        database, change = self._database, self._change
        with database.triggers.disabled([self._base] if without_triggers else []):
            rows = self._insert() if change.action == Action.DELETE else self._restore()
        if rows != change.rows:
            raise RefusedError(
                f"{self._base.name} took back {rows:,} of {change.rows:,} rows: a trigger or a "
                "rule skips the others. Nothing is undone."
            )

    def _restore(self) -> int:
        table = self._table
        if self._change.action == Action.INSERT:
            is_ours = sa.exists().where(self._is_row(table)).correlate(table)
            return self._database.change(sa.delete(table).where(is_ours))
        values = {
            name: sa.case((self._was_changed(name), self._old(name)), else_=table.c[name])
            for name in self._written
        }
        statement = self._database.dml.update_from(table, values, self._is_row(table))
        if self._base.replaces_rows:
            statement = statement.prefix_with("OR ABORT")
        database, turn = self._database, self._rows.c.Turn
        listed = sa.select(turn).where(turn.is_not(None)).distinct().order_by(turn.desc())
        if not (turns := [row[0] for row in database.rows(listed)]):
            return database.change(statement)
        database.tables.index(self._rows, ["Turn"])
        return database.change_in_turns(statement, Turns(turn, turns))

    def _insert(self) -> int:
        dml, names = self._database.dml, self._written
        with dml.given_identities(self._base, self._base.identities(names)):
            rows = sa.select(*map(self._left, names))
            return self._database.change(dml.inserting(self._base, names, rows))
