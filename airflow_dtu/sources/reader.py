"""Reads a source in two passes: first the rows as they came, then the typed rows.

It takes two, because the order of day and month and the decimal separator follow from all the
values of a column.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import pyarrow as pa

from airflow_dtu.arrays import unless
from airflow_dtu.definition.source import FileFormat, Source
from airflow_dtu.definition.types import FieldType
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.prefetch import prefetch
from airflow_dtu.sources.batches import HeldBatch, TypedBatch, untyped_batch
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.sources.files import InputFile
from airflow_dtu.sources.formats.query import read_query
from airflow_dtu.sources.opened_file import OpenedFile
from airflow_dtu.sources.parsing.columns import ColumnCoercer
from airflow_dtu.sources.parsing.inference import FormatInference
from airflow_dtu.sources.patches import Patches
from airflow_dtu.sources.raw import RawBatch
from airflow_dtu.sources.reading import FieldSpec, Reading
from airflow_dtu.sources.records import MAX_FILES, FileRecord, Limits, Notice, Zoning
from airflow_dtu.sources.tabular.footers import check_sum
from airflow_dtu.sources.tabular.header import of_columns
from airflow_dtu.spool import Spool

BATCH_CELLS = 600_000
"""Each cell can become a problem with its message, however short the cell is."""
_IN_HASHES = {
    *("date_format", "decimal", "thousands", "encoding", "delimiter", "quote", "escape", "header"),
    *("sheet", "range", "null_text", "trim", "true_text", "false_text", "century_from"),
}
"""The settings that stored hashes of rows include. To add one makes the next run a full one."""


class SourceReader:
    """Spools a source's raw rows while it infers their formats, and then gives them typed."""

    def __init__(
        self,
        source: Source,
        types: Mapping[str, FieldType],
        limits: Limits,
        first_row: int,
        progress: Callable[[int, float | None], None] | None = None,
        batch_rows: int | None = None,
        zonings: Mapping[str, Zoning] | None = None,
    ) -> None:
        self.files: list[FileRecord] = []
        self.notices: list[Notice] = []
        self.expects_rows = True
        self.on_rows: Callable[[RawBatch], None] | None = None
        """Sees in the first pass the batches that `held` will give."""
        self._source, self._limits, self._first_row = source, limits, first_row
        self._progress = progress
        self._batch_rows = max(1, min(batch_rows or source.batch_size, BATCH_CELLS // len(types)))
        specs = [FieldSpec.of(name, source.fields[name], type) for name, type in types.items()]
        self._fields = [replace(s, zoning=zonings[s.name]) for s in specs] if zonings else specs
        self._currencies: dict[str, tuple[str, str]] = {}
        self._second_passes: list[Callable[[], Iterator[HeldBatch]]] = []
        self._spool = Spool()
        self._uncorrected = Spool()
        """A footer's sums are those of the rows as they were sent."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()
        self._uncorrected.close()

    def read_file(self, file: InputFile, number: int | None = None) -> Iterator[pa.RecordBatch]:
        """The first pass over a file: DTURow, and each field's value as it came.

        `number` is its position among the source's files; by default, among those read here.
        """
        reading = self._reading(file.label, file.format)
        opened = OpenedFile(file, reading)
        patches = self._patches(file)
        with prefetch(opened.batches()) as batches:
            yield from self._first_pass(batches, reading, number, patches)
        patches.require_used(reading)
        self.files[-1] = replace(
            self.files[-1],
            size=opened.size,
            modified=opened.modified,
            checksum=opened.checksum,
            detected_format=replace(self.files[-1].detected_format, entry=file.entry),
        )

    def _patches(self, file: InputFile) -> Patches:
        patches = Patches(self._fields)
        for preview, correction in file.corrections:
            if isinstance(correction, InputFile):
                reading = self._reading(correction.label, correction.format)
                reading.gives_original_lines = True
                patches.add_rows(preview, OpenedFile(correction, reading).batches(), reading)
            else:
                patches.add_cells(preview, correction)
        return patches

    def read_rows(
        self,
        label: str,
        columns: Sequence[str],
        batches: Iterable[Sequence[Sequence[object]]],
        number: int | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """The first pass over the result of a query. A row's line is its number."""
        reading = self._reading(label, self._source)
        rows = read_query(columns, batches, reading)
        yield from self._first_pass(rows, reading, number)

    def read_frames(self, label: str, frames: Iterable[Any]) -> Iterator[pa.RecordBatch]:
        """The first pass over pandas DataFrames."""
        from airflow_dtu.sources.formats.dataframes import read_frames

        reading = self._reading(label, self._source)
        yield from self._first_pass(read_frames(frames, reading), reading, None)

    def column_of(self, field: str, label: str, columns: Sequence[str]) -> str:
        """Which of a query's columns a field is read from."""
        reading = self._reading(label, self._source)
        number = [each.name for each in self._fields].index(field)
        index = of_columns(columns, reading, "query").indexes[number]
        if index is None:
            raise reading.error(f'there is no column "{self._fields[number].column}". Select it.')
        return columns[index]

    def held(self) -> Iterator[HeldBatch]:
        """The second pass, over all that has been read."""
        for second_pass in self._second_passes:
            yield from second_pass()

    def typed(self) -> Iterator[TypedBatch]:
        return map(HeldBatch.typed, self.held())

    def _reading(self, label: str, format: FileFormat) -> Reading:
        reading = Reading(
            label, format, self._fields, self._batch_rows, currencies=self._currencies
        )
        if len(self.files) >= MAX_FILES:
            raise reading.error(f"a source has at most {MAX_FILES:,} files. Narrow `file`.")
        return reading

    def _first_pass(
        self,
        batches: Iterator[RawBatch],
        reading: Reading,
        number: int | None,
        patches: Patches | None = None,
    ) -> Iterator[pa.RecordBatch]:
        number, rows = len(self.files) if number is None else number, 0
        earlier_rows = sum(file.rows for file in self.files)
        names = [field.name for field in self._fields]
        settings = self._source.fields
        inferences = [FormatInference(spec, settings[spec.name], reading) for spec in self._fields]
        first_row, start = self._first_row + number * ROWS_PER_FILE, self._spool.mark()
        uncorrected = self._uncorrected.mark() if patches else None
        for sent in self._bounded(batches):
            if uncorrected is not None:
                self._uncorrected.add(sent)
            raw = patches.apply(sent) if patches else sent
            _observe(inferences, raw)
            if raw is not sent:  # a value that was corrected may be the only sign of the format
                _observe(inferences, sent)
            self._spool.add(raw)
            if self.on_rows:
                self.on_rows(raw)
            rows += len(raw)
            yield untyped_batch(raw, names, first_row)
            if self._progress:
                self._progress(earlier_rows + rows, reading.fraction)
        detected = DetectedFormat(names)
        rows_read = partial(self._spool.read, start, self._spool.mark())
        rows_sent = (
            rows_read if uncorrected is None else partial(self._uncorrected.read, uncorrected)
        )
        coercers = {}
        fingerprint = reading.format.model_dump_json(include=_IN_HASHES)
        for spec, inference in zip(self._fields, inferences, strict=True):
            style = inference.infer()
            fingerprint += style.fingerprint()
            if inference.sign:
                detected.signs[spec.name] = inference.sign
            if inference.has_native_numbers:
                detected.native[spec.name] = style.number.point
            coercers[spec.name] = ColumnCoercer(spec, style, reading.format, self._limits)
            for control in (each for each in reading.control_sums if each.field == spec.name):
                check_sum(control, settings[spec.name], style, rows_sent, reading)
        if not rows and self.expects_rows:
            reading.warn("has no rows")
        hold = partial(HeldBatch, coercers=coercers, first_row=first_row, fingerprint=fingerprint)
        self._second_passes.append(lambda: map(hold, rows_read()))
        self.notices += reading.notices
        missing = tuple(reading.missing)
        record = FileRecord(number, reading.label, None, None, None, rows, missing, detected)
        self.files.append(record)

    def _bounded(self, batches: Iterator[RawBatch]) -> Iterator[RawBatch]:
        for batch in batches:
            for start in range(0, len(batch), self._batch_rows):
                yield batch.slice(start, self._batch_rows)


def _observe(inferences: Sequence[FormatInference], raw: RawBatch) -> None:
    is_broken = raw.faults.is_valid()
    for inference, values, marks in zip(inferences, raw.values, raw.marks, strict=True):
        inference.observe(unless(is_broken, values), marks, raw.lines)
