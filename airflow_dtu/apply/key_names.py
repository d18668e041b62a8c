"""Tells the history what a table's columns mean to people: which hold IDs, and which stamps."""

from airflow_dtu import names
from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.definition.sql import PLACEHOLDER, STAMPS
from airflow_dtu.journal.history import KeyName
from airflow_dtu.staging.keys import BusinessKey
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.steps.context import StepContext


def _name(key: BusinessKey, id_: str) -> KeyName | None:
    """None where the ID is the key itself."""
    parts = {
        part.column.name: _name(part.lookup.key, part.lookup.target.name) if part.lookup else None
        for part in key.parts
    }
    language = (key.language.column.name, key.language.own) if key.language else None
    return None if parts == {id_: None} else KeyName(key.base.path, id_, parts, language)


def key_name_of(ctx: StepContext, table: TableInfo | None, id_: str) -> KeyName | None:
    """By the first of the job's keys for this table."""
    own = (key for key in layout_of(ctx).keys.values() if table and key.base.path == table.path)
    return next((_name(key, key.base.column(id_).name) for key in own), None)


def _writers_of(ctx: StepContext, base: TableInfo) -> list[StagingTable]:
    tables = layout_of(ctx).staging_tables.values()
    parts = (part for staging in tables for part in (staging, *staging.one_to_one))
    return [part for part in parts if part.base.path == base.path]


def key_names(ctx: StepContext, base: TableInfo) -> dict[str, KeyName]:
    """For the columns that the job looks up, or that refer to a table which it has a key for."""
    found: dict[str, KeyName | None] = {}
    for foreign in (each for each in base.foreign_keys if len(each.columns) == 1):
        parent = ctx.database.catalogue.find(foreign.parent)
        if parent and (referred := foreign.parent_columns or parent.primary_key):
            found[foreign.columns[0]] = key_name_of(ctx, parent, referred[0])
    for staging in _writers_of(ctx, base):
        for field in staging.fields:
            if field.lookup:
                found[field.name] = _name(field.lookup.key, field.lookup.target.name)
    return {column: name for column, name in found.items() if name}


def stamp_columns(ctx: StepContext, base: TableInfo) -> list[str]:
    """Those that the job fills with the run's time or number."""
    found = []
    for staging in _writers_of(ctx, base):
        found += [field.name for field in staging.fields if field.spec.is_stamp]
        marks = staging.spec.absent.set if staging.spec.absent else {}
        found += [n for n, v in marks.items() if STAMPS.intersection(PLACEHOLDER.findall(str(v)))]
    return [name for name in base.column_names if names.find(name, found)]
