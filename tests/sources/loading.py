"""Reads a source the way an import does, and returns the result as plain Python values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airflow_dtu.definition.source import Source
from airflow_dtu.sources.files import find_files
from airflow_dtu.sources.reader import SourceReader
from airflow_dtu.sources.records import FileRecord, Limits

NO_LIMITS = Limits()


@dataclass
class Loaded:
    untyped: list[tuple]
    typed: list[tuple]
    problems: list[tuple]
    notices: list[str]
    files: list[FileRecord]

    @property
    def good(self) -> list[tuple]:
        return [row[3:] for row in self.typed if not row[1]]

    @property
    def lines(self) -> list[int]:
        return [row[0] for row in self.typed]

    @property
    def rejects(self) -> dict[int, str]:
        return {row[0]: row[2] for row in self.typed if row[1]}

    @property
    def outcomes(self) -> list[str | None]:
        """For each row the first field's value, or "!" and the reason for its reject."""
        return ["!" + row[2].split(": ", 1)[-1] if row[1] else row[3] for row in self.typed]


def tuples(batch: Any) -> list[tuple]:
    batch.validate(full=True)
    return list(zip(*(column.to_pylist() for column in batch.columns), strict=True))


def reader_of(source: Source, limits: Limits = NO_LIMITS, **options: Any) -> SourceReader:
    types = {name: field.type for name, field in source.fields.items()}
    return SourceReader(source, types, limits, options.pop("first_row", 0), **options)


def finish(reader: SourceReader, read: Any) -> Loaded:
    held = [*filter(None, read or ()), *reader.held()]
    untyped = [row for batch in held for row in tuples(batch.untyped())]
    batches = [batch.typed() for batch in held]
    typed = [row for batch in batches for row in tuples(batch.rows)]
    problems = [row for batch in batches for row in tuples(batch.problems)]
    assert [row[0] for row in typed] == [row[0] for row in untyped]
    assert {row[0] for row in problems} == {row[0] for row in typed if row[1]}
    assert sum(file.rows for file in reader.files) == len(typed)
    return Loaded(untyped, typed, problems, [n.message for n in reader.notices], reader.files)


def load(path: Path, fields: Any, limits: Limits = NO_LIMITS, **settings: Any) -> Loaded:
    """`fields` is as in a job, or the names of text fields with spaces between."""
    if isinstance(fields, str):
        fields = dict.fromkeys(fields.split(), "text")
    source = Source.model_validate({"file": path.name, "fields": fields, **settings})
    files = find_files(source, path.parent, str, Path)
    with reader_of(source, limits) as reader:
        return finish(reader, (batch for file in files for batch in reader.read_file(file)))
