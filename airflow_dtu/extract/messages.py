"""`queue_in`: reads a source's messages, and acknowledges them once their rows are committed.

A message can be acknowledged only by whoever has received it, and another task commits. So the
messages go back into the queue, and are recognised afterwards by a hash of their content.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING

import sqlalchemy as sa
from xxhash import xxh3_64_intdigest

from airflow_dtu.definition import work_names
from airflow_dtu.sources.queues import Queue
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.steps.context import StepContext

if TYPE_CHECKING:
    from airflow_dtu.staging.loader import SourceLoader

_MARKS_PER_LOAD = 100_000


def _hash(body: bytes) -> int:
    return xxh3_64_intdigest(body) - 2**63


def queue_of(ctx: StepContext, name: str) -> Queue:
    source = ctx.job.sources[name]
    url = ctx.datasources.url(source.datasource or "")
    return Queue(url, ctx.variables.expand(source.queue_in or ""))


def read_messages(ctx: StepContext, name: str, loader: "SourceLoader") -> None:
    import pyarrow as pa

    from airflow_dtu.arrays import integers

    queue, marks, hashes = queue_of(ctx, name), layout_of(ctx).marks[name], array("q")

    def noted(bodies: Iterator[bytes]) -> Iterator[bytes]:
        for body in bodies:
            hashes.append(_hash(body))
            yield body

    with queue.messages() as bodies:
        loader.read_messages(queue.label, noted(bodies))
    loader.convert()
    for start in range(0, len(hashes), _MARKS_PER_LOAD):
        own, first = hashes[start : start + _MARKS_PER_LOAD], work_names.first_row(ctx.job, name)
        rows = integers(range(first + start + 1, first + start + 1 + len(own)))
        loader.loading(marks, pa.record_batch({work_names.ROW: rows, "DTUMark": integers(own)}))()
    ctx.work_log.record(marks.name, len(hashes))


def acknowledge_messages(ctx: StepContext, name: str) -> None:
    """Those that this run has read. Any that it misses come again, and have no effect."""
    marks = layout_of(ctx).marks[name].table.c.DTUMark
    read = array("q", (row[0] for row in ctx.database.each_row(sa.select(marks).order_by(marks))))

    def was_read(body: bytes) -> bool:
        index = bisect_left(read, own := _hash(body))
        return index < len(read) and read[index] == own

    if read:
        queue_of(ctx, name).acknowledge(was_read, len(read))
