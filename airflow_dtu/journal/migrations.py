"""The migrations that bring a journal from each released format to the next."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import sqlalchemy as sa

from airflow_dtu.journal.schema import (
    ALL,
    CAPTURE,
    CHANGE_SET,
    EXPORT_ROW,
    LOG,
    OF_BROWSER,
    OF_TARGET,
    PROBLEM,
    REPLACED,
    SOURCE_AUDIT,
    STAGING_AUDIT,
    STEP,
    TOTAL,
    VIEW,
    WORK_TABLE,
)

if TYPE_CHECKING:
    from airflow_dtu.journal.store import Journal


def _to_format_2(journal: "Journal") -> None:
    """Add counts, inputs, replaced values, numbers, loads, totals, previews and finer locks."""
    tables = journal.database.tables
    tables.add_column(journal.table(STEP), "MadeFrom")
    tables.add_column(journal.table(VIEW), "Stored")
    tables.add_column(journal.table(CHANGE_SET), "Erased")
    tables.add_column(journal.table(PROBLEM), "Record")
    tables.add_column(journal.table(WORK_TABLE), "Steps")
    for column in ("Skipped", "Superseded", "Deleted", "Kept"):
        tables.add_column(journal.table(STAGING_AUDIT), column)
    captures, runs, audits = (journal.table(spec) for spec in (CAPTURE, LOG, SOURCE_AUDIT))
    tables.add_column(captures, "ComparedAll")
    tables.index(captures, CAPTURE.index)
    for spec in ALL:
        if spec in (REPLACED, TOTAL, EXPORT_ROW, *OF_TARGET, *OF_BROWSER):
            journal.create(spec)
        else:
            tables.make_shared(journal.table(spec), spec.key, spec.index)
    last_full = sa.select(sa.func.max(runs.c.Started)).where(
        runs.c.Job == captures.c.Job,
        runs.c.Milestone == captures.c.Milestone,
        audits.c.RunID == runs.c.RunID,
        audits.c.Source == captures.c.Source,
        audits.c.CaptureID.is_not(None),
        sa.func.coalesce(audits.c.Skipped, audits.c.FromWatermark, 0) == 0,
    )
    journal.update(CAPTURE, {"ComparedAll": last_full.correlate(captures).scalar_subquery()})


MIGRATIONS: dict[int, Callable[["Journal"], None]] = {1: _to_format_2}
"""By the format version that each one starts from."""
