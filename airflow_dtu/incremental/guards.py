"""The steps that would do harm beside `changes`, as they count on every row being loaded."""

from collections.abc import Iterable

from airflow_dtu.database.sql import lexer
from airflow_dtu.definition.steps import ApplySpec, ValidateSpec
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step


def _captured(ctx: StepContext) -> list[str]:
    return [name for name, source in ctx.job.sources.items() if source.changes]


def refuse_sql_on_changes(ctx: StepContext, step: Step) -> None:
    """SQL that takes a work table for the whole input, as NOT IN does."""
    if not _captured(ctx) or ctx.datasource(step.reads_from) is not ctx.database:
        return
    reached, layout = ctx.database.catalogue.dependencies_of(step.tables_named(ctx)), layout_of(ctx)
    advice = "Remove `changes`"
    if isinstance(step.spec, ValidateSpec):
        advice += ", or give the validation a `where` that looks at one staged row at a time"
    for source in _captured(ctx):
        staged = (staging.work for staging in layout.fed_by(source))
        for work in filter(None, (layout.untyped.get(source), layout.typed[source], *staged)):
            if work.name.casefold() in reached:
                raise ctx.job.sources[source].error(
                    f"source {source}: with `changes`, {work.name} holds only the changed rows, "
                    f"but the SQL of {step.id} reads it. {advice}.",
                    "changes",
                )


def refuse_writes_before_apply(ctx: StepContext, parts: Iterable[Step]) -> None:
    """What a step resets or deletes, the apply would not bring back. `parts` are in order."""
    if not _captured(ctx):
        return
    writers: dict[str, str] = {}
    for part in parts:
        if not isinstance(part.spec, ApplySpec):
            writers = dict.fromkeys(_may_write(ctx, part), part.id) | writers
            continue
        staging = ctx.job.staging[part.spec.apply]
        for table in (
            (staging.table, *staging.one_to_one) if staging.from_ in _captured(ctx) else ()
        ):
            if writer := writers.get(lexer.bare_name(table)):
                raise ctx.job.sources[staging.from_ or ""].error(
                    f"source {staging.from_}: {writer} may change {table} before the apply, which "
                    "with `changes` writes only the changed rows. Move that step behind the "
                    "apply, or remove `changes`.",
                    "changes",
                )


def _may_write(ctx: StepContext, step: Step) -> set[str]:
    known = {
        lexer.bare_name(table) for at, table in step.writes() if ctx.datasource(at) is ctx.database
    }
    if step.is_opaque and ctx.datasource(step.reads_from) is ctx.database:
        return known | ctx.database.catalogue.dependencies_of(step.names_used(ctx))
    return known
