"""A run's report, read from the journal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_dtu import names
from airflow_dtu.clock import Phase
from airflow_dtu.definition.job import Job
from airflow_dtu.definition.work_names import ROWS_PER_FILE
from airflow_dtu.journal import schema
from airflow_dtu.journal.findings import WARNING, count_rejected
from airflow_dtu.journal.loads import name_of
from airflow_dtu.journal.reject_counts import ERROR_REPORT, rejected_rows
from airflow_dtu.journal.results import Result, read_reports
from airflow_dtu.journal.runs import Outcome, RunRow, Runs
from airflow_dtu.journal.steps import State, StepLog
from airflow_dtu.journal.store import Condition, Journal, moment
from airflow_dtu.journal.totals import ControlTotal, read_totals
from airflow_dtu.report.locator import dag_run_of
from airflow_dtu.report.migration import Reconciliation, reconcile

FIRST_PROBLEMS = 10
MOST_REASONS = 15
LONG_SECONDS = 10


@dataclass(frozen=True)
class StagingCounts:
    """What became of a staging table's rows."""

    read: int
    inserted: int
    updated: int
    unchanged: int
    rejected: int
    left_out: int | None
    skipped: int
    """The rows that change capture has passed over, and so were not compared."""
    superseded: int
    """The rows that a later row with their key has overruled."""
    kept: int
    """Not rows, but the stored values that an empty value has left alone."""
    deleted: int
    """The rows of a feed that have deleted a stored one."""


@dataclass
class TableCounts:
    """The rows that a run has written to one table."""

    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    causes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StepResult:
    """A step's state, counts and times."""

    id: str
    state: str
    rows: int
    seconds: float
    note: str | None
    answered_by: str | None
    in_doubt: bool
    """It is unknown whether the step took effect."""
    skipped: int
    """The rows of a rule's view that changed nothing, or of a source that are as last applied."""
    rows_per_second: int
    reading: float
    converting: float
    writing: float
    """These three are seconds. An import does them side by side, so they can exceed its own."""


@dataclass(frozen=True)
class Bottleneck:
    """The phase of a step that took the longest."""

    step: str
    phase: str
    seconds: float
    total: float
    """The seconds of all steps."""

    def __str__(self) -> str:
        share = f"{self.seconds:,.1f} s of {self.total:,.1f} s"
        return f"Bottleneck: {self.phase} in {self.step}, {share}."


@dataclass(frozen=True)
class Problem:
    """One reject or warning."""

    level: str
    file: str | None
    line: int | None
    field: str | None
    value: str | None
    message: str
    step: str
    record: str | None
    """The key of its row, such as "Code 0017"."""


@dataclass(frozen=True)
class Reason:
    """How many problems have the same reason."""

    level: str
    field: str | None
    reason: str
    count: int


@dataclass(frozen=True)
class FileRead:
    """A file that a run has read."""

    source: str
    path: str
    rows: int
    bytes: int | None
    modified: datetime | None
    checksum: str | None


@dataclass(frozen=True)
class RunReport:
    """All that the terminal, the page and the mail tell of a run."""

    job: str
    run: int
    milestone: str
    outcome: Outcome
    error: str | None
    """Why the run has not succeeded, or what it waits for."""
    started: datetime | None
    ended: datetime | None
    tables: dict[str, StagingCounts]
    base_tables: dict[str, TableCounts]
    reconciliation: list[Reconciliation]
    totals: list[ControlTotal]
    exports: dict[str, str]
    """Those that `dtu loaded` can confirm, each with its files."""
    reports: list[Result]
    files: list[FileRead]
    steps: list[StepResult]
    bottleneck: Bottleneck | None
    problem_count: int
    first_problems: list[Problem]
    reasons: list[Reason]
    """The most frequent ones."""
    accepted_rejects: int
    warning_count: int
    """These two are counted only for a run that succeeded. A row is rejected at most once."""
    is_job_at_fault: bool = False
    """Known only to the process that met the error."""

    @property
    def is_long(self) -> bool:
        return bool(self.bottleneck and self.bottleneck.total >= LONG_SECONDS)

    @property
    def fates(self) -> list[str]:
        """The counts of rows that a summary shows: the rare ones only where there are any."""
        rare = ("deleted", "skipped", "superseded")
        found = [name for name in rare if any(getattr(c, name) for c in self.tables.values())]
        return ["inserted", "updated", "unchanged", *found, "rejected"]

    @property
    def objection(self) -> str:
        """What is wrong with the data of a run whose outcome is `rejects`."""
        is_report = (self.error or "").startswith(ERROR_REPORT)
        return "an error report has rows" if is_report else "more rejects than accepted"

    @property
    def passed(self) -> bool:
        return self.outcome in (Outcome.CLEAN, Outcome.WARNINGS)


def read_report(
    journal: Journal, job: Job, run: RunRow, most_reasons: int = MOST_REASONS
) -> RunReport:
    rows = StepLog(journal, run.RunID).read().values()
    steps = [
        StepResult(
            r.StepID,
            r.State,
            r.RowsAffected or 0,
            round(r.Seconds or 0, 3),
            r.Note,
            r.AnsweredBy,
            bool(r.InDoubt),
            r.RowsSkipped or 0,
            round((r.RowsAffected or 0) / r.Seconds) if r.Seconds else 0,
            *(round(s or 0, 3) for s in (r.ReadSeconds, r.ConvertSeconds, r.WriteSeconds)),
        )
        for r in rows
    ]
    outcome, error = _outcome(Runs(journal, job), run, steps)
    files = sorted(journal.select(schema.FILE, RunID=run.RunID), key=lambda file: file.FirstRow)
    problem_count = count_problems(journal, run.RunID)
    has_accepted = problem_count and outcome in (Outcome.CLEAN, Outcome.WARNINGS)
    rejects, warnings = _accepted(journal, run.RunID) if has_accepted else (0, 0)
    return RunReport(
        job=run.Job,
        run=run.RunID,
        milestone=run.Milestone,
        outcome=outcome,
        error=error,
        started=moment(run.Started),
        ended=moment(run.Ended),
        tables=_staging_counts(journal, run.RunID, [step.id for step in steps]),
        base_tables=_table_counts(journal, run.RunID),
        reconciliation=reconcile(journal, run.RunID, [step.id for step in steps]),
        totals=read_totals(journal, run.RunID, [step.id for step in steps]),
        exports={
            name_of(export): export.Files
            for export in journal.select(
                schema.EXPORT, Job=run.Job, Milestone=run.Milestone, RunID=run.RunID
            )
        },
        reports=read_reports(journal, run.RunID),
        files=[
            FileRead(f.Source, f.Path, f.RowsRead, f.Bytes, moment(f.Modified), f.Checksum)
            for f in files
        ],
        steps=steps,
        bottleneck=_bottleneck(steps),
        problem_count=problem_count,
        first_problems=list(read_problems(journal, run.RunID, FIRST_PROBLEMS)),
        reasons=_reasons(journal, run.RunID, most_reasons),
        accepted_rejects=rejects,
        warning_count=warnings,
    )


def _accepted(journal: Journal, run_id: int) -> tuple[int, int]:
    """The rejected rows, as `accept` counts them, and the warnings."""
    is_warning = journal.table(schema.PROBLEM).c.Severity == WARNING
    rejects = sum(share.rejected for share in rejected_rows(journal, run_id))
    return rejects, count_problems(journal, run_id, [is_warning])


def _bottleneck(steps: list[StepResult]) -> Bottleneck | None:
    timed = [step for step in steps if step.state in (State.COMPLETE, State.FAILED)]
    total = round(sum(step.seconds for step in timed), 3)
    found = [Bottleneck(s.id, p.value, getattr(s, p), total) for s in timed for p in Phase]
    return max(found, key=lambda each: each.seconds) if total else None


def _outcome(runs: Runs, run: RunRow, steps: list[StepResult]) -> tuple[Outcome, str | None]:
    if run.RunID > 0 and run.Undone:
        return Outcome(run.Outcome or Outcome.FAILED), f"The run was undone {run.Undone}."
    if run.Outcome:
        return Outcome(run.Outcome), run.Error
    for step in steps:
        if step.state == State.PAUSED:
            return Outcome.PAUSED, step.note
    if reason := runs.why_lapsed(run):
        return Outcome.FAILED, f"the run did not finish: {reason}"
    if run.Attended or dag_run_of(run.Origin) or any(step.state == State.RUNNING for step in steps):
        return Outcome.RUNNING, None
    return Outcome.PAUSED, "The run is open, and has steps to come."


def _of_run(journal: Journal, run_id: int, *columns: Any) -> sa.Select[Any]:
    problems = journal.table(schema.PROBLEM)
    query = sa.select(*columns).where(problems.c.RunID == run_id)
    return journal.database.dml.skip_locked(query, problems)


def _staging_counts(journal: Journal, run_id: int, order: list[str]) -> dict[str, StagingCounts]:
    problems, counts = journal.table(schema.PROBLEM), {}
    audits = journal.select(schema.STAGING_AUDIT, RunID=run_id)
    for row in sorted(audits, key=lambda row: (row.Applied, order.index(row.StepID))):
        rejected = row.Rejected
        if row.Applied != 1:
            # What a transaction rejected before it was rolled back.
            later = [] if row.Applied else [problems.c.StepID != row.StepID]
            rejected += count_rejected(journal, run_id, row.WorkTable, *later)
        written = (row.Inserted or 0, row.Updated or 0, row.Unchanged or 0)
        spared = (row.Skipped or 0, row.Superseded or 0, row.Kept or 0, row.Deleted or 0)
        counts[row.Staging] = StagingCounts(row.RowsRead, *written, rejected, row.LeftOut, *spared)
    return counts


def _table_counts(journal: Journal, run_id: int) -> dict[str, TableCounts]:
    counts: dict[str, TableCounts] = {}
    for row in sorted(journal.select(schema.TABLE_AUDIT, RunID=run_id), key=lambda r: r.TableName):
        # A mapping has the job's spelling of its target, and a rule the database's.
        mapped = (name for name, each in counts.items() if "mapping" in each.causes)
        total = counts.setdefault(names.find(row.TableName, mapped) or row.TableName, TableCounts())
        total.inserted += row.Inserted
        total.updated += row.Updated
        total.deleted += row.Deleted
        if row.Cause not in total.causes:
            total.causes.append(row.Cause)
    return counts


def count_problems(journal: Journal, run_id: int, where: Sequence[Condition] = ()) -> int:
    count = sa.func.count(journal.table(schema.PROBLEM).c.RunID)
    return int(journal.database.scalar(_of_run(journal, run_id, count).where(*where)))


def read_problems(
    journal: Journal,
    run_id: int,
    limit: int | None = None,
    *,
    offset: int = 0,
    where: Sequence[Condition] = (),
) -> Iterator[Problem]:
    """Errors first, in the order of the input."""
    paths = {file.FirstRow: file.Path for file in journal.select(schema.FILE, RunID=run_id)}
    table = journal.table(schema.PROBLEM)
    c = table.c
    query = _of_run(journal, run_id, *(column.label(column.key) for column in c)).where(*where)
    query = query.order_by(c.Severity, sa.func.coalesce(c.DTURow, -1), c.WorkRow, c.Batch, c.Field)
    for row in journal.database.each_row(query.limit(limit).offset(offset or None)):
        line = None if row.DTURow is None else row.DTURow % ROWS_PER_FILE
        path = row.Path if line is None else paths.get(row.DTURow - line)
        message = row.Message or row.Reason
        yield Problem(
            row.Severity, path, line, row.Field, row.Value, message, row.StepID, row.Record
        )


def _reasons(journal: Journal, run_id: int, limit: int) -> list[Reason]:
    c = journal.table(schema.PROBLEM).c
    query = _of_run(journal, run_id, c.Severity, c.Field, c.Reason, sa.func.count())
    query = query.group_by(c.Severity, c.Field, c.Reason)
    query = query.order_by(c.Severity, sa.func.count().desc(), c.Field, c.Reason)
    return [Reason(*row) for row in journal.database.rows(query.limit(limit))]
