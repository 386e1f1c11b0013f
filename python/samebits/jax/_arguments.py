"""Checks arguments while JAX traces, so that a mistake is a Python error at the line that made it."""

import contextlib
import functools
import operator
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np

from samebits import _core
from samebits._dtypes import UnsupportedTypeError, is_supported
from samebits._edges import MOST_BINS
from samebits._lossless import refuse_lost_meaning
from samebits._typing import Array, DType, Reduction
from samebits.jax._sharding import whole


def with_64_bits_for(*arrays: Array) -> contextlib.AbstractContextManager[Any]:
    """Lets JAX work on what `numbers` and `index` have kept at 64 bits."""
    is_needed = any(x.dtype.itemsize == 8 for x in arrays)
    return jax.enable_x64(True) if is_needed else contextlib.nullcontext()


def _changes_in_jax(x: Array) -> bool:
    """Without x64, JAX narrows NumPy's 64-bit numbers, which rounds or wraps them."""
    if not isinstance(x, np.ndarray | np.generic) or x.dtype.kind not in "iuf" or x.itemsize != 8:
        return False
    with np.errstate(over="ignore"):
        narrowed = x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False)
    return narrowed.dtype != x.dtype and not np.array_equal(narrowed, x, equal_nan=True)


def array(x: Array, name: str, *, keeps_digits: bool = False) -> Array:
    if not isinstance(x, get_args(jax.typing.ArrayLike)) and not hasattr(x, "__jax_array__"):
        raise TypeError(f"{name} is a {type(x).__name__}, but must be an array or a scalar")
    if isinstance(x, np.ma.MaskedArray) and x.mask.any():
        raise ValueError(f"{name} has masked entries; drop or fill them first")
    refuse_lost_meaning(x, name)
    with with_64_bits_for(*[x] if keeps_digits and _changes_in_jax(x) else []):
        return whole(jnp.asarray(x))


def numbers(x: Array, name: str) -> Array:
    x = array(x, name, keeps_digits=True)
    if not is_supported(x.dtype):
        raise UnsupportedTypeError(name, x.dtype)
    return x


def usual_type(x: Array) -> DType:
    """The type that JAX itself would have given one of `numbers`."""
    return jax.dtypes.canonicalize_dtype(x.dtype)


def index(x: Array, name: str) -> Array:
    """At least 32 bits wide, so that it can be compared with any number of bins."""
    x = array(x, name, keeps_digits=True)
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
    if number > MOST_BINS:
        raise ValueError(f"{name} is {number}, past the limit of 2^40 bins")
    return number


def size_to_hold(keys: Array, name: str, option: str) -> int:
    """The largest key + 1."""
    if isinstance(keys, jax.core.Tracer):
        raise TypeError(f"{name} is being traced, so the result's shape is unknown; give a static {option}")
    keys = keys if hasattr(keys, "max") else np.asarray(keys)
    with jax.ensure_compile_time_eval():
        return max(int(keys.max()) + 1, 0) if keys.size else 0


@functools.cache
def require_storable(reduce: Reduction, values: DType, result: DType) -> None:
    """The library's own rule and message, from a call on no elements."""
    _core.reduce(reduce, np.empty(0, values), None, result, False, False)


def refuse_out(out: None) -> None:
    if out is not None:
        raise NotImplementedError("out is not supported, as JAX's arrays cannot be written to")
