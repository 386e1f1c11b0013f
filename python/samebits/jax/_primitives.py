"""Four primitives in two pairs. Each is the transpose of its partner, so derivatives of any order are exact.

`scatter` and `gather` take a 1-D index along one axis. Where it is out of range, `scatter` drops the slice
and `gather` gives zeros.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import mlir

from samebits._typing import Array, DType
from samebits.jax import _ffi, _sharding
from samebits.jax._ffi import resized, without


def _define(
    name: str, compute: Callable[..., Array], describe: Callable[..., Any], options: tuple[str, ...]
) -> Any:
    primitive = Primitive(f"samebits_{name}")
    primitive.def_impl(jax.jit(compute, static_argnames=options))
    primitive.def_abstract_eval(describe)
    for platform in "cpu", "cuda":
        mlir.register_lowering(primitive, mlir.lower_fun(compute, multiple_results=False), platform=platform)
    return primitive


def _gather_slices(values: Array, index: Array, *, axis: int) -> Array:
    size = values.shape[axis]
    if size == 0:
        return jnp.zeros_like(values, shape=resized(values.shape, axis, index.size))
    return jnp.take(values, jnp.where(index < 0, size, index), axis, mode="fill", fill_value=0)


def _repeat_along(x: Array, *, axes: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    return jnp.broadcast_to(jnp.expand_dims(x, axes), shape)


def _scattered(values: Any, index: Any, *, axis: int, size: int, reduce: str, dtype: DType) -> Any:
    return _sharding.result_type(values, resized(values.shape, axis, size), dtype)


def _gathered(values: Any, index: Any, *, axis: int) -> Any:
    return _sharding.result_type(values, resized(values.shape, axis, index.size), values.dtype)


def _reduced(x: Any, *, axes: tuple[int, ...], reduce: str, dtype: DType) -> Any:
    return _sharding.result_type(x, without(x.shape, axes), dtype)


def _repeated(x: Any, *, axes: tuple[int, ...], shape: tuple[int, ...]) -> Any:
    return _sharding.result_type(x, shape, x.dtype)


scatter_p = _define("scatter", _ffi.scatter, _scattered, ("axis", "size", "reduce", "dtype"))
gather_p = _define("gather", _gather_slices, _gathered, ("axis",))
reduce_p = _define("reduce", _ffi.reduce, _reduced, ("axes", "reduce", "dtype"))
repeat_p = _define("repeat", _repeat_along, _repeated, ("axes", "shape"))


def scatter(values: Array, index: Array, axis: int, size: int, reduce: str, dtype: DType) -> Array:
    operands = _sharding.operands(values, index)
    return scatter_p.bind(*operands, axis=axis, size=size, reduce=reduce, dtype=jnp.dtype(dtype))


def gather(values: Array, index: Array, axis: int) -> Array:
    return gather_p.bind(*_sharding.operands(values, index), axis=axis)


def reduce(x: Array, axes: tuple[int, ...], reduce: str, dtype: DType) -> Array:
    return reduce_p.bind(_sharding.whole(x), axes=axes, reduce=reduce, dtype=jnp.dtype(dtype))


def repeat(x: Array, axes: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    return repeat_p.bind(_sharding.whole(x), axes=axes, shape=shape)
