"""Refuse `changes` and `partitions` where the result would not be that of a plain run."""

from collections.abc import Iterator

from airflow_dtu import names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.source import Source
from airflow_dtu.definition.staging import Staging
from airflow_dtu.definition.types import Kind
from airflow_dtu.errors import nearest


def check_scaling(job: Job) -> None:
    for name, source in job.sources.items():
        for key, problems in (("partitions", _of_partitions), ("changes", _of_changes)):
            if problem := next(problems(source), None):
                raise source.error(f"source {name}: {problem}", key)
    for name, staging in job.staging.items():
        if found := [*_of_staging(job, staging), *_of_rivals(job, name)]:
            key, problem = found[0]
            raise staging.error(f"staging {name}: {problem}", key)


def _unknown(source: Source, fields: list[str]) -> Iterator[str]:
    for field in fields:
        if not names.find(field, source.fields):
            yield f'there is no field "{field}".{nearest(field, source.fields)}'


def _of_partitions(source: Source) -> Iterator[str]:
    if source.partitions is None:
        return
    if source.fill:
        yield "a `fill` is one piece of SQL, and has no partitions."
    if source.partitions.by == "file" and not source.file:
        yield "partitions by file go with `file`."
    yield from _unknown(source, source.partitions.key)


def _of_changes(source: Source) -> Iterator[str]:
    if source.changes is None:
        return
    if source.fill:
        yield "`changes` goes with `file`, `query` or `python`."
    if source.partitions:
        yield "`changes` needs all the rows in one task. Remove it, or `partitions`."
    if not source.changes.watermark:
        return
    if not source.query:
        yield "a watermark goes with `query`. For files, write `changes: hash`."
    yield from _unknown(source, [source.changes.watermark])
    field = source.fields.get(names.find(source.changes.watermark, source.fields) or "")
    is_number = field and field.type.kind in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
    if is_number and "overlap" in source.changes.model_fields_set:
        yield "`overlap` goes with a watermark that is a time. For a number, set `full_every`."
    if source.unique_groups:
        yield _unseen("unique")


def _unseen(setting: str) -> str:
    return (
        f"`{setting}` must see every row, and a watermark reads only the newer ones. "
        "Remove it, or write `changes: hash`."
    )


def _of_staging(job: Job, staging: Staging) -> Iterator[tuple[str, str]]:
    changes = job.sources[staging.from_].changes if staging.from_ else None
    if changes is None:
        return
    if staging.handler:
        yield "handler", f"a handler must see every row, so {staging.from_} cannot have `changes`."
    if changes.watermark and staging.absent:
        yield "absent", _unseen("absent")
    if changes.watermark and staging.periods and staging.periods.complete:
        yield "periods", _unseen("complete")
    if changes.watermark and staging.duplicates in ("reject_all", "merge"):
        yield "duplicates", _unseen(f"duplicates: {staging.duplicates}")
    for label, field in staging.all_fields if changes.by == "hash" else ():
        if field.write == "always" and field.reads_clock:
            yield (
                "fields",
                f"the rule of {label} reads the clock, so a row that `changes: hash` skips would "
                "keep an old result. Remove `changes`, or give it `write: on_change`.",
            )
        if field.write == "always" and field.names_run:
            yield (
                "fields",
                f"{label} gets a new value in every row on every run, so `changes: hash` could "
                "skip none. Give it `write: on_change`.",
            )


def _overwritten(staging: Staging) -> set[tuple[str, str]]:
    """The columns that it sets in rows that exist, each with its table."""
    own = {n: f for n, f in staging.active_fields.items() if n not in staging.key_fields}
    others = {table: part.fields for table, part in staging.one_to_one.items()}
    tables = {staging.table: own} | others
    columns = [
        (t, n) for t, fields in tables.items() for n, f in fields.items() if f.write == "always"
    ]
    columns += [(staging.table, name) for name in staging.absent.set] if staging.absent else []
    return {(table.casefold(), column.casefold()) for table, column in columns}


def _of_rivals(job: Job, name: str) -> Iterator[tuple[str, str]]:
    """A row that one of them skips would keep what the other has written."""
    staging = job.staging[name]
    if not (staging.from_ and job.sources[staging.from_].changes):
        return
    for other_name, other in job.staging.items():
        is_apart = staging.scope and other.scope and staging.scope != other.scope
        if other_name == name or not other.is_filled or is_apart:
            continue
        for table, column in sorted(_overwritten(staging) & _overwritten(other)):
            yield (
                "from",
                f"staging {other_name} writes {table}.{column} too, which a row that "
                f"{staging.from_} skips would not set right. Give each its own `scope`, or "
                "remove `changes`.",
            )
