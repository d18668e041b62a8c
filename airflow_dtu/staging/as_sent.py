"""Keeps a source's rows as they came without an untyped table, for the rejects workbook.

A row may be rejected long after it was read. Most of its texts can then be read from its typed
values. The columns in which typing has changed a text are kept in blocks, as Parquet in Base64.
"""

from base64 import b64decode, b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import sqlalchemy as sa

from airflow_dtu.arrays import integer, integers, strings
from airflow_dtu.database.expressions import number, numbered
from airflow_dtu.definition.types import Kind
from airflow_dtu.definition.work_names import LAST_ROW, ROW
from airflow_dtu.errors import StepError
from airflow_dtu.marks import Mark
from airflow_dtu.sources.batches import HeldBatch
from airflow_dtu.spool import Spool
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.model import WorkTable
from airflow_dtu.steps.context import StepContext

_SPELT_BACK = (Kind.TEXT, Kind.INTEGER, Kind.DATE)
"""Every database gives these back as the canonical text that it was given."""
_IS_NUMBER = " is a number"

SentRow = tuple[int, dict[str, str | None], set[str]]
"""A row's DTURow, its texts by field, and the fields whose cells held a number or a date."""


def _holders(ctx: StepContext, source: str) -> list[tuple[WorkTable, dict[str, str]]]:
    """The tables that together have each row, and by field the columns that keep its text."""
    layout = layout_of(ctx)
    typed = layout.typed[source]
    fields = [name for name, type_ in typed.types.items() if type_.kind in _SPELT_BACK]
    if source not in layout.storage.direct or not (main := layout.main_of(source)):
        return [(typed, {name: name for name in fields})]
    columns = {
        item.origin.source_field: item.name
        for field in main.staged_fields
        for item in field.inputs
        if item.origin.source_field in fields and item.origin.source_field
        if item.origin.default is None
    }
    return [(typed, {name: name for name in columns}), (main.work, columns)]


class BlockPacker:
    """Makes the block for each batch of a source's rows."""

    def __init__(self, ctx: StepContext, source: str) -> None:
        self._kept = set(_holders(ctx, source)[0][1])

    def pack(self, batch: HeldBatch, typed: pa.RecordBatch) -> pa.RecordBatch:
        """One row for the table of blocks."""
        sent, columns = batch.untyped(), {}
        for name, marks in zip(batch.coercers, batch.raw.marks, strict=True):
            if name not in self._kept or not sent[name].equals(typed[name]):
                columns[name] = sent[name]
            if marks.type != pa.null():
                columns[name + _IS_NUMBER] = pc.equal(marks, integer(Mark.NATIVE))
        rows, sink = sent[ROW], pa.BufferOutputStream()
        pq.write_table(
            pa.table({ROW: rows, **columns}),
            sink,
            compression="zstd",
            use_dictionary=list(columns),
            dictionary_pagesize_limit=2**14,
            column_encoding={ROW: "DELTA_BINARY_PACKED"},
            write_statistics=False,
        )
        first, last = (integers([each.as_py()]) for each in pc.min_max(rows).values())
        content = strings([b64encode(sink.getvalue()).decode()])
        return pa.record_batch({ROW: first, LAST_ROW: last, "DTUBlock": content})


def sent_rows(ctx: StepContext, source: str, wanted: sa.Select[Any]) -> Iterator[list[SentRow]]:
    """The source's rows whose DTURow a query gives, a block's worth at a time."""
    database, blocks = ctx.database, layout_of(ctx).as_sent[source]
    holders = _holders(ctx, source)
    queries = []
    for work, columns in holders:
        texts = [
            database.expressions.as_text(work.table.c[n], work.types[n]) for n in columns.values()
        ]
        queries.append(sa.select(*numbered([work.row, *texts])).where(work.row.in_(wanted)))
    both = (sa.union_all(*queries) if queries[1:] else queries[0]).subquery()
    with Spool() as spool:  # a connection does one thing at a time
        with database.stream(sa.select(both).order_by(both.c[0])) as (_, batches):
            for batch in batches:
                spool.add([tuple(row) for row in batch])
        ranges = database.rows(sa.select(blocks.row, blocks.table.c[LAST_ROW]))
        for rows in spool.read():
            found = list(_from_blocks(ctx, blocks, ranges, rows, list(holders[0][1])))
            if sum(map(len, found)) != len(rows):
                raise StepError(f"{blocks.name} has lost rows. Run again from {blocks.filler}.")
            yield from found


def _from_blocks(
    ctx: StepContext,
    blocks: WorkTable,
    ranges: Sequence[Sequence[int]],
    rows: Sequence[Sequence[Any]],
    fields: Sequence[str],
) -> Iterator[list[SentRow]]:
    """`rows` are in order, each with its DTURow and the texts of `fields`."""
    numbers = [row[0] for row in rows]
    for first, last in ranges:
        if own := rows[bisect_left(numbers, first) : bisect_right(numbers, last)]:
            query = sa.select(blocks.table.c.DTUBlock).where(blocks.row == number(first))
            block = pq.ParquetFile(pa.BufferReader(b64decode(ctx.database.scalar(query)))).read()
            yield list(
                _merged(block, {row[0]: dict(zip(fields, row[1:], strict=True)) for row in own})
            )


def _merged(block: pa.Table, typed: Mapping[int, dict[str, Any]]) -> Iterator[SentRow]:
    """Partitions' blocks overlap, so a block need not have each of the rows."""
    for cells in block.filter(pc.is_in(block[ROW], integers(list(typed)))).to_pylist():
        marked = {name for name, cell in cells.items() if cell is True}
        row = cells.pop(ROW)
        yield row, typed[row] | cells, {name.removesuffix(_IS_NUMBER) for name in marked}
