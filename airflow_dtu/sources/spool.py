"""Keeps raw rows on disk between the two passes."""

import os
from collections.abc import Iterator

import pyarrow as pa

from airflow_dtu.sources.raw import RawBatch
from airflow_dtu.temporary import discard, needing_room, temporary_file

Extent = tuple[int, int]


class Spool:
    def __init__(self) -> None:
        self._file = temporary_file()

    def close(self) -> None:
        discard(self._file)

    def write(self, batch: RawBatch) -> Extent:
        packed = batch.pack()
        with needing_room():
            start = self._file.seek(0, os.SEEK_END)
            with pa.ipc.new_stream(self._file, packed.schema) as writer:
                writer.write_batch(packed)
            self._file.flush()
        return start, self._file.tell() - start

    def read(self, extents: list[Extent]) -> Iterator[RawBatch]:
        for start, size in extents:
            self._file.seek(start)
            yield RawBatch.unpack(pa.ipc.open_stream(self._file.read(size)).read_next_batch())
