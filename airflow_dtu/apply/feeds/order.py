"""Puts a feed's rows in order, and leaves one for each stored row that gives the result of all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from airflow_dtu.apply.duplicates import Followers, RepeatedKeys, members_of
from airflow_dtu.apply.feeds.renames import Change, Renames
from airflow_dtu.apply.feeds.sequences import Sequences
from airflow_dtu.apply.last_wins import RepeatedRows
from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import ONE, ZERO, Expression, Query, flag, number, numbered
from airflow_dtu.definition.operation import Action
from airflow_dtu.definition.types import INTEGER
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.computed import with_computed
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable, labels
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.staging.screening import ambiguities, screen
from airflow_dtu.staging.source_values import input_values
from airflow_dtu.steps.context import StepContext

WRITE, DELETE, BEFORE, RENAMED = map(number, Action)
KEY_IS_TAKEN = "cannot become the key of a row, as another row has it"
_WITH_REJECT = "goes together with a rejected row of its key"
_NO_UPDATE = "shows a row before its update, but the next row is no update"
_TWIN = "stands for several rows of the source"
_TIE = "is the number of several changes of this key, which differ"


@dataclass(frozen=True)
class FeedRows(Followers):
    """A feed's rows in their order. Its followers are those that later rows supersede."""

    rows: sa.Table
    """Each row's `Place`, its DTUID as `Id`, its `DTURow` and its `Action`.

    A `Family` are the rows of one stored row. The last of them `Leads`. Its `Origin` is the DTUID
    of the first delete or row before an update, which names the stored row. A `Batch` loads as a
    whole: it is a family, or is negative for families that hand keys on. It fails with any row
    that `Decides`.
    """
    moves: sa.Table | None = None
    """The changes of key, by the fields of `Move`."""

    def promote(self) -> None:
        """No earlier row stands in for a rejected last one."""

    def reject_with_leaders(self) -> None:
        ctx, staging, work, c = self.ctx, self.staging, self.staging.work, self.rows.c
        typed = layout_of(ctx).typed[staging.spec.from_ or ""]
        if not any(ctx.findings.rejected_in(each.name) for each in (work, typed)):
            return
        is_rejected = sa.or_(c.Id.is_(None), ~work.is_good)
        failing = (
            sa.select(c.Batch, sa.func.max(c.DTURow))
            .select_from(self.rows.outerjoin(work.table, work.id == c.Id))
            .where(c.Decides == ONE, is_rejected)
            .group_by(c.Batch)
        )
        types = ctx.database.types
        failed = ctx.database.scratch.fill({"Batch": types.row_key, "Cause": types.bigint}, failing)
        rows = work.table.join(self.rows, c.Id == work.id).join(failed, failed.c.Batch == c.Batch)
        flags, key = RowFlags(ctx, work), staging.key_fields
        where = flags.location(failed.c.Cause)
        message = ctx.database.expressions.concat(f"{_WITH_REJECT}: see ", where)
        shown = staging.shown(*key)
        flags.record([Fault(c.Id.is_not(None), _WITH_REJECT, labels(key), shown, message, rows)])


def stored_rows(ctx: StepContext, staging: StagingTable, *among: Expression) -> sa.Table:
    """The DTUID of each delete or row before an update, with the identity of its base row."""
    database, work = ctx.database, staging.work
    stored = staging.key.known_keys(also=staging.identity)
    rows = work.table.join(stored, staging.key.finds(stored, staging.staged(*staging.key_fields)))
    found = sa.select(*numbered([work.id, *(stored.c[each.name] for each in staging.identity)]))
    found = found.select_from(rows).where(
        work.is_good, staging.action.in_([DELETE, BEFORE]), *among
    )
    shape = {"DTUID": database.types.bigint} | database.types.shape_like(staging.identity_columns)
    database.tables.correct_statistics(staging.base)
    return database.scratch.fill(shape, found, ["DTUID"])


class FeedOrder:
    """Carries out a staging table's `operation`, up to the writes."""

    def __init__(self, ctx: StepContext, staging: StagingTable) -> None:
        assert staging.spec.operation
        self._ctx, self._database, self._staging = ctx, ctx.database, staging
        self._operation, self._work = staging.spec.operation, staging.work
        self._typed = layout_of(ctx).typed[staging.spec.from_ or ""]
        self._flags = RowFlags(ctx, staging.work)
        self._is_log = ctx.job.sources[staging.spec.from_ or ""].reads_log

    def settle(self) -> FeedRows:
        ctx, staging, types = self._ctx, self._staging, self._database.types
        self._screen()
        followers = self._database.scratch.create({"Follower": types.row_key})
        feed = FeedRows(ctx, staging, followers, True, self._in_order())
        if self._operation.sequence:
            self._by_sequence(feed)
        if self._operation.words(Action.BEFORE):
            feed = replace(feed, moves=self._follow_renames(feed))
        members = members_of(ctx, self._since_last_delete(feed.rows))
        if self._is_log:
            self._reject_twins(members)
        elif self._database.has_rows(members):
            RepeatedRows(ctx, staging, members).reject_own_faults()
            RepeatedRows(ctx, staging, members).fold()
        feed.reject_with_leaders()
        c = feed.rows.c
        self._supersede(feed, sa.select(c.Id).where(c.Leads == ZERO, c.Id.is_not(None)))
        return feed

    def _screen(self) -> None:
        staging, work, (action, *sequence) = self._staging, self._work, self._staging.feed_fields
        known = ", ".join(word.upper() or '""' for word in self._operation.actions)
        unknown = f"is none of the actions {known}"
        faults = [Fault(staging.action.is_(None), unknown, action.reads[0], staging.shown(action))]
        faults += [Fault(staging.sequence.is_(None), "is empty", f.reads[0]) for f in sequence]
        self._flags.reject_any(faults)
        unused = (f for f in staging.staged_fields if not f.in_key and f not in staging.feed_fields)
        if blanks := {
            item.name: sa.null() for f in unused for item in f.inputs if item.origin.reads
        }:
            self._database.write(
                sa.update(work.table).values(blanks).where(staging.action != WRITE)
            )
        screen(self._ctx, staging, staging.action == WRITE)  # other keys need not fit their columns
        if not self._is_log:
            key, is_empty = staging.key_fields, ~staging.is_given(*staging.key_fields)
            self._flags.reject_any([Fault(is_empty, "the whole key is empty", labels(key))])
        self._flags.record(ambiguities(staging, staging.key_fields))

    def _input(self) -> sa.Subquery:
        """DTUID, DTURow, the action, the sequence and the key of all rows, also unreadable ones."""
        ctx, staging, work, typed = self._ctx, self._staging, self._work, self._typed
        key, fields = staging.key, staging.feed_fields

        def row(id_: Expression, line: Expression, given: list[Expression]) -> Query:
            action, *rest = given
            sequence = rest.pop(0) if fields[1:] else ZERO
            own = [id_, line, staging.action_of(action), sequence, *key.comparable(rest)]
            return sa.select(*numbered(own))

        staged = row(work.id, work.row, staging.staged(*fields, *staging.key_fields))
        if key.may_be_refused or not ctx.findings.rejected_in(typed.name):
            return staged.subquery()
        among = [~typed.is_good, *(flag(~each) == ZERO for each in staging.filter(ctx))]
        typed = with_computed(ctx, staging, staging.key_fields, typed, *among)
        values = input_values(ctx, staging, [*fields, *staging.key_fields], typed)
        nothing = self._database.expressions.constant(None, INTEGER)
        return sa.union_all(staged, row(nothing, typed.row, values).where(*among)).subquery()

    def _in_order(self) -> sa.Table:
        """A row without a sequence comes first. Once it is corrected, its number decides."""
        id_, line, action, sequence, *key = self._input().c
        order = [flag(sequence.is_not(None)), sequence] if self._operation.sequence else []
        order += [sa.func.coalesce(line, ZERO), id_]
        place = sa.func.row_number().over(order_by=[*key, *order])
        rank = sa.func.dense_rank().over(order_by=key)
        placed = sa.select(*numbered([place, id_, line, action, rank])).subquery()
        own, id_, line, action, family = placed.c
        is_last = flag(own == sa.func.max(own).over(partition_by=family))
        origin = sa.func.min(sa.case((action == DELETE, id_))).over(partition_by=family)
        rows = sa.select(
            *numbered([own, id_, line, action, family, family, origin, is_last, is_last])
        )
        names = "Place", "Id", "DTURow", "Action", "Family", "Batch", "Origin", "Leads", "Decides"
        shape = dict.fromkeys(names, self._database.types.bigint)
        return self._database.scratch.fill(shape, rows, ["Id"])

    def _supersede(self, feed: FeedRows, ids: Query) -> int:
        count = self._database.write(sa.insert(feed.table).from_select(["Follower"], ids))
        self._database.tables.analyze(feed.table)
        return count

    def _leave_out(self, feed: FeedRows, ids: Query) -> int:
        """For rows that have no effect at all."""
        if count := self._supersede(feed, ids):
            left_out = feed.rows.c.Id.in_(sa.select(feed.table.c.Follower))
            self._database.write(sa.delete(feed.rows).where(left_out))
        return count

    def _by_sequence(self, feed: FeedRows) -> None:
        ctx, staging, field = self._ctx, self._staging, self._staging.feed_fields[1]
        if self._database.count(feed.rows, feed.rows.c.Leads == ZERO):
            tie = RepeatedKeys(ctx, staging).newest_ties(self._work.table, [staging.sequence])
            told = {"field": field.reads[0], "value": staging.shown(field), "message": None}
            self._flags.record([replace(tie, reason=_TIE, **told)])  # type: ignore[arg-type]
        outdated = Sequences(ctx, staging).outdated()
        if outdated is not None and (count := self._leave_out(feed, outdated)):
            ctx.stats.notes.append(f"{count:,} row(s) of {staging.name} have come twice or late")

    def _reject_twins(self, members: sa.Table) -> None:
        """A log gives each row once, so these are different rows of the source."""
        key, is_twin = self._staging.key_fields, self._work.id.in_(sa.select(members.c.Member))
        self._flags.record([Fault(is_twin, _TWIN, labels(key), self._staging.shown(*key))])

    def _since_last_delete(self, rows: sa.Table) -> Query:
        """The rows whose values add up, for `members_of`."""
        c, work = rows.c, self._work
        deleted = sa.func.max(sa.case((c.Action == DELETE, c.Place), else_=ZERO))
        each = sa.select(c.Id, c.Family, c.Place, c.Action, deleted.over(partition_by=c.Family))
        id_, family, place, action, since = each.where(c.Id == work.id, work.is_good).subquery().c
        size = sa.func.count().over(partition_by=family)
        sized = sa.select(id_, family, place, size).where(action == WRITE, place > since).subquery()
        return sa.select(*list(sized.c)[:3]).where(sized.c[3] > ONE)

    # Changes of key

    def _follow_renames(self, feed: FeedRows) -> sa.Table | None:
        """Regroups the rows whose keys change, and gives the table of moves."""
        database, c = self._database, feed.rows.c
        if not database.count(feed.rows, c.Action == BEFORE):
            return None
        pairs = self._pairs(feed)
        involved = sa.union(sa.select(pairs.c.OldKey), sa.select(pairs.c.NewKey))
        changes = (
            sa.select(c.DTURow, c.Id, c.Family, c.Action, pairs.c.OldRow)
            .select_from(feed.rows.outerjoin(pairs, pairs.c.NewRow == c.DTURow))
            .where(c.Family.in_(sa.select(involved.subquery())), c.DTURow.is_not(None))
        )
        renames = Renames(Change(*row) for row in database.each_row(changes.order_by(c.DTURow)))
        if not renames.families:
            return None
        self._regroup(feed.rows, renames)
        key, clashes = self._staging.key_fields, (each.id for each in renames.clashes if each.id)
        if listed := dict.fromkeys(clashes, KEY_IS_TAKEN):
            shown = self._staging.shown(*key)
            self._flags.record([self._flags.listed(listed, KEY_IS_TAKEN, labels(key), shown)])
        moves = [(n, *move) for n, move in enumerate(renames.moves())]
        return self._table_of(("Place", "Level", "Old", "New", "Last"), moves)

    def _pairs(self, feed: FeedRows) -> sa.Table:
        """The rows before and after each change of key. Other rows before an update are dropped."""
        database, typed, work = self._database, self._typed, self._work
        old, new = feed.rows.alias().c, feed.rows.alias().c
        following = sa.func.lead(typed.row).over(order_by=typed.row)
        lines = sa.select(*numbered([typed.row, following])).subquery()
        rows = old.Id.table.join(lines, lines.c[0] == old.DTURow).outerjoin(
            new.Id.table, new.DTURow == lines.c[1]
        )
        is_astray = sa.or_(lines.c[1].is_(None), new.Action.in_([DELETE, BEFORE]))
        before = sa.select(old.Id).select_from(rows).where(old.Action == BEFORE)
        action = self._staging.feed_fields[0]
        astray = work.id.in_(before.where(is_astray))
        self._flags.record(
            [Fault(astray, _NO_UPDATE, action.reads[0], self._staging.shown(action))]
        )
        pairs = before.with_only_columns(
            *numbered([old.DTURow, new.DTURow, old.Family, new.Family])
        )
        shape = dict.fromkeys(("OldRow", "NewRow", "OldKey", "NewKey"), database.types.bigint)
        renaming = pairs.where(old.Family != new.Family, flag(is_astray) == ZERO)
        table, c = database.scratch.fill(shape, renaming, ["NewRow"]), feed.rows.c
        idle = feed.rows.outerjoin(table, table.c.OldRow == c.DTURow).join(
            work.table, work.id == c.Id
        )
        is_idle = c.Action == BEFORE, table.c.OldRow.is_(None), work.is_good
        self._leave_out(feed, sa.select(c.Id).select_from(idle).where(*is_idle))
        return table

    def _regroup(self, rows: sa.Table, renames: Renames) -> None:
        values = []
        for index, family in enumerate(renames.families, 1):
            batch, last = -renames.group_of(family.changes[0].key), family.changes[-1]
            deciding = {last, *(change for rename in family.renames for change in rename)}
            origin = family.origin and family.origin.id
            values += [
                (c.place, c.place, -index, batch, origin, int(c is last), int(c in deciding))
                for c in family.changes
            ]
        names = ("DTURow", "Place", "Family", "Batch", "Origin", "Leads", "Decides")
        new = self._table_of(names, values)
        own = {name: new.c[name] for name in names[1:]}
        self._database.write(
            self._database.dml.update_from(rows, own, rows.c.DTURow == new.c.DTURow)
        )

    def _table_of(self, names: tuple[str, ...], rows: Sequence[Sequence[int | None]]) -> sa.Table:
        """Of numbers. The first of each row is unique."""
        database, types = self._database, self._database.types
        shape = dict.fromkeys(names, types.bigint) | {names[0]: types.row_key}
        table, like = database.scratch.create(shape), ColumnInfo("", INTEGER, types.bigint)
        if rows:
            database.dml.load_values(table, list(zip(*rows, strict=True)), [like] * len(names[1:]))
        database.tables.analyze(table)
        return table
