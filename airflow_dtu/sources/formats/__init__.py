"""The readers of the file formats, one module for each name in `definition.formats.FORMATS`.

Each has `read(stream, reading)`, which gives batches of raw rows. The stream is a real file,
already unpacked and decrypted. A reader matches its columns with `tabular.header.of_columns`, and
passes rows of text to `raw.in_batches`; one with nested records calls `nested.read_records`.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import IO

import pyarrow as pa

from airflow_dtu.arrays import content, holds, integers
from airflow_dtu.definition.formats import format_named_by
from airflow_dtu.definition.types import Kind
from airflow_dtu.marks import Mark
from airflow_dtu.sources.raw import RawBatch
from airflow_dtu.sources.reading import Reading
from airflow_dtu.workbooks.cells import SHORTENED, is_shortened
from airflow_dtu.workbooks.opening import is_workbook


def format_of(stream: IO[bytes], reading: Reading) -> str:
    """The file's format: by the job's `format`, else a workbook's first bytes, else its name."""
    named = format_named_by(reading.name)
    format = reading.format.format
    if format is None and is_workbook(stream, pages=named in (None, "csv", "excel")):
        return "excel"
    format = format or named or ("fixed" if any(field.at for field in reading.fields) else "csv")
    if format == "excel" and reading.name.lower().endswith(".xls") and not is_workbook(stream):
        return "csv"
    return format


def read_file(stream: IO[bytes], reading: Reading) -> Iterator[RawBatch]:
    module = import_module(f"{__name__}.{format_of(stream, reading)}")
    return (_with_shortened_marked(batch, reading) for batch in module.read(stream, reading))


def _with_shortened_marked(batch: RawBatch, reading: Reading) -> RawBatch:
    """A float is the only type in which 4.00638E+12 is all that there is to say."""
    marks = list(batch.marks)
    for index, (field, values) in enumerate(zip(reading.fields, batch.values, strict=True)):
        if field.type.kind == Kind.FLOAT or not holds(content(values), SHORTENED.encode()):
            continue
        existing = [0] * len(batch) if marks[index].type == pa.null() else marks[index].to_pylist()
        found = [
            mark or (Mark.SHORTENED if is_shortened(value or "") else Mark.TEXT)
            for mark, value in zip(existing, values.to_pylist(), strict=True)
        ]
        if any(found):
            marks[index] = integers(found)
    return replace(batch, marks=marks)
