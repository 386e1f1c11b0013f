"""Dates and durations as the integers that NumPy keeps them in, and back."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits import _core
from samebits._host_arrays import refuse_missing
from samebits._libraries import library_of
from samebits._typing import Array


def _as_times(x: Array) -> NDArray[Any] | None:
    """Dates in a time zone become instants in UTC."""
    if isinstance(x, _core.Groups | _core.DeviceArray) or library_of(x):
        return None
    zoned = getattr(x, "dtype", None)
    array = np.asarray(x, zoned.base) if zoned is not None and hasattr(zoned, "tz") else np.asarray(x)
    return array.astype(array.dtype.newbyteorder("="), copy=False) if array.dtype.kind in "mM" else None


def holds_times(x: Array) -> bool:
    return _as_times(x) is not None


def as_keys(keys: Array) -> tuple[Array, np.dtype[Any] | None]:
    """Keys that the bindings can read, and their type if they were times."""
    if (times := _as_times(keys)) is None:
        return keys, None
    refuse_missing(keys if isinstance(keys, np.ma.MaskedArray) else times, "keys")
    # NaT is the least integer, so it wraps around to come last.
    return times.view(np.int64) - np.int64(1), times.dtype


def from_keys(keys: Array, dtype: np.dtype[Any] | None) -> Array:
    return keys if dtype is None else (np.asarray(keys) + np.int64(1)).view(dtype)


def _times_like(given: Any, dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    times = _as_times(given)
    if times is None and np.asarray(given).dtype.kind in "OU":
        times = np.array(given, dtype.kind + "8")
    if times is None or times.dtype.kind != dtype.kind:
        raise TypeError(f"a holds {'dates' if dtype.kind == 'M' else 'durations'}, so {name} must too")
    if np.isnat(times).any():
        raise ValueError(f"{name} holds NaT")
    return times


def _in_unit(times: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    finer = times.astype(dtype, copy=False)
    if finer is not times and (finer.astype(times.dtype).view(np.int64) != times.view(np.int64)).any():
        raise OverflowError(f"some of these times do not fit {dtype}; give the data and the bins one unit")
    return finer


def in_ticks(a: Array, bins: Any, limits: Any) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[Any]]:
    """The data and the edges as integers of one unit, and the edges as times. NaT is below every edge."""
    times = _as_times(a)
    assert times is not None
    refuse_missing(a if isinstance(a, np.ma.MaskedArray) else times, "a")
    if isinstance(bins, str):
        raise TypeError(f"bins={bins!r} needs numbers; give a number of bins or the edges")
    if np.ndim(bins) != 0:
        edges = _times_like(bins, times.dtype, "bins")
    else:
        known = times[~np.isnat(times)] if limits is None else _times_like(limits, times.dtype, "range")
        edges = _even_edges(known, operator.index(bins), times.dtype, is_range=limits is not None)
    unit = np.result_type(times.dtype, edges.dtype)
    return _in_unit(times, unit).view(np.int64), _in_unit(edges, unit).view(np.int64), edges


def _even_edges(known: NDArray[Any], count: int, dtype: np.dtype[Any], *, is_range: bool) -> NDArray[Any]:
    """Each is rounded up to a whole tick, which leaves every time in the bin that the exact edges give it."""
    if count < 1:
        raise ValueError(f"bins is {count}, but must be at least 1")
    unit = np.result_type(dtype, known.dtype)
    ticks = _in_unit(known, unit).view(np.int64)
    if is_range and (ticks.shape != (2,) or ticks[0] > ticks[1]):
        raise ValueError(f"range is {known}, but must be a lower and an upper limit")
    low, high = (int(ticks.min()), int(ticks.max())) if ticks.size else (0, 1)
    span = max(high - low, 1)
    return np.array([low - (-span * at // count) for at in range(count + 1)], np.int64).view(unit)
