"""A rule's rows, computed once and held beside the affected table in its columns' types."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.base import Database, Rows
from airflow_dtu.database.catalogue import ColumnInfo, TableInfo
from airflow_dtu.database.transfer import Conversion
from airflow_dtu.database.values import Expression, any_of, number
from airflow_dtu.definition.types import FieldType
from airflow_dtu.errors import StepError

EXAMPLES = 5

Wanted = Mapping[str, ColumnInfo]
"""The affected table's columns, by the name of the view's column that feeds each."""


class RuleRows:
    def __init__(self, database: Database, wanted: Wanted) -> None:
        self._database = database
        self._values = database.values
        self._wanted = wanted
        self._names = {name: f"c{place}" for place, name in enumerate(wanted)}
        self._carriers: dict[str, FieldType | None] = {}
        """None for a value that has its column's very type."""
        self.count = 0

    def plan(self, carriers: Mapping[str, FieldType | None], numbering: str) -> None:
        self._carriers = dict(carriers)
        shape = {"n": numbering}
        for name, column in self._wanted.items():
            carrier = carriers[name]
            spelt = (
                self._values.spell(carrier, column) if carrier else self._values.spell_like(column)
            )
            shape[self._names[name]] = spelt
        self.table = self._database.tables.describe_scratch(shape)

    def copying(self, origin: TableInfo) -> sa.Insert:
        """The statement that takes the rows from a view or table of the same database."""
        view = self._database.tables.of(origin)
        adapted = {
            name: self._values.adapted(view.c[name], origin.column(name), column)
            for name, column in self._wanted.items()
        }
        self.plan(
            {name: carrier for name, (_, carrier) in adapted.items()},
            self._database.tables.identity,
        )
        rows = sa.select(*(value for value, _ in adapted.values()))
        return sa.insert(self.table).from_select(list(self._names.values()), rows)

    def copy(self, origin: TableInfo) -> None:
        statement = self.copying(origin)
        self._database.tables.scratch(self.table)
        self.count = self._database.change(statement)
        self._check(malformed=True)

    def receive(self, columns: Sequence[str], batches: Iterable[Rows]) -> None:
        """The rows of another database."""
        tables, targets = self._database.tables, list(self._wanted.values())
        carriers = {
            n: None if c.is_binary else self._values.reading_type(c)
            for n, c in self._wanted.items()
        }
        self.plan(carriers, tables.row_key)
        tables.scratch(self.table)
        conversions = [
            (columns.index(n), Conversion(self._values, c)) for n, c in self._wanted.items()
        ]
        for batch in batches:
            given = list(zip(*batch, strict=True))
            numbers = range(self.count, self.count + len(batch))
            converted = [convert(given[place]) for place, convert in conversions]
            tables.load_values(self.table, [numbers, *converted], targets)
            self.count += len(batch)
        self._check(malformed=False)

    def _check(self, *, malformed: bool) -> None:
        tests = []
        for name, carrier in self._carriers.items():
            if carrier:
                value, column = self.table.c[self._names[name]], self._wanted[name]
                found = [*self._values.malformed(value, carrier)] if malformed else []
                found += self._values.misfits(value, carrier, column)
                tests += [(condition, reason, name) for condition, reason in found]
        if tests and self._database.count(self.table, any_of([test[0] for test in tests])):
            for condition, reason, name in tests:
                self._refuse(
                    self.table, [(condition, reason)], name, self.table.c[self._names[name]]
                )

    def _refuse(
        self, rows: sa.Table, tests: Iterable[tuple[Expression, str]], name: str, value: Expression
    ) -> None:
        for condition, reason in tests:
            if count := self._database.count(rows, condition):
                shown = examples(self._database, sa.select(value).where(condition))
                raise StepError(f"{name} {reason}, in {count:,} row(s), such as {shown}.")

    def prepare_join(self, key: Sequence[str]) -> None:
        columns = [self._names[name] for name in key]
        self._database.tables.analyze(self.table, columns)
        self._database.tables.index_scratch(self.table, columns)

    def value(self, name: str, rows: sa.FromClause | None = None) -> Expression:
        """Ready to be compared with its column, and written there."""
        value: Expression = (self.table if rows is None else rows).c[self._names[name]]
        carrier = self._carriers[name]
        return self._values.stored(value, carrier, self._wanted[name]) if carrier else value

    def equal(self, name: str, left: Expression, right: Expression) -> Expression:
        column = self._wanted[name]
        left, right = (self._values.key(side, column, None) for side in (left, right))
        return self._values.same(left, right, column) if column.nullable else left == right

    def repeated(self, key: Sequence[str]) -> sa.Subquery:
        """The keys that occur more than once, as k0, ..., with the number of the `first` row."""
        parts = [self.value(name).label(f"k{place}") for place, name in enumerate(key)]
        keyed = sa.select(*parts, self.table.c.n).subquery()
        *columns, numbers = keyed.c
        grouped = sa.select(*columns, sa.func.min(numbers).label("first")).group_by(*columns)
        return grouped.having(sa.func.count() > number(1)).subquery()

    def collapse(self, key: Sequence[str], compared: Sequence[str]) -> str | None:
        """Keep one row for each key. Gives example keys instead if their rows disagree."""
        repeated = self.repeated(key)
        if not self._database.count(repeated):
            return None
        keys = list(repeated.c)[:-1]
        same = [self.equal(name, self.value(name), k) for name, k in zip(key, keys, strict=True)]
        twins, first = self.table.join(repeated, sa.and_(*same)), self.table.alias()
        differs = [
            self._values.differs(self.value(name), self.value(name, first), self._wanted[name])
            for name in compared
        ]
        pairs = twins.join(first, first.c.n == repeated.c.first)
        given = any_of([part.is_not(None) for part in keys])
        torn = sa.select(*keys).select_from(pairs).where(given, any_of(differs)).distinct()
        if shown := examples(self._database, torn):
            return shown
        later = (
            sa.select(self.table.c.n).select_from(twins).where(self.table.c.n != repeated.c.first)
        )
        spare = sa.select(
            later.distinct().correlate(None).subquery()
        )  # MySQL needs it materialised
        self.count -= self._database.write(sa.delete(self.table).where(self.table.c.n.in_(spare)))
        return None


def examples(database: Database, rows: sa.Select[*tuple[Any, ...]]) -> str:
    found = database.rows(rows.limit(EXAMPLES))
    return "; ".join(", ".join(_shown(value) for value in row) for row in found)


def _shown(value: Any) -> str:
    return "NULL" if value is None else f'"{value[:60]}"' if isinstance(value, str) else str(value)
