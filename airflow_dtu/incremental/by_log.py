"""`changes: log`: ask the source's database which rows have changed, and read those.

The feed has first the deletes and the changes of key, in their order, and then each changed row as
it is now. So a value that the log leaves out is read all the same.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.connection import Database
from airflow_dtu.database.expressions import ALWAYS
from airflow_dtu.definition import work_names
from airflow_dtu.definition.operation import LOG_ACTION, LOG_WORDS, Action
from airflow_dtu.definition.types import Kind
from airflow_dtu.errors import JobError
from airflow_dtu.incremental.log_state import LogState
from airflow_dtu.incremental.state import Capture
from airflow_dtu.journal.schema import FILE, REJECTED_ROW
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.loader import SourceLoader
from airflow_dtu.steps.context import StepContext

MOST_KEYS_ASKED_FOR = 500
"""With more rejects to try again, a run reads the whole table."""
_WRITE = LOG_WORDS[Action.WRITE]
_EXACT_AS_TEXT = (Kind.TEXT, Kind.INTEGER, Kind.DATE)

Cells = Mapping[str, Any]
"""A row's values by field."""


class LoggedTable:
    """A source's table, with its log."""

    def __init__(self, ctx: StepContext, name: str, database: Database) -> None:
        self._ctx, self._name, self._database = ctx, name, database
        self._source = ctx.job.sources[name]
        self._label = f"table {self._source.table}"
        with database.transaction(writes=False):
            self._info = database.catalogue.table(self._source.table or "")
        own = [ctx.database.label, ctx.job.job, ctx.settings.milestone, name, database.own_name()]
        digest = hashlib.sha256(json.dumps(own).encode()).hexdigest()[:10]
        reader = f"dtu_{re.sub('[^a-z0-9]+', '_', f'{ctx.job.job} {name}'.lower())[:48]}_{digest}"
        connect = partial(ctx.datasources.another, self._source.datasource)
        if (log := database.change_log(self._info, reader, connect)) is None:
            raise self._mistake(
                f"a log is read on PostgreSQL and SQL Server, not on {database.dialect}."
            )
        self.log = log

    def _mistake(self, message: str) -> JobError:
        return self._source.error(f"source {self._name}: {message}", "changes")

    def columns(self) -> tuple[dict[str, ColumnInfo], dict[str, ColumnInfo]]:
        """By field, the table's columns, and those of the keys. Fails unless all is set up."""
        with SourceLoader(self._ctx, self._name) as loader:
            found = loader.reader.columns_of(self._label, [*self._info.column_names, LOG_ACTION])
        columns = {field: self._info.column(n) for field, n in found.items() if field != LOG_ACTION}
        (staging,) = layout_of(self._ctx).fed_by(self._name)
        key = {n: columns[n] for field in staging.key_fields for n in field.reads if n in columns}
        names = {column.name for column in key.values()}
        if not any({*each.columns} <= names for each in self.log.unique_keys):
            raise self._mistake(
                f"the key of staging {staging.name} must hold a unique key of {self._info.name} "
                "that is not deferrable, or the change of one row would concern others."
            )
        with self._database.transaction(writes=False):
            if needs := self.log.to_set_up(list(key.values())):
                raise self._mistake(f"the log cannot be read yet. {' '.join(needs)}")
        return columns, key

    def check(self) -> list[str]:
        self.columns()
        (staging,) = layout_of(self._ctx).fed_by(self._name)
        is_loose = staging.spec.match == "ignore_case" or self._source.trim
        merges = (
            f"if two keys of {self._info.name} become the same key of staging {staging.name}, the "
            "change of either row reaches it. Only a full copy finds such rows."
        )
        may_merge = is_loose or any(field.is_computed for field in staging.key_fields)
        with self._database.transaction(writes=False):
            return self.log.risks() + [merges] * may_merge

    def load(self, capture: Capture, loader: SourceLoader) -> dict[str, Any]:
        """Gives what the source's audit is to hold."""
        ctx, (columns, key), state = self._ctx, self.columns(), capture.stored_log_state()
        if state.position:
            self.log.release(state.position)
        is_first = state.run is None or ctx.request.full
        again = [] if is_first else self._rejected(state, key)
        with self._database.transaction(writes=False):
            window = self.log.read(state.position, list(key.values()))
            gap = window.gap or ("earlier rejects are gone" if again is None else None)
            fields, again = [*columns, LOG_ACTION], again or []
            why = gap or window.rewrite or self._too_many(again, key)
            current = capture.current(unless="a run was undone" if is_first else why)
            logged = (
                dict(zip((LOG_ACTION, *key), row, strict=True)) for row in self.log.events(window)
            )
            events = chain((each for each in again if each[LOG_ACTION] != _WRITE), logged)
            asked = [[each.get(field) for field in key] for each in again]
            changed = self.log.is_changed(window, list(key.values()), asked) if current else ALWAYS
            rows = chain(
                ([[event.get(field) for field in fields]] for event in events),
                self.log.rows(list(columns.values()), changed),
            )
            loader.read_rows(self._label, [*(c.name for c in columns.values()), LOG_ACTION], rows)
        loader.convert()
        ctx.stats.notes += filter(None, [window.note])
        state = replace(state, reached=window.position, is_first=is_first, gap=gap)
        id_ = capture.propose(current, capture.with_shared_tables(state))
        return {"CaptureID": id_, "FromWatermark": int(current is not None)}

    def _rejected(self, state: LogState, key: Collection[str]) -> list[Cells] | None:
        """The action and the key of the last run's rejects, in order. None if some are gone.

        Of the rows that only write, it gives no more than show that there are too many.
        """
        journal = self._ctx.journal
        if not state.rejected:
            return []
        if (file := journal.first(FILE, RunID=state.run, Source=self._name)) is None:
            return None
        fields, table = DetectedFormat.from_json(file.Spelling).fields, journal.table(REJECTED_ROW)
        is_own = table.c.DTURow.between(file.FirstRow, file.FirstRow + work_names.ROWS_PER_FILE)
        query = sa.select(table.c.DTURow, table.c.Cells).where(table.c.RunID == state.run, is_own)
        query = journal.database.dml.skip_locked(query, table).order_by(table.c.DTURow)
        found: list[Cells] = []
        count = 0
        for _, (row, *_) in groupby(journal.database.each_row(query), itemgetter(0)):
            count += 1
            cells = dict(zip(fields, map(_value, json.loads(row[1])), strict=True))
            if cells[LOG_ACTION] != _WRITE or count <= MOST_KEYS_ASKED_FOR + 1:
                found.append({field: cells.get(field) for field in (LOG_ACTION, *key)})
        return found if count >= state.rejected else None

    def _too_many(self, again: Sequence[Cells], key: Mapping[str, ColumnInfo]) -> str | None:
        can_ask = all(column.type.kind in _EXACT_AS_TEXT for column in key.values())
        if len(again) * len(key) > MOST_KEYS_ASKED_FOR * can_ask:
            return "the last run's rejects are tried again"
        return None


def _value(cell: Any) -> Any:
    """A number is stored in a list of its own."""
    return Decimal(cell[0]) if isinstance(cell, list) else cell


@contextmanager
def logged_table(ctx: StepContext, name: str) -> Iterator[LoggedTable]:
    """On a connection of its own, as the source may be the database that the job writes to."""
    with ctx.datasources.another(ctx.job.sources[name].datasource) as database:
        yield LoggedTable(ctx, name, database)


def release_log(ctx: StepContext, name: str) -> None:
    """After the commit. If this is missed, the next import does it."""
    if position := Capture(ctx, name).stored_log_state().position:
        with logged_table(ctx, name) as table:
            table.log.release(position)
