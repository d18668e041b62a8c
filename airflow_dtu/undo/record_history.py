"""Where the values of one record came from."""

from collections.abc import Iterator, Sequence

from airflow_dtu.errors import RefusedError
from airflow_dtu.journal.runs import RunRow
from airflow_dtu.journal.schema import LOG
from airflow_dtu.report.changes import Change, FieldChanges
from airflow_dtu.steps.context import StepContext
from airflow_dtu.undo.record import Record


def trace(ctx: StepContext, staging: str, given: Sequence[str]) -> Iterator[tuple[RunRow, Change]]:
    """Every recorded change of the record, by any job, the oldest first."""
    record = Record.of(ctx, staging, given)
    key = record.key
    if not record.lives:
        raise RefusedError(
            f"{key.base.name} has no row with the key {', '.join(given)}, and the history has none."
        )
    parts = [key.base.path, *(ctx.database.catalogue.table(t).path for t in key.spec.one_to_one)]
    for place, change in enumerate(record.changes):
        if tuple(change.layout.path) not in parts or len(change.layout.identity) != len(
            record.identity
        ):
            continue
        if alive := record.alive_at(place):
            log = ctx.journal.first(LOG, RunID=change.run)
            assert log
            changes = FieldChanges.of(ctx.journal, change)
            is_its = record.has_identity(record.keys_of(changes.images, change), alive)
            yield from ((log, found) for found in list(changes.read(is_its)))
