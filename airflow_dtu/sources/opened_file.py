"""Opens an input file, and passes it to the reader of its format."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import IO

from airflow_dtu.errors import InputError
from airflow_dtu.sources.csv_file import read_csv
from airflow_dtu.sources.files import InputFile, reason_of, state_of
from airflow_dtu.sources.raw import RawBatch
from airflow_dtu.sources.reading import MB, Reading
from airflow_dtu.temporary import discard, needing_room, temporary_file

_ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


class OpenedFile:
    size: int | None = None
    modified: datetime | None = None
    checksum: str | None = None

    def __init__(self, file: InputFile, reading: Reading) -> None:
        self._path, self._reading = file.path, reading

    def batches(self) -> Iterator[RawBatch]:
        try:
            self.size, self.modified = state_of(self._path)
            with ExitStack() as stack:
                stream = self._open(stack)
                checksum = stack.enter_context(ThreadPoolExecutor(1)).submit(_checksum, stream)
                try:
                    yield from self._read(stream)
                except InputError:
                    # A file that is still being written looks broken, too.
                    self._check_unchanged()
                    raise
                self.checksum = checksum.result()
            self._check_unchanged()
        except OSError as error:
            raise self._reading.error(
                f"cannot be read: {reason_of(error)}. Check that it is there and readable."
            ) from error

    def _open(self, stack: ExitStack) -> IO[bytes]:
        stream: IO[bytes] = stack.enter_context(self._path.open("rb"))
        if type(self._path) is type(Path()):
            return stream
        # Reading goes back and forth, which remote storage would pay for with new downloads.
        copy = temporary_file()
        stack.callback(discard, copy)
        while chunk := stream.read(MB):
            with needing_room():
                copy.write(chunk)
                copy.flush()
        copy.seek(0)
        return copy

    def _read(self, stream: IO[bytes]) -> Iterator[RawBatch]:
        start = stream.read(len(_COMPOUND))
        if not start:
            raise self._reading.error("the file is empty (0 bytes). Have it sent again.")
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        if start.startswith((_ZIP, _COMPOUND)):
            from airflow_dtu.sources.workbook import read_workbook

            return read_workbook(stream, start.startswith(_ZIP), self._reading)
        if self._reading.label.lower().endswith((".xlsx", ".xlsm", ".xls")):
            raise self._reading.error(
                "this is not an Excel workbook, despite its name. Open it in Excel and save it "
                "as .xlsx; if it is plain text, name it .csv."
            )
        return read_csv(stream, size, self._reading)

    def _check_unchanged(self) -> None:
        if state_of(self._path) != (self.size, self.modified):
            raise self._reading.error(
                "the file changed while it was read. Run again when it is complete; a sender "
                "should write under another name and then rename."
            )


def _checksum(stream: IO[bytes]) -> str:
    """Without moving the stream, which is being read meanwhile."""
    digest, place = hashlib.sha256(), 0
    while chunk := os.pread(stream.fileno(), MB, place):
        digest.update(chunk)
        place += len(chunk)
    return digest.hexdigest()
