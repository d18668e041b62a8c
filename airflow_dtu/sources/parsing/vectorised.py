"""Types the usual spellings a whole column at a time.

Each function returns canonical text, and null for every value that it is not sure of. Those go
to `numbers` and `dates`, which define the result and give the reasons.
"""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from airflow_dtu.arrays import content, integer, only, text, unless
from airflow_dtu.definition.types import MAX_PRECISION, FieldType, Kind
from airflow_dtu.sources.parsing.dates import DateStyle, forms
from airflow_dtu.sources.parsing.numbers import NumberStyle
from airflow_dtu.sources.records import Limits

# 29 February is left out, as it depends on the year.
_DATE = (
    r"[1-9]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"


def vectorised_numbers(
    values: pa.Array, type: FieldType, style: NumberStyle, limits: Limits
) -> pa.Array:
    if type.kind == Kind.INTEGER:
        return _plain(values, style, 18, 0).cast(pa.int64()).cast(pa.string())
    if type.kind == Kind.FLOAT:
        return _floats(_plain(values, style, 9, 20))
    precision, scale = type.precision or MAX_PRECISION, 12 if type.scale is None else type.scale
    plain = _plain(values, style, precision - scale, scale)
    if limits.decimal_digits < precision:
        plain = only(pc.less_equal(pc.binary_length(plain), integer(limits.decimal_digits)), plain)
    typed = plain.cast(pa.decimal128(precision, scale)).cast(pa.string())
    if b"E" in content(typed):  # Arrow writes very small numbers with an exponent.
        typed = unless(pc.match_substring(typed, "E"), typed)
    return typed if type.precision else pc.ascii_rtrim(pc.ascii_rtrim(typed, "0"), ".")


def vectorised_dates(values: pa.Array, kind: Kind, style: DateStyle, limits: Limits) -> pa.Array:
    if kind == Kind.DATE and _are_iso_dates(values):
        return values
    typed = _iso(values, kind, limits)
    if typed.null_count == values.null_count or kind == Kind.TIME:
        return typed
    rest = unless(typed.is_valid(), values).dictionary_encode()
    rewritten = _rewrite_as_iso(rest.dictionary, forms(kind, style)[0].pattern)
    return pc.coalesce(typed, _iso(rewritten, kind, limits).take(rest.indices))


def _are_iso_dates(values: pa.Array) -> bool:
    """Arrow's cast takes only YYYY-MM-DD, but also the year 0000."""
    try:
        values.slice(0, 100).cast(pa.date32())  # to fail takes long for each value
        earliest = pc.min(values.cast(pa.date32()).cast(pa.int32())).as_py()
    except pa.ArrowInvalid:
        return False
    return earliest is None or bool(earliest >= (date.min - date(1970, 1, 1)).days)


def _matching(values: pa.Array, pattern: str) -> pa.Array:
    found = pc.match_substring_regex(values, f"^(?:{pattern})$")
    return only(found, values) if found.false_count else values


def _plain(values: pa.Array, style: NumberStyle, digits: int, decimals: int) -> pa.Array:
    """The numbers that have at most so many digits and places, as -1234.5."""
    whole = rf"\d{{1,{digits}}}" if digits else "0"
    fraction = rf"(?:[{style.point}]\d{{1,{decimals}}})?" if decimals else ""
    if style.decimal is None:
        return _matching(values, f"-?{whole}")
    separator = style.separators[:1]
    is_grouped = bool(separator) and digits >= 6 and separator.encode() in content(values)
    if is_grouped:
        whole += rf"|[1-9]\d{{0,2}}(?:[{separator}]\d{{3}}){{1,{digits // 3 - 1}}}"
    plain = _matching(values, f"-?(?:{whole}){fraction}")
    if is_grouped:
        plain = pc.replace_substring(plain, separator, "")
    return pc.replace_substring(plain, ",", ".") if style.point == "," else plain


def _floats(plain: pa.Array) -> pa.Array:
    typed = plain.cast(pa.float64()).cast(pa.string())
    # Any 15 digits survive; more must come back as they were written.
    exact = pc.or_(pc.less_equal(pc.binary_length(plain), integer(15)), pc.equal(typed, plain))
    unlike_python = pc.match_substring_regex(typed, r"e|^-?0\.0000|^-0$")
    typed = only(pc.and_not(exact, unlike_python), typed)
    return pc.if_else(pc.match_substring(typed, "."), typed, _joined(typed, ".0"))


def _iso(values: pa.Array, kind: Kind, limits: Limits) -> pa.Array:
    if kind == Kind.DATE:
        typed = _matching(values, rf"{_DATE}(?:[T ]00:00:00(?:\.0+)?)?")
        return pc.utf8_slice_codeunits(typed, 0, 10) if b":" in content(typed) else typed
    decimals = min(limits.second_digits, 6)
    clock = _TIME + (rf"(?:\.\d{{1,{decimals}}})?" if decimals else "")
    typed = _matching(values, clock if kind == Kind.TIME else f"{_DATE}(?:[T ]{clock})?")
    data = content(typed)
    if b"T" in data:
        typed = pc.replace_substring(typed, "T", " ")
    if kind == Kind.DATETIME:
        days = pc.equal(pc.binary_length(typed), integer(10))
        typed = pc.if_else(days, _joined(typed, " 00:00:00"), typed) if days.true_count else typed
    if b"." in data:
        padded = pc.ascii_rpad(typed, 15 if kind == Kind.TIME else 26, "0")
        padded = pc.replace_substring(padded, ".000000", "")
        typed = pc.if_else(pc.match_substring(typed, "."), padded, typed)
    return typed


def _rewrite_as_iso(values: pa.Array, form: str) -> pa.Array:
    found = pc.extract_regex(values, f"^(?:{form})$")
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    if "month" not in parts:
        return pa.nulls(len(values), pa.string())

    def padded(name: str) -> pa.Array | str:
        return pc.ascii_lpad(parts[name], 2, "0") if name in parts else "00"

    # Whatever else was found is appended, so that the result is no ISO date and is passed on.
    unusual = [parts[name] for name in ("half", "offset") if name in parts]
    pieces = [parts["year"], "-", padded("month"), "-", padded("day")]
    pieces += [" ", padded("hour"), ":", padded("minute"), ":", padded("second")]
    if "fraction" in parts:
        pieces += [".", pc.ascii_rpad(parts["fraction"], 1, "0")]
    return _joined(*pieces, *unusual)


def _joined(*pieces: pa.Array | str) -> pa.Array:
    arguments = [text(piece) if isinstance(piece, str) else piece for piece in pieces]
    return pc.binary_join_element_wise(*arguments, text(""))
