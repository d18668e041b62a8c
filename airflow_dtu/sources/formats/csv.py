"""Reads the rows of a text file with separators.

Blocks that are provably well formed take the fast path through Arrow's parser. Arrow reads `"x"y`
as `xy` and lets an open quote swallow rows, so all else is left to the strict `csv_records`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from airflow_dtu.arrays import any_matches, content, holds, integers, longest, strings, text
from airflow_dtu.sources.formats.csv_header import find_header
from airflow_dtu.sources.formats.csv_records import CsvRecord, Dialect, next_record
from airflow_dtu.sources.raw import RawBatch, RawRow, joined
from airflow_dtu.sources.reading import Reading
from airflow_dtu.sources.tabular.body import LineBlock, read_body
from airflow_dtu.sources.tabular.header import REPEATS_HEADER, Header, warn_unnamed
from airflow_dtu.sources.tabular.lines import TableLine
from airflow_dtu.sources.tabular.text_lines import TextLines
from airflow_dtu.streams.chunks import count_line_ends
from airflow_dtu.streams.limits import MAX_CELL
from airflow_dtu.workbooks.cells import PROTECTED, unprotected

NARROW_CHARACTERS = 32_000
_END_OF_FILE = "\x1a"
"""DOS programs write it after the last line."""


@dataclass(frozen=True)
class _ParsedBlock:
    """The rows that Arrow has parsed from a block of text."""

    characters: int
    line_count: int
    lines: pa.Array
    """The line that each row starts in."""
    columns: list[pa.Array]


def read(stream: IO[bytes], reading: Reading) -> Iterator[RawBatch]:
    lines = TextLines(stream, reading)
    header, dialect = find_header(lines, reading)
    lines.skip_to(reading.format.first_row or 0)
    yield from joined(read_body(_pieces(lines, header, dialect, reading), header, reading))


def _pieces(
    lines: TextLines, header: Header, dialect: Dialect, reading: Reading
) -> Iterator[TableLine | LineBlock]:
    """Narrows in on what the fast reader refuses, so that a few bad rows cost little."""
    narrow_until = 0
    while True:
        is_narrow = lines.number < narrow_until
        piece = lines.block(NARROW_CHARACTERS if is_narrow else None)
        if not piece:
            return
        block = None
        if _END_OF_FILE not in piece:
            block = parse_block(piece, dialect, len(header.names), lines.number + 1)
        if block and (rows := _block(block, holds(piece, PROTECTED), header, dialect, reading)):
            lines.skip(block.characters, block.line_count)
            yield rows
            continue
        last_line = lines.number + max(1, count_line_ends(piece))
        if is_narrow:
            yield from _strict_lines(lines, last_line, header, dialect, reading)
        else:
            narrow_until = last_line


def _strict_lines(
    lines: TextLines, last_line: int, header: Header, dialect: Dialect, reading: Reading
) -> Iterator[TableLine]:
    width = len(header.names)
    unnamed = {index for index in range(header.named_width) if not header.names[index]}
    while lines.number < last_line and (record := next_record(lines, dialect, width, reading)):
        cells = list(map(unprotected, record.cells)) if PROTECTED in record.text else record.cells
        lead = next(filter(None, map(str.strip, cells)), "")
        if not record.fault and "".join(cells).strip() in ("", _END_OF_FILE):
            continue
        fault = record.fault or _width_fault(record, header, reading)
        if header.is_repeated_by(cells):
            fault = REPEATS_HEADER
        cells += [""] * (width - len(cells))
        values = [None if index is None else cells[index] for index in header.indexes]
        line = TableLine(RawRow(record.line, values), lead, cells.copy, record.text)
        if fault:
            yield line.rejected(fault)
            continue
        for index in [index for index in unnamed if cells[index].strip()]:
            unnamed.remove(index)
            warn_unnamed(reading, index + 1)
        yield line


def _width_fault(record: CsvRecord, header: Header, reading: Reading) -> str | None:
    count, named = len(record.cells), header.named_width
    if count == named:
        return None
    # A value under a bare separator at the header's end is one that has shifted there.
    if named < count <= len(header.names) and not "".join(record.cells[named:]).strip():
        return None
    owner = "job" if reading.format.header is False else "header"
    return f"has too {'many' if count > named else 'few'} fields: the {owner} has {named}"


def _block(
    block: _ParsedBlock, has_protected: bool, header: Header, dialect: Dialect, reading: Reading
) -> LineBlock | None:
    """None if a row has a fault, which is for the strict reader to describe."""
    if has_protected:
        block = replace(block, columns=list(map(_unprotected, block.columns)))
    if any(_filled(column).true_count for column in block.columns[header.named_width :]):
        return None
    if _may_repeat_header(block, header):
        return None
    for index, name in enumerate(header.names[: header.named_width]):
        if not name and _filled(block.columns[index]).true_count:
            warn_unnamed(reading, index + 1)
    columns, lines = block.columns, block.lines
    leads = pc.utf8_trim_whitespace(columns[0])
    for column in columns[1:]:
        if not (is_blank := pc.equal(leads, text(""))).true_count:
            break
        leads = pc.if_else(is_blank, pc.utf8_trim_whitespace(column), leads)
    if (filled := pc.not_equal(leads, text(""))).false_count:
        lines, leads, *columns = (each.filter(filled) for each in (lines, leads, *columns))
    absent = pa.nulls(len(lines), pa.string())
    batch = RawBatch.of_text(lines, [absent if p is None else columns[p] for p in header.indexes])

    def lines_of(start: int, stop: int) -> Iterator[TableLine]:
        listed = (each[start:stop].to_pylist() for each in (lines, leads, *columns))
        for line, lead, *cells in zip(*listed, strict=True):
            values = [None if index is None else cells[index] for index in header.indexes]
            written = dialect.delimiter.join(cells) + "\n"
            yield TableLine(RawRow(line, values), lead, cells.copy, written)

    return LineBlock(batch, leads, lines_of)


def _unprotected(column: pa.Array) -> pa.Array:
    if PROTECTED.encode() not in content(column):
        return column
    return strings(list(map(unprotected, column.to_pylist())))


def _may_repeat_header(block: _ParsedBlock, header: Header) -> bool:
    name, column = header.names[header.named_width - 1], block.columns[header.named_width - 1]
    if name.isascii() and name.lower().encode() not in content(column).lower():
        return False
    found = pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(column)), text(name.lower()))
    rows = zip(*(each.filter(found).to_pylist() for each in block.columns), strict=True)
    return any(map(header.is_repeated_by, rows))


def _filled(column: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(column), text(""))


def parse_block(text: str, dialect: Dialect, width: int, first_line: int) -> _ParsedBlock | None:
    """The rows at the start of `text`, or None if they need the strict reader."""
    marks = dialect.delimiter + dialect.quote
    if not marks.isascii() or "\0" in text or "\0" in marks or text.startswith("\ufeff"):
        return None
    if dialect.escape and dialect.escape in text:
        return None
    has_quotes = not dialect.is_plain(text)
    if has_quotes:
        text = _without_open_quote(text, dialect.quote)
    encoded = text.encode()
    data, line_count = pa.py_buffer(encoded), _count_lines(encoded)
    # Arrow widens an empty line to a full row, which for very many would fill the memory.
    if not text.endswith(("\n", "\r")) or line_count * width > 2 * len(text):
        return None
    if has_quotes and not _is_well_quoted(data, dialect):
        return None
    columns = _parse(data, dialect, width)
    if columns is None or max(map(longest, columns)) > MAX_CELL:
        return None
    lines = integers(np.arange(first_line, first_line + len(columns[0])))
    if len(lines) != line_count:
        lines = _after_line_breaks(lines, columns)
    return _ParsedBlock(len(text), line_count, lines, columns)


def _count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    is_feed = codes == ord("\n")
    if b"\r" not in data:
        return int(np.count_nonzero(is_feed))
    after_returns = np.flatnonzero(codes == ord("\r")) + 1
    pairs = np.count_nonzero(is_feed[after_returns[after_returns < len(codes)]])
    return int(np.count_nonzero(is_feed) + len(after_returns) - pairs)


def _without_open_quote(text: str, quote: str) -> str:
    """Cut off a last record that goes on in the next block. A wrong cut fails the proof."""
    end, quotes = len(text), text.count(quote)
    for _ in range(100):
        if quotes % 2 == 0:
            return text[:end]
        start = text.rfind("\n", 0, text.rfind(quote, 0, end)) + 1
        end, quotes = start, quotes - text.count(quote, start, end)
    return text


def _is_well_quoted(data: pa.Buffer, dialect: Dialect) -> bool:
    offsets = pa.py_buffer(np.array([0, data.size], np.int32))
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, data])
    return any_matches(whole, _grammar(dialect))


@cache
def _grammar(dialect: Dialect) -> str:
    quote, end = rf"\x{ord(dialect.quote):02x}", rf"\x{ord(dialect.delimiter):02x}\r\n"
    quoted = f"{quote}(?:[^{quote}]|{quote}{quote})*{quote}"
    # A quote inside a value is data, as in 5" disk. After leading spaces it may not be.
    bare = f"[^{quote}{end}]*|[^ {quote}{end}][^{end}]*"
    return rf"\A(?:(?:{quoted}|{bare})[{end}])*\z"


def _parse(data: pa.Buffer, dialect: Dialect, width: int) -> list[pa.Array] | None:
    names = [str(index) for index in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=data.size + 1),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:  # A row with too many or too few fields.
        return None
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]


def _after_line_breaks(lines: pa.Array, columns: list[pa.Array]) -> pa.Array:
    breaks = integers(np.zeros(len(lines)))
    for column in columns:
        data = content(column)
        if b"\n" in data or b"\r" in data:
            breaks = pc.add(breaks, pc.count_substring_regex(column, r"\r\n?|\n"))
    return pc.add(lines, pc.subtract(pc.cumulative_sum(breaks), breaks))
