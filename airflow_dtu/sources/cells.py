"""A workbook's cell as text: what Excel shows, without the rounding of its number format."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from airflow_dtu.definition.types import Kind
from airflow_dtu.sources.literals import canonical
from airflow_dtu.sources.raw import Mark

_DAY = 86_400_000
"""In milliseconds, which is as fine as Excel's times go."""
_DECORATION = re.compile(r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^\]]*\]|general', re.IGNORECASE)
# The formats that workbooks name by number only. 27 to 58 are East Asian dates and times.
_BUILT_IN = {
    **dict.fromkeys([14, 15, 16, 17, *range(27, 32), 34, 35, 36, *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys([18, 19, 20, 21, 32, 33, 45, 47], "h:mm:ss"),
    2: "0.00",
    22: "yyyy-mm-dd h:mm",
    46: "[h]:mm:ss",
}


@dataclass(frozen=True)
class NumberFormat:
    shows: Literal["number", "date", "time", "duration"] = "number"
    from_1904: bool = False
    mask: str = ""
    """Zeros that digits fill from the right, as in 00000 or 000-00-0000."""
    places: int = 0


Cell = str | tuple[str, NumberFormat | Mark]
"""Text, or a stored value with its number format or its mark."""
SheetRow = tuple[int, dict[int, Cell]]
"""The row's number, and its cells that hold something by column, counted from 0."""


class Merge(NamedTuple):
    """Cells that are merged across rows. Their value belongs to the first of their columns."""

    top: int
    bottom: int
    column: int


@dataclass
class Sheet:
    name: str
    visible: bool
    rows: Callable[[], Iterator[SheetRow]]
    merges: Callable[[], Iterator[Merge]]


def number_format(number: int, code: str | None, from_1904: bool) -> NumberFormat:
    code = code or _BUILT_IN.get(number, "")
    bare = _DECORATION.sub("", code).split(";")[0].lower()
    if "[" in bare:
        return NumberFormat("duration")
    if re.search("[dy]", bare) or ("m" in bare and not re.search("[hs]", bare)):
        return NumberFormat("date", from_1904)
    if re.search("[hs]", bare):
        return NumberFormat("time", from_1904)
    zeros = re.fullmatch(r"(0+(?:[- /]0+)*)(?:\.(0+))?", re.sub(r'[\\"]', "", code.split(";")[0]))
    return NumberFormat(mask=zeros[1], places=len(zeros[2] or "")) if zeros else NumberFormat()


def shown(cell: Cell, kind: Kind = Kind.TEXT) -> tuple[str, Mark]:
    if isinstance(cell, str):
        return cell, Mark.TEXT
    stored, format = cell
    if isinstance(format, Mark):
        return stored, format
    if format.shows != "number":
        return _date(stored, format.shows, format.from_1904)
    text, mark = (stored, Mark.NATIVE) if stored.isdigit() else _number(stored, kind)
    if format.mask and kind == Kind.TEXT and mark == Mark.NATIVE:
        text = _padded(text, format)
    return text, mark


def _number(stored: str, kind: Kind) -> tuple[str, Mark]:
    try:
        value = float(stored)
    except ValueError:
        return stored, Mark.ERROR
    if not math.isfinite(value):
        return stored, Mark.ERROR
    if stored.lstrip("-").isdigit():
        return stored, Mark.NATIVE
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value)), Mark.NATIVE
    if kind == Kind.FLOAT:
        return repr(value), Mark.NATIVE
    # Excel keeps 15 digits. What lies beyond is the noise of binary fractions, as in 0.1 + 0.2.
    text = f"{value:.15g}"
    # In a number this large, those digits could be cents or units.
    if abs(value) >= 1e15 or (abs(value) >= 1e12 and float(text) != value):
        return stored, Mark.INEXACT
    return format(Decimal(text), "f") if "e" in text else text, Mark.NATIVE


def _padded(text: str, format: NumberFormat) -> str:
    sign = "-" if text.startswith("-") else ""
    whole, _, fraction = text.removeprefix("-").partition(".")
    zeros = format.mask.count("0")
    whole = whole.zfill(zeros)
    digits = iter(whole[-zeros:])
    filled = "".join(next(digits) if each == "0" else each for each in format.mask)
    return f"{sign}{whole[:-zeros]}{filled}.{fraction.ljust(format.places, '0')}".rstrip(".")


@lru_cache(maxsize=20_000)
def _date(stored: str, shows: str, from_1904: bool) -> tuple[str, Mark]:
    try:
        days, milliseconds = divmod(round(float(stored) * _DAY), _DAY)
        span = timedelta(days, milliseconds=milliseconds)
        if shows == "duration" or (days == 0 and (shows == "time" or not from_1904)):
            return str(canonical(span)), Mark.NATIVE
        if from_1904:
            start = datetime(1904, 1, 1)
        elif days == 60:
            return "1900-02-29", Mark.NO_SUCH_DATE
        else:
            # Excel counts a 29 February 1900, so the days before it are off by one.
            start = datetime(1899, 12, 30 if days > 60 else 31)
        if days >= 0:
            return (start + span).isoformat(" ").removesuffix(" 00:00:00"), Mark.NATIVE
    except (ValueError, OverflowError):
        pass
    return stored, Mark.NO_SUCH_DATE


@lru_cache(maxsize=4096)
def column_index(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("not a column")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)
