"""The change history as people read it: by row, or one line for each changed field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from airflow_dtu.database.expressions import (
    ZERO,
    Expression,
    Query,
    any_of,
    flag,
    numbered,
)
from airflow_dtu.definition.types import TEXT
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.journal.history import (
    AFTER,
    BEFORE,
    Action,
    ChangeSet,
    Images,
    inserts_before,
    join_inserted,
    read_change_sets,
)
from airflow_dtu.journal.schema import FILE
from airflow_dtu.journal.store import Journal
from airflow_dtu.report.keys import Keys
from airflow_dtu.report.search import Search

EMPTY = "(empty)"
_SHOWN_AS = {Action.INSERT: "inserted", Action.UPDATE: "updated", Action.DELETE: "deleted"}


@dataclass(frozen=True)
class Change:
    """One changed field of one record."""

    table: str
    record: str
    action: str
    field: str
    old: str | None
    new: str | None
    file: str | None
    line: int | None
    step: str


class ChangedRow(NamedTuple):
    """One row of a change set."""

    identity: tuple[str | None, ...]
    label: dict[str, str | None]
    row: int | None
    """Its DTURow."""
    is_new: bool
    """The run has inserted it before this update."""
    fields: list[tuple[str, str | None, str | None]]
    """Each with its old value and its new one."""


def record_text(label: dict[str, str | None]) -> str:
    return ", ".join(f"{name} {value or EMPTY}" for name, value in label.items())


class FieldChanges:
    """The changed fields of one change set."""

    def __init__(
        self,
        journal: Journal,
        change: ChangeSet,
        inserts: Sequence[ChangeSet],
        keys: Keys,
        search: Search,
    ) -> None:
        """`inserts` are the run's earlier ones into the same table."""
        self._journal = journal
        self._expressions = journal.database.expressions
        self.change = change
        self._inserts = inserts
        self._keys = keys
        self._search = search
        self._old = Images(journal.database, change, BEFORE)
        self._new = Images(journal.database, change, AFTER)
        self.images = self._old if change.action == Action.DELETE else self._new
        self._label = [self._text(self.images, name) for name in change.layout.label]

    @classmethod
    def of(cls, journal: Journal, change: ChangeSet) -> Self:
        inserts = inserts_before(change, read_change_sets(journal, RunID=change.run))
        return cls(
            journal, change, inserts, Keys(journal, change.run), Search(journal, change.run, "")
        )

    def _text(self, images: Images, name: str) -> Expression:
        column = images.column(name)
        if column.is_binary:
            shown = self._expressions.constant("(binary)", TEXT)
            return sa.case((images[name].is_not(None), shown))
        return self._keys.text(images[name], column, self.change.layout.keys.get(name))

    def _texts(self, name: str) -> list[Expression]:
        sides = [self._old] if self.change.action == Action.UPDATE else []
        return [self._text(side, name) for side in (*sides, self.images)]

    def _is_shown(self, name: str) -> Expression:
        change, search = self.change, self._search
        changed: Expression = self.images[name].is_not(None)
        if change.action == Action.UPDATE:
            changed = self._expressions.differs(
                self._new[name], self._old[name], self._new.column(name)
            )
        if search.is_in(name, change.table) or search.text in (
            change.step.lower(),
            _SHOWN_AS[change.action],
        ):
            return changed
        labels = zip(change.layout.label, self._label, strict=True)
        record = self._expressions.listed([self._expressions.concat(f"{n} ", v) for n, v in labels])
        found = map(search.matches, [*([record] if self._label else ()), *self._texts(name)])
        return sa.and_(changed, any_of([search.is_at(self.images.line), *found]))

    def _rows(self) -> sa.FromClause:
        if self.change.action != Action.UPDATE:
            return self.images.rows
        is_pair = sa.and_(self._old.where, self._new.paired_with(self._old))
        return self.images.rows.join(self._old.rows, is_pair)

    def _select(self, rows: sa.FromClause, *columns: Expression) -> Query:
        query = sa.select(*numbered(columns, "c")).select_from(rows).where(self.images.where)
        for side in (self._old, self._new):  # a later run may hold the whole history table
            query = self._journal.database.dml.settled(query, side.rows)
        return query

    def count(self) -> int:
        shown = [flag(self._is_shown(name)) for name in self.change.layout.written]
        flags = self._select(self._rows(), *shown).subquery()  # T-SQL sums no subquery
        (counts,) = self._journal.database.rows(sa.select(*map(sa.func.sum, flags.c)))
        return sum(count or 0 for count in counts)

    def by_row(self, *where: Expression, rows: int | None = None) -> Iterator[ChangedRow]:
        """In the order of the input. Run nothing else on the database in the meantime."""
        database, images = self._journal.database, self.images
        fields = self.change.layout.written
        shown = [self._is_shown(name) for name in fields]
        cells = [c for n, s in zip(fields, shown, strict=True) for c in (flag(s), *self._texts(n))]
        identity = [
            self._expressions.as_text(key, column.type)
            for key, column in zip(images.keys, images.key_columns, strict=True)
        ]
        joined, is_new = join_inserted(database, self._rows(), images.keys, self._inserts)
        query = self._select(joined, images.line, flag(is_new), *identity, *self._label, *cells)
        query = query.where(any_of(shown), *where)
        query = query.order_by(sa.func.coalesce(images.line, ZERO), *images.keys)
        yield from map(self._of_row, database.each_row(query.limit(rows)))

    def _of_row(self, row: Sequence[Any]) -> ChangedRow:
        layout, action, cells = self.change.layout, self.change.action, iter(row[2:])
        identity = tuple(next(cells) for _ in layout.identity)
        label, fields = {name: next(cells) for name in layout.label}, []
        for name in layout.written:
            is_shown = next(cells)
            old = None if action == Action.INSERT else next(cells)
            new = None if action == Action.DELETE else next(cells)
            if is_shown:
                fields.append((name, old, new))
        return ChangedRow(identity, label, row[0], bool(row[1]), fields)

    def read(self, *where: Expression, rows: int | None = None) -> Iterator[Change]:
        """The same by field. A lookup that a new row gets afterwards is part of its insert."""
        change = self.change
        paths = {f.FirstRow: f.Path for f in self._journal.select(FILE, RunID=change.run)}
        for row in self.by_row(*where, rows=rows):
            line = row.row % ROWS_PER_FILE if row.row else None
            path, record = (
                paths.get(row.row - line) if row.row and line else None,
                record_text(row.label),
            )
            for name, old, new in row.fields:
                action = Action.INSERT if row.is_new and old is None else change.action
                yield Change(
                    change.table, record, action.value, name, old, new, path, line, change.step
                )


def changes_of(journal: Journal, run_id: int, search: str = "") -> Iterator[FieldChanges]:
    """One for each change set of a run, in their order."""
    changes = read_change_sets(journal, RunID=run_id)
    keys, wanted = Keys(journal, run_id), Search(journal, run_id, search)
    for change in changes:
        yield FieldChanges(journal, change, inserts_before(change, changes), keys, wanted)


def count_changes(journal: Journal, run_id: int, search: str = "") -> int:
    return sum(changes.count() for changes in changes_of(journal, run_id, search))


def read_changes(
    journal: Journal, run_id: int, search: str = "", offset: int = 0, limit: int = 50
) -> list[Change]:
    page: list[Change] = []
    for changes in changes_of(journal, run_id, search):
        if len(page) == limit:
            break
        if offset and (count := changes.count()) <= offset:
            offset -= count
            continue
        end = offset + limit - len(page)
        page += [c for index, c in enumerate(changes.read(rows=end)) if offset <= index < end]
        offset = 0
    return page


def all_changes(journal: Journal, run_id: int) -> Iterator[Change]:
    for changes in changes_of(journal, run_id):
        yield from changes.read()
