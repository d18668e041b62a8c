"""The one way by which an import writes to a base table."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import Generated, TableInfo
from airflow_dtu.database.values import Expression
from airflow_dtu.errors import StepError
from airflow_dtu.steps.context import Run


class ChangeWriter:
    def __init__(self, run: Run, base: TableInfo) -> None:
        self._run = run
        self._base = base
        self.table = run.database.tables.of(base)

    def inserting(self, columns: Sequence[str], rows: sa.Select[Any]) -> sa.Executable:
        return self._run.database.tables.inserting(self._base, columns, rows)

    def updating(self, values: Mapping[str, Expression], *where: Expression) -> sa.Update:
        return sa.update(self.table).values(dict(values)).where(*where)

    def insert(
        self, columns: Sequence[str], rows: sa.Select[Any], expected: int | None = None
    ) -> int:
        database = self._run.database
        given = [c for c in columns if self._base.column(c).generated == Generated.IDENTITY]
        with database.tables.given_identities(self._base, given):
            return self._confirmed(database.change(self.inserting(columns, rows)), expected)

    def update(
        self, values: Mapping[str, Expression], *where: Expression, expected: int | None = None
    ) -> int:
        return self._confirmed(self._run.database.change(self.updating(values, *where)), expected)

    def delete(self, *where: Expression) -> int:
        return self._run.database.change(sa.delete(self.table).where(*where))

    def _confirmed(self, rows: int, expected: int | None) -> int:
        # What a view's triggers write is not counted by every database.
        if expected is not None and rows != expected and not self._base.is_view:
            raise StepError(
                f"{self._base.name} took {rows:,} of {expected:,} rows. A trigger or a conflict "
                "clause skips rows without an error, or someone else changed them meanwhile."
            )
        return rows
