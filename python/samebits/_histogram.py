"""Histograms with NumPy's signatures, edges and bin membership."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samebits import _core, _edges, _times
from samebits._dtypes import UnsupportedTypeError
from samebits._edges import Data, Edges, PlainBins
from samebits._typing import Array

_MOST_AXES = 8


def histogram(
    a: Array,
    bins: int | str | Array = 10,
    range: Sequence[float] | None = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Array, Array]:
    """Return the histogram of `a` and its edges, as numpy.histogram does.

    Each bin's `weights` are summed exactly and rounded once. Float weights keep their type, and integer
    weights give int64 (uint64 if unsigned). Dates and durations take a count of bins or edges of their kind.

    >>> samebits.histogram([49, 98], bins=2, range=(0, 98))
    (array([0, 2]), array([ 0., 49., 98.]))
    >>> samebits.histogram([0.5, 2], bins=[0, 1, 4], weights=[2.0**60, 3])[0][1]
    np.float64(3.0)
    """
    try:
        if plain := _edges.plain_bins(bins, range):
            result, (returned_edges,) = _core.histogram([a], [plain], weights, None, density)
            return result, returned_edges
        return _histogram_over_chosen_edges(a, bins, range, density, weights)
    except UnsupportedTypeError:
        if not _times.holds_times(a, "a"):
            raise
    ticks, tick_edges, edges = _times.in_ticks(a, bins, range)
    return histogram(ticks, tick_edges, None, density, weights)[0], edges


@_edges.in_default_float_mode
def _histogram_over_chosen_edges(
    a: Array,
    bins: int | str | Array,
    range: Sequence[float] | None,
    density: bool | None,
    weights: Array | None,
) -> tuple[Array, Array]:
    data = _edges.describe(a, "a")
    sample = [data.array]
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError(f"bins={bins!r} cannot be combined with weights; give a number of bins")
        edges = _edges.estimated_edges(data, bins, range)
    elif _edges.is_count(bins):
        count = _edges.checked_count(bins)
        limits = _edges.found_limits(sample, 0, data) if range is None else _edges.given_limits(range)
        edges = _edges.even_edges(count, *limits, data.dtype)
    else:
        edges = _edges.listed_edges(bins)
    result, (returned_edges,) = _core.histogram(sample, [edges], weights, None, density)
    return result, returned_edges


def histogram2d(
    x: Array,
    y: Array,
    bins: int | Array = 10,
    range: Sequence[Sequence[float] | None] | None = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Array, Array, Array]:
    """Return the float64 histogram of the points (x, y) and both edges, as numpy.histogram2d does.

    >>> samebits.histogram2d([0, 1, 1], [0, 0, 1], bins=2)[0]
    array([[1., 0.],
           [1., 1.]])
    """
    if not _edges.is_count(bins) and _edges.length_of(bins) not in (1, 2):
        bins = [bins, bins]
    result, (x_edges, y_edges) = histogramdd([x, y], bins, range, density, weights)
    return result, x_edges, y_edges


@_edges.in_default_float_mode
def histogramdd(
    sample: Array | Sequence[Array],
    bins: int | Array = 10,
    range: Sequence[Sequence[float] | None] | None = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Array, list[Array]]:
    """Return the float64 histogram of points in 1 to 8 dimensions and its edges, as numpy.histogramdd does.

    `sample` is an (N, D) array, or a sequence of D arrays of N coordinates.

    >>> counts, edges = samebits.histogramdd(np.eye(3), bins=(2, 2, 1))
    >>> counts[:, :, 0]
    array([[1., 1.],
           [1., 0.]])
    """
    coordinates, axes, data = _read_sample(sample)
    if not 1 <= axes <= _MOST_AXES:
        raise ValueError(f"sample has {axes} coordinates for each point, but must have 1 to {_MOST_AXES}")
    axis_bins: Any = [bins] * axes if _edges.is_count(bins) else bins
    axis_limits = [None] * axes if range is None else range
    for name, given in ("bins", axis_bins), ("range", axis_limits):
        if isinstance(given, str) or len(given) != axes:
            raise ValueError(f"{name} must have one entry for each of the sample's {axes} dimensions")
    _edges.refuse_too_many(axis_bins)

    def edges_along(axis: int, bins: Any, limits: Sequence[float] | None) -> Edges | PlainBins:
        if (plain := _edges.plain_bins(bins, limits)) and _edges.has_distinct_edges(*plain):
            return plain
        if not _edges.is_count(bins):
            return _edges.listed_edges(bins)
        if limits is None:
            return _edges.even_edges(bins, *_edges.found_limits(coordinates, axis, data))
        return _edges.even_edges(bins, *_edges.given_limits(limits))

    edges = [edges_along(axis, *given) for axis, given in enumerate(zip(axis_bins, axis_limits, strict=True))]
    return _core.histogram(coordinates, edges, weights, np.float64, density)


def _read_sample(sample: Array | Sequence[Array]) -> tuple[list[Array] | Array, int, Data]:
    """The sample as the bindings take it, its dimensions, and the type that its coordinates share."""
    if not isinstance(sample, list | tuple) or not sample or np.isscalar(sample[0]):
        data = _edges.describe(sample, "sample")
        if len(data.shape) not in (1, 2):
            raise ValueError(f"sample has shape {data.shape}, but must have shape (N, D) or (N,)")
        return (data.array, data.shape[1], data) if len(data.shape) == 2 else ([data.array], 1, data)
    columns = [_edges.describe(column, "sample") for column in sample]
    if any(len(column.shape) != 1 or column.shape != columns[0].shape for column in columns):
        shapes = ", ".join(str(column.shape) for column in columns)
        raise ValueError(f"the coordinates have shapes {shapes}, but must be 1-D and of the same length")
    shared_type = np.result_type(*(column.dtype for column in columns))
    return [column.array for column in columns], len(columns), columns[0]._replace(dtype=shared_type)
