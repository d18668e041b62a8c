"""An update rule: the view has the key, and X_New for each column X to set."""

from collections.abc import Sequence

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.errors import StepError, nearest
from airflow_dtu.rules.rule import Join, Match, Rule
from airflow_dtu.steps.context import Run

SUFFIX = "_new"
UNFINISHED = "DTU_UNFINISHED"
"""The column that marks the shell of a view."""


class UpdateRule(Rule):
    def _match(self, table: TableInfo, columns: Sequence[str]) -> Match:
        if names.find(UNFINISHED, columns):
            raise StepError(
                f"{self._origin} is an unfinished shell. Write its rule, and delete {UNFINISHED}."
            )
        key = self._key(table, columns)
        marked = [name for name in columns if name.lower().endswith(SUFFIX) and name not in key]
        # Where the table has a column Is_New of its own, a view may show it beside Is_New_New.
        marked = [
            name for name in marked if table.find(name[: -len(SUFFIX)]) or not table.find(name)
        ]
        new = {name: table.column(name[: -len(SUFFIX)]) for name in marked}
        field = self.spec.mapping_field
        if not new or (field and not names.find(f"{field}_New", new)):
            hint = nearest(f"{field}_New", columns) if field else ""
            raise StepError(f"{self._origin} has no column like {field or 'X'}_New to set.{hint}")
        return Match(table, list(key), {**key, **new})

    def _written(self, join: Join) -> list[str]:
        return [name for name in join.match.wanted if name not in join.match.key]

    def _statements(self, join: Join) -> list[sa.Executable]:
        return [join.updating(self._written(join))]

    def _apply(self, run: Run, join: Join) -> int:
        database, rows, written = join.database, join.rows, self._written(join)
        if torn := rows.collapse(join.match.key, written):
            raise StepError(f"{self._origin} gives different values for one key, such as {torn}.")
        unmatched = join.unmatched()
        updated = database.change(join.updating(written))
        run.audit(join.match.table.name, "rule", updated=updated)
        run.skipped(max(rows.count - unmatched - updated, 0), "had these values already")
        run.skipped(unmatched, f"match no row of {join.match.table.name}")
        return updated
