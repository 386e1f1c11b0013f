"""Calls into the library from compiled code. python/bindings/xla_handlers.cpp is the other side."""

import jax
import numpy as np

from samebits import _core
from samebits._typing import Array, DType

for _platform, _on_gpu in ("cpu", False), ("CUDA", True):
    for _name, _handler in _core.xla_handlers(_on_gpu).items():
        jax.ffi.register_ffi_target(_name, _handler, platform=_platform)


def resized(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def without(shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for axis, length in enumerate(shape) if axis not in axes)


def scatter(values: Array, index: Array, *, axis: int, size: int, reduce: str, dtype: DType) -> Array:
    result = jax.ShapeDtypeStruct(resized(values.shape, axis, size), dtype)
    return jax.ffi.ffi_call("samebits_scatter", result)(values, index, axis=np.int64(axis), reduce=reduce)


def reduce(x: Array, *, axes: tuple[int, ...], reduce: str, dtype: DType) -> Array:
    result = jax.ShapeDtypeStruct(without(x.shape, axes), dtype)
    axis_bits = np.int64(sum(1 << axis for axis in axes))
    return jax.ffi.ffi_call("samebits_reduce", result)(x, axis_bits=axis_bits, reduce=reduce)
