"""Infers a column's decimal separator or date order from all its values."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from airflow_dtu.arrays import any_matches, content, first_true, integer, only, strings, unless
from airflow_dtu.definition.source import SourceField
from airflow_dtu.definition.types import Kind, parse_date_format
from airflow_dtu.marks import Mark
from airflow_dtu.sources.parsing.amounts import bare_numbers, currency_of, may_have_signs
from airflow_dtu.sources.parsing.dates import DateStyle, Order
from airflow_dtu.sources.parsing.literals import NUMBERS
from airflow_dtu.sources.parsing.numbers import APOSTROPHES, MINUS, SPACES, NumberStyle
from airflow_dtu.sources.reading import FieldSpec, Reading

_OTHER = {".": ",", ",": "."}
_EITHER = "either"
"""Stands for a value that both conventions read, and read differently."""


@dataclass(frozen=True)
class ValueStyle:
    """How a column writes its numbers and dates."""

    number: NumberStyle
    date: DateStyle

    def fingerprint(self) -> str:
        """The text that stored row hashes include. To change it makes the next run a full one."""
        number, date = self.number, self.date
        return (
            f"Style(number=NumberStyle(decimal={number.decimal!r}, "
            f"thousands={number.thousands!r}), date=DateStyle(format={date.format!r}, "
            f"order={date.order!r}, century_from={date.century_from!r}))"
        )


class FormatInference:
    """Observes a column batch by batch, and then infers its ValueStyle."""

    def __init__(self, field: FieldSpec, settings: SourceField, reading: Reading) -> None:
        self._field, self._reading = field, reading
        self._date_format = settings.date_format or reading.format.date_format
        self._decimal, self._thousands = _separators(settings, reading)
        self._signs = self._signs_to_look_for()
        original = reading.original_format
        self.sign = original.signs.get(field.name) if original else None
        """What the values show, where the job does not say."""
        if self.sign in self._signs:
            self._signs = {}
        else:
            self.sign = None
        self.has_native_numbers = False
        self._depends_on_sign = False
        self._cells: set[str] = set()
        """Which of the `_DATE_CELLS` there are."""
        self._seen: dict[str, tuple[int, str]] = {}

    def observe(self, values: pa.Array, marks: pa.Array, lines: pa.Array) -> None:
        kind = self._field.type.kind
        if kind in NUMBERS and marks.type != pa.null():
            self.has_native_numbers |= bool(pc.equal(marks, integer(Mark.NATIVE)).true_count)
        if not (self._signs or kind in NUMBERS):
            return
        if marks.type != pa.null():
            if kind not in NUMBERS:
                self._observe_cells(only(pc.equal(marks, integer(Mark.NATIVE)), values))
            values = unless(pc.not_equal(marks, integer(Mark.TEXT)), values)
        if kind in NUMBERS and not self._field.is_bare and may_have_signs(values):
            values = self._without_signs(self._filled(values), lines)
        if not self._signs:
            return
        if kind in NUMBERS and b"." not in (data := content(values)) and b"," not in data:
            return
        values = self._filled(values)
        if kind not in NUMBERS and _start_with_years(values):
            return
        self._depends_on_sign = True
        self._look_for_signs(values, lines)

    def _look_for_signs(self, values: pa.Array, lines: pa.Array) -> None:
        open_signs = {
            sign: pattern
            for sign, pattern in self._signs.items()
            if sign not in self._seen and not (sign == _EITHER and self._seen and not self._cells)
        }
        # Most batches show nothing new, which one search can tell.
        if not open_signs or not any_matches(values, f"^(?:{'|'.join(open_signs.values())})"):
            return
        for sign, pattern in open_signs.items():
            found = pc.match_substring_regex(values, f"^{pattern}")
            if sign == _EITHER and self._field.type.kind not in NUMBERS:
                found = pc.and_not(found, pc.match_substring_regex(values, _SAME_EITHER_WAY))
            if (index := first_true(found)) is not None:
                self._seen[sign] = (lines[index].as_py(), values[index].as_py()[:40])

    def _observe_cells(self, dates: pa.Array) -> None:
        unseen = (each for each in _DATE_CELLS if each not in self._cells)
        self._cells |= {each for each in unseen if any_matches(dates, each)}

    def _refuse_half_converted(self) -> None:
        """Excel makes cells of the dates that fit its own order, and leaves the others as text."""
        if self._cells == {_SWAPPABLE_CELL} and self._seen and _EITHER not in self._seen:
            line, value = min(self._seen.values())
            raise self._reading.error(
                f'column "{self._field.column}": "{value}" is a text, while all date cells have '
                "a day up to 12. Excel may have swapped their days and months when it opened a "
                "text file. Load that file instead. If the cells are right, set `date_format`.",
                line,
            )

    def _filled(self, values: pa.Array) -> pa.Array:
        values = pc.utf8_trim_whitespace(values)
        if null_text := self._reading.format.null_text:
            return unless(pc.is_in(values, strings([t.strip() for t in null_text])), values)
        return values

    def _without_signs(self, values: pa.Array, lines: pa.Array) -> pa.Array:
        numbers, signs = bare_numbers(values)
        for sign in [] if signs is None else signs.drop_null().unique():
            if currency := currency_of(sign.as_py()):
                line = lines[first_true(pc.equal(signs, sign))].as_py()
                self._reading.note_currency(self._field, currency, line)
        return numbers

    @property
    def is_clear(self) -> bool:
        """Whether `style` gives the values so far their meaning, whatever values follow."""
        return len(self._clear_signs) == 1 or not self._depends_on_sign

    @property
    def _clear_signs(self) -> dict[str, tuple[int, str]]:
        return {sign: where for sign, where in self._seen.items() if sign != _EITHER}

    def infer(self) -> ValueStyle:
        """After the last value."""
        self.sign = self.sign or self._verdict()
        self._refuse_half_converted()
        return self.style()

    def style(self) -> ValueStyle:
        """By the values so far. Fails if they disagree, or can be read two ways."""
        sign = self.sign or self._verdict()
        order: Order | None = "day" if sign == "day" else "month" if sign == "month" else None
        number = NumberStyle(sign if sign in _OTHER else self._decimal, self._thousands)
        date = DateStyle(self._date_format, order, self._reading.format.century_from)
        return ValueStyle(number, date)

    def _verdict(self) -> str | None:
        clear = self._clear_signs
        if len(clear) == 1 or not self._seen:
            return next(iter(clear), None)
        if self._field.type.kind in NUMBERS:
            doubt = "the decimal separator"
            advice = 'Set `decimal` to "." or ",".'
        else:
            doubt = "the order of day and month"
            advice = "Set `date_format`, such as DD/MM/YYYY or MM/DD/YYYY."
        if clear:
            (earlier, other), (line, value) = sorted(clear.values())
            reason = f'"{value}" and "{other}" in line {earlier} disagree on {doubt}'
            advice = f"A file that mixes both must be corrected. If this is a typo: {advice}"
        else:
            line, value = self._seen[_EITHER]
            reason = f'"{value}" can be read two ways, and no other value shows {doubt}'
        raise self._reading.error(f'column "{self._field.column}": {reason}. {advice}', line)

    def _signs_to_look_for(self) -> dict[str, str]:
        type = self._field.type
        if type.kind in NUMBERS and self._decimal is None:
            decimals = 0 if type.kind == Kind.INTEGER else 3 if type.scale is None else type.scale
            return _number_signs(self._thousands is None, min(decimals, 3))
        has_format = self._date_format and parse_date_format(self._date_format).date
        if type.kind in (Kind.DATE, Kind.DATETIME) and not has_format:
            return _date_signs(self._reading.format.century_from is not None)
        return {}


def _start_with_years(values: pa.Array) -> bool:
    """Much quicker than a search for other forms."""
    data = content(values)
    dashes = pc.find_substring(values, "-")
    is_early = pc.or_(pc.equal(dashes, integer(1)), pc.equal(dashes, integer(2)))
    return b"." not in data and b"/" not in data and not is_early.true_count


def _separators(settings: SourceField, reading: Reading) -> tuple[str | None, str | None]:
    """A field's own setting wins over a source's that contradicts it."""
    decimal = settings.decimal or _OTHER.get(settings.thousands or "") or reading.format.decimal
    thousands = reading.format.thousands if settings.thousands is None else settings.thousands
    if decimal is not None and decimal == thousands:
        return decimal, None
    return decimal or _OTHER.get(thousands or ""), thousands


def _number_signs(may_group: bool, decimals: int) -> dict[str, str]:
    lead, exponent = r"[1-9]\d{0,2}", r"[eE][-+]?\d+"
    signs = {}
    for point, other in _OTHER.items():
        marks = SPACES + APOSTROPHES + (other if may_group else "")
        forms = [rf"{lead}(?:[{marks}]\d{{3}})+[{point}]\d*", rf"\d*[{point}]\d*{exponent}"]
        forms.append(rf"\d+[{point}]-")
        if may_group:
            forms += [
                rf"\d+[{point}](?:\d{{1,2}}|\d{{4,}})",
                rf"(?:0\d*|\d{{4,}})?[{point}]\d+",
                rf"{lead}(?:[{other}]\d{{3}}){{2,}}",
            ]
        else:
            forms.append(rf"\d*[{point}]\d+")
        signs[point] = "|".join(forms)
    if may_group:
        # 1.999 for two decimal places is most likely one bad value, and rejects only its row.
        signs[_EITHER] = rf"{lead}(?:,\d{{3}}|[.]\d{{{decimals}}}0{{{3 - decimals}}})"
    return {sign: f"[-+({MINUS}]?(?:{forms})[-)]?$" for sign, forms in signs.items()}


_OTHER_MONTHS = ("|".join(f"{d:02}" for d in range(1, 13) if d != m) for m in range(1, 13))
_SWAPPABLE_CELL = "|".join(
    rf"^\d{{4}}-{month:02}-(?:{days})" for month, days in enumerate(_OTHER_MONTHS, 1)
)
_DATE_CELLS = (_SWAPPABLE_CELL, r"^\d{4}-\d\d-(?:1[3-9]|[23])")
_SAME_EITHER_WAY = "^(?:" + "|".join(f"0?{n}[-./] ?0?{n}" for n in range(1, 13)) + ")[-./]"


def _date_signs(short_years: bool) -> dict[str, str]:
    """Only a date that exists shows an order: 02/31/2020 is just a mistake."""
    low, year = "(?:0?[1-9]|1[0-2])", r"(?:\d{4}|\d{2})" if short_years else r"\d{4}"
    by_four = "(?:0[48]|[2468][048]|[13579][26])"
    leap_year = rf"(?:(?:\d\d){'?' * short_years}{by_four}|{by_four}00{'|00' * short_years})"
    late = [
        (r"(?:1[3-9]|2[0-8])", low, year),
        ("(?:29|30)", "(?:0?[13-9]|1[0-2])", year),
        ("31", "(?:0?[13578]|1[02])", year),
        ("29", "0?2", leap_year),
    ]
    parts = {"day": late, "month": [(m, d, y) for d, m, y in late], _EITHER: [(low, low, year)]}
    return {
        sign: f"(?:{'|'.join(map('[-./] ?'.join, forms))})(?:$|[T, ])"
        for sign, forms in parts.items()
    }
