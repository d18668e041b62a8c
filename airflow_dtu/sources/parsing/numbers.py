"""One number from text to canonical text. A ValueError gives the reason for a reject."""

import math
import re
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cache

from airflow_dtu.definition.types import MAX_PRECISION, FieldType, Kind
from airflow_dtu.sources.records import Limits

SPACES = " \u00a0\u202f\u2009"
APOSTROPHES = "'\u2019"
MINUS = "\u2212"
_EITHER_WAY = re.compile(rf"[-+({MINUS}]?[1-9][0-9]{{0,2}}[.,][0-9]{{3}}[-)]?")


@dataclass(frozen=True)
class NumberStyle:
    """The separators that a column's numbers have."""

    decimal: str | None
    """None if neither the job nor the column's values say."""
    thousands: str | None = None
    """None allows each usual separator, between groups of three digits."""

    @property
    def point(self) -> str:
        return self.decimal or "."

    @property
    def separators(self) -> str:
        if self.thousands is None:
            return ("," if self.point == "." else ".") + SPACES + APOSTROPHES
        return {" ": SPACES, "'": APOSTROPHES}.get(self.thousands, self.thousands)


PLAIN = NumberStyle(".", "")


def parse_number(
    text: str, type: FieldType, style: NumberStyle, limits: Limits, shift: int = 0
) -> str:
    """A number as canonical text. `shift` moves the point: -2 makes a percentage a fraction."""
    if style.decimal is None and _EITHER_WAY.fullmatch(text):
        raise ValueError(
            "has too many decimal places, unless that is a thousands separator: set `decimal`"
        )
    number = _read(text, style)
    if number is None and text.endswith("%"):
        raise ValueError(
            "has a percent sign: set the field's `percent` to fraction if 80% is 0.8, or to "
            "number if it is 80"
        )
    if number is None:
        other = NumberStyle("," if style.point == "." else ".")
        mark = "point" if style.point == "." else "comma"
        has_other = ("." in text or "," in text) and _read(text, other)
        raise ValueError(f"not a number with a decimal {mark}" if has_other else "not a number")
    if shift:
        number = number.scaleb(shift, Context(prec=len(text)))
    if type.kind == Kind.FLOAT:
        return _float(number)
    if number and abs(number.adjusted()) > 2 * MAX_PRECISION:
        raise ValueError(f"is out of range for {type}")
    whole, _, fraction = format(number.copy_abs() if number else Decimal(0), "f").partition(".")
    sign, fraction = "-" if number < 0 else "", fraction.rstrip("0")
    is_integer = not fraction and -(2**63) <= number < 2**63
    if type.kind == Kind.INTEGER:
        if not is_integer:
            raise ValueError("not a whole number" if fraction else "is out of range for integer")
        return sign + whole
    _check_digits(whole.lstrip("0"), fraction, type)
    if not is_integer and len((whole + fraction).lstrip("0")) > limits.decimal_digits:
        raise ValueError(
            f"has more than {limits.decimal_digits} digits: the database cannot hold it exactly"
        )
    return f"{sign}{whole}.{fraction.ljust(type.scale or 0, '0')}".rstrip(".")


def _check_digits(whole: str, fraction: str, type: FieldType) -> None:
    if type.precision is None:
        if len(whole + fraction) > MAX_PRECISION:
            raise ValueError(f"has more than {MAX_PRECISION} digits")
    elif len(fraction) > (type.scale or 0):
        raise ValueError(f"has more decimal places than {type} holds")
    elif len(whole) > type.precision - (type.scale or 0):
        raise ValueError(f"is out of range for {type}")


def _float(number: Decimal) -> str:
    value = float(number)
    if math.isinf(value) or (number and not value):
        raise ValueError("is out of range for float")
    # Every digit that was written must come back from the float.
    digits = len("".join(map(str, number.as_tuple().digits)).rstrip("0")) or 1
    if number != Decimal(repr(value)) and number != Decimal(f"{value:.{digits - 1}e}"):
        raise ValueError("has more digits than a float holds")
    return repr(value + 0.0)  # Adding zero turns -0.0 into 0.0.


def _read(text: str, style: NumberStyle) -> Decimal | None:
    if text.startswith("(") and text.endswith(")"):  # An accountant's minus.
        text = f"-{text[1:-1]}"
    if text.endswith(f"{style.point}-"):  # 100,- is a whole amount, and not a negative one.
        text = text[:-1]
    match = _pattern(style).fullmatch(text)
    if not match or not (match["whole"] or match["fraction"]) or (match["sign"] and match["after"]):
        return None
    whole = match["whole"] if match["whole"].isdigit() else re.sub("[^0-9]", "", match["whole"])
    sign = "-" if match["after"] or match["sign"] in ("-", MINUS) else ""
    return Decimal(f"{sign}0{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")


@cache
def _pattern(style: NumberStyle) -> re.Pattern[str]:
    groups = "".join(rf"|[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+" for mark in style.separators)
    return re.compile(
        rf"(?P<sign>[-+{MINUS}]?)(?P<whole>\d*{groups})(?:[{style.point}](?P<fraction>\d*))?"
        r"(?P<exponent>[eE][-+]?\d{1,4})?(?P<after>-?)",
        re.ASCII,
    )
