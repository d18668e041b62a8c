"""The guard of a run that is given files: no step may take them for the whole input."""

from collections.abc import Iterator

from airflow_dtu.apply.step import Apply
from airflow_dtu.errors import JobError
from airflow_dtu.plan.tree import Task
from airflow_dtu.steps.context import StepContext


def refuse_unprepared(ctx: StepContext, tasks: list[Task]) -> None:
    """Raise if one of the tasks may write outside the work tables, and has not said that it may."""
    if ctx.is_partial and (found := [name for task in tasks for name in _unprepared(ctx, task)]):
        raise JobError(
            f"the input is partial, and {', '.join(found)} may write outside the work tables as if "
            "it were whole. Give each `on_partial: skip` or `on_partial: run`, or use "
            "{{PartialInput}} in its SQL."
        )


def _unprepared(ctx: StepContext, task: Task) -> Iterator[str]:
    if task.applies(ctx.settings.milestone) and not task.setting("on_partial"):
        for step in task.step.leaves(ctx):
            if step.mistakes_partial_input(ctx):
                yield f"the handler of staging {step.name}" if isinstance(step, Apply) else step.id
