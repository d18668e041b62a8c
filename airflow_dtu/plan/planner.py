"""Turn a job into its plan."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from airflow_dtu import rules
from airflow_dtu.apply.feeds.handler import Feed
from airflow_dtu.apply.handler import ApplyHandler
from airflow_dtu.apply.lifecycle.periods import Periods
from airflow_dtu.apply.ordering import lookup_order
from airflow_dtu.apply.step import Apply
from airflow_dtu.apply.transaction import Transaction
from airflow_dtu.definition import work_names
from airflow_dtu.definition.datasets.relations import datasets_in_order
from airflow_dtu.definition.datasets.targets import DatasetSpec
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.organisation import ProcedureHandler
from airflow_dtu.definition.rules import ProcedureSpec, SnapshotSpec
from airflow_dtu.definition.steps import (
    ApplySpec,
    GroupSpec,
    SqlSpec,
    StepSpec,
    TransactionSpec,
    ValidateSpec,
)
from airflow_dtu.extract.import_step import Import
from airflow_dtu.extract.partitions import ReadPartition
from airflow_dtu.mapping.generating import expand
from airflow_dtu.mapping.registry import generated_step
from airflow_dtu.org.finalize import RepairOrganisation
from airflow_dtu.org.relations import PositionRelations, Rebuild, SlotRelations
from airflow_dtu.org.slots import Slots
from airflow_dtu.org.units import Units
from airflow_dtu.plan.build import Build, Gate
from airflow_dtu.plan.tree import BUILD, FINALIZE, Group, PartitionSet, Plan, Task, tasks_of
from airflow_dtu.rules.snapshot_partitions import GatherParts, PrepareParts, SnapshotPart
from airflow_dtu.staging.fill import Fill
from airflow_dtu.staging.validation import Validation
from airflow_dtu.steps.step import Step

DEFAULT_TRANSACTION = "transaction_all"
LONGEST_ID = 200

_HANDLERS: dict[str | None, type[ApplyHandler]] = {
    None: ApplyHandler,
    "slots": Slots,
    "position_relations": PositionRelations,
    "slot_relations": SlotRelations,
    "units": Units,
}
_STEPS: dict[str, Callable[[Any], Step]] = {
    "validate": Validation,
    "generated": generated_step,
    "rebuild_hierarchy": Rebuild,
}
"""By kind. Any other kind but an apply is a rule, and `rules.<kind>.STEP` performs it."""


def plan_job(job: Job) -> Plan:
    return _Planner(job).plan()


class _Planner:
    """Makes the tasks and groups of one job."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._fills: dict[str, Task] = {}
        self._applied: set[tuple[str, str]] = set()

    def plan(self) -> Plan:
        job = self._job
        imports = {name: self._import(name) for name in job.sources}
        # A source in SQL that may read other typed tables follows them.
        late = [name for name in job.sources if self._reads_work_tables(name)]
        early: list[Task | Group] = [task for name, task in imports.items() if name not in late]
        children: list[Task | Group] = [Group(early, parallel=True)] if early else []
        children += [imports[name] for name in late]
        parts = [self._step(ApplySpec(apply=name)) for name in lookup_order(job)]
        if job.steps is None and parts:
            children.append(self._transaction(Transaction(job, DEFAULT_TRANSACTION, parts), ()))
        given = (
            [DatasetSpec(dataset=name) for name in datasets_in_order(job)]
            if job.steps is None
            else job.steps
        )
        children += [self._node(spec, ()) for spec in expand(job, given)]
        closing = [Task(RepairOrganisation())] if RepairOrganisation.is_needed(job) else []
        closing += [Task(self._step(spec), [[spec]], [spec]) for spec in expand(job, job.finally_)]
        _tell_apart(Group([*children, *closing]))
        return Plan(job, Build, children, closing)

    def _import(self, name: str) -> Task | Group:
        step = Import(self._job, name)
        if step.split is None:
            return Task(step)
        partitions = PartitionSet(step.split.readers, partial(ReadPartition, self._job, name))
        return Group([Task(step.split), Task(step, partitions=partitions)])

    def _reads_work_tables(self, name: str) -> bool:
        source, tables = self._job.sources[name], work_names.work_tables(self._job)
        return bool(source.fill) or any(any(map(sql.mentions, tables)) for sql in source.queries)

    def _node(self, spec: StepSpec, groups: Sequence[StepSpec]) -> Task | Group:
        specs = (*groups, spec)
        if isinstance(spec, GroupSpec):
            return self._group(spec, specs)
        if isinstance(spec, TransactionSpec | ApplySpec | ValidateSpec):
            inner = spec.steps if isinstance(spec, TransactionSpec) else [spec]
            steps = list(map(self._step, inner))
            return self._transaction(Transaction(self._job, spec.id, steps, spec), specs)
        if isinstance(spec, SnapshotSpec) and spec.partitions:
            job, count = self._job, spec.partitions.size
            parts = [Task(SnapshotPart(job, spec, own), [specs], specs) for own in range(count)]
            split = Task(PrepareParts(job, spec), [specs], specs, spec.breakpoint)
            return Group(
                [
                    split,
                    Group([*parts], parallel=True),
                    Task(GatherParts(job, spec), [specs], specs),
                ]
            )
        return Task(self._step(spec), [specs], specs, spec.breakpoint)

    def _step(self, spec: StepSpec) -> Step:
        if isinstance(spec, ApplySpec):
            own = self._job.staging[spec.apply].handler
            if not isinstance(own, ProcedureHandler):
                staging = self._job.staging[spec.apply]
                special = Periods if staging.periods else Feed if staging.operation else None
                return Apply(self._job, spec, special or _HANDLERS[own])
            call = ProcedureSpec(
                procedure=own.procedure, parameters=own.parameters, on_partial=own.on_partial
            )
            return Apply(self._job, spec, self._step(call))
        if spec.kind in _STEPS:
            return _STEPS[spec.kind](spec)
        step: Step = import_module(f"{rules.__name__}.{spec.kind}").STEP(self._job, spec)
        return step

    def _group(self, spec: GroupSpec, specs: Sequence[StepSpec]) -> Group:
        body = Group([self._node(inner, specs) for inner in spec.steps], parallel=spec.parallel)
        group = Group([body], spec.id, spec)
        if spec.breakpoint:
            group.children.insert(0, Task(Gate(spec), [specs], breakpoint=True, gate_of=group))
        return group

    def _transaction(self, step: Transaction, specs: Sequence[StepSpec]) -> Group:
        """The transaction, after the fills of the staging tables that it is the first to use."""
        children: list[Task | Group] = []
        for part in (each.spec for each in step.parts):
            if not isinstance(part, ApplySpec | ValidateSpec) or not part.active:
                continue
            if part.subject not in self._fills:
                self._fills[part.subject] = Task(Fill(self._job, part.subject), [], specs[:-1])
                children.append(self._fills[part.subject])
            self._fills[part.subject].conditions.append((*specs, part))
            self._refuse_after_apply(part, specs)
        breakpoint_ = bool(specs) and specs[-1].breakpoint
        return Group([*children, Task(step, [specs], specs, breakpoint_)])

    def _refuse_after_apply(self, part: StepSpec, specs: Sequence[StepSpec]) -> None:
        for milestone in self._job.milestone_names:
            if not all(spec.applies(milestone) for spec in (*specs, part)):
                continue
            is_applied = (part.subject, milestone) in self._applied
            if isinstance(part, ApplySpec):
                if is_applied:
                    raise part.error(f"staging {part.subject} is applied a second time.")
                self._applied.add((part.subject, milestone))
            elif is_applied and isinstance(part, ValidateSpec) and part.reject:
                raise part.error(
                    f"the validation stands after the apply of {part.subject}, when its rows have "
                    "loaded already. Move it before the apply."
                )


def _tell_apart(root: Group) -> None:
    """Ids never depend on positions. Unnamed SQL steps that start alike differ by their text."""
    counts = Counter(task.id.casefold() for task in tasks_of(root))
    for task in tasks_of(root):
        spec = task.step.spec
        if isinstance(spec, SqlSpec) and not spec.name and counts[task.id.casefold()] > 1:
            task.step.id += f"_{task.step.fingerprint[:6]}"
    seen: dict[str, StepSpec | None] = {BUILD: None, FINALIZE: None}
    for node in root.descendants():
        if node.id is None:
            continue
        own = node.step.spec if isinstance(node, Task) else node.spec
        if own and not 0 < len(node.id) <= LONGEST_ID:
            raise own.error(f"give the step a `name` of 1 to {LONGEST_ID} letters and digits.")
        if node.id.casefold() in seen and (culprit := own or seen[node.id.casefold()]):
            raise culprit.error(f'two steps have the id "{node.id}". Give this one its own `name`.')
        seen[node.id.casefold()] = own
