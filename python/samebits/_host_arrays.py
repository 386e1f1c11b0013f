"""Lists, masked arrays, and pandas and Arrow columns as NumPy arrays, unless that would lose anything."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits._dtypes import UnsupportedTypeError, is_supported
from samebits._lossless import is_flat, libraries_of, parts_of, refuse_lost_digits, refuse_lost_meaning


class LazyArrayError(TypeError):
    pass


def is_lazy(x: Any) -> bool:
    """Whether numpy.asarray would have Dask compute `x`, or a part of it."""
    dask = sys.modules.get("dask")
    if dask is None or type(x) is np.ndarray:
        return False
    if isinstance(x, list | tuple):
        return not is_flat(x) and any(map(is_lazy, x))
    return bool(dask.is_dask_collection(x))


def _arrow_null_count(x: Any) -> int:
    """Arrow counts only the outermost nulls, and not those among a dictionary's or runs' values."""
    pyarrow = sys.modules["pyarrow"]
    if isinstance(x, pyarrow.ChunkedArray):
        return sum(map(_arrow_null_count, x.chunks))
    if isinstance(x, pyarrow.ExtensionArray):
        return _arrow_null_count(x.storage)
    if isinstance(x, pyarrow.DictionaryArray):
        return _arrow_null_count(x.dictionary_decode())
    if isinstance(x, pyarrow.RunEndEncodedArray):
        return _arrow_null_count(x.values.slice(x.find_physical_offset(), x.find_physical_length()))
    return int(x.null_count)


def _missing_count(x: Any) -> int:
    """In one of the `parts_of` an argument. numpy.asarray drops the masks of a list's rows too."""
    if isinstance(x, np.ndarray):
        return int(np.count_nonzero(x.mask)) if isinstance(x, np.ma.MaskedArray) else 0
    libraries = libraries_of(x)
    if "pandas" in libraries and hasattr(x, "isna"):
        # A NaN in a column of NumPy's own floats is a value, as it is in NumPy.
        if isinstance(x.dtype, np.dtype):
            return 0
        if hasattr(x.dtype, "pyarrow_dtype"):
            return _arrow_null_count(sys.modules["pyarrow"].array(x))
        return int(x.isna().sum())
    if "pyarrow" in libraries and hasattr(x, "null_count"):
        return _arrow_null_count(x)
    return int(x.null_count()) if "polars" in libraries else 0


def refuse_lazy(x: Any, name: str) -> None:
    if is_lazy(x):
        raise LazyArrayError(
            f"{name} is lazy, and this call would load all of it; use samebits.dask, or compute {name} first"
        )


def refuse_missing(x: Any, name: str) -> None:
    if missing := sum(_missing_count(part) for part, _ in parts_of(x, name)):
        raise ValueError(
            f"{name} has {missing} masked or null {'entry' if missing == 1 else 'entries'}; "
            "drop or fill them first"
        )


def as_numpy(x: Any, name: str) -> NDArray[Any]:
    """What numpy.asarray gives, in this machine's byte order."""
    refuse_lazy(x, name)
    refuse_lost_meaning(x, name)
    refuse_missing(x, name)
    array = np.asarray(x)
    if array.dtype == object and array.ndim == 2 and array.shape[1] and "pandas" in libraries_of(x):
        # A frame gives objects unless its columns have one of NumPy's own types.
        array = np.column_stack([as_numpy(column, name) for _, column in x.items()])
    refuse_lost_digits(x, array, name)
    if not is_supported(array.dtype):
        raise UnsupportedTypeError(
            name, array.dtype if array.ndim or isinstance(x, np.generic | np.ndarray) else type(x).__name__
        )
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_numpy_out(x: Any, name: str) -> NDArray[Any]:
    if not isinstance(x, np.ndarray) or isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{name} must be an array that can be written to, not {type(x).__name__}")
    if not x.dtype.isnative:
        raise TypeError(f"{name} has type {x.dtype}, but must be in this machine's byte order")
    return as_numpy(x, name)
