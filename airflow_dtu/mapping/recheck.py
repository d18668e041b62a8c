"""Check a target's rows once more after its manual rules, and hold back the unfit ones."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.expressions import ONE, Expression, any_of, flag
from airflow_dtu.definition.types import TEXT
from airflow_dtu.errors import StepError
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.journal.schema import FLOW, STAGING_AUDIT
from airflow_dtu.mapping.generating import GeneratedSpec
from airflow_dtu.mapping.holding import keep_held_rows
from airflow_dtu.mapping.keys.parents import without_parent
from airflow_dtu.mapping.tables import HELD, ROW, SOURCE, TargetTable, origins
from airflow_dtu.mapping.target_steps import EMPTY
from airflow_dtu.staging.checks import Fault, found_in, type_faults
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step, TableNames

ADDED = "its rules"
"""Stands for the source of the rows that a target's rules have added."""


def unfit_rows(ctx: StepContext, target: TargetTable) -> list[Fault]:
    """The reasons to hold rows back that apply to some row of the target table."""
    found = found_in(ctx.database, target.table, _holds(ctx, target))
    if target.spec.rules and target.spec.parent:
        orphan = without_parent(ctx, target, target.table)
        found += [orphan] if ctx.database.count(target.table, orphan.condition) else []
    return found


def _holds(ctx: StepContext, target: TargetTable) -> Iterator[Fault]:
    database, source = ctx.database, target.table.c[SOURCE]
    for field, column in target.columns.items():
        value, staging_type = target.table.c[field], database.types.widened(column.type)
        if not database.can.enforces_types:
            yield from type_faults(database, field, value, staging_type, column)
        is_empty = database.expressions.is_empty(value, column.type)
        if target.is_needed(field):
            yield Fault(is_empty, EMPTY, field)
        elif needing := [name for name in target.spec.sources if target.is_needed(field, name)]:
            is_theirs = source.in_([database.expressions.parameter(name) for name in needing])
            yield Fault(sa.and_(is_empty, is_theirs), EMPTY, field)


class Recheck(Step):
    """The step that checks a target's rows after its manual rules."""

    spec: GeneratedSpec

    def __init__(self, spec: GeneratedSpec) -> None:
        self.spec = spec
        self.id = spec.id
        self.table = spec.target_name
        self.label = f"CHECK {self.table} after its rules, and hold back the rows that fail"

    def run(self, ctx: StepContext) -> int:
        target = TargetTable(ctx, self.table)
        if ctx.work_log.taken_out(target.name):
            last = list(target.spec.sources)[-1]
            raise StepError(
                f"{target.name} lacks the rows that this step has held back before. "
                f"Run again from {target.name}_{last}_delete_target."
            )
        before = self._by_source(ctx, target)
        self._hold_unfit(ctx, target)
        after = self._by_source(ctx, target)
        if after[ADDED] < before[ADDED] and target.spec.parent and target.spec.parent.together:
            raise StepError(
                f"a row that a rule has added to {target.name} is unfit, and its document would "
                "go without it. Correct the rule."
            )
        self._count(ctx, target, before, after)
        if held := before.total() - after.total():
            ctx.work_log.record_taken_out(target.name, held)
            ctx.audit(target.name, "mapping", deleted=held)
            counts = {"RowsRead": before.total(), "Staged": before.total(), "LeftOut": 0}
            counts |= {"Rejected": held, "Unchanged": after.total(), "Applied": 1}
            ctx.findings.add(STAGING_AUDIT, Staging=target.name, WorkTable=target.name, **counts)
        return held

    def _hold_unfit(self, ctx: StepContext, target: TargetTable) -> None:
        if holds := unfit_rows(ctx, target):
            self._record(ctx, target, holds)
            ctx.database.change(sa.delete(target.table).where(any_of([h.condition for h in holds])))

    def _by_source(self, ctx: StepContext, target: TargetTable) -> Counter[str]:
        source, counts = target.table.c[SOURCE], Counter[str]()
        for name, rows in ctx.database.rows(sa.select(source, sa.func.count()).group_by(source)):
            counts[name if name in target.spec.sources else ADDED] += rows
        return counts

    def _count(
        self, ctx: StepContext, target: TargetTable, before: Counter[str], after: Counter[str]
    ) -> None:
        for source in (*target.spec.sources, *before.keys() & {ADDED}):
            loaded = ctx.work_log.rows_in_target(f"{target.name}_{source}") or 0
            stages = {
                "by_rules": before[source] - loaded,
                "rechecked": before[source] - after[source],
            }
            for stage, rows in (stages | {"loaded": after[source]}).items():
                own = {"Target": target.name, "Source": source, "Stage": stage}
                ctx.findings.add(FLOW, RowsCounted=rows, **own)

    def _record(self, ctx: StepContext, target: TargetTable, holds: list[Fault]) -> None:
        """Each reason goes into the journal, and the first also into the row's working table."""
        expressions = ctx.database.expressions
        table = target.table
        batch = ctx.findings.next_batch()
        key: list[str | Expression] = []
        for field in target.key:
            shown = expressions.as_text(table.c[field], target.columns[field].type)
            key += [
                ", " if key else "",
                f"{field} ",
                sa.func.coalesce(shown, expressions.constant("", TEXT)),
            ]
        order = [table.c[name] for name in (target.key if target.has_keys else target.columns)]
        place = sa.func.row_number().over(order_by=order)
        columns = [place.label("place")]
        columns += [expressions.concat(*key).label("told")]
        columns += [flag(hold.condition).label(f"h{n}") for n, hold in enumerate(holds)]
        columns += [h.value.label(f"v{n}") for n, h in enumerate(holds) if h.value is not None]
        rows = sa.select(*columns).where(any_of([hold.condition for hold in holds])).subquery()
        for n, hold in enumerate(holds):
            problem: dict[str, Any] = {"Severity": ERROR, "WorkTable": target.name}
            problem |= {"WorkRow": rows.c.place, "Field": hold.field, "Reason": hold.reason}
            problem["Record"] = rows.c.told
            problem["Message"] = expressions.concat(hold.reason, " (", rows.c.told, ")")
            problem |= {} if hold.value is None else {"Value": rows.c[f"v{n}"]}
            which = sa.select().select_from(rows).where(rows.c[f"h{n}"] == ONE)
            ctx.findings.insert(batch, problem, which)
            for source in target.spec.sources if target.has_keys else ():
                self._mark(ctx, target, source, hold)
        ctx.findings.spool(batch)
        joined, legacy_key, _ = origins(ctx, target)
        kept = {ROW: place, SOURCE: table.c[SOURCE], "Legacy key": legacy_key}
        kept |= {field: table.c[field] for field in target.columns}
        is_held = any_of([hold.condition for hold in holds])
        keep_held_rows(ctx, target.name, kept, sa.select().select_from(joined).where(is_held))

    def _mark(self, ctx: StepContext, target: TargetTable, source: str, hold: Fault) -> None:
        if ctx.work_log.rows_in_target(f"{target.name}_{source}") is None:
            return
        table = target.working_table(source)
        unfit = sa.exists().where(target.has_key_of(table), hold.condition).correlate(table)
        marking = sa.update(table).values(
            {HELD: ctx.database.expressions.concat(f"{hold.field}: ", hold.reason)}
        )
        ctx.database.write(marking.where(target.is_good(table), unfit))

    def warning_if_skipped(self, ctx: StepContext) -> str | None:
        return f"the rows of {self.table} have not been checked after its rules"

    def changes(self, ctx: StepContext) -> TableNames:
        return {(None, self.table.casefold())}

    def inputs(self, ctx: StepContext) -> dict[str, Any]:
        return {}
