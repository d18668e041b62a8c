"""A validation step: the user's condition or query names the bad rows of a staging table."""

import re

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.database.expressions import ALWAYS, Expression
from airflow_dtu.database.sql import lexer
from airflow_dtu.database.sql.script import Statement
from airflow_dtu.definition import work_names
from airflow_dtu.definition.steps import ValidateSpec
from airflow_dtu.errors import StepError, nearest
from airflow_dtu.journal.findings import ERROR, WARNING
from airflow_dtu.staging.checks import Fault
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import StagingTable
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.step import Step, names_in, tables_in, writes_beyond

_COLUMN = re.compile(r"(?<!\{)\{(\w+)\}(?!\})")


class Validation(Step):
    """The step that rejects the staged rows which the user's SQL names, or warns of them."""

    spec: ValidateSpec
    only_validates = True

    def __init__(self, spec: ValidateSpec) -> None:
        self.spec = spec
        self.id = spec.id
        self.label = f"validate {spec.staging}: {spec.message}"

    def run(self, ctx: StepContext) -> int:
        staging = layout_of(ctx).staging_tables[self.spec.staging]
        work = staging.work
        texts = {name: work.shown([name]) for name in work.types}
        rows: sa.FromClause = work.table
        if self.spec.where:
            condition = self._condition(ctx, staging)
        else:
            rows, selected = self._selected(ctx, staging)
            condition = ALWAYS
            texts |= {names.find(name, texts) or name: text for name, text in selected.items()}
        field = self._field(ctx, staging)
        value = None if field is None else texts[names.find(field, texts) or field]
        fault = Fault(condition, self._reason(ctx), field, value, self._message(ctx, texts), rows)
        RowFlags(ctx, work).record([fault], ERROR if self.spec.reject else WARNING)
        return 0

    def _sql(self, ctx: StepContext) -> str:
        return ctx.text_of(self.spec.where or self.spec.query)

    def _condition(self, ctx: StepContext, staging: StagingTable) -> Expression:
        resolve = ctx.variables.resolver(ctx.database, staging.work.table.name)
        return ctx.database.condition(self._sql(ctx), resolve, staging.work.name)

    def _selected(
        self, ctx: StepContext, staging: StagingTable
    ) -> tuple[sa.Join, dict[str, Expression]]:
        """The staged rows that the query gives, and the query's columns as text."""
        database, work = ctx.database, staging.work
        info = database.scratch.from_query(self._query(ctx))
        result = database.tables.of(info)
        key = [item.name for field in staging.key_fields for item in field.inputs]
        choices = ([work_names.ID], [work_names.ROW], key)
        by = next((choice for choice in choices if all(map(info.find, choice))), None)
        if by is None:
            raise StepError(f"the query must select *, DTURow or the key ({', '.join(key)}).")
        if by == [work_names.ROW] and database.count(
            result, result.c[info.column(by[0]).name].is_(None)
        ):
            raise StepError("the query selects DTURow, which the fill leaves empty. Select *.")
        same = [
            database.expressions.same(work.table.c[name], result.c[column.name], column)
            for name, column in zip(by, map(info.column, by), strict=True)
        ]
        texts = {
            c.name: database.expressions.as_text(result.c[c.name], c.type) for c in info.columns
        }
        own = {name.casefold() for name in work.shape}
        extra = {name: text for name, text in texts.items() if name.casefold() not in own}
        return work.table.join(result, sa.and_(*same)), extra

    def _field(self, ctx: StepContext, staging: StagingTable) -> str | None:
        """The first staged column that the message names, or else the condition."""
        words = _COLUMN.findall(self.spec.message)
        if self.spec.where:
            words += [lexer.unquote(token) for token in ctx.database.tokens(self._sql(ctx))]
        return next((word for word in words if names.find(word, staging.work.types)), None)

    def _reason(self, ctx: StepContext) -> str:
        """The message for all its rows: without their values."""
        return "…".join(map(ctx.variables.expand, _COLUMN.split(self.spec.message)[::2]))

    def _message(self, ctx: StepContext, texts: dict[str, Expression]) -> Expression:
        parts: list[str | Expression] = []
        for index, part in enumerate(_COLUMN.split(self.spec.message)):
            if index % 2 == 0:
                parts.append(ctx.variables.expand(part))
            elif name := names.find(part, texts):
                parts.append(texts[name])
            else:
                hint = nearest(part, texts)
                raise self.spec.error(f'the message names no column "{part}".{hint}', "message")
        return ctx.database.expressions.concat(*parts)

    def may_write_unseen(self, ctx: StepContext) -> bool:
        return bool(
            self.spec.query and writes_beyond(ctx, [self._query(ctx)])
        ) or super().may_write_unseen(ctx)

    def _query(self, ctx: StepContext) -> Statement:
        table = layout_of(ctx).staging_tables[self.spec.staging].work.table
        assert self.spec.query
        return ctx.query(self.spec.query, None, table.name)

    def check(self, ctx: StepContext) -> list[str]:
        staging = layout_of(ctx).staging_tables[self.spec.staging]
        self._condition(ctx, staging)
        if self.spec.where:
            self._message(ctx, {name: staging.work.shown([name]) for name in staging.work.types})
        return []

    def explain(self, ctx: StepContext) -> list[str]:
        start = f"SELECT * FROM {work_names.staging_table(self.spec.staging)} WHERE "
        return [(start if self.spec.where else "") + self._sql(ctx).strip()]

    def tables_named(self, ctx: StepContext) -> set[str]:
        named = tables_in(ctx, self.spec.where)
        return self.names_used(ctx) if self.spec.query or "stagingtable" in named else named

    def names_used(self, ctx: StepContext) -> set[str]:
        table = work_names.staging_table(self.spec.staging).casefold()
        return {table, *names_in(ctx, self.spec.where or self.spec.query)}
