"""Which of a plan's tasks a run performs."""

from functools import cached_property

from airflow_dtu.definition.datasets.relations import family_of, is_finished_as_one
from airflow_dtu.extract.partitions import Split
from airflow_dtu.mapping.generating import GeneratedGroup
from airflow_dtu.mapping.reports import ReportStep
from airflow_dtu.mapping.target_steps import InsertIntoTarget
from airflow_dtu.plan.tree import BUILD, Group, Plan, Task
from airflow_dtu.rules.snapshot_partitions import PrepareParts, SnapshotPart
from airflow_dtu.staging.user_sql import tables_read
from airflow_dtu.steps.context import StepContext


class Selection:
    """Decides which tasks a run performs, by its milestone, its `only` and its files."""

    def __init__(self, plan: Plan, ctx: StepContext) -> None:
        self._plan, self._ctx = plan, ctx

    def reason_to_skip(self, task: Task) -> str | None:
        ctx, milestone = self._ctx, self._ctx.settings.milestone
        if not task.applies(milestone):
            inactive = not any(task.applies(name) for name in self._plan.job.milestone_names)
            return "not active" if inactive else f"not for milestone {milestone}"
        if ctx.is_partial and task.setting("on_partial") == "skip":
            return "the input is partial"
        return f"only {ctx.request.only} runs" if self.leaves_out(task) else None

    def leaves_out(self, task: Task) -> bool:
        """Whether `only` does, so that later steps find what an earlier run made of the task."""
        is_optional = task.id != BUILD and task not in self._plan.closing and not task.part_of
        return bool(self._ctx.request.only) and is_optional and not self._is_selected(task)

    def is_to_come(self, task: Task, step_id: str) -> bool:
        """Whether the run performs a step after this task."""
        other = self._plan.tasks.get(step_id)
        return bool(other and other in self._plan.after(task) and not self.reason_to_skip(other))

    def _is_selected(self, task: Task) -> bool:
        step = task.step
        may_be_needed = (
            step.fills
            or step.only_validates
            or isinstance(step, Split | SnapshotPart | PrepareParts | ReportStep)
        )
        return task in self.named or bool(may_be_needed and task in self._with_needs)

    @cached_property
    def named(self) -> list[Task]:
        """What `only` names. Loading a source undoes its target's rules, so they run again.

        Where the rows of several sources or targets decide on each other, all of those do.
        """
        job, node = self._plan.job, self._plan.find(self._ctx.request.only or "")
        named = self._plan.members(node)
        if isinstance(node, Group) and isinstance(node.spec, GeneratedGroup):
            for name in family_of(job, node.id) if node.id in job.targets else ():
                named += [t for t in self._plan.members(self._plan.nodes[name]) if t not in named]
        loaded = {t.within("target") for t in named if isinstance(t.step, InsertIntoTarget)}
        begun = {t.within("target") for t in named if isinstance(node, Group) and t.transforms}
        whole: set[str] = set()
        for name in filter(None, loaded | begun):
            if len(family := family_of(job, name)) > 1 or is_finished_as_one(job, name):
                whole.update(family)
        for task in self._plan.tasks.values():
            target = task.within("target")
            is_needed = target in whole or (target in loaded and not task.within("source"))
            if is_needed and task.transforms and task not in named:
                named.append(task)
        return named

    @cached_property
    def _with_needs(self) -> list[Task]:
        """With the imports, fills, validations and error reports of the rows that they read."""
        selected = list(self.named)
        for task in selected:  # grows as it goes
            if task.applies(self._ctx.settings.milestone):
                fillers = self.fillers(task)
                judges = [
                    each
                    for each in self._plan.before(task)
                    if each.step.only_validates and set(fillers) & set(self.fillers(each))
                ]
                needed = (*fillers, *judges, *self._reports(task))
                selected += [each for each in needed if each not in selected]
        return selected

    def _reports(self, task: Task) -> list[Task]:
        if not (task.follows_checks and self._plan.job.datasets):
            return []
        read = task.step.names_read(self._ctx)
        return [
            each
            for each in self._plan.before(task)
            if isinstance(each.step, ReportStep) and each.step.guards_the_load
            if each.step.spec.target_name.casefold() in read
        ]

    def fillers(self, task: Task) -> list[Task]:
        fillers = {*task.step.needs, *(work.filler for work in tables_read(self._ctx, task.step))}
        return [each for step_id, each in self._plan.tasks.items() if step_id in fillers]
