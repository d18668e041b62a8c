"""Puts corrected cells in the place of those that a file has, as if it had been edited."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import pyarrow.compute as pc

from airflow_dtu.arrays import integers
from airflow_dtu.marks import Mark
from airflow_dtu.sources.corrections import Typed
from airflow_dtu.sources.raw import RawBatch, RawRow
from airflow_dtu.sources.reading import FieldSpec, Reading


class _Patch(NamedTuple):
    """One correction of a row."""

    preview: int
    """The one in which the row was seen."""
    cells: dict[int, tuple[str | None, int]]
    """By the field's position, its text and its mark."""
    is_whole_row: bool
    """It also has the cells that nobody has touched."""


def _rows(batch: RawBatch) -> Iterator[RawRow]:
    values, marks = (
        zip(*(column.to_pylist() for column in each), strict=True)
        for each in (batch.values, batch.marks)
    )
    lines, faults, shown = (each.to_pylist() for each in (batch.lines, batch.faults, batch.shown))
    for line, own, marked, fault, text in zip(lines, values, marks, faults, shown, strict=True):
        yield RawRow(line, own, [mark or Mark.TEXT for mark in marked], fault, text)


def _marked(typed: Typed) -> tuple[str | None, int]:
    return (typed[0], Mark.NATIVE) if isinstance(typed, list) else (typed or None, Mark.TEXT)


class Patches:
    """The corrections of one file. A later one of a cell wins."""

    def __init__(self, fields: Sequence[FieldSpec]) -> None:
        self._fields = fields
        self._by_line: dict[int, list[_Patch]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._by_line)

    def add_cells(self, preview: int, cells: Mapping[int, Mapping[str, Typed]]) -> None:
        """By line and column, what someone has typed."""
        for line, typed in cells.items():
            own = {
                index: _marked(typed[spec.column])
                for index, spec in enumerate(self._fields)
                if spec.column in typed
            }
            self._by_line[line].append(_Patch(preview, own, is_whole_row=False))

    def add_rows(self, preview: int, batches: Iterable[RawBatch], reading: Reading) -> None:
        """The rows of a rejects workbook, each with the line that it had in the file."""
        seen = set()
        for row in (row for batch in batches for row in _rows(batch)):
            if row.line in seen:
                raise reading.error(f"two rows correct line {row.line}. Delete one of them.")
            seen.add(row.line)
            if not row.fault:  # or else it is as unreadable as it was
                cells = enumerate(zip(row.values, row.marks or (), strict=True))
                own = {i: cell for i, cell in cells if self._fields[i].name not in reading.missing}
                self._by_line[row.line].append(_Patch(preview, own, is_whole_row=True))

    def apply(self, batch: RawBatch) -> RawBatch:
        if not pc.any(pc.is_in(batch.lines, integers(list(self._by_line)))).as_py():
            return batch
        return RawBatch.of_rows([*map(self._patched, _rows(batch))])

    def _patched(self, row: RawRow) -> RawRow:
        """A corrected row is no longer broken as a whole."""
        if not (patches := self._by_line.pop(row.line, None)):
            return row
        cells = list(zip(row.values, row.marks or (), strict=True))
        for _, of_preview in groupby(patches, lambda patch: patch.preview):
            seen = [text or None for text, _ in cells]
            for patch in of_preview:
                for index, cell in patch.cells.items():
                    if not patch.is_whole_row or (cell[0] or None) != seen[index]:
                        cells[index] = cell
        return RawRow(row.line, [text for text, _ in cells], [mark for _, mark in cells])

    def require_used(self, reading: Reading) -> None:
        if self._by_line:
            raise reading.error(f"a correction is for line {min(self._by_line)}, which has no row.")
