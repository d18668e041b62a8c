"""Tells a workbook's form by its first bytes, and opens its sheets."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from airflow_dtu.errors import FileError
from airflow_dtu.streams.chunks import Progress, start_of
from airflow_dtu.workbooks.cells import Sheet
from airflow_dtu.workbooks.spreadsheetml import spreadsheetml_sheets
from airflow_dtu.workbooks.web_page import archive_sheets, page_sheets
from airflow_dtu.workbooks.xls import xls_sheets
from airflow_dtu.workbooks.xlsx import xlsx_sheets

ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_SPREADSHEETML = re.compile(rb"<(\w+:)?Workbook\s[^>]*urn:schemas-microsoft-com:office:spreadsheet")
_PAGE = re.compile(rb"<(html|table|!doctype html|meta|style|head|body|div)\b", re.IGNORECASE)
_ARCHIVE = re.compile(rb"^mime-version: ", re.IGNORECASE | re.MULTILINE)
_DAMAGE = (BadZipFile, zlib.error, EOFError, ExpatError, LookupError, ValueError, RuntimeError)

_Opener = Callable[[IO[bytes], Progress], AbstractContextManager[list[Sheet]]]


def is_workbook(stream: IO[bytes], *, pages: bool = True) -> bool:
    """Without `pages`, HTML does not count: XML of any kind may have a tag named table."""
    return _opener(stream, "utf-8", pages=pages) is not None


@contextmanager
def open_workbook(
    stream: IO[bytes], encoding: str = "utf-8", progress: Progress = lambda _: None
) -> Iterator[list[Sheet]]:
    """`encoding` is that of an HTML page. Every fault of the file is a FileError."""
    opener = _opener(stream, encoding, pages=True)
    if opener is None:
        raise FileError(
            "this is not an Excel workbook, despite its name. Open it in Excel and save it "
            "as .xlsx; if it is plain text, name it .csv."
        )
    try:
        with opener(stream, progress) as sheets:
            yield sheets
    except _DAMAGE as error:
        raise FileError(
            "the workbook is damaged or incomplete. Have it sent again, or open it in Excel "
            "and save it as .xlsx."
        ) from error


def _opener(stream: IO[bytes], encoding: str, *, pages: bool) -> _Opener | None:
    start = start_of(stream, 8192)
    if start.startswith((ZIP, _COMPOUND)):
        return xlsx_sheets if start.startswith(ZIP) else xls_sheets
    # Tags are ASCII, which in UTF-16 differs only by zero bytes and a mark.
    markup = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if markup.startswith(b"<") and _SPREADSHEETML.search(markup):
        return spreadsheetml_sheets
    if pages and markup.startswith(b"<") and _PAGE.search(markup):
        return partial(page_sheets, encoding=encoding)
    if pages and re.match(rb"[\w-]+: ", markup) and _ARCHIVE.search(markup):
        return partial(archive_sheets, encoding=encoding)
    return None
