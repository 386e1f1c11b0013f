"""Complex arrays as real ones with one more axis, for the two parts, and back."""

import operator
import sys

import numpy as np

from samebits import _core
from samebits._dtypes import UnsupportedTypeError
from samebits._host_arrays import as_numpy
from samebits._libraries import library_of
from samebits._typing import Array, Axis, DType, Reduction

_PART_OF = {"complex64": "float32", "complex128": "float64"}


def _name_of(dtype: DType) -> str:
    return str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else np.dtype(dtype).name


def _is_a(x: Array, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def is_cause(error: UnsupportedTypeError, name: str) -> bool:
    """Whether a call refused the array of that name for being complex."""
    return error.name == name and error.type_name.removeprefix("torch.") in (
        *_PART_OF,
        "complex",
        ">c8",
        ">c16",
    )


def _shape_of(x: Array) -> tuple[int, ...]:
    if isinstance(x, _core.Groups):
        return (x._length(),)
    return tuple(x.shape) if hasattr(x, "shape") else np.shape(x)


def rank_of(x: Array) -> int:
    return len(_shape_of(x))


def parts_of(x: Array) -> Array:
    """A view, except of a JAX array or a lazily conjugated tensor."""
    if _is_a(x, "torch", "Tensor"):
        return sys.modules["torch"].view_as_real(x.resolve_conj())
    if _is_a(x, "jax", "Array"):
        return sys.modules["jax"].numpy.stack([x.real, x.imag], axis=-1)
    array = x if _is_a(x, "cupy", "ndarray") else np.asarray(x)
    tricks = sys.modules["numpy" if isinstance(array, np.ndarray) else "cupy"].lib.stride_tricks
    return tricks.as_strided(array.real, (*array.shape, 2), (*array.strides, array.itemsize // 2))


def parts_of_out(out: Array) -> Array:
    if _name_of(getattr(out, "dtype", object)) not in _PART_OF or _is_a(out, "numpy.ma", "MaskedArray"):
        raise TypeError("values is complex, so out must be a plain array of complex64 or complex128")
    if _is_a(out, "torch", "Tensor") and out.is_conj():
        raise ValueError("out is a lazily conjugated view, which cannot be written to")
    return parts_of(out)


def joined(parts: Array) -> Array:
    """The complex numbers of a dense result."""
    if _is_a(parts, "torch", "Tensor"):
        return sys.modules["torch"].view_as_complex(parts)
    if _is_a(parts, "jax", "Array"):
        return sys.modules["jax"].lax.complex(parts[..., 0], parts[..., 1])
    whole = parts.view(f"c{2 * parts.itemsize}")[..., 0]
    return whole[()] if isinstance(whole, np.ndarray) and whole.ndim == 0 else whole


def type_of_parts(dtype: DType) -> str | None:
    if dtype is None:
        return None
    if _name_of(dtype) not in _PART_OF:
        raise TypeError(f"dtype is {_name_of(dtype)}, but complex values need complex64 or complex128")
    return _PART_OF[_name_of(dtype)]


def axis_of(axis: int, parts: Array) -> int:
    """Counted from the start, so that it cannot name the axis of the parts."""
    rank = len(parts.shape) - 1
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"axis {axis} is outside an array with {rank} {'axis' if rank == 1 else 'axes'}")
    return axis % rank


def for_both_parts(x: Array | None, name: str, parts: Array) -> Array | None:
    """An index or weights with an element for each complex number. Those for slices stay as they are."""
    if x is None:
        return None
    rank, values_shape = rank_of(x), tuple(parts.shape[:-1])
    if rank > len(values_shape):
        raise ValueError(f"{name} has shape {_shape_of(x)}, but the complex values have shape {values_shape}")
    if not 1 < rank == len(values_shape):
        return x
    if _is_a(x, "torch", "Tensor"):
        return x[..., None].expand(*x.shape, 2)
    return (x if library_of(x) else as_numpy(x, name))[..., None].repeat(2, -1)


def reduce(
    name: Reduction, x: Array, axis: Axis, dtype: DType, keepdims: bool, skip_nan: bool, weights: Array | None
) -> Array:
    parts = parts_of(x)
    given = (
        range(len(parts.shape) - 1) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    )
    axes = tuple(axis_of(each, parts) for each in given)
    # Weights for just the reduced axes fit the parts as they are, unless they could be taken for all axes.
    shape = None if weights is None else _shape_of(weights)
    if shape != tuple(parts.shape[each] for each in axes) or shape == tuple(parts.shape[:-1]):
        weights = for_both_parts(weights, "weights", parts)
    return joined(
        _core.reduce_products(name, parts, axes, type_of_parts(dtype), keepdims, skip_nan, weights, 0)
    )
