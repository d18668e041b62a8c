"""Writes a feed: first its deletes, then its changes of key, then its inserts and updates."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from airflow_dtu.apply.delta import Overlay
from airflow_dtu.apply.feeds.order import DELETE, KEY_IS_TAKEN, WRITE, FeedRows, stored_rows
from airflow_dtu.apply.feeds.sequences import Sequences
from airflow_dtu.apply.handler import ApplyHandler, Ids, Settled, TablePaths, count_rows
from airflow_dtu.apply.lifecycle.deletion import Deletion
from airflow_dtu.apply.lifecycle.former_keys import still_referred_to
from airflow_dtu.apply.lifecycle.missing_rows import Gone, MissingRows
from airflow_dtu.apply.restarts import LateRejectsError
from airflow_dtu.apply.upsert import UpsertPass
from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import ALWAYS, ONE, ZERO, Expression, Query, number, numbered
from airflow_dtu.definition.types import TEXT
from airflow_dtu.errors import StepError
from airflow_dtu.incremental.state import Capture
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.model import StagingTable, labels
from airflow_dtu.staging.rejects import RowFlags

CAUSE = "operation"


class Feed(ApplyHandler):
    """Applies a staging table with `operation`.

    A delete comes first, so that its unique values are free. One of a row that others refer to
    waits until the transaction's later applies have run.
    """

    followers: FeedRows

    def __post_init__(self) -> None:
        super().__post_init__()
        self._waiting: Gone | None = None
        self._renewed: sa.Table | None = None

    def write(self, later: TablePaths, *among: Expression) -> None:
        ctx, staging, feed = self.ctx, self.staging, self.followers
        stored = stored_rows(ctx, staging) if feed.found_earlier is None else feed.found_earlier
        self._delete(stored)
        if feed.moves is not None:
            self._move(feed.moves, stored)
        if log := self._log():
            self._delete_unlogged(log)
        self._renewed = self._deleted_and_inserted()
        super().write(later, *among, staging.action == WRITE)

    def write_main(self, later: TablePaths, *among: Expression) -> Ids:
        # A reject must take back the deletes and the changes of key that go with it.
        options = {"has_written": self.followers.moves is not None}
        overlay = self.overlay_of(self.staging)
        own = self.main_pass(later, self.staging.fields, overlay=overlay, **options)
        return self.write_by(own, *among).inserted

    def _reject(self, faults: Iterable[Fault]) -> None:
        findings = self.ctx.findings
        if (batch := RowFlags(self.ctx, self.staging.work).record(faults)) is not None:
            raise LateRejectsError(self.staging.name, list(findings.read(findings.in_batch(batch))))

    def _key_fault(
        self, reason: str | Expression, rows: sa.FromClause, *where: Expression
    ) -> Fault:
        key, condition = self.staging.key_fields, sa.and_(ALWAYS, *where)
        return Fault(condition, reason, labels(key), self.staging.shown(*key), rows=rows)

    def _base_rows(self, id_: Expression, rows: sa.FromClause, stored: sa.Table) -> Query:
        """A DTUID with the identity and the key of a base row. `rows` has `stored` in it."""
        staging, base = self.staging, self.staging.base_rows()
        columns = (staging.identity_columns | staging.key_columns).values()
        found = sa.select(*numbered([id_, *(base.c[column.name] for column in columns)]))
        return found.select_from(rows.join(base, staging.is_row(base, stored)))

    def _scratch(self, id_name: str, rows: Query) -> sa.Table:
        """A table for the result of `_base_rows`."""
        staging, types = self.staging, self.ctx.database.types
        shape = {id_name: types.row_key}
        shape |= types.shape_like(staging.identity_columns | staging.key_columns)
        nothing = self.ctx.database.expressions.constant(None, TEXT).label("stays")
        shape |= {"DTUStays": types.sql_type(TEXT)}
        rows = rows.add_columns(nothing)
        return self.ctx.database.scratch.fill(shape, rows, list(staging.identity_columns))

    # Deletes

    def _delete(self, stored: sa.Table) -> None:
        work, feed, database = self.staging.work, self.followers.rows, self.ctx.database
        rows = feed.join(work.table, work.id == feed.c.Id).join(
            stored, feed.c.Origin == stored.c.DTUID
        )
        deletes = self._base_rows(feed.c.Id, rows, stored)
        deletes = deletes.where(feed.c.Leads == ONE, feed.c.Action == DELETE, work.is_good)
        table = self._scratch("DTUGone", deletes)
        self.deleted = database.count(table)
        self._waiting = self._delete_unreferred(Gone(self.staging, table, self.deleted))
        if self._waiting and self.followers.moves is not None:
            hands_key_on = work.id.in_(sa.select(feed.c.Id).where(feed.c.Batch < ZERO))
            self._reject([self._still_there(self._waiting, hands_key_on)])

    def _delete_unreferred(self, gone: Gone) -> Gone | None:
        """Gives the rest, if there is any."""
        if not gone.count:
            return None
        self._refuse_beyond_limit(gone.count)
        deletion = Deletion(self.ctx, gone, CAUSE)
        deletion.spare_referred()
        rest = gone.count - deletion.delete()
        self.ctx.database.write(sa.delete(gone.table).where(deletion.goes))
        return replace(gone, count=rest) if rest else None

    def _refuse_beyond_limit(self, count: int) -> None:
        staging = self.staging
        assert staging.spec.operation
        limit = staging.spec.operation.limit
        if limit and limit.is_passed(count, total := self.ctx.database.count(staging.key.rows())):
            raise StepError(
                f"staging {staging.name}: the feed deletes {count:,} of {total:,} rows of "
                f"{staging.base.name}, more than `limit: {limit}` allows."
            )

    def _still_there(self, gone: Gone, *where: Expression) -> Fault:
        work, c = self.staging.work, gone.table.c
        reason = self.ctx.database.expressions.concat("cannot be deleted: ", c.DTUStays)
        rows = work.table.join(gone.table, c.DTUGone == work.id)
        return self._key_fault(reason, rows, c.DTUStays.is_not(None), *where)

    def delete_absent(self) -> None:
        gone, self._waiting = self._waiting, None
        if gone:
            deletion = Deletion(self.ctx, gone, CAUSE)
            deletion.spare_referred()
            self._reject([self._still_there(gone)])
            deletion.delete()
        super().delete_absent()

    def _deleted_and_inserted(self) -> sa.Table | None:
        database, rows = self.ctx.database, self.followers.rows
        last, earlier = rows.c, rows.alias().c
        deleted = sa.select(earlier.Family).where(earlier.Action == DELETE)
        ids = sa.select(last.Id).where(
            last.Leads == ONE, last.Action == WRITE, last.Id.is_not(None)
        )
        shape = {"DTUID": database.types.row_key}
        table = database.scratch.fill(shape, ids.where(last.Family.in_(deleted)))
        return table if database.has_rows(table) else None

    def overlay_of(self, part: StagingTable) -> Overlay | None:
        """A key that is deleted and inserted again keeps its row, but none of the mapped values."""
        if (renewed := self._renewed) is None:
            return None

        def as_new(column: ColumnInfo, stored: Expression) -> Expression:
            default = self.ctx.database.expressions.default_of(column)
            return sa.case((renewed.c.DTUID.is_(None), stored), else_=default)

        columns = (f.column for f in part.fields if not f.in_key and f.spec.write == "always")
        return Overlay(renewed, {column.name: partial(as_new, column) for column in columns})

    # Changes of key

    def _move(self, moves: sa.Table, stored: sa.Table) -> None:
        ctx, staging, work, c = self.ctx, self.staging, self.staging.work, moves.c
        stamps = [f for f in staging.fields if f.spec.write == "on_change" and not f.reads]
        highest = ctx.database.scalar(sa.select(sa.func.max(c.Level)))
        for level in map(number, range(0 if highest is None else highest + 1)):
            rows = moves.join(work.table, work.id == c.New).join(stored, c.Old == stored.c.DTUID)
            found = self._base_rows(c.New, rows, stored).where(c.Level == level, work.is_good)
            moving = self._scratch("DTUID", found)
            self._reject(self._obstacles(moving))
            fields, overlay = [*staging.key_fields, *stamps], Overlay(moving, {}, renames=True)
            own = UpsertPass(ctx, staging, fields, (), has_written=True, overlay=overlay)
            own.run(work.is_among(sa.select(moving.c.DTUID)))
            written = sa.select(own.delta.table.c.DTUID).where(own.delta.is_written)
            self.written.append(sa.select(c.Last).where(c.New.in_(written)))
            following = sa.select(c.Old).where(c.Level == level + ONE)
            stored = stored_rows(ctx, staging, work.id.in_(following))

    def _obstacles(self, moving: sa.Table) -> Iterable[Fault]:
        staging, work, others = self.staging, self.staging.work, moving.alias()
        own = work.table.join(moving, work.id == moving.c.DTUID)
        holders = staging.key.known_keys(also=staging.identity)
        rows = own.join(holders, staging.key.finds(holders, staging.staged(*staging.key_fields)))
        rows = rows.outerjoin(others, staging.is_row(holders, others))
        yield self._key_fault(KEY_IS_TAKEN, rows, others.c.DTUID.is_(None))

        def renamed(columns: Sequence[ColumnInfo]) -> Query:
            base = staging.base_rows()
            found = numbered([moving.c.DTUID, *(base.c[column.name] for column in columns)])
            return sa.select(*found).select_from(moving.join(base, staging.is_row(base, moving)))

        for reason, ids in still_referred_to(self.ctx, staging, renamed):
            yield self._key_fault(reason, work.table, work.id.in_(ids))

    # A log's full copy

    def _log(self) -> Capture | None:
        source = self.staging.spec.from_ or ""
        is_log = self.ctx.job.sources[source].reads_log and not self.ctx.files
        return Capture(self.ctx, source) if is_log else None

    def _delete_unlogged(self, capture: Capture) -> None:
        """Where the log cannot tell what was deleted, a copy does: if only it fills the table."""
        ctx, staging, state = self.ctx, self.staging, capture.log_state
        if staging.spec.absent or not (state.gap or state.is_first):
            return
        gone = None
        if ctx.database.has_rows(staging.key.rows()):
            counts = self.account() | {"RowsRead": 1}  # a table may be empty, unlike a file
            gone = MissingRows(ctx, staging, "changes: log").find(counts, None)
        if not (gone and gone.count):
            capture.note_shared(staging.name, is_shared=False)
            return
        rows = f"{gone.count:,} row(s) of {staging.base.name}"
        found = f"staging {staging.name}: {rows} are not in the source"
        advice = "If they are to be deleted, write `absent: {delete: true}`"
        if state.is_first:
            ctx.findings.warn(f"{found}, and stay. {advice}")
            capture.note_shared(staging.name, is_shared=True)
        elif staging.name in state.shared:
            raise StepError(
                f"{found}. As {state.gap}, nobody knows whether they were deleted there or come "
                f"from elsewhere. {advice}. If they are to stay, run with --full."
            )
        else:
            self._to_delete = self._delete_unreferred(gone)

    def has_whole_input(self) -> bool:
        return bool((log := self._log()) and log.is_full)

    # Counts

    def count(self) -> tuple[int, int]:
        main = self._targets[0]
        if only_moved := count_rows(self.ctx, self.written and [*self.written, *main.written]):
            only_moved -= main.count()[1]
            self.ctx.audit(self.staging.base.name, "apply", updated=only_moved)
        return super().count()

    def record(self, settled: Settled, new: int, written: int, kept: int) -> int:
        if self.staging.feed_fields[1:]:
            Sequences(self.ctx, self.staging).remember(~self.followers.is_follower)
        return super().record(settled, new, written, kept) + self.deleted
