"""Rows in COPY's text format, which the server reads almost twice as fast as quoted CSV."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ESCAPES = {b"\\": r"\\", b"\t": r"\t", b"\n": r"\n", b"\r": r"\r"}
_NULL = r"\N"


def _scalar(text: bytes) -> pa.Scalar:
    """`pa.scalar` would import pandas."""
    offsets = pa.py_buffer(np.array([0, len(text)], np.int32))
    return pa.StringArray.from_buffers(1, offsets, pa.py_buffer(text))[0]


def _joined(texts: pa.Array) -> memoryview:
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, texts.offset + len(texts) + 1)
    return memoryview(data or b"")[bounds[texts.offset] : bounds[-1]].cast("B")


def _escaped(column: pa.Array) -> pa.Array:
    texts = column.cast(pa.string())
    if column.type == pa.string():
        data = bytes(_joined(texts))
        for sign, escape in _ESCAPES.items():
            if sign in data:
                texts = pc.replace_substring(texts, sign, escape)
    return texts


def copy_text(batch: pa.RecordBatch) -> memoryview:
    if not batch.num_rows:
        return memoryview(b"")
    *columns, last = map(_escaped, batch.columns)
    nulls = {"null_handling": "replace", "null_replacement": _NULL}
    ended = pc.binary_join_element_wise(last, _scalar(b""), _scalar(b"\n"), **nulls)
    return _joined(pc.binary_join_element_wise(*columns, ended, _scalar(b"\t"), **nulls))
