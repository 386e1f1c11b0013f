"""Reductions by key."""

import math
from typing import Any, Literal, NamedTuple

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import samebits
from samebits._scatter import NegativeKeyError
from samebits._typing import Array, DType, OnBadIndex
from samebits.dask import _arguments, _tree
from samebits.dask._bins import Bins, Recipe


class _Key(NamedTuple):
    """How the index names bins."""

    name: str
    axis: int
    # One key for each slice, and not for each element.
    per_slice: bool
    least_size: int
    # The bins reach the largest key. Each chunk finds its own, so that the index is read only once.
    grows: bool


def _bad_key(key: _Key, index: Array, size: int, chunk: dict[str, Any]) -> IndexError:
    """The plain call's error would count from the start of the chunk."""
    within = np.unravel_index(np.argmax((index < 0) | (index >= size)), index.shape)
    axes = [key.axis] if key.per_slice else range(index.ndim)
    place = [chunk["array-location"][axis][0] + int(within[axis]) for axis in axes]
    element = f"{key.name}{place}" if np.isfinite(place).all() else f"an element of {key.name}"
    if key.name == "x":
        return NegativeKeyError(
            f"{element} is {index[within]}, but bincount needs keys that are not negative"
        )
    fault = "which is negative; correct it" if index[within] < 0 else f"outside 0..{size - 1}; raise size"
    return IndexError(f'{element} is {index[within]}, {fault}, or pass on_bad_index="drop"')


def _add_chunk(values: Array, index: Array, recipe: Recipe, key: _Key, block_info: Any = None) -> Bins:
    size = max(key.least_size, int(index.max()) + 1 if key.grows and index.size else 0)
    rows = np.moveaxis(values, key.axis, 0)
    moved = index.ravel() if key.per_slice else np.moveaxis(index, key.axis, 0)
    try:
        return Bins.of_chunk(recipe, (size, *rows.shape[1:]), rows, moved)
    except IndexError:
        raise _bad_key(key, index, size, block_info[1]) from None


def _round(bins: Bins, axis: int) -> Array:
    return np.ascontiguousarray(np.moveaxis(bins.result(), 0, axis))


def _by_key(values: Array, index: Array, recipe: Recipe, key: _Key) -> Array:
    every = tuple(range(values.ndim))
    _, (values, index) = da.unify_chunks(values, every, index, (key.axis,) if key.per_slice else every)
    if key.per_slice:
        index = index[tuple(slice(None) if axis == key.axis else None for axis in every)]
    elif key.grows and values.npartitions > values.numblocks[key.axis]:
        raise ValueError("size is needed, as index has a key for each element and is cut along another axis")
    parts = _tree.parts(_add_chunk, values, index, recipe=recipe, key=key)
    new_axes = {key.axis: math.nan if key.grows else key.least_size}
    return _tree.finished(_round, parts, (key.axis,), new_axes, recipe.result_type, axis=key.axis)


def scatter(
    values: Array,
    index: Array,
    size: int | None = None,
    *,
    reduce: Literal["sum", "mean", "count", "min", "max", "var", "std"] = "sum",
    axis: int = 0,
    ddof: int = 0,
    fill: float | None = None,
    dtype: DType = None,
    skip_nan: bool = False,
    on_bad_index: OnBadIndex = "raise",
) -> Array:
    """Return `samebits.scatter` of `values` as a Dask array. Without `size`, Dask does not know its length.

    >>> import dask.array as da
    >>> values = da.from_array([1e100, 5.0, 3.0, -1e100], chunks=2)
    >>> samebits.dask.scatter(values, [0, 2, 0, 0], 3).compute()
    array([3., 0., 5.])
    """
    values, index = _arguments.array(values, "values"), _arguments.array(index, "index")
    options: dict[str, Any] = {"ddof": ddof, "fill": fill, "skip_nan": skip_nan, "on_bad_index": on_bad_index}
    samples = _arguments.sample(values), _arguments.sample(index).ravel()
    expected = samebits.scatter(*samples, reduce=reduce, axis=axis, dtype=dtype, **options)
    axis, per_slice = normalize_axis_index(axis, values.ndim), index.ndim <= 1
    _arguments.require_shape(index, "index", (values.shape[axis],) if per_slice else values.shape, "values")
    recipe = Recipe(reduce, values.dtype, expected.dtype, **options)
    # This refuses a reduction that has no accumulator.
    recipe.accumulator((0,))
    least_size = 0 if size is None else _arguments.size(size, "size")
    return _by_key(values, index, recipe, _Key("index", axis, per_slice, least_size, grows=size is None))


def bincount(x: Array, weights: Array | None = None, minlength: int = 0, *, dtype: DType = None) -> Array:
    """Return `samebits.bincount` of `x` as a Dask array, whose length Dask does not know.

    >>> import dask.array as da
    >>> samebits.dask.bincount(da.from_array([0, 2, 2], chunks=2), minlength=4).compute()
    array([1, 0, 2, 0])
    """
    x = _arguments.array(x, "x")
    if x.ndim != 1:
        raise ValueError(f"x has shape {x.shape}, but must be 1-D")
    values = x if weights is None else _arguments.array(weights, "weights")
    _arguments.require_shape(values, "weights", x.shape, "x")
    sample_weights = None if weights is None else _arguments.sample(values)
    expected = samebits.bincount(_arguments.sample(x), sample_weights, dtype=dtype)
    recipe = Recipe("count" if weights is None else "sum", values.dtype, expected.dtype)
    return _by_key(values, x, recipe, _Key("x", 0, True, _arguments.size(minlength, "minlength"), grows=True))
