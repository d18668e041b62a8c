"""Erases the input rows that hold a record: from the work tables, the rejects and the problems."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar, cast

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import Expression, any_of, number
from airflow_dtu.database.tables import FEW_ROWS
from airflow_dtu.definition import work_names
from airflow_dtu.definition.types import FieldType
from airflow_dtu.errors import counted
from airflow_dtu.journal.runs import Runs
from airflow_dtu.journal.schema import (
    FILE,
    PROBLEM,
    REJECTED_ROW,
    RESULT,
    WORK_TABLE,
)
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.sources.parsing.literals import parse_literal
from airflow_dtu.staging.computed import with_computed
from airflow_dtu.staging.keys import BusinessKey
from airflow_dtu.staging.layout import StagingLayout, Storage
from airflow_dtu.staging.model import StagedField, StagingTable, WorkTable
from airflow_dtu.staging.rejects import DEPENDS
from airflow_dtu.staging.source_values import input_values
from airflow_dtu.steps.context import StepContext
from airflow_dtu.undo.record import Record, is_given_value

ERASED = "was erased by dtu forget"


T = TypeVar("T")


@dataclass
class Erasure:
    """What forgetting a record removes, and what it cannot reach."""

    removed: Counter[str] = field(default_factory=Counter)
    """The rows, by where they were."""
    whole: list[str] = field(default_factory=list)
    """The stored files and previews."""
    beyond: list[str] = field(default_factory=list)
    lines: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """By run, the DTURow of each input row that held the record."""


class _Naming(NamedTuple):
    """Fields of a staging table among whose inputs the record's key stands, from `start` on."""

    staging: StagingTable
    fields: Sequence[StagedField]
    start: int = 0

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.fields for name in each.reads))


def in_parts(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """As many at a time as a statement can list."""
    return (items[start : start + FEW_ROWS] for start in range(0, len(items), FEW_ROWS))


class InputErasure:
    """Finds a record's input rows by its key, and erases them with those that the history names."""

    def __init__(self, ctx: StepContext, record: Record, erasure: Erasure) -> None:
        self._ctx = ctx
        self._database = ctx.database
        self._record = record
        self._key = record.key
        self._erasure = erasure
        self._layout = StagingLayout(ctx, Storage.noted(ctx))  # even if this job has no run
        self._namings = [
            each
            for staging in self._layout.staging_tables.values()
            for each in self._naming(staging)
        ]
        self._runs = [run.RunID for run in Runs(ctx.journal, ctx.job).all()]
        self._work = self._work_tables()

    @property
    def is_key_computed(self) -> bool:
        """Whether the input may spell the record's key in another way than the database does."""
        return any(
            each.staging.spec.fill or any(own.is_computed for own in each.fields)
            for each in self._namings
        )

    def _naming(self, staging: StagingTable) -> Iterator[_Naming]:
        """In the record's own rows, and in those that belong to it."""
        if staging.key.has_form_of(self._key):
            yield _Naming(staging, staging.key_fields)
            yield from [_Naming(staging, [staging.former_key])] if staging.former_key else ()
        for own in staging.fields if staging.base.path != self._key.base.path else ():
            if own.lookup and own.is_needed_to_insert:
                yield from (
                    _Naming(staging, [own], start) for start in self._starts(own.lookup.key)
                )

    def _starts(self, key: BusinessKey) -> Iterator[int]:
        """Where the record's key stands among the leaves of another."""
        if key.has_form_of(self._key):
            yield 0
        start = 0
        for part in key.parts:
            yield from (
                (start + inner for inner in self._starts(part.lookup.key)) if part.lookup else ()
            )
            start += len(part.lookup.key.leaves) if part.lookup else 1

    def _keys_in(self, run_id: int) -> list[Sequence[str]]:
        """Its key, and those that it had up to a run. Afterwards they may be someone else's."""
        record = self._record
        formers = (
            each for life in record.lives for each in life.former_keys if record.has_plain_key
        )
        held = [
            [t or "" for t in key] for key, place in formers if run_id <= record.changes[place].run
        ]
        return [record.given, *held]

    def _is_its(self, naming: _Naming, inputs: Sequence[Expression], run_id: int) -> Expression:
        parts = list(zip(self._key.leaves, inputs[naming.start :], strict=False))
        return any_of(
            [
                sa.and_(
                    *(
                        is_given_value(self._ctx, leaf, text, v)
                        for (leaf, v), text in zip(parts, key, strict=True)
                    )
                )
                for key in self._keys_in(run_id)
            ]
        )

    def _work_tables(self) -> dict[int, dict[str, WorkTable]]:
        """By run, its work tables or their copies as they are, under the originals' names."""
        found: dict[int, dict[str, WorkTable]] = defaultdict(dict)
        works = {work.name.casefold(): work for work in self._layout.work_tables}
        for row in self._ctx.journal.select(WORK_TABLE):
            if (work := works.get(row.CopyOf or row.Name)) is None:
                continue
            actual = replace(work, name=row.Name) if row.CopyOf else work
            if info := self._database.catalogue.find([actual.table.name]):
                shape = {name: spelt for name, spelt in work.shape.items() if info.find(name)}
                types = {name: type_ for name, type_ in work.types.items() if name in shape}
                found[row.RunID or 0][work.name] = replace(actual, shape=shape, types=types)
        return found

    # Finding them

    def find(self) -> None:
        """Note the lines that have the record's key."""
        lines, beyond = self._erasure.lines, self._erasure.beyond
        for run_id, tables in self._work.items():
            for naming in self._namings:
                lines[run_id].update(self._in_work_tables(naming, run_id, tables))
        if unread := sum(map(self._find_rejected, self._runs)):
            beyond.append(f"{counted(unread, 'rejected row')} whose key cannot be read")
        for name in dict.fromkeys(
            each.staging.name for each in self._namings if each.staging.spec.fill
        ):
            beyond.append(
                f"the source rows that the fill of {name} has not staged, such as rejected ones"
            )
        if any(self._ctx.journal.first(RESULT, RunID=run_id) for run_id in self._runs):
            beyond.append("the stored rows of reports, and the values that value maps lacked")

    def _in_source(
        self, naming: _Naming, run_id: int, rows: WorkTable, original: WorkTable
    ) -> list[int]:
        """The record's lines among typed rows, which a rule knows by the original's name."""
        named = replace(rows, copy=cast(sa.Table, rows.table.alias(original.table.name)))
        table = with_computed(
            self._ctx, naming.staging, naming.fields, replace(named, name=original.name)
        )
        inputs = input_values(self._ctx, naming.staging, naming.fields, table)
        return [
            row[0]
            for row in self._database.rows(
                sa.select(table.row).where(self._is_its(naming, inputs, run_id))
            )
        ]

    def _staged(self, naming: _Naming, run_id: int) -> tuple[WorkTable, Expression] | None:
        """A run's staging table, and the condition for the record's rows."""
        work = self._work[run_id].get(naming.staging.work.name)
        if work and all(item.name in work.shape for each in naming.fields for item in each.inputs):
            inputs = replace(naming.staging, work=work).staged(*naming.fields)
            return work, self._is_its(naming, inputs, run_id)
        self._erasure.beyond += [f"{work.name}, which was made for other fields"] if work else []
        return None

    def _in_work_tables(
        self, naming: _Naming, run_id: int, tables: Mapping[str, WorkTable]
    ) -> Iterator[int]:
        source = naming.staging.spec.from_ or ""
        for original in filter(
            None, (self._layout.typed.get(source), self._layout.skipped.get(source))
        ):
            if (table := tables.get(original.name)) and set(naming.reads) <= set(table.shape):
                yield from self._in_source(naming, run_id, table, original)
        if staged := self._staged(naming, run_id):
            work, is_its = staged
            yield from (
                row[0] for row in self._database.rows(sa.select(work.row).where(is_its)) if row[0]
            )

    def _find_rejected(self, run_id: int) -> int:
        """Note a run's rejected rows that hold the record. Gives the number of unreadable ones."""
        lines, unread, cells = self._erasure.lines[run_id], set[int](), self._cells(run_id)
        for naming in (each for each in self._namings if each.reads):
            source, values = naming.staging.spec.from_ or "", {}
            types = {name: self._layout.types[source][name] for name in naming.reads}
            for row, named in cells[source].items():
                try:
                    values[row] = [_typed(named.get(name), type_) for name, type_ in types.items()]
                except ValueError:
                    unread.add(row)
            if values:
                typed = self._layout.typed[source]
                lines.update(
                    self._in_source(naming, run_id, self._like(typed, types, values), typed)
                )
        # A line that could not be split into fields counts if the key stands in it.
        for broken in self._ctx.journal.select(
            PROBLEM, only=["DTURow", "Value"], RunID=run_id, Batch=0, Field=None
        ):
            for key in self._keys_in(run_id) if broken.DTURow and broken.Value else ():
                if all(
                    re.search(rf"(?i)(?<!\w){re.escape(text)}(?!\w)", broken.Value) for text in key
                ):
                    lines.add(broken.DTURow)
        return len(unread - lines)

    def _cells(self, run_id: int) -> dict[str, dict[int, dict[str, Any]]]:
        """By source and DTURow, the cells of a run's rejected rows by their fields."""
        journal, found = self._ctx.journal, defaultdict[str, dict[int, dict[str, Any]]](dict)
        files = {file.FirstRow: file for file in journal.select(FILE, RunID=run_id)}
        fields = {
            first: DetectedFormat.from_json(file.Spelling).fields for first, file in files.items()
        }
        for row in journal.select(REJECTED_ROW, RunID=run_id):
            if (first := row.DTURow - row.DTURow % work_names.ROWS_PER_FILE) in files:
                found[files[first].Source][row.DTURow] = dict(
                    zip(fields[first], json.loads(row.Cells), strict=True)
                )
        return found

    def _like(
        self, typed: WorkTable, types: dict[str, FieldType], rows: Mapping[int, list[Any]]
    ) -> WorkTable:
        """Some fields of rejected rows, in a scratch table like the typed one."""
        shape = {work_names.ROW: self._database.types.row_key} | {n: typed.shape[n] for n in types}
        table = self._database.scratch.create(shape)
        like = [ColumnInfo(name, type_, shape[name]) for name, type_ in types.items()]
        self._database.dml.load_values(table, [list(rows), *zip(*rows.values(), strict=True)], like)
        return replace(typed, shape=shape, types=types, copy=table)

    # Erasing them

    def erase(self) -> None:
        for run_id in self._work:
            for work, is_its in filter(
                None, (self._staged(each, run_id) for each in self._namings)
            ):
                self._delete(work.name, work.table, is_its)  # a fill may have left out the line
        for run_id, lines in self._erasure.lines.items():
            for part in in_parts(sorted(lines)):
                self._erase_lines(run_id, [*map(number, part)])
        for run_id in self._runs:
            self._erase_warnings(run_id)
        self._erasure.beyond[:] = dict.fromkeys(self._erasure.beyond)

    def _delete(self, place: str, table: sa.Table, *where: Expression) -> None:
        self._erasure.removed[place] += self._database.write(sa.delete(table).where(*where))

    def _erase_lines(self, run_id: int, lines: Sequence[Expression]) -> None:
        journal = self._ctx.journal
        for work in self._work.get(run_id, {}).values():
            is_its: Expression = work.row.in_(lines)
            if (last := work.table.c.get(work_names.LAST_ROW)) is not None:  # a block goes whole
                is_its = any_of([line.between(work.row, last) for line in lines])
            self._delete(work.name, work.table, is_its)
        rejected, problems = journal.table(REJECTED_ROW), journal.table(PROBLEM).c
        self._delete(
            "the rejected rows", rejected, rejected.c.RunID == run_id, rejected.c.DTURow.in_(lines)
        )
        if self._blank(problems.DTURow.in_(lines), RunID=run_id):
            # These quote the reason of the row that they depend on.
            journal.update(PROBLEM, {"Message": None}, problems.Reason == DEPENDS, RunID=run_id)

    def _erase_warnings(self, run_id: int) -> None:
        """Those of stored rows, which have no line and are known by their key."""
        value = self._ctx.journal.table(PROBLEM).c.Value
        texts = [", ".join(key) for key in self._keys_in(run_id)]
        is_its = sa.or_(
            value.in_(texts), *(value.startswith(f"{text}, ", autoescape=True) for text in texts)
        )
        for staging, fields, start in self._namings:
            if fields[0] is staging.key_fields[0] and not start:
                self._blank(is_its, RunID=run_id, DTURow=None, WorkTable=staging.work.name)

    def _blank(self, condition: Expression, **equal: Any) -> int:
        """A problem keeps its line, so that the run's counts stay true."""
        journal, blank = (
            self._ctx.journal,
            dict.fromkeys(("Value", "Message", "Record")) | {"Reason": ERASED},
        )
        rows = journal.update(
            PROBLEM, blank, condition, journal.table(PROBLEM).c.Reason != ERASED, **equal
        )
        self._erasure.removed["the problems"] += rows
        return rows


def _typed(cell: Any, type_: FieldType) -> str | None:
    """A cell of a rejected row as canonical text. One that was a number stands in a list."""
    text = cell[0] if isinstance(cell, list) else cell
    return None if text is None else parse_literal(text.strip(), type_)
