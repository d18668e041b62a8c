"""Streams the XML parts of an .xlsx file, within the size limits."""

import re
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO
from zipfile import ZipFile

from airflow_dtu.errors import FileError
from airflow_dtu.streams.limits import CELL_TOO_LARGE, MAX_CELL, MB, is_too_large
from airflow_dtu.streams.xml import CHUNK_BYTES, Attributes, LocalNames, XmlParser
from airflow_dtu.temporary import discard, needing_room, no_room, temporary_file

_MAX_ELEMENTS = 200_000
_ESCAPE = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")
# XML cannot hold these, and would turn a carriage return into a line feed.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def stream_part(
    archive: ZipFile,
    name: str,
    start: Callable[[str, Attributes], None],
    end: Callable[[str], None] | None = None,
    characters: Callable[[str], None] | None = None,
    skip: int = 0,
) -> Iterator[float]:
    """Calls the handlers, and pauses after each chunk with the fraction that is done.

    `start` is not called for the chunks that lie wholly within the first `skip` bytes.
    """
    size = archive.getinfo(name).file_size
    with archive.open(name) as part:
        chunks = iter(partial(part.read, CHUNK_BYTES), b"")
        for _ in XmlParser(start, end, characters).feed(chunks, skip):
            yield part.tell() / (size or 1)


def first_mention(archive: ZipFile, name: str, word: str) -> int | None:
    """A place in the part before which the word does not occur; None if it occurs nowhere."""
    wanted, done, tail = word.encode(), 0, b""
    with archive.open(name) as part:
        while chunk := part.read(CHUNK_BYTES):
            # A part in UTF-16 has zero bytes, and spells the word in another way.
            if wanted in (seen := tail + chunk) or b"\0" in chunk:
                return done - len(tail)
            done, tail = done + len(chunk), seen[-len(wanted) :]
    return None


def elements(archive: ZipFile, name: str, *tags: str) -> list[tuple[str, Attributes]]:
    """The elements with these tags, in order, with names and attributes free of prefixes."""
    found: list[tuple[str, Attributes]] = []
    local = LocalNames()

    def start(tag: str, attributes: Attributes) -> None:
        if local[tag] in tags:
            found.append((local[tag], {local[key]: value for key, value in attributes.items()}))

    for _ in stream_part(archive, name, start):
        if len(found) > _MAX_ELEMENTS:
            raise FileError(f"more than {_MAX_ELEMENTS:,} styles or sheets, which is the limit.")
    return found


def escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescaped(text: str) -> str:
    """Excel writes a character that XML cannot hold as _x000D_."""
    return _ESCAPE.sub(_character, text) if "_x" in text else text


def _character(match: re.Match[str]) -> str:
    try:
        return bytes.fromhex(re.sub("_x?", "", match[0])).decode("utf-16-be")
    except UnicodeDecodeError:
        return match[0]


class SharedStrings:
    """The workbook's texts. The first ones stay in memory, and the rest in a temporary file."""

    memory = 32 * MB

    def __init__(self) -> None:
        self._first: list[str] = []
        self._size = 0
        self._file: IO[bytes] | None = None
        self._ends = array("q", [0])

    def __getitem__(self, index: int) -> str:
        if 0 <= index < len(self._first):
            return self._first[index]
        if index < 0 or self._file is None:
            raise IndexError(index)
        start, end = self._ends[index - len(self._first)], self._ends[index - len(self._first) + 1]
        self._file.seek(start)
        return self._file.read(end - start).decode()

    def close(self) -> None:
        if self._file:
            discard(self._file)

    def read(self, archive: ZipFile, name: str) -> None:
        local, pieces = LocalNames(), list[str]()
        in_text = in_phonetic = False

        def start(tag: str, _: Attributes) -> None:
            nonlocal in_text, in_phonetic
            in_phonetic = in_phonetic or local[tag] == "rPh"
            in_text = local[tag] == "t" and not in_phonetic

        def end(tag: str) -> None:
            nonlocal in_text, in_phonetic
            in_text, in_phonetic = False, in_phonetic and local[tag] != "rPh"
            if local[tag] == "si":
                self._add(unescaped("".join(pieces)))
                pieces.clear()

        def characters(text: str) -> None:
            if in_text:
                pieces.append(text)

        for _ in stream_part(archive, name, start, end, characters):
            if sum(map(len, pieces)) > MAX_CELL:
                raise FileError(CELL_TOO_LARGE)
        if self._file:
            with needing_room():
                self._file.flush()

    def _add(self, text: str) -> None:
        if is_too_large(text):
            raise FileError(CELL_TOO_LARGE)
        if self._size < self.memory:
            self._first.append(text)
            self._size += len(text) + 64
            return
        self._file = self._file or temporary_file()
        try:
            self._ends.append(self._ends[-1] + self._file.write(text.encode()))
        except OSError as error:
            raise no_room(error) from error
