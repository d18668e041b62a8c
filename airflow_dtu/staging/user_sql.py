"""Runs a step's SQL on the work tables: it sees only good rows, and its changes are counted."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from airflow_dtu.database.expressions import Expression
from airflow_dtu.database.sql import lexer
from airflow_dtu.definition import work_names
from airflow_dtu.errors import StepError
from airflow_dtu.journal.schema import SOURCE_AUDIT, STAGING_AUDIT
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagedField, StagingTable, WorkTable
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step

_FLAGS = {name.casefold() for name in (work_names.IS_GARBAGE, *work_names.FLAG_TEXTS)}


def names_reached(ctx: StepContext, step: Step) -> set[str]:
    if not work_names.work_tables(ctx.job):
        return set()
    return step.names_read(ctx) - {name.casefold() for name in step.fills}


def tables_read(ctx: StepContext, step: Step) -> list[WorkTable]:
    reached = names_reached(ctx, step)
    if not reached:
        return []
    return [work for work in layout_of(ctx).work_tables if work.name.casefold() in reached]


def verify(ctx: StepContext, work: WorkTable) -> None:
    if not ctx.work_log.has_shape(work.name, work.shape):
        raise StepError(
            f"the job or the base table has changed since {work.name} was built. "
            "Run again from build."
        )
    is_loaded = ctx.work_log.rows_held(work.name) is not None
    filler = layout_of(ctx).loader_of(work.filler) if is_loaded else work.filler
    ctx.work_log.verify(work.name, work.table, filler)


def run_user_sql(ctx: StepContext, step: Step) -> int:
    """For a step whose SQL may read lookups' IDs, set garbage flags, and add or delete rows."""
    read = tables_read(ctx, step) if step.runs_user_sql else []
    rows = _run_on(ctx, step, read) if read else step.run(ctx)
    is_kept = ctx.datasource(step.reads_from) in (ctx.database, ctx.written_elsewhere)
    if is_kept and step.may_write_unseen(ctx):
        ctx.changed_unseen(step.id)
    return rows


def _run_on(ctx: StepContext, step: Step, read: list[WorkTable]) -> int:
    layout, reached = layout_of(ctx), names_reached(ctx, step)
    for staging in layout.staging_tables.values():
        for field in staging.staged_fields:
            if field.lookup and staging.work in read and field.staged_name.casefold() in reached:
                store_lookup(ctx, staging, field)
    with only_good_rows(ctx, set() if _knows_rejects(ctx, step, reached) else reached):
        rows = step.run(ctx)
    applied = {a.Staging for a in ctx.journal.select(STAGING_AUDIT, RunID=ctx.run_id, Applied=1)}
    waiting = [
        m.work for m in layout.staging_tables.values() if m.name not in applied | ctx.stats.applied
    ]
    for source, typed in layout.typed.items():
        if typed in read:
            _follow_typed(ctx, source, typed, waiting)
    for work in read:
        if work in waiting:
            RowFlags(ctx, work).take_from_user()
        ctx.work_log.record(work.name, ctx.database.count(work.table))
    return rows


def _knows_rejects(ctx: StepContext, step: Step, reached: set[str]) -> bool:
    """Whether the SQL names a flag. PostgreSQL spells out a view's `*`, which does not count."""
    if _FLAGS.isdisjoint(reached):
        return False
    if not _FLAGS.isdisjoint(step.names_used(ctx)):
        return True
    definitions = ctx.database.catalogue.definitions()
    for sql in (definitions[name] for name in reached & definitions.keys()):
        tokens = [t for t in lexer.without_qualifiers(ctx.database.tokens(sql)) if t.is_code]
        code = ["", *(lexer.unquote(token).casefold() for token in tokens), ""]
        uses = [(code[p - 1], word, code[p + 1]) for p, word in enumerate(code) if word in _FLAGS]
        listed = [word for before, word, after in uses if before == "," and after in (",", "from")]
        if len(uses) > len(listed) or set() < set(listed) < _FLAGS:
            return True
    return False


def store_lookup(ctx: StepContext, staging: StagingTable, field: StagedField) -> None:
    """Only on demand: an apply joins its lookups, which is far cheaper than an update."""
    assert field.lookup
    work = staging.work
    joined, found = field.lookup.join(work.table, staging.staged(field))
    matches = sa.func.count().over(partition_by=work.id).label("matches")
    rows = (
        sa.select(work.id.label("id"), found.label("found"), matches).select_from(joined).subquery()
    )
    value: Expression = sa.case((rows.c.matches == 1, rows.c.found))
    ctx.database.write(
        ctx.database.dml.update_from(work.table, {field.staged_name: value}, work.id == rows.c.id)
    )


def _follow_typed(
    ctx: StepContext, source: str, typed: WorkTable, waiting: list[WorkTable]
) -> None:
    """A row that is flagged after it was staged must not load either."""
    database = ctx.database
    if database.count(typed.table, typed.row.is_(None)):
        raise StepError(f"the SQL adds rows to {typed.name}. Read them as a source with `fill`.")
    if RowFlags(ctx, typed).take_from_user() is None:
        return
    rejected = {"Rejected": database.count(typed.table, ~typed.is_good)}
    ctx.journal.update(SOURCE_AUDIT, rejected, RunID=ctx.run_id, Source=source)
    for work in waiting:
        both = work.table.join(typed.table, work.row == typed.row)
        RowFlags(ctx, work).record(
            [Fault(~typed.is_good, f"is rejected in {typed.name}", rows=both)]
        )


def _set_aside(_: StepContext) -> dict[str, sa.Table]:
    return {}


def hidden_rejects(ctx: StepContext) -> dict[str, sa.Table]:
    """By typed table in folded case, the rejected rows that the running step is not shown."""
    return ctx.cached(_set_aside)


@contextmanager
def only_good_rows(ctx: StepContext, names: set[str]) -> Iterator[None]:
    """The rejected rows wait in scratch tables, and return in the same transaction."""
    database, aside = ctx.database, []
    reached = database.catalogue.dependencies_of(names)
    for typed in layout_of(ctx).typed.values():
        if typed.name.casefold() in reached and database.count(typed.table, ~typed.is_good):
            # Two steps side by side would each put the same rows back.
            database.lock_inserts(database.catalogue.table([typed.table.name]))
            columns = [name for name in typed.shape if name != work_names.ID]
            scratch = database.scratch.create({name: typed.shape[name] for name in columns})
            bad = sa.select(*(typed.table.c[name] for name in columns)).where(~typed.is_good)
            database.write(sa.insert(scratch).from_select(columns, bad))
            database.write(sa.delete(typed.table).where(~typed.is_good))
            hidden_rejects(ctx)[typed.name.casefold()] = scratch
            aside.append(sa.insert(typed.table).from_select(columns, sa.select(scratch)))
    yield
    hidden_rejects(ctx).clear()
    for statement in aside:
        database.write(statement)
