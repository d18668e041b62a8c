"""Adds rows and sheets to an .xlsx workbook, and copies everything else byte for byte.

openpyxl would drop what it does not know: the results of formulas, charts and images.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import count
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZIP_DEFLATED, ZipFile

from airflow_dtu.workbooks.cells import column_letters
from airflow_dtu.workbooks.xlsx import elements, escaped, main_part, sheet_parts

NewRow = Mapping[int, str | int | None]
"""Values by column, counted from 0."""

_TYPES = "[Content_Types].xml"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"


def append_rows(path: Path, copy: Path, rows: Mapping[str, Sequence[NewRow]]) -> None:
    """Write a copy with these rows below those of their sheets. A missing sheet is added."""
    with ZipFile(path) as archive, ZipFile(copy, "w", ZIP_DEFLATED) as new:
        book = _Parts(archive)
        text_style = book.text_style()
        for title, added in rows.items():
            part = book.sheets.get(title) or book.add_sheet(title)
            book.changed[part] = _with_rows(book.text(part), added, text_style)
        for member in archive.infolist():
            text = book.changed.pop(member.filename, "")
            new.writestr(member, text.encode() or archive.read(member))
        for name, text in book.changed.items():
            new.writestr(name, text)


class _Parts:
    """The XML parts of a workbook, with the changes made to them."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive, self._main = archive, main_part(archive)
        self.sheets = {title: part for title, part, _ in sheet_parts(archive, self._main)}
        self.changed: dict[str, str] = {}

    def text(self, name: str) -> str:
        return self.changed.get(name) or self._archive.read(name).decode()

    def add_sheet(self, title: str) -> str:
        """In the namespaces that the workbook has, which are others in Strict OOXML."""
        folder, name = posixpath.split(self._main)
        links = posixpath.join(folder, "_rels", f"{name}.rels")
        kinds = (link["Type"] for _, link in elements(self._archive, links, "Relationship"))
        kind = next(kind for kind in kinds if kind.endswith("/worksheet"))
        space = re.findall(r'"([^"]*/spreadsheetml/(?:2006/)?main)"', self.text(self._main))[0]
        number = max(map(int, re.findall(r'sheetId="(\d+)"', self.text(self._main)))) + 1
        targets = (f"worksheets/dtu{n}.xml" for n in count(number))
        taken = {*self._archive.namelist(), *self.changed}
        target = next(each for each in targets if posixpath.join(folder, each) not in taken)
        part, link = posixpath.join(folder, target), posixpath.basename(target)
        relationship = f'Relationship Id="{link}" Type="{kind}" Target="{target}"'
        self._add(links, "Relationships", relationship)
        self._add(_TYPES, "Types", f'Override PartName="/{part}" ContentType="{_SHEET_TYPE}"')
        pointer = f'xmlns:dtu="{kind.rpartition("/")[0]}" dtu:id="{link}"'
        entry = f'sheet name={quoteattr(title)} sheetId="{number}" {pointer}'
        self._add(self._main, "sheets", entry)
        self.changed[part] = f'<worksheet xmlns="{space}"><sheetData/></worksheet>'
        return part

    def text_style(self) -> str:
        """The number of a style that keeps what is typed as text, added if need be."""
        part = posixpath.join(posixpath.dirname(self._main), "styles.xml")
        styles = self.text(part) if part in self._archive.namelist() else ""
        if not (found := re.search(r"<(\w+:|)cellXfs\b[^>]*>(.*?)</\1cellXfs>", styles, re.DOTALL)):
            return ""
        prefix, listed = found.groups()
        formats = re.findall(rf"<{prefix}xf\b[^>]*>", listed)
        new = (
            f'<{prefix}xf numFmtId="49" fontId="0" fillId="0" borderId="0" applyNumberFormat="1"/>'
        )
        if new in formats:
            return str(formats.index(new))
        longer = f'<{prefix}cellXfs count="{len(formats) + 1}">{listed}{new}</{prefix}cellXfs>'
        self.changed[part] = styles.replace(found[0], longer)
        return str(len(formats))

    def _add(self, part: str, parent: str, element: str) -> None:
        end = re.compile(rf"</(\w+:)?{parent}>")
        self.changed[part] = end.sub(lambda m: f"<{m[1] or ''}{element}/>{m[0]}", self.text(part))


def _with_rows(sheet: str, rows: Sequence[NewRow], text_style: str) -> str:
    sheet = re.sub(r"<(\w+:)?dimension\b[^>]*/>", "", sheet, count=1)  # optional, and now wrong
    sheet = re.sub(r"<((?:\w+:)?sheetData)\s*/>", r"<\1></\1>", sheet, count=1)
    (end,) = re.finditer(r"</(\w+:)?sheetData>", sheet)
    prefix, last = end[1] or "", 0
    for row in re.finditer(rf'<{prefix}row\b(?:[^>]*?\br="(\d+)")?', sheet):
        last = int(row[1] or last + 1)
    # A new cell looks like the one above it. An empty one waits for a text, such as 00130.
    styles = dict(re.findall(rf'<{prefix}c r="([A-Z]+){last}"[^>]*? s="(\d+)"', sheet))
    written = []
    for number, values in enumerate(rows, start=last + 1):
        cells = ""
        for index, value in sorted(values.items()):
            letters = column_letters(index)
            style = text_style if value is None else styles.get(letters, "")
            cells += cell_xml(f"{letters}{number}", style, value)
        written.append(re.sub("<(/?)", rf"<\1{prefix}", f'<row r="{number}">{cells}</row>'))
    return sheet[: end.start()] + "".join(written) + sheet[end.start() :]


def cell_xml(address: str, style: str, value: str | int | float | Decimal | None) -> str:
    """A cell with a text or a number, without a prefix for its namespace."""
    start = f'<c r="{address}" s="{style}"' if style else f'<c r="{address}"'
    if isinstance(value, str):
        text = escape(escaped(value))
        return f'{start} t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
    return f"{start}/>" if value is None else f"{start}><v>{value}</v></c>"
