"""The readers of the file formats, one module for each name in `definition.formats.FORMATS`.

Each has `read(stream, reading)`, which gives batches of raw rows. The stream is a real file,
already unpacked and decrypted.
"""

from collections.abc import Iterator
from importlib import import_module
from typing import IO

from airflow_dtu.definition.formats import format_named_by
from airflow_dtu.sources.raw import RawBatch
from airflow_dtu.sources.reading import Reading
from airflow_dtu.workbooks.opening import is_workbook


def format_of(stream: IO[bytes], reading: Reading) -> str:
    """The job's word counts first, then a workbook's first bytes, then the file's name."""
    named = format_named_by(reading.name)
    format = reading.format.format
    if format is None and is_workbook(stream, pages=named in (None, "csv", "excel")):
        return "excel"
    format = format or named or ("fixed" if any(field.at for field in reading.fields) else "csv")
    is_text = (
        format == "excel" and reading.name.lower().endswith(".xls") and not is_workbook(stream)
    )
    return "csv" if is_text else format


def read_file(stream: IO[bytes], reading: Reading) -> Iterator[RawBatch]:
    module = import_module(f"{__name__}.{format_of(stream, reading)}")
    batches: Iterator[RawBatch] = module.read(stream, reading)
    return batches
