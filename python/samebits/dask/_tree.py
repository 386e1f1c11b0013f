"""The graph of every call: a part for each chunk, a tree of `+`, and one task that rounds."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import dask.array as da
import numpy as np

from samebits._typing import Array, DType


def parts(make: Callable[..., Any], *arrays: Array, **options: Any) -> Array:
    """A Dask array whose chunks are what `make` gives for those of `arrays`, which are aligned."""
    meta = np.empty((0,) * arrays[0].ndim, object)
    return da.map_blocks(make, *arrays, chunks=arrays[0].chunks, meta=meta, **options)


def _unchanged(part: Any, **_: Any) -> Any:
    return part


def _flattened(nested: Any) -> Iterator[Any]:
    if isinstance(nested, list):
        for item in nested:
            yield from _flattened(item)
    else:
        yield nested


def _merge(nested: Any, **_: Any) -> Any:
    # Never in place: Dask may run a task again on the same inputs.
    return functools.reduce(operator.add, _flattened(nested))


def finished(
    finish: Callable[..., Array],
    all_parts: Array,
    axes: tuple[int, ...] | None,
    new_axes: dict[int, float],
    result_type: DType,
    **options: Any,
) -> Array:
    """Merges along `axes`, and finishes what is left. `new_axes` has the result's other lengths, by axis."""
    merged = da.reduction(
        all_parts, _unchanged, _merge, axes, dtype=object, concatenate=False, name="samebits-merge"
    )
    every = range(merged.ndim + len(new_axes))
    kept = tuple(axis for axis in every if axis not in new_axes)
    meta = np.empty((0,) * len(every), result_type)
    return da.blockwise(finish, tuple(every), merged, kept, new_axes=new_axes, meta=meta, **options)
