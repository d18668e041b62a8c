"""What the steps that read a source have in common."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime

from airflow_dtu.database.sql.subquery import DerivedQuery
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.errors import JobError
from airflow_dtu.extract.inbox import Inbox
from airflow_dtu.journal.schema import FILE
from airflow_dtu.journal.store import now
from airflow_dtu.sources.records import FileRecord, Notice
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.user_sql import tables_read
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step, names_in


class SourceStep(Step):
    """A step that reads one of the job's sources."""

    def __init__(self, job: Job, name: str) -> None:
        self.name = name
        self.source = job.sources[name]
        self.reads_from = None if self.source.queue_in else self.source.datasource
        self.only_copies = bool(self.source.datasource)
        self.first_row = work_names.first_row(job, name)
        self.definition = json.dumps([self.first_row, self.source.meaning])

    def _waits_until(self, ctx: StepContext) -> datetime | None:
        if ctx.files or self.source.wait is None or now() >= ctx.started + self.source.wait:
            return None
        return None if Inbox(ctx, self.name).is_ready() else ctx.started + self.source.wait

    def _is_left_out(self, ctx: StepContext) -> bool:
        is_other = bool(ctx.files) and self.name not in ctx.files
        return is_other and self.name not in sources_needed(ctx, ctx.plan_steps)

    def _query(self, ctx: StepContext, index: int = 0) -> DerivedQuery:
        database = ctx.datasource(self.source.datasource)
        sql = self.source.queries[index].for_dialect(database.dialect)
        return DerivedQuery(database, sql, ctx.variables.resolver(database))

    def _query_label(self, index: int = 0) -> str:
        number = f" {index + 1}" if len(self.source.queries) > 1 else ""
        return f"query {self.name}{number}"

    def _record(
        self, ctx: StepContext, files: Iterable[FileRecord], notices: Iterable[Notice] = ()
    ) -> None:
        for notice in notices:
            ctx.findings.warn(notice.message, path=notice.file, field=notice.field)
        for file in files:
            ctx.findings.add(
                FILE,
                Source=self.name,
                FirstRow=self.first_row + file.number * work_names.ROWS_PER_FILE,
                Path=file.path,
                Bytes=file.size,
                Modified=file.modified,
                Checksum=file.checksum,
                RowsRead=file.rows,
                MissingFields=",".join(file.missing_fields) or None,
                Spelling=file.detected_format.to_json(),
            )

    def _mistake(self, message: str, key: str) -> JobError:
        return self.source.error(f"source {self.name}: {message}", key)

    def datasources(self) -> list[str]:
        return [self.source.datasource] if self.source.datasource else []

    def names_used(self, ctx: StepContext) -> set[str]:
        texts = [self.source.fill] if self.source.fill else self.source.queries
        used = {name for sql in texts for name in names_in(ctx, sql, self.source.datasource)}
        own = (work_names.typed_table(self.name), work_names.untyped_table(self.name))
        return used - {name.casefold() for name in own}


def sources_needed(ctx: StepContext, steps: Sequence[Step]) -> set[str]:
    """The given ones, and those that SQL reads together with them: a join needs both sides."""
    layout = layout_of(ctx)
    origins = {
        work.name.casefold(): {name}
        for name, work in (*layout.typed.items(), *layout.untyped.items())
    }
    meetings = []
    for step in (leaf for each in steps for leaf in each.leaves(ctx) if leaf.takes_effect(ctx)):
        filled = [name.casefold() for name in step.fills]
        touched = [*filled, *(work.name.casefold() for work in tables_read(ctx, step))]
        meetings.append({source for name in touched for source in origins.get(name, ())})
        origins |= dict.fromkeys(filled, meetings[-1])
    needed = set(ctx.files)
    while more := {source for met in meetings if met & needed for source in met} - needed:
        needed |= more
    return needed
