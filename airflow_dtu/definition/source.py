"""A source: the files or query that rows come from, and the fields that they have."""

import codecs
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PlainValidator,
    model_validator,
)

from airflow_dtu import names
from airflow_dtu.definition.footer import At, Footer
from airflow_dtu.definition.formats import FORMATS
from airflow_dtu.definition.model import Duration, Model, Name, Text, Texts, TimeZone, as_list
from airflow_dtu.definition.scaling import Changes, Partitions
from airflow_dtu.definition.sql import Sql, SqlText
from airflow_dtu.definition.types import TEXT, DeclaredType, Kind, parse_date_format
from airflow_dtu.errors import nearest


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


def _format(name: str) -> str:
    if name not in FORMATS:
        raise ValueError(f'unknown format "{name}".{nearest(name, FORMATS)}')
    return name


def _function(text: str) -> str:
    if not re.fullmatch(r".+\.py:[^\W\d]\w*", text):
        raise ValueError(f'"{text}" is not a file and its function, such as extract.py:people.')
    return text


def _zone(name: str) -> str:
    """Names like EST and CET mean summer time to some programs, and not to others."""
    if name != "UTC" and "/" not in name:
        raise ValueError(f'write UTC, or a zone like Europe/Oslo, in place of "{name}".')
    return name


Zone = Annotated[TimeZone, AfterValidator(_zone)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Character = Annotated[Text, AfterValidator(_character)]


class ValueFormat(Model):
    """How dates and numbers are written."""

    date_format: Annotated[Text, AfterValidator(_date_format)] | None = None
    """How dates and times are written, such as DD.MM.YYYY. ISO dates always work."""
    decimal: Literal[".", ","] | None = None
    """The decimal separator. By default it is detected for each column."""
    thousands: Literal[".", ",", " ", "'", ""] | None = None
    """The thousands separator."""

    @model_validator(mode="after")
    def _separators_differ(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("`decimal` and `thousands` must differ.")
        return self


class FileFormat(ValueFormat):
    """How a file is packed, laid out and written."""

    format: Annotated[str, AfterValidator(_format), Field(examples=list(FORMATS))] | None = None
    """csv, excel, fixed, json, jsonl, xml or parquet. By default the file's extension decides."""
    encoding: Encoding = "utf-8"
    """The encoding of a text file that has no byte-order mark."""
    delimiter: Character | None = None
    """The field separator. By default the one that splits the header into the job's columns."""
    quote: Character | Literal[""] = '"'
    """The quote character; empty if the file quotes nothing."""
    escape: Character | None = None
    """The character that escapes a quote. By default quotes are doubled."""
    header: Annotated[int | bool, PlainValidator(_header, json_schema_input_type=int | bool)] = True
    """The header's row number. With true it is searched for. With false there is none, and the
    fields are the columns in order."""
    first_row: Annotated[int, Field(ge=1)] | None = None
    """The line or sheet row where the data starts, to skip a row of labels or units."""
    footer: Footer | None = None
    """The lines after the last record. The step fails if they are missing or do not add up."""
    records: Text | None = None
    """In JSON, the path to the list of records; in XML, their element. By default it is searched
    for."""
    positions: Literal["characters", "bytes"] = "characters"
    """What `at` counts in a file of fixed width."""
    decrypt: Text | None = None
    """The Airflow connection that holds the private PGP key."""
    member: Text | None = None
    """The name or pattern of the file to read in a zip archive that holds several."""
    max_unpacked: Annotated[ByteSize, Field(gt=0)] | None = None
    """The largest size that a packed or encrypted file may unpack to. By default 2GiB."""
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
        if self.first_row and not isinstance(self.header, bool) and self.first_row <= self.header:
            raise ValueError("`first_row` must be below `header`.")
        false = {text.casefold() for text in self.false_text}
        for text in self.true_text:
            if text.casefold() in false:
                raise ValueError(f'"{text}" is in both `true_text` and `false_text`.')
        return self


class FileEntry(FileFormat):
    """A path or pattern of a source, with the format settings of its own."""

    shorthand = "path"

    path: Text
    """A path or a pattern, relative to the job file, or the URL of remote storage."""


class SourceField(ValueFormat):
    """A field of a source: its column, type and checks."""

    shorthand = "type"

    type: DeclaredType = TEXT
    """text, text(n), integer, decimal(p,s), float, boolean, date, time or datetime."""
    column: Text | None = None
    """The column's name in the file, if it is not the field's. In JSON and XML it is a path."""
    at: At | None = None
    """In a file of fixed width: the field's characters, such as 7-18, counted from 1."""
    required: bool = False
    """Reject a row in which the field is empty."""
    optional: bool = False
    """The file or query may lack the column. Its stored values are then kept."""
    unique: bool = False
    """Reject a row that repeats a value of this field."""
    percent: Literal["fraction", "number"] | None = None
    """Whether 80% is 0.8 or 80. By default a percent sign in a number rejects its row."""
    mixed_currencies: bool = False
    """The amounts may have different currency signs, which are all dropped."""
    zone: Zone | None = None
    """The time zone of times without an offset, in the file and in columns that have no zone."""
    ambiguous: Literal["earlier", "later"] | None = None
    """When the clocks go back, a local time occurs twice. This says which of the two is meant. By
    default the row is rejected."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.required and self.optional:
            raise ValueError(
                "`required` needs a value in every row, and `optional` lets the whole column be "
                "missing. Remove one."
            )
        kind = self.type.kind
        if self.percent and kind not in (Kind.TEXT, Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT):
            raise ValueError("`percent` goes with a number.")
        if self.zone and kind not in (Kind.TEXT, Kind.DATE, Kind.DATETIME):
            raise ValueError("`zone` goes with a datetime or a date.")
        return self


class Source(FileFormat):
    """The files, query or function that rows come from, and their fields."""

    file: Annotated[
        list[FileEntry],
        BeforeValidator(as_list, json_schema_input_type=list[FileEntry] | FileEntry),
    ] = Field(default_factory=list)
    """One path or URL, a pattern, or a list of them."""
    query: Sql | None = None
    """In place of `file`: a query on `datasource`."""
    table: Text | None = None
    """In place of `file`: the table on `datasource` whose changes `changes: log` reads."""
    queue_in: Text | None = None
    """In place of `file`: the RabbitMQ queue on `datasource` that has the rows, as JSON."""
    datasource: str | None = None
    """The datasource of `query`, `table` or `queue_in`. By default the job's own."""
    fill: Sql | None = None
    """In place of `file`: SQL that inserts into the typed table, {{StagingTable}}."""
    python: Annotated[str, AfterValidator(_function)] | None = None
    """In place of `file`: a function that returns or yields DataFrames, as extract.py:people."""
    zone: Zone | None = None
    """The time zone for fields that do not set their own `zone`."""
    fields: Annotated[dict[Name, SourceField], Field(min_length=1)]
    """The fields, each with its type or its settings."""
    unique: Texts = Field(default_factory=list)
    """Fields that must be unique together."""
    duplicates: Literal["first", "reject_all"] = "first"
    """If rows repeat a `unique` value: load the first of them, or reject them all."""
    files: Literal["all", "newest"] = "all"
    """Read every matching file in name order, or only the one modified last."""
    wait: Duration | None = None
    """How long to wait for a file to arrive, such as 2h."""
    archive: Text | None = None
    """The folder that a file moves to once its rows are committed."""
    changes: Changes | None = None
    """Load only what has changed since the last run."""
    partitions: Partitions | None = None
    """Read the source in several Airflow tasks, in parallel."""
    batch_size: Annotated[int, Field(ge=1)] = 50_000
    """The most rows that are converted and sent at a time. Fewer take less memory."""
    queue: Text | None = None
    """The Airflow queue of the tasks that read the source."""
    pool: Text | None = None
    """The Airflow pool of the tasks that read the source."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.query and self.partitions and self.partitions.queries:
            raise ValueError("the partitions' `queries` stand in place of `query`. Remove it.")
        if bool(self.table) != self.reads_log:
            raise ValueError("`changes: log` and `table` go together, in place of `query`.")
        on_datasource = [self.queries, self.table, self.queue_in]
        if sum(map(bool, [self.file, self.fill, self.python, *on_datasource])) != 1:
            raise ValueError(
                "give exactly one of `file`, `query`, `table`, `queue_in`, `fill` and `python`."
            )
        if self.datasource and not any(on_datasource):
            raise ValueError("`datasource` goes with `query`, `table` or `queue_in`.")
        if self.queue_in and (self.changes or self.partitions):
            raise ValueError("`queue_in` takes neither `changes` nor `partitions`.")
        if not self.file and (self.wait or self.archive):
            raise ValueError("`wait` and `archive` go with `file`.")
        return self

    @model_validator(mode="after")
    def _options_suit_the_origin(self) -> Self:
        for key in ("format", "first_row", "footer", "records", "decrypt", "member"):
            if not self.file and getattr(self, key) is not None:
                raise ValueError(f"`{key}` goes with `file`.")
        if self.fill and any(map(self.zone_of, self.fields)):
            raise ValueError("a `fill` has no `zone`. Convert its times in the SQL.")
        formats = [self.format_of(entry) for entry in self.file]
        lacking = [name for name, field in self.fields.items() if not field.at]
        is_fixed = any(each.format == "fixed" for each in formats)
        if lacking and (is_fixed or len(lacking) < len(self.fields)):
            raise ValueError(f"in a file of fixed width, {lacking[0]} needs `at`, such as 1-6.")
        for name in (name for each in formats if each.footer for name in each.footer.sums):
            if not names.find(name, self.fields):
                raise ValueError(f'`sums`: there is no field "{name}".{nearest(name, self.fields)}')
        return self

    @property
    def reads_log(self) -> bool:
        return bool(self.changes and self.changes.by == "log")

    @property
    def compares_hashes(self) -> bool:
        return bool(self.changes and self.changes.by == "hash")

    @property
    def has_marks(self) -> bool:
        """Whether a run notes a hash or a watermark for each row."""
        return bool(self.queue_in or (self.changes and not self.reads_log))

    def zone_of(self, field: str) -> str | None:
        return self.fields[field].zone or self.zone

    @property
    def queries(self) -> list[SqlText]:
        return [self.query] if self.query else self.partitions.queries if self.partitions else []

    @property
    def unique_groups(self) -> list[list[str]]:
        together = [names.find(name, self.fields) or name for name in self.unique]
        single = [[name] for name, field in self.fields.items() if field.unique]
        return [*single, together] if together else single

    @property
    def meaning(self) -> dict[str, Any]:
        """The settings that decide which rows and values it gives."""
        practical: dict[str, Any] = {
            **dict.fromkeys(["wait", "archive", "batch_size", "queue", "pool"], True),
            **dict.fromkeys(["decrypt", "max_unpacked"], True),
            "changes": {"overlap", "full_every"},
        }
        return self.model_dump(mode="json", exclude=practical, exclude_defaults=True)

    def format_of(self, entry: FileEntry) -> FileFormat:
        """The source's format, with what this entry of `file` sets for itself."""
        own = {name: getattr(entry, name) for name in entry.model_fields_set - {"path"}}
        return self.model_copy(update=own)
