"""Finds the sheet and the header of a file that no job describes yet."""

import codecs
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.definition.source import FileFormat
from airflow_dtu.drafting.naming import words
from airflow_dtu.sources import header
from airflow_dtu.sources.csv_header import first_lines
from airflow_dtu.sources.files import reason_of
from airflow_dtu.sources.reading import MAX_COLUMNS, Reading
from airflow_dtu.sources.text_lines import TextLines
from airflow_dtu.sources.workbook import first_rows

_ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Heading:
    columns: list[str]
    options: dict[str, str]
    """What the source must set to read the file."""
    other_sheets: list[str]
    """Those that fit as well."""


def find_heading(path: Path, table: TableInfo, options: dict[str, str]) -> Heading:
    """The header is the row near the top that names most of the table's columns."""
    options = dict(options)
    reading = Reading(str(path), FileFormat.model_validate(options), [], 1)
    try:
        with path.open("rb") as stream:
            if stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                options.setdefault("encoding", "utf-16")
                reading.format = FileFormat.model_validate(options)
            rows = _top_rows(stream, path.stat().st_size, reading)
    except OSError as error:
        raise reading.error(f"cannot be read: {reason_of(error)}.") from None
    known = {word for name in table.column_names for word in (*words(name), header.key(name))}

    def fit(cells: list[str]) -> tuple[int, int]:
        filled = [cell[:200] for cell in cells[:MAX_COLUMNS] if cell.strip()]
        named = {cell for cell in filled if known.intersection([*words(cell), header.key(cell)])}
        return len(named), len(filled)

    fits = [(fit(cells), sheet, cells) for sheet, cells in rows]
    if not any(filled for (_, filled), _, _ in fits):
        raise reading.error("the file is empty: it has not even a header.")
    best, sheet, cells = max(fits, key=lambda each: each[0] if each[0][0] else (0, 0))
    if len({name for name, _ in rows}) > 1 or "sheet" in options:
        options["sheet"] = sheet
    rivals = dict.fromkeys(name for own, name, _ in fits if own[0] == best[0] and name != sheet)
    return Heading([cell.strip() for cell in cells if cell.strip()], options, list(rivals))


def _top_rows(stream: IO[bytes], size: int, reading: Reading) -> list[tuple[str, list[str]]]:
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    if start in (_ZIP, _COMPOUND):
        return first_rows(stream, start == _ZIP, reading)
    if reading.format.sheet:
        raise reading.error("this is not a workbook. Leave out `sheet`.")
    if not size:
        return []
    return [("", cells) for cells in first_lines(TextLines(stream, size, reading), reading)]
