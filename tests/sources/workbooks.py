"""Writes workbooks for the tests."""

import re
from datetime import date, datetime, time
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import xlwt
from openpyxl.worksheet.cell_range import CellRange

_XLS_FORMATS = {date: "DD.MM.YYYY", datetime: "DD.MM.YYYY hh:mm", time: "hh:mm"}


def write_workbook(path: Path, merged: str = "", **sheets: list[list]) -> Path:
    """A cell is a value, or a value and its number format. `merged` is like "A2:A3 B2:C2"."""
    is_xls = path.suffix == ".xls"
    book = xlwt.Workbook() if is_xls else openpyxl.Workbook()
    if not is_xls:
        book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.add_sheet(name) if is_xls else book.create_sheet(name)
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                value, format = cell if isinstance(cell, tuple) else (cell, None)
                if is_xls:
                    format = format or _XLS_FORMATS.get(type(value), "General")
                    sheet.write(row, column, value, xlwt.easyxf(num_format_str=format))
                elif format:
                    sheet.cell(row + 1, column + 1, value).number_format = format
                else:
                    sheet.cell(row + 1, column + 1, value)
        for cells in map(CellRange, merged.split()):
            if is_xls:
                left, top, right, bottom = (bound - 1 for bound in cells.bounds)
                sheet.merged_ranges.append((top, bottom, left, right))
            else:
                sheet.merged_cells.add(cells)
    book.save(str(path))
    return path


def rewrite(path: Path, old: str, new: str) -> Path:
    """Replaces text in the XML of an .xlsx file."""
    with ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))
    return path


def with_shared_strings(path: Path) -> Path:
    """Moves the texts of an .xlsx file into a table, as Excel does and openpyxl does not."""
    with ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    texts = []

    def share(match: re.Match) -> str:
        texts.append(f"<si>{match[1]}</si>")
        return f't="s"><v>{len(texts) - 1}</v>'

    parts = {n: re.sub('t="inlineStr"><is>(.*?)</is>', share, part) for n, part in parts.items()}
    assert texts
    parts["xl/texts.xml"] = f"<sst>{''.join(texts)}</sst>"
    link = '<Relationship Id="texts" Type="/sharedStrings" Target="texts.xml"/></Relationships>'
    links = "xl/_rels/workbook.xml.rels"
    parts[links] = parts[links].replace("</Relationships>", link)
    with ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return path
