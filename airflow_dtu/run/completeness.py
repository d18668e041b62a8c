"""See that a target's rows have been through each of their steps: once, and in order.

Single steps can run by `only`, and steps can be repeated, so the journal keeps the list by table.
"""

from collections import Counter

from airflow_dtu.definition.work_names import generated_tables
from airflow_dtu.errors import RefusedError
from airflow_dtu.mapping.generating import GeneratedSpec
from airflow_dtu.mapping.recheck import Recheck
from airflow_dtu.mapping.reports import Reporting
from airflow_dtu.mapping.tables import TargetTable
from airflow_dtu.mapping.target_steps import InsertIntoTarget
from airflow_dtu.plan.tree import Plan, Task
from airflow_dtu.steps.base import Tables
from airflow_dtu.steps.context import Run


def note_step(run: Run, task: Task, rows: int) -> None:
    """Note in the journal which tables of the datasets the step has emptied or changed."""
    if not run.job.datasets:
        return
    for table in _generated(run, task.step.resets(run)):
        run.work_log.forget_steps(table)
    spec = task.step.spec
    has_effect = bool(spec and (rows or spec.kind == "procedure"))
    for table in sorted(_changed(run, task)):
        run.work_log.record_step(table, task.id, has_effect=has_effect)


def _generated(run: Run, tables: Tables) -> set[str]:
    own = {name for at, name in tables if run.datasource(at) is run.database}
    return own.intersection(map(str.casefold, generated_tables(run.job)))


def _changed(run: Run, task: Task) -> set[str]:
    """A procedure outside the target may only read the tables that it names."""
    step = task.step
    is_elsewhere = run.datasource(step.reads_from) is not run.database and not step.writes()
    if isinstance(step, InsertIntoTarget) or is_elsewhere:
        return set()
    changes, target = step.changes(run), task.within("target")
    if all(name for _, name in changes):
        return _generated(run, changes)
    source = task.within("source")
    built = f"{target}_{source}" if source else target or ""
    return _generated(run, changes) & {built.casefold()}


def refuse_incomplete(plan: Plan, run: Run, task: Task, before: list[Task]) -> None:
    """`before` are the tasks whose results this one expects, from this run or an earlier one."""
    step = task.step
    if isinstance(step, InsertIntoTarget):
        _refuse_table(plan, run, step.table, before)
        return
    is_check = isinstance(step, Recheck | Reporting)
    own = (task.within("target") or "").casefold()
    read = step.names_read(run) - _generated(run, step.resets(run))
    read = read | {own} if is_check else read if task.follows_checks else read - {own}
    for name, spec in run.job.targets.items():
        if name.casefold() in read:
            loads = (each.step for each in before if isinstance(each.step, InsertIntoTarget))
            sources = [load.spec.source_name for load in loads if load.spec.target_name == name]
            TargetTable(run, name, spec).require(sources if run.only else [])
            _refuse_table(plan, run, name, before)


def _refuse_table(plan: Plan, run: Run, table: str, before: list[Task]) -> None:
    applied = run.work_log.steps(table)
    if applied is None:
        return
    times = Counter(step_id for step_id, _ in applied)
    if not run.only and len(times) == len(applied):
        return
    expected: list[Task] = []
    for task in reversed(before):
        if table.casefold() in _changed(run, task):
            expected.insert(0, task)
        if table.casefold() in _generated(run, task.step.resets(run)):
            if fault := _fault(plan, expected, applied):
                advice = "Run all its steps first" if run.only else f"Run again from {task.id}"
                raise RefusedError(f"{table} {fault}. {advice}.")
            return


def _fault(plan: Plan, expected: list[Task], applied: list[tuple[str, bool]]) -> str | None:
    last = {step_id: place for place, (step_id, _) in enumerate(applied)}
    latest: Task | None = None
    for task in expected:
        if task.id not in last:
            return f"has not been through {task.id}"
        effects = [has_effect for step_id, has_effect in applied if step_id == task.id]
        if any(effects[1:]) and not isinstance(task.step.spec, GeneratedSpec):
            return f"has been through {task.id} twice"
        if latest is None or last[task.id] > last[latest.id]:
            latest = task
        elif latest in plan.before(task):
            return f"has not been through {task.id} since {latest.id} ran again"
    return None
