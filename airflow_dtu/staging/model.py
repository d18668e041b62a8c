"""A work table, and a staging table bound to the real schema: its columns and where each goes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database.catalogue import ColumnInfo, TableInfo
from airflow_dtu.database.connection import Database, Row
from airflow_dtu.database.expressions import ZERO, Expression, any_of, flag, number
from airflow_dtu.database.sql import effects, lexer
from airflow_dtu.database.sql.script import Fragment
from airflow_dtu.database.tables import Shape
from airflow_dtu.definition import work_names
from airflow_dtu.definition.model import Scalar
from airflow_dtu.definition.operation import Action
from airflow_dtu.definition.sql import SqlText
from airflow_dtu.definition.staging import ACTION, FORMER_KEY, SEQUENCE, Staging, StagingField
from airflow_dtu.definition.types import INTEGER, TEXT, FieldType, Kind
from airflow_dtu.journal.schema import FILE
from airflow_dtu.staging.keys import BusinessKey, Lookup
from airflow_dtu.steps.context import StepContext


@dataclass(frozen=True)
class WorkTable:
    """A table that holds a run's rows on their way."""

    database: Database
    name: str
    shape: Shape
    filler: str
    """The id of the step that fills it."""
    types: dict[str, FieldType] = field(default_factory=dict)
    id_column: str = work_names.ROW
    copy: sa.Table | None = None
    """A scratch table that stands in for it, with some of its rows and with further columns."""
    label: Sequence[tuple[str, Sequence[str]]] = ()
    """The fields by which people know a row, each with the columns that hold it."""

    @cached_property
    def table(self) -> sa.Table:
        own = self.database.tables.describe(self.name, self.shape)
        return own if self.copy is None else self.copy

    @property
    def id(self) -> Expression:
        return self.table.c[self.id_column]

    @property
    def row(self) -> Expression:
        return self.table.c[work_names.ROW]

    @property
    def is_good(self) -> Expression:
        return self.table.c[work_names.IS_GARBAGE] == ZERO

    @property
    def order(self) -> list[Expression]:
        """The order of the input."""
        if self.id_column == work_names.ROW:
            return [self.row]
        return [sa.func.coalesce(self.row, ZERO), self.id]

    def is_among(self, ids: sa.Select[Any]) -> Expression:
        return self.database.expressions.is_among(self.id, ids)

    def shown(self, columns: Sequence[str], between: str = ", ") -> Expression:
        expressions = self.database.expressions
        texts = [expressions.as_text(self.table.c[name], self.types[name]) for name in columns]
        return expressions.listed(texts, between)

    @property
    def record(self) -> Expression | None:
        """A row's key as a text, such as "Code 0017"."""
        if not self.label:
            return None
        parts = [
            part for name, own in self.label for part in (", ", f"{name} ", self.shown(own, " "))
        ]
        return self.database.expressions.concat(*parts[1:])


def flag_columns(database: Database) -> Shape:
    types = database.types
    return {
        work_names.IS_GARBAGE: f"{types.flag_type} DEFAULT 0",
        work_names.GARBAGE_TEXT: types.sql_type(TEXT),
        # These two tell the flags that the journal knows from those that the user's SQL has set.
        work_names.NOTED_TEXT: types.sql_type(TEXT),
        work_names.REJECTED_BY: types.sql_type(TEXT),
    }


def numbering_columns(database: Database) -> Shape:
    """For a table that the user's SQL may fill, with or without DTURow."""
    return {
        work_names.ID: database.types.identity,
        work_names.ROW: database.types.sql_type(INTEGER),
    }


@dataclass(frozen=True)
class Origin:
    """Where an input gets its value. With none of these, a fill gives it."""

    source_field: str | None = None
    constant: Scalar | None = None
    rule: SqlText | None = None
    xref: str | None = None
    default: Scalar | None = None
    reads: tuple[str, ...] = ()
    """The source's fields that its value depends on."""

    @property
    def is_computed(self) -> bool:
        return bool(self.rule or self.xref) or self.default is not None


@dataclass(frozen=True)
class StagedInput:
    """A column of the staging table: a field's value, or one value of its lookup's key."""

    name: str
    column: ColumnInfo
    """The base column that it is written to or compared with."""
    staging_type: FieldType
    origin: Origin


@dataclass(frozen=True)
class StagedField:
    """A base column that a staging table writes, with the inputs that give its value."""

    label: str
    """The column's name as the job spells it, for messages."""
    column: ColumnInfo
    spec: StagingField
    inputs: tuple[StagedInput, ...]
    lookup: Lookup | None
    in_key: bool
    prefix: str = ""
    """Goes before the names of its columns in the staging table."""

    @classmethod
    def by_default(cls, column: ColumnInfo) -> "StagedField":
        """A field with no input, which gives new rows `column.default`."""
        return cls(column.name, column, StagingField(write="on_insert"), (), None, in_key=False)

    def on_insert(self) -> "StagedField":
        """The same field, written only in new rows."""
        return replace(self, spec=self.spec.model_copy(update={"write": "on_insert"}))

    @property
    def staged_name(self) -> str:
        return self.prefix + self.name

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def reads(self) -> list[str]:
        """The source's fields that its value depends on."""
        return list(dict.fromkeys(name for item in self.inputs for name in item.origin.reads))

    @property
    def is_computed(self) -> bool:
        return any(item.origin.is_computed for item in self.inputs)

    @property
    def is_needed_to_insert(self) -> bool:
        """Its lookup cannot wait for a table that is applied later."""
        return self.in_key or not self.column.nullable

    @property
    def rejects_missing(self) -> bool:
        """A row whose lookup finds nothing is rejected, new or not."""
        return not self.spec.auto_add and (self.in_key or self.spec.missing != "warn")


def labels(fields: Iterable[StagedField]) -> str:
    return ", ".join(field.label for field in fields)


@dataclass(frozen=True)
class StagingTable:
    """A staging table bound to the real schema: its key, its fields and its work table."""

    key: BusinessKey
    fields: tuple[StagedField, ...]
    """The key's fields come first."""
    work: WorkTable
    extras: tuple[StagedField, ...] = ()
    """The fields that no base column takes: a handler's, the former key and a feed's action."""
    one_to_one: tuple["StagingTable", ...] = ()

    @property
    def staged_fields(self) -> list[StagedField]:
        """All that the staging table has columns for."""
        others = [field for part in self.one_to_one for field in part.fields if not field.in_key]
        return [*self.fields, *self.extras, *others]

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def spec(self) -> Staging:
        return self.key.spec

    @property
    def base(self) -> TableInfo:
        return self.key.base

    @property
    def key_fields(self) -> tuple[StagedField, ...]:
        return self.fields[: len(self.key.parts)]

    def find(self, name: str) -> StagedField | None:
        return next((f for f in self.fields if f.name.casefold() == name.casefold()), None)

    @property
    def former_key(self) -> StagedField | None:
        return next((field for field in self.extras if field.label == FORMER_KEY), None)

    @property
    def feed_fields(self) -> list[StagedField]:
        """The action, and the sequence if there is one."""
        return [field for field in self.extras if field.label in self.spec.feed_fields]

    @property
    def action(self) -> Expression:
        return self.action_of(self.work.table.c[ACTION])

    @property
    def sequence(self) -> Expression:
        return self.work.table.c[SEQUENCE]

    def action_of(self, word: Expression) -> Expression:
        """The number of the Action that a text stands for, or NULL."""
        expressions, operation = self._database.expressions, self.spec.operation
        assert operation
        given = expressions.lower(expressions.concat(word))
        return sa.case(
            *(
                (
                    given.in_([expressions.constant(each, TEXT) for each in words]),
                    number(int(action)),
                )
                for action in Action
                if (words := operation.words(action))
            )
        )

    @property
    def parent_fields(self) -> list[StagedField]:
        """The fields that say under which parent a row stands, or whose period it is."""
        spec = self.spec
        if spec.periods:
            return [f for f in self.key_fields if f is not self.find(spec.periods.from_)]
        if spec.parent_staging:
            return [field for field in self.fields if field.spec.lookup == spec.parent_staging]
        within = spec.absent.within if spec.absent else []
        return [field for field in self.fields if names.find(field.label, within)]

    @property
    def _database(self) -> Database:
        return self.key.database

    @property
    def identity(self) -> list[ColumnInfo]:
        """The columns that tell one base row from another."""
        primary = [self.base.column(name) for name in self.base.primary_key]
        return primary or [field.column for field in self.key_fields]

    @property
    def identity_columns(self) -> dict[str, ColumnInfo]:
        """Those of a scratch table by which `is_row` finds a base row, with what they hold."""
        return {f"DTUOld{index}": column for index, column in enumerate(self.identity)}

    @property
    def key_columns(self) -> dict[str, ColumnInfo]:
        """The same for the parts of the row's key, as it is stored."""
        return {f"DTUKey{index}": part.column for index, part in enumerate(self.key.parts)}

    def key_in(self, rows: sa.FromClause) -> list[Expression]:
        return [rows.c[name] for name in self.key_columns]

    def base_rows(self) -> sa.FromClause:
        """The rows among which an identity is unique: without a primary key, those in scope."""
        return (
            self._database.tables.of(self.base).alias()
            if self.base.primary_key
            else self.key.rows()
        )

    @property
    def has_plain_key(self) -> bool:
        """Two keys are equal only if their texts are."""
        inputs = (item for field in self.key_fields for item in field.inputs)
        return all(
            leaf.match != "ignore_case"
            and self._database.coercion.is_plain(item.staging_type, item.column)
            for item, leaf in zip(inputs, self.key.leaves, strict=True)
        )

    def is_row(self, stored: sa.FromClause, rows: sa.FromClause) -> Expression:
        """Joins base rows to those of a scratch table that has their identity as DTUOld0, ..."""
        own = [stored.c[column.name] for column in self.identity]
        old = [rows.c[f"DTUOld{index}"] for index in range(len(own))]
        return self._database.expressions.same_row(own, old, self.identity)

    def identified(
        self, table: sa.Table, rows: sa.FromClause, key: Sequence[Expression]
    ) -> list[Expression]:
        """The same for an UPDATE, which spares a row whose key or scope has changed meanwhile."""
        scope = [] if self.key.scope is None else [self.key.scope]
        return [self.is_row(table, rows), self.key.holds(table, key), *scope]

    def filter(self, ctx: StepContext) -> list[Expression]:
        """The conditions of `where`, over the source's typed table.

        A feed's delete passes unless the condition is false. A log's has only its key to go by.
        """
        if (where := self.spec.where) is None:
            return []
        if not self.feed_fields:
            return [ctx.condition(where)]
        database, fields = self._database, (source := ctx.job.sources[self.spec.from_ or ""]).fields
        typed = {name: Fragment(database.quote(database.tables.fold(name))) for name in fields}
        word = database.expressions.as_text(typed[self.feed_fields[0].reads[0]], TEXT)
        lacks = any_of([value.is_(None) for name, value in typed.items() if where.mentions(name)])
        is_open = lacks if source.reads_log else flag(~ctx.condition(where)) == ZERO
        is_key_only = self.action_of(word) != number(int(Action.WRITE))
        return [sa.or_(ctx.condition(where), sa.and_(is_key_only, is_open))]

    def duplicates(self, ctx: StepContext) -> str:
        """What becomes of rows that share a key."""
        return self.spec.duplicates or (
            "last" if self.spec.operation or self.watermark(ctx) else "merge"
        )

    def takes_last(self, ctx: StepContext) -> bool:
        """With `mode: insert`, the later rows find their key known."""
        return self.duplicates(ctx) == "last" and self.spec.mode != "insert"

    def watermark(self, ctx: StepContext) -> str | None:
        changes = ctx.job.sources[self.spec.from_].changes if self.spec.from_ else None
        return changes.watermark if changes else None

    def as_staged(self, item: StagedInput) -> Expression:
        """An input as it is staged. One that no cast may survive is NULL in a rejected row."""
        value = self.work.table.c[item.name]
        return (
            sa.case((self.work.is_good, value))
            if self._database.coercion.may_refuse(item.column)
            else value
        )

    def staged(self, *fields: StagedField) -> list[Expression]:
        """The fields' inputs, ready to be compared with their base columns."""
        return [
            self._database.coercion.stored(self.as_staged(item), item.staging_type, item.column)
            for field in fields
            for item in field.inputs
        ]

    def is_given(self, *fields: StagedField) -> Expression:
        columns = [self.work.table.c[item.name] for field in fields for item in field.inputs]
        return sa.or_(*(column.is_not(None) for column in columns))

    def shown(self, *fields: StagedField) -> Expression:
        """The fields' inputs as one text, for a message."""
        inputs = [item for field in fields for item in field.inputs]
        return self.work.shown([item.name for item in inputs])

    def holds_value(self, field: StagedField, stored: Expression) -> Expression:
        """Whether a stored value is one that a blank may be meant to keep or to clear."""
        column, values = field.column, self._database.expressions
        conditions: list[Expression] = [stored.is_not(None)]
        if column.type.kind == Kind.TEXT and not column.is_binary:
            conditions.append(~values.is_empty(values.as_text(stored, column.type), column.type))
        if column.default and field.spec.null_overwrite is None:
            # The default is what the same input gives a new row.
            conditions.append(values.differs(values.default_of(column), stored, column))
        return sa.and_(*conditions)

    def lacks(
        self, ctx: StepContext, field: StagedField, row: Expression | None = None
    ) -> Expression:
        """1 for a staged row, or the one with this DTURow, whose file lacks the field. Else 0."""
        return flag(any_of(list(self.lacks_column(ctx, field, row))))

    def lacks_column(
        self, ctx: StepContext, field: StagedField, row: Expression | None = None
    ) -> Iterator[Expression]:
        """The rows whose file lacks the field's column, and so says nothing about the field."""
        row = self.work.row if row is None else row
        files = ctx.journal.select(FILE, RunID=ctx.run_id) if ctx.run_id else []

        def is_of(file: Row) -> Expression:
            last = file.FirstRow + work_names.ROWS_PER_FILE - 1
            return row.between(number(file.FirstRow), number(last))

        for file in (file for file in files if file.MissingFields):
            if self.spec.from_ == file.Source:
                if not set(field.reads).isdisjoint(file.MissingFields.split(",")):
                    yield is_of(file)
            elif lacked := self.lacked_by_fill(ctx, file, *(item.name for item in field.inputs)):
                # A fill may join sources, so only a row of a file that has the column is known.
                whole = [
                    is_of(other)
                    for other in files
                    if other.Source == file.Source and lacked.isdisjoint(_missing_in(other))
                ]
                yield flag(any_of(whole)) == ZERO

    def lacked_by_fill(self, ctx: StepContext, file: Row, *columns: str) -> set[str]:
        """The fields that a file lacks, and that the fill names for these columns.

        The column "" stands for all that its SQL does not surely tie to one column.
        """
        if not (self.spec.fill and file.MissingFields):
            return set()
        sql, catalogue = ctx.text_of(self.spec.fill), ctx.database.catalogue
        reached = catalogue.dependencies_of(lexer.words(sql))
        tables = work_names.typed_table(file.Source), work_names.untyped_table(file.Source)
        if reached.isdisjoint(map(str.casefold, tables)):
            return set()
        first, *others = ctx.database.split(sql)
        is_plain = not others and not any(name in catalogue.definitions() for name in reached)
        origins = (effects.column_origins(first) if is_plain else None) or {"": reached}
        return _missing_in(file) & {n for c in columns for n in origins.get(c.casefold(), ())}


def _missing_in(file: Row) -> set[str]:
    return set((file.MissingFields or "").casefold().split(","))
