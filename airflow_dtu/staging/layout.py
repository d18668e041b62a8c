"""Bind a job's sources and staging tables to the real schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from airflow_dtu import names
from airflow_dtu.database.catalogue import ColumnInfo, Generated, TableInfo
from airflow_dtu.definition import work_names
from airflow_dtu.definition.staging import StagingField
from airflow_dtu.definition.types import TEXT, FieldType, Kind
from airflow_dtu.errors import StepError
from airflow_dtu.staging.keys import Key, KeyPart, Lookup
from airflow_dtu.staging.mapping import Field, Input, Mapping
from airflow_dtu.staging.work_table import WorkTable, flag_columns, numbering_columns
from airflow_dtu.steps.context import Run


class Layout:
    def __init__(self, run: Run) -> None:
        self._job = run.job
        self._database = run.database
        self._values = run.database.values
        self._scopes = {
            name: run.database.condition(
                spec.scope.for_dialect(run.database.dialect), run.resolver(run.database)
            )
            for name, spec in run.job.staging.items()
            if spec.scope
        }
        self.keys: dict[str, Key] = {}
        for name in self._job.staging:
            self._key(name)
        filled = [name for name, spec in self._job.staging.items() if spec.is_filled]
        self.types = self._source_types(filled)
        self.mappings = {name: self._mapping(name) for name in filled}
        self.typed = {name: self._typed(name) for name in self._job.sources}
        self.untyped = {
            name: self._untyped(name) for name, spec in self._job.sources.items() if not spec.fill
        }

    @property
    def flagged(self) -> list[WorkTable]:
        """The work tables that have garbage flags."""
        return [*self.typed.values(), *(mapping.work for mapping in self.mappings.values())]

    @property
    def work_tables(self) -> list[WorkTable]:
        return [*self.untyped.values(), *self.flagged]

    @contextmanager
    def _at(self, staging: str, *path: str) -> Iterator[None]:
        try:
            yield
        except StepError as error:
            raise self._job.staging[staging].error(f"staging {staging}: {error}", *path) from None

    def _key(self, name: str) -> Key:
        if name not in self.keys:
            spec = self._job.staging[name]
            with self._at(name, "table"):
                base = self._database.catalogue.table(spec.table)
            parts = []
            for field, field_spec in spec.key_fields.items():
                with self._at(name, "key"):
                    column = base.column(field)
                    parts.append(KeyPart(column, self._lookup(base, column, field_spec)))
            scope = self._scopes.get(name)
            self.keys[name] = Key(self._database, name, spec, base, tuple(parts), scope)
        return self.keys[name]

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
        if not referred and len(key.base.primary_key) != 1:
            raise StepError(
                f"{column.name} looks up {key.base.name}, which needs a primary key of one "
                "column, or a foreign key that refers to it."
            )
        return Lookup(key, key.base.column((referred or key.base.primary_key)[0]))

    def _destinations(
        self, staging: str
    ) -> Iterator[tuple[str, ColumnInfo, Lookup | None, list[tuple[str, ColumnInfo, Any]]]]:
        """For each field, the name, base column and source field of each of its inputs."""
        spec, base = self._job.staging[staging], self.keys[staging].base
        for field, field_spec in spec.active_fields.items():
            with self._at(staging, "fields", field):
                column = base.column(field)
                lookup = self._lookup(base, column, field_spec)
            wanted = [(column.name, column)]
            if lookup:
                wanted = [(f"{column.name}_{leaf.name}", leaf.column) for leaf in lookup.key.leaves]
            origins: list[str | None] = [None] * len(wanted)
            if spec.from_ and field_spec.value is None:
                known = self._job.sources[spec.from_].fields
                origins = [names.find(name, known) for name in field_spec.from_ or [field]]
            yield field, column, lookup, [(*w, o) for w, o in zip(wanted, origins, strict=True)]

    def _source_types(self, filled: list[str]) -> dict[str, dict[str, FieldType]]:
        """A plain text field that feeds only columns of one other type is read as that type."""
        wanted: dict[tuple[Any, str], set[FieldType]] = {}
        for name in filled:
            for *_, inputs in self._destinations(name):
                for _, column, origin in inputs:
                    reading = self._values.reading_type(column)
                    wanted.setdefault((self._job.staging[name].from_, origin), set()).add(reading)
        types: dict[str, dict[str, FieldType]] = {}
        for name, source in self._job.sources.items():
            types[name] = {field: spec.type for field, spec in source.fields.items()}
            for field, declared in types[name].items():
                if declared == TEXT and not source.fill and len(wanted.get((name, field), ())) == 1:
                    (types[name][field],) = wanted[name, field]
        return types

    def _mapping(self, name: str) -> Mapping:
        spec, fields = self._job.staging[name], []
        for field, column, lookup, destinations in self._destinations(name):
            field_spec, in_key = spec.active_fields[field], field in spec.key_fields
            constants: list[Any] = [None] * len(destinations)
            constants = field_spec.value or constants
            with self._at(name, "fields", field):
                if column.generated == Generated.ALWAYS and not in_key:
                    raise StepError(f"the database computes {column.name}: it cannot be written.")
                inputs = tuple(
                    self._input(spec.from_, *destination, constant)
                    for destination, constant in zip(destinations, constants, strict=True)
                )
            fields.append(Field(field, column, field_spec, inputs, lookup, in_key))
        return Mapping(self.keys[name], tuple(fields), self._staging_table(name, fields))

    def _input(
        self, source: str | None, name: str, column: ColumnInfo, origin: str | None, constant: Any
    ) -> Input:
        type_ = self.types[source][origin] if source and origin else None
        if constant is not None:
            type_ = self._values.reading_type(column)
        carrier = self._values.carrier(type_, column)
        if carrier is None:
            kind = column.type.kind
            wanted = '"decimal(p,s)"' if kind == Kind.DECIMAL else kind
            raise StepError(
                f"the source field {origin} is {type_}, but the column {column.name} is "
                f"{column.sql_type}. Give {origin} the type {wanted}."
            )
        return Input(name, column, carrier, origin, constant)

    def _staging_table(self, name: str, fields: list[Field]) -> WorkTable:
        columns: list[tuple[str, FieldType, str]] = []
        for field in fields:
            if field.lookup:
                target = field.lookup.target
                columns.append((field.name, target.type, self._values.spell_like(target)))
            columns += [
                (item.name, item.carrier, self._values.spell(item.carrier, item.column))
                for item in field.inputs
            ]
        if twice := names.repeated([*work_names.RESERVED, *(column[0] for column in columns)]):
            raise self._job.staging[name].error(f"staging {name}: two columns are named {twice}.")
        shape = {column: spelling for column, _, spelling in columns}
        return WorkTable(
            self._database,
            work_names.staging_table(name),
            {**shape, **numbering_columns(self._database), **flag_columns(self._database)},
            f"fill_{name}",
            {column: type_ for column, type_, _ in columns},
            work_names.ID,
        )

    def _typed(self, source: str) -> WorkTable:
        types, numbering = self.types[source], {work_names.ROW: self._database.tables.row_key}
        if self._job.sources[source].fill:
            # Wide enough to take what the SQL gives; the declared types are checked afterwards.
            types = {field: self._values.widened(type_) for field, type_ in types.items()}
            numbering = dict(numbering_columns(self._database))
        shape = {field: self._values.spell(type_) for field, type_ in types.items()}
        shape |= {**numbering, **flag_columns(self._database)}
        name = work_names.typed_table(source)
        return WorkTable(self._database, name, shape, f"import_{source}", types)

    def _untyped(self, source: str) -> WorkTable:
        shape = dict.fromkeys(self.types[source], self._values.spell(TEXT))
        shape[work_names.ROW] = self._database.tables.row_key
        return WorkTable(
            self._database, work_names.untyped_table(source), shape, f"import_{source}"
        )


_LAYOUTS: WeakKeyDictionary[Run, Layout] = WeakKeyDictionary()


def layout_of(run: Run) -> Layout:
    """Read from the catalogue once for each attempt at a step."""
    if run not in _LAYOUTS:
        _LAYOUTS[run] = Layout(run)
    return _LAYOUTS[run]
