"""Rows as they came, in the one shape that every format's reader delivers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from airflow_dtu.arrays import integer, integers, strings
from airflow_dtu.sources.reading import Reading
from airflow_dtu.streams.limits import MB

BATCH_BYTES = 4 * MB
MAX_SHOWN = 1_000


class RawRow(NamedTuple):
    """One row as it came, before any value is typed."""

    line: int
    values: Sequence[str | None]
    """One for each field."""
    marks: Sequence[int] | None = None
    fault: str | None = None
    """What is wrong with the row as a whole."""
    shown: str | None = None
    """The text of a row that has a fault."""


@dataclass(frozen=True)
class RawBatch:
    """Rows by column. A column with nothing to say has Arrow's null type, which takes no room."""

    lines: pa.Array
    faults: pa.Array
    shown: pa.Array
    values: list[pa.Array]
    marks: list[pa.Array]

    def __len__(self) -> int:
        return len(self.lines)

    @classmethod
    def of_text(cls, lines: pa.Array, values: list[pa.Array]) -> "RawBatch":
        nothing = pa.nulls(len(lines))
        return cls(lines, nothing, nothing, values, [nothing] * len(values))

    @classmethod
    def of_rows(cls, rows: list[RawRow]) -> "RawBatch":
        lines, values, marks, faults, shown = zip(*rows, strict=True)
        nothing = pa.nulls(len(rows))
        marked = [nothing] * len(values[0])
        if any(marks):
            unmarked = [0] * len(marked)
            columns = zip(*(each or unmarked for each in marks), strict=True)
            marked = [integers(column) if any(column) else nothing for column in columns]
        return cls(
            integers(lines),
            strings(faults) if any(faults) else nothing,
            strings(shown) if any(faults) else nothing,
            [strings(column) for column in zip(*values, strict=True)],
            marked,
        )

    @classmethod
    def unpack(cls, batch: pa.RecordBatch) -> "RawBatch":
        lines, faults, shown, *rest = batch.columns
        return cls(lines, faults, shown, rest[: len(rest) // 2], rest[len(rest) // 2 :])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles in Arrow's own format: a pickled slice would take its whole array along."""
        packed = self.pack()
        return _unpickled, (packed.serialize(), packed.schema)

    def slice(self, start: int, length: int) -> "RawBatch":
        return self.unpack(self.pack().slice(start, length))

    def only(self, mask: pa.Array) -> "RawBatch":
        return self.unpack(self.pack().filter(mask))

    def keeping(self, wanted: Sequence[object]) -> "RawBatch":
        """Without the values of the fields for which `wanted` is false."""
        nothing = pa.nulls(len(self))
        kept = zip(self.values, wanted, strict=True)
        return replace(self, values=[each if is_kept else nothing for each, is_kept in kept])

    def pack(self) -> pa.RecordBatch:
        columns = list(chain([self.lines, self.faults, self.shown], self.values, self.marks))
        return pa.RecordBatch.from_arrays(columns, [str(n) for n in range(len(columns))])


def _unpickled(data: pa.Buffer, schema: pa.Schema) -> RawBatch:
    return RawBatch.unpack(pa.ipc.read_record_batch(data, schema))


def in_batches(rows: Iterable[RawRow], reading: Reading) -> Iterator[RawBatch]:
    batch: list[RawRow] = []
    size = 0
    # As Python objects, short values take far more room than their text.
    overhead = 64 + 16 * len(reading.fields)
    for row in rows:
        batch.append(row)
        size += overhead + sum(map(len, filter(None, row.values))) + len(row.shown or "")
        if size >= BATCH_BYTES or len(batch) >= reading.batch_rows:
            yield RawBatch.of_rows(batch)
            batch, size = [], 0
    if batch:
        yield RawBatch.of_rows(batch)


def joined(batches: Iterable[RawBatch]) -> Iterator[RawBatch]:
    """Joins small batches, as each costs the same number of calls and statements as a large one."""
    tables: list[pa.Table] = []
    size = 0
    for batch in batches:
        if len(batch):
            tables.append(pa.Table.from_batches([batch.pack()]))
            size += tables[-1].nbytes
        if size >= BATCH_BYTES // 4:
            yield _as_one(tables)
            tables, size = [], 0
    if tables:
        yield _as_one(tables)


def _as_one(tables: list[pa.Table]) -> RawBatch:
    table = pa.concat_tables(tables, promote_options="default").combine_chunks()
    batch = RawBatch.unpack(table.to_batches()[0])
    marks = [each if each.type == pa.null() else each.fill_null(integer(0)) for each in batch.marks]
    return replace(batch, marks=marks)
