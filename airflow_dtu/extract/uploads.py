"""Reads a file that was uploaded in Airflow, with the corrections that were made to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from airflow_dtu.definition.source import Source
from airflow_dtu.errors import InputError
from airflow_dtu.journal.stored_files import FileKind, StoredFile, StoredFiles, upload_path
from airflow_dtu.sources.files import Correction, HeldFile, InputFile, override_file
from airflow_dtu.steps.context import StepContext


def uploaded(files: StoredFiles, upload: StoredFile, source: Source) -> InputFile:
    held = HeldFile(upload.Name, b"".join(files.read(upload)))
    return override_file(source, upload_path(upload), lambda _: held)


def with_corrections(ctx: StepContext, name: str, inputs: Sequence[InputFile]) -> list[InputFile]:
    """`inputs` are the source's upload, or its sheets."""
    files = StoredFiles(ctx.journal, ctx.job.job)
    found: dict[str, list[tuple[int, Correction]]] = {each.label: [] for each in inputs}
    for stored in map(files.get, ctx.request.corrections):
        for label, correction in _corrections(files, stored, name, ctx.job.sources[name]):
            if label not in found:
                raise InputError(
                    f"{stored.Name} is not the rejects workbook of this upload. Go back and "
                    "discard this correction, and download the workbook from the preview."
                )
            found[label].append((stored.RunID, correction))
    return [replace(each, corrections=found[each.label]) for each in inputs]


def _corrections(
    files: StoredFiles, stored: StoredFile, name: str, source: Source
) -> Iterator[tuple[str | None, Correction]]:
    """Each with the label of the file that it is for."""
    from airflow_dtu.sources.formats.rejects_workbook import corrected_sheets

    for (label, line), cells in files.typed_cells([stored]).items():
        yield label, {line: cells}
    if stored.Kind == FileKind.WORKBOOK:
        for sheet in corrected_sheets(uploaded(files, stored, source), name, source)[0]:
            yield sheet.original_format.upload if sheet.original_format else None, sheet
