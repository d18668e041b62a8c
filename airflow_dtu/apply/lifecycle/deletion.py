"""Deletes base rows with their 1:1 rows, but for those that other rows refer to."""

import sqlalchemy as sa

from airflow_dtu.apply.lifecycle.missing_rows import Gone
from airflow_dtu.apply.writer import ChangeWriter
from airflow_dtu.database.expressions import Expression
from airflow_dtu.definition.types import TEXT
from airflow_dtu.journal.findings import WARNING
from airflow_dtu.staging.model import StagingTable, labels
from airflow_dtu.staging.references import Reference, references_to
from airflow_dtu.steps.context import StepContext


class Deletion:
    """Deletes the rows that are gone from the input. Nothing cascades."""

    def __init__(self, ctx: StepContext, gone: Gone, cause: str) -> None:
        self._ctx = ctx
        self._database = ctx.database
        self._gone = gone
        self._staging = gone.staging
        self._cause = cause
        self._parts = {part.base.path: part for part in (*gone.staging.one_to_one, gone.staging)}
        self.goes: Expression = gone.table.c.DTUStays.is_(None)

    def _belongs(
        self, part: StagingTable, stored: sa.FromClause, gone: sa.FromClause
    ) -> Expression:
        """Joins the rows of the base table, or of a 1:1 table, to those that are gone."""
        staging = self._staging
        if part is staging:
            return staging.is_row(stored, gone)
        index = [column.name for column in staging.identity].index(staging.key.id_columns[0])
        return stored.c[part.key_fields[0].name] == gone.c[f"DTUOld{index}"]

    def spare_referred(self) -> None:
        """Lock the rows, and note why some must stay. Those that they refer to then stay too."""
        staging, table = self._staging, self._database.tables.of(self._staging.base)
        self._database.write(sa.update(self._gone.table).values(DTUStays=None).where(~self.goes))
        rows = self._gone.table.join(table, staging.is_row(table, self._gone.table))
        self._database.dml.lock_rows(sa.select().select_from(rows), table, for_delete=True)
        links = {(p.base.path, p.key_fields[0].name) for p in staging.one_to_one}
        references = [
            each
            for each in references_to(self._ctx, [part.base for part in self._parts.values()])
            if (each.child.path, each.child.column(each.columns[0]).name) not in links
        ]
        while sum(map(self._spare, references)):
            references = [each for each in references if each.child.path in self._parts]

    def _spare(self, reference: Reference) -> int:
        database, part, table = self._database, self._parts[reference.parent], self._gone.table
        gone, other = table.alias(), table.alias()
        parent, child = (database.tables.of(each).alias() for each in (part.base, reference.child))
        refers = [
            child.c[reference.child.column(own).name] == parent.c[part.base.column(referred).name]
            for own, referred in zip(reference.columns, reference.parent_columns, strict=True)
        ]
        rows = gone.join(parent, self._belongs(part, parent, gone)).join(child, sa.and_(*refers))
        remains = []
        if owner := self._parts.get(reference.child.path):  # rows that go together
            goes_too = sa.and_(self._belongs(owner, child, other), other.c.DTUStays.is_(None))
            rows, remains = rows.outerjoin(other, goes_too), [other.c.DTUGone.is_(None)]
        held = sa.select(gone.c.DTUGone).select_from(rows).where(*remains)
        reason = f"{reference} refers to it"
        noted = sa.update(table).values(DTUStays=database.expressions.constant(reason, TEXT))
        return database.write(noted.where(self.goes, table.c.DTUGone.in_(held)))

    def run(self) -> int:
        """Call `spare_referred` first. Gives the rows deleted from the base table itself."""
        self._warn_of_staying()
        return self.delete()

    def delete(self) -> int:
        """The same without a warning for those that stay."""
        deleted = 0
        if self._database.count(self._gone.table, self.goes):
            for part in self._parts.values():
                deleted = self._delete(part)
            self._ctx.stats.notes.append(
                f"{deleted:,} row(s) of {self._staging.base.name} are deleted"
            )
        return deleted

    def _delete(self, part: StagingTable) -> int:
        ctx, gone = self._ctx, self._gone
        writer = ChangeWriter(ctx, part.base, part.key.column_names, part.key.scope)
        own = [self._belongs(part, writer.table, gone.table)]
        if part is self._staging:
            own = part.identified(writer.table, gone.table, part.key_in(gone.table))
        is_gone = sa.exists().where(*own, self.goes).correlate(writer.table)
        expected = self._database.count(gone.table, self.goes) if part is self._staging else None
        deleted = writer.delete(is_gone, expected=expected)
        ctx.audit(part.base.name, self._cause, deleted=deleted)
        return deleted

    def _warn_of_staying(self) -> None:
        staging, table, findings = self._staging, self._gone.table, self._ctx.findings
        if not self._database.count(table, ~self.goes):
            return
        columns = {
            "Severity": WARNING,
            "WorkTable": staging.work.name,
            "Field": labels(staging.key_fields),
            "Value": staging.key.shown(self._gone.leaves),
            "Reason": self._database.expressions.concat(
                f"is not in the input, but stays in {staging.base.name}: ", table.c.DTUStays
            ),
        }
        batch = findings.next_batch()
        findings.insert(batch, columns, sa.select().select_from(table).where(~self.goes))
        findings.spool(batch)
