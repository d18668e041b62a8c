"""A job's work tables, as the job and the real schema shape them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from airflow_dtu import names
from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.definition import work_names
from airflow_dtu.definition.staging import StagingField
from airflow_dtu.definition.types import TEXT, FieldType, Kind
from airflow_dtu.errors import StepError
from airflow_dtu.sources.records import Zoning
from airflow_dtu.staging.binding import Binding, Destination, located
from airflow_dtu.staging.keys import BusinessKey
from airflow_dtu.staging.model import (
    Origin,
    StagedField,
    StagedInput,
    StagingTable,
    WorkTable,
    flag_columns,
    numbering_columns,
)
from airflow_dtu.steps.context import StepContext

BoundTables = list[tuple[BusinessKey, list[Destination]]]
"""A staging table's own base table, then its 1:1 tables."""


_AS_TEXT = ColumnInfo("text", TEXT, "")
"""Stands for a rule or a map, which gets a field in its declared type."""


_STORAGE = "storage"


@dataclass(frozen=True)
class Storage:
    """Which copies of its rows a run does without. `staging/storage.py` chooses that in build."""

    lean: Sequence[str] = ()
    """The sources that have no untyped table."""
    direct: Sequence[str] = ()
    """Those of them whose good rows go straight into their staging tables."""

    @classmethod
    def noted(cls, ctx: StepContext) -> "Storage":
        """As the tables are now. Like them, the notes go by a source's name, whatever the job."""
        notes = {name: ctx.work_log.noted(_STORAGE, name) for name in ctx.job.sources}
        return cls(*([n for n in notes if notes[n].get(way)] for way in ("lean", "direct")))

    def note(self, ctx: StepContext) -> None:
        for name in ctx.job.sources:
            ways = {"lean": name in self.lean, "direct": name in self.direct}
            ctx.work_log.note(_STORAGE, name, ways)


class StagingLayout:
    """All work tables of a job, with their columns and types."""

    def __init__(self, ctx: StepContext, storage: Storage | None = None) -> None:
        self._job = ctx.job
        self._database = ctx.database
        binding = Binding(ctx)
        self.keys = binding.keys
        bound = {
            name: _tables(binding, name)
            for name, spec in self._job.staging.items()
            if spec.is_filled
        }
        self._fed = _columns_fed(bound)
        self.types = self._source_types()
        self.zonings = {
            source: {field: self._zoning(source, field) for field in types}
            for source, types in self.types.items()
        }
        self.staging_tables = {name: self._bind(tables) for name, tables in bound.items()}
        self.storage = storage or (Storage.noted(ctx) if ctx.run_id else Storage())
        self.typed = {name: self._typed(name) for name in self._job.sources}
        read = [name for name, spec in self._job.sources.items() if not spec.fill]
        self.untyped = {name: self._untyped(name) for name in read if name not in self.storage.lean}
        self.as_sent = {name: self._as_sent(name) for name in read if name in self.storage.lean}
        sources = self._job.sources.items()
        self.marks = {name: self._marks(name) for name, spec in sources if spec.has_marks}
        self.skipped = {name: self._skipped(name) for name, spec in sources if spec.compares_hashes}

    @property
    def flagged(self) -> list[WorkTable]:
        """The work tables that have garbage flags."""
        return [*self.typed.values(), *(staging.work for staging in self.staging_tables.values())]

    @property
    def work_tables(self) -> list[WorkTable]:
        others = self.untyped, self.as_sent, self.marks, self.skipped
        return [*(work for each in others for work in each.values()), *self.flagged]

    def loader_of(self, filler: str) -> str:
        """The step that has really loaded what this one fills, and that can load it again."""
        direct = ((name, each) for name in self.storage.direct for each in self.fed_by(name))
        return next((f"import_{name}" for name, s in direct if s.work.filler == filler), filler)

    def main_of(self, source: str) -> StagingTable | None:
        """The staging table that takes most of a source."""
        return max(self.fed_by(source), key=lambda each: len(each.staged_fields), default=None)

    def fed_by(self, source: str) -> list[StagingTable]:
        return [staging for staging in self.staging_tables.values() if staging.spec.from_ == source]

    def _source_types(self) -> dict[str, dict[str, FieldType]]:
        """A plain text field that feeds only columns of one other type is read as that type."""
        types: dict[str, dict[str, FieldType]] = {}
        for name, source in self._job.sources.items():
            types[name] = {field: spec.type for field, spec in source.fields.items()}
            for field, declared in types[name].items():
                wanted = set(map(self._database.types.reading_type, self._fed[name, field]))
                if declared == TEXT and not source.fill and len(wanted) == 1:
                    (types[name][field],) = wanted
        return types

    def _zoning(self, source: str, field: str) -> Zoning:
        """Without `zone`, a field that also feeds a column without one stays a local time."""
        spec, columns = self._job.sources[source], self._fed[source, field]
        zone, zoned = spec.zone_of(field), list(map(self._database.types.holds_instants, columns))
        is_time = self.types[source][field].kind == Kind.DATETIME and not spec.fill
        holds = is_time and any(zoned) and (all(zoned) or zone is not None)
        return Zoning(zone, spec.fields[field].ambiguous, holds, not all(zoned))

    def _shape(self, source: str, types: dict[str, FieldType]) -> dict[str, str]:
        """The columns for these fields of a source."""
        shape = {field: self._database.types.sql_type(type_) for field, type_ in types.items()}
        for field in (name for name in types if self.zonings[source][name].holds_instants):
            zoned = next(filter(self._database.types.holds_instants, self._fed[source, field]))
            shape[field] = self._database.types.sql_type(types[field], zoned)
        return shape

    def _bind(self, tables: BoundTables) -> StagingTable:
        (key, destinations), *others = tables
        own = [self._field(key, each) for each in destinations]
        taken, parts = {field.name.casefold() for field in own}, []
        for other, its in others:
            # Where two tables have a column of one name, the later one's takes its table's name.
            prefixes = [
                f"{other.base.name}_" if each.column.name.casefold() in taken else ""
                for each in its
            ]
            parts.append([self._field(other, *pair) for pair in zip(its, prefixes, strict=True)])
            taken |= {field.name.casefold() for field in parts[-1]}
        work = self._work_table(key, [*own, *(field for part in parts for field in part)])
        inputs = tuple(item for field in own if field.in_key for item in field.inputs)
        one_to_one = []
        for (other, _), fields in zip(others, parts, strict=True):
            (shared,) = other.parts
            link = StagedField(
                shared.column.name, shared.column, StagingField(), inputs, shared.lookup, True
            )
            one_to_one.append(StagingTable(other, (link, *fields), work))
        special = {each.label for each in destinations if each.is_extra}
        written = tuple(field for field in own if field.label not in special)
        extras = tuple(field for field in own if field.label in special)
        return StagingTable(key, written, work, extras, tuple(one_to_one))

    def _field(self, key: BusinessKey, destination: Destination, prefix: str = "") -> StagedField:
        label, spec = destination.label, destination.spec
        with located(key.spec, key.name, "fields", label):
            inputs = tuple(
                self._input(key.spec.from_, prefix + name, column, origin)
                for name, column, origin in destination.inputs
            )
        in_key = label in key.spec.key_fields
        return StagedField(
            label, destination.column, spec, inputs, destination.lookup, in_key, prefix
        )

    def _input(
        self, source: str | None, name: str, column: ColumnInfo, origin: Origin
    ) -> StagedInput:
        field = origin.source_field
        type_ = self.types[source][field] if source and field else None
        if origin.constant is not None or origin.xref:
            type_ = self._database.types.reading_type(column)
        staging_type = self._database.types.staging_type(type_, column)
        if staging_type is None:
            kind = column.type.kind
            wanted = "decimal(p,s)" if kind == Kind.DECIMAL else kind
            raise StepError(
                f"the source field {field} is {type_}, but the column {column.name} is "
                f"{column.sql_type}. Give {field} the type {wanted}."
            )
        return StagedInput(name, column, staging_type, origin)

    def _work_table(self, key: BusinessKey, fields: list[StagedField]) -> WorkTable:
        columns: list[tuple[str, FieldType, str]] = []
        for field in fields:
            if field.lookup:
                target = field.lookup.target
                columns.append(
                    (field.staged_name, target.type, self._database.types.sql_type_like(target))
                )
            columns += [
                (
                    item.name,
                    item.staging_type,
                    self._database.types.sql_type(item.staging_type, item.column),
                )
                for item in field.inputs
            ]
        if twice := names.repeated([*work_names.RESERVED, *(column[0] for column in columns)]):
            raise key.spec.error(f"staging {key.name}: two columns are named {twice}.")
        shape = {column: sql_type for column, _, sql_type in columns}
        return WorkTable(
            self._database,
            work_names.staging_table(key.name),
            {**shape, **numbering_columns(self._database), **flag_columns(self._database)},
            f"fill_{key.name}",
            {column: type_ for column, type_, _ in columns},
            work_names.ID,
            label=[(f.label, [item.name for item in f.inputs]) for f in fields if f.in_key],
        )

    def _typed(self, source: str) -> WorkTable:
        types, numbering = self.types[source], self._numbering(source)
        if self._job.sources[source].fill:
            # Wide enough to take what the SQL gives; the declared types are checked afterwards.
            types = {field: self._database.types.widened(type_) for field, type_ in types.items()}
            numbering = dict(numbering_columns(self._database))
        shape = self._shape(source, types) | {**numbering, **flag_columns(self._database)}
        is_direct = source in self.storage.direct
        name = (work_names.rejects_table if is_direct else work_names.typed_table)(source)
        label = [(field, [field]) for field in self._naming_fields(source)]
        return WorkTable(self._database, name, shape, f"import_{source}", types, label=label)

    def _naming_fields(self, source: str) -> list[str]:
        """Those that give the key of the source's main table, or else the first."""
        spec, main = self._job.sources[source], self.main_of(source)
        keys = [name for field in main.key_fields for name in field.reads] if main else []
        return [*dict.fromkeys(keys or next(iter(spec.unique_groups), [*spec.fields][:1]))]

    def _untyped(self, source: str) -> WorkTable:
        shape = dict.fromkeys(self.types[source], self._database.types.sql_type(TEXT))
        shape |= self._numbering(source)
        return WorkTable(
            self._database, work_names.untyped_table(source), shape, f"import_{source}"
        )

    def _as_sent(self, source: str) -> WorkTable:
        """DTURow is a block's first row."""
        types = self._database.types
        shape = self._numbering(source) | {
            work_names.LAST_ROW: types.bigint,
            "DTUBlock": types.sql_type(TEXT),
        }
        return WorkTable(
            self._database, work_names.as_sent_table(source), shape, f"import_{source}"
        )

    def _numbering(self, source: str) -> dict[str, str]:
        partition = (
            {work_names.PARTITION: self._database.types.integer}
            if self._job.sources[source].partitions
            else {}
        )
        return {work_names.ROW: self._database.types.row_key, **partition}

    def _marks(self, source: str) -> WorkTable:
        """Each loaded row's hash, or else the rank of its watermark and that watermark."""
        shape = self._numbering(source) | {
            "DTUMark": self._database.types.bigint,
            "DTUText": self._database.types.sql_type(TEXT),
        }
        return WorkTable(self._database, work_names.marks_table(source), shape, f"import_{source}")

    def _skipped(self, source: str) -> WorkTable:
        """The keys of the rows that are as last applied."""
        named = (f for m in self.fed_by(source) for f in (*m.key_fields, *m.parent_fields))
        keys = {name for field in named for name in field.reads}
        keys.update(*self._job.sources[source].unique_groups)
        types = {field: type_ for field, type_ in self.types[source].items() if field in keys}
        shape = self._shape(source, types)
        name = work_names.skipped_table(source)
        return WorkTable(
            self._database, name, shape | self._numbering(source), f"import_{source}", types
        )


def _columns_fed(bound: dict[str, BoundTables]) -> dict[tuple[Any, Any], list[ColumnInfo]]:
    """By source and field, the base columns that it is bound for."""
    fed: dict[tuple[Any, Any], list[ColumnInfo]] = defaultdict(list)
    for key, destinations in (table for tables in bound.values() for table in tables):
        for _, column, origin in (item for each in destinations for item in each.inputs):
            for field in origin.reads:
                fed[key.spec.from_, field].append(
                    _AS_TEXT if origin.rule or origin.xref else column
                )
    return fed


def _tables(binding: Binding, name: str) -> BoundTables:
    key = binding.keys[name]
    extras = *binding.former_key(key), *binding.feed_fields(key)
    tables = [(key, [*binding.destinations(key, key.spec.active_fields), *extras])]
    for other in binding.one_to_one(name):
        fields = {
            n: f for n, f in other.spec.active_fields.items() if n not in other.spec.key_fields
        }
        tables.append((other, list(binding.destinations(other, fields))))
    return tables


def layout_of(ctx: StepContext) -> StagingLayout:
    """Read from the catalogue once for each attempt at a step."""
    return ctx.cached(StagingLayout)


def providers(ctx: StepContext, key: BusinessKey) -> list[StagingTable]:
    """The staging tables whose rows a lookup by this key can find once they are applied."""
    return [each for each in layout_of(ctx).staging_tables.values() if each.key.has_form_of(key)]
