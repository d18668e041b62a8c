"""The fast way through a CSV file: Arrow's parser, for blocks that are provably well formed.

Arrow reads `"x"y` as `xy` and lets an open quote swallow rows, so it sees only blocks in which
neither occurs. Everything else is left to the strict reader.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from airflow_dtu.arrays import content, integers, longest
from airflow_dtu.sources.formats.csv_records import Dialect
from airflow_dtu.streams.limits import MAX_CELL


@dataclass(frozen=True)
class Columns:
    characters: int
    line_count: int
    lines: pa.Array
    """The line that each row starts in."""
    columns: list[pa.Array]


def parse_block(text: str, dialect: Dialect, width: int, first_line: int) -> Columns | None:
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
    return Columns(len(text), line_count, lines, columns)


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
    return bool(pc.match_substring_regex(whole, _grammar(dialect)).true_count)


@cache
def _grammar(dialect: Dialect) -> str:
    quote, end = rf"\x{ord(dialect.quote):02x}", rf"\x{ord(dialect.delimiter):02x}\r\n"
    quoted = f"{quote}(?:[^{quote}]|{quote}{quote})*{quote}"
    # A quote inside a value is data, as in 5" disk. After leading spaces it may not be.
    bare = f"[^{quote}{end}]*|[^ {quote}{end}][^{end}]*"
    return rf"\A(?:(?:{quoted}|{bare})[{end}])*\z"


def _parse(data: pa.Buffer, dialect: Dialect, width: int) -> list[pa.Array] | None:
    names = [str(place) for place in range(width)]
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
