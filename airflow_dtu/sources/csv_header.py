"""Finds a text file's header and separator, from the job's own column names."""

import csv
import re
from collections.abc import Iterator

from airflow_dtu.sources import header
from airflow_dtu.sources.csv_records import Dialect, next_record
from airflow_dtu.sources.header import SEARCHED_ROWS, Header
from airflow_dtu.sources.reading import (
    CELL_TOO_LARGE,
    MAX_CELL,
    MAX_COLUMNS,
    MB,
    TOO_MANY_COLUMNS,
    Reading,
)
from airflow_dtu.sources.text_lines import TextLines

DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_CONTENT = re.compile(r"[^\s,;|]")


def find_header(lines: TextLines, reading: Reading) -> tuple[Header, Dialect]:
    """Leaves `lines` just before the first row of data."""
    dialects = _dialects(lines, reading)
    row = reading.format.header
    if not isinstance(row, bool):
        while lines.number < row - 1 and next(lines, None):
            pass
        if lines.number != row - 1 or not lines.block():
            raise reading.error(f"`header` is {row}, but there is no header in that line.")
    before = lines.number
    top = _top(lines)
    if row is False:
        lines.put_back(top)
        return header.by_position(reading), _by_width(top, dialects, reading)
    if not any(map(_CONTENT.search, top)):
        raise reading.error("the file is empty: it has not even a header. Have it sent again.")
    place, dialect = _by_names(top, dialects, reading, before)
    lines.put_back(top[place:])
    record = next_record(lines, dialect, MAX_COLUMNS, reading)
    assert record
    return header.by_name(record.cells, reading, record.line), dialect


def first_lines(lines: TextLines, reading: Reading) -> list[list[str]]:
    """Each line that may be the header, split by each separator that it may have."""
    dialects = _dialects(lines, reading)
    top = _top(lines)
    places = [place for place, line in enumerate(top) if _CONTENT.search(line)]
    splits = (sorted(_splits(top, place, dialects), key=len, reverse=True) for place in places)
    return [cells for each in splits for cells in each]


def _dialects(lines: TextLines, reading: Reading) -> list[Dialect]:
    first = next(lines, "")
    declared = _SEPARATOR_LINE.fullmatch(first)
    if first and not declared:
        lines.put_back([first])
    delimiters = reading.format.delimiter or (declared[1] if declared else DELIMITERS)
    if delimiters == DELIMITERS and reading.label.lower().endswith(".tsv"):
        delimiters = "\t,;|"
    taken = (reading.format.quote, reading.format.escape, "\r")
    if dialects := [Dialect.of(reading, each) for each in delimiters if each not in taken]:
        return dialects
    raise reading.error("the separator cannot be the quote or escape character. Set `delimiter`.")


def _top(lines: TextLines) -> list[str]:
    top: list[str] = []
    rows = size = 0
    for line in lines:
        top.append(line)
        rows += bool(_CONTENT.search(line))
        size += len(line) + 16
        if rows >= SEARCHED_ROWS or size > 2 * MB:
            break
    return top


def _splits(top: list[str], place: int, dialects: list[Dialect]) -> Iterator[list[str]]:
    """Each line is tried as a start, as a title above the header need not be valid CSV."""
    for dialect in dialects:
        try:
            yield dialect.split(top[place], top[place + 1 : place + SEARCHED_ROWS])
        except csv.Error:
            yield []


def _by_names(
    top: list[str], dialects: list[Dialect], reading: Reading, before: int
) -> tuple[int, Dialect]:
    wanted = header.wanted_keys(reading)
    places = [place for place, line in enumerate(top) if _CONTENT.search(line)]
    if reading.format.header is not True:
        places = [0]
    best, found = 0, None
    for place in places:
        for dialect, cells in zip(dialects, _splits(top, place, dialects), strict=True):
            if (score := header.score(cells[: MAX_COLUMNS + 1], wanted)) > best:
                best, found = score, (place, dialect)
        if best == len(wanted):
            break
    if found:
        return found
    line = before + places[0] + 1
    cells = max(_splits(top, places[0], dialects), key=len) or [top[places[0]]]
    if len(cells) > MAX_COLUMNS:
        raise reading.error(TOO_MANY_COLUMNS, line)
    if max(map(len, cells)) > MAX_CELL:
        raise reading.error(CELL_TOO_LARGE, line)
    raise header.not_found(reading, cells, line)


def _by_width(top: list[str], dialects: list[Dialect], reading: Reading) -> Dialect:
    width = len(reading.fields)
    places = [place for place, line in enumerate(top) if _CONTENT.search(line)]
    if len(dialects) == 1 or width == 1 or not places:
        return dialects[0]
    for place in places:
        splits = zip(dialects, _splits(top, place, dialects), strict=True)
        fitting = [dialect for dialect, cells in splits if len(cells) == width]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise reading.error(
                f"more than one separator splits the rows into {width} fields. Set `delimiter`."
            )
    raise reading.error(
        f"no separator splits the rows into the job's {width} fields. With `header: false`, "
        "give a field for every column, or set `delimiter`."
    )
