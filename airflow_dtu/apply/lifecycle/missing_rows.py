"""Finds the base rows whose key is nowhere in the input."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from airflow_dtu.apply.lifecycle.former_keys import renamed_parents
from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import (
    ALWAYS,
    ONE,
    Expression,
    Query,
    any_of,
    number,
    numbered,
)
from airflow_dtu.database.tables import FEW_ROWS
from airflow_dtu.definition.rejects import Threshold
from airflow_dtu.definition.types import TEXT, Kind
from airflow_dtu.errors import StepError
from airflow_dtu.journal.schema import SOURCE_AUDIT
from airflow_dtu.staging.input_rows import Fate, InputRows, as_known_keys
from airflow_dtu.staging.layout import layout_of, providers
from airflow_dtu.staging.model import StagedField, StagingTable
from airflow_dtu.steps.context import StepContext


@dataclass(frozen=True)
class Gone:
    """Some base rows in a scratch table, with their `identity_columns` and `key_columns`.

    Each has a number, DTUGone. DTUStays is for the reason why it cannot be deleted.
    """

    staging: StagingTable
    table: sa.Table
    count: int = 0
    total: int = 0
    """The rows that could have been missing."""

    @property
    def leaves(self) -> list[Expression]:
        """Those of the key, as they are stored."""
        return [self.table.c[f"DTULeaf{index}"] for index in range(len(self.staging.key.leaves))]

    def refuse_beyond(self, limit: Threshold) -> None:
        if limit.is_passed(self.count, self.total):
            raise StepError(
                f"staging {self.staging.name}: {self.count:,} of {self.total:,} rows of "
                f"{self.staging.base.name} are not in the input, more than `limit: {limit}` "
                "allows. Is the file complete?"
            )


Parents = tuple[Sequence[StagedField], Query]
"""Some fields, and a query of their inputs."""


class MissingRows:
    """A search for missing rows. Narrow it with `only`, `within` and `spare`, then `find`."""

    def __init__(self, ctx: StepContext, staging: StagingTable, setting: str) -> None:
        """`setting` is the one of the job that asks, for messages."""
        self._ctx = ctx
        self._database = ctx.database
        self._staging = staging
        self._setting = setting
        self.input = InputRows(ctx, staging)
        self.stored = staging.key.known_keys(also=staging.base.columns, as_stored=True)
        self._within: list[Parents] | None = None
        self._spared: list[Parents] = []
        fields = dict.fromkeys(
            field.column for field in (*staging.key_fields, *staging.parent_fields)
        )
        self._slots = {column: f"DTUField{index}" for index, column in enumerate(fields)}
        # A row without a key was not imported, so no input could name it.
        self._conditions = [any_of([k.is_not(None) for k in staging.key.leaves_of(self.stored)])]
        first = staging.identity[0]
        if first.type.kind == Kind.INTEGER:
            ids = {each.traits.placeholder_id for each in ctx.job.staging.values()}
            self.only(*(self.stored.c[first.name] != number(id_) for id_ in ids if id_))

    def only(self, *conditions: Expression) -> None:
        """Look at the rows of `stored` that meet these."""
        self._conditions += conditions

    def within(self, fields: Sequence[StagedField], named: Iterable[Query]) -> None:
        """Look under the parents whose inputs for these fields some queries give."""
        self._within = [(fields, each) for each in named]

    def within_staging(self, field: StagedField, parent: StagingTable) -> None:
        """Look under the rows that the parents' own staging table has."""
        fates = (Fate.GOOD, Fate.REJECTED, Fate.SKIPPED)
        self.within(
            [field], InputRows(self._ctx, parent).values(parent.key_fields, fates, filtered=True)
        )

    def spare(self, fields: Sequence[StagedField], named: Iterable[Query]) -> None:
        """Do not look under these parents."""
        self._spared += [(fields, each) for each in named]

    def _resolved(self, fields: Sequence[StagedField], named: Query) -> Query:
        """From the fields' inputs to their values, as these compare with the stored ones."""
        rows: sa.FromClause = named.subquery()
        given, values, known = iter(rows.c), [], []
        for field in fields:
            inputs: list[Expression] = [next(given) for _ in field.inputs]
            value = inputs[0]
            if field.lookup:
                rows, value = field.lookup.join(rows, inputs)
                known.append(sa.or_(value.is_not(None), sa.and_(*(i.is_(None) for i in inputs))))
            values.append(self._compared(field, value))
        return sa.select(*numbered(values), ONE.label("hit")).select_from(rows).where(*known)

    def _compared(self, field: StagedField, value: Expression) -> Expression:
        return self._database.expressions.key(value, field.column, self._staging.spec.match)

    def _under(
        self,
        rows: sa.FromClause,
        value: Callable[[ColumnInfo], Expression],
        parents: Sequence[Parents],
    ) -> sa.Join:
        """Those of the rows that stand under these parents, which have the same fields."""
        expressions, fields = self._database.expressions, parents[0][0]
        first, *others = (self._resolved(*each) for each in parents)
        listed = (sa.union(first, *others) if others else first.distinct()).subquery()
        named = expressions.joinable(sa.select(listed)).subquery()
        same = [
            expressions.equal(
                self._compared(field, value(field.column)),
                given,
                field.column,
                or_both_null=field.column.nullable and (len(fields) > 1 or field.in_key),
            )
            for field, given in zip(fields, named.c, strict=False)
        ]
        return rows.join(named, sa.and_(*same or [ALWAYS]))

    def _fail(self, reason: str) -> StepError:
        return StepError(
            f"staging {self._staging.name}: `{self._setting}` cannot tell who is missing: {reason}"
        )

    def _require_whole_input(self, counts: Mapping[str, Any]) -> None:
        ctx, staging = self._ctx, self._staging
        is_log = bool(staging.spec.from_) and ctx.job.sources[staging.spec.from_ or ""].reads_log
        if not (counts["RowsRead"] or self._within is not None or is_log):
            raise self._fail("the source has no rows.")
        if source := staging.spec.from_:
            typed = layout_of(ctx).typed[source]
            audit = ctx.journal.first(SOURCE_AUDIT, RunID=ctx.run_id, Source=source)
            if source in layout_of(ctx).storage.lean or not audit:
                return
            if self._database.count(typed.table) != audit.RowsRead - (audit.Skipped or 0):
                raise self._fail(f"SQL has deleted rows from {typed.name}. Filter with `where`.")
        elif counts["RowsRead"] and (
            counts["LeftOut"] != 0 or counts["Staged"] != counts["RowsRead"]
        ):
            raise self._fail("the fill does not pass on every row of its source, with its DTURow.")
        elif staging.key.may_be_refused and counts["Rejected"]:
            raise self._fail("the key of a rejected row may be unreadable.")

    def _spare_unreadable(self, parent: Sequence[StagedField] | None) -> None:
        """A row that does not tell its key may be any under its parent, or any at all."""
        staging = self._staging
        needed = [not leaf.may_be_empty for leaf in staging.key.leaves]
        if (rows := self.input.unreadable(staging.key_fields, needed)) is None:
            return
        if parent is not None:
            needed = [not staging.key.may_be_empty(f.column) for f in parent for _ in f.inputs]
            if (orphans := self.input.unreadable(parent, needed, rows)) is None:
                self.spare(parent, [self.input.values_in(parent, rows)])
                return
            rows = orphans
        raise self._fail(f"the key in {self.input.first_location(rows)} is empty or unreadable.")

    def _spare_misnamed(self, field: StagedField) -> None:
        """Spare the stored rows that a row may mean whose parent is not stored under that key."""
        assert field.lookup
        ctx, unloaded = self._ctx, (Fate.REJECTED, Fate.SKIPPED)
        known = providers(ctx, field.lookup.key)
        parents = [each for each in known if ctx.work_log.rows_held(each.work.name) is not None]
        as_parent = [replace(field, in_key=False)]  # an empty value names none
        for parent in parents:
            if parent.former_key:  # it may not have got its new key, or its rows may lag behind
                unwritten = (Fate.REJECTED, Fate.LEFT_OUT)
                self.spare(as_parent, InputRows(ctx, parent).values([parent.former_key], unwritten))
                for named in self.input.values([field], unloaded):
                    self.spare(as_parent, renamed_parents(ctx, field, named))
        if rest := [other for other in self._staging.key_fields if other is not field]:
            for named in self.input.values([field, *rest], unloaded):
                self.spare(rest, [self._orphans(field, parents, named.subquery())])

    def _orphans(
        self, field: StagedField, parents: Sequence[StagingTable], named: sa.Subquery
    ) -> Query:
        """The rest of the rows that start with a parent which is neither stored nor rejected."""
        assert field.lookup
        key, given = field.lookup.key, list(named.c)[: len(field.inputs)]
        rows, found = field.lookup.join(named, given)
        unknown = [found.is_(None), any_of([value.is_not(None) for value in given])]
        for parent in parents:
            for rejected in InputRows(self._ctx, parent).values(parent.key_fields, [Fate.REJECTED]):
                keys = as_known_keys(key, rejected)
                rows = rows.outerjoin(keys, key.finds(keys, given))
                unknown.append(keys.c.hit.is_(None))
        return sa.select(*list(named.c)[len(given) :]).select_from(rows).where(*unknown)

    def find(
        self,
        counts: Mapping[str, Any],
        parent: Sequence[StagedField] | None,
        present: Collection[Fate] = tuple(Fate),
    ) -> Gone:
        """`counts` are the staging table's. Rows with one of the fates `present` name their key.

        The candidates go into a table, and each further test takes some out. In one statement, a
        planner would expect no row to be left after the first, and join the rest row by row.
        """
        staging, database = self._staging, self._database
        self._require_whole_input(counts)
        self._spare_unreadable(parent)
        staged, *named = self.input.values(staging.key_fields, present)
        gone = self._candidates(None if self._within is not None else staged)
        if not (total := database.count(gone.table)):
            return gone
        for field in (field for field in staging.key_fields if field.lookup):
            self._spare_misnamed(field)
        if staging.former_key:
            named += self.input.values(
                [staging.former_key], {Fate.REJECTED, Fate.LEFT_OUT} & {*present}
            )
        if self._within is None:
            total = database.count(self.stored, *self._conditions)
        else:
            named.insert(0, staged)
        rows = gone.table.alias()
        leaves = [rows.c[str(leaf.key)] for leaf in gone.leaves]
        for keys in (as_known_keys(staging.key, each) for each in named):
            self._take_out(gone, rows, rows.join(keys, staging.key.finds(keys, leaves)))
        for spared in self._spared:
            self._take_out(
                gone, rows, self._under(rows, lambda c: rows.c[self._slots[c]], [spared])
            )
        return replace(gone, count=database.count(gone.table), total=total)

    def _candidates(self, unless: Query | None) -> Gone:
        """The rows that could be missing, `unless` a query gives their key."""
        staging, key, database, stored = (
            self._staging,
            self._staging.key,
            self._database,
            self.stored,
        )
        columns = staging.identity_columns | staging.key_columns
        columns |= {slot: column for column, slot in self._slots.items()}
        values = [*(stored.c[column.name] for column in columns.values()), *key.leaves_of(stored)]
        columns |= {f"DTULeaf{index}": leaf.column for index, leaf in enumerate(key.leaves)}
        rows = sa.select(*numbered(values)).where(*self._conditions)
        if self._within is not None:
            rows = rows.select_from(self._under(stored, lambda c: stored.c[c.name], self._within))
            rows = rows.distinct() if staging.base.primary_key else rows
        if unless is not None:
            keys = as_known_keys(key, unless)
            rows = rows.select_from(stored.outerjoin(keys, key.finds(keys, key.leaves_of(stored))))
            rows = rows.where(keys.c.hit.is_(None))
        shape = database.types.shape_like(columns)
        own = {"DTUGone": database.types.identity, "DTUStays": database.types.sql_type(TEXT)}
        table = database.scratch.create(shape | own)
        database.tables.correct_statistics(staging.base)
        if database.write(sa.insert(table).from_select(list(shape), rows)):
            database.scratch.index(table, list(staging.identity_columns))
            database.tables.analyze(table)
        return Gone(staging, table)

    def _take_out(self, gone: Gone, rows: sa.FromClause, joined: sa.Join) -> None:
        found = sa.select(rows.c.DTUGone).select_from(joined)
        if (
            self._database.write(sa.delete(gone.table).where(gone.table.c.DTUGone.in_(found)))
            > FEW_ROWS
        ):
            self._database.tables.analyze(gone.table)
