"""Writes the rows of a new workbook's sheets. openpyxl takes five times as long for a cell."""

import re
import shutil
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from airflow_dtu.workbooks.appending import cell_xml
from airflow_dtu.workbooks.xlsx import main_part, sheet_parts

_DAY_ZERO, _DAY = datetime(1899, 12, 30), timedelta(days=1)


class CellStyles(NamedTuple):
    """The numbers of a workbook's styles for each kind of value."""

    number: str
    text: str
    date: str
    date_and_time: str


def value_xml(address: str, value: Any, styles: CellStyles, *, awaits_text: bool) -> str:
    """A cell with a value that Excel holds exactly. An empty one `awaits_text` or anything."""
    if isinstance(value, str) or (value is None and awaits_text):
        return cell_xml(address, styles.text, value)
    if isinstance(value, datetime):
        return cell_xml(address, styles.date_and_time, (value - _DAY_ZERO) / _DAY)
    if isinstance(value, date):
        return cell_xml(address, styles.date, (datetime.combine(value, time()) - _DAY_ZERO).days)
    if isinstance(value, bool):
        return cell_xml(address, styles.number, int(value)).replace(">", ' t="b">', 1)
    return cell_xml(address, styles.number, value) if value is not None or styles.number else ""


def copy_with_rows(frame: IO[bytes], copy: Path, rows: Mapping[str, IO[bytes]]) -> None:
    """Write a workbook whose sheets are empty, with the XML of each sheet's rows by its title."""
    with ZipFile(frame) as archive, ZipFile(copy, "w", ZIP_DEFLATED, compresslevel=1) as new:
        sheets = {part: rows[title] for title, part, _ in sheet_parts(archive, main_part(archive))}
        for name in archive.namelist():
            if name not in sheets:
                new.writestr(name, archive.read(name))
                continue
            xml = re.sub(rb"<dimension\b[^>]*/>", b"", archive.read(name))
            head, tail = re.split(rb"<sheetData\s*/>|<sheetData></sheetData>", xml)
            is_huge = sheets[name].seek(0, 2) > 2**30
            sheets[name].seek(0)
            with new.open(name, "w", force_zip64=is_huge) as part:
                part.write(head + b"<sheetData>")
                shutil.copyfileobj(sheets[name], part)
                part.write(b"</sheetData>" + tail)
