"""Keeps a preview in the journal, so that people can look through it and then apply it."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, takewhile

from airflow_dtu.errors import (
    BlockedError,
    DtuError,
    RefusedError,
    RolledBackError,
    StepError,
    StoppedError,
)
from airflow_dtu.journal.previews import PreviewRow, Previews, findings_of
from airflow_dtu.journal.runs import Outcome, Request
from airflow_dtu.journal.schema import PREVIEW_RECORD
from airflow_dtu.journal.steps import State
from airflow_dtu.journal.store import now
from airflow_dtu.journal.stored_files import FileKind, StoredFiles, upload_path
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.report.digest import Digest
from airflow_dtu.report.records import read_records
from airflow_dtu.run.pauses import Answer, NotYet, Pause
from airflow_dtu.run.preview import Preview, previewing
from airflow_dtu.run.runner import Runner
from airflow_dtu.spool import Spool

RECORDS_PER_BATCH = 10_000
MOST_NAMED = 5


class ChangedSincePreviewError(StepError):
    """A run would not make the changes that its preview has shown."""


@contextmanager
def storing_preview(
    runner: Runner, request: Request, origin: str, *, for_approval: bool = False
) -> Iterator[Preview]:
    """Like `previewing`. After the rollback, the journal gets the findings and the records."""
    with Spool() as spool:
        with previewing(runner, request, to_the_end=for_approval) as preview:
            yield preview
            about = _spool(preview, runner, spool)
        about |= {"Origin": origin, "IsForApproval": int(for_approval)}
        journal = runner.context(BUILD).journal

        def store() -> None:
            with journal.database.transaction():
                journal.prepare()
            with journal.database.transaction():
                Previews(journal, runner.plan.job).add(spool.read(), request.unchecked(), **about)

        runner.retrying(store)


def _spool(preview: Preview, runner: Runner, spool: Spool) -> dict[str, object]:
    """Gives what the preview's own row is to hold."""
    journal, report = preview.journal, preview.report
    for batch in findings_of(journal, report.run):
        spool.add(batch)
    started, counts = report.started or now(), Counter[tuple[str, str]]()
    digest = Digest(journal, report.run, started)
    records = enumerate(read_records(journal, runner.plan.job, report.run))
    while part := list(islice(records, RECORDS_PER_BATCH)):
        rows = []
        for place, record in part:
            digest.add(record)
            counts[record.fate.value, record.table] += 1
            shown = "\n".join(record.texts).lower()
            rows.append(
                (0, place, record.row, record.fate.value, record.table, record.to_json(), shown)
            )
        spool.add((PREVIEW_RECORD, rows))
    return {
        "Milestone": report.milestone,
        "Started": started,
        "Ended": now(),
        "Outcome": report.outcome.value,
        "Error": report.error,
        "StopsBefore": preview.stops_before,
        "Stop": preview.stop,
        "Counts": json.dumps([[*each, number] for each, number in counts.items()]),
        "Digest": digest.to_json(),
    }


def find_preview(runner: Runner, id_: int) -> PreviewRow:
    journal = runner.context(BUILD).journal
    with journal.database.transaction(writes=False):
        return Previews(journal, runner.plan.job).get(id_, runner.settings.milestone)


def with_upload(runner: Runner, request: Request, id_: int) -> Request:
    journal, job = runner.context(BUILD).journal, runner.plan.job
    with journal.database.transaction(writes=False):
        own = {"Kind": FileKind.UPLOAD.value, "Milestone": runner.settings.milestone}
        upload = StoredFiles(journal, job.job).get(id_, **own)
    if upload.Source not in job.sources:
        raise RefusedError(f"the job no longer has the source {upload.Source}.")
    return replace(request, files={upload.Source: upload_path(upload)}, whole=bool(upload.IsWhole))


def request_to_repeat(runner: Runner, id_: int) -> Request:
    """With the corrections that were made after seeing the preview."""
    request = Request.from_json(find_preview(runner, id_).Request)
    journal = runner.context(BUILD).journal
    with journal.database.transaction(writes=False):
        made = StoredFiles(journal, runner.plan.job.job).corrections(id_)
    return replace(request, corrections=[*request.corrections, *(file.FileID for file in made)])


def request_to_apply(runner: Runner, id_: int) -> Request:
    shown = find_preview(runner, id_)
    if shown.IsForApproval or shown.Outcome == Outcome.FAILED:
        raise RefusedError("this preview has failed, or is for an approval. It cannot be applied.")
    return replace(Request.from_json(shown.Request), preview=id_, stops_before=shown.StopsBefore)


def apply_preview(runner: Runner, answer: Answer | None, details: str) -> State:
    """Perform build and all previewed steps in one transaction, if they do what was shown.

    If they do not, nothing is kept, and the run has a new preview.
    """
    assert runner.request.preview
    if runner.states()[BUILD].State == State.COMPLETE:  # a retry after the commit
        return State.COMPLETE
    try:
        shown = find_preview(runner, runner.request.preview)
        while True:
            try:
                at_build = runner.retrying(lambda: _apply(runner, shown, answer, details))
                break
            except RolledBackError:
                continue  # to find the refused rows
    except DtuError as error:
        runner.note_refusal(BUILD, error)
        if isinstance(error, ChangedSincePreviewError):
            with storing_preview(runner, runner.request, runner.origin):
                pass
        raise
    if at_build:
        raise at_build
    return State.COMPLETE


def _apply(
    runner: Runner, shown: PreviewRow, answer: Answer | None, details: str
) -> Exception | None:
    """Gives build's own question or refusal, which the journal must keep."""
    steps = [task.id for task in runner.plan.all_tasks if task.id != BUILD]
    with runner.in_one_transaction():
        try:
            runner.perform(BUILD, answer, details)
        except (BlockedError, RolledBackError):
            raise
        except (Pause, DtuError) as waiting:
            return waiting
        for step_id in takewhile(lambda step_id: step_id != runner.request.stops_before, steps):
            if not _perform(runner, step_id):
                break
        _require_same(runner, shown)
    return None


def _perform(runner: Runner, step_id: str) -> bool:
    """False if the run stops before the step, as its preview did."""
    try:
        runner.perform(step_id)
    except StoppedError:
        return False
    except (Pause, NotYet) as waiting:
        raise RefusedError(
            f"{step_id} would wait, but a preview is applied in one transaction, so nothing was "
            f"kept. {waiting}"
        ) from None
    except DtuError as error:
        raise type(error)(f"Nothing was kept. {step_id}: {error}") from None
    return True


def _require_same(runner: Runner, shown: PreviewRow) -> None:
    ctx = runner.context(BUILD)
    with ctx.database.transaction(writes=False):
        digest = Digest(ctx.journal, runner.run_id, ctx.started)
        for record in read_records(ctx.journal, ctx.job, runner.run_id):
            digest.add(record)
    if found := digest.differences(shown.Digest):
        more = f" and {len(found) - MOST_NAMED} more" if found[MOST_NAMED:] else ""
        raise ChangedSincePreviewError(
            "the changes are no longer those of the preview, so nothing was kept. They differ in "
            f"{', '.join(found[:MOST_NAMED])}{more}. Look at the new preview, and apply that."
        )
