"""Builds the untyped rows, the typed rows and the problems that leave this package."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from airflow_dtu.arrays import integer, replaced, strings, text, unless
from airflow_dtu.sources.parsing.columns import ColumnCoercer
from airflow_dtu.sources.raw import MAX_SHOWN, RawBatch, joined

PROBLEMS = pa.schema(
    {"DTURow": pa.int64(), "Field": pa.string(), "Value": pa.string(), "Message": pa.string()}
)


@dataclass(frozen=True)
class TypedBatch:
    """Typed rows, and the problems found in them."""

    rows: pa.RecordBatch
    """DTURow, DTUIsGarbage, DTUGarbageText, and each field as canonical text."""
    problems: pa.RecordBatch
    """DTURow, Field, Value and Message: one row for each fault."""


class KeyOnly(NamedTuple):
    """The rows of a feed, such as deletes, in which only some fields must be right."""

    field: str
    words: Sequence[str]
    """What `field` has in these rows, in lower case."""
    needed: Collection[str]


@dataclass(frozen=True)
class HeldBatch:
    """Rows as they came, with all that is needed to type them."""

    raw: RawBatch
    coercers: dict[str, ColumnCoercer]
    first_row: int
    fingerprint: str
    """Differs between two files in which the same text may mean different values."""

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def rows(self) -> pa.Array:
        return pc.add(self.raw.lines, integer(self.first_row))

    def only(self, mask: pa.Array) -> "HeldBatch":
        return replace(self, raw=self.raw.only(mask))

    def column(self, name: str) -> pa.Array:
        """One field as canonical text; null where it is empty or unreadable."""
        index = list(self.coercers).index(name)
        return self.coercers[name](self.raw.values[index], self.raw.marks[index]).values

    def untyped(self) -> pa.RecordBatch:
        columns = [self.rows, *map(_storable, self.raw.values)]
        return pa.RecordBatch.from_arrays(columns, ["DTURow", *self.coercers])

    def _is_among(self, rows: KeyOnly) -> pa.Array:
        words = pc.utf8_lower(self.column(rows.field).fill_null(text("")))
        return pc.is_in(words, strings(rows.words))

    def typed(self, key_only: KeyOnly | None = None) -> TypedBatch:
        raw, coercers, rows = self.raw, self.coercers, self.rows
        reason = raw.faults.cast(pa.string())
        is_broken = reason.is_valid()
        problems = [_problems(rows, None, raw.shown.cast(pa.string()), reason)]
        columns = []
        for name, values, marks in zip(coercers, raw.values, raw.marks, strict=True):
            # In a broken row no value is known to be in its own column.
            typed, messages = coercers[name](unless(is_broken, values), marks)
            columns.append(typed)
            if messages is not None and key_only and name not in key_only.needed:
                messages = unless(self._is_among(key_only), messages)
            if messages is not None:
                messages = unless(is_broken, messages)
                problems.append(_problems(rows, name, values, messages))
                named = pc.binary_join_element_wise(text(name), messages, text(": "))
                reason = pc.coalesce(reason, named)
        found = pa.concat_batches(problems)
        flags = [reason.is_valid().cast(pa.int8()), reason]
        names = ["DTURow", "DTUIsGarbage", "DTUGarbageText", *coercers]
        batch = pa.RecordBatch.from_arrays([rows, *flags, *columns], names)
        return TypedBatch(batch, found.take(pc.sort_indices(found.column(0))))


def together(batches: Iterator[HeldBatch]) -> Iterator[HeldBatch]:
    """Joins the small batches of each file."""
    for _, of_file in groupby(batches, lambda batch: batch.first_row):
        first = next(of_file)
        for raw in joined(batch.raw for batch in chain([first], of_file)):
            yield replace(first, raw=raw)


def _problems(
    rows: pa.Array, field: str | None, values: pa.Array, messages: pa.Array
) -> pa.RecordBatch:
    failed = messages.is_valid()
    count = failed.true_count
    fields = pa.repeat(text(field), count) if field else pa.nulls(count, pa.string())
    shown = _storable(pc.utf8_slice_codeunits(values.filter(failed), 0, MAX_SHOWN))
    columns = [rows.filter(failed), fields, shown, messages.filter(failed)]
    return pa.RecordBatch.from_arrays(columns, schema=PROBLEMS)


def _storable(values: pa.Array) -> pa.Array:
    """PostgreSQL refuses NUL in text, so it gives way to its symbol."""
    return replaced(values, {"\0": "\u2400"})
