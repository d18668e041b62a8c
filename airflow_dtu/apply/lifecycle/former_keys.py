"""`former_key`: finds the rows that get a new key, and rejects those for which that is unclear."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from airflow_dtu.apply.dependants import labelled_key
from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import (
    ONE,
    ZERO,
    Expression,
    Query,
    any_of,
    flag,
    numbered,
)
from airflow_dtu.journal.findings import WARNING
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.input_rows import Fate, InputRows, as_known_keys
from airflow_dtu.staging.keys import Lookup
from airflow_dtu.staging.layout import providers
from airflow_dtu.staging.model import StagedField, StagingTable, labels
from airflow_dtu.staging.references import references_to
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.staging.screening import ambiguities
from airflow_dtu.steps.context import StepContext

_ADVICE = "Send the change of key in a run of its own"
_IN_INPUT = f"is also the key of another row of the input. {_ADVICE}"
_TAKEN = f"is also the former key of another row of the input. {_ADVICE}"
_TWICE = "is the former key of several rows"
_BOTH = "is stored as another row, which stays as it is: the key is stored too"


class FormerKeys:
    """Compares a staging table's former keys with its keys, and with the stored ones."""

    def __init__(self, ctx: StepContext, staging: StagingTable) -> None:
        assert staging.former_key
        self._ctx = ctx
        self._staging = staging
        self._work = staging.work
        self._key = staging.key
        self._field = staging.former_key
        self._own = staging.staged(*staging.key_fields)
        self._former = staging.staged(self._field)

    def _differ(self, one: Sequence[Expression], other: Sequence[Expression]) -> Expression:
        same, key = self._ctx.database.expressions.same, self._key
        parts = zip(key.comparable(one), key.comparable(other), key.leaves, strict=True)
        return flag(sa.and_(*(same(a, b, leaf.column) for a, b, leaf in parts))) == ZERO

    def _has_former(self) -> Expression:
        """A part that the two keys take from one field does not make it a former key."""
        own = (item for field in self._staging.key_fields for item in field.inputs)
        pairs = zip(self._field.inputs, own, strict=True)
        apart = [former for former, item in pairs if former.origin.reads != item.origin.reads]
        given = any_of([self._work.table.c[item.name].is_not(None) for item in apart])
        return sa.and_(given, self._differ(self._own, self._former))

    def _with_stored(
        self, also: Sequence[ColumnInfo] = ()
    ) -> tuple[sa.Join, Expression, sa.Subquery]:
        """The staged rows, whether their key is stored, and the row that their former key finds."""
        key, by_key, by_former = self._key, self._key.known_keys(), self._key.known_keys(also=also)
        rows = self._work.table.outerjoin(by_key, key.finds(by_key, self._own))
        rows = rows.outerjoin(by_former, key.finds(by_former, self._former))
        return rows, self._is_found(by_key), by_former

    def _is_found(self, stored: sa.Subquery) -> Expression:
        return any_of([leaf.is_not(None) for leaf in self._key.leaves_of(stored)])

    def renamed(self, columns: Sequence[ColumnInfo]) -> Query:
        """The DTUID of each row that gets a new key, and these columns of its base row."""
        rows, is_known, stored = self._with_stored(columns)
        found = numbered([self._work.id, *(stored.c[column.name] for column in columns)])
        where = self._has_former(), ~is_known, self._is_found(stored)
        return sa.select(*found).select_from(rows).where(*where)

    def reject_unclear(self) -> None:
        ctx, work, types = self._ctx, self._work, self._ctx.database.types
        rows, is_known, stored = self._with_stored()
        is_stored = self._is_found(stored)
        claiming = sa.select(work.id, sa.func.max(flag(is_known)), sa.func.max(flag(is_stored)))
        claiming = claiming.select_from(rows).where(
            self._has_former(), sa.or_(~is_known, is_stored)
        )
        shape = {"Id": types.row_key, "HasKey": types.flag_type, "HasFormer": types.flag_type}
        claims = ctx.database.scratch.fill(shape, claiming.group_by(work.id))
        flags = RowFlags(ctx, work)
        unclear = list(self._of_rejected_claims(claims))
        if not ctx.database.count(claims, claims.c.HasFormer == ONE):
            flags.record(unclear)
            return
        as_lookup = replace(self._field, lookup=Lookup(self._key, self._key.parts[0].column))
        flags.record(ambiguities(self._staging, [as_lookup], own_key=False))
        flags.record([*self._of_staged_holders(claims), self._claimed_twice(claims), *unclear])
        flags.record(self._of_other_holders(claims))
        referred = still_referred_to(ctx, self._staging, self.renamed)
        flags.record(self._fault(work.id.in_(ids), reason, work.table) for reason, ids in referred)
        flags.record([self._both_stored(claims)], WARNING)

    def _fault(self, condition: Expression, reason: str, rows: sa.FromClause) -> Fault:
        return Fault(
            condition, reason, self._field.label, self._staging.shown(self._field), rows=rows
        )

    def _claiming(self, claims: sa.Table) -> sa.Join:
        return self._work.table.join(claims, claims.c.Id == self._work.id)

    def _of_staged_holders(self, claims: sa.Table) -> Iterator[Fault]:
        """A key that one row gives up and another has may be handed on, swapped, or a mistake."""
        work, key, own, other = self._work, self._key, claims.c, claims.alias().c
        keyed = sa.select(work.id.label("id"), *labelled_key(key, self._own)).correlate(None)
        holders = self._ctx.database.expressions.joinable(keyed).subquery()
        rows = self._claiming(claims).join(holders, key.finds(holders, self._former))
        rows = rows.outerjoin(other.Id.table, other.Id == holders.c.id)
        is_unclear = sa.or_(
            sa.and_(own.HasFormer == ONE, sa.or_(own.HasKey == ZERO, other.HasFormer == ONE)),
            sa.and_(own.HasKey == ZERO, other.HasFormer == ONE, other.HasKey == ZERO),
        )
        pairs = sa.select(work.id.label("giver"), holders.c.id.label("holder")).select_from(rows)
        unclear = pairs.where(is_unclear).correlate(None).subquery()
        is_giver = work.id.in_(sa.select(unclear.c.giver))
        yield self._fault(is_giver, _IN_INPUT, work.table)
        fields = self._staging.key_fields
        is_holder = sa.and_(work.id.in_(sa.select(unclear.c.holder)), ~is_giver)
        yield Fault(is_holder, _TAKEN, labels(fields), self._staging.shown(*fields))

    def _of_other_holders(self, claims: sa.Table) -> Iterator[Fault]:
        """The same for rows that were never staged."""
        fates, key = (Fate.REJECTED, Fate.LEFT_OUT, Fate.SKIPPED), self._key
        for named in InputRows(self._ctx, self._staging).values(self._staging.key_fields, fates):
            holders = as_known_keys(key, named)
            rows = self._claiming(claims).join(holders, key.finds(holders, self._former))
            renames = claims.c.HasKey == ZERO, claims.c.HasFormer == ONE
            yield self._fault(self._among(rows, *renames), _IN_INPUT, self._work.table)

    def _of_rejected_claims(self, claims: sa.Table) -> Iterator[Fault]:
        """A row that was rejected as it was read has its former key all the same."""
        key, work, fields, width = self._key, self._work, self._staging.key_fields, len(self._own)
        rows = InputRows(self._ctx, self._staging)
        for named in rows.values([*fields, self._field], [Fate.REJECTED], filtered=True):
            values = list((rejected := named.subquery()).c)
            own, former = values[:width], values[width:]
            by_key, by_former = key.known_keys(), key.known_keys()
            found = rejected.join(by_former, key.finds(by_former, former)).outerjoin(
                by_key, key.finds(by_key, own)
            )
            claiming = sa.select().select_from(found).where(self._differ(own, former))
            is_new = ~self._is_found(by_key)
            given_up = as_known_keys(
                key, claiming.with_only_columns(*numbered(former)).where(is_new)
            )
            taken = as_known_keys(key, claiming.with_only_columns(*numbered(own)))
            holds = self._among(work.table.join(given_up, key.finds(given_up, self._own)))
            yield Fault(holds, _TAKEN, labels(fields), self._staging.shown(*fields))
            swaps = self._claiming(claims).join(taken, key.finds(taken, self._former))
            yield self._fault(self._among(swaps, claims.c.HasFormer == ONE), _IN_INPUT, work.table)
            rivals = claiming.with_only_columns(
                *numbered(key.comparable(former), "DTUKey"), *numbered(own)
            )
            rival = self._ctx.database.expressions.joinable(rivals.where(is_new)).subquery()
            competes = self._claiming(claims).join(rival, key.finds(rival, self._former))
            is_other = self._differ(self._own, list(rival.c)[width:])
            yield self._fault(
                self._among(competes, claims.c.HasKey == ZERO, is_other), _TWICE, work.table
            )

    def _among(self, rows: sa.FromClause, *where: Expression) -> Expression:
        ids = sa.select(self._work.id).select_from(rows).where(*where).correlate(None)
        return self._work.id.in_(ids)

    def _claimed_twice(self, claims: sa.Table) -> Fault:
        work, comparable = self._work, self._key.comparable
        lowest = sa.func.min(work.id).over(partition_by=comparable(self._own)).label("first")
        own = sa.select(work.id.label("id"), lowest, *numbered(comparable(self._former)))
        renames = claims.c.HasKey == ZERO, claims.c.HasFormer == ONE
        id_, first, *former = (
            own.select_from(self._claiming(claims)).where(*renames).correlate(None).subquery().c
        )
        low, high = (each(first).over(partition_by=former) for each in (sa.func.min, sa.func.max))
        judged = sa.select(id_, flag(low != high).label("twice")).subquery()
        return self._fault(
            judged.c.twice == ONE, _TWICE, work.table.join(judged, judged.c.id == work.id)
        )

    def _both_stored(self, claims: sa.Table) -> Fault:
        """Where the input has the former key too, that has been given to someone else since."""
        key, rows, unnamed = self._key, self._claiming(claims), []
        for named in InputRows(self._ctx, self._staging).values(
            self._staging.key_fields, tuple(Fate)
        ):
            holders = as_known_keys(key, named.correlate(None))
            rows = rows.outerjoin(holders, key.finds(holders, self._former))
            unnamed.append(holders.c.hit.is_(None))
        return self._fault(
            sa.and_(claims.c.HasKey == ONE, claims.c.HasFormer == ONE, *unnamed), _BOTH, rows
        )


def still_referred_to(
    ctx: StepContext, staging: StagingTable, renamed: Callable[[Sequence[ColumnInfo]], Query]
) -> Iterator[tuple[str, Query]]:
    """Reasons with DTUIDs: rows that refer to the key itself would be left, or changed unseen.

    `renamed` gives the DTUID of each row that gets a new key, and some columns of its base row.
    """
    base, key = staging.base, {part.column for part in staging.key.parts}
    for reference in references_to(ctx, [base]):
        if key.isdisjoint(columns := [*map(base.column, reference.parent_columns)]):
            continue
        id_, *values = (rows := renamed(columns).correlate(None).subquery()).c
        child = ctx.database.tables.of(reference.child).alias()
        own = (child.c[reference.child.column(name).name] for name in reference.columns)
        refers = sa.and_(*(a == b for a, b in zip(own, values, strict=True)))
        held = sa.select(id_).select_from(rows.join(child, refers))
        yield f"cannot change, as {reference} refers to it", held


def renamed_parents(ctx: StepContext, field: StagedField, named: Query) -> Iterator[Query]:
    """The present keys of the parents that a query of a lookup's inputs names by former ones."""
    assert field.lookup
    for parent in providers(ctx, field.lookup.key):
        if parent.former_key and ctx.work_log.rows_held(parent.work.name):
            keys = as_known_keys(parent.key, named)
            rows = parent.work.table.join(
                keys, parent.key.finds(keys, parent.staged(parent.former_key))
            )
            yield sa.select(*numbered(parent.staged(*parent.key_fields))).select_from(rows)
