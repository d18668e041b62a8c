"""Reads the rows of a text file."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from airflow_dtu.arrays import content, text
from airflow_dtu.sources.csv_blocks import Block, parse_block
from airflow_dtu.sources.csv_header import find_header
from airflow_dtu.sources.csv_records import Dialect, Record, next_record
from airflow_dtu.sources.header import REPEATS_HEADER, Header, warn_unnamed
from airflow_dtu.sources.raw import MAX_SHOWN, RawBatch, Row, in_batches, joined
from airflow_dtu.sources.reading import Reading
from airflow_dtu.sources.text_lines import TextLines, count_line_ends

NARROW_CHARACTERS = 32_000
_END_OF_FILE = "\x1a"
"""DOS programs write it after the last line."""


def read_csv(stream: IO[bytes], size: int, reading: Reading) -> Iterator[RawBatch]:
    lines = TextLines(stream, size, reading)
    header, dialect = find_header(lines, reading)
    yield from joined(_pieces(lines, header, dialect, reading))


def _pieces(
    lines: TextLines, header: Header, dialect: Dialect, reading: Reading
) -> Iterator[RawBatch]:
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
        if block and (batch := _batch(block, header, reading)) is not None:
            lines.skip(block.characters, block.line_count)
            yield batch
            continue
        last_line = lines.number + max(1, count_line_ends(piece))
        if is_narrow:
            yield from in_batches(_strict_rows(lines, last_line, header, dialect, reading), reading)
        else:
            narrow_until = last_line


def _strict_rows(
    lines: TextLines, last_line: int, header: Header, dialect: Dialect, reading: Reading
) -> Iterator[Row]:
    width = len(header.names)
    unnamed = {place for place in range(header.named_width) if not header.names[place]}
    while lines.number < last_line and (record := next_record(lines, dialect, width, reading)):
        cells = record.cells
        if "".join(cells).strip() in ("", _END_OF_FILE) and not record.fault:
            continue
        fault = record.fault or _width_fault(record, header, reading)
        if header.is_repeated_by(cells):
            fault = REPEATS_HEADER
        cells += [""] * (width - len(cells))
        values = [None if place is None else cells[place] for place in header.places]
        if fault:
            yield Row(record.line, values, None, fault, record.text[:MAX_SHOWN].rstrip("\r\n"))
            continue
        for place in [place for place in unnamed if cells[place].strip()]:
            unnamed.remove(place)
            warn_unnamed(reading, place + 1)
        yield Row(record.line, values)


def _width_fault(record: Record, header: Header, reading: Reading) -> str | None:
    count, named = len(record.cells), header.named_width
    if count == named:
        return None
    # A value under a bare separator at the header's end is one that has shifted there.
    if named < count <= len(header.names) and not "".join(record.cells[named:]).strip():
        return None
    owner = "job" if reading.format.header is False else "header"
    return f"has too {'many' if count > named else 'few'} fields: the {owner} has {named}"


def _batch(block: Block, header: Header, reading: Reading) -> RawBatch | None:
    """None if a row has a fault, which is for the strict reader to describe."""
    if any(_filled(column).true_count for column in block.columns[header.named_width :]):
        return None
    if _may_repeat_header(block, header):
        return None
    for place, name in enumerate(header.names[: header.named_width]):
        if not name and _filled(block.columns[place]).true_count:
            warn_unnamed(reading, place + 1)
    filled = _filled(block.columns[0])
    for column in block.columns[1:]:
        if filled.false_count:
            filled = pc.or_(filled, _filled(column))
    absent = pa.nulls(len(filled), pa.string())
    values = [absent if place is None else block.columns[place] for place in header.places]
    batch = RawBatch.of_text(block.lines, values)
    return batch.only(filled) if filled.false_count else batch


def _may_repeat_header(block: Block, header: Header) -> bool:
    name, column = header.names[header.named_width - 1], block.columns[header.named_width - 1]
    if name.isascii() and name.lower().encode() not in content(column).lower():
        return False
    found = pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(column)), text(name.lower()))
    rows = zip(*(each.filter(found).to_pylist() for each in block.columns), strict=True)
    return any(map(header.is_repeated_by, rows))


def _filled(column: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(column), text(""))
