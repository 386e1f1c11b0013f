"""Reductions of a whole array, or along some of its axes."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from numpy.lib.array_utils import normalize_axis_tuple

from samebits._typing import Array, DType, Reduction
from samebits.jax import _arguments, _primitives
from samebits.jax._ffi import without

_Axis = int | Sequence[int] | None


def _axes(a: Array, axis: _Axis) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(a.ndim))
    if any(isinstance(each, str) for each in (axis if isinstance(axis, tuple | list) else [axis])):
        raise TypeError(
            f"axis is {axis!r}, but must number the array's own axes; "
            "for an exact sum over a named axis, call jax.lax.all_gather first"
        )
    return tuple(sorted(normalize_axis_tuple(axis, a.ndim, "axis")))


def _result_type(reduce: Reduction, a: Array, dtype: DType, usual: DType) -> DType:
    result = jax.dtypes.canonicalize_dtype(usual if dtype is None else dtype)
    _arguments.require_storable(reduce, a.dtype, result)
    return result


def _mask(where: Array, a: Array) -> Array:
    mask = _arguments.array(where, "where")
    if mask.dtype != bool:
        raise TypeError(f"where has type {mask.dtype}, but must be bool")
    return jnp.broadcast_to(mask, a.shape)


def _as_rows(a: Array, axes: tuple[int, ...]) -> Array:
    """A row for each result."""
    rows, length = math.prod(without(a.shape, axes)), math.prod(a.shape[axis] for axis in axes)
    return jnp.moveaxis(a, axes, range(a.ndim - len(axes), a.ndim)).reshape(rows, length)


def _shaped(result: Array, a: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    result = result.reshape(without(a.shape, axes))
    return jnp.expand_dims(result, axes) if keepdims else result


def _usual_sum_type(values: DType, promote_integers: bool) -> DType:
    if jnp.issubdtype(values, jnp.floating) or (values != "bool" and not promote_integers):
        return values
    return jnp.uint64 if jnp.issubdtype(values, jnp.unsignedinteger) else jnp.int64


def sum(
    a: Array,
    axis: _Axis = None,
    dtype: DType = None,
    out: None = None,
    keepdims: bool = False,
    initial: Array | None = None,
    where: Array | None = None,
    promote_integers: bool = True,
) -> Array:
    """Return the exact sum of `a`, rounded once.

    `dtype` sets the type of that rounding and does not cast `a`. `initial` is one more term.

    >>> samebits.jax.sum(np.float32([1e8, 3, -1e8, -2]))
    Array(1., dtype=float32)
    """
    _arguments.refuse_out(out)
    a = _arguments.numbers(a, "a")
    axes = _axes(a, axis)
    dtype = _result_type("sum", a, dtype, _usual_sum_type(a.dtype, promote_integers))
    if where is not None:
        a = jnp.where(_mask(where, a), a, jnp.zeros((), a.dtype))
    if initial is None:
        return _shaped(_primitives.reduce(a, axes, "sum", dtype), a, axes, keepdims)
    if jnp.ndim(initial) != 0:
        raise ValueError(f"initial has shape {jnp.shape(initial)}, but must be a scalar")
    rows = _as_rows(a, axes).astype(jnp.promote_types(a.dtype, dtype))
    terms = jnp.concatenate([rows, jnp.full((len(rows), 1), initial, rows.dtype)], axis=1)
    return _shaped(_primitives.reduce(terms, (1,), "sum", dtype), a, axes, keepdims)


def mean(
    a: Array,
    axis: _Axis = None,
    dtype: DType = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: Array | None = None,
) -> Array:
    """Return the exact sum of `a` divided by its count, rounded once. No elements give NaN.

    >>> samebits.jax.mean(np.float32([1e8, 6, -1e8, 50]), where=np.array([True, True, True, False]))
    Array(2., dtype=float32)
    """
    _arguments.refuse_out(out)
    a = _arguments.numbers(a, "a")
    axes = _axes(a, axis)
    from_integers = jnp.float64 if a.dtype.itemsize == 8 else jnp.float32
    dtype = _result_type(
        "mean", a, dtype, a.dtype if jnp.issubdtype(a.dtype, jnp.floating) else from_integers
    )
    if where is None:
        return _shaped(_primitives.reduce(a, axes, "mean", dtype), a, axes, keepdims)
    mask = _as_rows(_mask(where, a), axes)
    index = jnp.where(mask, jnp.arange(len(mask))[:, None], -1)
    means = _primitives.scatter(_as_rows(a, axes).ravel(), index.ravel(), 0, len(mask), "mean", dtype)
    return _shaped(means, a, axes, keepdims)
