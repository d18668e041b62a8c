"""Run an admitted step, and commit its completion with its data."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from airflow_dtu.clock import Phase
from airflow_dtu.database.connection import Database
from airflow_dtu.definition.steps import TransactionSpec
from airflow_dtu.errors import (
    BlockedError,
    DtuError,
    OutcomeUnknownError,
    RefusedError,
    RolledBackError,
    StepError,
    TransientError,
)
from airflow_dtu.incremental.guards import refuse_sql_on_changes
from airflow_dtu.journal.runs import Runs
from airflow_dtu.journal.schema import STEP, TABLE_AUDIT
from airflow_dtu.journal.steps import State, StepLog, StepRow
from airflow_dtu.plan.tree import Task
from airflow_dtu.rules.procedure import refuse_changed_procedures
from airflow_dtu.run.load_guard import note_step
from airflow_dtu.run.step_inputs import Digests, StepInputs, excuse_own_changes, stored_sql
from airflow_dtu.staging.rejects import stop_at_rejects
from airflow_dtu.staging.user_sql import run_user_sql, tables_read, verify
from airflow_dtu.steps.context import Checkpoint, StepContext
from airflow_dtu.steps.step import own_tables

log = logging.getLogger(__name__)

LONGEST_STATEMENTS = 200_000
_NOT_AGAIN = "It is not tried again by itself, as the rollback may have left some of its work."


class Attempt:
    """One attempt at a step, which commits its data and its completion together."""

    def __init__(self, ctx: StepContext, task: Task, before: StepRow, number: int) -> None:
        """`before` is the step's row as it was until this attempt claimed it."""
        commit = None if ctx.database.is_enclosed else self._commit_so_far
        self._ctx = replace(ctx, attempt=number, checkpoint=Checkpoint(before.Progress, commit))
        self._task = task
        self._before = before
        self._log = StepLog(ctx.journal, ctx.run_id)
        self._runs = Runs(ctx.journal, ctx.job)
        self._number = self._in_question = number
        self._started = time.monotonic()
        self._repeats = bool(before.InDoubt) and task.step.is_repeatable(ctx)
        self.rows = 0
        self._made_from: Digests = {}
        self._written: Database | None = None

    def run(self, prepare: Callable[[StepContext], None]) -> None:
        ctx = self._ctx
        try:
            self._work_or_roll_back(prepare)
        except StepError as error:
            step = self._task.step
            if isinstance(error, RolledBackError) and not (
                ctx.database.is_enclosed or self._is_rolled_back()
            ):
                error = StepError(f"{error} {_NOT_AGAIN}")
            hinted = type(error)(ctx.datasource(step.reads_from).with_hint(error, self._names()))
            if not (isinstance(error, RolledBackError) and ctx.database.is_enclosed):
                self._record_failure(hinted)
            raise hinted from None
        except BlockedError as error:
            final = error if self._is_rolled_back() else TransientError(f"{error} {_NOT_AGAIN}")
            self._record_failure(final)
            raise final from None
        except BaseException as error:
            self._record_failure(error)
            raise
        finally:
            ctx.findings.kept.close()

    def _work_or_roll_back(self, prepare: Callable[[StepContext], None]) -> None:
        with self._ctx as ctx:
            try:
                prepare(ctx)
                self._task.step.prepare(ctx)
                self._work()
            except BaseException as error:
                self._written = ctx.written_elsewhere
                ctx.close(cancel=not isinstance(error, DtuError))
                raise

    def _is_rolled_back(self) -> bool:
        """Whether the rollback has taken back all that the attempt did."""
        ctx, step = self._ctx, self._task.step
        if not step.can_roll_back:
            return False
        if self._written and not self._written.can.rolls_back_fully:
            return step.is_repeatable(ctx)
        if not (words := self._names() - own_tables(ctx)):
            return True
        database = ctx.datasource(step.reads_from)
        with suppress(DtuError), database.transaction(writes=False):
            return database.can.outlasting_words.isdisjoint(
                database.catalogue.dependencies_of(words)
            )
        return False

    def _names(self) -> set[str]:
        with suppress(DtuError), self._ctx.database.transaction(writes=False):
            return self._task.step.names_used(self._ctx)
        return set()

    def _work(self) -> None:
        ctx, step = self._ctx, self._task.step
        timeout = self._task.setting("timeout")
        with ctx.database.transaction():
            if self._number > 1 and not ctx.checkpoint.progress:
                self._log.forget_findings(step.id)
            with ctx.time_limit(timeout if isinstance(timeout, timedelta) else None):
                for work in tables_read(ctx, step):
                    verify(ctx, work)
                refuse_changed_procedures(ctx, step)
                self.rows = self._run_noting_inputs()
                note_step(ctx, self._task, self.rows)
                if (
                    ctx.job.sources
                    or ctx.job.staging
                    or any(t.rejects for t in ctx.job.targets.values())
                ):
                    stop_at_rejects(ctx)
                if ctx.database.is_enclosed:  # it has no commit to do that
                    ctx.database.check_deferred()
            self._replace_counts_in_doubt()
            self._conclude(in_doubt=ctx.written_elsewhere is not None)
        if ctx.written_elsewhere:
            ctx.written_elsewhere.commit()
            with ctx.database.transaction():
                self._log.conclude(
                    step.id, self._number, State.COMPLETE, InDoubt=0, AttemptInDoubt=None
                )

    def _run_noting_inputs(self) -> int:
        ctx, step = self._ctx, self._task.step
        self._made_from = StepInputs(ctx).of(step)
        may_replace_views = step.is_opaque or isinstance(step.spec, TransactionSpec)
        before = stored_sql(ctx, self._made_from) if may_replace_views else {}
        refuse_sql_on_changes(ctx, step)
        rows = run_user_sql(ctx, step)
        if before:
            self._made_from = excuse_own_changes(ctx, before, self._made_from)
        return rows

    def _commit_so_far(self, progress: str, keep: Sequence[sa.Table]) -> None:
        ctx = self._ctx
        stop_at_rejects(ctx)
        self._record(State.RUNNING, Progress=progress)
        ctx.database.commit_and_go_on(keep)
        ctx.checkpoint.progress = progress
        ctx.findings.were_committed()

    def _replace_counts_in_doubt(self) -> None:
        """Of two attempts at one change, the journal keeps the one that made it."""
        before, ctx = self._before, self._ctx
        if before.AttemptInDoubt is None:
            return
        void = before.AttemptInDoubt
        if self._repeats and not self.rows:
            self.rows, void = before.RowsAffected, self._number
        self._in_question = before.AttemptInDoubt if void == self._number else self._number
        ctx.journal.delete(TABLE_AUDIT, Attempt=void, **ctx.findings.owner)

    def _conclude(self, *, in_doubt: bool) -> None:
        """Before a commit in another database, the journal notes that it may have happened."""
        ctx, step = self._ctx, self._task.step
        result = {"RowsAffected": self.rows, "Fingerprint": step.fingerprint, **self._trace()}
        result["MadeFrom"] = json.dumps(self._made_from)
        if self._in_question == self._number:
            result |= {
                "RowsSkipped": ctx.stats.rows_skipped,
                "Note": "; ".join(ctx.stats.notes) or None,
            }
        result |= {
            "InDoubt": int(in_doubt),
            "AttemptInDoubt": self._in_question if in_doubt else None,
        }
        self._record(State.RUNNING if in_doubt else State.COMPLETE, Progress=None, **result)

    def _record(self, state: State, **values: Any) -> None:
        """Just before a commit."""
        ctx = self._ctx
        if not self._log.conclude(self._task.id, self._number, state, **values):
            raise RefusedError("another process has taken this step over; this one keeps nothing.")
        changed = {"ChangedData": 1} if ctx.stats.changed_data or ctx.stats.rows_changed else {}
        self._runs.confirm_lease(ctx.run_id, **changed, **ctx.stats.run_values)

    def _trace(self) -> dict[str, Any]:
        statements = "\n\n".join(self._ctx.trace.statements)[:LONGEST_STATEMENTS]
        seconds = time.monotonic() - self._started
        split = self._ctx.trace.clock.split(seconds)
        return {
            "Seconds": seconds,
            "ReadSeconds": split[Phase.READING],
            "ConvertSeconds": split[Phase.CONVERTING],
            "WriteSeconds": split[Phase.WRITING],
            "Statements": statements or None,
        }

    def _record_failure(self, error: BaseException) -> None:
        ctx, step_id = self._ctx, self._task.id
        note = str(error) if isinstance(error, DtuError) else f"{type(error).__name__}: {error}"
        doubt = {"InDoubt": 1} if isinstance(error, OutcomeUnknownError) else {}
        try:
            with ctx.database.transaction():
                stored = ctx.journal.first(STEP, RunID=ctx.run_id, StepID=step_id)
                if stored and stored.State == State.COMPLETE:
                    return  # the commit arrived, and only its answer was lost
                trace = self._trace() | {"Note": note.replace("\0", "")}
                if not self._log.conclude(step_id, self._number, State.FAILED, **trace, **doubt):
                    return
                if stored and stored.Progress != ctx.checkpoint.progress:
                    return  # likewise, for a commit in part: it has all that was found
                if not ctx.checkpoint.progress:
                    self._log.forget_findings(step_id)
                ctx.findings.write_again()
        except DtuError as second:
            log.warning("The journal could not take the error of %s: %s", step_id, second)
