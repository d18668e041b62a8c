"""The `date_format` setting, such as DD.MM.YYYY, as regular expressions with named groups."""

import re
from dataclasses import dataclass
from itertools import pairwise

_TOKEN = re.compile(r"HH24|HH12|AM/PM|AM|PM|MONTH|MON|MI|([A-Z])\1*|\s+|.", re.IGNORECASE)
_PARTS = {
    **dict.fromkeys(["YYYY", "YY"], "year"),
    **dict.fromkeys(["MM", "M"], "month"),
    **dict.fromkeys(["MMM", "MMMM", "MON", "MONTH"], "name"),
    **dict.fromkeys(["DD", "D"], "day"),
    **dict.fromkeys(["HH", "H", "HH24", "HH12"], "hour"),
    "MI": "minute",
    **dict.fromkeys(["SS", "S"], "second"),
    **dict.fromkeys(["F" * count for count in range(1, 10)], "fraction"),
    **dict.fromkeys(["AM/PM", "AM", "PM", "A", "TT"], "half"),
}
_CLOCK_PARTS = ("hour", "minute", "second", "fraction", "half")
_FIXED = {"name": "[A-Za-z]{3,9}", "fraction": "[0-9]+", "half": "[AaPp][Mm]"}
_ADVICE = "Write it like DD.MM.YYYY, M/D/YYYY h:mm AM/PM or YYYYMMDD."

Token = tuple[str | None, str]
"""The part of a date that a piece of the format stands for, if any, and its text."""


@dataclass(frozen=True)
class DateFormat:
    """The patterns keep to the syntax that Python and RE2 share."""

    whole: str
    date: str | None
    time: str | None


def parse_date_format(text: str) -> DateFormat:
    tokens = _tokens(text)
    parts = [part for part, _ in tokens if part]
    date = sorted(part.replace("name", "month") for part in parts if part not in _CLOCK_PARTS)
    clock = [part for part in parts if part in _CLOCK_PARTS and part != "half"]
    if not parts or len(set(parts)) < len(parts) or date not in ([], ["day", "month", "year"]):
        raise ValueError(f'"{text}" needs the day, the month and the year once each. {_ADVICE}')
    if clock != list(_CLOCK_PARTS[: len(clock)]) or ("half" in parts and not clock):
        raise ValueError(f'"{text}" needs hours, minutes and seconds in this order. {_ADVICE}')
    if re.match(r"YYYY-DD?-MM?(?!M)", text.upper()):
        raise ValueError(f'"{text}" cannot be told from ISO dates, which are always read as such.')
    return DateFormat(
        whole=_pattern(tokens),
        date=_pattern(_span(tokens, set(parts) - set(_CLOCK_PARTS))) if date else None,
        time=_pattern(_span(tokens, set(_CLOCK_PARTS))) if clock else None,
    )


def _tokens(text: str) -> list[Token]:
    tokens: list[Token] = []
    previous = None
    for match in _TOKEN.finditer(text.strip()):
        word = match[0].upper()
        part = _PARTS.get(word)
        # People write both dd.mm.yyyy and HH:MM, so the place decides and not the case.
        if part == "month" and previous == "hour":
            part = "minute"
        elif previous == "second" and set(word) == {"S"}:
            part = "fraction"
        elif part is None and (word == "%" or (word.isascii() and word.isalnum() and word != "T")):
            raise ValueError(f'"{text}": "{match[0]}" is not a part of a date. {_ADVICE}')
        tokens.append((part, match[0]))
        previous = part or previous
    return tokens


def _span(tokens: list[Token], parts: set[str]) -> list[Token]:
    places = [place for place, (part, _) in enumerate(tokens) if part in parts]
    return tokens[places[0] : places[-1] + 1]


def _pattern(tokens: list[Token]) -> str:
    numeric = [part is not None and part not in ("name", "half") for part, _ in tokens]
    joined = [False, *(left and right for left, right in pairwise(numeric)), False]
    pattern = ""
    for place, (part, text) in enumerate(tokens):
        if part is None:
            pattern += " +" if text.isspace() else re.escape(text)
        elif part == "year":
            pattern += f"(?P<year>[0-9]{{{len(text)}}})"
        else:
            # A leading zero may be left out only where a separator shows the number's end.
            padded = joined[place] or joined[place + 1] or part in ("minute", "second")
            pattern += f"(?P<{part}>{_FIXED.get(part, '[0-9]{2}' if padded else '[0-9]{1,2}')})"
    return pattern
