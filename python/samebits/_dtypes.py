"""Element types, numbered as samebits::dtype numbers them."""

import functools
from typing import Any

import numpy as np

from samebits._typing import DType

NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
)


class UnsupportedTypeError(TypeError):
    def __init__(self, name: str, type_name: object) -> None:
        super().__init__(name, str(type_name))
        self.name, self.type_name = self.args

    def __str__(self) -> str:
        return (
            f"{self.name} has type {self.type_name}, but must be bool, an integer type of up to 64 bits, "
            "float16, bfloat16, float32 or float64"
        )


@functools.lru_cache(maxsize=256)
def is_supported(dtype: np.dtype[Any]) -> bool:
    """Cached, because NumPy takes microseconds to name a type."""
    return dtype.name in NAMES


@functools.lru_cache(maxsize=256, typed=True)
def type_number(dtype: DType) -> int:
    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, str) and dtype == "bfloat16":
        name = dtype
    else:
        name = np.dtype(dtype).name
    if name not in NAMES:
        raise UnsupportedTypeError("dtype", name)
    return NAMES.index(name)


@functools.cache
def numpy_dtype(number: int) -> np.dtype[Any]:
    if NAMES[number] != "bfloat16":
        return np.dtype(NAMES[number])
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError("NumPy has no bfloat16 of its own; install ml_dtypes") from None
    bfloat16: type[np.generic] = ml_dtypes.bfloat16
    return np.dtype(bfloat16)
