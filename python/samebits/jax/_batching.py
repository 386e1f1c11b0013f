"""The primitives under vmap. A batch is always one call, never a loop."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax.interpreters import batching

from samebits._typing import Array, DType
from samebits.jax import _primitives as exact
from samebits.jax._sharding import whole

_Batched = tuple[Array, int]


def _end_to_end(index: Array, size: int) -> Array:
    """Joins the rows of an index, each with `size` bins of its own. What was out of range stays so."""
    bins = len(index) * size
    kind = jnp.dtype("int32") if bins < 2**31 else jnp.result_type(int)
    if bins > jnp.iinfo(kind).max:
        raise ValueError(
            f"vmap makes {len(index)} x {size} bins, too many for an int32 index; turn on jax_enable_x64"
        )
    starts = jnp.arange(len(index), dtype=kind)[:, None] * size
    return jnp.where((index >= 0) & (index < size), index.astype(kind) + starts, -1).ravel()


def _with_batched_index(
    arrays: Sequence[Array],
    batch_axes: Sequence[Any],
    axis: int,
    bins: int,
    length: int,
    call: Callable[[Array, Array], Array],
) -> _Batched:
    """Merges the batch into `axis`. For each member the index names `bins`, and the result has `length`."""
    values, index = map(whole, arrays)
    index = jnp.moveaxis(index, batch_axes[1], 0)
    batch = len(index)
    if batch_axes[0] is None:
        values = exact.repeat(values, (axis,), (*values.shape[:axis], batch, *values.shape[axis:]))
    else:
        values = jnp.moveaxis(values, batch_axes[0], axis)
    before, after = values.shape[:axis], values.shape[axis + 2 :]
    result = call(values.reshape(*before, batch * values.shape[axis + 1], *after), _end_to_end(index, bins))
    return result.reshape(*before, batch, length, *after), axis


def _moved(axis: int, batch_axis: int) -> int:
    """Where an axis of one member lies in the batch."""
    return axis + (batch_axis <= axis)


def _scatter(
    arrays: Sequence[Array], batch_axes: Sequence[Any], *, axis: int, size: int, reduce: str, dtype: DType
) -> _Batched:
    if batch_axes[1] is None:
        along = _moved(axis, batch_axes[0])
        return exact.scatter(arrays[0], arrays[1], along, size, reduce, dtype), batch_axes[0]
    all_bins = arrays[1].shape[batch_axes[1]] * size

    def call(values: Array, index: Array) -> Array:
        return exact.scatter(values, index, axis, all_bins, reduce, dtype)

    return _with_batched_index(arrays, batch_axes, axis, size, size, call)


def _gather(arrays: Sequence[Array], batch_axes: Sequence[Any], *, axis: int) -> _Batched:
    values, index = arrays
    if batch_axes[1] is None:
        return exact.gather(values, index, _moved(axis, batch_axes[0])), batch_axes[0]
    if batch_axes[0] is None:
        # One gather from the shared values, so that their gradient is one exact scatter.
        rows = jnp.moveaxis(whole(index), batch_axes[1], 0)
        result = exact.gather(values, rows.ravel(), axis)
        return result.reshape(*values.shape[:axis], *rows.shape, *values.shape[axis + 1 :]), axis
    bins, length = values.shape[_moved(axis, batch_axes[0])], index.shape[1 - batch_axes[1]]
    return _with_batched_index(
        arrays, batch_axes, axis, bins, length, lambda rows, keys: exact.gather(rows, keys, axis)
    )


def _reduce(
    arrays: Sequence[Array], batch_axes: Sequence[int], *, axes: tuple[int, ...], reduce: str, dtype: DType
) -> _Batched:
    moved = tuple(_moved(axis, batch_axes[0]) for axis in axes)
    removed_before = sum(axis < batch_axes[0] for axis in moved)
    return exact.reduce(arrays[0], moved, reduce, dtype), batch_axes[0] - removed_before


def _repeat(
    arrays: Sequence[Array], batch_axes: Sequence[int], *, axes: tuple[int, ...], shape: tuple[int, ...]
) -> _Batched:
    x = jnp.moveaxis(arrays[0], batch_axes[0], 0)
    return exact.repeat(x, tuple(axis + 1 for axis in axes), (len(x), *shape)), 0


def register() -> None:
    batching.primitive_batchers[exact.scatter_p] = _scatter
    batching.primitive_batchers[exact.gather_p] = _gather
    batching.primitive_batchers[exact.reduce_p] = _reduce
    batching.primitive_batchers[exact.repeat_p] = _repeat
