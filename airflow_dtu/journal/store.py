"""Read and write the journal's tables, and bring them to today's format."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from airflow_dtu.database.connection import Database, Row, Rows, refuse_as_own
from airflow_dtu.definition.types import Kind
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal import schema
from airflow_dtu.journal.migrations import MIGRATIONS
from airflow_dtu.journal.schema import TableSpec

# SQLAlchemy caches a compiled statement by its table object.
_TABLES: WeakKeyDictionary[Database, dict[str, sa.Table]] = WeakKeyDictionary()

Condition = sa.ColumnElement[Any]


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def moment(stored: Any) -> datetime | None:
    return None if stored is None else datetime.fromisoformat(str(stored))


class Journal:
    """The journal's tables in one database."""

    def __init__(self, database: Database) -> None:
        if not database.can.rolls_back_fully:  # a step's tables and its completion commit together
            refuse_as_own(database)
        self.database = database
        self._tables = _TABLES.setdefault(database, {})

    def table(self, spec: TableSpec) -> sa.Table:
        if spec.name not in self._tables:
            types, shape = self.database.types, {}
            for name, type_ in spec.columns.items():
                short = type_.kind == Kind.TEXT and type_.length
                sql_type = types.varchar(type_.length or 0) if short else types.sql_type(type_)
                shape[name] = f"{sql_type} NOT NULL" if name in spec.key else sql_type
            self._tables[spec.name] = self.database.tables.describe(spec.name, shape)
        return self._tables[spec.name]

    def version(self) -> int | None:
        """The stored format, or None where no job has run yet."""
        if not self.database.catalogue.find([self.table(schema.FORMAT).name]):
            return None
        version = int(self.database.scalar(sa.select(self.table(schema.FORMAT).c.FormatVersion)))
        if version > schema.FORMAT_VERSION:
            raise RefusedError(
                f"the journal in {self.database.label} has format {version}, from a newer release "
                f"of airflow-dtu; this one reads up to format {schema.FORMAT_VERSION}. Upgrade it."
            )
        return version

    def prepare(self) -> None:
        """Create or migrate the journal. Others wait until this transaction ends."""
        if self.database.is_preview and self.version() == schema.FORMAT_VERSION:
            return  # a preview would hold the lock to its end
        self.database.lock_journal()
        self.database.catalogue.forget()
        version = self.version()
        if version is None:
            for spec in schema.ALL:
                self.create(spec)
            self.insert(schema.FORMAT, FormatVersion=schema.FORMAT_VERSION, LastRunID=0)
            return
        for old in range(version, schema.FORMAT_VERSION):
            MIGRATIONS[old](self)
            self.update(schema.FORMAT, {"FormatVersion": old + 1})

    def open_for_reading(self) -> bool:
        """Whether there is a journal. One in an older format is migrated first."""
        with self.database.transaction(writes=False):
            version = self.version()
        if version is not None and version < schema.FORMAT_VERSION:
            with self.database.transaction():
                self.prepare()
        return version is not None

    def create(self, spec: TableSpec) -> None:
        if self.database.catalogue.find([self.table(spec).name]):
            raise RefusedError(
                f"{self.database.label} has a table {spec.name} that is not part of this journal, "
                "perhaps from ETWeb's DTU. Rename it, so that the journal can take the name."
            )
        self.database.tables.create_shared(self.table(spec), spec.key, spec.index)

    def _where(self, spec: TableSpec, equal: Mapping[str, Any]) -> list[Condition]:
        return [self.table(spec).c[name] == value for name, value in equal.items()]

    def select(
        self, spec: TableSpec, *conditions: Condition, only: Sequence[str] = (), **equal: Any
    ) -> Rows:
        table = self.table(spec)
        columns = [table.c[name].label(name) for name in only or spec.columns]
        query = sa.select(*columns).where(*conditions, *self._where(spec, equal))
        if spec in schema.WRITTEN_WITH_DATA or "CopyOf" in equal:
            query = self.database.dml.skip_locked(query, table)
        elif spec in (schema.CAPTURE, schema.REPLACED, *schema.OF_TARGET, *schema.OF_BROWSER):
            query = self.database.dml.by_index(query, table)
        elif spec is schema.LOG and "RunID" not in equal:
            query = query.where(self.is_real(spec))
        return self.database.rows(query)

    def is_real(self, spec: TableSpec) -> Condition:
        """Keeps a search away from the rows of previews, which stay locked until those end."""
        return self.table(spec).c.RunID > 0

    def first(self, spec: TableSpec, **equal: Any) -> Row | None:
        return next(iter(self.select(spec, **equal)), None)

    def insert(self, spec: TableSpec, *rows: Mapping[str, Any], **row: Any) -> None:
        if given := [*rows, row] if row else list(rows):
            self.database.execute(sa.insert(self.table(spec)), given)

    def update(
        self, spec: TableSpec, values: Mapping[str, Any], *conditions: Condition, **equal: Any
    ) -> int:
        statement = sa.update(self.table(spec)).values(values)
        return self.database.write(statement.where(*conditions, *self._where(spec, equal)))

    def delete(self, spec: TableSpec, *conditions: Condition, **equal: Any) -> None:
        statement = sa.delete(self.table(spec))
        self.database.execute(statement.where(*conditions, *self._where(spec, equal)))
