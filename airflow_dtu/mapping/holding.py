"""Hold rows of a working table back, and keep them with the run."""

from collections.abc import Sequence

import sqlalchemy as sa

from airflow_dtu.database.expressions import Expression, Query, any_of, number, numbered
from airflow_dtu.database.transfer import read_rows
from airflow_dtu.journal.findings import ERROR
from airflow_dtu.journal.results import HELD_BACK, store_result
from airflow_dtu.journal.schema import FLOW, STAGING_AUDIT
from airflow_dtu.mapping.tables import HELD, ROW, WorkingTable
from airflow_dtu.staging.checks import Fault
from airflow_dtu.steps.context import StepContext


def keep_held_rows(
    ctx: StepContext, table: str, columns: dict[str, Expression], rows: Query
) -> None:
    """For the rejects workbook. The first column is the number that their problems have."""
    found = rows.with_only_columns(*numbered(columns.values())).subquery()
    with read_rows(ctx.database, sa.select(found).order_by(found.c.k0), to_the_end=True) as (
        _,
        batches,
    ):
        store_result(ctx.findings, table, HELD_BACK, list(columns), (r for b in batches for r in b))


class Holding:
    """The rows of a working table that one step holds back. Each gets a number and a reason."""

    def __init__(self, ctx: StepContext, working: WorkingTable, before: int = 0) -> None:
        """`before` is the highest number that earlier steps have given."""
        self._ctx, self._working, self._table = ctx, working, working.table
        self._before = self.highest = before
        self._found: sa.Table | None = None
        """Their legacy keys and numbers, so that only the search reads all of the working table."""

    @property
    def rows(self) -> int:
        return self.highest - self._before

    def among_held(self, above: int) -> list[Expression]:
        """Joins the working table to the rows that this step has given a number above this one."""
        found = self._keys()
        same = [self._table.c[name] == found.c[name] for name in self._working.key]
        return [*same, found.c[ROW] > number(above)]

    def _keys(self) -> sa.Table:
        if self._found is None:
            shape = {name: self._working.shape[name] for name in (*self._working.key, ROW)}
            self._found = self._ctx.database.scratch.create(shape)
        return self._found

    def hold(self, faults: Sequence[Fault]) -> None:
        if not faults:
            return
        database, findings, table = self._ctx.database, self._ctx.findings, self._table
        concat, is_new, found = (
            database.expressions.concat,
            self.among_held(self.highest),
            self._keys(),
        )
        if not self._number(any_of([fault.condition for fault in faults])):
            return
        batch = findings.next_batch()
        for fault in faults:
            said = fault.reason if fault.message is None else fault.message
            columns = {
                "Severity": ERROR,
                "WorkTable": self._working.name,
                "WorkRow": found.c[ROW],
                "Record": concat(*self._working.shown_key()),
                "Field": fault.field,
                "Reason": fault.reason,
                "Message": concat(said, " (", *self._working.shown_key(), ")"),
                "Value": fault.value,
            }
            which = [*is_new, fault.condition] if faults[1:] else is_new
            findings.insert(
                batch,
                columns,
                sa.select().select_from(table if fault.rows is None else fault.rows).where(*which),
            )
        findings.spool(batch)
        problems = findings.problems
        first = sa.func.min(concat(problems.c.Field, ": ", problems.c.Reason)).label("said")
        reasons = sa.select(problems.c.WorkRow.label("id"), first).where(findings.in_batch(batch))
        told = reasons.group_by(problems.c.WorkRow).subquery()
        key = self._working.key
        marks = sa.select(*numbered(found.c[name] for name in key), told).where(
            found.c[ROW] == told.c.id
        )
        shape = {f"k{index}": self._working.shape[name] for index, name in enumerate(key)}
        rows = database.scratch.fill(
            shape | {n: self._working.shape[n] for n in (ROW, HELD)}, marks
        )
        same = sa.and_(
            *(table.c[name] == rows.c[own] for name, own in zip(key, shape, strict=True))
        )
        database.write(
            database.dml.update_from(table, {ROW: rows.c[ROW], HELD: rows.c[HELD]}, same)
        )

    def _number(self, which: Expression) -> int:
        """Only the rows that are held back need a number, by which the journal counts them."""
        database, found = self._ctx.database, self._keys()
        key = [self._table.c[name] for name in self._working.key]
        rank = number(self.highest) + sa.func.row_number().over(order_by=key)
        columns = dict(zip(found.c.keys(), [*key, rank], strict=True))
        rows = sa.select().select_from(self._table).where(self._working.is_good, which)
        self.highest += (new := database.scratch.insert_few(found, columns, rows))
        database.tables.analyze(found)
        return new

    def record(self, staged: int, loaded: int) -> None:
        """Keep the rows for the rejects workbook, and count them among the run's rejects."""
        ctx, working = self._ctx, self._working
        if self.rows:
            keep_held_rows(
                ctx, working.name, self._shown(), sa.select().where(*self.among_held(self._before))
            )
        own = {"Target": working.target.name, "Source": working.source_name, "Stage": "read"}
        read = ctx.journal.first(FLOW, RunID=ctx.run_id, **own)
        total = max(read.RowsCounted if read else 0, staged)
        counts = {"RowsRead": total, "Staged": staged, "LeftOut": total - staged}
        counts |= {"Rejected": self.highest, "Inserted": loaded, "Applied": 1}
        names = {"Staging": working.name, "WorkTable": working.name}
        ctx.journal.insert(STAGING_AUDIT, **names, **counts, **ctx.findings.owner)

    def _shown(self) -> dict[str, Expression]:
        """The legacy key, and the fields. One that is translated follows what it is made from."""
        working = self._working
        names = [ROW, *working.key]
        for field in working.target.columns:
            made_from = (
                working.mappings[field].legacy_columns if working.is_translated(field) else []
            )
            names += [*(working.legacy(column).name for column in made_from), field]
        return {name: self._table.c[name] for name in names}
