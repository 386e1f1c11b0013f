"""The edges of a histogram's axes. They are NumPy's to the bit, for any type of data and of limits."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from samebits import _core
from samebits._host_arrays import as_numpy
from samebits._libraries import library_of
from samebits._lossless import refuse_lost_meaning
from samebits._typing import Array

MOST_BINS = 2**40
# Past this, float64 lacks some integers.
_LAST_EXACT = 2**53

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def in_default_float_mode(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """NumPy's arithmetic follows the caller's rounding mode and flush-to-zero setting, and edges must not."""

    @functools.wraps(function)
    def guarded(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        with _core.DefaultFloatMode():
            return function(*arguments, **options)

    return guarded


class Edges(NamedTuple):
    array: Array
    # For checked edges in a dense NumPy array: the limits between which they may be even. Otherwise None.
    limits: tuple[float, float] | None


# A count and two limits that are Python's own numbers. NumPy's rule for these is simple enough that the
# bindings apply it, at a tenth of the cost.
PlainBins = tuple[int, float, float]


def plain_bins(bins: Any, limits: Any) -> PlainBins | None:
    if type(bins) is not int or not 1 <= bins <= MOST_BINS or type(limits) not in (tuple, list):
        return None
    if len(limits) != 2:
        return None
    for limit in limits:
        if type(limit) is not float and not (type(limit) is int and abs(limit) <= _LAST_EXACT):
            return None
    return bins, float(limits[0]), float(limits[1])


def has_distinct_edges(count: int, low: float, high: float) -> bool:
    """True only if it is beyond doubt, in float64. The bindings take no other plain bins on several axes."""
    return max(1e-290, 1e-12 * max(-low, high)) < (high - low) / count < 1e290


class Data(NamedTuple):
    """An array that the bindings can read, and what choosing edges needs to know about it."""

    array: Array
    # As NumPy would bin it: bool as uint8, and bfloat16, which NumPy lacks, as float32.
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    on_gpu: bool


def describe(x: Array, name: str) -> Data:
    array = x if type(x) is np.ndarray or library_of(x) else as_numpy(x, name)
    type_name, shape, device = _core.describe(array, name)
    dtype = np.dtype({"bool": "uint8", "bfloat16": "float32"}.get(type_name, type_name))
    return Data(array, dtype, shape, device >= 0)


def length_of(x: Any) -> int:
    return int(x.shape[0]) if hasattr(x, "shape") else len(x)


def is_count(bins: Any) -> bool:
    return not isinstance(bins, str) and not getattr(bins, "shape", hasattr(bins, "__len__"))


def checked_count(bins: Any) -> int:
    try:
        count = operator.index(bins)
    except TypeError:
        raise TypeError(f"bins is {bins!r}, but must be an integer or an array of edges") from None
    if not 1 <= count <= MOST_BINS:
        raise ValueError(f"bins is {count}, but must be from 1 to 2^40")
    return count


def refuse_too_many(axis_bins: Sequence[Any]) -> None:
    """Before any edges are made, since those alone could fill memory."""
    counts = [checked_count(bins) if is_count(bins) else max(length_of(bins) - 1, 0) for bins in axis_bins]
    if math.prod(counts) > MOST_BINS:
        raise ValueError(f"bins gives {' x '.join(map(str, counts))} bins, but the limit is 2^40 in all")


def given_limits(limits: Any) -> tuple[Any, Any]:
    refuse_lost_meaning(limits, "range")
    try:
        # A NumPy scalar's type takes part in choosing the edges' type, so it is kept.
        low, high = (limit.item() if library_of(limit) else limit for limit in limits)
        is_finite = math.isfinite(low) and math.isfinite(high)
    except (TypeError, ValueError):
        raise ValueError(f"range is {limits!r}, but must be a lower and an upper limit") from None
    if not is_finite:
        raise ValueError(f"the range [{low}, {high}] is not finite")
    if low > high:
        raise ValueError(f"the range [{low}, {high}] is reversed; put the lower limit first")
    return low, high


def found_limits(sample: list[Array] | Array, axis: int, data: Data) -> tuple[Any, Any]:
    if 0 in data.shape:
        return 0, 1
    limits = _core.find_limits(sample, axis)
    # The type that several columns share may lack the integers of one.
    is_rounded = limits.dtype.kind in "iu" and max(map(abs, limits.tolist())) > _LAST_EXACT
    low, high = limits if is_rounded else limits.astype(data.dtype)
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"the data's range [{low}, {high}] is not finite; give a range")
    return low, high


def _beyond(limit: Any, direction: float) -> Any:
    """An integer that float64 lacks moves away from the range, so that nothing inside it is left out."""
    if not isinstance(limit, int | np.integer) or (nearest := float(limit)) == int(limit):
        return limit
    return np.float64(
        math.nextafter(nearest, direction) if (nearest > int(limit)) == (direction < 0) else nearest
    )


def even_edges(bins: Any, low: Any, high: Any, data_type: np.dtype[Any] | None = None) -> Edges:
    """numpy.histogram's edges for data of `data_type`, or without one numpy.histogramdd's."""
    count = checked_count(bins)
    if data_type is None or data_type.kind != "f":
        low, high = _beyond(low, -math.inf), _beyond(high, math.inf)
    if low == high:
        low, high = low - 0.5, high + 0.5
    edge_type = None if data_type is None else np.result_type(low, high, data_type)
    if edge_type is not None and edge_type.kind != "f":
        edge_type = np.dtype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        edges = np.linspace(low, high, count + 1, dtype=edge_type)
    in_order = edges[:-1] <= edges[1:] if data_type is None else edges[:-1] < edges[1:]
    if not (in_order.all() and math.isfinite(edges[0]) and math.isfinite(edges[-1])):
        raise ValueError(
            f"the range [{low}, {high}] cannot be cut into {count} bins with distinct, finite "
            f"{edges.dtype} edges; use fewer bins or another range"
        )
    return Edges(edges, (float(low), float(high)))


def listed_edges(bins: Array) -> Edges:
    given = describe(bins, "bins")
    if len(given.shape) != 1 or given.shape[0] < 2:
        raise ValueError(f"bins has shape {given.shape}, but must be an integer or at least 2 edges in 1-D")
    if given.on_gpu:
        return Edges(bins, None)
    edges: NDArray[Any] = _core.to_numpy(given.array, "bins")
    in_order = edges[:-1] <= edges[1:]
    if not in_order.all():
        position = int(in_order.argmin())
        raise ValueError(
            f"bins[{position}] is {edges[position]} and bins[{position + 1}] is {edges[position + 1]}, "
            "but edges must increase monotonically"
        )
    return Edges(edges, (float(edges[0]), float(edges[-1])))


def estimated_edges(data: Data, estimator: str, limits: Any) -> Edges:
    if data.on_gpu:
        raise TypeError(f"bins={estimator!r} needs the data on the host; give a number of bins or the edges")
    on_host = data.array if isinstance(data.array, np.ndarray) else _core.to_numpy(data.array, "a")
    if limits is not None:
        limits = given_limits(limits)
    edges = np.histogram_bin_edges(on_host.astype(data.dtype, copy=False), estimator, limits)
    if data.dtype.kind != "f" and max(abs(edges[0]), abs(edges[-1])) >= _LAST_EXACT:
        low, high = found_limits([on_host], 0, data) if limits is None else limits
        return even_edges(len(edges) - 1, low, high, data.dtype)
    return listed_edges(edges)
