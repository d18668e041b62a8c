"""Work out from which step a run must be repeated, for a step to find its tables as it did."""

from collections.abc import Collection

from airflow_dtu.mapping.generating import GeneratedSpec
from airflow_dtu.plan.tree import Plan, Task
from airflow_dtu.rules.views import JobViews
from airflow_dtu.staging.transaction import Transaction
from airflow_dtu.steps.base import Step, Tables
from airflow_dtu.steps.context import Run

_USERS_SQL = ("sql", "procedure", "update_rule", "insert_rule", "delete_rule")
Table = tuple[str | None, str]


class Repetition:
    def __init__(self, plan: Plan, run: Run, done: list[Task]) -> None:
        """`done` are the tasks that have run, in order."""
        self._places, self._run, self._done = plan.places, run, done

    def earliest(self, tasks: Collection[Task | None]) -> Task:
        return min(filter(None, tasks), key=lambda task: self._places[task.id])

    def _has(self, tables: Tables, table: Table) -> bool:
        at, name = table
        return any(
            n == name and self._run.datasource(a) is self._run.datasource(at) for a, n in tables
        )

    def resetter(self, table: Table, place: int) -> Task | None:
        """The last step, up to a place, that has emptied the table."""
        earlier = (task for task in reversed(self._done) if self._places[task.id] <= place)
        return next((t for t in earlier if self._has(t.step.resets(self._run), table)), None)

    def widen(self, start: Task, edited: Collection[Task] = ()) -> tuple[Task, list[str]]:
        """The step to start at instead, with a sentence for each thing that it cannot put right."""
        run, twice, cautions = self._run, list[str](), list[str]()
        emptiers: dict[Table, Task] = {}
        for task in reversed(self._done):
            place = self._places[task.id]
            if place < self._places[start.id]:
                break
            resetters = [self.resetter(table, place) for table in task.step.changes(run)]
            start = self.earliest([start, *resetters])
            if None in resetters and self._is_users_sql(task.step):
                twice.insert(0, task.id)
            elif None in resetters and task in edited and task.step.writes():
                cautions.append(f"What {task.id} has written to {task.step.writes()[0][1]} stays.")
            for table in self._lost(task, emptiers):
                if maker := self.resetter(table, place) or self._first_writer(table, place):
                    start = self.earliest([start, maker])
                elif not self._has(task.step.changes(run), table):
                    cautions.append(f"{task.id} reads what {emptiers[table].id} has emptied since.")
            emptiers |= dict.fromkeys(task.step.resets(run), task)
        if twice:
            cautions.insert(0, f"This SQL would then run a second time: {', '.join(twice)}.")
        return start, cautions

    def _lost(self, task: Task, emptied: Collection[Table]) -> list[Table]:
        """Those of the emptied tables that a task reads."""
        run, step = self._run, task.step
        read = step.names_used(run) if emptied else set()
        if read and run.datasource(step.reads_from) is run.database:
            read = JobViews.of(run).reach(run.database, read)
        tables = {(step.reads_from, name) for name in read} - step.resets(run)
        return [table for table in sorted(emptied, key=str) if self._has(tables, table)]

    def _first_writer(self, table: Table, place: int) -> Task | None:
        earlier = (task for task in self._done if self._places[task.id] < place)
        return next((t for t in earlier if self._has(t.step.changes(self._run), table)), None)

    def _is_users_sql(self, step: Step) -> bool:
        if isinstance(step, Transaction):
            return any(self._is_users_sql(p) for p in step.active(self._run) if isinstance(p, Step))
        is_own = isinstance(step.spec, GeneratedSpec) or step.is_repeatable(self._run)
        return bool(step.spec and step.spec.kind in _USERS_SQL) and not is_own
