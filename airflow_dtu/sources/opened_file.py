"""Opens an input file, and passes it to the reader of its format."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

from airflow_dtu.errors import FileError, InputError
from airflow_dtu.sources.files import InputFile, reason_of, state_of
from airflow_dtu.sources.formats import read_file
from airflow_dtu.sources.raw import RawBatch
from airflow_dtu.sources.reading import Reading
from airflow_dtu.sources.unpacking import copied, unpacked
from airflow_dtu.streams.chunks import size_of
from airflow_dtu.streams.limits import MB


class OpenedFile:
    size: int | None = None
    modified: datetime | None = None
    checksum: str | None = None

    def __init__(self, file: InputFile, reading: Reading) -> None:
        self._path, self._reading = file.path, reading
        self._key = file.key
        reading.name = file.path.name
        reading.earlier, reading.preferred_sheet = file.earlier, file.preferred_sheet

    def batches(self) -> Iterator[RawBatch]:
        try:
            self.size, self.modified = state_of(self._path)
            with ExitStack() as stack:
                stream = local_copy(self._path, stack)
                checksum = stack.enter_context(ThreadPoolExecutor(1)).submit(_checksum, stream)
                try:
                    yield from self._read(stream, stack)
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

    def _read(self, stream: IO[bytes], stack: ExitStack) -> Iterator[RawBatch]:
        try:
            if size_of(stream):
                stream = unpacked(stream, self._key, self._reading, stack)
            if not size_of(stream):
                raise FileError("the file is empty (0 bytes). Have it sent again.")
            stream.seek(0)
            yield from read_file(stream, self._reading)
        except FileError as error:
            raise InputError(error.at(self._reading.label)) from error

    def _check_unchanged(self) -> None:
        if state_of(self._path) != (self.size, self.modified):
            raise self._reading.error(
                "the file changed while it was read. Run again when it is complete; a sender "
                "should write under another name and then rename."
            )


def local_copy(path: Any, stack: ExitStack) -> IO[bytes]:
    """Opens a file. Reading goes back and forth, so a remote one is downloaded first."""
    if type(path) is type(Path()):
        return stack.enter_context(path.open("rb"))
    with path.open("rb") as stream:
        return copied(iter(partial(stream.read, MB), b""), stack)


def _checksum(stream: IO[bytes]) -> str:
    """Without moving the stream, which is being read meanwhile."""
    digest, place = hashlib.sha256(), 0
    while chunk := os.pread(stream.fileno(), MB, place):
        digest.update(chunk)
        place += len(chunk)
    return digest.hexdigest()
