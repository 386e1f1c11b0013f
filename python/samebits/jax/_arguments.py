"""Checks arguments while JAX traces, so that a mistake is a Python error at the line that made it."""

import functools
import operator
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np

from samebits import _core
from samebits._dtypes import UnsupportedTypeError, is_supported
from samebits._typing import Array, DType, Reduction
from samebits.jax._sharding import whole


def array(x: Array, name: str) -> Array:
    if not isinstance(x, get_args(jax.typing.ArrayLike)) and not hasattr(x, "__jax_array__"):
        raise TypeError(f"{name} is a {type(x).__name__}, but must be an array or a scalar")
    if isinstance(x, np.ma.MaskedArray) and x.mask.any():
        raise ValueError(f"{name} has masked entries; drop or fill them first")
    return whole(jnp.asarray(x))


def numbers(x: Array, name: str) -> Array:
    x = array(x, name)
    if not is_supported(x.dtype):
        raise UnsupportedTypeError(name, x.dtype)
    return x


def index(x: Array, name: str) -> Array:
    """At least 32 bits wide, so that it can be compared with any number of bins."""
    x = array(x, name)
    if not jnp.issubdtype(x.dtype, jnp.integer):
        raise TypeError(f"{name} has type {x.dtype}, but must hold integers")
    return x if x.dtype.itemsize >= 4 else x.astype(jnp.int32)


def size(value: Any, name: str) -> int:
    if isinstance(value, jax.core.Tracer):
        raise TypeError(f"{name} is being traced, but sets the result's shape; make it a static argument")
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}, but must be an integer") from None
    if number < 0:
        raise ValueError(f"{name} is {number}, but must not be negative")
    return number


def size_to_hold(keys: Array, name: str, option: str) -> int:
    """The largest key + 1."""
    if isinstance(keys, jax.core.Tracer):
        raise TypeError(f"{name} is being traced, so the result's shape is unknown; give a static {option}")
    with jax.ensure_compile_time_eval():
        return max(int(jnp.max(keys)) + 1, 0) if keys.size else 0


@functools.cache
def require_storable(reduce: Reduction, values: DType, result: DType) -> None:
    """The library's own rule and message, from a call on no elements."""
    _core.reduce(reduce, np.empty(0, values), None, result, False, False)


def refuse_out(out: None) -> None:
    if out is not None:
        raise NotImplementedError("out is not supported, as JAX's arrays cannot be written to")
