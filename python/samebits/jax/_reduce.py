"""Reductions of a whole array, or along some of its axes."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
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


def _type_of_terms(*types: DType) -> DType:
    """One in which `_as_terms` can hold each of these types."""
    floats = [each for each in types if jnp.issubdtype(each, jnp.floating)]
    if len(set(types)) == 1 or len(floats) == len(types):
        return functools.reduce(jnp.promote_types, types)
    if floats:
        return functools.reduce(jnp.promote_types, floats, jnp.dtype("float32"))
    return jnp.dtype("int64" if any(each.itemsize == 8 for each in types) else "int32")


def _as_terms(x: Array, dtype: DType) -> list[Array]:
    """Arrays of that type whose exact sum is `x`, since a plain conversion could round or wrap integers."""
    bits = 8 * x.dtype.itemsize
    pieces = [x]
    if jnp.issubdtype(x.dtype, jnp.integer) and jnp.issubdtype(dtype, jnp.floating):
        pieces = [((x >> low) & 0xFFFF) << low for low in range(0, bits - 16, 16)]
        pieces.append(x >> max(bits - 16, 0) << max(bits - 16, 0))
    elif x.dtype.kind == "u" and dtype.kind == "i" and x.dtype.itemsize == dtype.itemsize:
        pieces = [x >> 1, x >> 1, x & 1]
    return [piece.astype(dtype) for piece in pieces]


def _initial(initial: Array, result_type: DType) -> Array:
    if jnp.ndim(initial) != 0:
        raise ValueError(f"initial has shape {jnp.shape(initial)}, but must be a scalar")
    first = _arguments.numbers(np.asarray(initial) if type(initial) in (int, float) else initial, "initial")
    # As in JAX, an integer sum takes the whole part of a float.
    is_cut = jnp.issubdtype(first.dtype, jnp.floating) and not jnp.issubdtype(result_type, jnp.floating)
    return first.astype(result_type) if is_cut else first


def _sum_with(first: Array, rows: Array, result_type: DType) -> Array:
    dtype = _type_of_terms(rows.dtype, first.dtype)
    columns = [jnp.broadcast_to(term, (len(rows), 1)) for term in _as_terms(first, dtype)]
    terms = jnp.concatenate([*_as_terms(rows, dtype), *columns], axis=1)
    return _primitives.reduce(terms, (1,), "sum", result_type)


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
    first = [] if initial is None else [_initial(initial, dtype)]
    with _arguments.with_64_bits_for(a, *first):
        if where is not None:
            a = jnp.where(_mask(where, a), a, jnp.zeros((), a.dtype))
        if first:
            return _shaped(_sum_with(first[0], _as_rows(a, axes), dtype), a, axes, keepdims)
        return _shaped(_primitives.reduce(a, axes, "sum", dtype), a, axes, keepdims)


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
    with _arguments.with_64_bits_for(a):
        if where is None:
            return _shaped(_primitives.reduce(a, axes, "mean", dtype), a, axes, keepdims)
        mask = _as_rows(_mask(where, a), axes)
        index = jnp.where(mask, jnp.arange(len(mask))[:, None], -1)
        means = _primitives.scatter(_as_rows(a, axes).ravel(), index.ravel(), 0, len(mask), "mean", dtype)
        return _shaped(means, a, axes, keepdims)
