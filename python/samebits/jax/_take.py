"""A gather whose gradient is an exact scatter."""

import operator
from typing import Any

import jax
import jax.numpy as jnp
from numpy.lib.array_utils import normalize_axis_index

from samebits._typing import Array
from samebits.jax import _arguments, _primitives


def _positions(indices: Array, length: int, mode: str) -> Array:
    if mode == "wrap":
        return indices % length
    if mode == "clip":
        return jnp.clip(indices, 0, length - 1)
    return jnp.where(indices < 0, indices + length, indices)


def _narrowed(indices: Array, length: int, mode: str | None) -> Array:
    """32-bit indices that take the same elements. JAX's gather would keep only the low half of each."""
    with _arguments.with_64_bits_for(indices):
        least = 0 if indices.dtype.kind == "u" else -length - 1
        return (indices % length if mode == "wrap" else jnp.clip(indices, least, length)).astype(jnp.int32)


def _take(a: Array, indices: Array, axis: int, mode: str, fill_value: Any) -> Array:
    return jnp.take(a, indices, axis, mode=mode, fill_value=fill_value)


_differentiable_take = jax.custom_jvp(_take, nondiff_argnums=(2, 3, 4))


def _with_tangent(
    axis: int, mode: str, fill_value: Any, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    a, indices = primals
    if jnp.issubdtype(a.dtype, jnp.complexfloating):
        raise TypeError(f"a has type {a.dtype}, but exact gradients need a real type")
    result = _differentiable_take(a, indices, axis, mode, fill_value)
    positions = _positions(indices.ravel(), a.shape[axis], mode)
    return result, _primitives.gather(tangents[0], positions, axis).reshape(result.shape)


_differentiable_take.defjvp(_with_tangent)


def take(
    a: Array,
    indices: Array,
    axis: int | None = None,
    out: None = None,
    mode: str | None = None,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    fill_value: Any = None,
) -> Array:
    """Return what `jax.numpy.take` does. The gradients of an element that is taken often are summed exactly.

    Negative indices count from the end, and those out of range give `fill_value`, by default NaN. `mode` may
    also be "clip" or "wrap". The two hints change nothing.

    >>> import jax
    >>> weights = np.float32([1e8, 3, -1e8])
    >>> jax.grad(lambda a: samebits.jax.take(a, np.array([1, 1, 1])) @ weights)(np.float32([0, 0]))
    Array([0., 3.], dtype=float32)
    """
    _arguments.refuse_out(out)
    if mode not in (None, "fill", "clip", "wrap"):
        raise ValueError(f"mode is {mode!r}, but must be 'fill', 'clip' or 'wrap'")
    a, indices = _arguments.array(a, "a"), _arguments.index(indices, "indices")
    if axis is None:
        a, axis = a.ravel(), 0
    axis = normalize_axis_index(operator.index(axis), a.ndim)
    call = _differentiable_take if jnp.issubdtype(a.dtype, jnp.inexact) else _take
    if indices.dtype != _arguments.usual_type(indices):
        indices = _narrowed(indices, a.shape[axis], mode)
    return call(a, indices, axis, mode or "fill", fill_value)
