"""Streams the XML parts of an .xlsx file, within the size limits."""

import re
from array import array
from collections.abc import Callable, Iterator
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from airflow_dtu.sources.reading import CELL_TOO_LARGE, MAX_CELL, MAX_ROW, MB
from airflow_dtu.temporary import discard, needing_room, no_room, temporary_file

_CHUNK_BYTES = 64 * 1024
_MAX_ELEMENTS = 200_000
_ESCAPE = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")

Attributes = dict[str, str]


class TooLargeError(Exception):
    """Its message states the limit."""


class LocalNames(dict[str, str]):
    """Tag names without the prefix that some writers give them."""

    def __missing__(self, name: str) -> str:
        self[name] = name.rpartition(":")[2]
        return self[name]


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
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.EndElementHandler, parser.CharacterDataHandler = end, characters
    parser.StartDoctypeDeclHandler = _refuse_doctype
    size, done = archive.getinfo(name).file_size, 0
    with archive.open(name) as part:
        while chunk := part.read(_CHUNK_BYTES):
            done += len(chunk)
            parser.StartElementHandler = start if done > skip else None
            parser.Parse(chunk, False)
            if done - parser.CurrentByteIndex > MAX_ROW:
                raise TooLargeError(CELL_TOO_LARGE)
            yield done / size
    parser.Parse(b"", True)
    yield 1.0


def first_mention(archive: ZipFile, name: str, word: str) -> int | None:
    """A place in the part before which the word does not occur; None if it occurs nowhere."""
    wanted, done, tail = word.encode(), 0, b""
    with archive.open(name) as part:
        while chunk := part.read(_CHUNK_BYTES):
            # A part in UTF-16 has zero bytes, and spells the word in another way.
            if wanted in (seen := tail + chunk) or b"\0" in chunk:
                return done - len(tail)
            done, tail = done + len(chunk), seen[-len(wanted) :]
    return None


def _refuse_doctype(*_: object) -> None:
    raise ValueError("no workbook declares entities, which can expand without bound")


def elements(archive: ZipFile, name: str, *tags: str) -> list[tuple[str, Attributes]]:
    """The elements with these tags, in order, with names and attributes free of prefixes."""
    found: list[tuple[str, Attributes]] = []
    local = LocalNames()

    def start(tag: str, attributes: Attributes) -> None:
        if local[tag] in tags:
            found.append((local[tag], {local[key]: value for key, value in attributes.items()}))

    for _ in stream_part(archive, name, start):
        if len(found) > _MAX_ELEMENTS:
            raise TooLargeError(
                f"more than {_MAX_ELEMENTS:,} styles or sheets, which is the limit."
            )
    return found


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
                raise TooLargeError(CELL_TOO_LARGE)
        if self._file:
            with needing_room():
                self._file.flush()

    def _add(self, text: str) -> None:
        if len(text) > MAX_CELL // 4 and len(text.encode()) > MAX_CELL:
            raise TooLargeError(CELL_TOO_LARGE)
        if self._size < self.memory:
            self._first.append(text)
            self._size += len(text) + 64
            return
        self._file = self._file or temporary_file()
        try:
            self._ends.append(self._ends[-1] + self._file.write(text.encode()))
        except OSError as error:
            raise no_room(error) from error
