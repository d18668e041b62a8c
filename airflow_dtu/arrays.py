"""Arrow arrays and scalars, built from buffers.

pa.array and pa.scalar import pandas, as does a Python value passed to a compute function. That
import takes longer than the whole of a small job.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, AnyStr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

NO_TEXT = pa.nulls(1, pa.string())[0]


def strings(values: Sequence[str | None]) -> pa.Array:
    texts = [value or "" for value in values]
    joined = "".join(texts)
    lengths = map(len, texts) if joined.isascii() else map(len, map(str.encode, texts))
    offsets = np.zeros(len(texts) + 1, np.int32)
    np.cumsum(np.fromiter(lengths, np.int32, len(texts)), out=offsets[1:])
    valid = None
    if None in values:
        valid = pa.py_buffer(np.packbits([v is not None for v in values], bitorder="little"))
    return pa.StringArray.from_buffers(
        len(texts), pa.py_buffer(offsets), pa.py_buffer(joined.encode()), valid
    )


def integers(values: ArrayLike) -> pa.Array:
    data = np.ascontiguousarray(values, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(data), [None, pa.py_buffer(data)])


def booleans(values: ArrayLike) -> pa.Array:
    bits = np.asarray(values, np.bool_)
    data = pa.py_buffer(np.packbits(bits, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(bits), [None, data])


def numbers_of(values: pa.Array) -> NDArray[np.int64]:
    """An array of integers or booleans that has no nulls, as a NumPy array."""
    wide = values.cast(pa.int64())
    return np.frombuffer(wide.buffers()[1], np.int64, len(wide), wide.offset * 8)


@lru_cache(maxsize=256)
def text(value: str) -> pa.Scalar:
    return strings([value])[0]


def integer(value: int) -> pa.Scalar:
    return integers([value])[0]


def only(mask: pa.Array, values: pa.Array) -> pa.Array:
    """`values` where the mask is true, and null elsewhere."""
    return values if mask.true_count == len(mask) else pc.if_else(mask, values, NO_TEXT)


def unless(mask: pa.Array, values: pa.Array) -> pa.Array:
    """`values`, with null where the mask is true."""
    if not mask.true_count:
        return values
    return pc.if_else(pc.and_kleene(mask, mask.is_valid()), NO_TEXT, values)


def content_view(values: pa.Array) -> memoryview:
    """All the values run together, without a copy."""
    _, offsets, data = values.buffers()
    if data is None or not len(values):
        return memoryview(b"")
    bounds = np.frombuffer(offsets, np.int32, values.offset + len(values) + 1)
    return memoryview(data)[bounds[values.offset] : bounds[-1]].cast("B")


def content(values: pa.Array) -> bytes:
    """All the values run together, in which a search rules a character out at almost no cost."""
    return bytes(content_view(values))


def holds(data: AnyStr, word: AnyStr) -> bool:
    """`word in data`, which the much faster search for each character most often settles."""
    return all(word[at : at + 1] in data for at in range(len(word))) and word in data


def replaced(values: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    """Replaces texts in the order given, each only if the values held it at the start."""
    data = content(values)
    for old, new in replacements.items():
        if old.encode() in data:
            values = pc.replace_substring(values, old, new)
    return values


def any_matches(values: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(values, pattern).true_count)


def first_true(mask: pa.Array) -> int | None:
    return int(pc.indices_nonzero(mask)[0].as_py()) if mask.true_count else None


def longest(values: pa.Array) -> int:
    """The length of the longest value, in bytes."""
    return int(pc.max(pc.binary_length(values)).as_py() or 0)


def as_list(values: pa.Array) -> list[Any]:
    """Several times as fast as `to_pylist`, for the texts and integers that loads have."""
    if pa.types.is_integer(values.type) and not values.null_count:
        return list(numbers_of(values).tolist())
    if values.type != pa.string() or b"\0" in content(values):
        return list(values.to_pylist())
    ended = pc.binary_join_element_wise(values, text(""), text("\0"), null_handling="replace")
    listed: list[Any] = content(ended).decode().split("\0")[:-1]
    for index in np.flatnonzero(numbers_of(values.is_null())).tolist() if values.null_count else ():
        listed[index] = None
    return listed
