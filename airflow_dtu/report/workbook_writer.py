"""Write workbooks in which every value stays what it is. Text is never taken for a formula."""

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
from typing import Any
from zipfile import BadZipFile, ZipFile

from airflow_dtu.errors import FileError, StepError
from airflow_dtu.temporary import no_room
from airflow_dtu.workbooks.templates import Filling, fill_template
from airflow_dtu.workbooks.xlsx import escaped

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
    if _is_exact(value):
        return value
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    if len(text) > LONGEST_TEXT:
        raise StepError(
            f'"{text[:30]}..." is longer than the {LONGEST_TEXT:,} characters of a cell.'
        )
    return text


class Workbook:
    """Writes the sheets of a new .xlsx file."""

    def __init__(self) -> None:
        import openpyxl

        self._book = openpyxl.Workbook(write_only=True)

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
        from openpyxl.styles import Font
        from openpyxl.utils import get_column_letter

        title = re.sub(r"[\[\]:*?/\\]", " ", title)
        while title[:31].casefold() in map(str.casefold, self._book.sheetnames):
            title = f"{title[:27]}~{len(self._book.sheetnames)}"
        sheet = self._book.create_sheet(title[:31])
        sheet.freeze_panes = "A2" if has_header else None
        sheet.sheet_state = "hidden" if hidden else "visible"
        for index, name in enumerate(header, start=1):
            width = (widths or {}).get(name, max(14, len(name) + 4))
            column = sheet.column_dimensions[get_column_letter(index)]
            column.width = width
            if name in texts:  # for the rows that are added below
                column.number_format = "@"
        formats = ["@" if name in texts else None for name in header]
        names = [self._cell(sheet, name) for name in header]
        for cell in names:
            cell.font = Font(bold=True)
        count = 0
        # openpyxl keeps each sheet in a temporary file until the workbook is saved.
        try:
            if has_header:
                sheet.append(names)
            for count, row in enumerate(rows, start=1):
                if count >= MOST_ROWS:
                    raise StepError(f"{title} has more rows than the {MOST_ROWS - 1:,} of a sheet.")
                cells = [self._cell(sheet, value) for value in row]
                for cell, format in zip(cells, formats, strict=False) if texts else ():
                    if format and cell.value is None:
                        cell.number_format = format
                sheet.append(cells)
            sheet.close()
        except OSError as error:
            # Left open, the sheet would fail again, with a traceback, when it is collected.
            with suppress(OSError, StopIteration):
                sheet.close()
            raise no_room(error) from error
        return count

    def _cell(self, sheet: Any, value: Any) -> Any:
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.styles import PatternFill

        if isinstance(value, Marked):
            cell = self._cell(sheet, value.value)
            cell.fill = PatternFill("solid", fgColor="FFC7CE")
            return cell
        if not isinstance(value := _as_stored(value), str):
            return WriteOnlyCell(sheet, value)
        cell = WriteOnlyCell(sheet)
        cell._value = escaped(value)  # type: ignore[attr-defined]
        cell.data_type, cell.number_format = "s", "@"
        return cell

    def write(self, draft: Path) -> None:
        self._book.save(draft)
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
