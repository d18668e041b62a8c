"""Match a job's keys and fields to the columns of the real schema."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest

from airflow_dtu import names
from airflow_dtu.database.catalogue import ColumnInfo, Generated, TableInfo
from airflow_dtu.database.sql import lexer
from airflow_dtu.definition.model import Model
from airflow_dtu.definition.organisation import column_name
from airflow_dtu.definition.sql import SqlText
from airflow_dtu.definition.staging import FORMER_KEY, SEQUENCE, Staging, StagingField
from airflow_dtu.definition.types import INTEGER, TEXT
from airflow_dtu.errors import StepError
from airflow_dtu.staging.keys import BusinessKey, KeyPart, Language, Lookup
from airflow_dtu.staging.model import Origin
from airflow_dtu.steps.context import StepContext


@dataclass(frozen=True)
class Destination:
    """A field, before the types of the source's fields are settled."""

    label: str
    spec: StagingField
    column: ColumnInfo
    lookup: Lookup | None
    inputs: list[tuple[str, ColumnInfo, Origin]]
    """Each input's name, its base column, and where it gets its value."""
    is_extra: bool
    """No base column takes it."""


@contextmanager
def located(owner: Model, staging: str, *path: str) -> Iterator[None]:
    try:
        yield
    except StepError as error:
        raise owner.error(f"staging {staging}: {error}", *path) from None


class Binding:
    """Finds the base tables, keys and columns that a job's staging tables name."""

    def __init__(self, ctx: StepContext) -> None:
        self._job = ctx.job
        self._database = ctx.database
        self._scopes = {
            name: ctx.condition(spec.scope, spec.table)
            for name, spec in ctx.job.staging.items()
            if spec.scope
        }
        self.keys: dict[str, BusinessKey] = {}
        for name in self._job.staging:
            self._key(name)

    def _key(self, name: str) -> BusinessKey:
        if name not in self.keys:
            spec = self._job.staging[name]
            with located(spec, name, "table"):
                base = self._database.catalogue.table(spec.table)
            with located(spec, name, "key"):
                columns = {base.column(field): own for field, own in spec.key_fields.items()}
                parts = tuple(KeyPart(c, self._lookup(base, c, own)) for c, own in columns.items())
            with located(spec, name, "language_field"):
                language = self._language(base, spec)
            scope = self._scopes.get(name)
            self.keys[name] = BusinessKey(self._database, name, spec, base, parts, scope, language)
        return self.keys[name]

    def _language(self, base: TableInfo, spec: Staging) -> Language | None:
        if spec.language_field is None or self._job.language is None:
            return None
        return Language(
            base.column(spec.language_field), self._job.language, self._job.default_language
        )

    def _lookup(self, base: TableInfo, column: ColumnInfo, spec: StagingField) -> Lookup | None:
        if not spec.lookup:
            return None
        key = self._key(spec.lookup)
        referred = [
            (foreign.parent_columns or key.base.primary_key)[foreign.columns.index(column.name)]
            for foreign in base.foreign_keys
            if column.name in foreign.columns
            and self._database.catalogue.find(foreign.parent) == key.base
        ]
        if not referred and len(key.id_columns) != 1:
            raise StepError(
                f"{column.name} looks up {key.base.name}, which needs a primary key of one "
                "column, or a foreign key that refers to it."
            )
        return Lookup(key, key.base.column((referred or key.id_columns)[0]))

    def one_to_one(self, name: str) -> Iterator[BusinessKey]:
        """The keys of the tables that share a staging table's primary key: a lookup of it."""
        main = self.keys[name]
        for table, part in main.spec.one_to_one.items():
            with located(main.spec, name, "one_to_one", table):
                base = self._database.catalogue.table(table)
                language = part.language_field and base.column(part.language_field).name
                shared = [column for column in base.primary_key if column != language]
                if len(shared) != 1 or len(main.id_columns) != 1:
                    raise StepError(
                        f"{base.name} and {main.base.name} must share a primary key of "
                        "one column, besides the language."
                    )
                own = {
                    "table": table,
                    "key": shared,
                    "fields": part.fields,
                    "language_field": language,
                }
                spec = main.spec.model_copy(
                    update=own | {"scope": None, "match": None, "mode": "upsert"}
                )
                spec._raw = part._raw
                lookup = Lookup(main, main.base.column(main.id_columns[0]))
                parts = (KeyPart(base.column(shared[0]), lookup),)
                key = BusinessKey(
                    self._database, name, spec, base, parts, None, self._language(base, spec)
                )
            yield key

    def destinations(
        self, key: BusinessKey, fields: Mapping[str, StagingField]
    ) -> Iterator[Destination]:
        spec = key.spec
        for label, own in fields.items():
            inherited = (
                {"null_overwrite": spec.null_overwrite} if own.null_overwrite is None else {}
            )
            field = own.model_copy(update=inherited)
            with located(spec, key.name, "fields", label):
                special = self._handler_column(key, label, field)
                column = special or key.base.column(label)
                if column.generated == Generated.ALWAYS and label not in spec.key_fields:
                    raise StepError(f"the database computes {column.name}: it cannot be written.")
                lookup = self._lookup(key.base, column, field)
            wanted = [(column.name, column)]
            if lookup:
                wanted = [(f"{column.name}_{leaf.name}", leaf.column) for leaf in lookup.key.leaves]
            with located(spec, key.name, "fields", label):
                origins = self._origins(spec, label, field, len(wanted))
            inputs = [(*each, origin) for each, origin in zip(wanted, origins, strict=True)]
            yield Destination(label, field, column, lookup, inputs, special is not None)

    def former_key(self, key: BusinessKey) -> Iterator[Destination]:
        """The inputs that find a row by its earlier key, if the staging table has one."""
        if key.spec.former_key:
            field = key.spec.former_key.as_field
            with located(key.spec, key.name, FORMER_KEY):
                origins = self._origins(key.spec, FORMER_KEY, field, len(key.leaves))
            pairs = zip(key.leaves, origins, strict=True)
            inputs = [(f"DTUFormer_{leaf.name}", leaf.column, origin) for leaf, origin in pairs]
            column = replace(key.parts[0].column, name=FORMER_KEY)
            yield Destination(FORMER_KEY, field, column, None, inputs, is_extra=True)

    def feed_fields(self, key: BusinessKey) -> Iterator[Destination]:
        for name, field in key.spec.feed_fields.items():
            type_ = INTEGER if name == SEQUENCE else TEXT
            column = ColumnInfo(name, type_, self._database.types.sql_type(type_))
            inputs = [(name, column, self._origins(key.spec, name, field, 1)[0])]
            yield Destination(name, field, column, None, inputs, is_extra=True)

    def _origins(self, spec: Staging, label: str, field: StagingField, width: int) -> list[Origin]:
        if field.value is not None:
            return [Origin(constant=value) for value in field.value]
        if not spec.from_:
            return [Origin()] * width
        known = self._job.sources[spec.from_].fields
        own = [self._by_rule(rule, known) for rule in field.rule]
        for name in () if own else field.from_ or [label]:
            found = names.find(name, known) or name
            own.append(Origin(found, reads=(found,)))
        if field.maps_several(width):
            own = [replace(own[0], reads=tuple(name for each in own for name in each.reads))]
        return [
            replace(origin, xref=xref, default=default)
            for origin, xref, default in zip_longest(own, field.xref, field.default)
        ]

    def _by_rule(self, rule: SqlText, known: Iterable[str]) -> Origin:
        tokens = self._database.tokens(rule.for_dialect(self._database.dialect))
        code = [token for token in tokens if token.is_code]
        words = {
            lexer.unquote(token).casefold()
            for token, then in zip_longest(code, code[1:])
            if token.kind in ("word", "quoted") and not (then and then.text == "(")
        }
        if any(own.text == ")" and then.keyword == "OVER" for own, then in pairwise(code)):
            raise StepError("a rule sees one row at a time, so it cannot have OVER.")
        return Origin(rule=rule, reads=tuple(name for name in known if name.casefold() in words))

    def _handler_column(
        self, key: BusinessKey, label: str, field: StagingField
    ) -> ColumnInfo | None:
        traits, name = key.spec.traits, label.casefold()
        if field.unit_type is not None and traits.unit_names:
            texts = self._database.catalogue.table(self._job.org_table(traits.unit_names[0]))
            column = texts.column(column_name(self._job.organisation, *traits.unit_names))
            return replace(column, name=label)
        is_read = name in traits.own_fields or (traits.takes_any_field and name.startswith("dtu"))
        if not is_read or key.base.find(label):
            return None
        type_ = traits.own_fields.get(name, TEXT)
        return ColumnInfo(label, type_, self._database.types.sql_type(type_))
