"""Staged rows that share a key: one of them leads, and is written. The others follow its fate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.apply.last_wins import RepeatedRows
from airflow_dtu.database.expressions import (
    ONE,
    ZERO,
    Expression,
    Query,
    any_of,
    flag,
    numbered,
)
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.computed import with_computed
from airflow_dtu.staging.duplicates import REPEATED, has_repeats, reject_duplicates
from airflow_dtu.staging.input_rows import failed_to_type
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable, labels
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.staging.source_values import input_value, input_values
from airflow_dtu.steps.context import StepContext

_CONFLICT = f"{REPEATED}, with different values"
_ADVICE = "Set `duplicates` if one of them is to win"


@dataclass(frozen=True)
class Followers:
    """The good rows that are not written themselves."""

    ctx: StepContext
    staging: StagingTable
    table: sa.Table
    """Each `Follower` with its `Leader`, by DTUID, and its `Place` among the rows of their key."""
    are_superseded: bool
    """Otherwise they count as unchanged."""

    @property
    def is_follower(self) -> Expression:
        return sa.exists().where(self.table.c.Follower == self.staging.work.id)

    def promote(self) -> Expression | None:
        """Give each key whose leader is rejected a new one. Returns the condition for its rows."""
        database, work, c = self.ctx.database, self.staging.work, self.table.c
        rejected = sa.select(work.id).where(~work.is_good).correlate(None)
        rows = sa.select(self.table).where(
            c.Leader.in_(rejected), c.Follower == work.id, work.is_good
        )
        if not database.count(rows.subquery()):
            return None
        members = members_of(self.ctx, rows)
        database.write(sa.delete(self.table).where(c.Follower.in_(sa.select(members.c.Member))))
        RepeatedRows(self.ctx, self.staging, members).fold()
        self.add(members)
        return work.is_among(sa.select(members.c.Member))

    def add(self, members: sa.Table) -> None:
        """The good members that do not lead."""
        database, work, c = self.ctx.database, self.staging.work, members.c
        order = c.Place.desc() if self.are_superseded else c.Place
        leader = sa.func.first_value(c.Member).over(partition_by=c.Family, order_by=order)
        good = sa.select(c.Member.label("follower"), leader.label("leader"), c.Place)
        pairs = good.where(c.Member == work.id, work.is_good).subquery()
        rows = sa.select(pairs).where(pairs.c.follower != pairs.c.leader)
        database.write(sa.insert(self.table).from_select(self.table.c.keys(), rows))
        database.tables.analyze(self.table)

    def reject_with_leaders(self) -> None:
        ctx, staging, work = self.ctx, self.staging, self.staging.work
        flags, leader = RowFlags(ctx, work), work.table.alias()
        pairs = work.table.join(self.table, self.table.c.Follower == work.id).join(
            leader, leader.c[work.id_column] == self.table.c.Leader
        )
        reason = "is the same as a rejected row"
        if staging.duplicates(ctx) == "last":
            reason = "goes together with a rejected row of its key"
        message = ctx.database.expressions.concat(
            f"{reason}: see ", flags.location(leader.c.DTURow)
        )
        key, is_rejected = staging.key_fields, leader.c.DTUIsGarbage != ZERO
        flags.record([Fault(is_rejected, reason, labels(key), staging.shown(*key), message, pairs)])


def members_of(ctx: StepContext, rows: Query) -> sa.Table:
    """A table of rows that share keys: each `Member`, its `Family`, and its `Place` in that."""
    types = ctx.database.types
    shape = {"Member": types.row_key, "Family": types.bigint, "Place": types.bigint}
    return ctx.database.scratch.fill(shape, rows)


class RepeatedKeys:
    """Carries out a staging table's `duplicates`."""

    def __init__(self, ctx: StepContext, staging: StagingTable) -> None:
        self._ctx = ctx
        self._database = ctx.database
        self._staging = staging
        self._work = staging.work
        self._flags = RowFlags(ctx, staging.work)
        self._key = staging.key.comparable(staging.staged(*staging.key_fields))
        inputs = (i for field in staging.staged_fields if not field.in_key for i in field.inputs)
        self._compared = [item for item in inputs if item.origin.constant is None]

    def settle(self) -> Followers | None:
        ctx, staging, work = self._ctx, self._staging, self._work
        policy, is_plain = staging.duplicates(ctx), staging.has_plain_key
        if policy in ("first", "reject_all"):
            columns = [item.name for field in staging.key_fields for item in field.inputs]
            label = labels(staging.key_fields)
            reject_duplicates(ctx, work, self._key, columns, label, policy, is_plain=is_plain)
            if policy == "reject_all":
                self._flags.record(self._unreadable_repeats(must_differ=False))
            return None
        repeats = has_repeats(ctx, work.table, self._key, is_plain=is_plain)
        if policy == "merge":
            conflicts = [self._conflicts(work.table, self._key)] if repeats else []
            self._flags.record(conflicts)
            self._flags.record(self._unreadable_repeats(must_differ=True))
        if not repeats:
            return None
        rows, order = self._in_order()
        if policy == "last" and not staging.spec.duplicates:
            self._flags.record([self.newest_ties(rows, order)])
        members = members_of(ctx, self._repeated(rows, [*order, *work.order]))
        takes_last = staging.takes_last(ctx)
        if policy == "last":
            RepeatedRows(ctx, staging, members).reject_own_faults()
        if takes_last:
            RepeatedRows(ctx, staging, members).fold()
        types = self._database.types
        shape = {"Follower": types.row_key, "Leader": types.bigint, "Place": types.bigint}
        followers = Followers(ctx, staging, self._database.scratch.create(shape), takes_last)
        followers.add(members)
        return followers

    def _in_order(self) -> tuple[sa.FromClause, list[Expression]]:
        """The staged rows, and what orders them before their lines do: their watermark."""
        ctx, work, source = self._ctx, self._work, self._staging.spec.from_ or ""
        if not (watermark := self._staging.watermark(ctx)):
            return work.table, []
        if not ctx.files:
            marks = layout_of(ctx).marks[source]
            return work.table.outerjoin(marks.table, marks.row == work.row), [marks.table.c.DTUMark]
        typed = layout_of(ctx).typed[source]
        mark = typed.table.c[names.find(watermark, typed.types) or ""]
        rows = work.table.outerjoin(typed.table, typed.row == work.row)
        return rows, [flag(mark.is_not(None)), mark]

    def _repeated(self, rows: sa.FromClause, order: Sequence[Expression]) -> Query:
        """The good rows of repeated keys, for `members_of`."""
        work = self._work
        ranked = (
            sa.select(
                work.id.label("id"),
                sa.func.min(work.id).over(partition_by=self._key).label("family"),
                sa.func.row_number().over(partition_by=self._key, order_by=order).label("place"),
                sa.func.count().over(partition_by=self._key).label("size"),
            )
            .select_from(rows)
            .where(work.is_good)
            .subquery()
        )
        return sa.select(*list(ranked.c)[:3]).where(ranked.c.size > ONE)

    def _differs(self, other: Sequence[Expression], other_row: Expression) -> Expression:
        """Whether a row says something else than the one with these values and this DTURow."""
        ctx, staging, differs = self._ctx, self._staging, self._database.expressions.differs
        pairs = zip(self._compared, other, strict=True)
        conditions = [differs(self._work.table.c[i.name], value, i.column) for i, value in pairs]
        conditions += [  # a missing column keeps the stored value, which a blank may not
            staging.lacks(ctx, field) != staging.lacks(ctx, field, other_row)
            for field in staging.staged_fields
            if field.spec.null_overwrite is not False and list(staging.lacks_column(ctx, field))
        ]
        return any_of(conditions)

    def _conflict(self, condition: Expression, other_row: Expression, rows: sa.FromClause) -> Fault:
        key, location = self._staging.key_fields, self._flags.location(other_row)
        message = self._database.expressions.concat(f"{_CONFLICT}: see ", location, f". {_ADVICE}")
        shown = self._staging.shown(*key)
        return Fault(condition, f"{_CONFLICT}. {_ADVICE}", labels(key), shown, message, rows)

    def _conflicts(
        self, rows: sa.FromClause, group: Sequence[Expression], *where: Expression
    ) -> Fault:
        """All rows of each group in which one differs from the first. Rejected ones count."""
        work, first = self._work, self._work.table.alias()
        lowest = sa.func.min(work.id).over(partition_by=group).label("first")
        alike = sa.select(work.id.label("id"), lowest).select_from(rows).where(*where).subquery()
        differs = self._differs([first.c[item.name] for item in self._compared], first.c.DTURow)
        judged = sa.select(
            alike.c.id,
            sa.func.max(flag(differs)).over(partition_by=alike.c.first).label("torn"),
            sa.case(
                (differs, first.c.DTURow),
                else_=sa.func.min(sa.case((differs, work.row))).over(partition_by=alike.c.first),
            ).label("other"),
        ).select_from(
            alike.join(work.table, work.id == alike.c.id).join(
                first, first.c[work.id_column] == alike.c.first
            )
        )
        torn = judged.correlate(None).subquery()
        joined = work.table.join(torn, torn.c.id == work.id)
        return self._conflict(torn.c.torn == ONE, torn.c.other, joined)

    def newest_ties(self, rows: sa.FromClause, order: Sequence[Expression]) -> Fault:
        """Where a key's newest rows have the same watermark and differ, none is known to win."""
        work = self._work
        age = sa.func.rank().over(partition_by=self._key, order_by=[part.desc() for part in order])
        aged = sa.select(work.id.label("id"), age.label("age")).select_from(rows).subquery()
        newest = work.table.join(aged, aged.c.id == work.id)
        return self._conflicts(newest, self._key, aged.c.age == ONE)

    def _unreadable_repeats(self, *, must_differ: bool) -> Iterator[Fault]:
        """The rows whose key is also in a row that was rejected as it was read."""
        ctx, staging, source = self._ctx, self._staging, self._staging.spec.from_
        if not source or staging.key.may_be_refused:
            return
        typed, spec = layout_of(ctx).typed[source], ctx.job.sources[source]
        first_wins = "duplicates" in spec.model_fields_set and spec.duplicates == "first"
        if first_wins or not ctx.findings.rejected_in(typed.name):
            return
        among = [~typed.is_good, *staging.filter(ctx)]
        typed = with_computed(ctx, staging, staging.staged_fields, typed, *among)
        key = staging.key.comparable(input_values(ctx, staging, staging.key_fields, typed))
        columns = numbered(key, "DTUKey")
        columns += numbered((input_value(ctx, staging, i, typed) for i in self._compared), "v")
        is_unreadable = failed_to_type(
            ctx, typed, [n for i in self._compared for n in i.origin.reads]
        )
        columns += [typed.row.label("line"), flag(is_unreadable).label("unreadable")]
        rejected = sa.select(*columns).where(~typed.is_good, *staging.filter(ctx))
        alike = self._database.expressions.joinable(rejected).subquery()
        differs = self._differs(
            [alike.c[f"v{n}"] for n in range(len(self._compared))], alike.c.line
        )
        torn = (
            sa.select(self._work.id.label("id"), sa.func.min(alike.c.line).label("other"))
            .select_from(
                self._work.table.join(alike, staging.key.finds_comparable(alike, self._key))
            )
            .where(*[sa.or_(alike.c.unreadable == ONE, differs)] if must_differ else [])
            .group_by(self._work.id)
            .subquery()
        )
        is_torn = torn.c.id == self._work.id
        fault = self._conflict(is_torn, torn.c.other, self._work.table.join(torn, is_torn))
        message = self._database.expressions.concat(
            f"{REPEATED}: also in ", self._flags.location(torn.c.other)
        )
        yield fault if must_differ else replace(fault, reason=REPEATED, message=message)
