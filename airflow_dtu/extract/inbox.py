"""A recurring feed's files: which to read, waiting for them, and moving them away."""

import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count
from pathlib import Path
from time import sleep
from typing import Any

import sqlalchemy as sa

from airflow_dtu.errors import InputError, StepError
from airflow_dtu.extract.uploads import uploaded, with_corrections
from airflow_dtu.journal.schema import FILE, LOG
from airflow_dtu.journal.store import moment, now
from airflow_dtu.journal.stored_files import StoredFiles, upload_in
from airflow_dtu.sources.files import (
    InputFile,
    NoFileError,
    checksum_of,
    find_files,
    override_file,
    reason_of,
    state_of,
)
from airflow_dtu.steps.context import StepContext
from airflow_dtu.streams.limits import MB

SETTLING = timedelta(seconds=3)
"""A file younger than this may still be arriving."""


class Inbox:
    """Finds, awaits and archives the files of one source."""

    def __init__(self, ctx: StepContext, name: str) -> None:
        self._ctx = ctx
        self._name = name
        self._source = ctx.job.sources[name]

    def _matching(self, **changes: Any) -> list[InputFile]:
        ctx, source = self._ctx, self._source.model_copy(update=changes)
        return find_files(source, ctx.job.folder, ctx.variables.expand, ctx.environment.open_remote)

    def files(self) -> list[InputFile]:
        if self._name in self._ctx.files:
            return self._given()
        try:
            files = self._matching()
        except NoFileError as error:
            if not self._ctx.files:
                raise
            raise NoFileError(
                f"{error} The job's SQL reads source {self._name} together with the given files, "
                f"so the run needs it too. You can give it as well: {self._name}=PATH."
            ) from None
        if self._source.files == "newest" and self._source.archive and self._ctx.run_id:
            self._refuse_leftovers(files)
        return files

    def _given(self) -> list[InputFile]:
        from airflow_dtu.sources.formats.rejects_workbook import corrected_sheets

        ctx, path = self._ctx, self._ctx.files[self._name]
        if (upload := upload_in(path)) is None:
            file = override_file(self._source, path, ctx.environment.open_remote)
        else:
            stored = StoredFiles(ctx.journal, ctx.job.job)
            file = uploaded(stored, stored.get(upload), self._source)
        inputs, sources = corrected_sheets(file, self._name, self._source)
        if sources and ctx.request.whole:
            raise InputError(
                f"{file.label}: this is a rejects workbook, which must not pass for the whole "
                "input. Give it as only some rows."
            )
        for other in sorted(sources - set(ctx.files)) if ctx.run_id else ():
            reason = f"also holds rejects of source {other}, which the run was not given a file for"
            ctx.findings.warn(reason, path=file.label)
        return inputs if upload is None else with_corrections(ctx, self._name, inputs)

    def _refuse_leftovers(self, files: list[InputFile]) -> None:
        """Once a newer file is archived, an older one that stayed behind is the newest left."""
        journal = self._ctx.journal
        read, runs = journal.table(FILE), journal.table(LOG)
        own = sa.select(runs.c.RunID).where(
            journal.is_real(LOG),
            runs.c.Job == self._ctx.job.job,
            runs.c.Milestone == self._ctx.settings.milestone,
        )
        archived = journal.select(
            FILE, read.c.RunID.in_(own), read.c.ArchivedAs.is_not(None), Source=self._name
        )
        last = max((row.RunID for row in archived), default=None)
        times = [time for row in archived if row.RunID == last and (time := moment(row.Modified))]
        for file in files:
            modified = state_of(file.path)[1]
            if modified and times and modified < min(times):
                raise NoFileError(
                    f"{file.label}: the newest file is older than the one that run {last} loaded. "
                    "Put a new one there."
                )

    def is_ready(self) -> bool:
        try:
            files = self.files()
            states = [state_of(file.path) for file in files]
            if any(time and abs(now() - time) < SETTLING for _, time in states):
                return False
            if all("://" not in file.label for file in files):
                return True
            # A server's clock may be off, so only a second look shows that an upload has ended.
            sleep(SETTLING.total_seconds())
            return states == [state_of(file.path) for file in self.files()]
        except (NoFileError, FileNotFoundError):
            return False

    def warn_of_changes(self) -> None:
        """Someone who corrects a file and continues may think that the correction has loaded."""
        for row in self._ctx.journal.select(FILE, RunID=self._ctx.run_id, Source=self._name):
            with suppress(OSError):
                if state_of(Path(row.Path)) != (row.Bytes, moment(row.Modified)):
                    reason = "has changed since it was read. This run has its rows as they were"
                    advice = f"To read it again, run again from import_{self._name}"
                    self._ctx.findings.warn(f"{reason}. {advice}", path=row.Path)

    def all_there(self) -> dict[str, InputFile]:
        """Every file that matches now, by its label, in the format of its first entry."""
        there: dict[str, InputFile] = {}
        for index, entry in enumerate(self._source.file):
            with suppress(NoFileError):
                for file in self._matching(file=[entry], files="all"):
                    there.setdefault(file.label, replace(file, entry=index))
        return there

    def archive(self) -> None:
        """Move the files that this run has read, each only if it is still the same."""
        ctx = self._ctx
        if ctx.files:
            return  # the feed's own files are for a run that takes them whole
        read = ctx.journal.select(FILE, RunID=ctx.run_id, Source=self._name, ArchivedAs=None)
        there = {label: file.path for label, file in self.all_there().items()}
        for row in sorted((r for r in read if r.Path in there), key=lambda r: r.FirstRow):
            try:
                if checksum_of(there[row.Path]) != row.Checksum:
                    # Read again without the later files, it would overwrite what they loaded.
                    reason = "has changed since it was read, so it stays, with any later file"
                    ctx.findings.warn(reason, path=row.Path)
                    return
                moved = self._move(there[row.Path])
            except OSError as error:
                raise StepError(f"{row.Path}: cannot be archived: {reason_of(error)}.") from None
            ctx.journal.update(FILE, {"ArchivedAs": moved}, RunID=ctx.run_id, FirstRow=row.FirstRow)

    def _move(self, path: Any) -> str:
        ctx, archive = self._ctx, self._ctx.variables.expand(self._source.archive or "")
        is_remote = "://" in archive
        folder = (
            ctx.environment.open_remote(archive)
            if is_remote
            else ctx.job.folder / archive.replace("\\", "/")
        )
        folder.mkdir(parents=True, exist_ok=True)
        names = (f"{path.stem}.{n}{path.suffix}" if n > 1 else path.name for n in count(1))
        target = next(folder / name for name in names if not (folder / name).exists())
        if isinstance(path, Path) and not is_remote:
            target.touch(exist_ok=False)  # whoever takes the name in the meantime keeps it
            shutil.move(path, target)
        elif not (hasattr(path, "moved_to") and path.moved_to(target)):
            with path.open("rb") as old, target.open("wb") as new:
                shutil.copyfileobj(old, new, MB)
            path.unlink()
        return str(target.name)
