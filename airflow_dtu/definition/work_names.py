"""The names of a job's work tables and of their own columns."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow_dtu.definition.job import Job

ROW = "DTURow"
IS_GARBAGE = "DTUIsGarbage"
GARBAGE_TEXT = "DTUGarbageText"
ID = "DTUID"
NOTED_TEXT = "DTUNotedText"
REJECTED_BY = "DTURejectedBy"
FLAG_TEXTS = (GARBAGE_TEXT, NOTED_TEXT, REJECTED_BY)
LAST_ROW = "DTULast"
PARTITION = "DTUPartition"
RESERVED = (ROW, ID, PARTITION, IS_GARBAGE, *FLAG_TEXTS)

ROWS_PER_FILE = 10**10
ROWS_PER_SOURCE = 10**14


def untyped_table(source: str) -> str:
    return f"tDTU{source}_Untyped"


def typed_table(source: str) -> str:
    return f"tDTU{source}_Typed"


def rejects_table(source: str) -> str:
    """The typed table, where it holds only the rejected rows."""
    return f"tDTU{source}_Rejects"


def as_sent_table(source: str) -> str:
    """In place of the untyped table: only the texts that typing has changed, in blocks."""
    return f"tDTU{source}_AsSent"


def skipped_table(source: str) -> str:
    return f"tDTU{source}_Skipped"


def marks_table(source: str) -> str:
    return f"tDTU{source}_Marks"


def capture_tables(job: "Job", source: str) -> list[str]:
    spec = job.sources[source]
    marks = [marks_table(source)] if spec.has_marks else []
    return [*marks, skipped_table(source)] if spec.compares_hashes else marks


def staging_table(staging: str) -> str:
    return f"tDTU{staging}"


def work_tables(job: "Job") -> list[str]:
    return [
        *(untyped_table(name) for name, source in job.sources.items() if not source.fill),
        *(typed_table(name) for name in job.sources),
        *(table for name in job.sources for table in capture_tables(job, name)),
        *(staging_table(name) for name, staging in job.staging.items() if staging.is_filled),
    ]


def first_row(job: "Job", source: str) -> int:
    """The base of a source's DTURow, which adds ROWS_PER_FILE per earlier file, and the line."""
    return list(job.sources).index(source) * ROWS_PER_SOURCE


def generated_tables(job: "Job") -> list[str]:
    """The target tables and working tables of the job's mappings."""
    targets = [item for dataset in job.datasets.values() for item in dataset.targets.items()]
    return [
        table
        for name, target in targets
        for table in (name, *(f"{name}_{s}" for s in target.sources))
    ]
