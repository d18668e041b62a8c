"""Parses XML a chunk at a time. Nothing is ever fetched, and no declared entity is expanded."""

import re
from collections.abc import Callable, Iterable, Iterator
from xml.parsers import expat

from airflow_dtu.errors import FileError
from airflow_dtu.streams.limits import CELL_TOO_LARGE, MAX_ROW

CHUNK_BYTES = 64 * 1024
_OWN_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)[A-Za-z_][\w.-]{0,99};")

Attributes = dict[str, str]


class LocalNames(dict[str, str]):
    """Names without the prefix that some writers give them."""

    def __missing__(self, name: str) -> str:
        self[name] = name.rpartition(":")[2]
        return self[name]


class XmlParser:
    """Calls its handlers for the tags and the text of the chunks that it is fed."""

    def __init__(
        self,
        start: Callable[[str, Attributes], None],
        end: Callable[[str], None] | None = None,
        characters: Callable[[str], None] | None = None,
    ) -> None:
        self._start, self._has_outer_dtd = start, False
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.EndElementHandler, parser.CharacterDataHandler = end, characters
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        parser.StartDoctypeDeclHandler = self._note_doctype

    @property
    def line(self) -> int:
        return self._parser.CurrentLineNumber

    def feed(self, chunks: Iterable[bytes], skip: int = 0) -> Iterator[None]:
        """Pauses after each chunk. Chunks within the first `skip` bytes give no start tags."""
        parser, done, before = self._parser, 0, b""
        for chunk in chunks:
            done += len(chunk)
            parser.StartElementHandler = self._start if done > skip else None
            parser.Parse(chunk, False)
            # In an attribute, the parser drops an entity of the unread DTD without a word.
            if self._has_outer_dtd and _OWN_ENTITY.search((before + chunk).replace(b"\0", b"")):
                self._refuse_entity()
            if done - parser.CurrentByteIndex > MAX_ROW:
                raise FileError(CELL_TOO_LARGE)
            before = chunk[-256:]
            yield
        parser.Parse(b"", True)
        yield

    def _note_doctype(self, _name: str, system_id: str | None, *_: object) -> None:
        self._has_outer_dtd = bool(system_id)

    def _refuse_entity(self, *_: object) -> None:
        raise FileError(
            "the XML has entities of its own, which are refused: they can pull in other files, or "
            "grow without bound. Have the characters written out."
        )
