"""The previews that the journal keeps for the pages in Airflow, and how long files stay."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from airflow_dtu.database.connection import Row
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.types import Kind
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal import schema
from airflow_dtu.journal.runs import Request, RunRow, Runs
from airflow_dtu.journal.schema import PREVIEW, PREVIEW_RECORD, STORED_FILE, TableSpec
from airflow_dtu.journal.store import Journal, moment, now
from airflow_dtu.journal.stored_files import ID_BITS, StoredFiles, upload_in

COPIED = (*schema.FINDINGS, schema.TABLE_AUDIT, schema.STEP)
"""What outlasts a preview's rollback, besides its records."""
UNCLAIMED = timedelta(days=1)
"""How long an upload waits for its preview."""

PreviewRow = Row
Batch = tuple[TableSpec, Sequence[Sequence[Any]]]


def findings_of(journal: Journal, run_id: int) -> Iterator[Batch]:
    """What a preview that is still open has recorded. Run nothing else in the meantime."""
    for spec in COPIED:
        table = journal.table(spec)
        own = journal.database.dml.skip_locked(
            sa.select(table).where(table.c.RunID == run_id), table
        )
        with journal.database.stream(own) as (_, batches):
            yield from ((spec, [tuple(row) for row in rows]) for rows in batches)


def files_of(request: Request) -> set[int]:
    """The stored files that a run reads."""
    return {*filter(None, map(upload_in, request.files.values())), *request.corrections}


class Previews:
    """Stores, finds and prunes the previews of one job."""

    def __init__(self, journal: Journal, job: Job) -> None:
        self._journal = journal
        self._job = job

    def all(self, **equal: Any) -> list[PreviewRow]:
        """The newest first."""
        rows = self._journal.select(PREVIEW, Job=self._job.job, **equal)
        return sorted(rows, key=lambda row: moment(row.Started) or now(), reverse=True)

    def get(self, id_: int, milestone: str) -> PreviewRow:
        if found := self.all(RunID=id_, Milestone=milestone):
            return found[0]
        raise RefusedError(
            "the preview is no longer kept: `keep_runs` or `dtu forget` has removed it. "
            "Make a new one."
        )

    def add(self, batches: Iterable[Batch], request: Request, **about: Any) -> int:
        """In place of any that the same task has stored before. Gives its number."""
        id_ = -(1 << ID_BITS) - secrets.randbits(ID_BITS - 1)  # no open preview has such a number
        for spec, rows in batches:
            self._load(spec, rows, id_)
        for file in filter(None, map(upload_in, request.files.values())):
            self._journal.update(STORED_FILE, {"RunID": id_}, FileID=file)
        self.delete(self.all(Origin=about["Origin"]))
        about |= {"Job": self._job.job, "Request": request.to_json()}
        self._journal.insert(PREVIEW, RunID=id_, **about)
        self.prune(about["Milestone"])
        return id_

    def _load(self, spec: TableSpec, rows: Sequence[Sequence[Any]], id_: int) -> None:
        import pyarrow as pa

        columns = dict(zip(spec.columns, zip(*rows, strict=True), strict=True))
        columns["RunID"] = (id_,) * len(rows)
        if all(type_.kind in (Kind.TEXT, Kind.INTEGER) for type_ in spec.columns.values()):
            self._journal.database.dml.load(self._journal.table(spec), pa.record_batch(columns))
        else:
            named = (dict(zip(spec.columns, row, strict=True)) | {"RunID": id_} for row in rows)
            self._journal.insert(spec, *named)

    def delete(self, previews: Iterable[PreviewRow]) -> None:
        for preview in previews:
            for spec in (PREVIEW, PREVIEW_RECORD, *COPIED):
                self._journal.delete(spec, RunID=preview.RunID)

    def prune(self, milestone: str) -> None:
        """A preview goes after `keep_runs` later ones or runs, and a file with its last user."""
        runs, most = Runs(self._journal, self._job), self._job.keep_runs
        kept: list[RunRow] = runs.all(Milestone=milestone)
        starts = [moment(run.Started) or now() for run in kept if run.Ended]
        awaited = {Request.from_json(run.Request).preview for run in kept if not run.Ended}
        for place, preview in enumerate(self.all(Milestone=milestone)):
            later = sum(start > (moment(preview.Started) or now()) for start in starts)
            is_old = max(place, later) >= most or runs.is_too_old(preview)
            if is_old and preview.RunID not in awaited:
                self.delete([preview])
            else:
                kept.append(preview)
        owners = {each.RunID for each in kept}
        read = {id_ for each in kept for id_ in files_of(Request.from_json(each.Request))}
        files = StoredFiles(self._journal, self._job.job)
        for file in files.all(Milestone=milestone):
            waits = file.RunID is None and now() - (moment(file.Stored) or now()) < UNCLAIMED
            if not (waits or file.RunID in owners or file.FileID in read):
                files.delete([file])
