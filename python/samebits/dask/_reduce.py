"""Reductions of a whole array, or along some of its axes."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

import samebits
from samebits._typing import Array, Axis, DType
from samebits.dask import _arguments, _tree
from samebits.dask._bins import Bins, Recipe


def _add_chunk(chunk: Array, recipe: Recipe, axes: tuple[int, ...]) -> Bins:
    kept = tuple(length for axis, length in enumerate(chunk.shape) if axis not in axes)
    if math.prod(kept) == 1:
        return Bins.of_chunk(recipe, (1, *kept), chunk, None)
    length = math.prod(chunk.shape[axis] for axis in axes)
    rows = np.moveaxis(chunk, axes, range(len(axes))).reshape(length, *kept)
    return Bins.of_chunk(recipe, (1, *kept), rows, np.zeros(length, np.int32))


def _round(bins: Bins, restored: tuple[int, ...]) -> Array:
    return np.expand_dims(bins.result()[0], restored)[()]


def _reduction(name: str, x: Array, axis: Axis, dtype: DType, keepdims: bool, **options: Any) -> Array:
    x = _arguments.array(x, "x")
    plain = partial(getattr(samebits, name), axis=axis, dtype=dtype, keepdims=keepdims, **options)
    expected = np.asarray(plain(_arguments.sample(x)))
    axes = tuple(range(x.ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, x.ndim)))
    restored = axes if keepdims else ()
    if all(x.numblocks[each] == 1 for each in axes):
        # Each chunk has all the terms of its results, so nothing need stay unrounded.
        chunks = [(1,) if each in axes else along for each, along in enumerate(x.chunks)]
        dropped = () if keepdims else axes
        chunks = [along for each, along in enumerate(chunks) if each not in dropped]
        return x.map_blocks(plain, chunks=chunks, drop_axis=dropped, meta=expected, token=f"samebits-{name}")
    parts = _tree.parts(_add_chunk, x, recipe=Recipe(name, x.dtype, expected.dtype, **options), axes=axes)
    return _tree.finished(_round, parts, axes, dict.fromkeys(restored, 1), expected.dtype, restored=restored)


def sum(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return `samebits.sum` of `x` as a Dask array.

    >>> import dask.array as da
    >>> samebits.dask.sum(da.from_array([1e100, 3.0, -1e100], chunks=2)).compute()
    np.float64(3.0)
    """
    return _reduction("sum", x, axis, dtype, keepdims, skip_nan=skip_nan)


def mean(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return `samebits.mean` of `x` as a Dask array."""
    return _reduction("mean", x, axis, dtype, keepdims, skip_nan=skip_nan)


def var(
    x: Array,
    axis: Axis = None,
    *,
    ddof: int = 0,
    dtype: DType = None,
    keepdims: bool = False,
    skip_nan: bool = False,
) -> Array:
    """Return `samebits.var` of `x` as a Dask array. It reads `x` once."""
    return _reduction("var", x, axis, dtype, keepdims, skip_nan=skip_nan, ddof=ddof)


def std(
    x: Array,
    axis: Axis = None,
    *,
    ddof: int = 0,
    dtype: DType = None,
    keepdims: bool = False,
    skip_nan: bool = False,
) -> Array:
    """Return `samebits.std` of `x` as a Dask array. It reads `x` once."""
    return _reduction("std", x, axis, dtype, keepdims, skip_nan=skip_nan, ddof=ddof)


def min(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return `samebits.min` of `x` as a Dask array."""
    return _reduction("min", x, axis, dtype, keepdims, skip_nan=skip_nan)


def max(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return `samebits.max` of `x` as a Dask array."""
    return _reduction("max", x, axis, dtype, keepdims, skip_nan=skip_nan)
