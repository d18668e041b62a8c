"""SQL Server's types and comparisons."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import ClassVar

import sqlalchemy as sa

from airflow_dtu.database.catalogue import ColumnInfo
from airflow_dtu.database.survey import Survey
from airflow_dtu.database.user_sql import Fragment
from airflow_dtu.database.values import Expression, Misfits, Values, collated, number
from airflow_dtu.definition.types import MAX_PRECISION, TEXT, FieldType, Kind

BINARY_COLLATION = "Latin1_General_100_BIN2"
LONGEST_NVARCHAR = 4000
SPARE_PLACES = 10

CODE_PAGE_TEXT = ("char", "varchar", "text")
LEGACY_MOMENTS = ("datetime", "smalldatetime")
_COMPARABLE_AS = {
    "text": "varchar(max)",
    "ntext": "nvarchar(max)",
    "xml": "nvarchar(max)",
    "image": "varbinary(max)",
    "timestamp": "binary(8)",
}
_HEX = "[0-9a-fA-F]"
_GUID = "-".join(_HEX * digits for digits in (8, 4, 4, 4, 12))


def _try_cast(value: Expression, spelling: str) -> Expression:
    return Fragment("TRY_CAST(", value, f" AS {spelling})")


class MssqlValues(Values):
    second_digits = 7
    has_narrow_offsets = True
    binary_type = "varbinary(max)"
    type_names: ClassVar[dict[Kind, str]] = {
        Kind.TEXT: "nvarchar(max)",
        Kind.INTEGER: "bigint",
        Kind.DECIMAL: "decimal",
        Kind.FLOAT: "float",
        Kind.BOOLEAN: "bit",
        Kind.DATE: "date",
        Kind.TIME: "time(7)",
        Kind.DATETIME: "datetime2(7)",
    }

    def spell(self, type_: FieldType, like: ColumnInfo | None = None) -> str:
        if like and like.has_zone and type_.kind == Kind.DATETIME:
            return "datetimeoffset(7)"
        if type_.kind == Kind.DECIMAL and not type_.precision:
            type_ = self.widened(like.type if like else type_)  # a bare decimal has no places
        # A scratch table would otherwise take tempdb's collation.
        own = type_.kind == Kind.TEXT and not (like and like.collation)
        return super().spell(type_, like) + " COLLATE DATABASE_DEFAULT" * own

    def spell_like(self, column: ColumnInfo) -> str:
        if column.native == "xml":
            return self.spell(TEXT)
        return _COMPARABLE_AS.get(column.native, column.sql_type) + self._collate(column)

    def spell_name(self, length: int) -> str:
        return f"nvarchar({length if length <= LONGEST_NVARCHAR else 'max'})"

    def spell_copy(self, column: ColumnInfo, *, same_dialect: bool, survey: Survey) -> str:
        if same_dialect:
            return self.spell_like(column)
        if column.type.kind == Kind.DECIMAL and (column.type.precision or 99) > MAX_PRECISION:
            return (
                f"decimal({MAX_PRECISION},{min(max(survey.places, SPARE_PLACES), MAX_PRECISION)})"
            )
        if column.type.length:  # elsewhere an emoji is one character, here two
            column = replace(column, type=replace(column.type, length=column.type.length * 2))
        if survey.has_zone:
            return "datetimeoffset(7)"
        return super().spell_copy(column, same_dialect=False, survey=survey)

    def widened(self, type_: FieldType) -> FieldType:
        if type_.kind not in (Kind.INTEGER, Kind.DECIMAL):
            return super().widened(type_)
        places = type_.scale or 0
        room = MAX_PRECISION - (type_.precision or 19)
        spare = min(SPARE_PLACES, (room + 1) // 2)
        return FieldType(Kind.DECIMAL, precision=MAX_PRECISION, scale=places + spare)

    def reading_type(self, column: ColumnInfo) -> FieldType:
        is_decimal = column.type.kind == Kind.DECIMAL
        return column.type if is_decimal else super().reading_type(column)

    def refuses_decimal(self, value: Decimal, column: ColumnInfo) -> str | None:
        if not value.is_finite():
            return "is not a number that SQL Server has"
        places = len(f"{value:f}".partition(".")[2].rstrip("0"))
        too_fine = places > (column.type.scale or 0)
        return (
            f"has more than the {column.type.scale} decimal places that the column holds"
            if too_fine
            else None
        )

    def cast(self, value: Expression, spelling: str) -> Expression:
        type_, _, collation = spelling.partition(" COLLATE ")
        cast = super().cast(value, type_)
        return collated(cast, collation) if collation else cast

    def as_text(self, value: Expression, type_: FieldType) -> Expression:
        if type_.kind == Kind.DECIMAL and type_.precision:
            value = self.cast(value, self.spell(type_))  # money would keep only two places
        if type_.precision == MAX_PRECISION and type_.scale:
            value = self.cast(value, "nvarchar(40)")
            for padding in "0.":  # the spare places of `widened`; TRIM comes only with 2017
                spaced = Fragment("RTRIM(REPLACE(", value, f", '{padding}', ' '))")
                value = Fragment("REPLACE(", spaced, f", ' ', '{padding}')")
        style = {Kind.FLOAT: 3, Kind.DATETIME: 121, Kind.TIME: 121, Kind.DATE: 23}.get(type_.kind)
        if style:
            value = Fragment("CONVERT(nvarchar(40), ", value, f", {style})")
        return self.cast(value, self.spell(TEXT))

    def stored(self, value: Expression, carrier: FieldType, column: ColumnInfo) -> Expression:
        if column.native == "uniqueidentifier":
            return sa.case((self._is_guid(value), _try_cast(value, column.sql_type)))
        if column.native in (*LEGACY_MOMENTS, "real"):
            return _try_cast(value, column.sql_type)  # datetime counts in 1/300 s
        return value

    def watermark(self, value: Expression, type_: FieldType) -> Expression:
        style = 3 if type_.kind == Kind.FLOAT else 126
        return Fragment(f"CONVERT(nvarchar({LONGEST_NVARCHAR}), ", value, f", {style})")

    def bucket(self, values: Sequence[Expression], count: int) -> Expression:
        return sa.func.abs(sa.func.checksum(*values) % number(count))

    def _is_guid(self, text: Expression) -> Expression:
        """A cast would cut a longer text to fit."""
        patterns: list[Expression] = [
            sa.literal_column(f"'{pattern}'") for pattern in (_GUID, f"{{{_GUID}}}")
        ]
        return sa.or_(*(collated(text, BINARY_COLLATION).like(pattern) for pattern in patterns))

    def _marked(self, text: Expression) -> Expression:
        """`=` and LEN ignore spaces at the end."""
        return collated(Fragment(self.cast(text, "nvarchar(max)"), " + N'|'"), BINARY_COLLATION)

    def is_longer(self, text: Expression, column: ColumnInfo, limit: Expression) -> Expression:
        if column.native in CODE_PAGE_TEXT:
            return sa.func.datalength(self.cast(text, "varchar(max)")) > limit
        # In UTF-16 units, as nvarchar counts.
        return sa.func.len(self._marked(text)) - number(1) > limit

    def key(self, value: Expression, column: ColumnInfo, match: str | None) -> Expression:
        if column.native in _COMPARABLE_AS:
            value = self.cast(value, _COMPARABLE_AS[column.native])
        return value if column.native == "uniqueidentifier" else super().key(value, column, match)

    def exact(self, value: Expression, column: ColumnInfo) -> Expression:
        if column.is_binary:
            return self.cast(value, self.binary_type)
        if column.compares_exactly:
            return value
        if column.native == "xml":
            value = self.cast(value, "xml")
        return self._marked(sa.func.rtrim(value) if column.native in ("char", "nchar") else value)

    def has_time_of_day(self, value: Expression) -> Expression:
        return self.cast(value, "time(7)") != sa.literal_column("'00:00'")

    def misfits(self, value: Expression, carrier: FieldType, column: ColumnInfo) -> Misfits:
        yield from super().misfits(value, carrier, column)
        kept, inexact = None, f"cannot be held exactly by the column's type, {column.sql_type}"
        if column.native in CODE_PAGE_TEXT:
            changed = self._marked(self.cast(value, "varchar(max)")) != self._marked(value)
            yield changed, f"has characters that the column's collation, {column.collation}, lacks"
        elif column.native == "uniqueidentifier":
            yield ~self._is_guid(value), "is not a GUID"
        elif column.native in LEGACY_MOMENTS:
            kept = self.cast(self.stored(value, carrier, column), "datetime2(3)")
        elif column.second_digits not in (None, 7) and carrier.kind != Kind.DATE:
            kept = _try_cast(value, column.sql_type)
        elif column.native == "real":
            kept = self.cast(
                self.cast(self.stored(value, carrier, column), "nvarchar(40)"), "float"
            )
        elif column.native == "float" and carrier.kind != Kind.FLOAT:
            kept = _try_cast(self.cast(value, "float"), self.spell(carrier))
        if kept is not None:
            yield sa.and_(value.is_not(None), sa.or_(kept.is_(None), kept != value)), inexact
