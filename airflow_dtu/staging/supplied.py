"""Read what people supply: value maps, and constructed values."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from airflow_dtu.definition.source import FileEntry, FileFormat, Source, SourceField
from airflow_dtu.definition.supplied import AssignedNumbers, Supplied, ValueMap
from airflow_dtu.definition.types import FieldType
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.errors import InputError
from airflow_dtu.sources.files import checksum_of, find_files
from airflow_dtu.sources.parsing.literals import canonical
from airflow_dtu.sources.records import Limits
from airflow_dtu.steps.context import StepContext


def read_supplied(
    ctx: StepContext, spec: Supplied, columns: Mapping[str, FieldType], sheet: str
) -> Iterator[tuple[str, list[Any]]]:
    """Each row with its place. `sheet` is the one to prefer where the job names none."""
    if spec.table:
        datasource = spec.datasource if isinstance(spec, AssignedNumbers) else None
        info, database = ctx.table(datasource, spec.table), ctx.open(datasource)
        query = database.dml.reading(info, [info.column(name).name for name in columns])
        yield from ((info.name, list(row)) for row in database.rows(query))
        return
    from airflow_dtu.sources.reader import SourceReader
    from airflow_dtu.sources.tabular.header import MissingColumnsError

    options = {n: getattr(spec, n) for n in spec.model_fields_set & FileFormat.model_fields.keys()}
    fields = {f"f{index}": SourceField(column=name) for index, name in enumerate(columns)}
    if isinstance(spec, ValueMap) and spec.null_text is None:
        options["null_text"] = []  # NULL may well be a legacy value that needs mapping
    options.setdefault("footer", 0)  # Total or Trailer may well be a legacy value
    given = {**options, "file": [FileEntry(path=spec.file or "")], "fields": fields}
    source = Source.model_validate(given)
    files = find_files(source, ctx.job.folder, ctx.variables.expand, ctx.environment.open_remote)
    limits = Limits(ctx.database.types.decimal_digits, ctx.database.types.second_digits)
    with SourceReader(
        source, dict(zip(fields, columns.values(), strict=True)), limits, 0
    ) as reader:
        try:
            for file in files:
                ready = file.with_key(ctx.environment.private_key)
                for _ in reader.read_file(
                    replace(ready, preferred_sheet=sheet[:31]), holds_back=True
                ):
                    pass
        except MissingColumnsError as error:
            raise InputError(f"{error.finding} Correct the header.") from None

        def location_of(row: int) -> str:
            return f"{files[row // ROWS_PER_FILE].label}:{row % ROWS_PER_FILE}"

        for batch in reader.typed():
            if batch.problems.num_rows:
                (problem,) = batch.problems.slice(0, 1).to_pylist()
                index = location_of(problem["DTURow"])
                raise InputError(f'{index}: "{problem["Value"]}": {problem["Message"]}.')
            for row in batch.rows.to_pylist():
                yield location_of(row["DTURow"]), [row[field] for field in fields]


def checksums(ctx: StepContext, spec: Supplied) -> list[str]:
    """The SHA-256 of each file that it reads now."""
    if not spec.file:
        return []
    source = Source.model_validate({"file": spec.file, "fields": {"any": "text"}})
    with suppress(InputError, OSError):  # reading them will say what is wrong
        files = find_files(
            source, ctx.job.folder, ctx.variables.expand, ctx.environment.open_remote
        )
        return [checksum_of(file.path) for file in files]
    return []


def as_key(value: Any) -> str:
    return (canonical(value) or "").strip()
