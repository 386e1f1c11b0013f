"""Tangents and transposes of the primitives."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad

from samebits._typing import Array, DType
from samebits.jax import _primitives as exact
from samebits.jax._arguments import with_64_bits_for


def _divided(x: Array, count: Array) -> Array:
    """At least in float32, because the narrower types cannot hold a count."""
    wide = jnp.promote_types(x.dtype, jnp.float32)
    return x.astype(wide) / jnp.maximum(jnp.asarray(count, wide), 1)


def _tangent_of_extreme(values: Array, index: Array, result: Array, tangent: Array, axis: int) -> Array:
    """Values that tie for the minimum or maximum share equally, as in JAX."""
    size = result.shape[axis]
    wins = values == exact.gather(result, index, axis)
    ties = exact.scatter(wins, index, axis, size, "sum", jnp.promote_types(values.dtype, jnp.float32))
    shares = jnp.where(wins, _divided(tangent, exact.gather(ties, index, axis)), 0)
    return exact.scatter(shares, index, axis, size, "sum", result.dtype)


def _define_tangent(primitive: Any) -> None:
    def rule(primals: tuple[Array, ...], tangents: tuple[Array, ...], **options: Any) -> tuple[Array, Array]:
        (values, *index), tangent = primals, tangents[0]
        result = primitive.bind(*primals, **options)
        if type(tangent) is ad.Zero or not jnp.issubdtype(values.dtype, jnp.inexact):
            return result, ad.Zero(jax.typeof(result).to_tangent_aval())
        if options.get("reduce") in ("min", "max"):
            return result, _tangent_of_extreme(values, index[0], result, tangent, options["axis"])
        return result, primitive.bind(tangent, *index, **options)

    ad.primitive_jvps[primitive] = rule


def _transpose_scatter(
    cotangent: Array, values: Any, index: Array, *, axis: int, size: int, reduce: str, dtype: DType
) -> Array:
    if reduce == "mean":
        counts = exact.scatter(index, index, 0, size, "count", jnp.promote_types(dtype, jnp.float32))
        cotangent = _divided(cotangent, counts.reshape(size, *[1] * (cotangent.ndim - axis - 1)))
    return exact.gather(cotangent.astype(values.dtype), index, axis)


def _transpose_gather(cotangent: Array, values: Any, index: Array, *, axis: int) -> Array:
    return exact.scatter(cotangent, index, axis, values.shape[axis], "sum", values.dtype)


def _transpose_reduce(cotangent: Array, x: Any, *, axes: tuple[int, ...], reduce: str, dtype: DType) -> Array:
    if reduce == "mean":
        cotangent = _divided(cotangent, float(math.prod(x.shape[axis] for axis in axes)))
    return exact.repeat(cotangent.astype(x.dtype), axes, x.shape)


def _transpose_repeat(cotangent: Array, x: Any, *, axes: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    return exact.reduce(cotangent, axes, "sum", x.dtype)


def _define_transpose(primitive: Any, transpose: Any) -> None:
    def rule(cotangent: Array, linear: Any, *index: Array, **options: Any) -> list[Array]:
        is_zero = type(cotangent) is ad.Zero
        with with_64_bits_for(linear.aval):
            return [
                None if is_zero else transpose(cotangent, linear.aval, *index, **options),
                *[None] * len(index),
            ]

    ad.primitive_transposes[primitive] = rule


def register() -> None:
    for primitive, transpose in (
        (exact.scatter_p, _transpose_scatter),
        (exact.gather_p, _transpose_gather),
        (exact.reduce_p, _transpose_reduce),
        (exact.repeat_p, _transpose_repeat),
    ):
        _define_tangent(primitive)
        _define_transpose(primitive, transpose)
