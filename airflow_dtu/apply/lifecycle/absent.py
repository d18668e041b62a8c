"""`absent`: marks or deletes the base rows whose key is nowhere in the input, such as leavers."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from airflow_dtu.apply.lifecycle.missing_rows import Gone, MissingRows
from airflow_dtu.apply.lifecycle.replaced_values import ReplacedValues
from airflow_dtu.apply.writer import ChangeWriter
from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import Expression, Query, any_of, numbered
from airflow_dtu.definition.sql import PLACEHOLDER, STAMPS
from airflow_dtu.errors import StepError
from airflow_dtu.staging.input_rows import Fate
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagedField, StagingTable
from airflow_dtu.staging.source_values import stamps_of, stored_constant
from airflow_dtu.steps.context import StepContext


class AbsentRows:
    """Carries out a staging table's `absent`."""

    def __init__(self, ctx: StepContext, staging: StagingTable) -> None:
        assert staging.spec.absent
        self._ctx = ctx
        self._database = ctx.database
        self._staging = staging
        self._spec = staging.spec.absent
        self.search = MissingRows(ctx, staging, "absent")
        self._values = dict(map(self._value, self._spec.set))
        """By column, what marks a row."""
        self._replaced = ReplacedValues(ctx, staging, list(self._values))

    def _value(self, name: str) -> tuple[str, Expression]:
        try:
            column = self._staging.base.column(name)
        except StepError as error:
            raise self._spec.error(f"staging {self._staging.name}: {error}", "set") from None
        return column.name, stored_constant(
            self._ctx, self._spec, name, self._spec.set[name], column
        )

    def _is_unmarked(self, rows: sa.FromClause) -> Expression:
        """A stamp cannot tell whether a row is marked already."""
        stamps: list[Expression] = []
        marks: list[Expression] = []
        for name, given in self._spec.set.items():
            column = self._staging.base.column(name)
            stored = rows.c[column.name]
            if STAMPS.intersection(PLACEHOLDER.findall(str(given))):
                stamps.append(stored.is_(None))
            elif given is None:
                marks.append(stored.is_not(None))
            else:
                marks.append(
                    self._database.expressions.differs(self._values[column.name], stored, column)
                )
        return any_of(marks or stamps)

    def find(self, counts: Mapping[str, Any], owner: Sequence[StagedField] | None = None) -> Gone:
        """`counts` are the staging table's. Without `within`, `owner` stands for the parent."""
        staging, spec, search = self._staging, self._spec, self.search
        present = [f for f in Fate if f != Fate.LEFT_OUT or spec.filtered == "present"]
        if spec.set:
            search.only(self._is_unmarked(search.stored))
        if name := staging.spec.parent_staging:
            search.within_staging(
                staging.parent_fields[0], layout_of(self._ctx).staging_tables[name]
            )
        elif spec.within:
            are_ours = spec.filtered == "present"
            fates = [fate for fate in Fate if fate != Fate.LEFT_OUT or not are_ours]
            search.within(
                staging.parent_fields,
                search.input.values(staging.parent_fields, fates, filtered=are_ours),
            )
        gone = search.find(counts, staging.parent_fields or owner, present)
        gone.refuse_beyond(spec.limit)
        return gone

    def mark(self, gone: Gone) -> int:
        staging, replaced = self._staging, self._replaced
        replaced.end_orphans()
        if not gone.count:
            return 0
        key = staging.key
        writer = ChangeWriter(self._ctx, key.base, key.column_names, key.scope, marks_absent=True)
        still = staging.identified(writer.table, gone.table, staging.key_in(gone.table))
        still.append(self._is_unmarked(writer.table))
        if not staging.base.is_view:
            writer.lock(*still)
        earlier = replaced.scratch(self._before_the_mark(gone))
        marked = writer.update(
            stamps_of(self._ctx, staging) | self._values, *still, expected=gone.count
        )
        replaced.add(earlier)
        return marked

    def _before_the_mark(self, gone: Gone) -> Query:
        """A row may have an entry already, if someone has taken a part of its mark off."""
        staging, stored, entries = (
            self._staging,
            self._staging.base_rows(),
            self._replaced.entries(),
        )
        rows = gone.table.join(stored, staging.is_row(stored, gone.table))
        if entries is not None:
            rows = rows.outerjoin(entries, staging.is_row(stored, entries))
        values: list[Expression] = [stored.c[column.name] for column in staging.identity]
        values += [
            self._replaced.earlier(entries, staging.base.column(n), stored.c[n])
            for n in self._values
        ]
        return sa.select(*numbered(values)).select_from(rows)

    def marked(self, column: ColumnInfo) -> Query | None:
        """A column of the rows that this or an earlier run has marked, and that still are."""
        if (entries := self._replaced.entries()) is None:
            return None
        table = self._staging.base_rows()
        rows = entries.join(table, self._staging.is_row(table, entries))
        return sa.select(table.c[column.name]).select_from(rows).where(~self._is_unmarked(table))
