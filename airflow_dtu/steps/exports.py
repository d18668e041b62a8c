"""Writes the files that a job hands on: a dataset's load files, and those of `export` steps."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from decimal import Decimal
from itertools import chain, count, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from airflow_dtu.database.types import MOMENTS
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.rules import ExportFormat, ExportSpec
from airflow_dtu.definition.types import Kind, format_moment
from airflow_dtu.errors import FileError, StepError
from airflow_dtu.journal.stored_files import FileKind, StoredFiles
from airflow_dtu.report.workbook_writer import (
    Workbook,
    is_untouched,
    keep_as_copy,
    replacing,
    write_into_template,
)
from airflow_dtu.sources.files import portable
from airflow_dtu.steps.context import StepContext
from airflow_dtu.streams.limits import MB
from airflow_dtu.workbooks.templates import Filling, find_areas

LARGEST_KEPT = 500 * MB
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.+-]*)?")
"""Tells a date where the database declares no types."""


def is_among(job: Job, path: Path, patterns: Iterable[str]) -> bool:
    """Whether a path is one of those that the job file names."""
    whole = (os.path.normpath(job.folder.absolute() / portable(pattern)) for pattern in patterns)
    path = Path(os.path.normpath(path.absolute()))
    return any(str(path) == each or path.match(each) for each in whole)


def exports_of(job: Job) -> list[tuple[ExportFormat, str]]:
    """Each file that the job writes, with its format."""
    found: list[tuple[ExportFormat, str]] = [
        (step, step.export) for step in job.all_steps() if isinstance(step, ExportSpec)
    ]
    return found + [(t.export, t.export.file) for t in job.targets.values() if t.export]


def files_read(job: Job) -> list[str]:
    """The paths and patterns of the files that the job reads."""
    sources = [source for target in job.targets.values() for source in target.sources.values()]
    mappings = [mapping for source in sources for mapping in source.mappings.values()]
    supplied = [
        mapping.construct_ or (mapping.number and mapping.number.assigned) for mapping in mappings
    ]
    paths = [each.file for each in (*job.value_maps.values(), *supplied) if each]
    paths += [entry.path for source in job.sources.values() for entry in source.file]
    paths += [source.given("mappings") for source in sources]
    paths += [export.template for export, _ in exports_of(job)]
    return [path for path in paths if isinstance(path, str)]


def export_path(ctx: StepContext, name: str) -> Path:
    return Path(os.path.normpath(ctx.job.folder / portable(ctx.variables.expand(name))))


def refuse_unfit_path(ctx: StepContext, format: ExportFormat, name: str) -> None:
    if "://" in ctx.variables.expand(name):
        raise format.error(f"an export is written to the worker's own disk, and {name} is a URL.")
    path = export_path(ctx, name)
    for each in (path, _part(path, 1)) if format.max_rows else (path,):
        if is_among(ctx.job, each, map(ctx.variables.expand, files_read(ctx.job))):
            raise format.error(f"the export would overwrite {name}, which the job reads.")
    for _, other in exports_of(ctx.job) if format.max_rows else ():
        if _is_part(export_path(ctx, other), path):
            raise format.error(f"one of the parts of {name} would be {other}, another export.")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


Batches = Iterable[Sequence[Sequence[Any]]]
"""Rows in batches, each column by column."""


class ExportSheet(NamedTuple):
    """The content of a text file, or of one sheet of a workbook."""

    title: str
    format: ExportFormat
    columns: Mapping[str, Kind | None]
    """Each with its kind, where that is known."""
    batches: Batches = ()

    def filling(self, rows: Iterable[Sequence[Any]] = ()) -> Filling:
        named = self.format.sheet
        return Filling(
            named or self.title, bool(named), self.format.first_row, [*self.columns], rows
        )


def check_template(ctx: StepContext, sheets: Sequence[ExportSheet]) -> None:
    """Raise unless the file's template, if it has one, has room for these sheets."""
    if template := sheets[0].format.template:
        try:
            find_areas(export_path(ctx, template), [sheet.filling() for sheet in sheets])
        except FileError as error:
            raise StepError(error.at(template)) from None


def write_export(ctx: StepContext, path: Path, sheets: Sequence[ExportSheet]) -> list[Path]:
    """Gives the files, which appear whole or not at all. Only a workbook takes several sheets."""
    rows = [_rows(sheet, in_workbook=is_workbook(path)) for sheet in sheets]
    most, written = sheets[0].format.max_rows, list[Path]()
    with ExitStack() as drafts:
        for contents in ([part] for part in _split(rows[0], most)) if most else [rows]:
            written.append(_part(path, len(written) + 1) if most else path)
            is_ours = is_untouched if is_workbook(path) else None
            draft = drafts.enter_context(replacing(written[-1], is_ours))
            if is_workbook(path):
                _write_workbook(ctx, draft, contents, sheets)
            else:
                _write_text(draft, sheets[0], contents[0], is_tabbed=path.suffix.lower() == ".tsv")
    _remove_earlier(ctx, path, len(written) if most else 0)
    if ctx.environment.keeps_load_files:
        _keep(ctx, written)
    return written


def _keep(ctx: StepContext, paths: Sequence[Path]) -> None:
    """A later run overwrites the files on the worker's disk, which the API server cannot see."""
    files, own = StoredFiles(ctx.journal, ctx.job.job), ctx.findings.owner
    files.delete(files.all(**own))
    if sum(path.stat().st_size for path in paths) > LARGEST_KEPT:
        ctx.stats.notes.append(f"no copy for download, as it exceeds {LARGEST_KEPT // MB} MB")
        return
    for path in paths:
        with path.open("rb") as content:
            about = {"Milestone": ctx.settings.milestone, "Name": path.name[-250:], **own}
            files.add(FileKind.LOAD_FILE, content, None, **about)


def _remove_earlier(ctx: StepContext, path: Path, parts: int) -> None:
    """What an earlier export has left, in more parts or in one file, would pass for this one's."""
    was_split = ctx.work_log.noted("parts", str(path))
    if not (parts or was_split):
        return
    stale = [*takewhile(Path.is_file, (_part(path, n) for n in count(parts + 1)))]
    stale += [path] if parts and path.is_file() else []
    others = {export_path(ctx, name) for _, name in exports_of(ctx.job)} - {path}
    for each in (each for each in stale if each not in others):
        if is_workbook(each) and not is_untouched(each):
            keep_as_copy(each)
        each.unlink()
    ctx.work_log.note("parts", str(path), {"parts": parts} if parts else {})


def _part(path: Path, number: int) -> Path:
    return path.with_stem(f"{path.stem}_{number:03}")


def _is_part(other: Path, path: Path) -> bool:
    number = other.stem.rpartition("_")[2]
    return number.isdecimal() and str(other).casefold() == str(_part(path, int(number))).casefold()


def _split(rows: Iterator[Sequence[Any]], most: int) -> Iterator[Iterator[Sequence[Any]]]:
    """At least one part. Each must be read to its end before the next."""
    yield islice(rows, most)
    for first in rows:
        yield chain([first], islice(rows, most - 1))


def _write_workbook(
    ctx: StepContext,
    draft: Path,
    rows: Sequence[Iterable[Sequence[Any]]],
    sheets: Sequence[ExportSheet],
) -> None:
    fillings = [sheet.filling(own) for sheet, own in zip(sheets, rows, strict=True)]
    if template := sheets[0].format.template:
        write_into_template(export_path(ctx, template), draft, fillings)
        return
    book = Workbook()
    for sheet, filling in zip(sheets, fillings, strict=True):
        book.add(filling.sheet, filling.header, filling.rows, has_header=sheet.format.header)
    book.write(draft)


def _write_text(
    draft: Path, sheet: ExportSheet, rows: Iterable[Sequence[Any]], *, is_tabbed: bool
) -> None:
    format = sheet.format
    try:
        with draft.open("w", encoding=format.encoding, newline="") as file:
            writer = csv.writer(file, delimiter=format.delimiter or ("\t" if is_tabbed else ","))
            if format.header:
                writer.writerow(sheet.columns)
            writer.writerows(rows)
    except UnicodeEncodeError as error:
        lacking = error.object[error.start : error.end]
        raise StepError(f'the encoding {format.encoding} has no "{lacking}".') from None


def _rows(sheet: ExportSheet, *, in_workbook: bool) -> Iterator[Sequence[Any]]:
    for batch in sheet.batches:
        columns = [
            _with_dates_spelt(values, kind, sheet.format)
            for values, kind in zip(batch, sheet.columns.values(), strict=True)
        ]
        if not in_workbook:
            columns = [_as_text(values, sheet.format.decimal) for values in columns]
        yield from zip(*columns, strict=True)


def _with_dates_spelt(
    values: Sequence[Any], kind: Kind | None, format: ExportFormat
) -> Sequence[Any]:
    if not (format.date_format or format.datetime_format):
        return values
    distinct = set(values) - {None}
    if not (kind in MOMENTS if kind else all(_ISO.fullmatch(str(value)) for value in distinct)):
        return values
    spelt = {value: _date_text(value, format) for value in distinct}
    return [spelt.get(value) for value in values]


def _date_text(value: Any, format: ExportFormat) -> Any:
    """A date may travel as text: from SQLite, or with a seventh digit of its second."""
    clock = str(value)[11:]
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        raise StepError(
            f'"{str(value)[:60]}" is not a date, and cannot be written as one.'
        ) from None
    if clock and format.datetime_format:
        return format_moment(moment, format.datetime_format)
    if not format.date_format:
        return value
    return " ".join(filter(None, [format_moment(moment, format.date_format), clock]))


def _as_text(values: Sequence[Any], point: str) -> Sequence[Any]:
    kinds = set(map(type, values))
    if bool in kinds:
        return [None if value is None else int(value) for value in values]
    if Decimal in kinds:
        values = [f"{value:f}" if isinstance(value, Decimal) else value for value in values]
        return values if point == "." else [value and value.replace(".", point) for value in values]
    if float in kinds and point != ".":
        return [repr(v).replace(".", point) if isinstance(v, float) else v for v in values]
    return values
