"""The new, changed and unresolved rows, each as the base row that it would become.

One join of the staging table with the base table and the lookups fills a scratch table. Rows
that are unchanged and resolved stay out, so that all later work is as small as the change.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo, Generated
from airflow_dtu.database.expressions import (
    ALWAYS,
    ONE,
    ZERO,
    Expression,
    Query,
    any_of,
    flag,
    number,
)
from airflow_dtu.database.tables import FEW_ROWS
from airflow_dtu.definition.types import INTEGER
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagedField, StagingTable
from airflow_dtu.steps.context import StepContext

BLANK = number(-1)
"""In DTUDiffers: the input is empty where a value is stored, and nothing says to clear it."""


@dataclass(frozen=True)
class Overlay:
    """What a pass is to know of some staged rows besides their input, in a table by DTUID."""

    table: sa.Table
    values: Mapping[str, Callable[[Expression], Expression]]
    """By column: given the stored value, the one that stays where the input gives none."""
    renames: bool = False
    """Its rows have the `key_columns` of their base row, which may differ from the staged key."""
    serves_new_rows: bool = False
    """Otherwise a new row does not get the fields that have no input."""

    @property
    def has_row(self) -> Expression:
        return self.table.c.DTUID.is_not(None)


class Delta:
    """The new and changed rows of a staging table, in a scratch table."""

    def __init__(
        self,
        ctx: StepContext,
        staging: StagingTable,
        fields: Sequence[StagedField],
        first: "Delta | None" = None,
        overlay: Overlay | None = None,
    ) -> None:
        self._first = first
        self._overlay = overlay
        self._overlaid = overlay.values if overlay else {}
        self.renames = bool(overlay and overlay.renames)
        self._indexed: set[str] = set()
        self._shared: dict[str, str] = {}
        self._ctx = ctx
        self._database = ctx.database
        self.staging = staging
        self.fields = fields
        base = staging.base
        self.identity = staging.identity
        written = {field.name for field in fields}
        constrained = set(self._constrained_columns()) - written
        self.columns = [f.column for f in fields] + [
            c for c in base.columns if c.name in constrained
        ]
        """The base columns that are written, and those that constraints need besides."""
        self._positions = {column.name: index for index, column in enumerate(self.columns)}
        self.table = ctx.database.scratch.describe(dict(self._shape()))

    def _constrained_columns(self) -> Iterator[str]:
        base = self.staging.base
        for check in base.checks:
            yield from base.columns_in(check.sql)
        for unique in base.unique_keys:
            if any(base.column(name).generated == Generated.NO for name in unique.columns):
                yield from (*unique.columns, *base.columns_in(unique.where or ""))
        for foreign in base.foreign_keys:
            if any(field.name in foreign.columns for field in self.fields):
                yield from foreign.columns
        yield from base.columns_in(self._ctx.text_of(self.staging.spec.scope))

    @property
    def _of_base_row(self) -> dict[str, ColumnInfo]:
        return self.staging.identity_columns | (self.staging.key_columns if self.renames else {})

    def _shape(self) -> Iterator[tuple[str, str]]:
        yield "DTUID", self._database.types.row_key
        yield "DTURow", self._database.types.sql_type(INTEGER)
        yield "DTUWave", self._database.types.integer
        flags = ["DTUNew", "DTUWrite"]
        flags += [f"DTUDiffers{index}" for index in range(len(self.fields))]
        flags += [f"DTUOpen{index}" for index, field in enumerate(self.fields) if field.lookup]
        for name in flags:
            yield name, self._database.types.flag_type
        yield from self._database.types.shape_like(self._of_base_row).items()
        for index, column in enumerate(self.columns):
            yield f"DTUValue{index}", self._database.types.sql_type_like(column)

    # The scratch table's columns. `rows` is an alias of it, for joins with itself.

    def value(self, column: str, rows: sa.FromClause | None = None) -> Expression:
        return (self.table if rows is None else rows).c[f"DTUValue{self._positions[column]}"]

    @property
    def is_later(self) -> bool:
        """Whether it belongs to a pass for the lookups that had to wait."""
        return self._first is not None

    @property
    def key_values(self) -> list[Expression]:
        return [self.value(field.name) for field in self.staging.key_fields]

    @property
    def stored_key(self) -> list[Expression]:
        """The key that a row's base row has until it is written."""
        return self.staging.key_in(self.table) if self.renames else self.key_values

    @property
    def inserted_fields(self) -> list[StagedField]:
        if self._overlay is None or self._overlay.serves_new_rows:
            return list(self.fields)
        return [field for field in self.fields if field.inputs]

    def has(self, columns: Sequence[str]) -> bool:
        return all(name in self._positions for name in columns)

    def differs_flag(self, field: StagedField) -> Expression:
        return self.table.c[f"DTUDiffers{self._positions[field.name]}"]

    def open_flag(self, field: StagedField) -> Expression:
        """1 where the lookup has a key to look for, and has not found it."""
        return self.table.c[f"DTUOpen{self._positions[field.name]}"]

    def changes(self, columns: Sequence[str], rows: sa.FromClause | None = None) -> Expression:
        """The row is stored already, and one of these columns gets another value."""
        table = self.table if rows is None else rows
        positions = [index for index, field in enumerate(self.fields) if field.name in columns]
        return any_of([table.c[f"DTUDiffers{index}"] == ONE for index in positions])

    @property
    def is_new(self) -> Expression:
        return self.table.c.DTUNew == ONE

    @property
    def is_written(self) -> Expression:
        return self.table.c.DTUWrite == ONE

    @property
    def order(self) -> list[Expression]:
        return [sa.func.coalesce(self.table.c.DTURow, ZERO), self.table.c.DTUID]

    @property
    def position(self) -> Expression | None:
        """One column that gives the same order, unless the user's SQL may have added rows."""
        is_lean = self.staging.spec.from_ in layout_of(self._ctx).storage.lean
        return self.table.c.DTURow if is_lean else None

    @property
    def with_staging(self) -> sa.Join:
        work = self.staging.work
        return work.table.join(self.table, work.id == self.table.c.DTUID)

    def stands_for(self, stored: sa.FromClause, rows: sa.FromClause | None = None) -> Expression:
        """The condition that joins a row to the base row that it changes."""
        table = self.table if rows is None else rows
        return sa.and_(table.c.DTUNew == ZERO, self.staging.is_row(stored, table))

    def as_base(self, *where: Expression) -> sa.Subquery:
        """The rows under the base table's names, for conditions that were written for it."""
        named = [self.value(c.name).label(sa.quoted_name(c.name, True)) for c in self.columns]
        rows = sa.select(self.table.c.DTUID.label("DTUID"), *named).where(*where).correlate(None)
        return rows.subquery(sa.quoted_name(self.staging.base.name, True))

    # Filling it

    def fill(self, *among: Expression) -> int:
        database = self._database
        self._shared = self._shared_lookups()
        looked_up = (field.lookup.key.base for field in self.fields if field.lookup)
        for base in dict.fromkeys([self.staging.base, *looked_up]):
            database.tables.correct_statistics(base)
        rows = database.scratch.create_from(self.table, *self._compared(*among))
        if rows > FEW_ROWS:
            joined = [
                "DTUID",
                "DTUOld0",
                *(f"DTUValue{n}" for n, f in enumerate(self.fields) if f.in_key),
            ]
            joined += [name for name in self.table.c.keys() if name.startswith("DTUOpen")]  # noqa: SIM118
            database.tables.analyze(self.table, [*joined, "DTUNew", "DTUWrite", "DTUWave"])
        return rows

    def move_to_wave(self, ids: Sequence[int], wave: int) -> None:
        for start in range(0, len(ids), FEW_ROWS):
            listed = self.table.c.DTUID.in_([number(id_) for id_ in ids[start : start + FEW_ROWS]])
            self._database.write(sa.update(self.table).values(DTUWave=wave).where(listed))

    def index(self, column: str = "DTUID") -> None:
        """For statements that each take a range of this column."""
        if column not in self._indexed:
            self._database.tables.index(self.table, [column])
            self._indexed.add(column)

    def _shared_lookups(self) -> dict[str, str]:
        """The fields that can take an earlier field's join: its table, and its key in every row."""
        staging, firsts, shared = self.staging, dict[object, StagedField](), {}
        for field in self.fields:
            if field.lookup is None or not staging.spec.from_:
                continue
            origins = tuple(item.origin for item in field.inputs)
            first = firsts.setdefault((field.lookup.key.name, field.lookup.target, origins), field)
            pairs = zip(field.inputs, staging.staged(field), staging.staged(first), strict=True)
            edited = [
                self._database.expressions.differs(own, other, item.column)
                for item, own, other in pairs
            ]
            if first is not field and not self._database.count(staging.work.table, any_of(edited)):
                shared[field.name] = first.name
        return shared

    def comparison(self, *among: Expression) -> sa.Insert:
        columns, rows = self._compared(*among)
        query = rows.with_only_columns(*columns.values())
        return sa.insert(self.table).from_select(list(columns), query)

    def _given(self) -> tuple[sa.FromClause, dict[str, Expression], dict[str, Expression]]:
        """The staged rows with their lookups, each field's value, and when a lookup has failed."""
        staging = self.staging
        joined: sa.FromClause = staging.work.table
        found: dict[str, Expression] = {}
        given: dict[str, Expression] = {}
        unresolved: dict[str, Expression] = {}
        for field in self.fields:
            if field.lookup:
                if field.name not in self._shared:
                    joined, found[field.name] = field.lookup.join(joined, staging.staged(field))
                given[field.name] = found[self._shared.get(field.name, field.name)]
                unresolved[field.name] = sa.and_(
                    staging.is_given(field), given[field.name].is_(None)
                )
            else:
                (given[field.name],) = staging.staged(field) or [
                    self._database.expressions.cast(
                        sa.null(), self._database.types.sql_type_like(field.column)
                    )
                ]
            if field.spec.write != "always" and field.lookup and self._first:
                given[field.name] = sa.case((self._was_open(field), given[field.name]))
        return joined, given, unresolved

    def _finds(
        self,
        stored: sa.Subquery,
        given: Mapping[str, Expression],
        unresolved: Mapping[str, Expression],
    ) -> Expression:
        """The condition that joins a staged row to its base row."""
        key, fields = self.staging.key, self.staging.key_fields
        values = [given[field.name] for field in fields]
        resolved = [~unresolved[f.name] for f in fields if f.lookup and key.may_be_empty(f.column)]
        if self._overlay and self.renames:
            pairs = zip(self.staging.key_in(self._overlay.table), values, strict=True)
            values = [sa.case((self._overlay.has_row, old), else_=new) for old, new in pairs]
        return sa.and_(key.matches(stored, values), *resolved)

    def _compared(self, *among: Expression) -> tuple[dict[str, Expression], Query]:
        staging, work = self.staging, self.staging.work
        joined, given, unresolved = self._given()
        stored = staging.key.rows()
        if self._overlay:
            joined = joined.outerjoin(self._overlay.table, work.id == self._overlay.table.c.DTUID)
        joined = joined.outerjoin(stored, self._finds(stored, given, unresolved))
        is_new = sa.and_(*(stored.c[field.name].is_(None) for field in staging.key_fields))

        columns: dict[str, Any] = {"DTUID": work.id, "DTURow": work.row, "DTUWave": ZERO}
        changes, attention = [], []
        for index, field in enumerate(self.fields):
            new, old = given[field.name], cast(Expression, stored.c[field.name])
            if field.name in self._overlaid:
                old = self._overlaid[field.name](old)
            value, differs = self._outcome(field, new, old, is_new, unresolved.get(field.name))
            if field.name in self._overlaid:
                value = value if field.inputs else old
                differs = self._database.expressions.differs(
                    value, stored.c[field.name], field.column
                )
            columns[f"DTUValue{index}"] = value
            is_blank = self._is_blank(field, old)
            outcomes = [(sa.and_(~is_new, differs), ONE), *((each, BLANK) for each in is_blank)]
            columns[f"DTUDiffers{index}"] = sa.case(*outcomes, else_=ZERO)
            if self.decides(field):
                changes.append(differs)
                attention += is_blank
            if field.lookup:
                wanted = is_new if self._is_insert_only(field) else sa.true()
                attention.append(sa.and_(wanted, unresolved[field.name]))
                columns[f"DTUOpen{index}"] = flag(attention[-1])
        for index, column in list(enumerate(self.columns))[len(self.fields) :]:
            columns[f"DTUValue{index}"] = self._or_default(stored.c[column.name], column, is_new)
        columns |= {name: stored.c[column.name] for name, column in self._of_base_row.items()}
        columns |= {"DTUNew": flag(is_new), "DTUWrite": flag(sa.or_(is_new, *changes))}
        if self._first and any(field.spec.cycles == "reject" for field in self.fields):
            attention.append(ALWAYS)  # the first pass has left their parents out of its check
        needed = sa.or_(is_new, *changes, *attention)
        if staging.spec.mode == "insert" and self._first is None:
            needed = (
                sa.or_(is_new, sa.and_(self._overlay.has_row, needed)) if self._overlay else is_new
            )
        return columns, sa.select().select_from(joined).where(work.is_good, needed, *among)

    def decides(self, field: StagedField) -> bool:
        """Whether another value in this field is a reason to write the row."""
        if field.name in self._overlaid:
            return field.spec.write != "on_change"
        return field.spec.write == "always" or (self._first is not None and bool(field.lookup))

    def _is_blank(self, field: StagedField, old: Expression) -> list[Expression]:
        """The condition for `BLANK`, if the field can meet it."""
        staging, is_once = self.staging, field.spec.write == "on_insert"
        if field.spec.null_overwrite or field.in_key or self._first or is_once:
            return []
        has_column = [flag(each) == ZERO for each in staging.lacks_column(self._ctx, field)]
        return [sa.and_(~staging.is_given(field), *has_column, staging.holds_value(field, old))]

    def is_blank(self, field: StagedField) -> Expression:
        """A stamp is looked at only in the rows that are written."""
        is_blank = self.differs_flag(field) == BLANK
        return is_blank if self.decides(field) else sa.and_(is_blank, self.is_written)

    def _was_open(self, field: StagedField) -> Expression:
        """The first pass wrote the row, and could not fill in this field."""
        assert self._first
        first = self._first
        rows = sa.select(first.table.c.DTUID).where(first.is_written, first.open_flag(field) == ONE)
        return self.staging.work.id.in_(rows)

    def _is_insert_only(self, field: StagedField) -> bool:
        """A later pass completes the insert, and sees only rows that the first left open."""
        return field.spec.write == "on_insert" and self._first is None

    def _outcome(
        self,
        field: StagedField,
        new: Expression,
        old: Expression,
        is_new: Expression,
        unresolved: Expression | None,
    ) -> tuple[Expression, Expression]:
        """The field's value after the apply, and whether that differs from a stored one."""
        column, never = field.column, any_of([])
        if field.in_key:
            # A key that matched can still differ, in letter case for one.
            exact = column.compares_exactly and self.staging.spec.match != "ignore_case"
            fixed = (exact and not self.renames) or column.generated == Generated.ALWAYS
            return new, never if fixed else self._database.expressions.differs(new, old, column)
        differs = sa.and_(new.is_not(None), self._database.expressions.differs(new, old, column))
        if self._is_insert_only(field):
            return sa.case((is_new, self._or_default(new, column, new.is_(None))), else_=old), never
        if not field.spec.null_overwrite:
            return sa.func.coalesce(new, self._or_default(old, column, is_new)), differs
        # A new row gets NULL, not the default, which the next run would only overwrite.
        keeps = [
            *self.staging.lacks_column(self._ctx, field),
            *([] if unresolved is None else [unresolved]),
        ]
        if column.default and not column.nullable:
            keeps += [
                is_new,
                ~self._database.expressions.differs(
                    self._database.expressions.default_of(column), old, column
                ),
            ]
        kept = (
            sa.case((any_of(keeps), self._or_default(old, column, is_new))) if keeps else sa.null()
        )
        cleared = sa.and_(new.is_(None), old.is_not(None), flag(any_of(keeps)) == ZERO)
        return sa.func.coalesce(new, kept) if keeps else new, sa.or_(differs, cleared)

    def _or_default(self, value: Expression, column: ColumnInfo, when: Expression) -> Expression:
        return (
            sa.case((when, self._database.expressions.default_of(column)), else_=value)
            if column.default
            else value
        )
