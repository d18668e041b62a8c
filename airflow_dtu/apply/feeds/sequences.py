"""`operation.sequence`: the number of the last change that was applied, for each key."""

import sqlalchemy as sa

from airflow_dtu.database.expressions import ONE, Expression, Query, number
from airflow_dtu.definition.types import Kind
from airflow_dtu.journal.history import mirror_name
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.steps.context import StepContext


class Sequences:
    """Keeps the numbers in a table of the feed's own, by a hash of the key, and after a delete.

    A key has up to two entries, so that the earlier one holds again once a run is undone.
    """

    def __init__(self, ctx: StepContext, staging: StagingTable) -> None:
        self._ctx, self._database, self._staging = ctx, ctx.database, staging
        types = ctx.database.types
        feed = [ctx.job.job.casefold(), ctx.settings.milestone, staging.name]
        described = [*feed, staging.base.name, staging.key.column_names]
        shape = {"KeyHash": types.varchar(64), "Number": types.bigint, "RunID": types.bigint}
        name = mirror_name("tzDTUSequence", staging.base, described)
        self._table = ctx.database.tables.describe(name, shape)

    def _exists(self) -> bool:
        return self._database.catalogue.find([self._table.name]) is not None

    @property
    def _hash(self) -> Expression:
        """Of a staged row's key. Texts that the database takes for equal mostly have the same."""
        staging, expressions = self._staging, self._database.expressions
        texts = []
        pairs = zip(staging.key.leaves, staging.staged(*staging.key_fields), strict=True)
        for leaf, value in pairs:
            text = expressions.as_text(value, leaf.column.type)
            is_loose = leaf.match == "ignore_case" or not (
                leaf.match or leaf.column.compares_exactly
            )
            is_text = leaf.column.type.kind == Kind.TEXT
            texts.append(expressions.lower(text) if is_loose and is_text else text)
        return expressions.checksum(expressions.joined(texts))

    def _of_rows(self, *where: Expression) -> sa.Table:
        work, types = self._staging.work, self._database.types
        shape = {"Id": types.row_key, "KeyHash": types.varchar(64), "Number": types.bigint}
        rows = sa.select(work.id, self._hash, self._staging.sequence).where(work.is_good, *where)
        return self._database.scratch.fill(shape, rows, ["KeyHash"])

    def outdated(self) -> Query | None:
        """The DTUID of each row that is not newer than a change which has been applied."""
        if not self._exists() or self._ctx.request.full:
            return None
        own, known = self._of_rows().c, self._table.c
        is_known = sa.exists().where(known.KeyHash == own.KeyHash, known.Number >= own.Number)
        return sa.select(own.Id).where(is_known)

    def remember(self, *applied: Expression) -> None:
        database, table = self._database, self._table
        if not self._exists():
            database.tables.create(table)
            database.tables.index(table, ["KeyHash"])
        elif self._ctx.request.full:
            database.write(sa.delete(table))
        own, later = self._of_rows(*applied).c, table.alias()
        is_replaced = sa.select(ONE).where(
            later.c.KeyHash == table.c.KeyHash, later.c.Number > table.c.Number
        )
        again = table.c.KeyHash.in_(sa.select(own.KeyHash))
        database.write(sa.delete(table).where(again, is_replaced.correlate(table).exists()))
        rows = sa.select(own.KeyHash, own.Number, number(self._ctx.run_id))
        database.write(sa.insert(table).from_select(table.c.keys(), rows))

    def undo(self) -> None:
        if self._exists():
            is_own = self._table.c.RunID == number(self._ctx.run_id)
            self._database.write(sa.delete(self._table).where(is_own))


def undo_sequences(ctx: StepContext) -> None:
    """So that the changes of an undone run load again if they are sent again."""
    for name, spec in ctx.job.staging.items():
        if spec.operation and spec.operation.sequence:
            Sequences(ctx, layout_of(ctx).staging_tables[name]).undo()
