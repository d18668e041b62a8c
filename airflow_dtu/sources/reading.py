"""What the reader of a file format is given, and the size limits that all formats share."""

from dataclasses import dataclass, field

from airflow_dtu.definition.source import FileFormat, SourceField
from airflow_dtu.definition.types import FieldType
from airflow_dtu.errors import InputError
from airflow_dtu.sources.corrections import Spelling
from airflow_dtu.sources.records import Notice

MB = 2**20
MAX_CELL = MB
MAX_ROW = 16 * MB
MAX_COLUMNS = 1_000

CELL_TOO_LARGE = "a cell is larger than 1 MB, which is the limit. Shorten or remove it."
ROW_TOO_LARGE = "a row is larger than 16 MB; the limit is 16 MB for a row and 1 MB for a cell."
TOO_MANY_COLUMNS = "more than 1,000 columns, which is the limit. Remove those that are not needed."


@dataclass(frozen=True)
class Wanted:
    """A field of the source, and the column that it comes from."""

    name: str
    column: str
    type: FieldType
    required: bool = False
    """Every row must have a value."""
    optional: bool = False
    """The column may be missing."""

    @classmethod
    def of(cls, name: str, settings: SourceField, type: FieldType) -> "Wanted":
        return cls(name, settings.column or name, type, settings.required, settings.optional)


@dataclass
class Reading:
    """One file or query while it is read."""

    label: str
    format: FileFormat
    fields: list[Wanted]
    batch_rows: int
    notices: list[Notice] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    fraction: float | None = None
    earlier: Spelling | None = None
    """For a sheet of a rejects workbook."""

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.label}:{line}: {message}" if line else f"{self.label}: {message}")

    def warn(self, message: str, field: str | None = None) -> None:
        notice = Notice(message, self.label, field)
        if notice not in self.notices:
            self.notices.append(notice)
