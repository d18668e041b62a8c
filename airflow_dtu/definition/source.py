"""A source: the files or query that rows come from, and the fields that they have."""

import codecs
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from airflow_dtu import names
from airflow_dtu.definition.date_format import parse_date_format
from airflow_dtu.definition.model import Duration, Model, Name, Text, Texts, as_list
from airflow_dtu.definition.scaling import Changes, Partitions
from airflow_dtu.definition.sql import Sql, SqlText
from airflow_dtu.definition.types import TEXT, DeclaredType


def _encoding(name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, UnicodeError):
        raise ValueError(
            f'unknown encoding "{name}". Usual ones are utf-8, cp1252, cp1251 and utf-16.'
        ) from None
    return name


def _character(text: str) -> str:
    character = "\t" if text in ("tab", "\\t") else text
    if len(character) != 1 or character in "\r\n":
        raise ValueError(f'expected one character, not "{text}".')
    return character


def _header(value: Any) -> int | bool:
    if not isinstance(value, int) or (value is not False and value < 1):
        raise ValueError("expected the number of the header's row, or false.")
    return value


def _range(text: str) -> str:
    if not re.fullmatch(r"[A-Z]{1,3}([1-9]\d{0,6})?:[A-Z]{1,3}([1-9]\d{0,6})?", text.upper()):
        raise ValueError(f'"{text}" is not a range such as B3:H200, B3:H or B:H.')
    return text.upper()


def _date_format(text: str) -> str:
    parse_date_format(text)
    return text


Encoding = Annotated[str, AfterValidator(_encoding)]
Character = Annotated[Text, AfterValidator(_character)]


class ValueFormat(Model):
    date_format: Annotated[Text, AfterValidator(_date_format)] | None = None
    """How dates and times are written, such as DD.MM.YYYY. ISO dates always work."""
    decimal: Literal[".", ","] | None = None
    """The decimal separator. By default each column's values decide."""
    thousands: Literal[".", ",", " ", "'", ""] | None = None
    """The thousands separator."""

    @model_validator(mode="after")
    def _separators_differ(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("`decimal` and `thousands` must differ.")
        return self


class FileFormat(ValueFormat):
    encoding: Encoding = "utf-8"
    """The encoding of a text file."""
    delimiter: Character | None = None
    """The field separator. By default the one that splits the header into the job's columns."""
    quote: Character | Literal[""] = '"'
    """The quote character; empty if the file quotes nothing."""
    escape: Character | None = None
    """The character that escapes a quote. By default quotes are doubled."""
    header: Annotated[int | bool, PlainValidator(_header, json_schema_input_type=int | bool)] = True
    """The header's row number, or false: the fields are then the columns in order."""
    sheet: Text | None = None
    """The name of the sheet. By default the one that holds the job's columns."""
    range: Annotated[str, AfterValidator(_range)] | None = None
    """The cells to read, header included, such as B3:H."""
    null_text: Texts | None = None
    """Texts that mean an empty value. An empty list keeps every text as it is. Until it is
    set, the text NULL in a text field rejects its row."""
    trim: bool = True
    """Remove the spaces around values."""
    true_text: Texts = Field(default_factory=list)
    """Further spellings of true."""
    false_text: Texts = Field(default_factory=list)
    """Further spellings of false."""
    century_from: Annotated[int, Field(ge=100, le=9900)] | None = None
    """The first year that a two-digit year can mean: with 1950, 49 is 2049 and 50 is 1950."""

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.delimiter and self.delimiter in (self.quote, self.escape):
            raise ValueError("`delimiter` must differ from `quote` and `escape`.")
        false = {text.casefold() for text in self.false_text}
        for text in self.true_text:
            if text.casefold() in false:
                raise ValueError(f'"{text}" is in both `true_text` and `false_text`.')
        return self


class FileEntry(FileFormat):
    shorthand = "path"

    path: Text
    """A path or a pattern, relative to the job file, or the URL of remote storage."""


class SourceField(ValueFormat):
    shorthand = "type"

    type: DeclaredType = TEXT
    """text, text(n), integer, decimal(p,s), float, boolean, date, time or datetime."""
    column: Text | None = None
    """The column's name in the file, if it is not the field's."""
    required: bool = False
    """A row where it is empty is rejected."""
    optional: bool = False
    """The file or query may lack the column. Stored values then stay."""
    unique: bool = False
    """A row that repeats a value is rejected."""
    ambiguous: Literal["earlier", "later"] | None = None
    """Which of the two instants a local time means that occurs twice when the clocks go back.
    By default its row is rejected."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.required and self.optional:
            raise ValueError(
                "`required` needs a value in every row, and `optional` lets the whole column be "
                "missing. Remove one."
            )
        return self


class Source(FileFormat):
    file: Annotated[
        list[FileEntry],
        BeforeValidator(as_list, json_schema_input_type=list[FileEntry] | FileEntry),
    ] = Field(default_factory=list)
    """One path, a pattern or a list: .csv, .tsv, .txt, .xlsx or .xls."""
    query: Sql | None = None
    """In place of `file`: a query on `datasource`."""
    datasource: str | None = None
    """The datasource of `query`. By default the job's own."""
    fill: Sql | None = None
    """In place of `file`: SQL that inserts into the typed table, {{StagingTable}}."""
    fields: Annotated[dict[Name, SourceField], Field(min_length=1)]
    """The fields, each with its type or its settings."""
    unique: Texts = Field(default_factory=list)
    """Fields that must be unique together."""
    duplicates: Literal["first", "reject_all"] = "first"
    """Whether the first of the rows that break `unique` loads, or none of them."""
    files: Literal["all", "newest"] = "all"
    """Read every matching file in name order, or only the one modified last."""
    wait: Duration | None = None
    """How long to wait for a file to arrive, such as 2h."""
    archive: Text | None = None
    """The folder that a file moves to once its rows are committed."""
    changes: Changes | None = None
    """Load only what has changed since the last run."""
    partitions: Partitions | None = None
    """Read the source in several Airflow tasks, side by side."""
    batch_size: Annotated[int, Field(ge=1)] = 50_000
    """The most rows that are converted and sent at a time. Fewer take less memory."""
    queue: Text | None = None
    """The Airflow queue of the tasks that read the source."""
    pool: Text | None = None
    """Their Airflow pool."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.query and self.partitions and self.partitions.queries:
            raise ValueError("the partitions' `queries` stand in place of `query`. Remove it.")
        if [bool(self.file), bool(self.queries), bool(self.fill)].count(True) != 1:
            raise ValueError("give exactly one of `file`, `query` and `fill`.")
        if self.datasource and not self.queries:
            raise ValueError("`datasource` goes with `query`.")
        if not self.file and (self.wait or self.archive):
            raise ValueError("`wait` and `archive` go with `file`.")
        return self

    @property
    def queries(self) -> list[SqlText]:
        return [self.query] if self.query else self.partitions.queries if self.partitions else []

    @property
    def unique_groups(self) -> list[list[str]]:
        together = [names.find(name, self.fields) or name for name in self.unique]
        alone = [[name] for name, field in self.fields.items() if field.unique]
        return [*alone, *[together] * bool(together)]

    @property
    def meaning(self) -> dict[str, Any]:
        """The settings that decide which rows and values it gives."""
        practical: dict[str, Any] = {
            **dict.fromkeys(["wait", "archive", "batch_size", "queue", "pool"], True),
            "changes": {"overlap", "full_every"},
        }
        return self.model_dump(mode="json", exclude=practical, exclude_defaults=True)

    def format_of(self, entry: FileEntry) -> FileFormat:
        """The source's format, with what this entry of `file` sets for itself."""
        own = {name: getattr(entry, name) for name in entry.model_fields_set - {"path"}}
        return self.model_copy(update=own)
