"""`dtu forget`: erases a record from the journal and the work tables."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import typer

from airflow_dtu.cli import shell
from airflow_dtu.cli.undo import context_of_run
from airflow_dtu.errors import RefusedError, RolledBackError, counted
from airflow_dtu.report.terminal import printable
from airflow_dtu.run.lock_retry import LockRetry
from airflow_dtu.run.past_runs import context_of
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.trials import DiscardError, savepoint
from airflow_dtu.undo.forget import Forget
from airflow_dtu.undo.forget_input import Erasure


def forget(
    path: Path, milestone: str | None, staging: str, key: Sequence[str], *, yes: bool
) -> None:
    record = printable(f"{staging} {', '.join(key)}")
    with _context(path, milestone) as ctx:
        found = LockRetry().retry(lambda: _erase(ctx, staging, key, keeps=False))
        removed = [f"{counted(rows, 'row')} of {place}" for place, rows in found.removed.items()]
        removed += map(printable, found.whole)
        start = f"To forget {record}, milestone {ctx.settings.milestone}, this removes:"
        print(
            start if removed else f"Nothing that it can reach holds {record}.", *removed, sep="\n  "
        )
        print("It cannot reach:", *map(printable, found.beyond), sep="\n  ")
        if not (removed and (yes or typer.confirm("Forget it? That cannot be undone."))):
            raise RefusedError("Nothing is erased.")
        LockRetry().retry(lambda: _erase(ctx, staging, key, keeps=True))
    print(f"{record} is forgotten.")


@contextmanager
def _context(path: Path, milestone: str | None) -> Iterator[StepContext]:
    """That of the last run. A job that has not run yet may still have uploads and previews."""
    with ExitStack() as stack:
        try:
            ctx, _ = stack.enter_context(context_of_run(path, milestone, None))
        except RefusedError:
            job = shell.load_plan(path, milestone).job
            ctx = stack.enter_context(context_of(job, milestone, shell.environment(), None))
            if not ctx.journal.open_for_reading():
                raise
        yield ctx


def _erase(ctx: StepContext, staging: str, key: Sequence[str], *, keeps: bool) -> Erasure:
    """Unless it `keeps` its work, it only finds out what there is."""
    while True:
        with suppress(RolledBackError), ctx.database.transaction():  # a key's rule may fail
            with savepoint(fresh := replace(ctx, _cache={})):
                erasure = Forget(fresh, staging, key).perform()
                if not keeps:
                    raise DiscardError
            return erasure
