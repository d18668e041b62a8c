"""Chooses which copies of its rows a run needs.

The user's SQL may read the untyped and the typed tables. Where there is none, a good row is stored
once, and a table that lacks rows does not have the name that the manual gives it.
"""

from collections.abc import Iterator

from airflow_dtu import names
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.start_time import StartTime
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.model import Scalar
from airflow_dtu.errors import StepError
from airflow_dtu.staging.layout import Storage, layout_of
from airflow_dtu.staging.model import StagedInput, StagingTable
from airflow_dtu.staging.source_values import staged_value
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import names_in

_WITHOUT_SQL = ("apply", "transaction", "group")


def _lean_tables(job: Job) -> list[str]:
    named = work_names.as_sent_table, work_names.rejects_table
    return [table(source) for source in job.sources for table in named]


def _has_sql(job: Job) -> bool:
    """Whether the user's SQL runs on the work tables, or may."""
    return bool(
        job.views
        or job.datasets
        or any(step.kind not in _WITHOUT_SQL for step in job.all_steps())
        or any(source.fill for source in job.sources.values())
        or any(s.fill or s.where or s.rules or s.has_own_handler for s in job.staging.values())
    )


def _other_words(ctx: StepContext) -> Iterator[str]:
    """Those of the SQL that is not meant for the work tables, but could name one."""
    job = ctx.job
    for source in job.sources.values():
        yield from (n for sql in source.queries for n in names_in(ctx, sql, source.datasource))
    yield from (name for staging in job.staging.values() for name in names_in(ctx, staging.scope))
    yield from lexer.words(" ".join(each.table or "" for each in job.value_maps.values()))


def _is_looked_at(ctx: StepContext) -> bool:
    """Whether the job or the run says that someone may read or mend the tables by hand."""
    job = ctx.job
    pauses = ctx.request.breakpoints or any(step.breakpoint for step in job.all_steps())
    return bool(job.full_work_tables or job.archive_runs or pauses)


def _may_be_lean(ctx: StepContext) -> bool:
    job, own = ctx.job, work_names.work_tables(ctx.job)
    if _is_looked_at(ctx) or _has_sql(job) or not job.staging:
        return False
    is_taken = names.repeated([*own, *_lean_tables(job)])
    return not is_taken and set(map(str.casefold, own)).isdisjoint(_other_words(ctx))


def _has_readers(ctx: StepContext) -> bool:
    """Whether a view, a routine or a trigger in the database names one of the work tables."""
    own = set(map(str.casefold, work_names.work_tables(ctx.job)))
    return any(own & lexer.words(sql) for sql in ctx.database.catalogue.definitions_with("tdtu"))


def _may_be_edited(ctx: StepContext, given: Scalar | None) -> bool:
    """A fill takes the variables as they are when it runs, which may be long after the import."""
    return (
        given is not None
        and "{{" in str(given)
        and not isinstance(ctx.variables.constant(given), StartTime)
    )


def _is_copied(ctx: StepContext, staging: StagingTable, item: StagedInput) -> bool:
    """Whether an input is a constant, or a source's field that needs no SQL on its way."""
    origin, typed = item.origin, layout_of(ctx).typed[staging.spec.from_ or ""]
    if _may_be_edited(ctx, origin.constant) or _may_be_edited(ctx, origin.default):
        return False
    if origin.xref or not origin.source_field:
        return not origin.xref
    field, value = origin.source_field, typed.table.c[origin.source_field]
    source = staging.spec.from_ or ""
    if origin.default is not None and ctx.job.sources[source].fields[field].optional:
        return False  # an apply takes the default out again, and only a fill puts it back
    own, staged = (
        sql.partition(" COLLATE ")[0] for sql in (typed.shape[field], staging.work.shape[item.name])
    )
    is_local = not layout_of(ctx).zonings[source][field].holds_instants
    return (
        own == staged
        and staged_value(ctx, staging, item, typed, fits=True) is value
        and not (
            is_local and ctx.database.expressions.instants(value, item.staging_type, item.column)
        )
    )


def _may_be_direct(ctx: StepContext, name: str) -> bool:
    """The other sources' typed rows are compared with each other, or are staged again."""
    source, fed = ctx.job.sources[name], layout_of(ctx).fed_by(name)
    if source.changes or source.partitions or source.unique_groups or not fed:
        return False
    return not any(staging.takes_last(ctx) for staging in fed) and all(
        _is_copied(ctx, staging, item)
        for staging in fed
        for field in staging.staged_fields
        for item in field.inputs
    )


def settle_storage(ctx: StepContext) -> None:
    """For the whole run. Drops the tables that it does without, so that nobody reads stale rows."""
    storage, sources = Storage(), list(ctx.job.sources)
    if _may_be_lean(ctx) and not _has_readers(ctx):
        storage = Storage(sources, [name for name in sources if _may_be_direct(ctx, name)])
    if not (storage.lean or layout_of(ctx).storage.lean):
        return
    storage.note(ctx)
    ctx.forget_cached()
    needed = [work.name for work in layout_of(ctx).work_tables]
    for name in (*work_names.work_tables(ctx.job), *_lean_tables(ctx.job)):
        if not names.find(name, needed):
            ctx.work_log.remove_own(name)


def require_storage(ctx: StepContext) -> None:
    """Refuse to go on after an edit that needs the rows which the run has done without."""
    storage = layout_of(ctx).storage if ctx.job.staging else Storage()
    if storage.lean and not (
        _may_be_lean(ctx) and all(_may_be_direct(ctx, name) for name in storage.direct)
    ):
        raise StepError(
            "the job has changed, and now needs its rows in all work tables. Run again from build."
        )
