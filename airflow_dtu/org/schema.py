"""The organisation's tables, under ETWeb's names whatever the site calls them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from airflow_dtu.apply.key_names import key_name_of
from airflow_dtu.apply.writer import ChangeWriter
from airflow_dtu.database.catalogue import ColumnInfo, TableInfo
from airflow_dtu.database.expressions import Expression, Query, number
from airflow_dtu.definition.organisation import PLACEHOLDER_ID, TABLES, column_name
from airflow_dtu.errors import StepError
from airflow_dtu.journal.history import KeyName
from airflow_dtu.steps.context import StepContext

NOBODY = number(PLACEHOLDER_ID)
_NAMED_IN = {"PID": "tEmployee", "PosID": "tPosition", "SlotID": "tSlot", "UnitID": "tUnitText"}
"""By ID, the table that tells what people know it by."""


class OrgTable:
    """One table of the organisation, with its columns under ETWeb's names.

    `table["PID"]` is a column. Writes are journalled and counted.
    """

    def __init__(
        self, ctx: StepContext, role: str, info: TableInfo, *, alias: bool = False
    ) -> None:
        self._ctx = ctx
        self._role = role
        self.info = info
        self._writer = ChangeWriter(ctx, info, more_keys=self._key_names)
        self.rows: sa.FromClause = self._writer.table.alias() if alias else self._writer.table

    def column(self, role: str) -> ColumnInfo:
        try:
            return self.info.column(column_name(self._ctx.job.organisation, self._role, role))
        except StepError as error:
            raise StepError(
                f"{error} Name it under `organisation`, as {self._role}.{role}."
            ) from None

    def __getitem__(self, role: str) -> Expression:
        return self.rows.c[self.column(role).name]

    def alias(self) -> "OrgTable":
        return OrgTable(self._ctx, self._role, self.info, alias=True)

    def _key_names(self) -> dict[str, KeyName]:
        """A site may have no foreign keys that would tell what the IDs stand for."""
        job, found = self._ctx.job, {}
        for role in TABLES[self._role]:
            id_ = role.removeprefix("Parent")
            if id_ not in _NAMED_IN or not (table := Org(self._ctx).find(_NAMED_IN[id_])):
                continue
            name = key_name_of(self._ctx, table.info, table.column(id_).name)
            if id_ == "UnitID":
                language = job.language and (table.column("SysLID").name, job.language)
                parts = {table.column("Name").name: None}
                name = KeyName(table.info.path, table.column(id_).name, parts, language or None)
            if name:
                found[self.column(role).name] = name
        return found

    def insert(self, roles: Sequence[str], rows: Query) -> int:
        inserted = self._writer.insert([self.column(role).name for role in roles], rows)
        self._count(inserted=inserted)
        return inserted

    def update(self, values: Mapping[str, Expression], *where: Expression) -> None:
        named = {self.column(role).name: value for role, value in values.items()}
        self._count(updated=self._writer.update(named, *where))

    def delete(self, *where: Expression) -> int:
        deleted = self._writer.delete(*where)
        self._count(deleted=deleted)
        return deleted

    def _count(self, **counts: int) -> None:
        if any(counts.values()):
            self._ctx.audit(self.info.name, "handler", **counts)


class Org:
    """Finds the organisation's tables for a step."""

    def __init__(self, ctx: StepContext) -> None:
        self.ctx = ctx
        self.database = ctx.database

    def find(self, role: str) -> OrgTable | None:
        """None for a table that the site does not have, and the job does not name."""
        name = self.ctx.job.org_table(role)
        return self.table(role) if name != role or self.database.catalogue.find(name) else None

    def table(self, role: str) -> OrgTable:
        table = OrgTable(
            self.ctx, role, self.database.catalogue.table(self.ctx.job.org_table(role))
        )
        for column in TABLES[role]:
            table.column(column)
        return table

    @contextmanager
    def without_triggers(self, *roles: str) -> Iterator[None]:
        """The handlers do the work of these tables' triggers, for all rows at once."""
        tables = [table.info for table in map(self.find, roles) if table]
        for table in tables:
            self.database.lock_inserts(table)
        with self.database.triggers.disabled(tables):
            yield

    def scratch(self, rows: Query, *index: str) -> sa.Table:
        """The result of a query of whole numbers, under its labels."""
        shape = dict.fromkeys(rows.selected_columns.keys(), self.database.types.bigint)
        return self.database.scratch.fill(shape, rows, index)
