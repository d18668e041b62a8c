"""Completes and checks the change feeds of a job: `operation`, `changes: log` and `queue_in`."""

from collections.abc import Iterator

from airflow_dtu import names
from airflow_dtu.definition.job import Job, OnEvents
from airflow_dtu.definition.operation import LOG_ACTION, Operation
from airflow_dtu.definition.source import Source, SourceField
from airflow_dtu.definition.staging import Staging
from airflow_dtu.definition.types import Kind
from airflow_dtu.errors import nearest


def complete_logs(job: Job) -> None:
    """Make each log a feed like any other: it gets a field with the action, and NULL clears."""
    logs = [name for name, source in job.sources.items() if source.reads_log]
    for name in logs:
        source = job.sources[name]
        trims = source.trim and "trim" in source.model_fields_set  # or two keys could become one
        fields = source.fields | {LOG_ACTION: SourceField()}
        job.sources[name] = source.model_copy(update={"fields": fields, "trim": trims})
    for name, staging in job.staging.items():
        if staging.from_ not in logs:
            continue
        given = staging.operation or Operation()
        if given.from_ not in (None, LOG_ACTION) or given.model_fields_set - {"from_", "limit"}:
            message = (
                f"staging {name}: the log gives the actions, so `operation` takes only `limit`."
            )
            raise staging.error(message, "operation")
        own = {
            "operation": given.model_copy(update={"from_": LOG_ACTION}),
            "null_overwrite": staging.null_overwrite is not False,
        }
        job.staging[name] = staging.model_copy(update=own)


def check_feeds(job: Job) -> None:
    for name, staging in job.staging.items():
        source = job.sources.get(staging.from_ or "")
        if problem := next(_of_staging(staging, source), None):
            raise staging.error(f"staging {name}: {problem}", "operation")
    for name, source in job.sources.items():
        fed = sum(staging.from_ == name for staging in job.staging.values())
        if source.reads_log and fed > 1:
            raise source.error(
                f"source {name}: a log has one position, so it serves one staging table. Give "
                "each its own source, or use `one_to_one` or `auto_add`."
            )
        if (source.reads_log or source.queue_in) and not fed:
            raise source.error(f"source {name}: no staging table has it as its `from`.")
        if source.queue_in and source.datasource in (None, job.own_datasource):
            message = f"source {name}: name the broker's connection in `datasource`."
            raise source.error(message, "queue_in")
    queues = [name for name, source in job.sources.items() if source.queue_in]
    for name in job.schedule.watch if isinstance(job.schedule, OnEvents) else ():
        job.require("source with `queue_in`", name, queues, "schedule")


def _of_staging(staging: Staging, source: Source | None) -> Iterator[str]:
    operation = staging.operation
    if source and source.queue_in and not (operation and operation.sequence):
        yield "a message may come twice or late, so write `operation: {from: ..., sequence: ...}`."
    if operation is None:
        return
    if source is None:
        yield "`operation` needs `from`."
        return
    yield from _exclusions(staging, source)
    if operation.from_ is None:
        yield "`operation` needs the field with the action, as `from`."
    for name in filter(None, (operation.from_, operation.sequence)):
        if not (found := names.find(name, source.fields)):
            yield f'source {staging.from_} has no field "{name}".{nearest(name, source.fields)}'
        elif source.fields[found].type.kind not in (Kind.TEXT, Kind.INTEGER):
            yield f"`operation` reads {found}, so give it the type text or integer."


def _exclusions(staging: Staging, source: Source) -> Iterator[str]:
    feed = "`changes: log`" if source.reads_log else "`operation`"
    for other in ("handler", "periods", "duplicates"):
        if getattr(staging, other):
            yield f"{feed} and `{other}` do not go together."
    if staging.former_key:
        yield f"{feed} takes no `former_key`: a feed changes a key by `operation.before`."
    if staging.mode == "insert":
        yield f"{feed} changes stored rows, so it takes no `mode: insert`."
    if staging.absent and not (source.reads_log and staging.absent.delete):
        yield "a feed has only the changed rows. Only a log takes `absent`, with `delete: true`."
    if source.compares_hashes:
        yield "`changes: hash` would skip an action that comes again. Remove it."
    if source.unique_groups and (source.reads_log or source.queue_in):
        yield "`unique` would reject the second change of a row. Remove it from the source."
