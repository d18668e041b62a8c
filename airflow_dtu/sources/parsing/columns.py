"""Coerces one column of raw text into canonical text, with a reason for each value that fails."""

import unicodedata
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_dtu.arrays import (
    NO_TEXT,
    content,
    holds,
    integer,
    integers,
    longest,
    only,
    strings,
    text,
    unless,
)
from airflow_dtu.definition.source import FileFormat
from airflow_dtu.definition.types import Kind
from airflow_dtu.marks import MARK_FAULTS, Mark
from airflow_dtu.sources.parsing import literals, zones
from airflow_dtu.sources.parsing.amounts import bare_numbers
from airflow_dtu.sources.parsing.dates import parse_date
from airflow_dtu.sources.parsing.inference import ValueStyle
from airflow_dtu.sources.parsing.numbers import PLAIN, NumberStyle, parse_number
from airflow_dtu.sources.parsing.vectorised import vectorised_dates, vectorised_numbers
from airflow_dtu.sources.reading import FieldSpec
from airflow_dtu.sources.records import Limits

_MARK_MESSAGES = strings([MARK_FAULTS.get(mark) for mark in Mark])
_NEVER_EMPTY = integers([Mark.BINARY, Mark.COVERED, Mark.LEFT_OUT])
"""`null_text` can make an error cell empty, but these are faults whatever their text is."""


class Coerced(NamedTuple):
    """A column's canonical values, and the reason for each that has failed."""

    values: pa.Array
    messages: pa.Array | None = None


class ColumnCoercer:
    """Coerces a field's raw values to its type: vectorised where it can, else one by one."""

    def __init__(
        self, field: FieldSpec, style: ValueStyle, format: FileFormat, limits: Limits
    ) -> None:
        self._field, self._style, self._limits = field, style, limits
        is_text = field.type.kind == Kind.TEXT
        self._trim = format.trim or not is_text
        words = [*(format.null_text or []), "", *([] if is_text else ["NULL", "null"])]
        self._null_words = sorted(
            {unicodedata.normalize("NFC", word.strip() if self._trim else word) for word in words}
        )
        self._doubts_null = is_text and format.null_text is None
        self._booleans = literals.boolean_words(format.true_text, format.false_text)

    def __call__(self, raw: pa.Array, marks: pa.Array) -> Coerced:
        data = content(raw)
        values = self._cleaned(raw, data)
        empty = values.is_null()
        faults = []
        if self._field.required and empty.true_count:
            faults.append(_where(empty, "is required but empty"))
        if b"\0" in data:
            faults.append(_where(pc.match_substring(values, "\0"), literals.HOLDS_NUL))
        if self._doubts_null and holds(data, b"NULL"):
            faults.append(_where(pc.equal(values, text("NULL")), literals.NULL_IN_DOUBT))
        if marks.type != pa.null():
            is_excused = pc.and_not(empty, pc.is_in(marks, _NEVER_EMPTY))
            faults.append(unless(is_excused, _MARK_MESSAGES.take(marks)))
        typed = self._typed(values, marks)
        messages = _first_of(*faults, typed.messages)
        if messages is None or messages.null_count == len(messages):
            return Coerced(typed.values)
        return Coerced(unless(messages.is_valid(), typed.values), messages)

    def _cleaned(self, values: pa.Array, data: bytes) -> pa.Array:
        # If the values run together are composed, each of them is.
        if not data.isascii() and not unicodedata.is_normalized("NFC", data.decode()):
            values = strings([v and unicodedata.normalize("NFC", v) for v in values.to_pylist()])
        if self._trim and _may_have_spaces(data):
            values = pc.utf8_trim_whitespace(values)
        for word in self._null_words:
            if not word.isascii() or holds(data, word.encode()):
                values = unless(pc.equal(values, text(word)), values)
        return values

    def _typed(self, values: pa.Array, marks: pa.Array) -> Coerced:
        type = self._field.type
        if type.kind == Kind.TEXT:
            if type.length is None or longest(values) <= type.length:
                return Coerced(values)
            over = pc.greater(pc.utf8_length(values), integer(type.length))
            return Coerced(values, _where(over, literals.too_long(type.length)))
        if type.kind == Kind.BOOLEAN:
            return _one_by_one(values, partial(literals.parse_boolean, words=self._booleans))
        if type.kind in literals.DATES:
            return self._dates(values)
        if marks.type == pa.null():
            return self._amounts(values)
        is_native = pc.equal(marks, integer(Mark.NATIVE))
        native = self._numbers(only(is_native, values), PLAIN)
        return _merged(native, self._amounts(unless(is_native, values)))

    def _amounts(self, values: pa.Array) -> Coerced:
        """Numbers as people write them, with a currency or a percent sign."""
        style, percent = self._style.number, self._field.percent
        numbers, signs = (values, None) if self._field.is_bare else bare_numbers(values)
        if signs is None or percent == "number":
            return self._numbers(numbers, style)
        is_percent = pc.equal(signs, text("%"))
        parse = partial(
            parse_number, type=self._field.type, style=style, limits=self._limits, shift=-2
        )
        percents = _one_by_one(only(is_percent, numbers if percent else values), parse)
        return _merged(percents, self._numbers(unless(is_percent, numbers), style))

    def _numbers(self, values: pa.Array, style: NumberStyle) -> Coerced:
        type, limits = self._field.type, self._limits
        parse = partial(parse_number, type=type, style=style, limits=limits)
        return _completed(vectorised_numbers(values, type, style, limits), values, parse)

    def _dates(self, values: pa.Array) -> Coerced:
        kind, zoning = self._field.type.kind, self._field.zoning
        if kind == Kind.TIME or not (zoning.holds_instants or zones.may_have_offsets(values)):
            return self._local_times(values, kind)
        local, offsets = zones.split_offsets(values)
        convert = partial(zones.converted, zoning=zoning, limits=self._limits)
        if zoning.holds_instants:
            return self._instants(local, offsets, convert)
        has_offset = offsets.is_valid()
        times = self._local_times(only(has_offset, local), Kind.DATETIME)
        moved = _one_by_one(zones.paired(times.values, offsets), convert)
        typed = self._local_times(pc.coalesce(moved.values, unless(has_offset, values)), kind)
        return Coerced(typed.values, _first_of(times.messages, moved.messages, typed.messages))

    def _local_times(self, values: pa.Array, kind: Kind) -> Coerced:
        style, limits = self._style.date, self._limits
        parse = partial(parse_date, kind=kind, style=style, limits=limits)
        return _completed(vectorised_dates(values, kind, style, limits), values, parse)

    def _instants(
        self, local: pa.Array, offsets: pa.Array, convert: Callable[[str], str]
    ) -> Coerced:
        """On most days, all times take the same offset."""
        times = self._local_times(local, Kind.DATETIME)
        days = zones.paired(pc.utf8_slice_codeunits(times.values, 0, 10), offsets)
        suffix = partial(zones.suffix_for_day, zoning=self._field.zoning, limits=self._limits)
        suffixes = _one_by_one(days, suffix).values
        vectorised = pc.binary_join_element_wise(times.values, suffixes, text(""))
        typed = _completed(vectorised, zones.paired(times.values, offsets), convert)
        return Coerced(typed.values, _first_of(times.messages, typed.messages))


def _may_have_spaces(data: bytes) -> bool:
    """As signed bytes, those beyond ASCII are below the space too."""
    return bool(np.frombuffer(data, np.int8).min(initial=127) <= ord(" "))


def _merged(one: Coerced, other: Coerced) -> Coerced:
    """Of two parts of a column."""
    return Coerced(pc.coalesce(one.values, other.values), _first_of(one.messages, other.messages))


def _completed(vectorised: pa.Array, values: pa.Array, parse: Callable[[str], str]) -> Coerced:
    if vectorised.null_count == values.null_count:
        return Coerced(vectorised)
    rest = _one_by_one(unless(vectorised.is_valid(), values), parse)
    return Coerced(pc.coalesce(vectorised, rest.values), rest.messages)


def _one_by_one(values: pa.Array, parse: Callable[[str], str]) -> Coerced:
    """Parses each distinct value once."""
    distinct = values.dictionary_encode()
    typed: list[str | None] = []
    messages: list[str | None] = []
    for value in distinct.dictionary.to_pylist():
        try:
            typed.append(parse(value))
            messages.append(None)
        except ValueError as error:
            typed.append(None)
            messages.append(str(error))
    reasons = strings(messages).take(distinct.indices) if any(messages) else None
    return Coerced(strings(typed).take(distinct.indices), reasons)


def _where(mask: pa.Array, message: str) -> pa.Array:
    return pc.if_else(mask, text(message), NO_TEXT)


def _first_of(*messages: pa.Array | None) -> pa.Array | None:
    present = [each for each in messages if each is not None]
    return pc.coalesce(*present) if present else None
