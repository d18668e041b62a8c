"""Write workbooks in which every value stays what it is. Text is never taken for a formula."""

import io
import itertools
import logging
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from airflow_dtu.errors import FileError, StepError
from airflow_dtu.temporary import discard, needing_room, temporary_file
from airflow_dtu.workbooks.cells import column_letters
from airflow_dtu.workbooks.new_sheets import CellStyles, copy_with_rows, value_xml
from airflow_dtu.workbooks.templates import Filling, fill_template

log = logging.getLogger(__name__)

MOST_ROWS = 1_048_576
LONGEST_TEXT = 32_767
EXACT_DIGITS = 15
FIRST_SAFE_DAY = date(1900, 3, 1)  # Excel counts a 29 February 1900
_SEAL = b"airflow-dtu"
"""The comment of the zip archive, which every program drops when it saves the workbook."""


@dataclass(frozen=True)
class Marked:
    """A cell to highlight."""

    value: Any


@contextmanager
def replacing(path: Path, is_ours: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """A place to write to. The file appears whole, or the old one stays.

    An old file that `is_ours` does not recognise is kept, with .bak after its name.
    """
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        if is_ours and path.is_file() and path.stat().st_size and not is_ours(path):
            keep_as_copy(path)
        draft.replace(path)
    except OSError as error:
        raise StepError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def keep_as_copy(path: Path) -> None:
    """For a file that someone has saved, and that is about to go."""
    names = (path.with_name(f"{path.name}.bak{number or ''}") for number in itertools.count())
    copy = shutil.copy2(path, next(name for name in names if not name.exists()))
    log.warning("%s was not as dtu writes it. It is kept as %s.", path.name, copy)


def _is_exact(value: Any) -> bool:
    """Whether Excel holds the value as a number or a date without changing it."""
    if isinstance(value, datetime):
        return value.date() >= FIRST_SAFE_DAY and not (value.microsecond or value.tzinfo)
    if isinstance(value, date):
        return value >= FIRST_SAFE_DAY
    if isinstance(value, int | float | Decimal):
        number = Decimal(str(int(value) if isinstance(value, bool) else value))
        return number.is_finite() and len(number.as_tuple().digits) <= EXACT_DIGITS
    return value is None


def _as_stored(value: Any) -> Any:
    """The value for a cell. What Excel would change becomes a text."""
    if (type(value) is str and len(value) <= LONGEST_TEXT) or _is_exact(value):
        return value
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    if len(text) > LONGEST_TEXT:
        raise StepError(
            f'"{text[:30]}..." is longer than the {LONGEST_TEXT:,} characters of a cell.'
        )
    return text


def _styles(sheet: Any) -> Iterator[CellStyles]:
    """Those of plain cells, of highlighted ones and of the header, which this adds to the book."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font, PatternFill

    for look in ({}, {"fill": PatternFill("solid", fgColor="FFC7CE")}, {"font": Font(bold=True)}):
        numbers = []
        for format in ("General", "@", "yyyy-mm-dd", "yyyy-mm-dd h:mm:ss"):
            cell: Any = WriteOnlyCell(sheet)
            for name, value in {**look, "number_format": format}.items():
                setattr(cell, name, value)
            numbers.append(str(cell.style_id or ""))
        yield CellStyles(*numbers)


class Workbook:
    """Writes the sheets of a new .xlsx file. Their rows wait in temporary files."""

    def __init__(self) -> None:
        import openpyxl

        self._book = openpyxl.Workbook(write_only=True)
        self._rows: dict[str, IO[bytes]] = {}

    @property
    def titles(self) -> list[str]:
        return self._book.sheetnames

    def add(
        self,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[Any]],
        *,
        widths: Mapping[str, int] | None = None,
        texts: Collection[str] = (),
        hidden: bool = False,
        has_header: bool = True,
    ) -> int:
        """Gives the number of rows. What people type into the columns `texts` stays text."""
        title = re.sub(r"[\[\]:*?/\\]", " ", title)
        while title[:31].casefold() in map(str.casefold, self._book.sheetnames):
            title = f"{title[:27]}~{len(self._book.sheetnames)}"
        sheet = self._book.create_sheet(title[:31])
        sheet.freeze_panes = "A2" if has_header else None
        sheet.sheet_state = "hidden" if hidden else "visible"
        columns = [(column_letters(index), name in texts) for index, name in enumerate(header)]
        for (letters, is_text), name in zip(columns, header, strict=True):
            sheet.column_dimensions[letters].width = (widths or {}).get(
                name, max(14, len(name) + 4)
            )
            if is_text:  # for the rows that are added below
                sheet.column_dimensions[letters].number_format = "@"
        plain, marked, bold = _styles(sheet)
        count, file = 0, self._rows.setdefault(sheet.title, temporary_file())

        def write(number: int, row: Sequence[Any], styles: CellStyles) -> None:
            cells = [f'<row r="{number}">']
            for (letters, is_text), value in zip(columns, row, strict=False):
                value, own = (value.value, marked) if type(value) is Marked else (value, styles)
                cells.append(
                    value_xml(f"{letters}{number}", _as_stored(value), own, awaits_text=is_text)
                )
            with needing_room():
                file.write(f"{''.join(cells)}</row>".encode())

        if has_header:
            write(1, header, bold)
        for count, row in enumerate(rows, start=1):
            if count >= MOST_ROWS:
                raise StepError(f"{title} has more rows than the {MOST_ROWS - 1:,} of a sheet.")
            write(count + has_header, row, plain)
        with needing_room():
            file.flush()
        return count

    def write(self, draft: Path) -> None:
        frame = io.BytesIO()
        try:
            with needing_room():
                self._book.save(frame)
            copy_with_rows(frame, draft, self._rows)
        finally:
            for file in self._rows.values():
                discard(file)
        _seal(draft)

    def save(self, path: Path) -> None:
        """A file there stays as a copy, unless it is a workbook of ours that nobody has saved."""
        with replacing(path, is_ours=is_untouched) as draft:
            self.write(draft)


def write_into_template(template: Path, draft: Path, fillings: Sequence[Filling]) -> None:
    """Write a copy of a workbook, with rows in some of its sheets."""
    stored = [
        each._replace(rows=(list(map(_as_stored, row)) for row in each.rows)) for each in fillings
    ]
    try:
        fill_template(template, draft, stored)
    except FileError as error:
        raise StepError(error.at(template)) from None
    _seal(draft)


def _seal(path: Path) -> None:
    with ZipFile(path, "a") as archive:
        archive.comment = _SEAL


def is_untouched(path: Path) -> bool:
    """Whether it is a workbook of ours that nobody has saved since."""
    with suppress(BadZipFile), ZipFile(path) as archive:
        return archive.comment == _SEAL
    return False
