"""Shows the IDs in the change history as the business keys that people know."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import Expression, flag, number
from airflow_dtu.database.tables import FEW_ROWS
from airflow_dtu.journal.history import Action, ChangeSet, Images, KeyName, read_change_sets
from airflow_dtu.journal.schema import LOG
from airflow_dtu.journal.store import Journal

Columns = Callable[[str], tuple[Expression, ColumnInfo]]


class Keys:
    """Finds the keys of the rows that one run's changes refer to.

    A row that has been deleted since is found in the history, which comes first: its ID may be
    another row's by now.
    """

    def __init__(self, journal: Journal, run_id: int) -> None:
        self._journal = journal
        self._database = journal.database
        self._run_id = run_id

    @cached_property
    def _gone(self) -> list[ChangeSet]:
        """The deletes of this run and of later ones, and its own inserts if it was undone."""
        journal, run_id = self._journal, self._run_id
        changes = read_change_sets(journal, Action=Action.DELETE.value)
        run = journal.first(LOG, RunID=run_id)
        undone = read_change_sets(journal, RunID=run_id, Action=Action.INSERT.value)
        later = [c for c in changes if c.run == run_id or c.run > run_id > 0]
        return [*(undone if run and run.Undone else ()), *later]

    def text(self, value: Expression, column: ColumnInfo, name: KeyName | None) -> Expression:
        """A value as a text: the key of the row that it names, or else "ID 5"."""
        expressions = self._database.expressions
        plain = expressions.as_text(value, column.type)
        if name is None:
            return plain
        found = [*self._places(value, column, name), expressions.concat("ID ", plain)]
        return sa.case((value.is_not(None), sa.func.coalesce(*found) if found[1:] else found[0]))

    def _places(self, value: Expression, column: ColumnInfo, name: KeyName) -> Iterator[Expression]:
        needed = {name.id, *name.parts, *name.within, *(name.language or ())[:1]}
        gone = [c for c in self._gone if list(c.layout.path) == list(name.path) and c.is_whole]
        if sum(c.rows for c in gone if c.action == Action.INSERT) > FEW_ROWS:
            return  # too many to search without an index
        gone = [c for c in gone if name.id in c.layout.identity and needed <= {*c.layout.columns}]
        for table in dict.fromkeys(change.history_table for change in gone):
            yield from self._in_history(
                [c for c in gone if c.history_table == table], value, column, name
            )
        info = self._database.catalogue.find(name.path)
        if info and needed <= {*info.column_names}:
            rows = self._database.tables.of(info).alias()
            yield from self._key(rows, lambda n: (rows.c[n], info.column(n)), value, column, name)

    def _in_history(
        self, changes: Sequence[ChangeSet], value: Expression, column: ColumnInfo, name: KeyName
    ) -> Iterator[Expression]:
        images = Images(self._database, changes[0], changes[0].side)
        keys = dict(zip(changes[0].layout.identity, images.keys, strict=True))
        sets = self._database.expressions.unindexed(images.rows.c.DTUSet)

        def columns(own: str) -> tuple[Expression, ColumnInfo]:
            return keys.get(own, images[own]), images.column(own)

        is_gone = sets.in_([number(change.id) for change in changes])
        return self._key(images.rows, columns, value, column, name, is_gone)

    def _key(
        self,
        rows: sa.FromClause,
        columns: Columns,
        value: Expression,
        column: ColumnInfo,
        name: KeyName,
        *where: Expression,
    ) -> Iterator[Expression]:
        """The query for the key, unless the ID has got another type since."""
        id_, id_column = columns(name.id)
        if id_column.type.kind != column.type.kind:
            return
        parts = [self.text(*columns(part), own) for part, own in name.parts.items()]
        query = sa.select(self._database.expressions.listed(parts)).select_from(rows)
        query = query.where(id_ == value, *where).correlate_except(rows)
        for own, text in name.within.items():
            stored, info = columns(own)
            constant = self._database.expressions.constant(text, info.type)
            query = query.where(stored == self._database.coercion.stored(constant, info.type, info))
        if name.language:
            spoken, _ = columns(name.language[0])
            query = query.order_by(flag(spoken != number(name.language[1])), spoken)
        yield self._database.dml.settled(query.limit(1), rows).scalar_subquery()
