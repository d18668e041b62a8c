"""`dtu forget`: erases a record from the journal and the work tables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import typer

from airflow_dtu.cli.undo import context_of_run
from airflow_dtu.errors import RefusedError, RolledBackError, counted
from airflow_dtu.report.terminal import printable
from airflow_dtu.run.lock_retry import LockRetry
from airflow_dtu.steps.context import StepContext
from airflow_dtu.steps.trials import DiscardError, savepoint
from airflow_dtu.undo.forget import Forget
from airflow_dtu.undo.forget_input import Erasure


def forget(
    path: Path, milestone: str | None, staging: str, key: Sequence[str], *, yes: bool
) -> None:
    record = printable(f"{staging} {', '.join(key)}")
    with context_of_run(path, milestone, None) as (ctx, row):
        found = LockRetry().retry(lambda: _erase(ctx, staging, key, keeps=False))
        removed = [f"{counted(rows, 'row')} of {place}" for place, rows in found.removed.items()]
        removed += map(printable, found.whole)
        start = f"To forget {record}, milestone {row.Milestone}, this removes:"
        print(
            start if removed else f"Nothing that it can reach holds {record}.", *removed, sep="\n  "
        )
        print("It cannot reach:", *map(printable, found.beyond), sep="\n  ")
        if not (removed and (yes or typer.confirm("Forget it? That cannot be undone."))):
            raise RefusedError("Nothing is erased.")
        LockRetry().retry(lambda: _erase(ctx, staging, key, keeps=True))
    print(f"{record} is forgotten.")


def _erase(ctx: StepContext, staging: str, key: Sequence[str], *, keeps: bool) -> Erasure:
    """Unless it `keeps` its work, it only finds out what there is."""
    while True:
        with suppress(RolledBackError), ctx.database.transaction():  # a key's rule may fail
            with savepoint(fresh := replace(ctx, _cache={})):
                erasure = Forget(fresh, staging, key).perform()
                if not keeps:
                    raise DiscardError
            return erasure
