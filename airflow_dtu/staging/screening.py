"""What rejects a staged row before it is compared with the base table."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from airflow_dtu.database.values import Expression, any_of, flag, number
from airflow_dtu.staging.duplicates import has_repeats, ranked, reject_duplicates
from airflow_dtu.staging.flags import Fault, Flags
from airflow_dtu.staging.keys import Key
from airflow_dtu.staging.mapping import Field, Mapping, labels
from airflow_dtu.steps.context import Run


def misfits(run: Run, mapping: Mapping, field: Field) -> Iterator[Fault]:
    for item in field.inputs:
        value = mapping.work.table.c[item.name]
        for condition, reason in run.database.values.misfits(value, item.carrier, item.column):
            yield Fault(condition, reason, field.label, mapping.work.shown([item.name]))


def _own_faults(run: Run, mapping: Mapping) -> Iterator[Fault]:
    values, work = run.database.values, mapping.work
    empty = {}
    for field in mapping.staged_fields:
        inputs = [(work.table.c[item.name], item) for item in field.inputs]
        if field.in_key:
            empty[field.label] = sa.and_(*(values.is_empty(v, item.carrier) for v, item in inputs))
            if not mapping.key.may_be_empty(field.column):
                yield Fault(empty[field.label], "is part of the key but empty", field.label)
        for value, item in inputs if mapping.spec.fill else ():
            for condition, reason in values.malformed(value, item.carrier):
                yield Fault(condition, reason, field.label, work.shown([item.name]))
        if not field.lookup:
            yield from misfits(run, mapping, field)
    if all(mapping.key.may_be_empty(field.column) for field in mapping.key_fields):
        yield Fault(sa.and_(*empty.values()), "the whole key is empty", ", ".join(empty))


def screen(run: Run, mapping: Mapping) -> sa.Table | None:
    """Reject rows on their own merits. Gives the ids of rows that `merge` has collapsed."""
    Flags(run, mapping.work).reject_any(_own_faults(run, mapping))
    fields = mapping.key_fields
    key = mapping.key.comparable(mapping.staged(*fields))
    if mapping.spec.duplicates == "merge":
        return _merge(run, mapping, key)
    columns = [item.name for field in fields for item in field.inputs]
    policy, is_plain = mapping.spec.duplicates, mapping.has_plain_key
    reject_duplicates(run, mapping.work, key, columns, labels(fields), policy, is_plain=is_plain)
    return None


def _merge(run: Run, mapping: Mapping, key: list[Expression]) -> sa.Table | None:
    work, database = mapping.work, run.database
    if not has_repeats(run, work.table, key, work.is_good):
        return None
    twins = ranked(work.table, key, work.order, work.id, work.row, work.is_good)
    first = work.table.alias()
    differing = any_of(
        [
            database.values.differs(work.table.c[item.name], first.c[item.name], item.column)
            for field in mapping.staged_fields
            if not field.in_key
            for item in field.inputs
        ]
    )
    shape = {"Twin": database.tables.row_key, "Leader": "bigint", "Differs": "smallint"}
    followers = database.tables.scratch(shape)
    pairs = work.table.join(twins, twins.c.id == work.id).join(
        first, first.c[work.id_column] == twins.c.first_id
    )
    rows = sa.select(work.id, twins.c.first_id, flag(differing)).select_from(pairs)
    database.write(sa.insert(followers).from_select(list(shape), rows.where(twins.c.place > 1)))
    database.tables.analyze(followers)
    torn = sa.select(followers.c.Leader).where(followers.c.Differs == number(1))
    leader = sa.func.coalesce(followers.c.Leader, work.id)
    conflict = Fault(
        leader.in_(torn.correlate(None)),
        "occurs more than once, with different values",
        labels(mapping.key_fields),
        mapping.shown(*mapping.key_fields),
        rows=work.table.outerjoin(followers, followers.c.Twin == work.id),
    )
    Flags(run, work).record([conflict])
    return followers


def leads(mapping: Mapping, followers: sa.Table | None) -> list[Expression]:
    """The conditions that leave the collapsed rows out."""
    return [] if followers is None else [~sa.exists().where(followers.c.Twin == mapping.work.id)]


def reject_followers(run: Run, mapping: Mapping, followers: sa.Table) -> None:
    """A collapsed row shares the fate of the first with its key."""
    work, flags = mapping.work, Flags(run, mapping.work)
    first = work.table.alias()
    pairs = work.table.join(followers, followers.c.Twin == work.id).join(
        first, first.c[work.id_column] == followers.c.Leader
    )
    reason = "is the same as a rejected row"
    message = run.database.values.concat(f"{reason}: see ", flags.place(first.c.DTURow))
    fields = mapping.key_fields
    condition = first.c.DTUIsGarbage != number(0)
    flags.record([Fault(condition, reason, labels(fields), mapping.shown(*fields), message, pairs)])


def reject_unresolved(
    run: Run, mapping: Mapping, fields: Sequence[Field], *among: Expression
) -> None:
    """For a handler's rows that take no pass: these lookups must find exactly one row."""
    flags = Flags(run, mapping.work)
    flags.record(ambiguities(mapping, fields, own_key=False))
    for field in fields:
        assert field.lookup
        rows, found = field.lookup.join(mapping.work.table, mapping.staged(field))
        missing = sa.and_(mapping.is_given(field), found.is_(None), *among)
        reason = f"is not found in {field.lookup.key.base.name}"
        flags.record([Fault(missing, reason, field.label, mapping.shown(field), rows=rows)])


def ambiguities(
    mapping: Mapping, fields: Sequence[Field], *, own_key: bool = True
) -> Iterator[Fault]:
    """A key or a lookup that finds several base rows."""

    def fault(key: Key, *given: Field) -> Fault:
        repeated = key.repeated(fallback=key is not mapping.key or not given[0].in_key)
        rows = mapping.work.table.join(repeated, key.finds(repeated, mapping.staged(*given)))
        reason = f"matches more than one row of {key.base.name}"
        return Fault(
            mapping.is_given(*given), reason, labels(given), mapping.shown(*given), rows=rows
        )

    if own_key and not mapping.key.is_unique:
        yield fault(mapping.key, *mapping.key_fields)
    for field in fields:
        if field.lookup and not field.lookup.key.is_unique:
            yield fault(field.lookup.key, field)
