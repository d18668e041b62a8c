"""A job that was edited while its run was failed or paused: which journal row is which step."""

from airflow_dtu.errors import RefusedError
from airflow_dtu.journal.steps import State, StepLog
from airflow_dtu.plan.tree import Plan


def reconcile(plan: Plan, steps: StepLog) -> None:
    """The ids of unnamed SQL steps follow their text, so an edit can move them."""
    rows = steps.read()
    gone = {step_id: row for step_id, row in rows.items() if not plan.knows(step_id)}
    if not gone:
        return
    new = {
        t.step.fingerprint: t.id
        for t in plan.tasks.values()
        if t.id not in rows and t.step.definition
    }
    for step_id, row in gone.items():
        if row.State == State.COMPLETE and row.Fingerprint in new:
            steps.rename(step_id, new.pop(row.Fingerprint))
    if not any(row.State == State.FAILED for row in gone.values()):
        return
    for task in plan.tasks.values():
        own, spec = rows.get(task.id), task.step.spec
        is_unnamed = spec is not None and spec.kind == "sql" and not spec.name
        is_done = own is not None and own.State == State.COMPLETE
        if own and is_unnamed and is_done and own.Fingerprint != task.step.fingerprint:
            raise RefusedError(
                f"{task.id} has the id of a completed step, but other SQL. If it is the step that "
                "failed, give it a `name`. If it has run, put its SQL back until the run is over."
            )
