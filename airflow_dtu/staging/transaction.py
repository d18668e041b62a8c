"""A transaction: validations, applies and SQL that are committed together or not at all."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.definition import work_names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.steps import ApplySpec, StepSpec, TransactionSpec, ValidateSpec
from airflow_dtu.errors import JobError, StepError
from airflow_dtu.staging.access import run_user_sql
from airflow_dtu.staging.applying import Application
from airflow_dtu.staging.auto_add import AutoAdd
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.mapping import Mapping
from airflow_dtu.staging.ordering import check_order, schema_order
from airflow_dtu.staging.passes import LateRejectsError, Pass
from airflow_dtu.staging.translations import earlier_language
from airflow_dtu.steps.base import Step
from airflow_dtu.steps.context import Run

log = logging.getLogger(__name__)

Part = ApplySpec | Step
Applier = Callable[[Run, Mapping], Application]


def spec_of(part: Part) -> StepSpec:
    spec = part if isinstance(part, ApplySpec) else part.spec
    assert spec
    return spec


class Transaction(Step):
    runs_user_sql = False  # each of its parts answers for itself

    def __init__(
        self,
        job: Job,
        id_: str,
        parts: Sequence[Part],
        applier: Applier,
        spec: StepSpec | None = None,
    ) -> None:
        """Without a `spec` this is the default transaction, whose order the schema decides."""
        self._job = job
        self._applier = applier
        self.id = id_
        self.parts = parts
        self.spec = spec
        self.only_judges = all(isinstance(spec_of(part), ValidateSpec) for part in parts)
        self.label = "one transaction"

    def _active(self, run: Run) -> list[Part]:
        if self.spec is None:
            names = [spec_of(part).subject for part in self.parts]
            return [ApplySpec(apply=n) for n in schema_order(run, layout_of(run).mappings, names)]
        return [part for part in self.parts if spec_of(part).applies(run.settings.milestone)]

    def _mappings(self, run: Run, parts: Sequence[Part]) -> list[Mapping]:
        names = [part.apply for part in parts if isinstance(part, ApplySpec)]
        return [layout_of(run).mappings[name] for name in names]

    def run(self, run: Run) -> int:
        self.check_lookups(run)
        if run.job.language is not None and (
            self._adds_texts(run) or earlier_language(run) is None
        ):
            run.log_values["Language"] = run.job.language
        late: dict[str, list[Any]] = defaultdict(list)
        while True:
            mark, statements = run.findings.kept.mark(), len(run.statements)
            try:
                with run.database.savepoint(), run.database.triggers.disabled(self._quiet(run)):
                    return self._run_parts(run, late)
            except LateRejectsError as rejects:
                log.info("Starting over, without some rows of %s.", rejects.staging)
                late[rejects.staging] += rejects.problems
                run.findings.kept.rewind(mark)
                del run.statements[statements:]
                run.applied.clear()
                run.notes.clear()
                run.changed_data, run.rows_changed = False, 0

    def _quiet(self, run: Run) -> list[TableInfo]:
        names = self.spec.disable_triggers if isinstance(self.spec, TransactionSpec) else []
        return [run.database.catalogue.table(name) for name in names]

    def _adds_texts(self, run: Run) -> bool:
        return any(
            field.spec.auto_add and (field.lookup is None or field.lookup.key.language)
            for mapping in self._mappings(run, self._active(run))
            for field in mapping.staged_fields
        )

    def question(self, run: Run) -> str | None:
        if run.job.language is None or (earlier := earlier_language(run)) is None:
            return None
        if not self._adds_texts(run):
            return None
        return (
            f"The job's language is {run.job.language}, but was {earlier} in its earlier runs. "
            "Auto-add may now add, a second time, what exists in that language. Continue "
            "to confirm."
        )

    def _run_parts(self, run: Run, late: dict[str, list[Any]]) -> int:
        parts, rows = self._active(run), 0
        applications: list[Application] = []
        for place, part in enumerate(parts):
            later = [mapping.base.path for mapping in self._mappings(run, parts[place + 1 :])]
            try:
                with run.time_limit(spec_of(part).timeout):
                    if isinstance(part, Step):
                        rows += run_user_sql(run, part)
                        continue
                    applications.append(self._applier(run, layout_of(run).mappings[part.apply]))
                    applications[-1].start(later, late[part.apply])
                    for application in applications:
                        application.resolve(later)
            except (StepError, JobError) as error:
                raise type(error)(f"{spec_of(part).id}: {error}") from None
        return rows + sum(application.finish() for application in applications)

    def check_lookups(self, run: Run) -> None:
        mappings = self._mappings(run, self._active(run))
        check_order(mappings)
        for mapping in mappings:
            self._applier(run, mapping).check()
            for field in mapping.staged_fields:
                if field.spec.auto_add and field.lookup:
                    AutoAdd(run, mapping, field).check()

    def check(self, run: Run) -> Iterator[str]:
        self.check_lookups(run)
        for part in self._active(run):
            if isinstance(part, Step):
                yield from part.check(run)

    def explain(self, run: Run) -> list[str]:
        statements = []
        for part in self._active(run):
            if isinstance(part, Step):
                statements += part.explain(run)
            elif not (mapping := layout_of(run).mappings[part.apply]).spec.handler:
                statements += Pass(run, mapping, mapping.fields, ()).explain()
        return statements

    def names_used(self, run: Run) -> set[str]:
        used: set[str] = set()
        for part in self._active(run):
            if isinstance(part, Step):
                used |= part.names_used(run)
            else:
                used.add(work_names.staging_table(part.apply).casefold())
        return used

    def creates(self, run: Run) -> set[str]:
        return {name for p in self._active(run) if isinstance(p, Step) for name in p.creates(run)}

    def writes(self) -> list[tuple[str | None, str]]:
        tables: list[tuple[str | None, str]] = []
        for part in self.parts:
            if isinstance(part, Step):
                tables += part.writes()
            elif part.active:
                staging = self._job.staging[part.apply]
                added = [f.lookup for _, f in staging.all_fields if f.lookup and f.auto_add]
                names = [self._job.staging[name].table for name in (part.apply, *added)]
                tables += [(None, name) for name in (*names, *staging.one_to_one)]
        return list(dict.fromkeys(tables))
