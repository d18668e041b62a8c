"""A source that several tasks read side by side, into the same work tables.

`split_X` settles the partitions, `read_X[n]` reads one, and `import_X` brings them together. All
that needs every row, from duplicates on, happens after that.
"""

import json
from datetime import datetime
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database.expressions import ZERO, Expression, number
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.scaling import MOST_PARTITIONS
from airflow_dtu.definition.types import FieldType
from airflow_dtu.errors import InputError, StepError
from airflow_dtu.extract.inbox import Inbox
from airflow_dtu.extract.source_step import SourceStep
from airflow_dtu.journal.schema import FILE, PARTITION
from airflow_dtu.journal.steps import State, StepLog, partition_id
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import WorkTable
from airflow_dtu.staging.partition_bounds import bounds_of, is_in_partition
from airflow_dtu.staging.rejects import keep_rejected_rows
from airflow_dtu.steps.context import StepContext

if TYPE_CHECKING:
    from airflow_dtu.staging.loader import SourceLoader


class _Partitioned(SourceStep):
    """What a source's split and its partitions have in common."""

    def __init__(self, job: Job, name: str) -> None:
        super().__init__(job, name)
        assert self.source.partitions
        self.how = self.source.partitions
        self.split_id, self.readers = f"split_{name}", f"read_{name}"
        self.key = [names.find(field, self.source.fields) or field for field in self.how.key]
        self.count = self.how.size

    def may_write_unseen(self, ctx: StepContext) -> bool:
        return False  # the import answers for its partitions

    def tables(self, ctx: StepContext) -> list[WorkTable]:
        layout = layout_of(ctx)
        return [(layout.untyped | layout.as_sent)[self.name], layout.typed[self.name]]

    def _bounds(self, type_: FieldType) -> list[Any]:
        try:
            return bounds_of(self.how, type_)
        except ValueError as error:
            raise self._mistake(str(error), "partitions") from None

    def _is_filtered_at_source(self, ctx: StepContext) -> bool:
        """Otherwise each partition reads all rows, and keeps its own."""
        if self.how.by in ("file", "query") or not self.source.query:
            return False
        query, database = self._query(ctx), ctx.datasource(self.source.datasource)
        if query.is_ordered or not query.is_select:
            return False
        can_hash = self.how.by == "hash" and database.expressions.bucket([ZERO], 1) is not None
        if query.is_limited or not (can_hash or self.how.by == "range"):
            raise self._mistake(
                f"for partitions by {self.how.by}, this query needs an ORDER BY, so that each of "
                "them sees the rows in the same order.",
                "partitions",
            )
        return True


class Split(_Partitioned):
    """The step that decides a source's partitions. It counts each of them as a row."""

    runs_user_sql = False

    def __init__(self, job: Job, name: str) -> None:
        super().__init__(job, name)
        self.id = self.split_id
        self.label = f"split {name} into partitions by {self.how.by}"
        files = [entry.path for entry in self.source.file]
        self.definition = json.dumps([self.how.by, self.count, files, self.source.files])

    def waits_until(self, ctx: StepContext) -> datetime | None:
        return self._waits_until(ctx)

    def run(self, ctx: StepContext) -> int:
        steps = StepLog(ctx.journal, ctx.run_id)
        self.forget(steps)
        if self.name in ctx.files or self._is_left_out(ctx):
            return 0
        self.check(ctx)
        for work in self.tables(ctx):
            ctx.database.tables.empty(work.table)
            ctx.database.tables.share(work.table)
        shares, position = self._files(ctx), steps.read()[self.id].Place
        for own, files in enumerate(shares):
            ctx.findings.add(PARTITION, Place=own, Files=json.dumps(files))
        steps.add({partition_id(self.readers, own): position for own in range(len(shares))})
        ctx.stats.notes.append("each stands for a partition")
        return len(shares)

    def forget(self, steps: StepLog) -> None:
        for row in steps.partitions(self.readers):
            steps.remove(row.StepID)

    def _files(self, ctx: StepContext) -> list[dict[int, str]]:
        """For each partition, the files that it reads, by their numbers."""
        found = Inbox(ctx, self.name).files() if self.source.file else []
        files = dict(enumerate(_within_job(ctx, file.label) for file in found))
        if self.how.by != "file":
            return [files] * self.count
        count = min(len(files), self.how.count or MOST_PARTITIONS)
        return [{n: path for n, path in files.items() if n % count == own} for own in range(count)]

    def check(self, ctx: StepContext) -> list[str]:
        self._is_filtered_at_source(ctx)
        if self.how.bounds:
            self._bounds(layout_of(ctx).types[self.name][self.key[0]])
        return []

    def names_used(self, ctx: StepContext) -> set[str]:
        return set()


class ReadPartition(_Partitioned):
    """The step that reads one partition of a source."""

    runs_user_sql = False

    def __init__(self, job: Job, name: str, own: int) -> None:
        super().__init__(job, name)
        self.number = own
        self.id = partition_id(self.readers, own)
        self.label = f"read a partition of {name}"
        self.needs = [self.split_id]
        meaning = self.source.meaning
        if self.how.queries:  # mending one query leaves the other partitions as they are
            meaning["partitions"] = meaning["partitions"]["queries"][own : own + 1]
        self.definition = json.dumps([self.first_row, meaning])

    def run(self, ctx: StepContext) -> int:
        from airflow_dtu.staging.loader import SourceLoader

        for work in self.tables(ctx) if ctx.attempt > 1 else ():
            is_own = work.table.c[work_names.PARTITION] == number(self.number)
            ctx.database.write(sa.delete(work.table).where(is_own))
        is_filtered = self._is_filtered_at_source(ctx)
        reads_all = not is_filtered and self.how.by not in ("file", "query")
        with SourceLoader(ctx, self.name, holds_back=reads_all, partition=self.number) as loader:
            if self.source.file:
                self._read_files(ctx, loader)
            elif self.source.python:
                loader.read_function(self.source.python)
            elif is_filtered:
                self._read_filtered(ctx, loader)
            else:
                position = self.number if self.how.queries else 0
                loader.read_query(
                    self._query_label(position), self._query(ctx, position).whole, position
                )
            if reads_all:
                self._keep_share(ctx, loader)
            else:
                loader.convert()
        if not (reads_all and self.number):
            self._record(ctx, loader.reader.files, loader.reader.notices)
        return loader.loaded

    def _own(self, ctx: StepContext) -> dict[str, Any]:
        return {"RunID": ctx.run_id, "StepID": self.split_id, "Place": self.number}

    def _read_files(self, ctx: StepContext, loader: "SourceLoader") -> None:
        (settled,) = ctx.journal.select(PARTITION, **self._own(ctx))
        found, files = Inbox(ctx, self.name).all_there(), {}
        there = {_within_job(ctx, label): file for label, file in found.items()}
        for own, path in json.loads(settled.Files).items():
            if path not in there:
                raise InputError(f"{path}: the file has gone. Run again from {self.split_id}.")
            files[int(own)] = there[path]
        if ctx.attempt > 1 and any(each.needs_whole_input for each in ctx.job.staging.values()):
            self._refuse_new_files(ctx)
        if self.how.by == "file":
            ctx.stats.notes.append(
                ", ".join(PurePosixPath(file.label).name for file in files.values())
            )
        loader.read_files(files)

    def _refuse_new_files(self, ctx: StepContext) -> None:
        """A file that was sent again may have come in other parts, whose rows would seem absent."""
        shares = ctx.journal.select(PARTITION, RunID=ctx.run_id, StepID=self.split_id)
        known = {path for share in shares for path in json.loads(share.Files).values()}
        for file in Inbox(ctx, self.name).files():
            if (path := _within_job(ctx, file.label)) not in known:
                raise InputError(f"{path}: the file is new. Run again from {self.split_id}.")

    def _read_filtered(self, ctx: StepContext, loader: "SourceLoader") -> None:
        query, label = self._query(ctx), self._query_label()
        ctx.open(self.source.datasource)
        columns = query.column_names()
        key = [query.column(loader.reader.column_of(field, label, columns)) for field in self.key]
        loader.reader.expects_rows = False
        statement = query.select(self._condition(ctx, key))
        loader.read_query(f"{label}, partition {self.number}", statement, self.number)

    def _condition(self, ctx: StepContext, key: list[Expression]) -> Expression:
        expressions = ctx.datasource(self.source.datasource).expressions
        bounds = self._bounds(layout_of(ctx).types[self.name][self.key[0]])
        return is_in_partition(expressions, self.how, self.number, key, bounds)

    def _keep_share(self, ctx: StepContext, loader: "SourceLoader") -> None:
        from airflow_dtu.sources.partition_filter import PartitionFilter

        type_ = layout_of(ctx).types[self.name][self.key[0]] if self.how.bounds else None
        share = PartitionFilter(
            self.number, self.count, self.key, self._bounds(type_) if type_ else []
        )
        loader.convert(share)
        ctx.journal.update(PARTITION, {"Checksum": share.checksum.hexdigest()}, **self._own(ctx))


def _within_job(ctx: StepContext, path: str) -> str:
    """Each worker may have the job's folder in another place."""
    return path.removeprefix(f"{ctx.job.folder.resolve()}/")


def gather(ctx: StepContext, split: Split) -> int | None:
    """The rows of all partitions, once they are known to make up the source. None without any."""
    log = StepLog(ctx.journal, ctx.run_id)
    if log.read()[split.id].State == State.SKIPPED:
        split.forget(log)
    if not (steps := log.partitions(split.readers)):
        return None
    rows, advice = sum(int(step.RowsAffected) for step in steps), f"Run again from {split.id}."
    blocks = layout_of(ctx).as_sent.get(split.name)
    for work in (each for each in split.tables(ctx) if each is not blocks):
        if (found := ctx.database.count(work.table)) != rows:
            raise StepError(
                f"{work.name} holds {found:,} rows, but the partitions left {rows:,} in it. "
                f"A crash of the database server empties work tables. {advice}"
            )
    if (
        len(
            {
                row.Checksum
                for row in ctx.journal.select(PARTITION, RunID=ctx.run_id, StepID=split.id)
            }
        )
        > 1
    ):
        raise InputError(
            f"the partitions of {split.name} have not seen the same rows in the same order. The "
            f"input has changed meanwhile, or the query's ORDER BY leaves ties. {advice}"
        )
    if (
        split.source.query
        and len(files := ctx.journal.select(FILE, RunID=ctx.run_id, Source=split.name)) > 1
    ):
        _require_one_format(split.name, [DetectedFormat.from_json(file.Spelling) for file in files])
        if not rows:
            ctx.findings.warn("has no rows", path=f"query {split.name}")
    typed, problems = split.tables(ctx)[1], ctx.findings.problems
    keep_rejected_rows(
        ctx, sa.and_(problems.c.RunID == ctx.run_id, problems.c.WorkTable == typed.name)
    )
    return rows


def _require_one_format(source: str, formats: list[DetectedFormat]) -> None:
    """Each partition has judged by its own values, where one reader would have seen them all."""
    for field in formats[0].fields:
        if len({detected.signs[field] for detected in formats if field in detected.signs}) > 1:
            raise InputError(
                f'query {source}: the values of "{field}" disagree on the decimal separator, or on '
                "the order of day and month. Set `decimal` or `date_format`."
            )
