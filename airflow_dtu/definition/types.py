"""The types that a field can have."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from airflow_dtu.errors import nearest

MAX_PRECISION = 38


class Kind(StrEnum):
    TEXT = "text"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    DATETIME = "datetime"


@dataclass(frozen=True)
class FieldType:
    """Integers have 64 bits. A decimal without precision takes up to 38 digits at any scale."""

    kind: Kind
    length: int | None = None
    precision: int | None = None
    scale: int | None = None

    def __str__(self) -> str:
        if self.precision is not None:
            return f"{self.kind}({self.precision},{self.scale})"
        return f"{self.kind}({self.length})" if self.length else str(self.kind)


TEXT = FieldType(Kind.TEXT)
INTEGER = FieldType(Kind.INTEGER)


def parse_type(value: Any) -> FieldType:
    if isinstance(value, FieldType):
        return value
    text = str(value).lower().replace(" ", "")
    if match := re.fullmatch(r"text\(([1-9]\d{0,8})\)", text):
        return FieldType(Kind.TEXT, length=int(match[1]))
    if match := re.fullmatch(r"decimal\((\d{1,3})(?:,(\d{1,3}))?\)", text):
        precision, scale = int(match[1]), int(match[2] or 0)
        if not 0 < precision <= MAX_PRECISION or scale > precision:
            raise ValueError(f"{value}: a decimal has 1 to 38 digits, decimal places included.")
        return FieldType(Kind.DECIMAL, precision=precision, scale=scale)
    if text.startswith("decimal"):
        raise ValueError("write a decimal with its digits and its places: decimal(10,2).")
    if text in list(Kind):
        return FieldType(Kind(text))
    spellings = [*(kind for kind in Kind if kind != Kind.DECIMAL), "text(n)", "decimal(p,s)"]
    raise ValueError(f'unknown type "{value}".{nearest(text, spellings)}')


DeclaredType = Annotated[
    FieldType, PlainValidator(parse_type, json_schema_input_type=str), PlainSerializer(str)
]
