"""The change history: each write to a base table, with its rows before and after.

The rows stay in their own types, in a history table that mirrors the base table. So no value
passes through text, and recording is one set-based statement.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, Self, cast

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, TableInfo
from airflow_dtu.database.connection import Database
from airflow_dtu.database.expressions import NEVER, ONE, ZERO, Expression, number, numbered
from airflow_dtu.journal.schema import CHANGE_SET
from airflow_dtu.journal.store import Journal

BEFORE, AFTER = ZERO, ONE
RECORDED_CAUSES = ("apply", "auto_add", "absent", "periods", "operation", "handler")
"""The causes of a table's counts whose rows are in the history."""


class Action(StrEnum):
    """The kind of write that a change set records."""

    INSERT = "insert"
    UPDATE = "update"
    DELETE = "delete"
    UNSEEN = "unseen"  # the user's SQL, whose writes nobody recorded


@dataclass(frozen=True)
class KeyName:
    """How to get from a row's ID to the business key by which people know it."""

    path: Sequence[str]
    id: str
    parts: Mapping[str, "KeyName | None"]
    """The key's columns, each with its own key if it holds an ID in turn."""
    language: tuple[str, int] | None = None
    """The column that holds the row's language, and the language to prefer."""
    within: Mapping[str, str] = field(default_factory=dict)
    """The rest of the primary key, such as a tenant, with its text in the job's scope."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "KeyName":
        parts = {name: own and cls.from_stored(own) for name, own in stored["parts"].items()}
        language = stored["language"] and tuple(stored["language"])
        return cls(stored["path"], stored["id"], parts, language, stored["within"])


@dataclass(frozen=True)
class ChangeLayout:
    """Which of a base table's columns a write concerned."""

    path: Sequence[str]
    columns: Sequence[str]
    """All that hold a value of their own: V0, V1, ... of the history table."""
    identity: Sequence[str]
    """Those that tell one row from another: K0, K1, ..., as they are after the write."""
    written: Sequence[str]
    label: Sequence[str]
    """Those by which people know a row."""
    keys: Mapping[str, KeyName] = field(default_factory=dict)
    """Those that hold an ID, each with the key that people know it by."""
    stamps: Sequence[str] = ()
    """Those that tell when a row was written, and so differ from one run to the next."""
    may_vary: Sequence[str] = ()
    """Those that the job's SQL may fill with the run's number or with random IDs."""
    copied: Sequence[str] = ()
    """Those that take a field of a file as it is."""
    generated: Sequence[str] = ()
    """The IDs that a new row gets without being given them."""
    marks_absent: bool = False

    def has_rows_of(self, other: "ChangeLayout") -> bool:
        own, others = ([*each.path, *each.identity, *each.columns] for each in (self, other))
        return own == others

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        keys = {name: KeyName.from_stored(own) for name, own in stored.get("keys", {}).items()}
        return cls(**stored | {"keys": keys})


@dataclass(frozen=True)
class ChangeSet:
    """One statement's changes."""

    id: int
    run: int
    step: str
    action: Action
    history_table: str
    layout: ChangeLayout
    rows: int
    is_whole: bool
    """Each changed row is on record, and can be found again."""
    fired_triggers: bool
    erased: int = 0
    """The further rows that it had, until they were forgotten."""

    @property
    def table(self) -> str:
        return self.layout.path[-1]

    @property
    def side(self) -> Expression:
        """The one on which each of its rows is."""
        return BEFORE if self.action == Action.DELETE else AFTER


def read_change_sets(journal: Journal, **equal: Any) -> list[ChangeSet]:
    """In the order in which they were made."""
    rows = [row for row in journal.select(CHANGE_SET, **equal) if row.Action != Action.UNSEEN]
    return [
        ChangeSet(
            row.SetID,
            row.RunID,
            row.StepID,
            Action(row.Action),
            row.HistoryTable,
            ChangeLayout.from_json(row.Layout),
            row.RowsChanged - (row.Erased or 0),
            bool(row.IsWhole),
            bool(row.FiredTriggers),
            row.Erased or 0,
        )
        for row in sorted(rows, key=lambda row: (row.RunID, row.Place, row.StepID))
    ]


def note_unseen(journal: Journal, run_id: int, step_id: str) -> None:
    journal.insert(CHANGE_SET, RunID=run_id, StepID=step_id, Place=0, Action=Action.UNSEEN.value)


def _names(layout: ChangeLayout) -> list[str]:
    keys = [f"K{index}" for index in range(len(layout.identity))]
    return [*keys, *(f"V{index}" for index in range(len(layout.columns)))]


def mirror_name(prefix: str, base: TableInfo, described: Sequence[Any]) -> str:
    """The name of a journal's table whose columns follow a base table's, as `described`."""
    digest = hashlib.sha256(json.dumps(described).encode()).hexdigest()[:10]
    return f"{prefix}_{re.sub('[^A-Za-z0-9]', '', base.name)[:24]}_{digest}"


def prepare_history_table(
    database: Database, job: str, base: TableInfo, layout: ChangeLayout, action: Action
) -> str:
    """Each job has its own, so its lease guards it. An altered base table gets a new one.

    Updates stay apart: their short rows would be strewn over the gaps between whole ones.
    Deletes do too, with an index by which a report finds the key of a row that is gone.
    """
    spelt = [
        database.types.sql_type_like(base.column(n)) for n in (*layout.identity, *layout.columns)
    ]
    kind = action if action == Action.DELETE else action == Action.UPDATE
    described = [job.casefold(), base.path, layout.identity, layout.columns, spelt, kind]
    name = mirror_name("tzDTUHistory", base, described)
    types = database.types
    shape = {"DTUSet": types.bigint, "DTUSide": types.flag_type, "DTURow": types.bigint}
    table = database.tables.describe(name, shape | dict(zip(_names(layout), spelt, strict=True)))
    if not database.catalogue.find([table.name]):
        database.tables.create(table)
        database.tables.index_runs(table, "DTUSet")
        if action == Action.DELETE and base.primary_key:
            database.tables.index(table, _names(layout)[: len(layout.identity)])
    return name


class Images:
    """The rows of one change set on one side: `BEFORE` or `AFTER`."""

    def __init__(
        self, database: Database, change: ChangeSet, side: Expression, *, alias: bool = True
    ) -> None:
        self._database = database
        self._layout = change.layout
        names = ["DTUSet", "DTUSide", "DTURow", *_names(change.layout)]
        self.table = database.tables.describe(change.history_table, dict.fromkeys(names, ""))
        self.rows: sa.FromClause = self.table.alias() if alias else self.table
        self.keys: list[Expression] = [self.rows.c[n] for n in names if n.startswith("K")]
        self.line: Expression = self.rows.c.DTURow
        """Before an update, this is the row's turn instead, if the order has mattered."""
        set_, own_side = (cast(Expression, self.rows.c[name]) for name in ("DTUSet", "DTUSide"))
        if alias and change.action == Action.UPDATE:  # its two sides are joined by their keys
            set_, own_side = map(database.expressions.unindexed, (set_, own_side))
        self.where = sa.and_(set_ == number(change.id), own_side == side)

    def slot(self, column: str) -> str:
        return f"V{self._layout.columns.index(column)}"

    def __getitem__(self, column: str) -> Expression:
        return self.rows.c[self.slot(column)]

    def column(self, name: str) -> ColumnInfo:
        """As it was then, whatever has become of the base table."""
        return self._database.catalogue.table([self.table.name]).column(self.slot(name))

    @property
    def key_columns(self) -> list[ColumnInfo]:
        info = self._database.catalogue.table([self.table.name])
        return [info.column(f"K{index}") for index in range(len(self.keys))]

    def paired_with(self, other: "Images") -> Expression:
        return self._database.expressions.same_row(self.keys, other.keys, self.key_columns)


def keys_in(database: Database, changes: Sequence[ChangeSet]) -> sa.Subquery:
    """The distinct rows of changes that have one identity: its columns, and then a 1."""
    queries = []
    for name in dict.fromkeys(change.history_table for change in changes):
        own = [change for change in changes if change.history_table == name]
        images = Images(database, own[0], own[0].side)
        is_own = images.rows.c.DTUSet.in_([number(change.id) for change in own])
        query = sa.select(*numbered([*images.keys, ONE])).where(is_own).distinct()
        queries.append(database.dml.settled(query, images.rows))
    return (sa.union(*queries) if queries[1:] else queries[0]).subquery()


def inserts_before(change: ChangeSet, changes: Sequence[ChangeSet]) -> list[ChangeSet]:
    """Of all `changes` of its run, those that may have inserted the rows that it updates."""
    return [
        each
        for each in changes[: changes.index(change)]
        if each.action == Action.INSERT and each.is_whole and change.action == Action.UPDATE
        if (each.layout.path, each.layout.identity) == (change.layout.path, change.layout.identity)
    ]


def join_inserted(
    database: Database,
    rows: sa.FromClause,
    keys: Sequence[Expression],
    inserts: Sequence[ChangeSet],
) -> tuple[sa.FromClause, Expression]:
    """`rows` with the condition that one of these inserts has made the row with the `keys`."""
    if not inserts:
        return rows, NEVER
    *own, is_there = (inserted := keys_in(database, inserts)).c
    columns = Images(database, inserts[0], AFTER).key_columns
    same = database.expressions.same_row(keys, own, columns)
    return rows.outerjoin(inserted, same), is_there.is_not(None)


def prune_changes(journal: Journal, run_id: int) -> None:
    database, changes = journal.database, read_change_sets(journal, RunID=run_id)
    journal.delete(CHANGE_SET, RunID=run_id)
    for change in changes:
        if journal.first(CHANGE_SET, HistoryTable=change.history_table):
            table = Images(database, change, AFTER).table
            database.execute(sa.delete(table).where(table.c.DTUSet == number(change.id)))
        else:
            database.tables.drop(change.history_table)
