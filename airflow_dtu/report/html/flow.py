"""The picture of where a staging table's rows went: one band for each fate."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from airflow_dtu.definition.job import Job
from airflow_dtu.report.model import RunReport, StagingCounts

LANE = 28
"""The height of a band's label, in pixels."""
_THICKEST, _THINNEST = 26, 1.5


@dataclass(frozen=True)
class Band:
    """The rows with one outcome, as a shape in the picture."""

    fate: str
    rows: int
    thickness: float
    start: float
    """Its middle at the source, where the bands lie stacked."""
    end: float


@dataclass(frozen=True)
class Flow:
    """The picture for one staging table."""

    staging: str
    origin: str
    table: str
    read: int
    kept: int
    bands: list[Band]

    @property
    def height(self) -> int:
        return LANE * len(self.bands)


def _bands(counts: StagingCounts) -> list[Band]:
    fates = {
        "inserted": counts.inserted,
        "updated": counts.updated,
        "deleted": counts.deleted,
        "unchanged": counts.unchanged,
        "skipped": counts.skipped,
        "superseded": counts.superseded,
        "rejected": counts.rejected,
        "left out": counts.left_out or 0,
    }
    fates["not applied"] = counts.read - sum(fates.values())
    fates = {fate: rows for fate, rows in fates.items() if rows > 0}
    widths = [max(_THICKEST * rows / sum(fates.values()), _THINNEST) for rows in fates.values()]
    top, bands = (LANE * len(fates) - sum(widths)) / 2, []
    for index, ((fate, rows), width) in enumerate(zip(fates.items(), widths, strict=True)):
        bands.append(
            Band(fate, rows, round(width, 1), round(top + width / 2, 1), LANE * (index + 0.5))
        )
        top += width
    return bands


def flows(job: Job, report: RunReport) -> list[Flow]:
    """A migration's working tables have their reconciliation instead."""
    reconciled = {f"{each.target}_{each.source}".casefold() for each in report.reconciliation}
    found = []
    for name, counts in report.tables.items():
        if name.casefold() in reconciled:
            continue
        spec = job.staging.get(name)
        source = spec.from_ if spec else None
        files = [PurePosixPath(file.path).name for file in report.files if file.source == source]
        origin = ", ".join(files) if 0 < len(files) <= 3 else source or name
        table = spec.table if spec else name
        found.append(Flow(name, origin, table, counts.read, counts.kept, _bands(counts)))
    return found
