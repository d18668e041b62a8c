"""Reads the bytes of a file in chunks."""

import os
from collections.abc import Callable, Iterator
from typing import IO

Progress = Callable[[float], None]
"""Hears the fraction of the file that has been read."""


def size_of(stream: IO[bytes]) -> int:
    return stream.seek(0, os.SEEK_END)


def start_of(stream: IO[bytes], length: int) -> bytes:
    """The first bytes. The stream is left at its start."""
    stream.seek(0)
    start = stream.read(length)
    stream.seek(0)
    return start


def chunks_of(stream: IO[bytes], length: int, progress: Progress | None = None) -> Iterator[bytes]:
    """From the start of the file, wherever other readers move the stream meanwhile."""
    size, place = size_of(stream), 0
    while stream.seek(place) < size and (chunk := stream.read(length)):
        place += len(chunk)
        if progress:
            progress(min(1.0, place / size))
        yield chunk
