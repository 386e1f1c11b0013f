"""Dates and durations as the integers that NumPy keeps them in, and back."""

import datetime
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits import _core
from samebits._edges import checked_count, is_count
from samebits._host_arrays import refuse_lazy, refuse_missing
from samebits._libraries import library_of
from samebits._lossless import is_flat, refuse_lost_meaning
from samebits._typing import Array

# So many edges are made at a time. A count of bins times this stays below 2**63.
_EDGES_PER_STEP = 2**20


def _as_times(x: Array, name: str) -> NDArray[Any] | None:
    """Dates in a time zone become instants in UTC."""
    if isinstance(x, _core.Groups | _core.DeviceArray) or library_of(x):
        return None
    if type(x) is not np.ndarray:
        refuse_lazy(x, name)
        refuse_lost_meaning(x, name)
    if isinstance(x, list | tuple) and is_flat(x):
        return None
    zoned = getattr(x, "dtype", None)
    array = np.asarray(x, zoned.base) if zoned is not None and hasattr(zoned, "tz") else np.asarray(x)
    if array.dtype.kind not in "mM":
        return None
    if isinstance(x, list | tuple):
        return _in_one_unit([np.asarray(item) for item in x], name)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _in_one_unit(items: list[NDArray[Any]], name: str) -> NDArray[Any]:
    """NumPy would take the finest of their units, and let the others wrap around in it."""
    types = {item.dtype for item in items}
    if len({dtype.kind for dtype in types}) > 1:
        raise TypeError(
            f"{name} mixes {' and '.join(sorted(map(str, types)))}, but must hold one kind of time"
        )
    unit = np.result_type(*types)
    return np.array([_in_unit(item, unit) for item in items])


def holds_times(x: Array, name: str) -> bool:
    return _as_times(x, name) is not None


def as_keys(keys: Array) -> tuple[Array, np.dtype[Any] | None]:
    """Keys that the bindings can read, and their type if they were times."""
    if (times := _as_times(keys, "keys")) is None:
        return keys, None
    refuse_missing(keys if isinstance(keys, np.ma.MaskedArray) else times, "keys")
    # NaT is the least integer, so it wraps around to come last.
    return times.view(np.int64) - np.int64(1), times.dtype


def from_keys(keys: Array, dtype: np.dtype[Any] | None) -> Array:
    return keys if dtype is None else (np.asarray(keys) + np.int64(1)).view(dtype)


def _as_time(item: Any, kind: str) -> NDArray[Any]:
    """One time, with all its digits. NumPy alone would cut pandas' and Arrow's times to microseconds."""
    item = item.as_py() if hasattr(item, "as_py") else item
    if hasattr(item, "to_numpy"):
        return np.asarray(item.to_numpy())
    if isinstance(item, datetime.datetime) and item.tzinfo is not None:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, str | datetime.date | datetime.timedelta):
        return np.array(item, ("m" if isinstance(item, datetime.timedelta) else kind) + "8")
    return np.asarray(item)


def _zone_of(dates: Any) -> str | None:
    """Of a column or a single date. "" is a date with no zone, and None is NumPy's, which may be either."""
    if isinstance(dates, np.ndarray | np.generic) and dates.dtype.kind == "M":
        return None
    if isinstance(dates, list | tuple | np.ndarray):
        zones = set(map(_zone_of, dates)) - {None}
        return "" if "" in zones else next(iter(zones), None)
    if isinstance(dates, str):
        # NumPy applies an offset from UTC if the text has one.
        return "UTC" if re.search(r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$", dates) else ""
    kind = getattr(dates, "type", None) or getattr(dates, "dtype", None)
    kind = getattr(kind, "pyarrow_dtype", kind)
    zone = getattr(dates, "tzinfo", None) or getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    return "" if zone is None else str(zone)


def _refuse_mixed_zones(a: Any, given: Any, name: str) -> None:
    """Dates with no zone would be taken as UTC, and so days would begin at the wrong hour."""
    zones = _zone_of(a), _zone_of(given)
    if "" in zones and not set(zones) <= {"", None, "UTC"}:
        zoned, plain = ("a", name) if zones[0] else (name, "a")
        raise TypeError(
            f"{zoned} has the time zone {zones[0] or zones[1]}, but {plain} has none; "
            "give both a zone, or neither"
        )


def _times_like(a: Any, dtype: np.dtype[Any], given: Any, name: str) -> NDArray[Any]:
    """The edges or limits for `a`, which has that type."""
    times = _as_times(given, name)
    if times is None and np.ndim(given) == 1 and np.asarray(given).dtype.kind in "OU":
        times = _in_one_unit([_as_time(item, dtype.kind) for item in given], name)
    if times is None or times.dtype.kind != dtype.kind:
        raise TypeError(f"a holds {'dates' if dtype.kind == 'M' else 'durations'}, so {name} must too")
    refuse_missing(given if isinstance(given, np.ma.MaskedArray) else times, name)
    if np.isnat(times).any():
        raise ValueError(f"{name} holds NaT")
    if dtype.kind == "M":
        _refuse_mixed_zones(a, given, name)
    return times


def _in_unit(times: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    finer = times.astype(dtype, copy=False)
    if finer is not times and (finer.astype(times.dtype).view(np.int64) != times.view(np.int64)).any():
        raise OverflowError(f"some of these times do not fit {dtype}; give the data and the bins one unit")
    return finer


def in_ticks(a: Array, bins: Any, limits: Any) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[Any]]:
    """The data and the edges as integers of one unit, and the edges as times. NaT is below every edge."""
    times = _as_times(a, "a")
    assert times is not None
    refuse_missing(a if isinstance(a, np.ma.MaskedArray) else times, "a")
    if isinstance(bins, str):
        raise TypeError(f"bins={bins!r} needs numbers; give a number of bins or the edges")
    if is_count(bins):
        count = checked_count(bins)
        known = times[~np.isnat(times)] if limits is None else _times_like(a, times.dtype, limits, "range")
        edges = _even_edges(known, count, times.dtype, is_range=limits is not None)
    else:
        edges = _times_like(a, times.dtype, bins, "bins")
    unit = np.result_type(times.dtype, edges.dtype)
    return _in_unit(times, unit).view(np.int64), _in_unit(edges, unit).view(np.int64), edges


def _even_edges(known: NDArray[Any], count: int, dtype: np.dtype[Any], *, is_range: bool) -> NDArray[Any]:
    """Each is rounded up to a whole tick, which leaves every time in the bin that the exact edges give it."""
    unit = np.result_type(dtype, known.dtype)
    ticks = _in_unit(known, unit).view(np.int64)
    if is_range and (ticks.shape != (2,) or ticks[0] > ticks[1]):
        raise ValueError(f"range is {known}, but must be a lower and an upper limit")
    low, high = (int(ticks.min()), int(ticks.max())) if ticks.size else (0, 1)
    span = max(high - low, 1)
    whole, part = divmod(span, count)
    edges = np.empty(count + 1, np.uint64)
    for first in range(0, count + 1, _EDGES_PER_STEP):
        # Edge i is low + ceil(span * i / count). Unsigned sums wrap to the right bits for negative times.
        start, rest = divmod(span * first + count - 1, count)
        steps = np.arange(min(_EDGES_PER_STEP, count + 1 - first), dtype=np.uint64)
        edges[first : first + len(steps)] = (
            (low + start) % 2**64 + whole * steps + (rest + part * steps) // count
        )
    return edges.view(unit)
