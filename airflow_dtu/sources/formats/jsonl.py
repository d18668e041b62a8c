"""Reads JSON Lines: one record on each line, so that a broken one rejects only itself."""

import json
from collections.abc import Iterator
from typing import IO, Any

from airflow_dtu.sources.formats.json import DECODER
from airflow_dtu.sources.formats.nested import Broken, read_records
from airflow_dtu.sources.raw import RawBatch
from airflow_dtu.sources.reading import Reading
from airflow_dtu.sources.tabular.text_lines import TextLines


def read(stream: IO[bytes], reading: Reading) -> Iterator[RawBatch]:
    if reading.format.records:
        raise reading.error("in JSON Lines each line is a record. Remove `records`.")
    lines = TextLines(stream, reading)
    records = ((lines.number, record_of(line)) for line in lines if not line.isspace())
    try:
        yield from read_records(records, reading)
    except RecursionError:
        raise reading.error("the JSON is nested too deeply.", lines.number) from None


def record_of(line: str) -> Any:
    try:
        return DECODER.decode(line)
    except json.JSONDecodeError as error:
        return Broken(f"is not valid JSON: {error.msg.removesuffix(' at').lower()}", line.rstrip())
