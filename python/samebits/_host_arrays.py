"""Lists, masked arrays, and pandas and Arrow columns as NumPy arrays. Missing values are refused."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits._dtypes import NAMES, unsupported


def _masked_count(x: Any) -> int:
    """Looks inside nested lists too, because numpy.asarray drops the masks of their rows."""
    if isinstance(x, np.ma.MaskedArray):
        return int(np.ma.count_masked(x))
    if isinstance(x, list | tuple) and x and not np.isscalar(x[0]):
        return sum(map(_missing_count, x))
    return 0


def _missing_count(x: Any) -> int:
    library = type(x).__module__.partition(".")[0]
    if library == "pandas":
        if x.ndim == 2:
            return sum(_missing_count(column) for _, column in x.items())
        # A NaN in a column of NumPy's own floats is a value, as it is in NumPy.
        return 0 if isinstance(x.dtype, np.dtype) else int(x.isna().sum())
    if library == "pyarrow" and hasattr(x, "columns"):
        return sum(map(_missing_count, x.columns))
    if library == "pyarrow" and hasattr(x, "is_null"):
        return int(np.count_nonzero(x.is_null())) if hasattr(x.type, "index_type") else int(x.null_count)
    if library == "polars":
        return int(np.sum(np.asarray(x.null_count())))
    return _masked_count(x)


def as_numpy(x: Any, name: str) -> NDArray[Any]:
    """What numpy.asarray gives, in this machine's byte order."""
    if missing := _missing_count(x):
        raise ValueError(
            f"{name} has {missing} masked or null {'entry' if missing == 1 else 'entries'}; "
            "drop or fill them first"
        )
    array = np.asarray(x)
    if array.dtype.name not in NAMES:
        raise unsupported(name, array.dtype if array.ndim or isinstance(x, np.generic) else type(x).__name__)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_numpy_out(x: Any, name: str) -> NDArray[Any]:
    if not isinstance(x, np.ndarray) or isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{name} must be an array that can be written to, not {type(x).__name__}")
    if not x.dtype.isnative:
        raise TypeError(f"{name} has type {x.dtype}, but must be in this machine's byte order")
    return as_numpy(x, name)
