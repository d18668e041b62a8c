"""A transaction: validations, applies and SQL that are committed together or not at all."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, cast

from airflow_dtu.apply.commit_every import Intervals, check_intervals
from airflow_dtu.apply.feeds.handler import delete_ahead
from airflow_dtu.apply.handler import ApplyHandler, Settled, stop_deferring, warn_of_empty_lookups
from airflow_dtu.apply.languages import earlier_language
from airflow_dtu.apply.late_rejects import chained_faults
from airflow_dtu.apply.ordering import check_order, schema_order
from airflow_dtu.apply.restarts import RestartState, check_deferred, with_restarts
from airflow_dtu.apply.step import Apply, applied_by, as_part, choose_rows, run_part
from airflow_dtu.database.catalogue import TableInfo
from airflow_dtu.definition.freezing import document_of
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.steps import ApplySpec, StepSpec, TransactionSpec
from airflow_dtu.incremental.guards import refuse_sql_on_changes
from airflow_dtu.incremental.state import captures_of, confirm_capture
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Privilege, Step, TableNames, essence_of


class Transaction(Step):
    """Runs its parts in one database transaction, and starts over after late rejects."""

    runs_user_sql = False  # each of its parts answers for itself

    def __init__(
        self, job: Job, id_: str, parts: Sequence[Step], spec: StepSpec | None = None
    ) -> None:
        """Without a `spec` this is the default transaction, whose order the schema decides."""
        self._job = job
        self.id = id_
        self.parts = parts
        self.spec = spec
        self.only_validates = all(part.only_validates for part in parts)
        self.label = "write to the database"

    def leaves(self, ctx: StepContext) -> list[Step]:
        if self.spec is None:
            applies = {part.name: part for part in self.parts if isinstance(part, Apply)}
            return [
                applies[n] for n in schema_order(ctx, layout_of(ctx).staging_tables, list(applies))
            ]
        return [part for part in self.parts if part.takes_effect(ctx)]

    def run(self, ctx: StepContext) -> int:
        self.check_lookups(ctx)
        if ctx.job.language is not None and (
            self._adds_texts(ctx) or earlier_language(ctx) is None
        ):
            ctx.stats.run_values["Language"] = ctx.job.language
        parts, size = self.leaves(ctx), self._commit_every
        captures = list(captures_of(ctx, applied_by(ctx, parts)))
        if size or ctx.checkpoint.progress:
            rows = Intervals(ctx, parts, size, self._tables_without_triggers(ctx), captures).run()
        else:
            rows = with_restarts(ctx, partial(self._run_parts, ctx))
        for capture in captures:
            capture.commit()
        return rows

    @property
    def _commit_every(self) -> int | None:
        own = self.spec.commit_every if isinstance(self.spec, TransactionSpec | ApplySpec) else None
        applies = any(isinstance(part, Apply) for part in self.parts)
        return own or (self._job.commit_every if applies else None)

    @property
    def _trigger_tables(self) -> list[str]:
        return self.spec.disable_triggers if isinstance(self.spec, TransactionSpec) else []

    def _tables_without_triggers(self, ctx: StepContext) -> list[TableInfo]:
        return [ctx.database.catalogue.table(name) for name in self._trigger_tables]

    def _adds_texts(self, ctx: StepContext) -> bool:
        return any(
            field.spec.auto_add and (field.lookup is None or field.lookup.key.language)
            for staging in applied_by(ctx, self.leaves(ctx))
            for field in staging.staged_fields
        )

    def question(self, ctx: StepContext) -> str | None:
        if ctx.job.language is None or (earlier := earlier_language(ctx)) is None:
            return None
        if not self._adds_texts(ctx):
            return None
        return (
            f"The job's language is {ctx.job.language}, but was {earlier} in its earlier runs. "
            "Auto-add may now add, a second time, what exists in that language. Continue "
            "to confirm."
        )

    def _run_parts(self, ctx: StepContext, restarts: RestartState) -> int:
        parts, rows = self.leaves(ctx), 0
        started: dict[ApplyHandler, Settled] = {}
        chained: dict[str, list[Fault]] = {}
        feeds: dict[Step, ApplyHandler] = {}

        def begin(part: Apply) -> ApplyHandler:
            rest, staging = parts[parts.index(part) + 1 :], part.staging(ctx)
            later = [each.base.path for each in applied_by(ctx, rest)]
            sql_follows = any(not (isinstance(p, Apply) or p.only_validates) for p in rest)
            confirm_capture(ctx, staging)
            if restarts.stops_deferring:
                stop_deferring(ctx, staging, triggers_too=not (later or sql_follows))
            warn_of_empty_lookups(ctx, staging, later)
            own = part.handler(ctx, choose_rows(ctx, staging), sql_follows=sql_follows)
            own.take_rejects(restarts.rejects[part.name], chained.get(part.name, ()))
            return own

        with ctx.database.triggers.disabled(self._tables_without_triggers(ctx)):
            for index, part in enumerate(parts):
                with as_part(ctx, part):
                    if not isinstance(part, Apply):
                        _delete_absent(() if part.only_validates else started)
                        rows += run_part(ctx, part)
                        continue
                    if not started and any(restarts.rejects.values()):
                        chained = chained_faults(ctx, applied_by(ctx, parts), restarts.rejects)
                    if not (index and isinstance(parts[index - 1], Apply)):
                        feeds = {each: begin(each) for each in _feeds_ahead(ctx, parts[index:])}
                        delete_ahead(list(feeds.values()))
                    later = [each.base.path for each in applied_by(ctx, parts[index + 1 :])]
                    own = feeds.get(part) or begin(part)
                    own.write_chosen(later)
                    started[own] = own.count_and_mark_absent()
                    for handler in started:
                        handler.resolve(later)
            return rows + _finish(ctx, started)

    def check_lookups(self, ctx: StepContext) -> None:
        """Raise for what the job and the schema alone rule out."""
        parts = self.leaves(ctx)
        check_order(applied_by(ctx, parts))
        if self._commit_every:
            check_intervals(ctx, self.spec or self._job, parts)
        for part in parts:
            refuse_sql_on_changes(ctx, part)
        for part in parts:
            if isinstance(part, Apply):
                part.check(ctx)

    def check(self, ctx: StepContext) -> list[str]:
        self.check_lookups(ctx)
        return [warning for part in self.leaves(ctx) for warning in part.check(ctx)]

    def explain(self, ctx: StepContext) -> list[str]:
        return [sql for part in self.leaves(ctx) for sql in part.explain(ctx)]

    def names_used(self, ctx: StepContext) -> set[str]:
        return {name for part in self.leaves(ctx) for name in part.names_used(ctx)}

    def tables_named(self, ctx: StepContext) -> set[str]:
        return set()  # each of its parts answers for itself

    def may_write_unseen(self, ctx: StepContext) -> bool:
        return False  # likewise

    def creates(self, ctx: StepContext) -> set[str]:
        return {name for part in self.leaves(ctx) for name in part.creates(ctx)}

    def changes(self, ctx: StepContext) -> TableNames:
        return super().changes(ctx).union(*(part.changes(ctx) for part in self.leaves(ctx)))

    def resets(self, ctx: StepContext) -> TableNames:
        return {table for part in self.leaves(ctx) for table in part.resets(ctx)}

    def inputs(self, ctx: StepContext) -> dict[str, Any]:
        specs = [p.spec for p in (self.leaves(ctx) if self.spec else self.parts) if p.spec]
        applied = [spec.apply for spec in specs if isinstance(spec, ApplySpec)]
        return {"the step": [essence_of(spec) for spec in specs]} | {
            f"staging {name}": document_of(self._job.staging[name]) for name in applied
        }

    def writes(self) -> list[tuple[str | None, str]]:
        return list(dict.fromkeys(table for part in self.parts for table in part.writes()))

    def privileges(self) -> list[Privilege]:
        return [Privilege(None, name, ["ALTER"]) for name in self._trigger_tables]


def _feeds_ahead(ctx: StepContext, parts: Sequence[Step]) -> list[Apply]:
    """Those of the applies up to the next other step that have `operation`."""
    applies = cast(Iterable[Apply], takewhile(lambda part: isinstance(part, Apply), parts))
    return [part for part in applies if part.staging(ctx).spec.operation]


def _finish(ctx: StepContext, started: dict[ApplyHandler, Settled]) -> int:
    """Checks what had to wait for all the applies, and counts the rows that they have written."""
    handlers = list(started)
    _delete_absent(handlers)
    for handler in handlers:
        handler.judge_postponed()
    if handlers:
        check_deferred(ctx)
    for index, handler in enumerate(handlers, start=1):
        handler.warn_of_triggers([each.staging.base.path for each in handlers[index:]])
    return sum(h.record(settled, *h.count(), h.count_kept()) for h, settled in started.items())


def _delete_absent(handlers: Iterable[ApplyHandler]) -> None:
    """Children first."""
    for handler in reversed(list(handlers)):
        handler.delete_absent()
