"""`dtu undo`: takes a run back."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from airflow_dtu.cli import shell
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal.runs import RunRow, describe
from airflow_dtu.run.lock_retry import LockRetry
from airflow_dtu.run.past_runs import context_of, find_run
from airflow_dtu.steps.context import StepContext
from airflow_dtu.undo.undo import Undo


@contextmanager
def context_of_run(
    path: Path, milestone: str | None, run_id: int | None
) -> Iterator[tuple[StepContext, RunRow]]:
    environment = shell.environment()
    row = find_run(shell.load_plan(path, milestone).job, milestone, environment, run_id)
    with context_of(
        shell.load_plan(path, row.Milestone).job, row.Milestone, environment, row
    ) as ctx:
        yield ctx, row


def undo(
    path: Path, milestone: str | None, run_id: int | None, *, yes: bool, partial: bool
) -> None:
    with context_of_run(path, milestone, run_id) as (ctx, row):
        with ctx.database.transaction(writes=False):
            scope = Undo(ctx).scope(partial=partial)
        print(f"To undo {describe(row)}, milestone {row.Milestone}:", *scope.lines(), sep="\n  ")
        if not (yes or typer.confirm("Undo it?")):
            raise RefusedError("Nothing is undone.")

        def perform() -> None:
            with ctx.database.transaction():
                Undo(ctx).perform(shell.user(), partial=partial)

        LockRetry().retry(perform)
    print(f"Run {row.RunID} is undone{' in part' if scope.beyond else ''}.")
