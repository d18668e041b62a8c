"""The step `import_<Source>`, which reads a source into its untyped and typed tables."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import number
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.database.types import INTEGER_BOUNDS
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.source import Source
from airflow_dtu.definition.types import Kind
from airflow_dtu.errors import StepError
from airflow_dtu.extract.inbox import Inbox
from airflow_dtu.extract.messages import queue_of, read_messages
from airflow_dtu.extract.partitions import Split, gather
from airflow_dtu.extract.source_step import SourceStep
from airflow_dtu.incremental.state import Capture
from airflow_dtu.journal.schema import SOURCE_AUDIT
from airflow_dtu.sources.records import FileRecord
from airflow_dtu.staging.checks import Fault, type_faults
from airflow_dtu.staging.duplicates import is_plain_group, reject_duplicates, source_key
from airflow_dtu.staging.fill import Fill
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import WorkTable
from airflow_dtu.staging.rejects import RowFlags, keep_rejected_rows
from airflow_dtu.staging.user_sql import only_good_rows
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import writes_beyond

if TYPE_CHECKING:
    from airflow_dtu.staging.loader import SourceLoader


Audit = dict[str, Any]


class Import(SourceStep):
    """The step that reads a source into its untyped and typed tables."""

    def __init__(self, job: Job, name: str) -> None:
        super().__init__(job, name)
        self.id = f"import_{name}"
        paths = ", ".join(entry.path for entry in self.source.file) or self.source.python
        paths = paths or (self.source.table and f"the changes of {self.source.table}")
        paths = paths or (self.source.queue_in and f"the queue {self.source.queue_in}")
        self.label = f"read {paths or ('a query' if self.source.queries else 'by SQL')}"
        self.fills = [work_names.typed_table(name), *work_names.capture_tables(job, name)]
        if not self.source.fill:
            self.fills.append(work_names.untyped_table(name))
        self.split = Split(job, name) if self.source.partitions else None
        if self.split:
            self.needs = [self.split.id]
            self.label = f"bring the partitions of {name} together, and find duplicates"

    def waits_until(self, ctx: StepContext) -> datetime | None:
        return None if self.split else self._waits_until(ctx)

    def prepare(self, ctx: StepContext) -> None:
        """PostgreSQL makes a slot only once all open transactions have ended, ours included."""
        if self.source.reads_log and not (ctx.files or ctx.database.is_enclosed):
            from airflow_dtu.incremental.by_log import logged_table

            with ctx.database.transaction(writes=False), logged_table(ctx, self.name) as table:
                table.columns()
                table.log.prepare()

    def run(self, ctx: StepContext) -> int:
        typed = layout_of(ctx).typed[self.name]
        for table in work_names.capture_tables(ctx.job, self.name):
            ctx.work_log.record(table, 0)  # unless change capture fills it
        audit = self._take_rows(ctx)
        self._record_tables(ctx, audit["RowsRead"] - audit.get("Skipped", 0))
        ctx.database.tables.analyze(typed.table, [work_names.ROW, work_names.IS_GARBAGE])
        self._reject_duplicates(ctx, typed)
        ctx.findings.add(
            SOURCE_AUDIT,
            Source=self.name,
            FirstRow=self.first_row,
            Rejected=ctx.findings.rejected_in(typed.name),
            **audit,
        )
        return int(audit["RowsRead"])

    def _direct_fills(self, ctx: StepContext) -> list[Fill]:
        """Those whose work the import does itself."""
        layout = layout_of(ctx)
        fed = layout.fed_by(self.name) if self.name in layout.storage.direct else []
        return [Fill(ctx.job, staging.name) for staging in fed]

    def _record_tables(self, ctx: StepContext, rows: int) -> None:
        layout, fills = layout_of(ctx), self._direct_fills(ctx)
        typed = layout.typed[self.name]
        ctx.work_log.record(typed.name, ctx.database.count(typed.table) if fills else rows)
        if blocks := layout.as_sent.get(self.name):
            ctx.work_log.record(blocks.name, ctx.database.count(blocks.table))
        elif untyped := layout.untyped.get(self.name):
            ctx.work_log.record(untyped.name, rows)
        for fill in fills:
            fill.note_loaded(ctx)

    def inputs_taken_over(self, ctx: StepContext) -> dict[str, Any]:
        return {f"staging {fill.name}": fill.definition for fill in self._direct_fills(ctx)}

    def _take_rows(self, ctx: StepContext) -> Audit:
        if self.split and (rows := gather(ctx, self.split)) is not None:
            return {"RowsRead": rows}
        layout = layout_of(ctx)
        for work in layout.work_tables:
            if layout.loader_of(work.filler) == self.id:
                ctx.database.tables.empty(work.table)
        if self._is_left_out(ctx):
            ctx.stats.notes.append("not read, as the run was given files for other sources")
            return {"RowsRead": 0}
        if not self.source.fill:
            return self._read(ctx)
        rows = fill_source(ctx, self.name, self._statements(ctx), self.names_used(ctx))
        self._record(ctx, [FileRecord(0, f"fill {self.name}", None, None, None, rows, ())])
        check_filled(ctx, self.name)
        return {"RowsRead": rows}

    def _read_into(self, ctx: StepContext, loader: "SourceLoader") -> None:
        if self.source.file or self.name in ctx.files:
            loader.read_files(dict(enumerate(Inbox(ctx, self.name).files())))
            return
        if self.source.python:
            loader.read_function(self.source.python)
        for index, query in enumerate(self._statements(ctx)):
            loader.read_query(self._query_label(index), query, index)

    def _read(self, ctx: StepContext) -> Audit:
        from airflow_dtu.staging.loader import SourceLoader

        changes = None if ctx.files else self.source.changes
        audit: Audit = {}
        with SourceLoader(ctx, self.name, holds_back=bool(changes)) as loader:
            if (self.source.queue_in or self.source.reads_log) and self.name not in ctx.files:
                audit = self._read_feed(ctx, loader)
            elif changes and changes.watermark:
                from airflow_dtu.incremental.by_watermark import read_newer

                capture = Capture(ctx, self.name)
                audit = read_newer(capture, loader, self._query(ctx), self._query_label())
            elif changes:
                from airflow_dtu.incremental.by_hash import ChangedRows

                with ChangedRows(Capture(ctx, self.name), loader) as changed:
                    self._read_into(ctx, loader)
                    audit = changed.load()
            else:
                self._read_into(ctx, loader)
                loader.convert()
        self._record(ctx, loader.reader.files, loader.reader.notices)
        if loader.has_rejects:
            keep_rejected_rows(ctx, ctx.findings.in_batch(0))
        return {"RowsRead": sum(file.rows for file in loader.reader.files), **audit}

    def _read_feed(self, ctx: StepContext, loader: "SourceLoader") -> Audit:
        """Its changes may all be rejected without failing the step, which must get past them."""
        from airflow_dtu.incremental.by_log import logged_table

        if ctx.files:
            raise StepError("a queue or a log is not read in a run that is given files.")
        if self.source.queue_in:
            read_messages(ctx, self.name, loader)
            return {"FromWatermark": 1}
        with logged_table(ctx, self.name) as table:
            return table.load(Capture(ctx, self.name), loader)

    def _statements(self, ctx: StepContext) -> list[Statement]:
        if not self.source.fill:
            return [self._query(ctx, index).whole for index in range(len(self.source.queries))]
        return ctx.script(self.source.fill, None, ctx.database.tables.fold(self.fills[0]))

    def _reject_duplicates(self, ctx: StepContext, typed: WorkTable) -> None:
        for group in self.source.unique_groups:
            given = sa.or_(*(typed.table.c[name].is_not(None) for name in group))
            key, policy = source_key(typed, group), self.source.duplicates
            label, is_plain = ", ".join(group), is_plain_group(typed, group)
            reject_duplicates(ctx, typed, key, group, label, policy, given, is_plain=is_plain)

    def may_write_unseen(self, ctx: StepContext) -> bool:
        """What a query does in another database is rolled back."""
        if ctx.datasource(self.reads_from) is not ctx.database:
            return False
        return writes_beyond(ctx, self._statements(ctx)) or super().may_write_unseen(ctx)

    # Without running

    def check(self, ctx: StepContext) -> list[str]:
        from airflow_dtu.incremental.by_log import logged_table
        from airflow_dtu.staging.loader import SourceLoader

        if self.source.queue_in:
            queue_of(ctx, self.name).count()
            return []
        if self.source.reads_log:
            with logged_table(ctx, self.name) as table:
                return table.check()
        self._statements(ctx)
        if self.source.fill or self.names_used(ctx) & _work_names(ctx) or self._is_left_out(ctx):
            return []
        if self.source.wait and not ctx.files and not Inbox(ctx, self.name).is_ready():
            return ["no file is ready yet. The run will wait for one."]
        rejected, first = 0, ""
        with SourceLoader(ctx, self.name, holds_back=True) as loader:
            self._read_into(ctx, loader)
            for checked in map(loader.typed, loader.reader.held()):
                rejected += len(checked.problems[work_names.ROW].unique())
                for problem in checked.problems.slice(0, int(not first)).to_pylist():
                    line = problem[work_names.ROW] % work_names.ROWS_PER_FILE
                    first = f"line {line}: {problem['Field'] or 'the row'}: {problem['Message']}"
        warnings = [
            f"{n.file}: {n.message}" if n.file else n.message for n in loader.reader.notices
        ]
        if rejected:
            warnings.append(f"{rejected:,} row(s) would be rejected, first {first}")
        return warnings

    def explain(self, ctx: StepContext) -> list[str]:
        return [lexer.join(statement.tokens) for statement in self._statements(ctx)]


def _work_names(ctx: StepContext) -> set[str]:
    return {name.casefold() for name in work_names.work_tables(ctx.job)}


def fill_source(
    ctx: StepContext, name: str, statements: Sequence[Statement], names_used: set[str]
) -> int:
    """Gives the rows, and leaves them numbered."""
    typed = layout_of(ctx).typed[name]
    with only_good_rows(ctx, names_used):
        for statement in statements:
            ctx.database.run(statement)
    numbers = typed.table.c[work_names.ID]
    lowest = ctx.database.scalar(sa.select(sa.func.min(numbers))) or 1
    numbered = numbers + number(work_names.first_row(ctx.job, name) + 1 - lowest)
    return ctx.database.write(sa.update(typed.table).values({work_names.ROW: numbered}))


def check_filled(ctx: StepContext, name: str) -> None:
    typed = layout_of(ctx).typed[name]
    flags = RowFlags(ctx, typed)
    flags.take_from_user()
    flags.reject_any(_faults(ctx, ctx.job.sources[name], typed))


def _faults(ctx: StepContext, source: Source, typed: WorkTable) -> Iterator[Fault]:
    database = ctx.database
    for name, field in source.fields.items():
        value, staging_type = typed.table.c[name], typed.types[name]
        bounds = INTEGER_BOUNDS[64] if field.type.kind == Kind.INTEGER else None
        declared = ColumnInfo(name, field.type, str(field.type), bounds=bounds)
        yield from type_faults(database, name, value, staging_type, declared)
        if field.required:
            is_empty = database.expressions.is_empty(value, staging_type)
            yield Fault(is_empty, "is required but empty", name, typed.shown([name]))
