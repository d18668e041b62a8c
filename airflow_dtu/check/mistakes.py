"""Mistakes that leave a run green and its data wrong, for `dtu check`."""

from collections.abc import Iterator
from glob import has_magic

import sqlalchemy as sa

from airflow_dtu.apply.step import applied_by
from airflow_dtu.plan.tree import Plan
from airflow_dtu.staging.keys import BusinessKey
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.steps.context import StepContext


def non_unique_keys(plan: Plan, ctx: StepContext) -> Iterator[str]:
    for name, key in layout_of(ctx).keys.items():
        if key.is_unique or key.spec.traits.repeats_keys:
            continue
        if problem := _repeats(ctx, key) or _is_part_of_index(key):
            columns = ", ".join(part.column.name for part in key.parts)
            message = f"staging {name}: the key {columns} is not unique in {key.base.name}"
            yield str(key.spec.error(f"{message}: {problem}", "key"))


def _repeats(ctx: StepContext, key: BusinessKey) -> str | None:
    repeated = key.repeated(fallback=False)
    is_given = sa.or_(*(leaf.is_not(None) for leaf in repeated.c))
    if not (count := ctx.database.count(repeated, is_given)):
        return None
    (first,) = ctx.database.rows(sa.select(repeated).where(is_given).order_by(*repeated.c).limit(1))
    shown = ", ".join("" if value is None else str(value)[:40] for value in first)
    return (
        f'{count:,} value(s) find several rows, first "{shown}". Add a column to `key`, set '
        "`scope`, or remove the duplicates."
    )


def _is_part_of_index(key: BusinessKey) -> str | None:
    """No two rows share the key yet, but the schema expects that they will."""
    own = {part.column.name for part in key.parts}
    own |= {key.language.column.name} if key.language else set()
    indexes = [unique.columns for unique in key.base.unique_keys]
    if key.scope is not None or key.spec.handler or any(set(each) <= own for each in indexes):
        return None
    for columns in indexes:
        if own < set(columns):
            rest = ", ".join(name for name in columns if name not in own)
            return f"its unique index also has {rest}. Add that to `key`, or set `scope`."
    return None


def unguarded_keys(plan: Plan, ctx: StepContext) -> Iterator[str]:
    """The keys that runs add, and that no unique index keeps the application from adding too."""
    added: dict[str, BusinessKey] = {}
    for staging in _applied(plan, ctx):
        if staging.spec.mode != "update" and not staging.spec.handler:
            added[staging.name] = staging.key
        lookups = (f.lookup for f in staging.staged_fields if f.lookup and f.spec.auto_add)
        added |= {lookup.key.name: lookup.key for lookup in lookups}
    for name, key in added.items():
        own = {*key.column_names, *key.base.columns_in(ctx.text_of(key.spec.scope))}
        is_guarded = any(set(unique.columns) <= own for unique in key.base.unique_keys)
        if not (is_guarded or key.base.is_view or _repeats(ctx, key) or _is_part_of_index(key)):
            message = (
                f"staging {name}: {key.base.name} has no unique index on "
                f"{', '.join(key.column_names)}. Runs never add a key twice, but the application "
                "still could. Add such an index."
            )
            yield str(key.spec.error(message, "key"))


def undecided_deltas(plan: Plan, ctx: StepContext) -> Iterator[str]:
    """Files that pile up between runs are read as one input, in which a key may come twice."""
    for staging in _applied(plan, ctx):
        source = ctx.job.sources.get(staging.spec.from_ or "")
        if (
            not (source and source.archive and source.files == "all")
            or staging.spec.duplicates
            or staging.spec.operation
        ):
            continue
        if len(source.file) > 1 or has_magic(source.file[0].path):
            message = (
                f"staging {staging.name}: source {staging.spec.from_} reads all files that have "
                "arrived, and a key that differs between them is rejected. Set `duplicates: last` "
                "if the later file wins, or `duplicates: merge` if not."
            )
            yield str(staging.spec.error(message, "from"))


def _applied(plan: Plan, ctx: StepContext) -> list[StagingTable]:
    return applied_by(ctx, (step for task in plan.tasks.values() for step in task.leaves(ctx)))


def late_lookups(plan: Plan, ctx: StepContext) -> Iterator[str]:
    applies = {task: applied_by(ctx, task.leaves(ctx)) for task in plan.tasks.values()}
    for task, staging_tables in applies.items():
        in_time = {m.base.path for each in (*plan.before(task), task) for m in applies[each]}
        late = {m.base.path: other for other in reversed(applies) for m in applies[other]}
        for staging in staging_tables:
            for field in staging.staged_fields:
                if not field.lookup or field.spec.auto_add:
                    continue
                target = field.lookup.key.base
                if target.path in late and target.path not in in_time:
                    message = (
                        f"staging {staging.name}: {field.label} looks up {target.name}, which is "
                        f"applied only in {late[target.path].id}, so {task.id} misses its new "
                        f"rows. Apply {target.name} earlier, or in the same transaction."
                    )
                    yield str(staging.spec.error(message, "fields", field.label))
