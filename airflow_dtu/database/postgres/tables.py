"""PostgreSQL's tables and scratch tables."""

import re
import string
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.expressions import Expression, Query, collated
from airflow_dtu.database.scratch import Scratch
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.database.tables import Tables
from airflow_dtu.database.types import definition_of
from airflow_dtu.errors import DtuError

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_CAST_LIKE_INSERT = re.compile(
    r"(text|character varying|smallint|integer|bigint|numeric|real|double precision|boolean|date"
    r"|timestamp|uuid)(\([\d,]+\))?( with(out)? time zone)?"
)
"""A cast to these cuts nothing, once a text's length is left out."""


class PostgresTables(Tables):
    """PostgreSQL's way to define tables."""

    create_work = "CREATE UNLOGGED TABLE"  # a crash empties it; the recorded count tells
    analyze_whole = "ANALYZE (SKIP_LOCKED)"  # for all but its owner, this does nothing

    def fold(self, name: str) -> str:
        return name.translate(_ASCII_LOWER)

    def empty(self, table: sa.Table) -> None:
        self._database.execute(Statement(f"TRUNCATE {self.name_of(table)} RESTART IDENTITY"))

    @contextmanager
    def filling(self, table: sa.Table) -> Iterator[None]:
        """Building a key's index at the end takes half as long as keeping it up."""
        database, name = self._database, self.name_of(table)
        query = sa.text(
            "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint "
            "WHERE contype = 'p' AND conrelid = to_regclass(:name)"
        )
        keys = [] if database.has_rows(table) else database.rows(query.bindparams(name=name))
        dropped = []
        for key, definition in keys:
            constraint = f"CONSTRAINT {database.quote(key)}"
            # The key stays if someone is reading the table, or has built on the key.
            with suppress(DtuError), database.savepoint():
                database.execute(
                    Statement(f"LOCK {name} NOWAIT; ALTER TABLE {name} DROP {constraint}")
                )
                dropped.append(f"{constraint} {definition}")
        yield
        for constraint in dropped:
            database.execute(Statement(f"ALTER TABLE {name} ADD {constraint}"))

    def analyze(self, table: sa.Table, columns: Sequence[str] = ()) -> None:
        listed = f" ({self.column_list(table, columns)})" if columns else ""
        # A fifth of the usual sample tells a join enough.
        small, analyze = "SET LOCAL default_statistics_target", f"ANALYZE {self.name_of(table)}"
        self._database.execute(Statement(f"{small} = 20; {analyze}{listed}; {small} = DEFAULT"))

    def _estimate(self, info: TableInfo) -> float | None:
        pages = "pg_relation_size(oid) / current_setting('block_size')::int"
        known = "FROM pg_class WHERE relpages > 0 AND reltuples >= 0 AND oid = to_regclass(:name)"
        query = sa.text(f"SELECT reltuples / relpages * ({pages}) {known}")
        found = self._database.scalar(query.bindparams(name=self._database.quote(*info.path)))
        return None if found is None else float(found)

    def index_runs(self, table: sa.Table, column: str) -> None:
        name, listed = self._index_name(table, [column]), self.column_list(table, [column])
        index = f"{name} ON {self.name_of(table)} USING brin ({listed}) WITH (autosummarize = on)"
        self._database.execute(Statement(f"CREATE INDEX {index}"))


class PostgresScratch(Scratch):
    """PostgreSQL's temporary tables."""

    def insert_few(self, table: sa.Table, columns: Mapping[str, Expression], rows: Query) -> int:
        """Only CREATE TABLE AS runs its query on several cores."""
        found = self.describe(dict.fromkeys(columns, ""))
        named = [value.label(found.c[name].name) for name, value in columns.items()]
        query = Statement(rows.with_only_columns(*named))
        self._database.execute(self._create_as(self._database.tables.name_of(found), query))
        self._tables.append(found)
        return self._database.write(sa.insert(table).from_select(list(columns), sa.select(found)))

    def create_from(self, table: sa.Table, columns: Mapping[str, Expression], rows: Query) -> int:
        """CREATE TABLE AS also writes three times as fast as INSERT."""
        spelt = {name: definition_of(own).partition(" COLLATE ") for name, own in table.c.items()}
        if not all(_CAST_LIKE_INSERT.fullmatch(own) for own, _, _ in spelt.values()):
            return super().create_from(table, columns, rows)
        named = []
        for name, (own, _, collation) in spelt.items():
            whole = own.partition("(")[0] if own.startswith("character varying") else own
            value = self._database.expressions.cast(columns[name], whole)
            named.append(
                (collated(value, collation) if collation else value).label(table.c[name].name)
            )
        query = Statement(rows.with_only_columns(*named))
        self._tables.append(table)
        return self._database.write(self._create_as(self._database.tables.name_of(table), query))
