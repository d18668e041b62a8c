"""Take back one change set, unless that would destroy what somebody has done since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from airflow_dtu.database.base import Database
from airflow_dtu.database.catalogue import Generated, TableInfo
from airflow_dtu.database.values import Expression, any_of, flag, number
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal.changes import AFTER, BEFORE, Action, ChangeSet, Images, same_row
from airflow_dtu.report.terminal import printable

ROWS_NAMED = 20


@dataclass(frozen=True)
class Reference:
    """A foreign key, or a lookup that stands for one."""

    child: TableInfo
    columns: Sequence[str]
    parent: tuple[str, ...]
    parent_columns: Sequence[str]
    is_shared: bool = False
    """The parent has a row for each language, and any of them will do."""


class Reversal:
    """Its rows wait in a scratch table: K0, ... identify them, O0, ... and N0, ... are values."""

    def __init__(self, database: Database, change: ChangeSet) -> None:
        self._database = database
        self._values = database.values
        self._change = change
        self._layout = layout = change.layout
        self._base = database.catalogue.table(layout.path)
        self._table = database.tables.of(self._base)
        self._identity = [self._base.column(name) for name in layout.identity]
        self._written = [self._base.column(name).name for name in layout.written]
        self._rows = self._gather()
        self._keys = [self._rows.c[f"K{place}"] for place in range(len(self._identity))]

    def _gather(self) -> sa.Table:
        database, action = self._database, self._change.action
        old, new = (Images(database, self._change, side) for side in (BEFORE, AFTER))
        own = old if action == Action.DELETE else new
        rows, columns = own.rows, {}
        if action == Action.UPDATE:
            rows = rows.join(old.rows, sa.and_(old.where, new.paired_with(old)))
        for place, key in enumerate(zip(own.keys, own.key_columns, strict=True)):
            columns[f"K{place}"] = key
        for place, name in enumerate(self._layout.columns):
            columns[f"N{place}"] = own[name], own.column(name)
            if action == Action.UPDATE and name in self._written:
                columns[f"O{place}"] = old[name], own.column(name)
        shape = {name: self._values.spell_like(column) for name, (_, column) in columns.items()}
        scratch = database.tables.scratch(shape)
        values = (value.label(name) for name, (value, _) in columns.items())
        query = sa.select(*values).select_from(rows).where(own.where)
        database.write(sa.insert(scratch).from_select(list(columns), query))
        database.tables.index_scratch(scratch, [name for name in shape if name.startswith("K")])
        database.tables.analyze(scratch)
        return scratch

    def _left(self, name: str) -> Expression:
        """What the write left in the column; for a delete, what it removed."""
        return self._rows.c[f"N{self._layout.columns.index(name)}"]

    def _old(self, name: str) -> Expression:
        return self._rows.c[f"O{self._layout.columns.index(name)}"]

    def _is_row(self, stored: sa.FromClause) -> Expression:
        own = [stored.c[column.name] for column in self._identity]
        return same_row(self._values, own, self._keys, self._identity)

    def _was_changed(self, name: str) -> Expression:
        if self._change.action != Action.UPDATE:
            return number(1) == number(1)
        return self._values.differs(self._left(name), self._old(name), self._base.column(name))

    def _is_edited(self, name: str) -> Expression:
        differs = self._values.differs(
            self._table.c[name], self._left(name), self._base.column(name)
        )
        return sa.and_(self._was_changed(name), differs)

    # What stands in the way

    def _named(self, rows: sa.FromClause, reasons: dict[str, Expression]) -> Iterator[str]:
        if not reasons or not (total := self._database.count(rows, any_of([*reasons.values()]))):
            return
        label = self._layout.label
        texts = [self._values.as_text(self._left(n), self._base.column(n).type) for n in label]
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
        return self._named(self._rows.join(self._table, self._is_row(self._table)), reasons)

    def later_entries(self) -> Iterator[str]:
        """What people have put into an inserted row's other columns. Ask before any reversal."""
        known = (*self._written, *self._layout.identity)
        return self._edits([n for n in self._base.column_names if self._is_other(n, known)])

    def _is_other(self, name: str, known: Sequence[str]) -> bool:
        return name in self._layout.columns and name not in known

    def conflicts(self, references: Sequence[Reference]) -> Iterator[str]:
        database, table = self._database, self._table
        present = self._rows.join(table, self._is_row(table))
        if self._change.action == Action.DELETE:
            yield from self._named(present, {"is there again": number(1) == number(1)})
            return
        locking = sa.select(self._keys[0]).select_from(present)
        with database.stream(database.tables.locked(locking, table)) as (_, batches):
            found = sum(map(len, batches))
        if found != self._change.rows:
            own = [table.c[column.name] for column in self._identity]
            stored = sa.select(*own, sa.func.count().label("DTUFound")).group_by(*own).subquery()
            reasons = {
                "was deleted since": stored.c.DTUFound.is_(None),
                "is there several times": stored.c.DTUFound > number(1),
            }
            yield from self._named(self._rows.outerjoin(stored, self._is_row(stored)), reasons)
        yield from self._edits(self._written)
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
        query = sa.select(*(column.label(f"R{place}") for place, column in enumerate(own)))
        if is_insert and reference.child.path == self._base.path:  # these go together
            query = query.where(~sa.exists().where(self._is_row(child)).correlate(child))
        used = query.distinct().subquery()
        match = [self._table.c[name] == used.c[place] for place, name in enumerate(parent)]
        if reference.is_shared:
            other = self._table.alias()
            stays = ~sa.exists().where(self._is_row(other)).correlate(other)
            twin = [other.c[name] == self._table.c[name] for name in parent]
            match.append(~sa.exists().where(*twin, stays).correlate(self._table))
        reason = f"{reference.child.name}.{', '.join(reference.columns)} refers to it"
        yield from self._named(present.join(used, sa.and_(*match)), {reason: any_of(affected)})

    # The write

    def apply(self) -> None:
        """Triggers that were off for the write are off for its reversal."""
        database, change = self._database, self._change
        with database.triggers.disabled([] if change.fired_triggers else [self._base]):
            rows = self._insert() if change.action == Action.DELETE else self._restore()
        if rows != change.rows:
            raise RefusedError(
                f"{self._base.name} took back {rows:,} of {change.rows:,} rows. Nothing is undone."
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
        return self._database.change(sa.update(table).values(values).where(self._is_row(table)))

    def _insert(self) -> int:
        tables, names = self._database.tables, self._written
        given = [name for name in names if self._base.column(name).generated == Generated.IDENTITY]
        with tables.given_identities(self._base, given):
            rows = sa.select(*map(self._left, names))
            return self._database.change(tables.inserting(self._base, names, rows))
