"""Fill a staging table, from its source's good rows or by the user's SQL."""

from typing import Any

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.clock import Phase
from airflow_dtu.database.expressions import Expression
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.definition import work_names
from airflow_dtu.definition.freezing import document_of
from airflow_dtu.definition.job import Job
from airflow_dtu.errors import StepError
from airflow_dtu.journal.schema import FILE, SOURCE_AUDIT, STAGING_AUDIT
from airflow_dtu.staging.checks import Fault, found_in
from airflow_dtu.staging.computed import Computation
from airflow_dtu.staging.counts import Totals, account
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.staging.source_values import constant_of, staged_value
from airflow_dtu.staging.user_sql import only_good_rows
from airflow_dtu.staging.value_maps import value_map_inputs
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step, names_in, tables_in, writes_beyond

_LOADED = "loaded"
_SKIPPED_TIME = "does not exist in the connection's time zone: the clocks go forward then"
_REPEATED_TIME = (
    "occurs twice in the connection's time zone, as the clocks go back. Set the source field's "
    "`ambiguous` to earlier or later"
)


class Fill(Step):
    """The step that fills a staging table."""

    def __init__(self, job: Job, name: str) -> None:
        self.name = name
        self.staging = job.staging[name]
        self.id = f"fill_{name}"
        self.fills = [work_names.staging_table(name)]
        self.runs_user_sql = bool(self.staging.fill)
        origin = f"from {self.staging.from_}" if self.staging.from_ else "by SQL"
        self.label = f"fill {self.fills[0]} {origin}"
        inputs = [(name, spec.from_, spec.value) for name, spec in self.staging.given_fields]
        self.definition = self.staging.model_dump_json(include={"from_", "fill", "where"}) + str(
            inputs
        )
        computed = {
            n: [f.rule, f.xref, f.default] for n, f in self.staging.given_fields if f.is_computed
        }
        self.definition += str(document_of(computed)) if computed else ""
        if self.staging.duplicates == "last":  # the apply carries kept values into later rows
            settings = [spec.null_overwrite for _, spec in self.staging.all_fields]
            if False in (settings := [self.staging.null_overwrite, *settings]):
                self.definition += str(settings)

    def run(self, ctx: StepContext) -> int:
        staging = layout_of(ctx).staging_tables[self.name]
        work, database = staging.work, ctx.database
        computation, is_direct = None, self.staging.from_ in layout_of(ctx).storage.direct
        if is_direct:
            rows = self._loaded_rows(ctx, staging)
        elif self.staging.from_:
            database.tables.empty(work.table)
            computation = self._computation(ctx, staging)
            with ctx.trace.clock.timing(Phase.WRITING):
                rows = computation.insert(work.table, self._copied(ctx, staging))
        else:
            database.tables.empty(work.table)
            self._refuse_hidden_gaps(ctx, staging)
            rows = self._by_sql(ctx, staging)
        searched = [i.name for f in staging.staged_fields if f.in_key or f.lookup for i in f.inputs]
        database.tables.analyze(work.table, [*searched, work_names.ID, work_names.IS_GARBAGE])
        ctx.work_log.record(work.name, rows)
        is_clean = computation and not (
            computation.reject_failures() | self._reject_unclear_times(ctx, staging)
        )
        totals = Totals(rows, 0) if is_clean or (is_direct and ctx.attempt == 1) else None
        counts = account(ctx, staging, self.names_used(ctx), totals)
        ctx.findings.add(STAGING_AUDIT, Applied=0, **counts)
        return rows

    def note_loaded(self, ctx: StepContext) -> None:
        """For an import that has put its good rows straight into the staging table."""
        ctx.work_log.note(_LOADED, self.fills[0], {"run": ctx.run_id, "as": self.fingerprint})

    def _loaded_rows(self, ctx: StepContext, staging: StagingTable) -> int:
        source = self.staging.from_
        audit = ctx.journal.first(SOURCE_AUDIT, RunID=ctx.run_id, Source=source)
        noted = ctx.work_log.noted(_LOADED, self.fills[0])
        if not audit or noted != {"run": ctx.run_id, "as": self.fingerprint}:
            raise StepError(
                f"{self.fills[0]} was not filled as the job is now. Run again from import_{source}."
            )
        rows = int(audit.RowsRead - audit.Rejected)
        if ctx.attempt > 1 and ctx.database.count(staging.work.table) != rows:
            raise StepError(f"{self.fills[0]} has lost rows. Run again from import_{source}.")
        return rows

    def _constants(self, ctx: StepContext, staging: StagingTable) -> dict[str, Expression]:
        return {
            item.name: constant_of(
                ctx, staging.spec, field.label, item.origin.constant, item.staging_type, item.column
            )
            for field in staging.staged_fields
            for item in field.inputs
            if item.origin.constant is not None
        }

    def _computation(self, ctx: StepContext, staging: StagingTable) -> Computation:
        typed = layout_of(ctx).typed[self.staging.from_ or ""]
        among = [typed.is_good, *staging.filter(ctx)]
        return Computation(ctx, staging, staging.staged_fields, typed, *among)

    def _copied(self, ctx: StepContext, staging: StagingTable) -> dict[str, Expression]:
        """The columns that need no computing."""
        typed = layout_of(ctx).typed[self.staging.from_ or ""]
        columns = {work_names.ROW: typed.row, **self._constants(ctx, staging)}
        for item in (item for field in staging.staged_fields for item in field.inputs):
            if item.origin.source_field and not item.origin.is_computed:
                columns[item.name] = staged_value(ctx, staging, item, typed, fits=True)
        return columns

    def _reject_unclear_times(self, ctx: StepContext, staging: StagingTable) -> bool:
        """The local times that are bound for a column with a zone, and mean no instant, or two."""
        name, work, faults = self.staging.from_ or "", staging.work, []
        typed, fields = layout_of(ctx).typed[name], ctx.job.sources[name].fields
        rows = work.table.join(typed.table, typed.row == work.row)
        for field, item in (
            (f, i)
            for f in staging.staged_fields
            for i in f.inputs
            if i.origin.source_field and not i.origin.xref
        ):
            origin = item.origin.source_field or ""
            if layout_of(ctx).zonings[name][origin].holds_instants:
                continue  # they were settled when they were read
            local, shown = typed.table.c[origin], typed.shown([origin])
            if not (
                instants := ctx.database.expressions.instants(local, item.staging_type, item.column)
            ):
                continue
            early, late = instants
            tests = [(sa.and_(local.is_not(None), early.is_(None)), _SKIPPED_TIME)]
            tests += [] if fields[origin].ambiguous else [(early != late, _REPEATED_TIME)]
            faults += [Fault(test, reason, field.label, shown, rows=rows) for test, reason in tests]
        return (
            bool(faults)
            and RowFlags(ctx, work).record(found_in(ctx.database, rows, faults)) is not None
        )

    def may_write_unseen(self, ctx: StepContext) -> bool:
        return writes_beyond(ctx, self._statements(ctx)) or super().may_write_unseen(ctx)

    def _statements(self, ctx: StepContext) -> list[Statement]:
        table = ctx.database.tables.fold(self.fills[0])
        return ctx.script(self.staging.fill, None, table) if self.staging.fill else []

    def _by_sql(self, ctx: StepContext, staging: StagingTable) -> int:
        database, table = ctx.database, staging.work.table
        with only_good_rows(ctx, self.names_used(ctx)):
            for statement in self._statements(ctx):
                database.run(statement)
        if constants := self._constants(ctx, staging):
            database.write(sa.update(table).values(constants))
        filled_ids = [
            Fault(
                table.c[field.staged_name].is_not(None),
                ", ".join(i.name for i in field.inputs),
                field.name,
            )
            for field in staging.staged_fields
            if field.lookup
        ]
        if found := found_in(database, table, filled_ids):
            raise StepError(
                f"the fill sets {found[0].field}, which its lookup resolves. "
                f"Fill {found[0].reason} instead."
            )
        RowFlags(ctx, staging.work).take_from_user()
        return database.count(table)

    def _refuse_hidden_gaps(self, ctx: StepContext, staging: StagingTable) -> None:
        """An empty value must not clear or reject where it may only stand for a missing column."""
        if all(f.in_key or f.spec.null_overwrite is False for f in staging.staged_fields):
            return
        for file in ctx.journal.select(FILE, RunID=ctx.run_id):
            if lacked := staging.lacked_by_fill(ctx, file, ""):
                name = names.find(min(lacked), file.MissingFields.split(","))
                raise StepError(
                    f"{file.Path} lacks the optional column {name}, and the fill hides which "
                    "fields come from it. Make it one INSERT ... SELECT from one table, or set "
                    "`null_overwrite: false` to keep the stored value wherever one is empty."
                )

    def check(self, ctx: StepContext) -> list[str]:
        self.explain(ctx)
        staging = layout_of(ctx).staging_tables[self.name]
        self._constants(ctx, staging)
        if self.staging.from_:
            self._computation(ctx, staging).check()
        used = self.names_used(ctx)
        if self.staging.fill and ctx.job.sources and work_names.ROW.casefold() not in used:
            return ["the fill does not select DTURow, so its rejects will have no file and line."]
        return []

    def explain(self, ctx: StepContext) -> list[str]:
        if self.staging.from_:
            staging = layout_of(ctx).staging_tables[self.name]
            computation, copied = self._computation(ctx, staging), self._copied(ctx, staging)
            return [
                ctx.database.show(computation.statement(staging.work.table, copied, is_shown=True))
            ]
        return [lexer.join(statement.tokens) for statement in self._statements(ctx)]

    def inputs(self, ctx: StepContext) -> dict[str, Any]:
        made_of = super().inputs(ctx)
        for name in self.staging.value_maps:
            made_of |= value_map_inputs(ctx, name)
        return made_of

    def _map_tables(self, ctx: StepContext) -> set[str]:
        tables = (ctx.job.value_maps[name].table or "" for name in self.staging.value_maps)
        return lexer.words(" ".join(tables))

    def tables_named(self, ctx: StepContext) -> set[str]:
        if self.staging.fill:
            return self.names_used(ctx)
        own = (tables_in(ctx, sql) for sql in (self.staging.where, *self.staging.rules))
        return self._map_tables(ctx).union(*own)

    def names_used(self, ctx: StepContext) -> set[str]:
        own = (self.staging.fill, self.staging.where, *self.staging.rules)
        used = self._map_tables(ctx).union(*(names_in(ctx, sql) for sql in own))
        if self.staging.from_:
            typed = work_names.typed_table, work_names.rejects_table
            used |= {name(self.staging.from_).casefold() for name in typed}
        return used - {self.fills[0].casefold()}
