"""Tells the history what a table's columns mean to people: which hold IDs, and which stamps."""

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.database.expressions import numbered
from airflow_dtu.definition.sql import PLACEHOLDER, STAMPS
from airflow_dtu.definition.staging import NEW_IDS
from airflow_dtu.journal.history import KeyName
from airflow_dtu.staging.keys import BusinessKey
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.steps.context import StepContext


def _name(key: BusinessKey, id_: str) -> KeyName | None:
    """None where the ID is the key itself, or does not tell one row from another."""
    parts = {
        part.column.name: _name(part.lookup.key, part.lookup.target.name) if part.lookup else None
        for part in key.parts
    }
    language = (key.language.column.name, key.language.own) if key.language else None
    if parts == {id_: None} or (within := _within(key, id_)) is None:
        return None
    return KeyName(key.base.path, id_, parts, language, within)


def _within(key: BusinessKey, id_: str) -> dict[str, str] | None:
    """The other columns of the ID's unique key, if the job's scope leaves them one value each."""
    base, database = key.base, key.database
    uniques = [base.primary_key, *(each.columns for each in base.unique_keys if not each.where)]
    language = key.language.column.name if key.language else None
    rests = ([n for n in own if n not in (id_, language)] for own in uniques if id_ in own)
    if not (rest := min(rests, key=len, default=[])):
        return {}
    rows = key.rows()
    texts = [database.expressions.as_text(rows.c[name], base.column(name).type) for name in rest]
    found = database.rows(sa.select(*numbered(texts)).distinct().limit(2))
    return dict(zip(rest, found[0], strict=True)) if len(found) == 1 else None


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
    """Those that the job fills with the run's time or number, whatever a row's input is."""
    found = []
    for staging in _writers_of(ctx, base):
        found += [
            field.name
            for field in staging.fields
            if field.spec.may_vary and not field.reads
            if staging.spec.from_ or field.spec.value
        ]
        marks = staging.spec.absent.set if staging.spec.absent else {}
        found += [n for n, v in marks.items() if STAMPS.intersection(PLACEHOLDER.findall(str(v)))]
    return [name for name in base.column_names if names.find(name, found)]


def varying_columns(ctx: StepContext, base: TableInfo) -> list[str]:
    """Those whose rule, or any fill of the job, uses the run's number or makes random IDs."""
    fills = [source.fill for source in ctx.job.sources.values()]
    fills += [staging.fill for staging in ctx.job.staging.values()]
    by_fill = any(fill.mentions(word) for fill in fills if fill for word in ("RunID", *NEW_IDS))
    fields = (field for staging in _writers_of(ctx, base) for field in staging.fields)
    return list(dict.fromkeys(field.name for field in fields if by_fill or field.spec.may_vary))


def copied_columns(ctx: StepContext, base: TableInfo) -> list[str]:
    """Those that take a field of a file as it is."""
    return [
        field.name
        for staging in _writers_of(ctx, base)
        if staging.spec.from_ and ctx.job.sources[staging.spec.from_].file
        for field in staging.fields
        if field.reads and not (field.lookup or field.is_computed)
    ]
