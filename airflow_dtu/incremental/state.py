"""Change capture: when what is remembered of a source holds, and how it moves with a commit."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.connection import Row
from airflow_dtu.database.expressions import ONE, Expression, any_of, flag, numbered
from airflow_dtu.definition import work_names
from airflow_dtu.definition.sql import PLACEHOLDER
from airflow_dtu.definition.staging import Staging
from airflow_dtu.definition.steps import ValidateSpec
from airflow_dtu.errors import StepError
from airflow_dtu.incremental.log_state import LogState
from airflow_dtu.journal.captures import Captures
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.journal.schema import CAPTURE, SOURCE_AUDIT, STAGING_AUDIT, TABLE_AUDIT
from airflow_dtu.journal.store import moment
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable, WorkTable
from airflow_dtu.staging.value_maps import read_value_map
from airflow_dtu.steps.context import StepContext

UNDATED = 0
"""The rank of a row without a watermark. It counts as the oldest."""
_DELETE_NOTHING = {"apply", "validate", "transaction", "group", "export"}


def start_run(ctx: StepContext) -> None:
    """Forget what this run will write past, and what earlier runs proposed in vain."""
    captures = Captures(ctx.journal, ctx.job.job, ctx.settings.milestone)
    for capture in captures.all():
        source = ctx.job.sources.get(capture.Source)
        if (
            not (capture.IsCurrent and source and source.changes)
            or (ctx.request.full and not source.reads_log)
            or (source.compares_hashes and ctx.files)
        ):
            captures.drop([capture])


def undo_captures(ctx: StepContext) -> None:
    """The next run compares all rows. A log keeps its position, for the deletes after it."""
    captures = Captures(ctx.journal, ctx.job.job)
    for capture in captures.all():
        state = LogState.from_json(capture.Watermark)
        if capture.IsCurrent and state.position:
            captures.make_current(capture, Watermark=LogState(state.position).to_json())
        else:
            captures.drop([capture])


def captures_of(ctx: StepContext, staging_tables: list[StagingTable]) -> Iterator["Capture"]:
    """Of the sources whose changes this run has read for these staging tables."""
    for name in dict.fromkeys(staging.spec.from_ for staging in staging_tables):
        if name and ctx.job.sources[name].changes and not ctx.files:
            yield Capture(ctx, name)


def confirm_capture(ctx: StepContext, staging: StagingTable) -> None:
    for capture in captures_of(ctx, [staging]):
        capture.confirm()


def _described(staging: Staging) -> Any:
    """A staging table for the fingerprint, in the form that journals hold.

    That form leaves out three settings. They concern only rows that are not remembered, or that
    were applied as well as they can be.
    """

    def without(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: without(item) for key, item in value.items() if (key, item) not in left_out}

    left_out: list[tuple[str, object]] = [("missing", "warn"), ("duplicates", "first")]
    if not staging.null_overwrite:
        left_out.append(("null_overwrite", False))
    return without(staging.model_dump(exclude_defaults=True))


class Capture:
    """What is remembered of one source: its hashes, its watermark or its log's position."""

    def __init__(self, ctx: StepContext, source: str) -> None:
        self.ctx, self.source = ctx, source
        self.store = Captures(ctx.journal, ctx.job.job, ctx.settings.milestone)
        layout, applied = layout_of(ctx), ctx.job.applied_in(ctx.settings.milestone)
        self.staging_tables = [m for m in layout.fed_by(source) if m.name in applied]
        self._by_hash = source in layout.skipped

    @property
    def marks(self) -> WorkTable:
        return layout_of(self.ctx).marks[self.source]

    def _fingerprint(self) -> str:
        """Of all in the job and the schema that decides what becomes of a row."""
        job, settings, layout = self.ctx.job, self.ctx.settings, layout_of(self.ctx)
        source, fed = job.sources[self.source], [staging.name for staging in self.staging_tables]
        involved = list(fed)
        for name in involved:  # grows as it goes
            lookups = (field.lookup for _, field in job.staging[name].all_fields)
            involved += [other for other in lookups if other and other not in involved]
        tests = [s for s in job.all_steps() if isinstance(s, ValidateSpec) and s.subject in fed]
        described = json.dumps(
            [
                source.meaning | {"file": None},
                settings.target(source.datasource or job.own_datasource),
                [fed, job.language, job.default_language],
                [_described(job.staging[name]) for name in involved],
                [(test.model_dump(exclude_defaults=True)) for test in tests],
                [layout.typed[self.source].shape, *(m.work.shape for m in self.staging_tables)],
                *self._value_maps,
            ],
            default=str,
        )
        used = {name: settings.variables.get(name) for name in PLACEHOLDER.findall(described)}
        return hashlib.sha256(f"{described} {used}".encode()).hexdigest()

    @cached_property
    def _value_maps(self) -> list[Any]:
        used = dict.fromkeys(n for staging in self.staging_tables for n in staging.spec.value_maps)
        return [sorted(read_value_map(self.ctx, name).items()) for name in used]

    @cached_property
    def _base_rows(self) -> dict[str, int]:
        database = self.ctx.database
        return {m.name: database.count(database.tables.of(m.base)) for m in self.staging_tables}

    def _less_deleted(self, counts: str) -> dict[str, int]:
        """The import's counts, less the rows that the applies have deleted since."""
        audits, found = (
            self.ctx.journal.select(TABLE_AUDIT, RunID=self.ctx.run_id),
            json.loads(counts),
        )
        own = [audit for audit in audits if audit.Cause in ("absent", "periods", "operation")]
        return {
            m.name: found[m.name]
            - sum(a.Deleted for a in own if m.spec.deletes and a.TableName == m.base.name)
            for m in self.staging_tables
        }

    def _shrunk(self, before: Mapping[str, int]) -> str | None:
        """A base table that has lost rows, which may be among those that are not read again."""
        now = self._base_rows
        return next(
            (m.base.name for m in self.staging_tables if now[m.name] < before[m.name]), None
        )

    # For the import

    def _stored(self) -> Row | None:
        return next(iter(self.store.all(Source=self.source, IsCurrent=1)), None)

    def stored_log_state(self) -> LogState:
        found = self._stored()
        return LogState.from_json(found.Watermark if found else None)

    def with_shared_tables(self, state: LogState) -> LogState:
        """A base table whose size has changed since the last run has other writers."""
        left = json.loads((found.RowsLeft or "{}") if (found := self._stored()) else "{}")
        changed = {name for name, rows in self._base_rows.items() if rows != left.get(name)}
        return replace(state, shared=sorted({*state.shared, *changed}))

    def current(self, unless: str | None = None) -> Row | None:
        """What is remembered, if it still holds. `unless` is the caller's own reason against it."""
        if (found := self._stored()) is None or self.ctx.request.full:
            why = "--full" if self.ctx.request.full else "nothing is remembered yet"
        elif unless:
            why = unless
        elif found.Fingerprint != self._fingerprint():
            why = "the mapping has changed"
        elif self._is_due(found):
            why = "a full comparison is due (`full_every`)"
        elif table := self._shrunk(json.loads(found.RowsLeft or found.RowsFound)):
            why = f"{table} has lost rows"
        else:
            return found
        self.ctx.stats.notes.append(f"all rows count as changed: {why}")
        return None

    def _is_due(self, capture: Row) -> bool:
        changes, last = self.ctx.job.sources[self.source].changes, moment(capture.ComparedAll)
        assert changes
        if changes.full_every == "never":
            return False
        return last is None or self.ctx.started - last >= changes.full_every

    def propose(self, current: Row | None, log: LogState | None = None) -> int:
        watermark = current.Watermark if current else None
        return self.store.propose(
            self.source,
            IsSelective=int(current is not None),
            Fingerprint=self._fingerprint(),
            RowsFound=json.dumps(self._base_rows),
            Watermark=log.to_json() if log else watermark,
            ComparedAll=moment(current.ComparedAll) if current else self.ctx.started,
        )

    # For a transaction that applies its rows

    @cached_property
    def _proposed(self) -> Row:
        audit = self.ctx.journal.first(SOURCE_AUDIT, RunID=self.ctx.run_id, Source=self.source)
        for capture in self.store.all(CaptureID=audit.CaptureID) if audit else ():
            return capture
        raise self._outdated("an undo or an edit has dropped what is remembered of the source")

    def _outdated(self, why: str) -> StepError:
        step = f"import_{self.source}"
        return StepError(f"since {step} chose the changed rows, {why}. Run again from {step}.")

    @property
    def is_full(self) -> bool:
        return not self._proposed.IsSelective

    @property
    def log_state(self) -> LogState:
        return LogState.from_json(self._proposed.Watermark)

    def note_shared(self, staging: str, *, is_shared: bool) -> None:
        state = self.log_state
        state.shared = sorted({*state.shared} - {staging}) + [staging] * is_shared
        own = {"CaptureID": self._proposed.CaptureID}
        self.ctx.journal.update(CAPTURE, {"Watermark": state.to_json()}, **own)

    def _applied_log(self) -> LogState:
        first, row = work_names.first_row(self.ctx.job, self.source), self.ctx.findings.problems.c
        is_own = row.DTURow.between(first, first + work_names.ROWS_PER_SOURCE - 1)
        rejected = self._with_problems(row.Severity == ERROR, is_own).distinct().subquery()
        state = self.log_state
        return LogState(
            state.reached, self.ctx.run_id, self.ctx.database.count(rejected), state.shared
        )

    def confirm(self) -> None:
        """The rows that the import has passed over must still need no writing."""
        if not self._proposed.IsSelective:
            return
        if self._proposed.Fingerprint != self._fingerprint():
            raise self._outdated("the mapping has changed")
        may_delete = any(step.kind not in _DELETE_NOTHING for step in self.ctx.job.all_steps())
        if may_delete and (table := self._shrunk(self._less_deleted(self._proposed.RowsFound))):
            raise self._outdated(
                f"{table} has lost rows. A job that deletes rows before it loads them cannot have "
                "`changes`"
            )

    def commit(self) -> None:
        """Just before any commit of its rows. Until all are applied, none is remembered."""
        ctx, capture = self.ctx, self._proposed
        audits = ctx.journal.select(STAGING_AUDIT, RunID=ctx.run_id, Applied=1)
        applied = {audit.Staging: audit.Inserted for audit in audits}
        is_whole = all(staging.name in applied for staging in self.staging_tables)
        if capture.Fingerprint != self._fingerprint():
            # An earlier commit may have written other values than the job now asks for.
            self.store.make_current(capture, Fingerprint=None)
            return
        if not is_whole:
            self.store.make_current(capture)
            return
        found = self._less_deleted(capture.RowsFound)
        left = json.dumps({m.name: found[m.name] + applied[m.name] for m in self.staging_tables})
        if self._by_hash:
            self.store.make_current(capture, RowsLeft=left)
            self._remember_hashes(capture.CaptureID)
        elif ctx.job.sources[self.source].reads_log:
            self.store.make_current(capture, RowsLeft=left, Watermark=self._applied_log().to_json())
        else:
            mark = self._watermark() or capture.Watermark
            self.store.make_current(capture, RowsLeft=left, Watermark=mark)

    def _among(self, rows: list[sa.Select[Any]]) -> tuple[sa.FromClause, Expression]:
        """The marks, and the condition that a mark's row is among these rows."""
        listed = (sa.union(*rows) if len(rows) > 1 else rows[0].distinct()).subquery()
        joined = self.marks.table.outerjoin(listed, listed.c[0] == self.marks.row)
        return joined, listed.c[0].is_not(None)

    def _with_problems(self, *where: Expression) -> sa.Select[Any]:
        problems = self.ctx.findings.problems
        return sa.select(problems.c.DTURow).where(problems.c.RunID == self.ctx.run_id, *where)

    def _remember_hashes(self, id_: int) -> None:
        """Not of rows that were rejected, warned of or left out: the next run tries them again."""
        import numpy as np

        from airflow_dtu.sources.row_hashes import HASH

        again = [self._with_problems()]
        for work in (staging.work for staging in self.staging_tables if staging.spec.where):
            left = sa.select(self.marks.row).except_(sa.select(work.row)).subquery()
            again.append(sa.select(left))
        # A superseded row was not applied, and must be once it stands alone.
        for staging in (each for each in self.staging_tables if each.spec.duplicates == "last"):
            again.append(self._families(staging, staging.work.id.is_not(None)))
        rows, is_again = self._among(again)
        query = sa.select(self.marks.table.c.DTUMark).select_from(rows).where(~is_again)
        with self.ctx.database.stream(query) as (_, batches):
            parts = [np.array([row[0] for row in batch], HASH) for batch in batches]
        hashes = np.concatenate([np.empty(0, HASH), *parts])
        hashes.sort()
        self.store.add_hashes(id_, hashes.data, were_applied=True)

    def _watermark(self) -> str | None:
        """That of the oldest row to try again, or else of the newest row."""
        database, marks, c = self.ctx.database, self.marks.table, self.ctx.findings.problems.c
        again = [self._with_problems(any_of([c.Severity == ERROR, c.Unresolved == ONE]))]
        # Rows that are read again must come with all of their key, or an older one would win.
        for staging in self.staging_tables:
            is_undated = staging.work.row.in_(
                sa.select(self.marks.row).where(marks.c.DTUMark == UNDATED)
            )
            if database.count(
                staging.work.table, recurs := sa.or_(~staging.work.is_good, is_undated)
            ):
                again.append(self._families(staging, recurs))
        rows, is_again = self._among(again)
        query = sa.select(marks.c.DTUText).where(marks.c.DTUText.is_not(None)).limit(1)
        oldest = query.select_from(rows).where(is_again).order_by(marks.c.DTUMark)
        found = database.scalar(oldest) or database.scalar(query.order_by(marks.c.DTUMark.desc()))
        return str(found) if found else None

    def _families(self, staging: StagingTable, condition: Expression) -> sa.Select[Any]:
        """The rows of each repeated key in which a row meets the condition."""
        work, key = staging.work, staging.key.comparable(staging.staged(*staging.key_fields))
        named = numbered(key)
        row, meets, *parts = (
            sa.select(work.row, flag(condition).label("meets"), *named).subquery().c
        )
        found = sa.func.max(meets).over(partition_by=parts).label("found")
        size = sa.func.count().over(partition_by=parts).label("size")
        rows = sa.select(row.label(work_names.ROW), found, size).subquery()
        return sa.select(rows.c[0]).where(rows.c.found == ONE, rows.c.size > ONE)
