"""What the reader of a file format is given: the fields, the settings, and ways to report."""

from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_dtu.definition.source import FileFormat, SourceField
from airflow_dtu.definition.types import FieldType
from airflow_dtu.errors import InputError
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.sources.records import Notice, Zoning


@dataclass(frozen=True)
class FieldSpec:
    """A field of the source, and the column that it comes from."""

    name: str
    column: str
    type: FieldType
    required: bool = False
    """Every row must have a value."""
    optional: bool = False
    """The column may be missing."""
    at: str | None = None
    percent: str | None = None
    mixed_currencies: bool = False
    is_bare: bool = False
    """A number with a currency or a percent sign is none."""
    zoning: Zoning = field(default_factory=Zoning)

    @classmethod
    def of(cls, name: str, settings: SourceField, type: FieldType) -> "FieldSpec":
        return cls(
            name,
            settings.column or name,
            type,
            settings.required,
            settings.optional,
            settings.at,
            settings.percent,
            settings.mixed_currencies,
        )


class ControlSum(NamedTuple):
    """A field's sum, as a footer states it."""

    field: str
    stated: dict[int, str]
    """By line of the footer, the text in the sum's place."""


@dataclass
class Reading:
    """One file or query while it is read."""

    label: str
    format: FileFormat
    fields: list[FieldSpec]
    batch_rows: int
    name: str = ""
    """The file's name, without the endings of its packing."""
    notices: list[Notice] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    fraction: float | None = None
    original_format: DetectedFormat | None = None
    """For a sheet of a rejects workbook."""
    gives_original_lines: bool = False
    """Its rows get the lines that they had in their file, which they are to correct."""
    preferred_sheet: str | None = None
    """The sheet to read if the workbook has it and the job names none."""
    control_sums: list[ControlSum] = field(default_factory=list)
    currencies: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By field, its currency and where it first stood. The files of a source share it."""

    def progress(self, fraction: float) -> None:
        self.fraction = fraction

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.label}:{line}: {message}" if line else f"{self.label}: {message}")

    def warn(self, message: str, field: str | None = None) -> None:
        notice = Notice(message, self.label, field)
        if notice not in self.notices:
            self.notices.append(notice)

    def note_currency(self, spec: FieldSpec, currency: str, line: int) -> None:
        """Fails on a column's second currency, as its amounts would pass for the same."""
        first, location = self.currencies.setdefault(spec.name, (currency, f"{self.label}:{line}"))
        if first != currency and not spec.mixed_currencies:
            raise self.error(
                f'column "{spec.column}" has amounts in {currency}, and at {location} in {first}. '
                "If another column tells the currency, set the field's `mixed_currencies: true`.",
                line,
            )
