"""Reads the rows that a database driver returns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from airflow_dtu.sources.header import Header, by_name, by_position
from airflow_dtu.sources.literals import canonical
from airflow_dtu.sources.raw import Mark, RawBatch, Row, in_batches
from airflow_dtu.sources.reading import Reading

_MARKS: dict[type, int] = {
    str: Mark.TEXT,
    type(None): Mark.TEXT,
    bytes: Mark.BINARY,
    bytearray: Mark.BINARY,
    memoryview: Mark.BINARY,
}


def read_query(
    columns: Sequence[str], batches: Iterable[Sequence[Sequence[object]]], reading: Reading
) -> Iterator[RawBatch]:
    header = header_of(columns, reading)
    return in_batches(_rows(chain.from_iterable(batches), header), reading)


def header_of(columns: Sequence[str], reading: Reading) -> Header:
    if reading.format.header is not False:
        return by_name(columns, reading, None)
    if len(columns) != len(reading.fields):
        raise reading.error(
            f"the query has {len(columns)} columns for {len(reading.fields)} fields. "
            "Select one for each field, or remove `header: false`."
        )
    return by_position(reading)


def _rows(rows: Iterable[Sequence[object]], header: Header) -> Iterator[Row]:
    native = int(Mark.NATIVE)
    for line, row in enumerate(rows, 1):
        cells = [None if place is None else row[place] for place in header.places]
        yield Row(
            line,
            [str(cell) if type(cell) in (str, int) else canonical(cell) for cell in cells],
            [_MARKS.get(type(cell), native) for cell in cells],
        )
