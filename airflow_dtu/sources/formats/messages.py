"""Reads the messages of a queue, each one record in JSON. No message can fail the others."""

from collections.abc import Iterable, Iterator
from typing import Any

from airflow_dtu.sources.formats.jsonl import record_of
from airflow_dtu.sources.formats.nested import Broken, read_records
from airflow_dtu.sources.raw import RawBatch
from airflow_dtu.sources.reading import Reading
from airflow_dtu.streams.limits import MAX_CELL


def read_messages(bodies: Iterable[bytes], reading: Reading) -> Iterator[RawBatch]:
    return read_records(enumerate(map(_record, bodies), 1), reading, each_alone=True)


def _record(body: bytes) -> Any:
    try:
        text = body.decode("utf-8-sig")
        if len(body) > MAX_CELL:
            return Broken("is larger than 1 MB, which is the limit", text)
        return record_of(text)
    except UnicodeError:
        return Broken("is not UTF-8 text", body.decode(errors="backslashreplace"))
    except RecursionError:
        return Broken("is nested too deeply", text)
