"""Decodes a text file, and hands it out by the line or by the block of whole lines."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from airflow_dtu.errors import InputError
from airflow_dtu.sources.reading import MAX_ROW, MB, ROW_TOO_LARGE, Reading

CHUNK_BYTES = 2 * MB
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)?")


def count_line_ends(text: str) -> int:
    count = text.count("\n")
    return count + text.count("\r") - text.count("\r\n") if "\r" in text else count


class TextLines:
    """Lines end at LF, CR LF or CR, as in an editor, and keep their ends."""

    def __init__(self, stream: IO[bytes], size: int, reading: Reading) -> None:
        self.number = 0
        """The number of the last line handed out."""
        self._stream, self._size, self._reading = stream, size, reading
        self._decoder = codecs.getincrementaldecoder(reading.format.encoding)()
        self._block = ""
        self._position = 0
        self._unfinished = ""

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if self._position == len(self._block) and not self._fill():
            raise StopIteration
        match = _LINE.match(self._block, self._position)
        assert match
        self._position = match.end()
        self.number += 1
        return match[0]

    def block(self, about: int | None = None) -> str:
        """The whole lines that are decoded and not yet handed out; empty at the end.

        With `about`, only those that start within so many characters.
        """
        if self._position == len(self._block):
            self._fill()
        last = about and _LINE.match(self._block, self._position + about)
        return self._block[self._position : last.end() if last else None]

    def skip(self, characters: int, lines: int) -> None:
        self._position += characters
        self.number += lines

    def put_back(self, lines: list[str]) -> None:
        self._block = "".join(lines) + self._block[self._position :]
        self._position = 0
        self.number -= len(lines)

    def _fill(self) -> bool:
        text = self._unfinished
        while True:
            at_start = self._stream.tell() == 0
            chunk = self._stream.read(CHUNK_BYTES)
            text += self._decode(chunk, text)
            if at_start:
                text = text.removeprefix("\ufeff")
            # A CR at the very end may be the first half of a CR LF.
            end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 if chunk else len(text)
            if end or not chunk:
                break
            if len(text) > MAX_ROW:
                raise self._reading.error(ROW_TOO_LARGE, self.number + 1)
        self._block, self._unfinished, self._position = text[:end], text[end:], 0
        self._reading.fraction = min(1.0, self._stream.tell() / self._size)
        return end > 0

    def _decode(self, chunk: bytes, before: str) -> str:
        encoding = self._reading.format.encoding
        is_marked = chunk.startswith(codecs.BOM_UTF8) and self._stream.tell() == len(chunk)
        if is_marked and not codecs.lookup(encoding).name.startswith("utf-8"):
            raise self._wrong_encoding(1)
        try:
            return self._decoder.decode(chunk, final=not chunk)
        except UnicodeDecodeError as error:
            before += error.object[: error.start].decode(encoding, "replace")
            raise self._wrong_encoding(self.number + count_line_ends(before) + 1) from None
        except UnicodeError:
            raise self._wrong_encoding(self.number + 1) from None

    def _wrong_encoding(self, line: int) -> InputError:
        return self._reading.error(
            f"this is not {self._reading.format.encoding} text. Set `encoding` to the one that "
            "the file was saved in: usually utf-8, cp1252, cp1251 or utf-16.",
            line,
        )
