"""Where the values of one record came from."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database.values import Expression
from airflow_dtu.definition.types import TEXT, Kind
from airflow_dtu.errors import JobError, RefusedError, nearest
from airflow_dtu.journal.changes import read_change_sets, same_row
from airflow_dtu.journal.runs import RunRow
from airflow_dtu.journal.schema import LOG
from airflow_dtu.report.changes import Change, FieldChanges
from airflow_dtu.staging.keys import Leaf
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.mapping import Mapping
from airflow_dtu.steps.context import Run


def trace(run: Run, staging: str, key: Sequence[str]) -> Iterator[tuple[RunRow, Change]]:
    """Every recorded change of the record, by any job, the oldest first."""
    mappings = layout_of(run).mappings
    if not (name := names.find(staging, list(mappings))):
        raise JobError(f'the job has no staging table "{staging}".{nearest(staging, mappings)}')
    mapping = mappings[name]
    record, identity = _find(run, mapping, key), [column.name for column in mapping.identity]
    parts = [mapping.base.path]
    parts += [run.database.catalogue.table(table).path for table in mapping.spec.one_to_one]
    for change in read_change_sets(run.journal) if run.journal.version() else ():
        if tuple(change.layout.path) not in parts or len(change.layout.identity) != len(identity):
            continue
        changes, log = FieldChanges(run.journal, change), run.journal.first(LOG, RunID=change.run)
        keys = _in_order(changes.images.keys, change.layout.identity, identity)
        same = same_row(run.database.values, keys, list(record.c), mapping.identity)
        assert log
        for found in list(changes.read(sa.exists().where(same).correlate_except(record))):
            yield log, found


def _in_order(
    keys: list[Expression], own: Sequence[str], wanted: Sequence[str]
) -> list[Expression]:
    """A 1:1 table may list the shared key in another order, or under other names."""
    return [keys[own.index(name)] for name in wanted] if set(own) == set(wanted) else keys


def _find(run: Run, mapping: Mapping, given: Sequence[str]) -> sa.Subquery:
    key = mapping.key
    if len(given) != len(key.leaves):
        wanted = ", ".join(leaf.name for leaf in key.leaves)
        raise JobError(f"the key of {mapping.name} has {len(key.leaves)} value(s): {wanted}.")
    known = key.spelt_out(also=mapping.identity)
    equal = [
        _equals(run, stored, leaf, text)
        for stored, leaf, text in zip(key.leaves_of(known), key.leaves, given, strict=True)
    ]
    record = sa.select(*(known.c[c.name] for c in mapping.identity)).where(*equal).subquery()
    if not run.database.count(record):
        raise RefusedError(f"{mapping.base.name} has no row with the key {', '.join(given)}.")
    return record


def _equals(run: Run, stored: Expression, leaf: Leaf, text: str) -> Expression:
    values, column = run.database.values, leaf.column
    if not text:
        return stored.is_(None)
    given = values.constant(text, TEXT)
    if column.type.kind == Kind.TEXT:
        return stored == values.key(values.stored(given, TEXT, column), column, leaf.match)
    return values.as_text(stored, column.type) == given
