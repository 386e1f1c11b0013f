"""Reductions by key."""

from typing import Any

import jax
import jax.numpy as jnp

from samebits._typing import Array
from samebits.jax import _arguments, _primitives
from samebits.jax._sharding import placed

_MODES = jax.lax.GatherScatterMode


def _clips(mode: Any) -> bool:
    if mode in ("clip", _MODES.CLIP):
        return True
    if mode in (None, "drop", "fill", "promise_in_bounds", _MODES.FILL_OR_DROP, _MODES.PROMISE_IN_BOUNDS):
        return False
    raise ValueError(f"mode is {mode!r}, but must be 'drop', 'fill', 'clip' or 'promise_in_bounds'")


def _by_segment(reduce: str, data: Array, segment_ids: Array, num_segments: int | None, mode: Any) -> Array:
    data = _arguments.numbers(data, "data")
    if reduce == "sum" and data.dtype == bool:
        raise TypeError("data has type bool, which cannot hold a sum; convert it to an integer type")
    index = _arguments.index(segment_ids, "segment_ids")
    if num_segments is None:
        # Under jit, even a constant is traced once it is converted.
        num_segments = _arguments.size_to_hold(segment_ids, "segment_ids", "num_segments")
    size = _arguments.size(num_segments, "num_segments")
    row = data.shape[1:]
    if data.shape[:1] not in ((), (1,), index.shape[-1:]):
        raise ValueError(
            f"segment_ids has shape {index.shape}, but must have shape {data.shape[:1]} to match data"
        )
    result_type = _arguments.usual_type(data)
    with _arguments.with_64_bits_for(data, index):
        if index.ndim != 1 or data.shape[:1] != index.shape:
            index = jnp.atleast_1d(index)
            data = jnp.broadcast_to(data, (*index.shape, *row)).reshape(index.size, *row)
            index = index.ravel()
        if _clips(mode):
            index = jnp.clip(index, 0, max(size - 1, 0))
        return _primitives.scatter(data, index, 0, size, reduce, result_type)


def segment_sum(
    data: Array,
    segment_ids: Array,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Return the exact sum of the rows of `data` that share a segment id, rounded once.

    An id that is negative or too large drops its row, unless `mode` is "clip". `num_segments` must be static
    under `jit`. The two hints and `bucket_size` change nothing.

    >>> samebits.jax.segment_sum(np.float32([1e8, 3, -1e8, 5, 7]), np.array([0, 0, 0, 1, -1]), 2)
    Array([3., 5.], dtype=float32)
    """
    return placed(_by_segment("sum", data, segment_ids, num_segments, mode), out_sharding)


def segment_min(
    data: Array,
    segment_ids: Array,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Return the least of each segment, or the type's greatest value if it is empty. See `segment_sum`.

    >>> samebits.jax.segment_min(np.float32([4, 2, 7]), np.array([0, 0, 2]))
    Array([ 2., inf,  7.], dtype=float32)
    """
    return placed(_by_segment("min", data, segment_ids, num_segments, mode), out_sharding)


def segment_max(
    data: Array,
    segment_ids: Array,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Return the greatest of each segment, or the type's least value if it is empty. See `segment_sum`.

    >>> samebits.jax.segment_max(np.float32([4, 2, 7]), np.array([0, 0, 2]))
    Array([  4., -inf,   7.], dtype=float32)
    """
    return placed(_by_segment("max", data, segment_ids, num_segments, mode), out_sharding)


def bincount(
    x: Array,
    weights: Array | None = None,
    minlength: int = 0,
    *,
    length: int | None = None,
    out_sharding: Any = None,
) -> Array:
    """Count each integer in the 1-D `x`, or sum its `weights` exactly, in their own type.

    As in JAX, negative keys count in bin 0, and keys past `length` are dropped. Under `jit`, give `length`.

    >>> samebits.jax.bincount(np.array([-5, 2, 2, 9]), length=3)
    Array([1, 0, 2], dtype=int32)
    """
    keys = _arguments.index(x.astype(jnp.int32) if getattr(x, "dtype", None) == jnp.bool_ else x, "x")
    if keys.ndim != 1:
        raise ValueError(f"x has shape {keys.shape}, but must be 1-D")
    least = _arguments.size(minlength, "minlength")
    if length is None:
        length = max(least, _arguments.size_to_hold(x, "x", "length"), min(keys.size, 1))
    size = _arguments.size(length, "length")
    if weights is None:
        values, reduce, result_type = keys, "count", jnp.result_type(int)
    else:
        values, reduce = _arguments.numbers(weights, "weights"), "sum"
        if values.shape != keys.shape:
            raise ValueError(f"weights has shape {values.shape}, but must have shape {keys.shape} to match x")
        result_type = _arguments.usual_type(values)
        _arguments.require_storable("sum", values.dtype, result_type)
    with _arguments.with_64_bits_for(values, keys):
        totals = _primitives.scatter(values, jnp.maximum(keys, 0), 0, size, reduce, result_type)
    return placed(totals, out_sharding)
