"""Reads the rows of a Parquet file. A row's line is its number."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_dtu.sources import header
from airflow_dtu.sources.arrow_columns import raw_batch
from airflow_dtu.sources.raw import BATCH_BYTES, RawBatch, joined
from airflow_dtu.sources.reading import Reading
from airflow_dtu.streams.limits import MB

_MOST_ROWS = 4_096
"""The file's sizes say nothing of a long value that many rows repeat."""


def read(stream: IO[bytes], reading: Reading) -> Iterator[RawBatch]:
    header.require_no_lines(reading)
    try:
        yield from joined(
            _batches(pq.ParquetFile(stream, buffer_size=MB, pre_buffer=False), reading)
        )
    except (pa.ArrowException, OSError) as error:
        raise reading.error(
            f"this is not a whole Parquet file: {str(error).splitlines()[0].rstrip('.')}. "
            "Have it sent again."
        ) from None


def _batches(file: pq.ParquetFile, reading: Reading) -> Iterator[RawBatch]:
    paths = list(_paths(file.schema_arrow, (), header.wanted_keys(reading)))
    columns = header.of_columns([".".join(path) for path in paths], reading, "file")
    wanted = [None if place is None else paths[place] for place in columns.places]
    total, done = file.metadata.num_rows, 0
    size = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
    rows = max(1, min(_MOST_ROWS, BATCH_BYTES * total // (size or 1)))
    names = list(dict.fromkeys(path[0] for path in wanted if path))
    for batch in file.iter_batches(rows, columns=names, use_threads=False):
        yield raw_batch(
            [_column(batch, path) if path else None for path in wanted], done, len(batch), reading
        )
        done += len(batch)
        reading.progress(done / total)


def _paths(
    fields: pa.Schema, above: tuple[str, ...], wanted: set[str]
) -> Iterator[tuple[str, ...]]:
    """A struct's members are columns, as in address.city, unless the job takes it whole."""
    for field in fields:
        path = (*above, field.name)
        if pa.types.is_struct(field.type) and header.key(".".join(path)) not in wanted:
            yield from _paths(field.type, path, wanted)
        else:
            yield path


def _column(batch: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    column = batch.column(path[0])
    for name in path[1:]:
        column = column.flatten()[column.type.get_field_index(name)]
    return column
