"""Keeps raw rows on disk between the two passes."""

import os
import tempfile
from collections.abc import Iterator

import pyarrow as pa

from airflow_dtu.errors import InputError
from airflow_dtu.sources.files import reason_of
from airflow_dtu.sources.raw import RawBatch

Extent = tuple[int, int]


class Spool:
    def __init__(self) -> None:
        # It has no name, so that no personal data stays behind when the process is killed.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def write(self, batch: RawBatch) -> Extent:
        packed = batch.pack()
        start = self._file.seek(0, os.SEEK_END)
        try:
            with pa.ipc.new_stream(self._file, packed.schema) as writer:
                writer.write_batch(packed)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"{tempfile.gettempdir()}: cannot keep a copy of the rows here: "
                f"{reason_of(error)}. Make room, or set TMPDIR to another folder."
            ) from error
        return start, self._file.tell() - start

    def read(self, extents: list[Extent]) -> Iterator[RawBatch]:
        for start, size in extents:
            self._file.seek(start)
            yield RawBatch.unpack(pa.ipc.open_stream(self._file.read(size)).read_next_batch())
