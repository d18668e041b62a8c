"""Writes a feed: first its deletes, then its changes of key, then its inserts and updates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import sqlalchemy as sa

from airflow_dtu.apply.delta import Overlay
from airflow_dtu.apply.dependants import labelled_key
from airflow_dtu.apply.feeds.order import DELETE, KEY_IS_TAKEN, WRITE, FeedRows, stored_rows
from airflow_dtu.apply.feeds.sequences import Sequences
from airflow_dtu.apply.handler import ApplyHandler, Ids, Settled, TablePaths, count_rows
from airflow_dtu.apply.lifecycle.deletion import Deletion
from airflow_dtu.apply.lifecycle.former_keys import still_referred_to
from airflow_dtu.apply.lifecycle.missing_rows import Gone, MissingRows
from airflow_dtu.apply.restarts import LateRejectsError
from airflow_dtu.apply.upsert import UpsertPass
from airflow_dtu.apply.writer import ChangeWriter
from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import ALWAYS, ONE, ZERO, Expression, Query, number, numbered
from airflow_dtu.definition.types import INTEGER, TEXT, Kind
from airflow_dtu.errors import StepError
from airflow_dtu.incremental.state import Capture
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.input_rows import as_known_keys
from airflow_dtu.staging.model import StagingTable, labels
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.steps.trials import attempt

CAUSE = "operation"


class Feed(ApplyHandler):
    """Applies a staging table with `operation`.

    The deletes come before all applies, so that their keys and unique values are free. One of a row
    that others still refer to waits until the applies have run.
    """

    followers: FeedRows

    def __post_init__(self) -> None:
        super().__post_init__()
        self._stored: sa.Table
        """What `stored_rows` has found before any parent got another key."""
        self._others: Sequence[Feed] = ()
        self._waiting: list[Gone] = []
        self._renewed: sa.Table | None = None

    def begin(self, earlier: Sequence["Feed"]) -> None:
        """Make the deletes. The `earlier` feeds are written between this and `write`."""
        lookups = (field.lookup.key for field in self.staging.staged_fields if field.lookup)
        parents = {key.base.path for key in lookups}
        self._others = [each for each in earlier if each.staging.base.path in parents]
        self._stored = stored_rows(self.ctx, self.staging)
        self.deleted = self._delete(self._stored, self.followers.rows.c.Action == DELETE)

    def write(self, later: TablePaths, *among: Expression) -> None:
        staging, feed = self.staging, self.followers
        if self._others:
            self._reject(self._unsure_lookups())
        if any(other.followers.moves is not None for other in self._others):
            self._follow_parents()
        if feed.moves is not None:
            self._move(feed.moves, self._stored)
        if log := self._log():
            self._delete_unlogged(log)
        self._renewed = self._deleted_and_inserted()
        super().write(later, *among, staging.action == WRITE)

    def write_main(self, later: TablePaths, *among: Expression) -> Ids:
        # A reject must take back the deletes and the changes of key that go with it.
        has_written = any(each.followers.moves is not None for each in (self, *self._others))
        overlay = self.overlay_of(self.staging)
        own = self.main_pass(later, self.staging.fields, overlay=overlay, has_written=has_written)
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

    def _delete(self, stored: sa.Table, *among: Expression) -> int:
        """The stored rows of the families whose last rows meet the conditions."""
        work, feed = self.staging.work, self.followers.rows
        rows = feed.join(work.table, work.id == feed.c.Id)
        rows = rows.join(stored, feed.c.Origin == stored.c.DTUID)
        deletes = self._base_rows(feed.c.Id, rows, stored)
        table = self._scratch("DTUGone", deletes.where(feed.c.Leads == ONE, work.is_good, *among))
        count = self.ctx.database.count(table)
        if waiting := self._delete_unreferred(Gone(self.staging, table, count)):
            self._waiting.append(waiting)
            if self.followers.moves is not None:
                self._free_keys(waiting)
        return count

    def _free_keys(self, waiting: Gone) -> None:
        """A row that waits for its delete gets a spare key meanwhile, if another needs its own."""
        ctx, staging, gone = self.ctx, self.staging, waiting.table
        ids = self._with_wanted_key()
        if not ctx.database.has_rows(ids.subquery()):
            return
        expressions, is_wanted = ctx.database.expressions, gone.c.DTUGone.in_(ids)
        spare = {
            Kind.TEXT: expressions.concat("~", expressions.as_text(gone.c.DTUGone, INTEGER)),
            Kind.INTEGER: -gone.c.DTUGone,
        }
        parts = zip(staging.key_fields, staging.key_columns, strict=True)
        free = ((f, slot) for f, slot in parts if not f.lookup and f.column not in staging.identity)
        field, slot = next(((f, s) for f, s in free if f.column.type.kind in spare), (None, ""))

        def park(column: ColumnInfo) -> None:
            value = spare[column.type.kind]
            writer = ChangeWriter(ctx, staging.base, staging.key.column_names, staging.key.scope)
            writer.update({column.name: value}, staging.is_row(writer.table, gone), is_wanted)
            ctx.database.write(sa.update(gone).values({slot: value}).where(is_wanted))

        if field is None or attempt(ctx, partial(park, field.column), staging.name, "spare keys"):
            self._reject([self._still_there(waiting, is_wanted)])

    def _with_wanted_key(self) -> Ids:
        """The last rows of the families whose stored key another row takes, if only on its way."""
        staging, work, feed = self.staging, self.staging.work, self.followers.rows
        key = labelled_key(staging.key, staging.staged(*staging.key_fields))
        handed_on = (
            sa.select(*key, feed.c.Id, feed.c.Family).where(feed.c.Batch < ZERO).correlate(None)
        )
        given_up = handed_on.where(work.id == feed.c.Origin, feed.c.Leads == ONE).subquery()
        wanted = handed_on.where(work.id == feed.c.Id)
        taken = self.ctx.database.expressions.joinable(wanted).subquery()
        same = staging.key.finds_comparable(taken, staging.key.leaves_of(given_up))
        rows = given_up.join(taken, sa.and_(same, taken.c.Family != given_up.c.Family))
        return sa.select(given_up.c.Id).select_from(rows)

    def _delete_unreferred(self, gone: Gone) -> Gone | None:
        """Gives the rest, if there is any."""
        if not gone.count:
            return None
        self._refuse_beyond_limit(self.deleted + gone.count)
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
        while self._waiting:
            deletion = Deletion(self.ctx, gone := self._waiting.pop(), CAUSE)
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

    # Parents whose keys change

    def _unsure_lookups(self) -> Iterator[Fault]:
        """While a parent's change of key is rejected, its keys may find the wrong rows."""
        staging, work = self.staging, self.staging.work
        for other, field in product(self._others, staging.staged_fields):
            parent, feed = other.staging, other.followers.rows
            if not (field.lookup and field.lookup.key.has_form_of(parent.key)):
                continue
            keys = sa.select(*numbered(parent.staged(*parent.key_fields))).where(
                feed.c.Id == parent.work.id, feed.c.Batch < ZERO, ~parent.work.is_good
            )
            unsure = as_known_keys(parent.key, keys.distinct().correlate(None))
            rows = work.table.join(unsure, parent.key.finds(unsure, staging.staged(field)))
            reason = f"names a row of {parent.base.name} whose change of key is rejected"
            yield Fault(
                staging.action == WRITE, reason, field.label, staging.shown(field), rows=rows
            )

    def _follow_parents(self) -> None:
        """A row whose key names its parent has got another key together with that parent."""
        ctx, staging, work, feed = self.ctx, self.staging, self.staging.work, self.followers
        if not any(field.lookup for field in staging.key_fields):
            return
        stored, c, known = self._stored, feed.rows.c, staging.key.known_keys(also=staging.identity)
        rows = feed.rows.join(work.table, work.id == c.Id).join(stored, c.Origin == stored.c.DTUID)
        finds = staging.key.finds(known, staging.staged(*staging.key_fields))
        rows = rows.join(known, sa.and_(finds, staging.is_row(known, stored)))
        last = sa.select(c.Id).select_from(rows).where(c.Leads == ONE).distinct()
        in_place = sa.select(ctx.database.scratch.fill({"Id": ctx.database.types.row_key}, last))
        if feed.moves is not None:
            ctx.database.write(sa.delete(feed.moves).where(feed.moves.c.Last.in_(in_place)))
        # It was deleted under its former parent, and another parent has a new row of that key.
        deletes = sa.select(work.id).where(staging.action == DELETE).correlate(None)
        self._delete(stored, c.Action != DELETE, c.Origin.in_(deletes), ~c.Id.in_(in_place))
        if not self._log():
            self._find_by_new_keys()

    def _find_by_new_keys(self) -> None:
        """A sender may name a child by its parent's new key, with no change of the child's own."""
        database, staging, stored = self.ctx.database, self.staging, self._stored
        found = stored_rows(self.ctx, staging, ~staging.work.id.in_(sa.select(stored.c.DTUID)))
        own = [found.c[name] for name in staging.identity_columns]
        claimed = [stored.c[name] for name in staging.identity_columns]
        is_claimed = sa.exists().where(
            database.expressions.same_row(own, claimed, staging.identity)
        )
        database.write(sa.delete(found).where(is_claimed.correlate(found)))
        database.write(sa.insert(stored).from_select(stored.c.keys(), sa.select(found)))
        self.deleted += self._delete(found, self.followers.rows.c.Action == DELETE)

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
            gone = MissingRows(ctx, staging, "changes: log").find(self.account(), None)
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


def delete_ahead(handlers: Sequence[ApplyHandler]) -> None:
    """Makes the deletes of feeds that are applied one after the other, children first."""
    feeds = [each for each in handlers if isinstance(each, Feed)]
    for place, feed in reversed(list(enumerate(feeds))):
        feed.begin(feeds[:place])
