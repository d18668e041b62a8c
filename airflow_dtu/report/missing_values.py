"""The values that a run's value maps lack, as a workbook that can serve as those maps."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

from airflow_dtu import names
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.supplied import ValueMap
from airflow_dtu.errors import FileError, InputError, JobError
from airflow_dtu.journal.results import MISSING, read_results, result_rows
from airflow_dtu.journal.store import Journal
from airflow_dtu.report.workbook_writer import Workbook, replacing
from airflow_dtu.sources.tabular.header import SEARCHED_ROWS, key
from airflow_dtu.workbooks.appending import NewRow, append_rows
from airflow_dtu.workbooks.cells import Sheet, shown, texts
from airflow_dtu.workbooks.opening import open_workbook

_HEADER = ["Legacy", "Target", "Rows"]


@dataclass
class _Map:
    """A value map's entries, and the values that it lacks."""

    header: list[str]
    """The legacy columns, then Target and Rows."""
    entries: dict[tuple[str, ...], str | None] = field(default_factory=dict)
    lacking: Counter[tuple[str, ...]] = field(default_factory=Counter)

    def rows(self) -> Iterator[tuple[str | int | None, ...]]:
        """The values that it lacks, the most frequent first, and then its entries."""
        for legacy in sorted(self.entries, key=lambda legacy: (-self.lacking[legacy], legacy)):
            yield *legacy, self.entries[legacy], self.lacking[legacy] or None


def write_missing(journal: Journal, job: Job, run_id: int, path: Path) -> None:
    """A workbook that is there gains the missing values, and keeps all else."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        raise JobError(f"--missing writes a workbook, so {path.name} must end in .xlsx.")
    maps: dict[str, _Map] = {}
    for result in (each for each in read_results(journal, run_id) if each.level == MISSING):
        own = maps.setdefault(result.name, _Map(result.columns))
        for *legacy, target, rows in result_rows(journal, run_id, result):
            own.entries[tuple(legacy)] = target
            own.lacking[tuple(legacy)] += rows or 0
    if path.exists():
        _add_to(path, job, maps)
        return
    book = Workbook()
    for name, own in (maps or {"Nothing is missing": _Map(_HEADER)}).items():
        book.add(name, own.header, own.rows(), texts=own.header[:-1])
    book.save(path)


def _add_to(path: Path, job: Job, maps: dict[str, _Map]) -> None:
    added: dict[str, list[NewRow]] = {}
    try:
        with path.open("rb") as stream, open_workbook(stream) as sheets:
            for name, own in maps.items():
                spec = job.value_maps.get(name) or ValueMap(values={})
                is_its_file = bool(spec.file) and path.resolve().match(
                    str(job.folder.resolve() / (spec.file or ""))
                )
                title, rows = _new_rows(sheets, name, spec, own, is_its_file=is_its_file)
                if rows and is_its_file and (spec.range or "")[-1:].isdecimal():
                    raise FileError(f"the range {spec.range} of {name} would not include them.")
                added[title] = [*added.get(title, []), *rows]
        if any(added.values()):
            with replacing(path) as draft:
                append_rows(path, draft, added)
    except (FileError, BadZipFile, UnicodeError) as error:
        raise InputError(
            f"{path} cannot take the missing values, and stays as it is: {error}"
        ) from None


def _new_rows(
    sheets: list[Sheet], name: str, spec: ValueMap, own: _Map, *, is_its_file: bool
) -> tuple[str, list[NewRow]]:
    """The sheet that the map is read from, or else a new one, with the rows that it lacks."""
    title = (spec.sheet if is_its_file else None) or name[:31]
    named = names.find(title, [sheet.name for sheet in sheets])
    for sheet in sorted(sheets, key=lambda sheet: not sheet.visible):
        if not (sheet.name == named or (is_its_file and not named)):
            continue
        for line, cells in islice(sheet.rows(), SEARCHED_ROWS):
            header = list(map(key, texts(cells)))
            for columns in ([*spec.from_, spec.to], own.header[:-1]):
                if all(key(column) in header for column in columns):
                    positions = [
                        header.index(key(c)) for c in (*columns, "Rows") if key(c) in header
                    ]
                    below = (cells for number, cells in sheet.rows() if number > line)
                    legacy = positions[: len(columns) - 1]
                    listed = {
                        tuple(shown(cells.get(position, ""))[0].strip() for position in legacy)
                        for cells in below
                    }
                    new = [row for row in own.rows() if row[-1] and row[:-2] not in listed]
                    return sheet.name, [dict(zip(positions, row, strict=False)) for row in new]
    if named:
        raise FileError(
            f'its sheet "{named}" lacks the columns {", ".join(spec.from_)} and {spec.to}.'
        )
    return title, [dict(enumerate(row)) for row in (own.header, *own.rows())]
