"""Reads the rows of a workbook: picks the sheet, the range and the header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import IO

from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.errors import nearest
from airflow_dtu.marks import Mark
from airflow_dtu.names import find
from airflow_dtu.sources import corrections
from airflow_dtu.sources.parsing.amounts import currency_of
from airflow_dtu.sources.parsing.literals import NUMBERS
from airflow_dtu.sources.raw import MAX_SHOWN, RawBatch, RawRow, in_batches
from airflow_dtu.sources.reading import FieldSpec, Reading
from airflow_dtu.sources.tabular import header
from airflow_dtu.sources.tabular.body import read_body
from airflow_dtu.sources.tabular.header import SEARCHED_ROWS, Header
from airflow_dtu.sources.tabular.lines import TableLine
from airflow_dtu.streams.limits import MAX_COLUMNS, TOO_MANY_COLUMNS
from airflow_dtu.workbooks.cells import (
    Cell,
    NumberFormat,
    Sheet,
    SheetRow,
    column_index,
    column_letters,
    shown,
    texts,
)
from airflow_dtu.workbooks.merged_cells import MergedCells
from airflow_dtu.workbooks.opening import open_workbook


@dataclass(frozen=True)
class _Area:
    """The cells that `range` selects."""

    left: int = 0
    top: int = 1
    right: int = 26**3
    bottom: int = ROWS_PER_FILE

    @classmethod
    def of(cls, range: str | None) -> "_Area":
        match = re.fullmatch(r"([A-Z]+)(\d*):([A-Z]+)(\d*)", range or "")
        if not match:
            return cls()
        left, right = sorted([column_index(match[1]), column_index(match[3])])
        top, bottom = sorted([int(match[2] or 1), int(match[4] or ROWS_PER_FILE)])
        return cls(left, top, right, bottom)


@dataclass(frozen=True)
class _Candidate:
    """A sheet, and the row in it that looks most like the header."""

    sheet: Sheet
    score: int
    line: int
    names: list[str]


def read(stream: IO[bytes], reading: Reading) -> Iterator[RawBatch]:
    with open_workbook(stream, reading.format.encoding, reading.progress) as sheets:
        if reading.original_format:
            yield from in_batches(_corrected(sheets, reading), reading)
        else:
            yield from _table(sheets, reading)


def first_rows(stream: IO[bytes], reading: Reading) -> list[tuple[str, list[str]]]:
    """Each row that may be the header, with its sheet. Visible sheets come first."""
    with open_workbook(stream, reading.format.encoding) as sheets:
        return [
            (sheet.name, texts(cells))
            for sheet in sorted(_named(sheets, reading), key=lambda each: not each.visible)
            for _, cells in islice(_rows(sheet, _Area(), reading), SEARCHED_ROWS)
        ]


def _corrected(sheets: list[Sheet], reading: Reading) -> Iterator[RawRow]:
    """A sheet of a rejects workbook, without the columns that were added to the rows."""
    chosen = _choose(_named(sheets, reading), _Area(), reading)
    names = ["" if name in corrections.OWN_COLUMNS else name for name in chosen.names]
    columns = header.by_name(names, reading, chosen.line, excused=_lacked(names, reading))
    check = chosen.names.index(corrections.CHECK) if corrections.CHECK in chosen.names else -1
    merged = _merged(chosen.sheet, _Area(), columns, chosen.line)
    for line, cells in _rows(chosen.sheet, _Area(), reading, merged):
        own = {p: cell for p, cell in cells.items() if p in columns.indexes and _is_filled(cell)}
        if line <= chosen.line or not own:
            continue
        row = _row(line, cells, columns, reading)
        values = {field.name: text for field, text in zip(reading.fields, row.values, strict=True)}
        if check in cells and corrections.is_unchanged(shown(cells[check])[0], values):
            text = ",".join(value or "" for value in row.values)
            row = row._replace(fault=corrections.UNCHANGED, shown=text[:MAX_SHOWN])
        if reading.gives_original_lines:
            row = row._replace(line=_original_line(cells, chosen.names, reading, line))
        yield row


def _original_line(cells: dict[int, Cell], names: list[str], reading: Reading, line: int) -> int:
    position = names.index(corrections.LINE) if corrections.LINE in names else -1
    text = shown(cells[position])[0] if position in cells else ""
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise reading.error(
            f'the row has no "{corrections.LINE}", so it corrects no row of the upload. '
            "To add a row, put it into the file and upload that again.",
            line,
        )
    return int(text)


def _lacked(names: list[str], reading: Reading) -> list[str]:
    """The fields that a rejects workbook has no column for, as their file had none."""
    assert reading.original_format
    lacked = reading.original_format.lacked
    if lacked is None:
        # Its notes do not say. A column that the job does not know may be a renamed one.
        known = {"", *header.column_keys(reading)}
        lacked = reading.original_format.fields if known.issuperset(map(header.key, names)) else []
    return [field.name for field in reading.fields if field.name in lacked and not field.required]


def _table(sheets: list[Sheet], reading: Reading) -> Iterator[RawBatch]:
    if any(sheet.name == corrections.NOTES_SHEET for sheet in sheets):
        raise reading.error(
            "this is a rejects workbook, which must not pass for the whole input. Keep it as "
            ".xlsx where `file` does not match it, and give it to a run with `--file`, or as "
            "Files in the trigger form."
        )
    area = _Area.of(reading.format.range)
    chosen = _choose(_named(sheets, reading), area, reading)
    if reading.format.header is False:
        columns, header_line = header.by_position(reading), 0
    else:
        header_line = chosen.line
        header.require_above_data(reading, header_line)
        columns = header.by_name(chosen.names, reading, header_line, sheet=chosen.sheet.name)
    return read_body(_lines(chosen.sheet, area, columns, header_line, reading), columns, reading)


def _lines(
    sheet: Sheet, area: _Area, columns: Header, header_line: int, reading: Reading
) -> Iterator[TableLine]:
    named = {index for index, name in enumerate(columns.names) if name}
    unnamed: set[int] = set()
    last_name = columns.names[columns.named_width - 1]
    merged = _merged(sheet, area, columns, header_line)
    read = set(columns.indexes)
    for number, cells in _rows(sheet, area, reading, merged):
        if number <= header_line or merged.is_heading(number, cells.keys() & read):
            continue
        first = next((cells[index] for index in sorted(cells) if _is_filled(cells[index])), "")
        lead = first.strip() if isinstance(first, str) else first[0]
        line = TableLine(_row(number, cells, columns, reading), lead, partial(texts, cells))
        if cells.get(columns.named_width - 1) == last_name and columns.is_repeated_by(texts(cells)):
            line = line.rejected(header.REPEATS_HEADER)
        elif extra := [index for index in cells.keys() - named if _is_filled(cells[index])]:
            if reading.format.header is False:
                line = line.rejected(f"has too many fields: the job has {len(named)}")
            else:
                unnamed.update(extra)
        yield line
    for index in sorted(unnamed):
        header.warn_unnamed(reading, column_letters(area.left + index))


def _merged(sheet: Sheet, area: _Area, columns: Header, header_line: int) -> MergedCells:
    """Those in the job's columns."""
    read = {area.left + index for index in columns.indexes if index is not None}
    own = (merge for merge in sheet.merges() if merge.column in read)
    return MergedCells((each._replace(column=each.column - area.left) for each in own), header_line)


def _row(line: int, cells: dict[int, Cell], columns: Header, reading: Reading) -> RawRow:
    values: list[str | None] = []
    marks = []
    for index, field in zip(columns.indexes, reading.fields, strict=True):
        cell = None if index is None else cells.get(index, "")
        value, mark = shown(cell, field.type.kind) if isinstance(cell, tuple) else (cell, Mark.TEXT)
        if value and mark == Mark.NATIVE and field.type.kind in NUMBERS and isinstance(cell, tuple):
            value = _as_meant(value, cell[1], field, line, reading)
        values.append(value)
        marks.append(mark)
    return RawRow(line, values, marks)


def _as_meant(
    number: str, format: NumberFormat | Mark, field: FieldSpec, line: int, reading: Reading
) -> str:
    """A cell's format says what a text would say with a currency or percent sign."""
    if isinstance(format, Mark):
        return number
    if format.mask and (currency := currency_of(format.mask.literal)):
        reading.note_currency(field, currency, line)
    if format.mask and format.mask.literal == "%" and field.percent == "fraction":
        return f"{Decimal(number).scaleb(-2):f}"
    if format.shows == "percent" and field.percent == "number":
        return f"{Decimal(number).scaleb(2):f}"
    return number


def _rows(
    sheet: Sheet, area: _Area, reading: Reading, merged: MergedCells | None = None
) -> Iterator[SheetRow]:
    """The rows with a value of their own within the area, with columns counted from its left."""
    for line, cells in sheet.rows():
        if line > area.bottom:
            return
        if reading.format.range:
            cells = {c - area.left: v for c, v in cells.items() if area.left <= c <= area.right}
        is_row = line >= area.top and any(map(_is_filled, cells.values()))
        if merged:
            merged.fill(line, cells)
        if is_row:
            if max(cells) >= MAX_COLUMNS:
                raise reading.error(TOO_MANY_COLUMNS, line)
            yield line, cells


def _is_filled(cell: Cell) -> bool:
    return not (isinstance(cell, str) and cell.isspace())


def _named(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    if reading.format.sheet is None:
        return [sheet for sheet in sheets if sheet.name == reading.preferred_sheet] or sheets
    names = [sheet.name for sheet in sheets]
    name = find(reading.format.sheet, names)
    if name is None:
        raise reading.error(
            f'the workbook has no sheet "{reading.format.sheet}". Correct `sheet`.'
            + nearest(reading.format.sheet, names)
        )
    return [sheets[names.index(name)]]


def _choose(sheets: list[Sheet], area: _Area, reading: Reading) -> _Candidate:
    candidates = [each for sheet in sheets if (each := _candidate(sheet, area, reading))]
    if not candidates:
        raise reading.error(
            "the workbook is empty where it is read: it has not even a header. "
            "Check the file, and `sheet`, `range` and `header`."
        )
    best = max(candidates, key=lambda each: (each.score, each.sheet.visible))
    if not best.score:
        raise header.not_found(reading, best.names, best.line)
    fitting = [each for each in candidates if each is best or _rivals(each, best, reading)]
    in_doubt = [each.sheet.name for each in fitting if each.sheet.visible >= best.sheet.visible]
    if len(in_doubt) > 1:
        raise reading.error(
            f"the sheets {header.quoted(in_doubt)} each have columns of the job. "
            "Name the right one in `sheet`."
        )
    for other in fitting:
        if other.sheet.name not in in_doubt:
            reading.warn(
                f'sheet "{best.sheet.name}" is read, and not the hidden "{other.sheet.name}", '
                "which has columns of the job too. Name the right one in `sheet`"
            )
    return best


def _rivals(other: _Candidate, best: _Candidate, reading: Reading) -> bool:
    """Whether it may be the right sheet, with a column renamed or without optional ones."""
    needed = {header.key(field.column) for field in reading.fields if not field.optional}
    has_needed = other.score > 0 and header.score(other.names, needed) == len(needed)
    return has_needed or 2 * other.score > best.score


def _candidate(sheet: Sheet, area: _Area, reading: Reading) -> _Candidate | None:
    row, expected = reading.format.header, header.column_keys(reading)
    rows = _rows(sheet, area, reading)
    if not isinstance(row, bool):
        rows = (each for each in islice(rows, row + 1) if each[0] in (row, row + 1))
    best = stacked = above = None
    for line, cells in islice(rows, SEARCHED_ROWS):
        names = texts(cells)
        score = len(expected) if row is False else header.score(names, expected)
        if (best is None or score > best.score) and (isinstance(row, bool) or line == row):
            best = _Candidate(sheet, score, line, names)
        if best and best.score == len(expected):
            break
        if above and above[0] == line - 1:
            both = header.stacked(above[1], names, expected)
            if (score := header.score(both, expected)) > (stacked.score if stacked else 0):
                stacked = _Candidate(sheet, score, line, both)
        above = line, names
    return stacked if stacked and best and stacked.score > best.score else best
