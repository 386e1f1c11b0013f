"""Checks arguments while the graph is built, so that a mistake is an error at the line that made it."""

import math
import operator
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from samebits._dtypes import UnsupportedTypeError, is_supported
from samebits._edges import MOST_BINS
from samebits._host_arrays import as_numpy, is_lazy
from samebits._lossless import libraries_of, refuse_lost_meaning
from samebits._typing import Array


def _checked_partition(frame: Any, name: str) -> Any:
    as_numpy(frame, name)
    return frame


def array(x: Array, name: str) -> Array:
    """A Dask array, also from what wraps one, and from an array in memory."""
    if not is_lazy(x):
        return da.from_array(as_numpy(x, name), name=False)
    refuse_lost_meaning(x, name)
    meta: Any = getattr(x, "_meta", None)
    if "pandas" in libraries_of(meta) and meta.ndim == 2:
        # Dask gives a frame's columns one type, which may round its integers.
        x = x.map_partitions(_checked_partition, name, meta=meta)
    x = da.asanyarray(x)
    refuse_lost_meaning(x._meta, name)
    if not isinstance(x._meta, np.ndarray):
        kind = type(x._meta)
        raise TypeError(
            f"{name} has chunks of type {kind.__module__}.{kind.__name__}, but they must be NumPy arrays; "
            "convert them with map_blocks"
        )
    if not is_supported(x.dtype):
        raise UnsupportedTypeError(name, x.dtype)
    return x


def size(value: Any, name: str) -> int:
    if is_lazy(value) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} is a {type(value).__name__}, but must be an integer")
    if value < 0:
        raise ValueError(f"{name} is {value}, but must not be negative")
    if value > MOST_BINS:
        raise ValueError(f"{name} is {value}, past the limit of 2^40 bins")
    return operator.index(value)


def sample(x: Array) -> NDArray[Any]:
    """One zero in place of `x`. A plain call on it checks the options, and gives the result's type."""
    return np.zeros((1,) * x.ndim, x.dtype)


def require_shape(x: Array, name: str, shape: tuple[float, ...], other: str) -> None:
    """Dask gives NaN for a length that it does not know yet. The plain call then checks each chunk."""
    pairs = zip(x.shape, shape, strict=False)
    if x.ndim != len(shape) or any(a != b and not math.isnan(a + b) for a, b in pairs):
        raise ValueError(f"{name} has shape {x.shape}, but must have shape {shape} to match {other}")
