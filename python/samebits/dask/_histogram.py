"""Histograms with the plain function's edges."""

import bisect
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

import samebits
from samebits._accumulator import Accumulator, Histogram
from samebits._host_arrays import is_lazy
from samebits._typing import Array, DType
from samebits.dask import _arguments, _reduce, _tree


def _edges_between(least: Any, greatest: Any, bins: int) -> Array:
    # Only an array with no elements has its least above its greatest.
    extremes = np.array([least, greatest])[: 0 if least > greatest else 2]
    return samebits.histogram(extremes, bins)[1]


def _by_sorting(chunk: Array, weights: Array, edges: Array) -> Accumulator:
    """For integer edges that a Histogram refuses. Sorted, the elements of each bin lie side by side."""
    order = np.argsort(chunk, axis=None)
    ordered = chunk.ravel()[order]
    counts = samebits.histogram(ordered, edges)[0]
    # Python compares an integer with a float exactly. NaN sorts last, and is below nothing.
    first = bisect.bisect_left(ordered, int(edges[0]), key=lambda number: number.item())
    inside = order[first : first + counts.sum()]
    totals = Accumulator(len(counts), dtype=weights.dtype)
    totals.add(weights.ravel()[inside], np.repeat(np.arange(len(counts)), counts))
    return totals


def _add_chunk(chunk: Array, weights: Array | None = None, *, edges: Array) -> Any:
    """Totals that `+` merges exactly: int64 counts, Python's integers, a Histogram or an Accumulator."""
    if weights is None:
        return samebits.histogram(chunk, edges)[0]
    if weights.dtype.kind in "biu":
        # A Histogram has no integer results. Only the final totals must fit 64 bits, and halves always do.
        wide = weights if weights.itemsize == 8 else weights.astype(np.int64)
        halves = wide >> 32, wide & 0xFFFF_FFFF
        high, low = (samebits.histogram(chunk, edges, weights=half)[0].astype(object) for half in halves)
        return (high << 32) + low
    if edges.dtype.kind in "iu" and max(-int(edges[0]), int(edges[-1])) >= 2**53:
        return _by_sorting(chunk, weights, edges)
    totals = Histogram(edges)
    totals.fill(chunk, weights=weights)
    return totals


def _round(totals: Any, edges: Array, result: DType, density: bool) -> Array:
    try:
        values = totals.astype(result) if isinstance(totals, np.ndarray) else totals.result(dtype=result)
    except OverflowError:
        raise OverflowError(f"a bin's total does not fit {result}; convert the weights to floats") from None
    # With one point in each bin, the plain call divides as it would have for all of them.
    return samebits.histogram(edges[:-1], edges, density=True, weights=values)[0] if density else values


def histogram(
    a: Array,
    bins: int | Array = 10,
    range: Sequence[float] | None = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Array, Array]:
    """Return `samebits.histogram` of `a`, and its edges, as Dask arrays.

    Give edges or a `range` if you can. Otherwise Dask holds every chunk until the range is known.

    >>> import dask.array as da
    >>> counts, edges = samebits.dask.histogram(da.arange(10, chunks=3), 2, (0, 8))
    >>> counts.compute()
    array([4, 5])
    """
    if isinstance(bins, str):
        raise TypeError(f"bins={bins!r} needs all the data in memory; give a number of bins or the edges")
    for name, given in ("bins", bins), ("range", range):
        if is_lazy(given):
            raise TypeError(f"{name} is lazy, but must be in memory; compute it first")
    a = _arguments.array(a, "a")
    arrays = [a]
    if weights is not None:
        weights = _arguments.array(weights, "weights")
        _arguments.require_shape(weights, "weights", a.shape, "a")
        axes = tuple(np.arange(a.ndim).tolist())
        arrays = list(da.unify_chunks(a, axes, weights, axes)[1])
    arrays = [da.atleast_1d(each) for each in arrays]

    no_weights = None if weights is None else np.empty(0, weights.dtype)
    expected, known_edges = samebits.histogram(np.empty(0, a.dtype), bins, range, density, no_weights)
    if range is None and np.ndim(bins) == 0:
        edges = dask.delayed(_edges_between, pure=True)(_reduce.min(a), _reduce.max(a), bins)
    else:
        edges = dask.delayed(known_edges, pure=True)

    parts = _tree.parts(_add_chunk, *arrays, edges=edges)
    options = {"edges": edges, "result": expected.dtype, "density": bool(density)}
    result = _tree.finished(_round, parts, None, {0: len(expected)}, expected.dtype, **options)
    return result, da.from_delayed(edges, known_edges.shape, meta=known_edges[:0])
