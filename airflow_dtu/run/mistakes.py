"""Mistakes that leave a run green and its data wrong, for `dtu check`."""

from collections.abc import Iterator

import sqlalchemy as sa

from airflow_dtu.definition.steps import ApplySpec
from airflow_dtu.plan.tree import Plan, Task
from airflow_dtu.staging.keys import Key
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.mapping import Mapping
from airflow_dtu.staging.transaction import Transaction
from airflow_dtu.steps.context import Run


def repeated_keys(plan: Plan, run: Run) -> Iterator[str]:
    for name, key in layout_of(run).keys.items():
        # These handlers keep several rows for a key, or may.
        if key.is_unique or key.spec.handler == "units" or key.spec.has_own_handler:
            continue
        if problem := _repeats(run, key) or _is_part_of_index(key):
            columns = ", ".join(part.column.name for part in key.parts)
            message = f"staging {name}: the key {columns} is not unique in {key.base.name}"
            yield str(key.spec.error(f"{message}: {problem}", "key"))


def _repeats(run: Run, key: Key) -> str | None:
    repeated = key.repeated(fallback=False)
    is_given = sa.or_(*(leaf.is_not(None) for leaf in repeated.c))
    if not (count := run.database.count(repeated, is_given)):
        return None
    (first,) = run.database.rows(sa.select(repeated).where(is_given).order_by(*repeated.c).limit(1))
    shown = ", ".join("" if value is None else str(value)[:40] for value in first)
    return (
        f'{count:,} value(s) find several rows, first "{shown}". Add a column to `key`, set '
        "`scope`, or remove the duplicates."
    )


def _is_part_of_index(key: Key) -> str | None:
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


def late_lookups(plan: Plan, run: Run) -> Iterator[str]:
    applies = {task: applied_by(task, run) for task in plan.tasks.values()}
    for task, mappings in applies.items():
        in_time = {m.base.path for each in (*plan.before(task), task) for m in applies[each]}
        late = {m.base.path: other for other in reversed(applies) for m in applies[other]}
        for mapping in mappings:
            for field in mapping.staged_fields:
                if not field.lookup or field.spec.auto_add:
                    continue
                target = field.lookup.key.base
                if target.path in late and target.path not in in_time:
                    message = (
                        f"staging {mapping.name}: {field.label} looks up {target.name}, which is "
                        f"applied only in {late[target.path].id}, so {task.id} misses its new "
                        f"rows. Apply {target.name} earlier, or in the same transaction."
                    )
                    yield str(mapping.spec.error(message, "fields", field.label))


def applied_by(task: Task, run: Run) -> list[Mapping]:
    milestone = run.settings.milestone
    if not isinstance(task.step, Transaction) or not task.applies(milestone):
        return []
    parts = [part for part in task.step.parts if isinstance(part, ApplySpec)]
    return [layout_of(run).mappings[part.apply] for part in parts if part.applies(milestone)]
