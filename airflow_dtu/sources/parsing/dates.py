"""One date or time from text to canonical text. A ValueError gives the reason for a reject."""

import re
from dataclasses import dataclass
from datetime import date, time
from functools import cache
from typing import Literal

from airflow_dtu.definition.types import Kind, parse_date_format
from airflow_dtu.sources.records import Limits

Order = Literal["day", "month"]

_DAY, _MONTH = "(?P<day>[0-9]{1,2})", "(?P<month>[0-9]{1,2})"
_YEAR, _NAME = "(?P<year>[0-9]{4}|[0-9]{2})", "(?P<name>[A-Za-z]{3,9})[.]?"
_ISO = "(?P<year>[0-9]{4})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})"
_WITHOUT_DOUBT = (
    f"(?P<year>[0-9]{{4}})[-./]{_MONTH}[-./]{_DAY}",
    "(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
    f"{_DAY}[.]?[-/ ]?{_NAME}[-/ ]?{_YEAR}",
    f"{_NAME} {_DAY},? {_YEAR}",
)
OFFSET = " ?(?:Z|UTC|GMT|(?:UTC|GMT)?[-+][0-9]{2}(?::?[0-9]{2}){0,2})"
_CLOCK = (
    "(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    "(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    "(?:[ \u00a0\u202f]?(?P<half>[AaPp][Mm]))?"
    f"(?P<offset>{OFFSET})?"
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    word: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for word in (name, name[:3])
} | {"sept": 9}
_SERIAL = re.compile("[1-7][0-9]{4}(?:[.,][0-9]+)?")
_DAY_OR_MONTH_FIRST = re.compile("[0-9]{1,2}[-./]")
_NOUNS = {Kind.DATE: "date", Kind.TIME: "time", Kind.DATETIME: "date and time"}


@dataclass(frozen=True)
class DateStyle:
    """How a column writes its dates."""

    format: str | None = None
    order: Order | None = None
    """Without a format: what comes first in 02.03.1945, by the column's other values."""
    century_from: int | None = None


ISO = DateStyle("YYYY-MM-DD")


def parse_date(text: str, kind: Kind, style: DateStyle, limits: Limits) -> str:
    match = next(filter(None, (form.fullmatch(text) for form in forms(kind, style))), None)
    if match is None:
        if kind != Kind.TIME and _SERIAL.fullmatch(text):
            raise ValueError("is a number, not a date: in Excel, format the cell as a date")
        raise ValueError(_expectation(text, kind, style))
    parts = match.groupdict()
    if parts.get("offset"):
        raise ValueError("has a UTC offset, which the field cannot hold")
    if len(parts.get("year", "")) == 2:
        _check_short_year(text, style)
    try:
        day = "" if kind == Kind.TIME else _day(parts, style)
        clock = _clock(parts)
    except (KeyError, ValueError):
        raise ValueError(_expectation(text, kind, style)) from None
    fraction = (parts.get("fraction") or "").rstrip("0")
    if kind == Kind.DATE:
        if fraction or clock != "00:00:00":
            raise ValueError("has a time of day, which a date cannot hold")
        return day
    if len(fraction) > limits.second_digits:
        raise ValueError(
            f"has more than {limits.second_digits} digits of a second: "
            "the database cannot hold it exactly"
        )
    return f"{day} {clock}{'.' + fraction.ljust(6, '0') if fraction else ''}".lstrip()


@cache
def forms(kind: Kind, style: DateStyle) -> tuple[re.Pattern[str], ...]:
    """The accepted spellings, of which no two read the same text differently."""
    declared = parse_date_format(style.format) if style.format else None
    if kind == Kind.TIME:
        own = [declared.time] if declared and declared.time else []
        return tuple(map(re.compile, [_CLOCK, *own]))
    whole = []
    if declared and declared.date:
        days = [declared.date, _ISO]
        whole = [declared.whole] if declared.whole != declared.date else []
    else:
        first, second = (_MONTH, _DAY) if style.order == "month" else (_DAY, _MONTH)
        days = [f"{first}[-./] ?{second}[-./] ?{_YEAR}", _ISO, *_WITHOUT_DOUBT]
    return tuple(map(re.compile, whole + [f"{day}(?:(?:T|,? +){_CLOCK})?" for day in days]))


def _check_short_year(text: str, style: DateStyle) -> None:
    if style.century_from is None:
        raise ValueError("has a two-digit year: set `century_from`")
    has_format = style.format and parse_date_format(style.format).date
    if not has_format and re.match("[0-9]{2}-[0-9]{2}-", text):
        raise ValueError("could start or end with its two-digit year: set `date_format`")


def _day(parts: dict[str, str], style: DateStyle) -> str:
    year = int(parts["year"])
    if len(parts["year"]) == 2 and style.century_from is not None:
        year = style.century_from + (year - style.century_from) % 100
    month = _MONTHS[parts["name"].lower()] if "name" in parts else int(parts["month"])
    return date(year, month, int(parts["day"])).isoformat()


def _clock(parts: dict[str, str]) -> str:
    hour, minute, second = (int(parts.get(name) or 0) for name in ("hour", "minute", "second"))
    if half := parts.get("half"):
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    return time(hour, minute, second).isoformat()


def _expectation(text: str, kind: Kind, style: DateStyle) -> str:
    declared = parse_date_format(style.format) if style.format else None
    if declared and (not declared.date if kind == Kind.TIME else declared.date):
        return f"not a {_NOUNS[kind]} in the form {style.format}"
    if style.order and _DAY_OR_MONTH_FIRST.match(text):
        return f"not a {_NOUNS[kind]} with the {style.order} first"
    return f"not a {_NOUNS[kind]}"
