"""Pre-staging: a source's rows into its untyped and typed tables."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database import lexer
from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.user_sql import Statement
from airflow_dtu.database.values import INTEGER_BOUNDS, number
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.types import Kind
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.journal.schema import FILE, SOURCE_AUDIT
from airflow_dtu.journal.store import now
from airflow_dtu.sources.records import FileRecord, Limits
from airflow_dtu.spool import Spool
from airflow_dtu.staging.duplicates import reject_duplicates
from airflow_dtu.staging.flags import Fault, Flags
from airflow_dtu.staging.good_rows import only_good_rows
from airflow_dtu.staging.inbox import Inbox
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.partial import sources_needed
from airflow_dtu.staging.rejected_rows import keep_rejected_rows
from airflow_dtu.staging.work_table import WorkTable
from airflow_dtu.steps.base import Step, names_in
from airflow_dtu.steps.context import Run

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_dtu.sources.reader import SourceReader

log = logging.getLogger(__name__)


class Import(Step):
    def __init__(self, job: Job, name: str) -> None:
        self.name = name
        self.source = job.sources[name]
        self.id = f"import_{name}"
        self.reads_from = self.source.datasource
        self.only_copies = bool(self.source.datasource)
        self.first_row = work_names.first_row(job, name)
        paths = ", ".join(entry.path for entry in self.source.file)
        self.label = f"read {paths or ('a query' if self.source.query else 'by SQL')}"
        self.fills = [work_names.typed_table(name)]
        if not self.source.fill:
            self.fills.append(work_names.untyped_table(name))
        settled = self.source.model_dump_json(exclude={"wait", "archive"}, exclude_defaults=True)
        self.definition = f"{self.first_row} {settled}"
        self.plan_steps: Sequence[Step] = ()

    def waits_until(self, run: Run) -> datetime | None:
        if run.files or self.source.wait is None or now() >= run.started + self.source.wait:
            return None
        return None if Inbox(run, self.name).is_ready() else run.started + self.source.wait

    def run(self, run: Run) -> int:
        typed = layout_of(run).typed[self.name]
        run.database.tables.empty(typed.table)
        if self._is_left_out(run):
            rows = self._leave_empty(run)
        else:
            rows = self._fill(run, typed) if self.source.fill else self._read(run, typed)
        run.database.tables.analyze(typed.table, [work_names.ROW, work_names.IS_GARBAGE])
        self._reject_duplicates(run, typed)
        for table in self.fills:
            run.work_log.record(table, rows)
        run.findings.add(
            SOURCE_AUDIT,
            Source=self.name,
            FirstRow=self.first_row,
            RowsRead=rows,
            Rejected=run.database.count(typed.table, ~typed.is_good),
        )
        return rows

    def _is_left_out(self, run: Run) -> bool:
        is_other = bool(run.files) and self.name not in run.files
        return is_other and self.name not in sources_needed(run, self.plan_steps)

    def _leave_empty(self, run: Run) -> int:
        if untyped := layout_of(run).untyped.get(self.name):
            run.database.tables.empty(untyped.table)
        run.notes.append("not read, as the run was given files for other sources")
        return 0

    # Files and queries

    def _reader(self, run: Run) -> "SourceReader":
        from airflow_dtu.sources.reader import SourceReader

        values = run.database.values
        limits = Limits(values.decimal_digits, values.second_digits)
        types = layout_of(run).types[self.name]
        return SourceReader(self.source, types, limits, self.first_row, run.environment.progress)

    def _untyped_batches(self, run: Run, reader: "SourceReader") -> Iterator["pa.RecordBatch"]:
        if self.source.query is None or self.name in run.files:
            for file in Inbox(run, self.name).files():
                log.info("Reading %s", file.label)
                yield from reader.read_file(file)
            return
        database = run.open(self.source.datasource)
        with database.stream(self._statements(run)[0], heard=True) as (columns, batches):
            yield from reader.read_rows(f"query {self.name}", columns, batches)

    def _read(self, run: Run, typed: WorkTable) -> int:
        tables, untyped = run.database.tables, layout_of(run).untyped[self.name].table
        tables.empty(untyped)
        has_rejects = False
        with self._reader(run) as reader:
            batches = self._untyped_batches(run, reader)
            if self.source.query and run.datasource(self.source.datasource) is run.database:
                batches = _spooled(batches)
            for batch in batches:
                tables.load(untyped, batch)
            for checked in reader.typed():
                tables.load(typed.table, _with_rejecter(checked.rows, self.id))
                if checked.problems.num_rows:
                    has_rejects = True
                    problems = checked.problems.rename_columns({"Message": "Reason"})
                    problems = problems.append_column("WorkRow", problems[work_names.ROW])
                    run.findings.load(problems, Batch=0, Severity=ERROR, WorkTable=typed.name)
        for notice in reader.notices:
            run.findings.warn(notice.message, path=notice.file, field=notice.field)
        for file in reader.files:
            self._record(run, file)
        if has_rejects:
            keep_rejected_rows(run, 0)
        return sum(file.rows for file in reader.files)

    def _record(self, run: Run, file: FileRecord) -> None:
        run.findings.add(
            FILE,
            Source=self.name,
            FirstRow=self.first_row + file.number * work_names.ROWS_PER_FILE,
            Path=file.path,
            Bytes=file.size,
            Modified=file.modified,
            Checksum=file.checksum,
            RowsRead=file.rows,
            MissingFields=",".join(file.missing_fields) or None,
            Spelling=file.spelling.to_json(),
        )

    # The user's SQL

    def _statements(self, run: Run) -> list[Statement]:
        database = run.datasource(self.source.datasource)
        if self.source.query:
            sql = self.source.query.for_dialect(database.dialect)
            return [database.query(sql, run.resolver(database))]
        if self.source.fill:
            resolve = run.resolver(database, database.tables.fold(self.fills[0]))
            return database.statements(self.source.fill.for_dialect(database.dialect), resolve)
        return []

    def _fill(self, run: Run, typed: WorkTable) -> int:
        with only_good_rows(run, self.names_used(run)):
            for statement in self._statements(run):
                run.database.run(statement)
        numbers = typed.table.c[work_names.ID]
        lowest = run.database.scalar(sa.select(sa.func.min(numbers))) or 1
        numbered = {work_names.ROW: numbers + number(self.first_row + 1 - lowest)}
        rows = run.database.write(sa.update(typed.table).values(numbered))
        self._record(run, FileRecord(0, f"fill {self.name}", None, None, None, rows, ()))
        flags = Flags(run, typed)
        flags.take_from_user()
        flags.reject_any(self._faults(run, typed))
        return rows

    def _faults(self, run: Run, typed: WorkTable) -> Iterator[Fault]:
        values = run.database.values
        for name, field in self.source.fields.items():
            value, carrier = typed.table.c[name], typed.types[name]
            bounds = INTEGER_BOUNDS[64] if field.type.kind == Kind.INTEGER else None
            declared = ColumnInfo(name, field.type, str(field.type), bounds=bounds)
            tests = [*values.malformed(value, carrier), *values.misfits(value, carrier, declared)]
            if field.required:
                tests.append((values.is_empty(value, carrier), "is required but empty"))
            for condition, reason in tests:
                yield Fault(condition, reason, name, typed.shown([name]))

    def _reject_duplicates(self, run: Run, typed: WorkTable) -> None:
        fields = self.source.fields
        groups = [[name] for name, field in fields.items() if field.unique]
        if self.source.unique:
            groups.append([names.find(name, fields) or name for name in self.source.unique])
        for group in groups:
            given = sa.or_(*(typed.table.c[name].is_not(None) for name in group))
            # Letter case counts, whatever the database's default collation.
            loose = [
                ColumnInfo(name, typed.types[name], "", compares_exactly=False) for name in group
            ]
            key = [run.database.values.key(typed.table.c[c.name], c, "exact") for c in loose]
            policy = self.source.duplicates
            reject_duplicates(run, typed, key, group, ", ".join(group), policy, given)

    # Without running

    def check(self, run: Run) -> Iterator[str]:
        self._statements(run)
        if self.source.fill or (self.source.query and self.names_used(run) & _work_names(run)):
            return
        if self._is_left_out(run):
            return
        if self.source.wait and not run.files and not Inbox(run, self.name).is_ready():
            yield "no file is ready yet. The run will wait for one."
            return
        rejected, first = 0, ""
        with self._reader(run) as reader:
            for _ in self._untyped_batches(run, reader):
                pass
            for checked in reader.typed():
                rejected += len(checked.problems[work_names.ROW].unique())
                for problem in checked.problems.slice(0, int(not first)).to_pylist():
                    line = problem[work_names.ROW] % work_names.ROWS_PER_FILE
                    first = f"line {line}: {problem['Field'] or 'the row'}: {problem['Message']}"
        for notice in reader.notices:
            yield f"{notice.file}: {notice.message}" if notice.file else notice.message
        if rejected:
            yield f"{rejected:,} row(s) would be rejected, first {first}"

    def explain(self, run: Run) -> list[str]:
        return [lexer.join(statement.tokens) for statement in self._statements(run)]

    def datasources(self) -> list[str]:
        return [self.source.datasource] if self.source.datasource else []

    def names_used(self, run: Run) -> set[str]:
        used = names_in(run, self.source.fill or self.source.query, self.source.datasource)
        return used - {name.casefold() for name in self.fills}


def _work_names(run: Run) -> set[str]:
    return {name.casefold() for name in work_names.work_tables(run.job)}


def _with_rejecter(rows: "pa.RecordBatch", step_id: str) -> "pa.RecordBatch":
    import pyarrow.compute as pc

    rejected = pc.cast(rows[work_names.IS_GARBAGE], "bool")
    return rows.append_column(work_names.REJECTED_BY, pc.if_else(rejected, step_id, None))


def _spooled(batches: Iterator["pa.RecordBatch"]) -> Iterator["pa.RecordBatch"]:
    """Read to the end before anything is written: a connection does one thing at a time."""
    with Spool() as spool:
        for batch in batches:
            spool.add(batch)
        yield from spool.read()
