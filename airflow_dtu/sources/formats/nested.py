"""Turns the nested records of JSON and XML into rows. A column is a path, as address.city."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from airflow_dtu.marks import Mark
from airflow_dtu.sources.raw import MAX_SHOWN, RawBatch, RawRow, in_batches
from airflow_dtu.sources.reading import Reading
from airflow_dtu.sources.tabular import header
from airflow_dtu.streams import limits


class Number(str):
    """A number, with the digits that the file has."""


class Repeated(list[Any]):
    """The values of a name that occurs several times in one place."""


class Element(dict[str, Any]):
    """The attributes and children of an XML element."""

    text = ""
    has_children = False


@dataclass(frozen=True)
class Broken:
    """Stands for a record that could not be parsed."""

    fault: str
    text: str


def add_value(values: dict[str, Any], name: str, value: Any) -> None:
    if name not in values:
        values[name] = value
    elif isinstance(values[name], Repeated):
        values[name].append(value)
    else:
        values[name] = Repeated([values[name], value])


def path_key(path: str) -> str:
    """A path as it is compared, like the names of columns. Its parts are joined by . or /."""
    parts = path.replace("/", ".").split(".")
    return ".".join(header.key(part.strip().removeprefix("@")) for part in parts if part)


def read_records(
    records: Iterable[tuple[int, Any]], reading: Reading, *, each_alone: bool = False
) -> Iterator[RawBatch]:
    """Flattens records into raw batches. Each comes with the line where it starts.

    With `each_alone`, a column must be in each record, and not only in some.
    """
    header.require_no_lines(reading)
    return in_batches(_Flattener(reading, each_alone=each_alone).rows(records), reading)


@dataclass
class _Node:
    """A path that occurs in the file."""

    path: str
    indexes: list[int]
    """The fields that have this path."""
    below: list[int]
    """The fields whose paths lead through it."""
    is_indexed: bool
    """Whether one of those picks from a list here, as phones.0 does."""
    is_new: bool = False
    """The job does not know it, and that has not been noted yet."""
    children: dict[str, "_Node"] = field(default_factory=dict)


class _Flattener:
    """Turns nested records into rows, by the paths that the fields name."""

    def __init__(self, reading: Reading, *, each_alone: bool) -> None:
        self._reading, self._each_alone = reading, each_alone
        self._absent = [
            (None, Mark.LEFT_OUT) if each_alone and not each.optional else _ABSENT
            for each in reading.fields
        ]
        self._keys = [path_key(each.column) for each in reading.fields]
        self._root = _Node("", [], [], is_indexed=False)
        self._unknown: list[str] = []
        self._seen: set[int] = set()
        self._empty_parents: dict[str, list[int]] = {}
        self._filled_parents: set[str] = set()
        """A field whose parent is empty in every record is not missing."""
        self._values: dict[int, tuple[str | None, int]] = {}

    def rows(self, records: Iterable[tuple[int, Any]]) -> Iterator[RawRow]:
        line = count = 0
        for start, record in records:
            line = max(start, line + 1)  # records that share a line need numbers of their own
            count += isinstance(record, dict)
            try:
                yield self._row(line, record)
            except RecursionError:
                if not self._each_alone:
                    raise
                yield self._row(line, Broken("is nested too deeply", ""))
        if count and not self._each_alone:
            # Only the whole file shows that a column is missing: records leave empty values out.
            bare = self._empty_parents.keys() - self._filled_parents
            indexes = self._seen.union(*(self._empty_parents[path] for path in bare))
            seen = [each.column for p, each in enumerate(self._reading.fields) if p in indexes]
            header.by_name([*dict.fromkeys(seen), *self._unknown], self._reading, None)

    def _row(self, line: int, record: Any) -> RawRow:
        width, fault = len(self._keys), None
        self._values = {}
        found = self._values
        if isinstance(record, Broken):
            return RawRow(line, [None] * width, None, record.fault, record.text[:MAX_SHOWN])
        if isinstance(record, dict):
            self._walk(self._root, record.items())
            self._seen.update(index for index, cell in found.items() if cell is not _ABSENT)
        elif isinstance(record, list) and self._reading.format.header is False:
            found.update(enumerate(map(_cell, record[:width])))
            if len(record) != width:
                fault = f"has {len(record)} values: the job has {width}"
        else:
            fault = "is not a record of names and values"
        if not (found or fault):
            fault = "has none of the job's columns"
        values, marks = zip(*map(found.get, range(width), self._absent), strict=True)
        text = "".join(filter(None, values))
        if len(text) > limits.MAX_CELL // 4 and any(map(limits.is_too_large, filter(None, values))):
            raise self._reading.error(limits.CELL_TOO_LARGE, line)
        if not text.isascii() and _encodable(text) != text:
            fault = "holds half of a character, such as \\ud83d alone"
            values = tuple(value and _encodable(value) for value in values)
        shown = _encodable(as_json(record)[:MAX_SHOWN]) if fault else None
        return RawRow(line, values, marks, fault, shown)

    def _walk(self, node: _Node, members: Iterable[tuple[str, Any]]) -> None:
        found = self._values
        for name, value in members:
            child = node.children.get(name) or self._child(node, name)
            for index in child.indexes:
                cell = (value, 0) if type(value) is str else _cell(value)
                found[index] = (cell[0] or "?", Mark.REPEATED) if index in found else cell
            if child.below:
                self._descend(child, value)
            elif child.is_new:
                self._note_unknown(child, value)

    def _descend(self, node: _Node, value: Any) -> None:
        items = value if isinstance(value, list) else [value]
        if node.is_indexed:
            numbered = enumerate(items[: limits.MAX_COLUMNS])
            self._walk(node, ((str(index), item) for index, item in numbered))
        elif len(items) > 1:
            self._values |= dict.fromkeys(node.below, (as_json(value), Mark.REPEATED))
        elif items and isinstance(items[0], dict):
            self._walk(node, items[0].items())
            if items[0]:
                self._filled_parents.add(node.path)
        elif items and items[0] not in (None, "") and not node.indexes:
            self._values |= dict.fromkeys(node.below, (as_json(value), Mark.NOT_NESTED))
        if not items or items[0] in (None, "", {}):
            self._values |= dict.fromkeys(node.below, _ABSENT)
            self._empty_parents[node.path] = node.below

    def _child(self, parent: _Node, name: str) -> _Node:
        path = f"{parent.path}.{name}" if parent.path else name
        key, fields = path_key(path), self._reading.fields
        indexes = [index for index, each in enumerate(self._keys) if each == key]
        # A job that itself has both "A-B" and "AB" means them to be told apart.
        indexes = [index for index in indexes if fields[index].column == path] or indexes
        below = [index for index, each in enumerate(self._keys) if each.startswith(f"{key}.")]
        is_indexed = any(self._keys[p][len(key) + 1 :].partition(".")[0].isdigit() for p in below)
        is_known = indexes or below or (parent.is_indexed and name.isdigit())
        is_new = not (is_known or self._each_alone)
        parent.children[name] = _Node(path, indexes, below, is_indexed, is_new)
        return parent.children[name]

    def _note_unknown(self, node: _Node, value: Any) -> None:
        """By the paths of its values, which are what a job can name."""
        node.is_new = False
        if not isinstance(value, dict) or not value or getattr(value, "text", "").strip():
            self._unknown.append(node.path)
        for name, inner in value.items() if isinstance(value, dict) else ():
            self._note_unknown(self._child(node, name), inner)
        if len(self._unknown) > limits.MAX_COLUMNS:
            raise self._reading.error(limits.TOO_MANY_COLUMNS)


_ABSENT = (None, Mark.TEXT)


def _cell(value: Any) -> tuple[str | None, int]:
    if isinstance(value, Number):
        return value, Mark.NATIVE if value[-1].isdigit() else Mark.NOT_FINITE
    if value is None or isinstance(value, str):
        return value, Mark.TEXT
    if isinstance(value, Element):
        return (as_json(value), Mark.NESTED) if value.has_children else (value.text, Mark.TEXT)
    return as_json(value), Mark.REPEATED if isinstance(value, Repeated) else Mark.NATIVE


def as_json(value: Any) -> str:
    """A value as JSON text, in which numbers keep their digits."""
    if isinstance(value, dict):
        pairs = (
            f"{as_json(name)}: {as_json(item)}"
            for name, each in value.items()
            for item in (each if isinstance(each, Repeated) else [each])
        )
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
