"""What reading a source is told and leaves behind. Light to import: no Arrow."""

from dataclasses import dataclass, field
from datetime import datetime

from airflow_dtu.sources.corrections import Spelling

ROWS_PER_FILE = 10**10
"""DTURow is the run's first row + the file's number * ROWS_PER_FILE + the line."""
MAX_FILES = 9_999


@dataclass(frozen=True)
class Limits:
    """What the database's typed table holds exactly. A value beyond that rejects its row."""

    decimal_digits: int = 38
    """Significant digits of a decimal. Whole numbers within 64 bits always fit."""
    second_digits: int = 7
    """Digits of the fraction of a second."""


@dataclass(frozen=True)
class FileRecord:
    number: int
    path: str
    size: int | None
    modified: datetime | None
    """In UTC, without a time zone."""
    checksum: str | None
    """SHA-256, in hex."""
    rows: int
    missing_fields: tuple[str, ...]
    spelling: Spelling = field(default_factory=Spelling)


@dataclass(frozen=True)
class Notice:
    """A warning about a file as a whole."""

    message: str
    file: str | None = None
    field: str | None = None
