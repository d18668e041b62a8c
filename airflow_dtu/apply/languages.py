"""Tables that hold a row for each language."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from airflow_dtu.apply.writer import ChangeWriter
from airflow_dtu.database.catalogue import Generated
from airflow_dtu.database.expressions import Expression, Query, number
from airflow_dtu.journal.runs import Runs
from airflow_dtu.staging.keys import BusinessKey
from airflow_dtu.steps.context import StepContext


def lock_key_inserts(ctx: StepContext, key: BusinessKey) -> None:
    """Wait for other runs' inserts, where no index would notice the same key or ID coming twice."""
    if not key.is_unique or key.shared_id:
        ctx.database.lock_inserts(key.base)


def insert_rows(
    ctx: StepContext,
    writer: ChangeWriter,
    key: BusinessKey,
    values: Mapping[str, Expression],
    rows: Query,
    line: Expression,
    order: Sequence[Expression],
    expected: int | None = None,
    part_by: Expression | None = None,
) -> int:
    """Insert in the order of the input. A key that exists in another language keeps its ID."""
    shared = key.shared_id
    given = [values[name] for name in key.column_names]
    lines = rows.with_only_columns(*given, line, maintain_column_froms=True)
    if shared is None or shared.name in values:
        ordered = rows.with_only_columns(*values.values(), maintain_column_froms=True).order_by(
            *order
        )
        return writer.insert(list(values), ordered, expected, lines, part_by)
    table = ctx.database.tables.of(key.base).alias()
    same = [table.c[part.column.name] == values[part.column.name] for part in key.parts]
    own, language = ctx.database.tables.of(key.base).alias(), key.language
    assert language
    is_translated = (
        sa.exists()
        .where(
            own.c[shared.name] == table.c[shared.name],
            own.c[language.column.name] == number(language.own),
        )
        .correlate(table)
    )
    known = (
        sa.select(sa.func.min(table.c[shared.name])).where(*same, ~is_translated).scalar_subquery()
    )
    columns = [*values, shared.name]

    def select(*id_: Expression) -> Query:
        return rows.with_only_columns(*values.values(), *id_, maintain_column_froms=True).order_by(
            *order
        )

    # New keys go first: they then count as translated, and so stay unknown.
    if shared.generated == Generated.NO:
        highest = ctx.database.scalar(sa.select(sa.func.max(writer.table.c[shared.name]))) or 0
        next_id = number(max(highest, 0)) + sa.func.row_number().over(order_by=order)
        inserted = writer.insert(columns, select(next_id).where(known.is_(None)), lines=lines)
    else:
        inserted = writer.insert(list(values), select().where(known.is_(None)), lines=lines)
    return inserted + writer.insert(columns, select(known).where(known.is_not(None)), lines=lines)


def earlier_language(ctx: StepContext) -> int | None:
    """The language that the job's last import wrote in, if that is another one than today's."""
    earlier = Runs(ctx.journal, ctx.job).all(Milestone=ctx.settings.milestone)
    last = next((row.Language for row in earlier if row.Language is not None), None)
    return last if last != ctx.job.language else None
