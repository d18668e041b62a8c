"""A staging table: how rows map to a base table, and how they are recognised there."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from airflow_dtu import names
from airflow_dtu.definition.model import Model, Text, Texts, Value, as_list
from airflow_dtu.definition.operation import Action, Operation
from airflow_dtu.definition.organisation import HANDLERS, BuiltIn, HandlerTraits, ProcedureHandler
from airflow_dtu.definition.rejects import CountOrPercent, Threshold
from airflow_dtu.definition.sql import PLACEHOLDER, STAMPS, Sql, SqlText


def _one_or_each(type_: Any) -> BeforeValidator:
    """For a setting that a lookup by several fields takes as a list."""
    return BeforeValidator(as_list, json_schema_input_type=list[type_] | type_)


_CLOCKS = (
    *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "now"),
    *("getdate", "getutcdate", "sysdatetime", "sysutcdatetime", "sysdatetimeoffset"),
    *("clock_timestamp", "statement_timestamp", "transaction_timestamp"),
)
NEW_IDS = (
    *("newid", "gen_random_uuid", "uuid_generate_v4", "uuidv4", "uuidv7", "randomblob"),
    *("nextval", "next value for"),
)


class StagingField(Model):
    """A base column, and where its value comes from."""

    shorthand = "from"

    from_: Texts = Field(default_factory=list, alias="from")
    """The source field. A lookup by several fields takes a list in the key's order, and a value map
    of several columns a list in the map's order."""
    value: Annotated[list[Value], _one_or_each(Value)] | None = None
    """A constant in place of `from`. It may hold {{variables}}."""
    rule: Annotated[list[Sql], _one_or_each(Sql)] = Field(default_factory=list)
    """In place of `from`: an SQL expression over the source's fields. A value that it fails on
    rejects its row."""
    xref: Annotated[list[str | None], _one_or_each(str | None)] = Field(default_factory=list)
    """The value map that translates `from`, or the result of the rule. A value that the map lacks
    rejects its row."""
    default: Annotated[list[Value | None], _one_or_each(Value | None)] = Field(default_factory=list)
    """The value to use where the input, after its rule and its map, is empty."""
    lookup: str | None = None
    """The staging table whose key finds the ID to store."""
    auto_add: bool = False
    """Add the keys that the lookup does not find."""
    missing: Literal["warn", "reject"] | None = None
    """A row whose lookup finds nothing is rejected. With `warn` it loads without that value."""
    cycles: Literal["allow", "reject"] = "allow"
    """For a lookup of the row's own table, such as its boss: whether rows may refer to each other
    in a circle, or a row to itself."""
    null_overwrite: bool | None = None
    """With true an empty value clears the stored one, and with false it keeps it. By default the
    staging table's setting applies."""
    write: Literal["always", "on_insert", "on_change"] = "always"
    """When the field is written: whenever it differs, only in new rows, or in new rows and when
    another field changes."""
    unit_type: int | None = None
    """For `handler: units`: the field holds the name of a unit of this type."""
    parent: str | None = None
    """The field that names this unit's parent."""
    active: bool = True
    """False leaves the field out."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        given = {"from": self.from_, "value": self.value is not None, "rule": self.rule}
        if len(both := [f"`{key}`" for key, is_given in given.items() if is_given]) > 1:
            raise ValueError(f"give {both[0]} or {both[1]}, not both.")
        if self.value is not None and self.is_computed:
            raise ValueError("`xref` and `default` go with `from` or `rule`, not with `value`.")
        if (
            not self.lookup
            and self.unit_type is None
            and (self.auto_add or "missing" in self.model_fields_set)
        ):
            raise ValueError("`auto_add` and `missing` go with `lookup`.")
        if self.cycles == "reject" and not self.lookup:
            raise ValueError("`cycles` goes with `lookup`.")
        return self

    @property
    def is_computed(self) -> bool:
        return bool(self.rule or self.xref or self.default)

    @property
    def reads_clock(self) -> bool:
        return any(rule.mentions(word) for rule in self.rule for word in _CLOCKS)

    @property
    def names_run(self) -> bool:
        """Whether it uses the run's start or number."""
        used = PLACEHOLDER.findall(str([self.value, self.rule, self.default]))
        return not STAMPS.isdisjoint(used)

    @property
    def may_vary(self) -> bool:
        """Whether the same input may give it another value in each run."""
        makes_id = any(rule.mentions(word) for rule in self.rule for word in NEW_IDS)
        return self.reads_clock or self.names_run or makes_id

    def maps_several(self, width: int) -> bool:
        """Whether one value map translates all of `from`. `width` is that of its lookup's key."""
        return width == 1 and any(self.xref) and len(self.from_) > 1


class OneToOne(Model):
    """A further base table that shares the primary key of the main one."""

    fields: Annotated[dict[str, StagingField], Field(min_length=1)]
    """The table's columns to write."""
    language_field: str | None = None
    """The column of its primary key that holds the language."""


_DEFAULT_LIMIT = Threshold(Decimal(5), percent=True)


class Absent(Model):
    """What becomes of the base rows that the input lacks."""

    set: dict[str, Value | None] = Field(default_factory=dict)
    """The values that mark such a row. They are taken back when its key returns."""
    delete: bool = False
    """In place of `set`: delete such a row, unless another row refers to it."""
    unassign: bool = False
    """For `handler: slots`: end the assignments that the input lacks."""
    within: Texts = Field(default_factory=list)
    """The fields that name a row's parent, or the parent's staging table. Only rows under the
    parents in the input can be absent."""
    filtered: Literal["present", "absent"] = "present"
    """What the rows that `where` leaves out count as."""
    limit: CountOrPercent = _DEFAULT_LIMIT
    """The step fails if more rows than this are missing. Give a number of rows, or a percentage of
    the rows that could be: those within the parents that are not marked yet."""

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        if [bool(self.set), self.delete, self.unassign].count(True) != 1:
            raise ValueError("give exactly one of `set`, `delete: true` and `unassign: true`.")
        return self


class Periods(Model):
    """How rows with effective dates follow one another. The rest of the key says whose they are."""

    from_: Text = Field(alias="from")
    """The column of the key that holds a period's start."""
    to: Text
    """The column that holds its end. List it under `fields` if the input gives ends."""
    end: Literal["inclusive", "exclusive"] = "inclusive"
    """Whether a period ends on the day before the next one starts, or at that start."""
    open: Text | None = None
    """The date that stands for no end, such as 9999-12-31. By default that is NULL."""
    complete: bool = False
    """The input holds all periods of each owner that it names, and their others are deleted."""
    limit: CountOrPercent = _DEFAULT_LIMIT
    """With `complete`, the step fails if more periods than this are missing. Give a number, or a
    percentage of those owners' periods."""


class FormerKey(Model):
    """The key that a row had before, with one value for each that finds a row by the key."""

    shorthand = "from"

    from_: Texts = Field(default_factory=list, alias="from")
    """The source's fields, in the order of the key."""
    rule: Annotated[list[Sql], _one_or_each(Sql)] = Field(default_factory=list)
    """In place of `from`: SQL expressions, as for a field."""
    xref: Annotated[list[str | None], _one_or_each(str | None)] = Field(default_factory=list)
    """Value maps, as for a field."""

    _has_one_origin = Model.exactly_one_of("from_", "rule")

    @property
    def as_field(self) -> StagingField:
        own = {"from_": self.from_, "rule": self.rule, "xref": self.xref, "null_overwrite": False}
        return StagingField().model_copy(update=own)


FORMER_KEY = "former_key"
ACTION, SEQUENCE = "DTUOperation", "DTUSequence"
"""The columns that `operation` adds to a staging table."""
_EXCLUSIONS = {
    "former_key": ("handler", "language_field", "periods"),
    "periods": ("handler", "language_field", "absent"),
}


class Staging(Model):
    """A staging table: its base table, key and fields."""

    table: Text
    """The base table, with its schema if that is not the default one."""
    key: Annotated[Texts, Field(min_length=1)]
    """The business key: the columns that match an input row to a base row. The primary key is read
    from the database."""
    former_key: FormerKey | None = None
    """The source's fields with a row's earlier key. Where the key is new and this one is stored,
    that row gets the new key."""
    from_: str | None = Field(default=None, alias="from")
    """The source. With neither `from` nor `fill`, the table is used only for lookups."""
    fill: Sql | None = None
    """In place of `from`: SQL that inserts into {{StagingTable}}."""
    fields: dict[str, StagingField] = Field(default_factory=dict)
    """The base columns to write, each with its source field or its settings."""
    where: Sql | None = None
    """A condition on the source's fields. The other rows count as left out."""
    duplicates: Literal["first", "last", "reject_all", "merge"] | None = None
    """What happens to rows that share a key. The default is `merge`: they load as one if they
    agree, and are all rejected if they differ. With a watermark, the default is that the newest
    wins."""
    null_overwrite: bool | None = None
    """With true an empty value clears the stored one, and with false it keeps it. A field can
    override this. If neither sets it, an empty value over a stored one rejects its row."""
    mode: Literal["upsert", "insert", "update"] = "upsert"
    """`upsert` inserts new keys and updates existing ones. `insert` does not touch existing rows,
    and `update` rejects new keys."""
    scope: Sql | None = None
    """A condition on the base table. Keys, lookups and `absent` see only the rows that meet it."""
    match: Literal["exact", "ignore_case"] | None = None
    """How text keys are compared. By default the base column's own rules apply."""
    absent: Absent | None = None
    """What becomes of the base rows that are missing from the input. By default they are not
    changed."""
    operation: Operation | None = None
    """The rows are a change feed: each says whether it inserts, updates or deletes."""
    periods: Periods | None = None
    """The rows are periods in time: each ends where the next one starts."""
    language_field: str | None = None
    """The column that holds a row's language. It becomes part of the key, and gets the job's
    `language`."""
    one_to_one: dict[str, OneToOne] = Field(default_factory=dict)
    """Further base tables that share this one's primary key."""
    handler: BuiltIn | ProcedureHandler | None = None
    """What applies the rows, in place of a plain insert and update: slots, position_relations,
    slot_relations, units, or {procedure: name}."""
    work_history: bool = False
    """For `handler: slots`: record the assignments that end."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.from_ and self.fill:
            raise ValueError("give `from` or `fill`, not both.")
        if self.where and not self.from_:
            raise ValueError("`where` filters `from`. Put a fill's condition into its SQL.")
        if self.language_field and names.find(self.language_field, [*self.key, *self.fields]):
            raise ValueError("`language_field` joins the key by itself: name it nowhere else.")
        if self.absent and not self.is_filled:
            raise ValueError("`absent` needs `from` or `fill`.")
        if self.absent and self.absent.filtered == "absent" and not self.where:
            raise ValueError("`filtered` says what the rows count as that `where` leaves out.")
        if self.deletes and self.language_field and self.one_to_one:
            raise ValueError("all languages share the `one_to_one` rows, so none can be deleted.")
        if self.former_key and not self.from_:
            raise ValueError("`former_key` needs `from`.")
        for own, others in _EXCLUSIONS.items():
            if getattr(self, own) and (
                other := next((o for o in others if getattr(self, o)), None)
            ):
                raise ValueError(f"`{own}` and `{other}` do not go together.")
        if twice := names.repeated(self.key) or names.repeated(self.fields):
            raise ValueError(f'"{twice}" is named twice.')
        return self

    @property
    def is_filled(self) -> bool:
        return bool(self.from_ or self.fill)

    @property
    def key_fields(self) -> dict[str, StagingField]:
        """A key column that `fields` leaves out is filled from the field of its own name."""
        spelt = [names.find(column, self.fields) or column for column in self.key]
        return {name: self.fields.get(name) or StagingField() for name in spelt}

    @property
    def active_fields(self) -> dict[str, StagingField]:
        """The key's fields, then the others."""
        fields = self.key_fields | {name: spec for name, spec in self.fields.items() if spec.active}
        return fields | ({self.language_field: _JOBS_LANGUAGE} if self.language_field else {})

    @property
    def all_fields(self) -> list[tuple[str, StagingField]]:
        """The active fields, with those of the 1:1 tables."""
        others = [item for part in self.one_to_one.values() for item in part.fields.items()]
        return [*self.active_fields.items(), *(item for item in others if item[1].active)]

    @property
    def given_fields(self) -> list[tuple[str, StagingField]]:
        """All that get a value from the input: the active fields, a former key, and an action."""
        former = [(FORMER_KEY, self.former_key.as_field)] if self.former_key else []
        return [*self.all_fields, *former, *self.feed_fields.items()]

    @property
    def feed_fields(self) -> dict[str, StagingField]:
        """The action, and the sequence if there is one."""
        given = (
            {ACTION: self.operation.from_, SEQUENCE: self.operation.sequence}
            if self.operation
            else {}
        )
        return {
            name: StagingField().model_copy(update={"from_": [field], "null_overwrite": True})
            for name, field in given.items()
            if field
        }

    @property
    def rules(self) -> list[SqlText]:
        return [rule for _, field in self.given_fields for rule in field.rule]

    @property
    def value_maps(self) -> list[str]:
        return list(dict.fromkeys(n for _, field in self.given_fields for n in field.xref if n))

    @property
    def parent_staging(self) -> str | None:
        """The staging table that `absent` names under `within`, where that is no field."""
        within = self.absent.within if self.absent else []
        return (
            within[0]
            if len(within) == 1 and not names.find(within[0], self.active_fields)
            else None
        )

    @property
    def deletes(self) -> bool:
        return bool(
            (self.absent and self.absent.delete)
            or (self.periods and self.periods.complete)
            or (self.operation and self.operation.words(Action.DELETE))
        )

    @property
    def needs_whole_input(self) -> bool:
        """Whether it must know the keys of the rows that change capture skips."""
        return bool(self.absent or self.former_key or self.deletes)

    @property
    def has_own_handler(self) -> bool:
        return isinstance(self.handler, ProcedureHandler)

    @property
    def traits(self) -> HandlerTraits:
        return HANDLERS["procedure" if isinstance(self.handler, ProcedureHandler) else self.handler]

    @property
    def speaks_a_language(self) -> bool:
        parts = any(part.language_field for part in self.one_to_one.values())
        return bool(self.language_field) or parts or bool(self.traits.unit_names)


_JOBS_LANGUAGE = StagingField(value=["{{SysLID}}"], write="on_insert")
