"""`commit_every`: a transaction's rows in intervals, with a commit between them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Self

import sqlalchemy as sa

from airflow_dtu.apply.duplicates import Followers
from airflow_dtu.apply.handler import (
    ApplyHandler,
    stop_deferring,
    waiting_for,
    warn_of_empty_lookups,
)
from airflow_dtu.apply.lifecycle.comebacks import Comebacks
from airflow_dtu.apply.restarts import RestartState, check_deferred, with_restarts
from airflow_dtu.apply.step import Apply, applied_by, as_part, choose_rows, run_part
from airflow_dtu.apply.upsert import UpsertPass
from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.expressions import Expression, number
from airflow_dtu.definition import work_names
from airflow_dtu.definition.model import Model
from airflow_dtu.definition.steps import ApplySpec
from airflow_dtu.errors import RefusedError
from airflow_dtu.incremental.state import Capture, confirm_capture
from airflow_dtu.journal.schema import IN_PART, STAGING_AUDIT
from airflow_dtu.staging.counts import totals_of
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.staging.rejects import stop_at_rejects
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step
from airflow_dtu.steps.trials import DiscardError, savepoint

Parts = Sequence[Step]
_STORED_KEYS = (
    "done",
    "rows",
    "batches",
    "last",
    "inserted",
    "written",
    "unchanged",
    "superseded",
    "kept",
)


def check_intervals(ctx: StepContext, owner: Model, parts: Parts) -> None:
    if obstacle := next(_obstacles(ctx, parts), None):
        raise owner.error(f"`commit_every` is refused: {obstacle}", "commit_every")


def _obstacles(ctx: StepContext, parts: Parts) -> Iterator[str]:
    for part in parts:
        if not (isinstance(part, Apply) or part.only_validates):
            yield f"{part.id} is committed together with all rows. Move it out of the transaction."
    staging_tables = applied_by(ctx, parts)
    for index, staging in enumerate(staging_tables):
        if staging.spec.handler:
            yield f"the handler of staging {staging.name} needs all rows at once."
        if staging.spec.operation:
            yield f"the changes of staging {staging.name} are applied all together."
        if staging.spec.periods:
            yield f"the periods of staging {staging.name} need all rows at once."
        later = [each.base.path for each in staging_tables[index:]]
        waiting = [
            f for part in staging.one_to_one for f in waiting_for(part, later) if not f.in_key
        ]
        for lookup in (*waiting_for(staging, later), *waiting):
            yield (
                f"{lookup.label} of staging {staging.name} looks up rows that may come only after "
                "a commit. Load it in a transaction of its own, afterwards."
            )
        written = {each.name for each in staging.fields}
        for foreign in staging.base.foreign_keys:
            parent = ctx.database.catalogue.find(foreign.parent)
            if parent == staging.base and written.intersection(foreign.columns):
                yield f"a row of {staging.base.name} may refer to one that comes after a commit."


@dataclass
class _Progress:
    """How far a step with `commit_every` has come, as the journal keeps it."""

    done: list[str] = field(default_factory=list)
    """The ids of the parts that are complete."""
    rows: int = 0
    """What these have written."""
    batches: int = 0
    """The last batch of problems."""
    last: int | None = None
    """Of the next part: the last DTUID that is applied, and the counts up to it."""
    inserted: int = 0
    written: int = 0
    unchanged: int = 0
    superseded: int = 0
    kept: int = 0

    def to_json(self) -> str:
        return json.dumps(dict(zip(_STORED_KEYS, astuple(self), strict=True)))

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        """Journal format 1 has neither `superseded` nor `kept`."""
        stored = json.loads(text) if text else {"done": [], "last": None}
        return cls(*(stored.get(key, 0) for key in _STORED_KEYS))


class Intervals:
    """Runs a transaction's parts, and commits after every so many rows."""

    def __init__(
        self,
        ctx: StepContext,
        parts: Parts,
        size: int | None,
        quiet: Sequence[TableInfo],
        captures: Sequence[Capture],
    ) -> None:
        """Without a `size`, the rest of a step that has committed in part is one interval."""
        self._ctx, self._parts, self._size = ctx, parts, size or 2**62
        self._without_triggers, self._captures = quiet, captures
        self._progress = _Progress.from_json(ctx.checkpoint.progress)
        self._pending = 0

    def run(self) -> int:
        ctx, done = self._ctx, self._progress.done
        if ctx.checkpoint.progress:
            self._resume()
        for index, part in list(enumerate(self._parts))[len(done) :]:
            with as_part(ctx, part):
                if isinstance(part, Apply):
                    self._apply(part.staging(ctx), self._parts[index + 1 :])
                else:
                    run_part(ctx, part)
            done.append(part.id)
        return self._progress.rows

    def _resume(self) -> None:
        ctx, progress = self._ctx, self._progress
        started = ctx.journal.select(STAGING_AUDIT, Applied=IN_PART, **ctx.findings.owner)
        ids = [*progress.done, *(ApplySpec(apply=row.Staging).id for row in started)]
        if [part.id for part in self._parts[: len(ids)]] != ids:
            raise RefusedError(
                "the transaction's steps have changed since it committed in part. Start a new run."
            )
        ctx.findings.go_back_to(progress.batches)
        ctx.stats.notes.append("resumed after its last commit")

    def _apply(self, staging: StagingTable, later: Parts) -> None:
        ctx, work, progress = self._ctx, staging.work, self._progress
        confirm_capture(ctx, staging)
        if progress.last is None:
            warn_of_empty_lookups(ctx, staging, ())
        followers = choose_rows(ctx, staging)
        whole = ApplyHandler(ctx, staging, followers)
        ((first, last),) = ctx.database.rows(sa.select(sa.func.min(work.id), sa.func.max(work.id)))
        start = (first or 1) if progress.last is None else progress.last + 1
        if progress.last is None and self._pending + (last or 0) - start >= self._size:
            self._check_all_first(staging, followers, later)
        self._index(staging, wanted=(last or 0) - start >= self._size)
        for low in range(start, (last or 0) + 1, self._size):
            high = min(low + self._size - 1, last)
            if self._pending + high - low >= self._size:
                self._commit(whole, followers)
            self._interval(staging, followers, work.id.between(number(low), number(high)))
            progress.last = high
            self._pending += high - low + 1
        self._index(staging, wanted=False)
        with ctx.database.triggers.disabled(self._without_triggers):
            settled = whole.count_and_mark_absent()
            whole.delete_absent()
        ctx.journal.delete(STAGING_AUDIT, Applied=IN_PART, **ctx.findings.owner)
        rows = whole.record(settled, progress.inserted, progress.written, progress.kept)
        self._progress = _Progress(progress.done, progress.rows + rows)

    def _index(self, staging: StagingTable, *, wanted: bool) -> None:
        """Only while the intervals need it: it would slow every later fill."""
        tables = self._ctx.database.tables
        tables.drop_index(staging.work.table, [work_names.ID])
        if wanted:
            tables.index(staging.work.table, [work_names.ID])

    def _check_all_first(
        self, staging: StagingTable, followers: Followers | None, later: Parts
    ) -> None:
        """Judge all rows, and hold their rejects against `stop`, before any is committed."""
        ctx, leads = self._ctx, [] if followers is None else [~followers.is_follower]
        with savepoint(ctx):
            comebacks = Comebacks(ctx, staging, *leads)
            own = UpsertPass(ctx, staging, comebacks.fields, (), overlay=comebacks.overlay)
            own.run(*leads, writes=False)
            written = [staging]
            for part in later:
                if isinstance(part, Apply):
                    written.append(part.staging(ctx))
                    choose_rows(ctx, written[-1])
                elif not self._depends_on(part, written):
                    run_part(ctx, part)
            stop_at_rejects(ctx)
            raise DiscardError

    def _depends_on(self, validation: Step, unwritten: Sequence[StagingTable]) -> bool:
        """It may judge in another way once these are applied."""
        ctx = self._ctx
        tables = {name for m in unwritten for name in (m.base.name, *m.spec.one_to_one)}
        for staging in layout_of(ctx).staging_tables.values():
            for lookup in (each for each in staging.staged_fields if each.lookup):
                assert lookup.lookup
                tables |= {lookup.staged_name, lookup.lookup.key.base.name}
        reached = ctx.database.catalogue.dependencies_of(validation.names_used(ctx))
        return any(name.casefold() in reached for name in tables)

    def _interval(
        self, staging: StagingTable, followers: Followers | None, among: Expression
    ) -> None:
        ctx, work, progress = self._ctx, staging.work, self._progress
        application, (inserted, written) = with_restarts(
            ctx, partial(self._write, staging, followers, among)
        )
        good = ctx.database.count(work.table, work.is_good, among)
        superseded = application.count_superseded(among)
        progress.inserted += inserted
        progress.written += written
        progress.unchanged += good - written - superseded
        progress.superseded += superseded
        progress.kept += application.count_kept()

    def _write(
        self,
        staging: StagingTable,
        followers: Followers | None,
        among: Expression,
        restarts: RestartState,
    ) -> tuple[ApplyHandler, tuple[int, int]]:
        application = ApplyHandler(self._ctx, staging, followers)
        with self._ctx.database.triggers.disabled(self._without_triggers):
            if restarts.stops_deferring:
                stop_deferring(self._ctx, staging, triggers_too=True)
            application.take_rejects(restarts.rejects[staging.name], ())
            application.write_chosen((), among)
            check_deferred(self._ctx)
            application.warn_of_triggers(())
        return application, application.count()

    def _commit(self, whole: ApplyHandler, followers: Followers | None) -> None:
        ctx, progress = self._ctx, self._progress
        self._pending = 0
        if ctx.checkpoint.commit is None:
            return
        counts = {
            "Inserted": progress.inserted,
            "Updated": progress.written - progress.inserted,
            "Unchanged": progress.unchanged,
            "Superseded": progress.superseded,
            "Kept": progress.kept,
        }
        own = {"Applied": IN_PART, **ctx.findings.owner}
        if not ctx.journal.update(STAGING_AUDIT, counts, **own):
            totals = totals_of(ctx, whole.staging.work)
            before = whole.account(totals)
            before["Rejected"] -= totals.rejected
            ctx.journal.insert(STAGING_AUDIT, before | counts | own)
        for capture in self._captures:
            capture.commit()
        progress.batches = ctx.findings.batches
        ctx.checkpoint.commit(progress.to_json(), [] if followers is None else [followers.table])
