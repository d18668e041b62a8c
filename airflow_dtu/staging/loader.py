"""Rows on their way from files and queries into a source's work tables."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from airflow_dtu.arrays import NO_TEXT, integer, text
from airflow_dtu.clock import Phase
from airflow_dtu.database.connection import Rows
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.database.sql.start_time import StartTime
from airflow_dtu.definition import work_names
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.prefetch import prefetch
from airflow_dtu.sources.batches import HeldBatch, KeyOnly, TypedBatch
from airflow_dtu.sources.files import InputFile
from airflow_dtu.sources.raw import MAX_SHOWN
from airflow_dtu.sources.reader import SourceReader
from airflow_dtu.sources.records import Limits
from airflow_dtu.staging.as_sent import BlockPacker
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable, WorkTable
from airflow_dtu.staging.source_values import constant_text
from airflow_dtu.steps.context import StepContext

log = logging.getLogger(__name__)

Loads = list[Callable[[], None]]
"""Rows that are ready to be sent. They are made ready while the database takes earlier ones."""

Tap = Callable[[list[str], Iterator[Rows]], tuple[list[str], Iterator[Rows]]]
"""Takes columns of our own off a query's result."""


class SourceLoader:
    """Loads a source's rows into its untyped and typed tables, or those that stand for them.

    `read_files` loads rows as it reads them. All other rows are held back until `convert`.
    """

    def __init__(
        self,
        ctx: StepContext,
        source: str,
        *,
        holds_back: bool = False,
        partition: int | None = None,
    ) -> None:
        """With `holds_back`, the rows of files wait too, so that the caller can choose."""
        self._ctx, self._partition = ctx, partition
        self._source, layout = ctx.job.sources[source], layout_of(ctx)
        self._typed, self._untyped = layout.typed[source], layout.untyped.get(source)
        self._blocks = (
            (layout.as_sent[source], BlockPacker(ctx, source)) if not self._untyped else None
        )
        direct = layout.fed_by(source) if source in layout.storage.direct else []
        self._direct = [(staging, _constants(ctx, staging)) for staging in direct]
        self._holds_back = holds_back
        types = ctx.database.types
        zonings = layout.zonings[source]
        if any(each.holds_instants for each in zonings.values()):
            zone = ctx.database.time_zone()
            zonings = {name: replace(each, connection_zone=zone) for name, each in zonings.items()}
        self.reader = SourceReader(
            self._source,
            layout.types[source],
            Limits(types.decimal_digits, types.second_digits, types.has_narrow_offsets),
            work_names.first_row(ctx.job, source),
            ctx.environment.progress,
            zonings=zonings,
        )
        fed = layout.fed_by(source)
        self._key_only = _key_only(fed, is_log=self._source.reads_log)
        self.reader.expects_rows = self._key_only is None
        self.loaded = 0
        self.has_rejects = False
        self._found_before = ctx.findings.kept.mark()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.reader.__exit__()
        if error:  # the rejects of a file that is refused as a whole would only mislead
            self._ctx.findings.kept.rewind(self._found_before)

    def read_files(self, files: Mapping[int, InputFile]) -> None:
        """Each by its number among the source's files."""
        for number, file in files.items():
            log.info("Reading %s", file.label)
            batches = self.reader.read_file(
                file.with_key(self._ctx.environment.private_key),
                number,
                holds_back=self._holds_back,
            )
            self.send(map(self.loads_of, self._ctx.trace.clock.timed(Phase.READING, batches)), None)

    def read_function(self, spec: str) -> None:
        """`spec` is the source's `python`."""
        from airflow_dtu.sources.formats.dataframes import call_function

        frames = call_function(self._ctx.job.folder, spec, self._variable)
        with self._ctx.trace.clock.timing(Phase.READING):
            self.reader.read_frames(spec, frames)

    def _variable(self, name: str) -> Any:
        value = self._ctx.variables.value(name)
        return value.local if isinstance(value, StartTime) else value

    def read_query(
        self, label: str, query: Statement, number: int = 0, tap: Tap | None = None
    ) -> None:
        with self._ctx.open(self._source.datasource).stream(query, logged=True) as result:
            columns, rows = tap(*result) if tap else result
            self.read_rows(label, columns, rows, number)

    def read_rows(
        self,
        label: str,
        columns: list[str],
        rows: Iterator[Sequence[Sequence[Any]]],
        number: int = 0,
    ) -> None:
        with self._ctx.trace.clock.timing(Phase.READING):
            self.reader.read_rows(label, columns, rows, number)

    def read_messages(self, label: str, bodies: Iterator[bytes]) -> None:
        with self._ctx.trace.clock.timing(Phase.READING):
            self.reader.read_messages(label, bodies)

    def convert(self, choose: Callable[[HeldBatch], HeldBatch] | None = None) -> None:
        batches = self.reader.held()
        self.send(map(self.loads_of, map(choose, batches) if choose else batches))

    def loads_of(self, batch: HeldBatch | None) -> Loads:
        with self._ctx.trace.clock.timing(Phase.CONVERTING):
            return self._loads_of(batch) if batch else []

    def _loads_of(self, batch: HeldBatch) -> Loads:
        self.loaded += len(batch)
        checked = self.typed(batch)
        rejected = checked.rows[work_names.IS_GARBAGE].cast(pa.bool_())
        rejecter = pc.if_else(rejected, text(self._ctx.step_id), NO_TEXT)
        rows = checked.rows.append_column(work_names.REJECTED_BY, rejecter)
        if self._direct:
            loads = self._direct_loads(rows, rejected)
        else:
            untyped = [(self._untyped, batch.untyped())] if self._untyped else []
            loads = [self._loading_all([*untyped, (self._typed, rows)])]
        if self._blocks:
            table, packer = self._blocks
            loads.append(self.loading(table, packer.pack(batch, rows)))
        if checked.problems.num_rows:
            self.has_rejects = True
            problems = checked.problems.rename_columns({"Message": "Reason"})
            problems = problems.append_column("WorkRow", problems[work_names.ROW])
            problems = problems.append_column("Record", self._records(batch, problems))
            constants: dict[str, Any] = {
                "Batch": 0,
                "Severity": ERROR,
                "WorkTable": self._typed.name,
            }
            loads.append(partial(self._ctx.findings.load, problems, **constants))
        return loads

    def typed(self, batch: HeldBatch) -> TypedBatch:
        return batch.typed(self._key_only)

    def _direct_loads(self, rows: pa.RecordBatch, rejected: pa.Array) -> Loads:
        """The good rows for each staging table, and the others for the table of rejects."""
        loads = []
        if rejected.true_count:
            loads.append(self.loading(self._typed, rows.filter(rejected)))
            rows = rows.filter(pc.invert(rejected))
        for staging, constants in self._direct if rows.num_rows else ():
            columns = {work_names.ROW: rows[work_names.ROW]}
            for item in (item for field in staging.staged_fields for item in field.inputs):
                field, constant = item.origin.source_field, constants.get(item.name)
                values = rows[field] if field else pa.nulls(rows.num_rows, pa.string())
                columns[item.name] = (
                    values
                    if constant is None
                    else values.cast(pa.string()).fill_null(text(constant))
                )
            loads.append(self.loading(staging.work, pa.record_batch(columns)))
        return loads

    def _records(self, batch: HeldBatch, problems: pa.RecordBatch) -> pa.Array:
        """For each problem, its row's key as it came."""
        rows = batch.untyped().take(pc.index_in(problems[work_names.ROW], batch.rows))
        parts = []
        for name, _ in self._typed.label:
            value = pc.utf8_slice_codeunits(rows[name].cast(pa.string()), 0, MAX_SHOWN)
            parts += [text(", "), text(f"{name} "), pc.utf8_trim_whitespace(value)]
        return pc.binary_join_element_wise(*parts[1:], text(""), null_handling="replace")

    def loading(self, work: WorkTable, rows: pa.RecordBatch) -> Callable[[], None]:
        return self._loading_all([(work, rows)])

    def _loading_all(self, loads: list[tuple[WorkTable, pa.RecordBatch]]) -> Callable[[], None]:
        if self._partition is not None:
            number = pa.repeat(integer(self._partition), loads[0][1].num_rows)
            loads = [(w, rows.append_column(work_names.PARTITION, number)) for w, rows in loads]
        with self._ctx.trace.clock.timing(Phase.CONVERTING):
            return self._ctx.database.dml.loading_all([(w.table, rows) for w, rows in loads])

    def send(self, loads: Iterator[Loads], phase: Phase | None = Phase.CONVERTING) -> None:
        """`phase` is what making the loads counts as."""
        with prefetch(self._ctx.trace.clock.timed(phase, loads) if phase else loads) as coming:
            for load in chain.from_iterable(coming):
                with self._ctx.trace.clock.timing(Phase.WRITING):
                    load()


def _key_only(fed: Sequence[StagingTable], *, is_log: bool) -> KeyOnly | None:
    """For a source that feeds only staging tables with `operation`, by one field.

    In a log, a key that cannot be read was never stored, and must not stand in the way for good.
    """
    operations = [each.spec.operation for each in fed if each.spec.operation]
    fields = {each.feed_fields[0].reads[0] for each in fed if each.feed_fields}
    if len(operations) < len(fed) or len(fields) != 1:
        return None
    words = set.intersection(*({*each.key_only_words} for each in operations))
    needed = (f for each in fed for f in (*each.key_fields, *each.feed_fields) if not is_log)
    return KeyOnly(fields.pop(), sorted(words), {name for field in needed for name in field.reads})


def _constants(ctx: StepContext, staging: StagingTable) -> dict[str, str | None]:
    """By input, its constant or its default."""
    return {
        item.name: constant_text(
            ctx, staging.spec, field.label, given, item.staging_type, item.column
        )
        for field in staging.staged_fields
        for item in field.inputs
        for given in (item.origin.constant, item.origin.default)
        if given is not None
    }
