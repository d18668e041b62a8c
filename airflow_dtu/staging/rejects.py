"""Rejects rows and warns of them: the journal gets the problem and the row as it came."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.expressions import ONE, ZERO, Expression, flag, number
from airflow_dtu.definition import work_names
from airflow_dtu.definition.types import INTEGER, TEXT
from airflow_dtu.definition.work_names import ROWS_PER_FILE, ROWS_PER_SOURCE, first_row
from airflow_dtu.errors import StepError
from airflow_dtu.journal.findings import ERROR, WARNING
from airflow_dtu.journal.reject_counts import reason_to_stop, rejected_rows
from airflow_dtu.journal.schema import FILE, REJECTED_ROW
from airflow_dtu.sources.corrections import PLAIN_NUMBER, DetectedFormat
from airflow_dtu.spool import Spool
from airflow_dtu.staging.checks import Fault, found_in
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import WorkTable
from airflow_dtu.steps.context import StepContext

if TYPE_CHECKING:
    from airflow_dtu.staging.as_sent import SentRow

DEPENDS = "depends on a rejected row"


class RowFlags:
    """Rejects the rows of one work table, or warns of them."""

    def __init__(self, ctx: StepContext, work: WorkTable) -> None:
        self._ctx = ctx
        self._database = ctx.database
        self._work = work

    def listed(
        self, messages: dict[int, str], reason: str, field: str | None, value: Expression | None
    ) -> Fault:
        """A fault of the rows with these ids, each with a message of its own."""
        database, text = self._database, self._database.types.sql_type(TEXT)
        table = database.scratch.create({"Id": database.types.row_key, "Message": text})
        texts = [each.replace("\0", "") for each in messages.values()]
        database.dml.load_values(
            table, [list(messages), texts], [ColumnInfo("Message", TEXT, text)]
        )
        database.tables.analyze(table)
        is_listed: Expression = table.c.Id == self._work.id
        rows = self._work.table.join(table, is_listed)
        return Fault(is_listed, reason, field, value, table.c.Message, rows)

    def reject_any(self, faults: Iterable[Fault]) -> None:
        """For many faults that need only the work table."""
        self.record(found_in(self._database, self._work.table, faults, self._work.is_good))

    def record(
        self, faults: Iterable[Fault], severity: str = ERROR, *, among: Expression | None = None
    ) -> int | None:
        """Give the batch in which problems were recorded, or None if no good row has any."""
        findings, work = self._ctx.findings, self._work
        batch, count = findings.next_batch(), 0
        for fault in faults:
            columns = {
                "Severity": severity,
                "WorkTable": work.name,
                "WorkRow": work.id,
                "DTURow": work.row,
                "Record": work.record,
                "Field": fault.field,
                "Value": fault.value,
                "Reason": fault.reason,
                "Message": fault.message,
                "Unresolved": ONE if fault.is_unresolved else None,
            }
            rows = sa.select().select_from(work.table if fault.rows is None else fault.rows)
            rows = rows.where(work.is_good if among is None else among, fault.condition)
            count += findings.insert(batch, columns, rows)
        if not count:
            return None
        findings.spool(batch)
        self.mark(batch, severity)
        return batch

    def mark(self, batch: int, severity: str) -> None:
        """Set the flags of the rows that a batch of problems names."""
        problems = self._ctx.findings.problems
        said = sa.func.coalesce(problems.c.Message, problems.c.Reason)
        text = sa.case(
            (problems.c.Field.is_(None), said),
            else_=self._database.expressions.concat(problems.c.Field, ": ", said),
        )
        rows = (
            sa.select(problems.c.WorkRow.label("id"), sa.func.min(text).label("text"))
            .where(self._ctx.findings.in_batch(batch))
            .group_by(problems.c.WorkRow)
            .subquery()
        )
        flags: dict[str, Any] = {
            work_names.GARBAGE_TEXT: rows.c.text,
            work_names.NOTED_TEXT: rows.c.text,
        }
        if severity == ERROR:
            flags |= {work_names.IS_GARBAGE: 1, work_names.REJECTED_BY: self._ctx.step_id}
            keep_rejected_rows(self._ctx, self._ctx.findings.in_batch(batch))
        database, work = self._database, self._work
        database.write(database.dml.update_from(work.table, flags, work.id == rows.c.id))

    def take_from_user(self) -> int | None:
        """Journal the flags that the user's SQL has set. It cannot lift a rejection."""
        table = self._work.table
        garbage, text = table.c[work_names.IS_GARBAGE], table.c[work_names.GARBAGE_TEXT]
        noted, is_open = table.c[work_names.NOTED_TEXT], table.c[work_names.REJECTED_BY].is_(None)
        says_more = sa.and_(text.is_not(None), sa.or_(noted.is_(None), noted != text))
        unclear = sa.or_(garbage.is_(None), sa.and_(garbage == ZERO, ~is_open))
        reason = sa.func.coalesce(text, "flagged as garbage by the job's SQL")
        rejected = Fault(sa.and_(is_open, garbage != ZERO), reason)
        warned = Fault(sa.and_(is_open, says_more), reason)
        if not found_in(self._database, table, [rejected, warned, Fault(unclear, "")]):
            return None
        cleared = {work_names.IS_GARBAGE: flag(~is_open)}
        self._database.write(sa.update(table).values(cleared).where(unclear))
        batch = self.record([rejected], among=is_open)
        self.record([warned], WARNING)
        return batch

    def lift(self, step_id: str) -> None:
        """Take back the rejections of a step that is about to run again."""
        table = self._work.table
        lifted = dict.fromkeys(work_names.FLAG_TEXTS) | {work_names.IS_GARBAGE: 0}
        statement = sa.update(table).values(lifted)
        self._database.write(statement.where(table.c[work_names.REJECTED_BY] == step_id))

    def location(self, row: Expression) -> Expression:
        """Where a row stands: its line, and its file where a source has several."""
        expressions, journal = self._database.expressions, self._ctx.journal
        line = row % number(work_names.ROWS_PER_FILE)
        parts: list[str | Expression] = ["line ", expressions.as_text(line, INTEGER)]
        read = journal.select(FILE, RunID=self._ctx.run_id)
        if len(read) > len({file.Source for file in read}):
            files = journal.table(FILE)
            path = sa.select(sa.func.min(files.c.Path)).where(
                files.c.RunID == self._ctx.run_id, files.c.FirstRow == row - line
            )
            parts += [" of ", journal.database.dml.skip_locked(path, files).scalar_subquery()]
        return sa.case(
            (row.is_(None), expressions.concat("another row")), else_=expressions.concat(*parts)
        )


def keep_rejected_rows(ctx: StepContext, among: sa.ColumnElement[bool]) -> None:
    """The source rows that these problems reject."""
    problems = ctx.findings.problems
    rejected = sa.select(problems.c.DTURow).where(among, problems.c.Severity == ERROR)
    keep_rows(ctx, ctx.database.dml.skip_locked(rejected, problems))


def keep_rows(ctx: StepContext, rejected: sa.Select[Any]) -> None:
    """The source rows whose DTURow a query gives."""
    import pyarrow as pa

    (row,) = rejected.selected_columns
    offset = row - row % number(ROWS_PER_SOURCE)
    offsets = {row[0] for row in ctx.database.rows(rejected.with_only_columns(offset).distinct())}
    with Spool() as spool:  # a connection does one thing at a time
        for name, source in ctx.job.sources.items():
            if first_row(ctx.job, name) in offsets and not source.fill:
                for rows in _rows(ctx, name, rejected):
                    spool.add(pa.record_batch(rows))
        for rows in spool.read():
            ctx.findings.load(rows, into=REJECTED_ROW)


def _rows(
    ctx: StepContext, source: str, rejected: sa.Select[Any]
) -> Iterator[dict[str, list[Any]]]:
    from airflow_dtu.staging.as_sent import sent_rows

    files = ctx.journal.select(FILE, RunID=ctx.run_id, Source=source)
    formats = {file.FirstRow: DetectedFormat.from_json(file.Spelling) for file in files}
    if source in layout_of(ctx).as_sent:
        batches = sent_rows(ctx, source, rejected)
    else:
        batches = _untyped_rows(ctx, source, rejected, list(formats.values()))
    for rows in filter(None, batches if files else ()):
        cells = [_cells(texts, own, formats[row - row % ROWS_PER_FILE]) for row, texts, own in rows]
        yield {"DTURow": [row[0] for row in rows], "Cells": cells}


def _untyped_rows(
    ctx: StepContext, source: str, rejected: sa.Select[Any], formats: list[DetectedFormat]
) -> Iterator[list["SentRow"]]:
    layout, fields = layout_of(ctx), formats[0].fields
    untyped, typed = layout.untyped[source], layout.typed[source]
    native = [name for name in fields if any(name in each.native for each in formats)]
    query = sa.select(untyped.row, *(untyped.table.c[name] for name in fields))
    if native:
        query = query.add_columns(*(typed.table.c[name] for name in native))
        query = query.select_from(untyped.table.outerjoin(typed.table, typed.row == untyped.row))

    def sent(row: Sequence[Any]) -> "SentRow":
        texts = dict(zip(fields, row[1:], strict=False))
        values = zip(native, row[len(fields) + 1 :], strict=True)
        return (
            row[0],
            texts,
            {name for name, value in values if not _is_grouped(texts[name], value)},
        )

    with ctx.database.stream(query.where(untyped.row.in_(rejected))) as (_, batches):
        for rows in batches:
            yield [*map(sent, rows)]


def _is_grouped(text: str | None, value: Any) -> bool:
    """Only the typed value tells the number 1.234 from the text that means 1234."""
    is_plain = text and "." in text and PLAIN_NUMBER.fullmatch(text)
    return bool(text and is_plain and value and float(value) == float(text.replace(".", "")))


def _cells(texts: dict[str, str | None], numbers: set[str], detected: DetectedFormat) -> str:
    """A JSON list of texts. One that was stored as a number stands in a list of its own."""
    cells: list[Any] = [texts[name] for name in detected.fields]
    for name in numbers.intersection(detected.native):
        if PLAIN_NUMBER.fullmatch(texts[name] or ""):
            cells[detected.fields.index(name)] = [texts[name]]
    return json.dumps(cells, ensure_ascii=False)


def stop_at_rejects(ctx: StepContext) -> None:
    if reason := reason_to_stop(rejected_rows(ctx.journal, ctx.run_id), ctx.job):
        kept = "nothing more" if ctx.checkpoint.progress else "nothing"
        raise StepError(f"{reason} The step has kept {kept}.")
