"""Erases one record from the history, with the rows that belong to it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, TableInfo
from airflow_dtu.database.expressions import ALWAYS, ZERO, Expression, number
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal.history import (
    AFTER,
    Action,
    ChangeSet,
    Images,
)
from airflow_dtu.journal.replacements import Replacements, read_replacements
from airflow_dtu.journal.runs import Runs, describe
from airflow_dtu.journal.schema import CHANGE_SET, LOG
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.references import references_to
from airflow_dtu.steps.context import StepContext
from airflow_dtu.undo.forget_files import FileErasure
from airflow_dtu.undo.forget_input import Erasure, InputErasure, in_parts
from airflow_dtu.undo.record import Life, Record, Texts, has_texts, read_texts

_NEVER_REACHED = (
    "the input files and their archive, and the reports, workbooks, exports, mails and logs",
    "backups, and what the database keeps of deleted rows in its own files",
    "its key where other rows name it, the errors of failed steps, and older runs' warnings",
)


@dataclass(frozen=True)
class _Belongings:
    """The rows of a table that belong to the record: those with these texts in a column."""

    table: TableInfo
    column: ColumnInfo
    texts: frozenset[Texts]
    life: Life


class Forget:
    """Erases a record. Call `perform` in a transaction."""

    def __init__(self, ctx: StepContext, staging: str, given: Sequence[str]) -> None:
        self._ctx = ctx
        self._database = ctx.database
        self._staging, self._given = staging, given
        self._erasure = Erasure()

    def perform(self) -> Erasure:
        ctx, erasure = self._ctx, self._erasure
        ctx.journal.prepare()  # no run starts until this transaction ends
        Runs(ctx.journal, ctx.job).refuse_if_busy()
        self._record = record = Record.of(ctx, self._staging, self._given)
        input_rows = InputErasure(ctx, record, erasure)
        input_rows.find()
        record.lives = record.lives or list(self._lives_by_children())
        self._erase_history(list(self._belongings()))
        self._note_other_jobs()
        input_rows.erase()
        FileErasure(ctx, record, erasure).erase(is_key_computed=input_rows.is_key_computed)
        name = record.key.base.name
        if any(life.is_stored for life in record.lives):
            erasure.beyond.insert(0, f"its row in {name}, which is the application's to delete")
        if not record.lives and any(self._owning(record.key.base)):
            erasure.beyond.append(
                f"the history of rows that belonged to it, as its ID in {name} is not known"
            )
        erasure.beyond += _NEVER_REACHED
        erasure.removed = +erasure.removed
        return erasure

    # What belongs to the record

    def _owning(self, parent: TableInfo) -> Iterator[tuple[TableInfo, ColumnInfo, ColumnInfo]]:
        """The tables whose rows belong to a parent's, each with its column and the parent's."""
        keys = layout_of(self._ctx).keys.values()
        for each in references_to(self._ctx, [parent]):
            child, column = each.child, each.child.column(each.columns[0])
            in_keys = [
                *child.primary_key,
                *(n for key in keys if key.base == child for n in key.column_names),
            ]
            is_owned = not column.nullable or column.name in in_keys
            if is_owned and child.path != parent.path and len(each.columns) == 1:
                yield child, column, parent.column(each.parent_columns[0])

    def _lives_by_children(self) -> Iterator[Life]:
        """Where no trace of the record's row is left, its input rows' changes may tell its ID."""
        record = self._record
        for child, column, referred in self._owning(record.key.base):
            for change in self._changes_of(child) if [referred] == record.identity else ():
                if self._has(change, column) and (lines := self._erasure.lines.get(change.run)):
                    images = Images(self._database, change, AFTER)
                    rows = sa.select().where(images.where, images.line.in_([*map(number, lines)]))
                    yield from map(
                        Life, read_texts(self._database, rows, [images[column.name]], [column])
                    )

    def _belongings(self) -> Iterator[_Belongings]:
        base = self._record.key.base
        for child, column, referred in self._owning(base):
            for life, text in self._record.values_of(referred.name):
                yield from self._below(
                    _Belongings(child, column, frozenset([(text,)]), life), [base]
                )

    def _below(self, own: _Belongings, above: Sequence[TableInfo]) -> Iterator[_Belongings]:
        yield own
        for child, column, referred in self._owning(own.table):
            if child not in above and (texts := self._values(own, [referred])):
                for part in in_parts(sorted(texts, key=str)):
                    yield from self._below(
                        _Belongings(child, column, frozenset(part), own.life), [*above, own.table]
                    )

    def _changes_of(self, table: TableInfo, life: Life | None = None) -> list[ChangeSet]:
        changes = self._record.changes[life.start : life.end] if life else self._record.changes
        return [change for change in changes if tuple(change.layout.path) == table.path]

    def _has(self, change: ChangeSet, column: ColumnInfo) -> bool:
        layout = change.layout
        return column.name in (layout.label if change.action == Action.UPDATE else layout.columns)

    def _values(self, own: _Belongings, columns: Sequence[ColumnInfo]) -> set[Texts]:
        """Some columns of these rows, from the base table and from each change that has them."""
        database, found = self._database, set[Texts]()
        table = database.tables.of(own.table)
        tellers: list[tuple[Mapping[str, Expression], Expression]] = []
        if own.life.end == sys.maxsize:
            tellers.append((dict(table.c.items()), ALWAYS))
        for change in self._changes_of(own.table, own.life):
            images = Images(database, change, change.side)
            values = dict(zip(change.layout.identity, images.keys, strict=True))
            values |= {
                c.name: images[c.name] for c in (own.column, *columns) if self._has(change, c)
            }
            tellers.append((values, images.where))
        for known, among in tellers:
            if all(column.name in known for column in (own.column, *columns)):
                rows = sa.select().where(
                    among, has_texts(database, [known[own.column.name]], [own.column], own.texts)
                )
                found |= read_texts(
                    database, rows, [known[column.name] for column in columns], columns
                )
        return found

    # Erasing it

    def _erase_history(self, belongings: Sequence[_Belongings]) -> None:
        record, found = self._record, []
        for place, change in enumerate(record.changes):
            if record.is_of_table(change.layout) and (alive := record.alive_at(place)):
                order = [
                    record.identity.index(record.key.base.column(n)) for n in change.layout.identity
                ]
                found.append((change, [tuple(life.identity[n] for n in order) for life in alive]))
        for own in belongings:
            identities: dict[tuple[str, ...], list[Texts]] = {}
            for change in self._changes_of(own.table, own.life):
                names = tuple(change.layout.identity)
                if names not in identities and all(map(own.table.find, names)):
                    identities[names] = sorted(
                        self._values(own, [*map(own.table.column, names)]), key=str
                    )
                found.append((change, self._rows_in(own, change, identities.get(names, []))))
        for change, rows in found:
            for part in in_parts(rows):
                self._erase_rows(change, part)
        self._erase_replacements(belongings)

    def _rows_in(self, own: _Belongings, change: ChangeSet, identities: list[Texts]) -> list[Texts]:
        """A change's own word counts, as another parent's row may have got one of the IDs."""
        if not self._has(change, own.column):
            return identities
        images = Images(self._database, change, change.side)
        is_its = has_texts(self._database, [images[own.column.name]], [own.column], own.texts)
        rows = sa.select().where(images.where, is_its)
        return sorted(read_texts(self._database, rows, images.keys, images.key_columns), key=str)

    def _erase_rows(self, change: ChangeSet, identities: Sequence[Texts]) -> None:
        database, journal = self._database, self._ctx.journal
        images = Images(database, change, change.side, alias=False)
        is_its = has_texts(database, images.keys, images.key_columns, identities)
        if not (
            lines := [
                row[0] for row in database.rows(sa.select(images.line).where(images.where, is_its))
            ]
        ):
            return
        self._erasure.lines[change.run].update(filter(None, lines))
        self._erasure.removed[f"the history of {change.table}"] += len(lines)
        database.write(
            sa.delete(images.table).where(images.table.c.DTUSet == number(change.id), is_its)
        )
        erased = sa.func.coalesce(journal.table(CHANGE_SET).c.Erased, ZERO) + number(len(lines))
        journal.update(CHANGE_SET, {"Erased": erased}, SetID=change.id, RunID=change.run)

    def _erase_replacements(self, belongings: Sequence[_Belongings]) -> None:
        record, database = self._record, self._database
        for each in read_replacements(self._ctx.journal):
            layout = each.layout
            values = dict(
                zip((*layout.identity, *layout.label), (*each.keys, *each.label), strict=True)
            )
            found = [
                has_texts(database, [values[own.column.name]], [own.column], own.texts)
                for own in belongings
                if own.table.path == tuple(layout.path) and own.column.name in values
            ]
            if record.is_of_table(layout) and record.lives:
                found.append(
                    record.has_identity([values[c.name] for c in record.identity], record.lives)
                )
            for condition in found:
                rows = database.write(
                    sa.delete(each.table).where(condition, self._is_of_its_time(each))
                )
                self._erasure.removed[f"the values that were replaced in {layout.path[-1]}"] += rows

    def _is_of_its_time(self, each: Replacements) -> Expression:
        """Not from a run in which its ID was another record's already."""
        changes, ends = self._record.changes, [life.end for life in self._record.lives]
        return (
            ALWAYS
            if max(ends) >= len(changes)
            else each.table.c.SetBy < number(changes[max(ends)].run)
        )

    def _note_other_jobs(self) -> None:
        ctx = self._ctx
        runs = [run for id_ in self._erasure.lines for run in ctx.journal.select(LOG, RunID=id_)]
        for run in (run for run in runs if run.Job != ctx.job.job and run.Ended is None):
            if not Runs(ctx.journal, ctx.job).why_lapsed(run):
                raise RefusedError(f"{describe(run)} has changed the record, and has not finished.")
        for job in sorted({run.Job for run in runs} - {ctx.job.job}):
            self._erasure.beyond.append(
                f"the rejects and work tables of job {job}. Forget it there too"
            )
