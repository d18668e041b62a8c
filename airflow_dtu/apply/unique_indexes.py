"""Unique indexes: who gets a value, and in which order rows must be written to pass it on.

A row may take a value that another row of the same input gives up. It is then written in a
later wave than that row. Rows that wait for a row that stays are rejected. So are those that wait
for each other, unless the database checks the index only at the end of a statement.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from airflow_dtu.apply.constraints import Constraints
from airflow_dtu.database.catalogue import ColumnInfo, UniqueKey
from airflow_dtu.database.expressions import ONE, ZERO, Expression, Query, collated, flag, numbered
from airflow_dtu.database.sql.script import enclosed
from airflow_dtu.definition.types import INTEGER
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.duplicates import has_repeats, ranked
from airflow_dtu.staging.rejects import RowFlags

BY_UNIQUE_INDEX = "(unique index "


class _Wait(NamedTuple):
    """A row needs a value that another one holds."""

    row: int
    mover: int | None
    """The row that changes the holder, if any does."""
    may_coincide: bool
    """One statement may write both."""


def _waves(waits: Sequence[_Wait]) -> dict[int, int | None]:
    """The wave of each row that waits, or None where it would wait for ever."""
    followers, open_ = defaultdict[int | None, list[int]](list), Counter[int]()
    for wait in waits:
        followers[wait.mover].append(wait.row)
        open_[wait.row] += 1
    waves: dict[int, int | None] = dict.fromkeys(open_)
    free, wave = [row for row in followers if row is not None and row not in open_], 0
    while free:
        wave += 1
        freed, free = [row for mover in free for row in followers[mover]], []
        for row in freed:
            open_[row] -= 1
            if not open_[row]:
                waves[row] = wave
                free.append(row)
    # What is left waits in a circle, behind one, or behind a row that stays.
    held = [w.row for w in waits if w.mover is None or (open_[w.mover] and not w.may_coincide)]
    seen = set(held)
    for row in held:  # grows as it goes
        held += (more := set(followers[row]) - seen)
        seen |= more
    last = max(filter(None, waves.values()), default=0) + 1
    stuck = (row for row, count in open_.items() if count and row not in seen)
    return waves | {row: last if followers[row] else last + 1 for row in stuck}


class Uniqueness:
    """Orders a delta's rows so that each unique index holds, and finds those that break one."""

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self._ctx = constraints.ctx
        self._database = constraints.ctx.database
        self._delta = constraints.delta
        self._base = self._delta.staging.base
        self._keys = [key for key in self._base.unique_keys if self._can_break(key)]

    def _can_break(self, unique: UniqueKey) -> bool:
        """An index that holds the whole staging key is kept by matching, unless keys change."""
        staging = self._delta.staging
        if staging.key.shared_id and staging.key.shared_id.name in unique.columns:
            return False
        language = {staging.key.language.column.name} if staging.key.language else set()
        implied = (
            {field.name for field in staging.key_fields} | language <= set(unique.columns)
            and not self._delta.renames
            and staging.key.scope is None
            and staging.spec.match != "exact"
            and not any(unique.collations)
        )
        written = any(field.name in self._involved(unique) for field in self._delta.fields)
        return written and not implied and self._delta.has(self._involved(unique))

    def _involved(self, unique: UniqueKey) -> list[str]:
        return [*unique.columns, *self._base.columns_in(unique.where or "")]

    def _claimed(self, unique: UniqueKey) -> list[Expression]:
        values = [self._delta.value(name) for name in unique.columns]
        collations = unique.collations or [None] * len(values)
        return [collated(v, c) if c else v for v, c in zip(values, collations, strict=True)]

    def _claims(self, unique: UniqueKey) -> list[Expression]:
        """The rows that put a value into the index."""
        conditions = [self._constraints.judged(self._involved(unique))]
        if not unique.nulls_equal:
            conditions += [self._delta.value(name).is_not(None) for name in unique.columns]
        if unique.where:
            conditions.append(self._constraints.meeting(enclosed(unique.where)))
        return conditions

    def _blocked(self, unique: UniqueKey) -> Query:
        """The rows whose value another base row holds: each with the row that moves that one."""
        delta, table = self._delta, self._database.tables.of(self._base)
        indexed = sa.select(table).where(*([enclosed(unique.where)] if unique.where else []))
        holder, mover = indexed.subquery(), delta.table.alias()
        same = []
        for name, value in zip(unique.columns, self._claimed(unique), strict=True):
            column = self._base.column(name)
            loose = unique.nulls_equal and column.nullable
            same.append(
                self._database.expressions.equal(value, holder.c[name], column, or_both_null=loose)
            )
        moved = sa.and_(
            delta.stands_for(holder, mover),
            delta.changes(self._involved(unique), mover),
        )
        rows = delta.table.join(holder, sa.and_(*same)).outerjoin(mover, moved)
        other = sa.or_(mover.c.DTUID.is_(None), mover.c.DTUID != delta.table.c.DTUID)
        blocked = sa.select(*numbered([delta.table.c.DTUID, mover.c.DTUID, mover.c.DTUWave]))
        return blocked.select_from(rows).where(*self._claims(unique), other).correlate(None)

    def order_waves(self) -> tuple[int, list[Fault]]:
        """Give each row its wave. Returns the last wave, and the rows that can have none."""
        database, table = self._database, self._delta.table
        if self._keys:
            database.write(
                sa.update(table).values(DTUWave=0).where(flag(table.c.DTUWave == ZERO) == ZERO)
            )
        waits = []
        for unique in self._keys:
            for row, mover, _ in database.each_row(self._blocked(unique)):
                waits.append(_Wait(row, mover, unique.is_checked_late))
        if not (waves := _waves(waits)):
            return 0, []
        integer = database.types.integer
        given = database.scratch.create({"Id": database.types.row_key, "Wave": integer})
        database.dml.load_values(
            given, [[*waves], [*waves.values()]], [ColumnInfo("Wave", INTEGER, integer)]
        )
        database.tables.analyze(given)
        database.write(
            database.dml.update_from(table, {"DTUWave": given.c.Wave}, given.c.Id == table.c.DTUID)
        )
        database.tables.analyze(table, ["DTUWave"])
        last = max(filter(None, waves.values()), default=0)
        return last, list(self._held()) if None in waves.values() else []

    def _held(self) -> Iterator[Fault]:
        for unique in self._keys:
            row, _, wave_of_mover = self._blocked(unique).subquery().c
            blocked = self._delta.table.c.DTUID.in_(sa.select(row).where(wave_of_mover.is_(None)))
            reason = f"is taken by another row of {self._base.name} {BY_UNIQUE_INDEX}{unique.name})"
            yield self._constraints.fault(blocked, reason, unique.columns)

    def rivals(self) -> Iterator[Fault]:
        """Of the rows that claim one value, the first gets it. One index at a time."""
        delta = self._delta
        for unique in self._keys:
            claimed, claims = self._claimed(unique), self._claims(unique)
            if has_repeats(self._ctx, delta.table, claimed, *claims):
                id_, row = delta.table.c.DTUID, delta.table.c.DTURow
                repeats = ranked(delta.table, claimed, delta.order, id_, row, *claims)
                reason = f"occurs more than once {BY_UNIQUE_INDEX}{unique.name})"
                first = RowFlags(self._ctx, delta.staging.work).location(repeats.c.first)
                yield replace(
                    self._constraints.fault(repeats.c.place > ONE, reason, unique.columns),
                    message=self._database.expressions.concat(f"{reason}: also in ", first),
                    rows=delta.with_staging.join(repeats, repeats.c.id == id_),
                )
                return
