"""The base of every part of a job, and the value types that the parts share."""

import re
from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    ModelWrapValidatorHandler,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from airflow_dtu.definition.yaml_file import locate
from airflow_dtu.errors import JobError, nearest

Scalar = bool | int | Decimal | str


class Model(BaseModel):
    """The base of a job's parts: it refuses unknown keys, and knows its line in the job file."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    shorthand: ClassVar[str | None] = None
    """The key that a bare value stands for, as in `Name: text`."""
    shorthand_takes_numbers: ClassVar[bool] = False

    _raw: Any = PrivateAttr(default=None)

    @model_validator(mode="wrap")
    @classmethod
    def _from_file(cls, raw: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(raw, cls):
            return raw
        given = raw
        if cls.shorthand and not isinstance(raw, dict):
            given = {} if raw is None else {cls.shorthand: raw}
        if isinstance(given, dict):
            valid = cls.keys()
            for key in given:
                if key not in valid:
                    raise UnknownKeyError(key, f'unknown key "{key}".{nearest(key, valid)}')
        model = handler(given)
        model._raw = raw
        return model

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        schema = handler(core_schema)
        if cls.shorthand:
            types = ["object", "string", "array", "null"]
            if cls.shorthand_takes_numbers:
                types.append("integer")
            handler.resolve_ref_schema(schema)["type"] = types
        return schema

    def given(self, key: str) -> Any:
        """A setting as the job file has it."""
        return self._raw.get(key) if isinstance(self._raw, dict) else None

    @property
    def is_located(self) -> bool:
        return bool(locate(self._raw))

    @property
    def read_from(self) -> Path | None:
        return getattr(self._raw, "file", None)

    def error(self, message: str, *path: str | int) -> JobError:
        """An error at the line of this part, or of the key below it that `path` names."""
        where = locate(self._raw, *path)
        return JobError(f"{where}: {message}" if where else message)

    def require(self, what: str, name: str, known: Collection[str], *path: str) -> None:
        """Fails, with the nearest of the `known` names, if `name` is none of them."""
        if name not in known:
            raise self.error(f'unknown {what} "{name}".{nearest(name, known)}', *path)

    @staticmethod
    def exactly_one_of(first: str, second: str) -> Any:
        """A validator for a model in which one of two keys must be set, and only one."""

        def check(model: "Model") -> "Model":
            if bool(getattr(model, first)) == bool(getattr(model, second)):
                raise ValueError(f"give exactly one of `{first.rstrip('_')}` and `{second}`.")
            return model

        return model_validator(mode="after")(check)


class UnknownKeyError(ValueError):
    """A key that a part of the job does not have."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def job_folder(info: ValidationInfo) -> Path:
    """The folder that the job's paths are relative to."""
    return Path((info.context or {}).get("folder", "."))


def as_typed(value: Any) -> Any:
    """Give back the text of a YAML number or boolean."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | Decimal) else value


def _name(text: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w*", text):
        raise ValueError(
            f'"{text}" is not a name: use letters, digits and _, and do not start with a digit.'
        )
    return text


def _scalar(value: Any) -> Scalar:
    if isinstance(value, float):
        return Decimal(repr(value))
    if not isinstance(value, Scalar):
        raise ValueError("expected a text, a number, true or false.")
    return value


def _duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h|d)?", str(value))
    if not match or not float(match[1]):
        raise ValueError(f'"{value}" is not a duration such as 90s, 15m or 2h.')
    unit = {"m": 60, "min": 60, "h": 3600, "d": 86400}.get(match[2], 1)
    return timedelta(seconds=float(match[1]) * unit)


def _duration_or_zero(value: Any) -> timedelta:
    is_zero = re.fullmatch(r"0(\.0+)? ?(s|m|min|h|d)?", str(value))
    return timedelta(0) if is_zero else _duration(value)


def _duration_or_never(value: Any) -> timedelta | str:
    return value if value == "never" else _duration(value)


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'unknown time zone "{name}". Write it like Europe/Berlin.') from None
    return name


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(as_typed, json_schema_input_type=str | float | bool)]
Name = Annotated[str, AfterValidator(_name)]
TimeZone = Annotated[str, AfterValidator(_timezone)]
Value = Annotated[Scalar, PlainValidator(_scalar, json_schema_input_type=str | float | bool)]
Duration = Annotated[timedelta, PlainValidator(_duration, json_schema_input_type=str | float)]
DurationOrZero = Annotated[
    timedelta, PlainValidator(_duration_or_zero, json_schema_input_type=str | float)
]
DurationOrNever = Annotated[
    timedelta | Literal["never"],
    PlainValidator(_duration_or_never, json_schema_input_type=str | float),
    PlainSerializer(str),
]
Texts = Annotated[list[Text], BeforeValidator(as_list, json_schema_input_type=list[Text] | Text)]
