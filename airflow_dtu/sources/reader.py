"""Reads a source's rows, and finds out how to type them.

The order of day and month and the decimal separator follow from all the values of a column. So rows
wait on disk for a second pass, unless no later value can change what they mean.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from airflow_dtu import names
from airflow_dtu.arrays import unless
from airflow_dtu.definition.source import FileFormat, Source
from airflow_dtu.definition.types import FieldType
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.errors import InputError
from airflow_dtu.prefetch import prefetch
from airflow_dtu.sources.batches import HeldBatch, TypedBatch
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.sources.files import InputFile
from airflow_dtu.sources.formats.query import read_query
from airflow_dtu.sources.opened_file import OpenedFile
from airflow_dtu.sources.parsing.columns import ColumnCoercer
from airflow_dtu.sources.parsing.inference import FormatInference, ValueStyle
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
    """Reads a source's raw rows, infers their formats, and gives them ready to be typed."""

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
        """Sees each batch as it is read."""
        self._source, self._limits, self._first_row = source, limits, first_row
        self._progress = progress
        self._batch_rows = max(1, min(batch_rows or source.batch_size, BATCH_CELLS // len(types)))
        specs = [FieldSpec.of(name, source.fields[name], type) for name, type in types.items()]
        if source.queue_in:  # where a second currency would fail the step, and block the queue
            specs = [replace(s, is_bare=not (s.percent or s.mixed_currencies)) for s in specs]
        self._fields = [replace(s, zoning=zonings[s.name]) for s in specs] if zonings else specs
        self._currencies: dict[str, tuple[str, str]] = {}
        self._second_passes: list[Callable[[], Iterator[HeldBatch]]] = []
        self._spool = Spool()
        self._summed = Spool()
        """A footer's sums are those of the rows as they were sent."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()
        self._summed.close()

    def read_file(
        self, file: InputFile, number: int | None = None, *, holds_back: bool = False
    ) -> Iterator[HeldBatch | None]:
        """Yields a file's rows as soon as they can be typed, and None for each batch that waits.

        `number` is its position among the source's files; by default, among those read here.
        With `holds_back`, all rows wait for `held`.
        """
        reading = self._reading(file.label, file.format)
        opened = OpenedFile(file, reading)
        patches = self._patches(file)
        with prefetch(opened.batches()) as batches:
            yield from self._read(batches, reading, number, patches, holds_back=holds_back)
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
    ) -> None:
        """Reads the result of a query for `held`. A row's line is its number."""
        reading = self._reading(label, self._source)
        for _ in self._read(
            read_query(columns, batches, reading), reading, number, holds_back=True
        ):
            pass

    def read_frames(self, label: str, frames: Iterable[Any]) -> None:
        """Reads pandas DataFrames for `held`."""
        from airflow_dtu.sources.formats.dataframes import read_frames

        reading = self._reading(label, self._source)
        for _ in self._read(read_frames(frames, reading), reading, None, holds_back=True):
            pass

    def read_messages(self, label: str, bodies: Iterable[bytes]) -> None:
        """Reads JSON messages for `held`. They come by chance together, so nothing is inferred."""
        from airflow_dtu.sources.formats.messages import read_messages

        source = self._source
        plain = {} if source.decimal or source.thousands else {"decimal": ".", "thousands": ""}
        plain["date_format"] = source.date_format or "YYYY-MM-DD"
        reading = self._reading(label, source.model_copy(update=plain))
        for _ in self._read(read_messages(bodies, reading), reading, None, holds_back=True):
            pass

    def columns_of(self, label: str, columns: Sequence[str]) -> dict[str, str]:
        """By field, the column of a query that it is read from. An optional field may have none."""
        indexes = of_columns(columns, self._reading(label, self._source), "query").indexes
        pairs = zip(self._fields, indexes, strict=True)
        return {field.name: columns[index] for field, index in pairs if index is not None}

    def column_of(self, field: str, label: str, columns: Sequence[str]) -> str:
        if (found := self.columns_of(label, columns).get(field)) is None:
            column = self._source.fields[field].column or field
            raise InputError(f'{label}: there is no column "{column}". Select it.')
        return found

    def held(self) -> Iterator[HeldBatch]:
        """The second pass, over all that has been held back."""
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

    def _read(
        self,
        batches: Iterator[RawBatch],
        reading: Reading,
        number: int | None,
        patches: Patches | None = None,
        *,
        holds_back: bool,
    ) -> Iterator[HeldBatch | None]:
        number, rows = len(self.files) if number is None else number, 0
        earlier_rows = sum(file.rows for file in self.files)
        settings, footer = self._source.fields, reading.format.footer
        inferences = [FormatInference(spec, settings[spec.name], reading) for spec in self._fields]
        hold = partial(self._holder, reading, self._first_row + number * ROWS_PER_FILE)
        start, waits = self._spool.mark(), holds_back
        self._summed.rewind(0)
        for sent in self._bounded(batches):
            if footer and footer.sums:
                self._summed.add(
                    sent.keeping([names.find(f.name, footer.sums) for f in self._fields])
                )
            raw = patches.apply(sent) if patches else sent
            _observe(inferences, raw)
            if raw is not sent:  # a value that was corrected may be the only sign of the format
                _observe(inferences, sent)
            if waits := waits or not all(each.is_clear for each in inferences):
                self._spool.add(raw)
            if self.on_rows:
                self.on_rows(raw)
            rows += len(raw)
            yield None if waits else hold([each.style() for each in inferences])(raw)
            if self._progress:
                self._progress(earlier_rows + rows, reading.fraction)
        styles = [each.infer() for each in inferences]
        for spec, style in zip(self._fields, styles, strict=True):
            for control in (each for each in reading.control_sums if each.field == spec.name):
                check_sum(control, settings[spec.name], style, self._summed.read, reading)
        self._record(reading, number, rows, inferences)
        waiting = partial(self._spool.read, start, self._spool.mark())
        if holds_back:
            self._second_passes.append(lambda: map(hold(styles), waiting()))
        else:
            yield from map(hold(styles), waiting())
            self._spool.rewind(start)

    def _holder(
        self, reading: Reading, first_row: int, styles: Sequence[ValueStyle]
    ) -> Callable[[RawBatch], HeldBatch]:
        coercers = {
            spec.name: ColumnCoercer(spec, style, reading.format, self._limits)
            for spec, style in zip(self._fields, styles, strict=True)
        }
        fingerprint = reading.format.model_dump_json(include=_IN_HASHES)
        fingerprint += "".join(style.fingerprint() for style in styles)
        return partial(HeldBatch, coercers=coercers, first_row=first_row, fingerprint=fingerprint)

    def _record(
        self, reading: Reading, number: int, rows: int, inferences: Sequence[FormatInference]
    ) -> None:
        detected = DetectedFormat([field.name for field in self._fields])
        for spec, inference in zip(self._fields, inferences, strict=True):
            if inference.sign:
                detected.signs[spec.name] = inference.sign
            if inference.has_native_numbers:
                detected.native[spec.name] = inference.style().number.point
        if not rows and self.expects_rows:
            reading.warn("has no rows")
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
