"""The runs of a job, and the lease that lets one of them work at a time."""

import json
import shlex
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any, Self

import sqlalchemy as sa

from airflow_dtu.database.connection import Row
from airflow_dtu.definition.job import DEFAULT_MILESTONE, Job
from airflow_dtu.definition.model import Scalar
from airflow_dtu.definition.sql import SqlText
from airflow_dtu.definition.staging import Staging
from airflow_dtu.definition.work_names import (
    generated_tables,
    typed_table,
    untyped_table,
    work_tables,
)
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal import schema
from airflow_dtu.journal.history import prune_changes
from airflow_dtu.journal.replacements import prune_replacements
from airflow_dtu.journal.schema import LEASE, LOG, STEP
from airflow_dtu.journal.steps import State
from airflow_dtu.journal.store import Journal, moment, now

IDLE_LIMIT = timedelta(hours=1)
PRESENCE_LOOKS = 15

RunRow = Row


class Outcome(StrEnum):
    """How a run has ended, or that it has not."""

    CLEAN = "clean"
    WARNINGS = "warnings"
    REJECTS = "rejects"
    PAUSED = "paused"
    FAILED = "failed"
    RUNNING = "running"


@dataclass(frozen=True)
class Request:
    """What the caller asked of a run. It stays the same when the run is continued."""

    variables: dict[str, Scalar] = field(default_factory=dict)
    only: str | None = None
    breakpoints: Sequence[str] = ()
    phases: Sequence[bool] | None = None
    """Whether the first call asked for build, import and execute."""
    files: dict[str, str] = field(default_factory=dict)
    """By source, a file to read in place of its own."""
    full: bool = False
    """Change capture starts afresh."""
    whole: bool = False
    """Each of `files` is its source's whole input, and not only some rows."""
    corrections: Sequence[int] = ()
    """The stored files that correct the rows of an upload, the oldest first."""
    preview: int | None = None
    """The stored preview whose changes the run must make, and no others."""
    stops_before: str | None = None
    """The first step that this preview could not try."""
    by: str | None = None
    """The user who has triggered it in Airflow."""

    def has_all_of(self, source: str) -> bool:
        """Whether the run is known to read a source's whole input."""
        return not self.files or (self.whole and source in self.files)

    def is_partial(self, job: Job) -> bool:
        """Whether the run has only some rows of a source, or may leave one out."""
        return not all(self.has_all_of(name) for name, own in job.sources.items() if not own.fill)

    def is_partial_for(self, job: Job, staging: Staging) -> bool:
        """Whether a row may be missing from a staging table only because of the given files."""
        whole = list(self.files) if self.whole else []

        def reads(fill: SqlText | None, source: str) -> bool:
            return bool(
                fill and any(map(fill.mentions, (typed_table(source), untyped_table(source))))
            )

        for source in whole:  # grows as it goes
            whole += [
                n for n, own in job.sources.items() if n not in whole and reads(own.fill, source)
            ]
        has_whole = any(staging.from_ == source or reads(staging.fill, source) for source in whole)
        return self.is_partial(job) and not has_whole

    def unchecked(self) -> Self:
        """The same, without a preview to compare with."""
        return replace(self, preview=None, stops_before=None)

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=lambda number: {"decimal": str(number)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        variables = {
            name: Decimal(value["decimal"]) if isinstance(value, dict) else value
            for name, value in stored["variables"].items()
        }
        return cls(**stored | {"variables": variables})


def describe(run: RunRow) -> str:
    started = f"{moment(run.Started):%Y-%m-%d %H:%M} UTC"
    return f"run {run.RunID} of job {run.Job} ({run.Origin}, started {started})"


def command(verb: str, job: Job, run: RunRow) -> str:
    """The shell command that does something to a run, which may be another job's."""
    path = f"<the file of job {run.Job}>"
    if job.read_from and run.Job == job.job:
        path = shlex.quote(str(job.folder / job.read_from.name))  # a frozen copy's is the job's
    milestone = "" if run.Milestone == DEFAULT_MILESTONE else f" --milestone {run.Milestone}"
    return f"dtu {verb} {path}{milestone}"


def presence_name(job: str) -> str:
    return f"dtu-{job.casefold()}"


class Runs:
    """Opens, ends, finds and prunes the runs of one job, and keeps its lease."""

    def __init__(self, journal: Journal, job: Job) -> None:
        self._journal = journal
        self._job = job

    def get(self, run_id: int) -> RunRow | None:
        return self._journal.first(LOG, RunID=run_id, Job=self._job.job)

    def all(self, **equal: Any) -> list[RunRow]:
        """The newest first."""
        rows = self._journal.select(LOG, Job=self._job.job, **equal)
        return sorted(rows, key=lambda row: -row.RunID)

    def open(self, milestone: str, origin: str, request: Request, *, attended: bool) -> int:
        """A preview takes no lease. Its number is negative, and differs from job to job."""
        self._journal.prepare()
        run_id = -1 - zlib.crc32(self._job.job.casefold().encode())
        if not self._journal.database.is_preview:
            run_id = int(self._journal.select(schema.FORMAT)[0].LastRunID) + 1
            self._journal.update(schema.FORMAT, {"LastRunID": run_id})
            self._take_lease(run_id)
        self._journal.insert(
            LOG,
            RunID=run_id,
            Job=self._job.job,
            JobNumber=self._job.id,
            Milestone=milestone,
            Origin=origin,
            Request=request.to_json(),
            Started=now(),
            Heartbeat=now(),
            Attended=int(attended),
            Abandoned=0,
            ChangedData=0,
        )
        return run_id

    def reopen(self, run_id: int, *, attended: bool, alone: bool) -> None:
        """`alone` refuses a run that another process is working on."""
        self._journal.prepare()
        run = self._still_ours(run_id)
        if alone and run.Ended is None and self._is_present(run):
            raise RefusedError(f"{describe(run)} is still working.")
        self._take_lease(run_id)
        reopened = {"Ended": None, "Outcome": None, "Error": None, "Heartbeat": now()}
        self._journal.update(LOG, {**reopened, "Attended": int(attended)}, RunID=run_id)

    def _still_ours(self, run_id: int) -> RunRow:
        run = self.get(run_id)
        if run is None:
            raise RefusedError(f"the journal has no run {run_id} of this job. Start a new run.")
        if run.TakenOverBy:
            raise RefusedError(
                f"run {run_id} cannot go on: run {run.TakenOverBy} has taken over its job or its "
                "work tables since. Start a new run."
            )
        if run.Undone:
            raise RefusedError(f"run {run_id} was undone. Start a new run.")
        if run.Abandoned:
            raise RefusedError(f"run {run_id} was abandoned. Start a new run.")
        return run

    def confirm_lease(self, run_id: int, **values: Any) -> None:
        """Call just before a commit: the row stays locked, so no takeover can come between."""

        def confirm() -> None:
            ours = {"RunID": run_id, "Ended": None, "TakenOverBy": None, "Abandoned": 0}
            if not self._journal.update(LOG, {"Heartbeat": now(), **values}, **ours):
                self._still_ours(run_id)
                raise RefusedError(f"run {run_id} has ended, and this step has kept nothing.")

        self._journal.database.before_commit(confirm)

    def end(self, run_id: int, outcome: Outcome, error: str | None = None, **values: Any) -> None:
        ended = {"Ended": now(), "Outcome": outcome.value, "Error": error, "Attended": 0}
        self._journal.update(LOG, ended | values, RunID=run_id)

    def abandon(self, run_id: int, reason: str) -> None:
        self.end(run_id, Outcome.FAILED, reason, Abandoned=1)

    def is_paused(self, run: RunRow) -> bool:
        return bool(self._journal.first(STEP, RunID=run.RunID, State=State.PAUSED.value))

    def _is_present(self, run: RunRow) -> bool:
        """A server takes a moment to notice that a killed process has gone."""
        for _ in range(PRESENCE_LOOKS if run.Attended else 1):
            if not self._journal.database.is_present(presence_name(run.Job)):
                return False
            time.sleep(0.1)
        return True

    def why_lapsed(self, run: RunRow) -> str | None:
        """Why an unfinished run no longer holds its lease, if it does not."""
        if self._is_present(run) or self.is_paused(run):
            return None
        if run.Attended:
            return "its process ended before the run did."
        idle = now() - (moment(run.Heartbeat) or now())
        return "it was idle for more than an hour." if idle > IDLE_LIMIT else None

    def _unfinished(self) -> list[RunRow]:
        """The runs that hold this job or one of its work tables."""
        names = self._leased()
        ids = {lease.RunID for lease in self._journal.select(LEASE) if lease.Name in names}
        return [run for id_ in ids for run in self._journal.select(LOG, RunID=id_, Ended=None)]

    def refuse_if_busy(self) -> None:
        for run in self._unfinished():
            if not self.why_lapsed(run):
                raise RefusedError(
                    f"{describe(run)} has not finished. Wait for it, or give it up with "
                    f"`{command('abandon', self._job, run)}`."
                )

    def end_deserted(self, why_over: Callable[[RunRow], str | None]) -> None:
        """End the runs in our way for which no process works, and none will come."""
        for run in self._unfinished():
            if (reason := why_over(run)) and not self._is_present(run):
                self._journal.update(
                    STEP, {"State": State.FAILED.value}, RunID=run.RunID, State=State.PAUSED.value
                )
                self.end(run.RunID, Outcome.FAILED, f"the run did not finish: {reason}")

    def last_done(self) -> dict[str, Row]:
        """By step: the run in which it last took effect, with RunID, Milestone, Started, State."""
        runs, steps = self._journal.table(LOG).c, self._journal.table(STEP).c
        columns = (steps.StepID, runs.RunID, runs.Milestone, steps.Started, steps.State)
        query = sa.select(*(column.label(column.key) for column in columns)).where(
            *map(self._journal.is_real, (LOG, STEP)),
            runs.RunID == steps.RunID,
            runs.Job == self._job.job,
            steps.Fingerprint.is_not(None),
        )
        rows = self._journal.database.rows(query)
        return {
            row.StepID: row for row in sorted(rows, key=lambda row: moment(row.Started) or now())
        }

    def refuse_if_working(self, but: int) -> None:
        for run in self._unfinished():
            if run.RunID != but and not self.is_paused(run) and self._is_present(run):
                raise RefusedError(f"{describe(run)} is working. Wait for it.")

    def _leased(self) -> dict[str, str]:
        return {f"job {self._job.job}".casefold(): "this job"} | {
            table.casefold(): f"the work table {table}"
            for table in (*work_tables(self._job), *generated_tables(self._job))
        }

    def _take_lease(self, run_id: int) -> None:
        held = {lease.Name: lease.RunID for lease in self._journal.select(LEASE)}
        for name, what in self._leased().items():
            if name not in held:
                self._journal.insert(LEASE, Name=name, RunID=run_id)
            elif held[name] != run_id:
                self._take_over(held[name], run_id, what)
                self._journal.update(LEASE, {"RunID": run_id}, Name=name)

    def _take_over(self, holder_id: int, run_id: int, what: str) -> None:
        holder = self._journal.first(LOG, RunID=holder_id)
        if holder is None:
            return
        if holder.Ended is None:
            if not (reason := self.why_lapsed(holder)):
                state = "is paused, and holds" if self.is_paused(holder) else "holds"
                raise RefusedError(
                    f"{describe(holder)} {state} {what}. Wait for it, go on with it, "
                    f"or give it up with `{command('abandon', self._job, holder)}`."
                )
            self.end(holder_id, Outcome.FAILED, f"the run did not finish: {reason}")
        self._journal.update(LOG, {"TakenOverBy": run_id}, RunID=holder_id, TakenOverBy=None)

    def prune(self, milestone: str) -> None:
        """Runs that changed nothing never push out one that did, yet are bounded as well."""
        runs = [run for run in self.all(Milestone=milestone) if run.Ended is not None]
        for changed in (0, 1):
            for place, run in enumerate(run for run in runs if run.ChangedData == changed):
                is_surplus = place >= self._job.keep_runs and not self._has_rejected_messages(run)
                if is_surplus or self.is_too_old(run):
                    prune_changes(self._journal, run.RunID)
                    prune_replacements(self._journal, self._job.job, run.RunID)
                    for spec in schema.OF_RUN:
                        self._journal.delete(spec, RunID=run.RunID)

    def _has_rejected_messages(self, run: RunRow) -> bool:
        """They have left their queue, so the journal has the only copy."""
        has_queue = any(source.queue_in for source in self._job.sources.values())
        is_kept = has_queue and self._journal.first(
            schema.STAGING_AUDIT, RunID=run.RunID, Applied=1
        )
        return bool(is_kept and self._journal.first(schema.REJECTED_ROW, RunID=run.RunID))

    def is_too_old(self, run: RunRow) -> bool:
        age = now() - (moment(run.Ended) or now())
        return self._job.keep_days is not None and age / timedelta(days=1) > self._job.keep_days
