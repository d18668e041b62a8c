"""Erases the uploads, load files and stored previews that hold a record.

A file is deleted whole, so it is enough that the key may stand in one of its rows.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import sqlalchemy as sa

from airflow_dtu.definition.types import TEXT, Kind
from airflow_dtu.errors import DtuError, FileError, counted
from airflow_dtu.extract.uploads import uploaded
from airflow_dtu.journal import schema
from airflow_dtu.journal.previews import PreviewRow, Previews, files_of
from airflow_dtu.journal.runs import Request, Runs
from airflow_dtu.journal.stored_files import FileKind, StoredFile, StoredFiles
from airflow_dtu.sources.formats.rejects_workbook import corrected_sheets
from airflow_dtu.sources.opened_file import OpenedFile, copied
from airflow_dtu.sources.reading import FieldSpec, Reading
from airflow_dtu.steps.context import StepContext
from airflow_dtu.undo.forget_input import Erasure
from airflow_dtu.undo.record import Record
from airflow_dtu.workbooks.cells import texts
from airflow_dtu.workbooks.opening import open_workbook

Row = Iterable[str | None]

_WORD = re.compile(r"[a-z0-9]+")
_DIGITS = re.compile(r"[0-9]+")
_GROUPING = re.compile(r"(?<=[0-9])[.,' ](?=[0-9]{3}(?![0-9]))")
_SPELT_ALIKE = (Kind.TEXT, Kind.INTEGER)
"""A file may write the other parts of a key, such as dates, in any way."""
_IN_PREVIEWS = (
    (schema.PREVIEW, ("Error",)),
    (schema.PREVIEW_RECORD, ("Shown",)),
    (schema.PROBLEM, ("Record", "Value", "Reason", "Message")),
    (schema.REJECTED_ROW, ("Cells",)),
    (schema.RESULT_ROW, ("Cells",)),
)


def _words(text: str) -> set[str]:
    """In ASCII, which every encoding spells alike, and without the zeros before a number."""
    return {word.lstrip("0") for word in _WORD.findall(text.lower())}


class FileErasure:
    """Finds and deletes the job's stored files and previews in which a record's key may stand."""

    def __init__(self, ctx: StepContext, record: Record, erasure: Erasure) -> None:
        self._ctx, self._erasure = ctx, erasure
        self._files = StoredFiles(ctx.journal, ctx.job.job)
        formers = [key for life in record.lives for key, _ in life.former_keys]
        kinds = [leaf.column.type.kind for leaf in record.key.leaves]
        self._keys = [
            _words(
                " ".join(
                    t or "" for t, kind in zip(key, kinds, strict=True) if kind in _SPELT_ALIKE
                )
            )
            for key in (record.given, *(formers if record.has_plain_key else ()))
        ]

    def erase(self, *, is_key_computed: bool) -> None:
        """Where a rule or a fill makes the key, any upload may hold the record."""
        ctx, files = self._ctx, self._files.all()
        previews = Previews(ctx.journal, ctx.job)
        ids = {
            file.FileID
            for file in files
            if (is_key_computed and file.Kind != FileKind.LOAD_FILE) or self._may_hold(file)
        }
        runs = [*previews.all(), *Runs(ctx.journal, ctx.job).all()]
        read = {run.RunID: files_of(Request.from_json(run.Request)) for run in runs}
        for file in files:
            if file.Kind in (FileKind.CELLS, FileKind.WORKBOOK) and file.RunID in read:
                read[file.RunID].add(file.FileID)
        # A correction has cells without their key, or a key for a row of the upload.
        while more := {id_ for own in read.values() if own & ids for id_ in own} - ids:
            ids |= more
        shown = [
            each
            for each in previews.all()
            if read[each.RunID] & ids or self._is_in(self._of_preview(each))
        ]
        erased = [file for file in files if file.FileID in ids]
        self._files.delete(erased)
        previews.delete(shown)
        self._erasure.whole += [f"the stored {file.Kind} {file.Name}" for file in erased]
        self._erasure.whole += [counted(len(shown), "stored preview")] if shown else []

    def _is_in(self, rows: Iterable[Row]) -> bool:
        """A number counts as a whole, and a word with letters also as a part of another."""
        found = False
        for row in rows:  # to the end, which frees the connection
            text = "\t".join(filter(None, row))
            numbers = _DIGITS.findall(f"{text} {_GROUPING.sub('', text)}")
            words, lower = _words(" ".join([text, *numbers])), text.lower()
            found = found or any(
                all(word in (lower if word.islower() else words) for word in key)
                for key in self._keys
            )
        return found

    def _may_hold(self, file: StoredFile) -> bool:
        try:
            return self._is_in(self._rows(file))
        except (DtuError, FileError):
            return True

    def _rows(self, file: StoredFile) -> Iterator[Row]:
        if file.Kind == FileKind.UPLOAD:
            yield from self._read_as_source(file)
        if file.Kind == FileKind.CELLS:
            yield from (
                map(str, cells.values()) for cells in self._files.typed_cells([file]).values()
            )
        else:
            with ExitStack() as stack:
                content = copied(self._files.read(file), stack)
                is_workbook = file.Name.lower().endswith((".xlsx", ".xlsm", ".xls"))
                if is_workbook or file.Kind == FileKind.WORKBOOK:
                    sheets = stack.enter_context(open_workbook(content))
                    yield from (texts(cells) for sheet in sheets for _, cells in sheet.rows())
                else:
                    yield from ([line.replace(b"\0", b"").decode("latin-1")] for line in content)

    def _read_as_source(self, upload: StoredFile) -> Iterator[Row]:
        if (source := self._ctx.job.sources.get(upload.Source)) is None:
            raise FileError("the job no longer tells how to read it.")
        file = uploaded(self._files, upload, source).with_key(self._ctx.environment.private_key)
        fields = [FieldSpec.of(name, spec, TEXT) for name, spec in source.fields.items()]
        for each in corrected_sheets(file, upload.Source, source)[0]:
            reading = Reading(each.label, each.format, fields, source.batch_size)
            for batch in OpenedFile(each, reading).batches():
                columns = (column.to_pylist() for column in (batch.shown, *batch.values))
                yield from zip(*columns, strict=True)

    def _of_preview(self, preview: PreviewRow) -> Iterator[Row]:
        journal = self._ctx.journal
        for spec, names in _IN_PREVIEWS:
            c = journal.table(spec).c
            query = sa.select(*(c[name] for name in names)).where(c.RunID == preview.RunID)
            yield from journal.database.each_row(query)
