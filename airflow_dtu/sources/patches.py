"""Puts corrected cells in the place of those that a file has, as if it had been edited."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow.compute as pc

from airflow_dtu.arrays import integers
from airflow_dtu.marks import Mark
from airflow_dtu.sources.raw import RawBatch, RawRow
from airflow_dtu.sources.reading import FieldSpec, Reading

_Patch = dict[int, tuple[str | None, int]]
"""The corrected cells of a row: by the field's position, its text and its mark."""


def _rows(batch: RawBatch) -> Iterator[RawRow]:
    values, marks = (
        zip(*(column.to_pylist() for column in each), strict=True)
        for each in (batch.values, batch.marks)
    )
    lines, faults, shown = (each.to_pylist() for each in (batch.lines, batch.faults, batch.shown))
    for line, own, marked, fault, text in zip(lines, values, marks, faults, shown, strict=True):
        yield RawRow(line, own, [mark or Mark.TEXT for mark in marked], fault, text)


class Patches:
    """The corrections of one file. A later one of a cell wins."""

    def __init__(self, fields: Sequence[FieldSpec]) -> None:
        self._fields = fields
        self._by_line: dict[int, _Patch] = {}

    def __bool__(self) -> bool:
        return bool(self._by_line)

    def add_cells(self, cells: Mapping[int, Mapping[str, str]]) -> None:
        """By line and column, what someone has typed."""
        for line, typed in cells.items():
            patch = self._by_line.setdefault(line, {})
            for index, spec in enumerate(self._fields):
                if spec.column in typed:
                    patch[index] = typed[spec.column] or None, Mark.TEXT

    def add_rows(self, batches: Iterable[RawBatch], reading: Reading) -> None:
        """The rows of a rejects workbook, each with the line that it had in the file."""
        seen = set()
        for row in (row for batch in batches for row in _rows(batch)):
            if row.line in seen:
                raise reading.error(f"two rows correct line {row.line}. Delete one of them.")
            seen.add(row.line)
            if not row.fault:  # or else it is as unreadable as it was
                cells = enumerate(zip(row.values, row.marks or (), strict=True))
                own = {i: cell for i, cell in cells if self._fields[i].name not in reading.missing}
                self._by_line[row.line] = own

    def apply(self, batch: RawBatch) -> RawBatch:
        if not pc.any(pc.is_in(batch.lines, integers(list(self._by_line)))).as_py():
            return batch
        return RawBatch.of_rows([*map(self._patched, _rows(batch))])

    def _patched(self, row: RawRow) -> RawRow:
        """A corrected row is no longer broken as a whole."""
        if (patch := self._by_line.pop(row.line, None)) is None:
            return row
        cells = list(zip(row.values, row.marks or (), strict=True))
        for index, cell in patch.items():
            if cells[index] != (cell[0], Mark.NATIVE):  # the workbook shows a date as a text
                cells[index] = cell
        return RawRow(row.line, [text for text, _ in cells], [mark for _, mark in cells])

    def require_used(self, reading: Reading) -> None:
        if self._by_line:
            raise reading.error(f"a correction is for line {min(self._by_line)}, which has no row.")
