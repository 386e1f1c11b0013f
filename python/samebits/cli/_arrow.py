"""Conversions between Arrow and NumPy through buffers. pyarrow's own import pandas, which takes longer
than reading most files."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

Vector = NDArray[Any]
Mask = NDArray[np.bool_]


def from_numpy(values: Vector) -> pa.Array:
    if values.dtype == np.bool_:
        bits = np.packbits(values, bitorder="little")
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(bits)])
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def to_numpy(array: pa.Array, dtype: DTypeLike) -> Vector:
    """A view of the array's values. Those under a null are arbitrary."""
    if len(array) == 0:
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, count=array.offset + len(array))[array.offset :]


def text_bytes(texts: pa.Array) -> bytes:
    """All the bytes of an array of pa.string(), for a quick search."""
    if len(texts) == 0:
        return b""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, texts.offset + len(texts) + 1)
    return bytes(data[bounds[texts.offset] : bounds[-1]]) if data else b""


def respelled(cells: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    """Calls `spell` once for each distinct value. Nulls stay."""
    encoded = cells.dictionary_encode()
    return (
        from_texts(list(map(spell, encoded.dictionary.to_pylist()))).cast(pa.string()).take(encoded.indices)
    )


def padded(values: Vector, size: int, fill: object) -> Vector:
    missing = size - len(values)
    return np.concatenate([values, np.full(missing, fill, values.dtype)]) if missing else values


def to_mask(flags: pa.Array) -> Mask:
    """True where the flag is true, and so false where it is null."""
    if flags.null_count:
        flags = pc.and_kleene(flags, flags.is_valid())
    return to_numpy(flags.cast(pa.uint8()), np.bool_)


def rows_where(where: Mask, present: Mask | None) -> list[int]:
    rows: list[int] = np.flatnonzero(where if present is None else where & present).tolist()
    return rows


def nulled(array: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.nulls(1, array.type)[0], array)


def first_uncastable(array: pa.Array, target: pa.DataType) -> int:
    """The position of the first element that makes a cast fail, which Arrow's error leaves out."""
    low, high = 0, len(array)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            array[low:middle].cast(target)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
