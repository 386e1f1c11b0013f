"""Totals for a user's own kernels."""

import math
import numbers
from pathlib import Path
from typing import NoReturn

from samebits import _core
from samebits._devices import device_number
from samebits._dtypes import NAMES, numpy_dtype, type_number
from samebits._edges import in_default_float_mode
from samebits._raw_cells import RawCells
from samebits._typing import Array, Device, DType, OnBadIndex


def get_include() -> str:
    """Return the folder that holds samebits/*.hpp, for a compiler's -I."""
    return str(Path(_core.__file__).parent / "include")


@in_default_float_mode
def _exponent_of(unit: float) -> int:
    if not isinstance(unit, numbers.Real):
        raise TypeError(f"unit is {unit!r}, but must be a number or None")
    fraction, exponent = math.frexp(unit)
    if fraction != 0.5:
        raise ValueError(f"unit is {unit!r}, but must be a power of two, such as 2**-32")
    return exponent - 1


class Cells:
    """An array of totals that your own kernel adds to, with the same bits in any order. They start empty.

    Each is the C++ `exact<dtype>` or, with a `unit` that is a power of two, the 8-byte `fixed`, which
    rounds each term to that unit. Give `raw` to a kernel in CuPy, Triton or Numba, then take `result()`.
    If a Triton or Numba kernel names a cell that is not there, `result()` raises IndexError, unless
    `on_bad_index` is "drop".

    >>> forces = samebits.Cells((2, 3), dtype="float32", unit=2**-32)
    >>> forces.nbytes, forces.result().tolist()
    (48, [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
    """

    __slots__ = ("_device", "_memory", "_raw", "_type_number", "_unit")

    def __init__(
        self,
        shape: int | tuple[int, ...],
        *,
        dtype: DType,
        device: Device = "cpu",
        unit: float | None = None,
        on_bad_index: OnBadIndex = "raise",
    ) -> None:
        exponent = None if unit is None else _exponent_of(unit)
        number = device_number(device)
        self._type_number = type_number(dtype)
        self._device = "cpu" if number < 0 else f"cuda:{number}"
        self._unit = unit
        self._memory = _core.make_cells(
            shape if isinstance(shape, tuple | list) else (shape,), dtype, exponent, number, on_bad_index
        )
        self._raw = RawCells._over(self._memory, NAMES[self._type_number], exponent, number >= 0)

    @property
    def raw(self) -> RawCells:
        """What to pass to a kernel. It keeps the memory alive. `raw + n` starts n cells further on."""
        return self._raw

    @property
    def shape(self) -> tuple[int, ...]:
        return self._memory.shape

    @property
    def dtype(self) -> DType:
        """The type of the terms."""
        return numpy_dtype(self._type_number)

    @property
    def unit(self) -> float | None:
        """None for exact cells."""
        return self._unit

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._device

    @property
    def nbytes(self) -> int:
        return self._memory.nbytes

    def result(self, *, dtype: DType = None, out: Array | None = None, clear: bool = False) -> Array:
        """Return the totals, rounded once to `dtype`, and with `clear` empty the cells.

        A fixed cell gives NaN if a term was not finite, or if a term or the total was out of range.

        On the CPU the result is a NumPy array. On a GPU the call waits for every stream, and the result stays
        there, for any library's `from_dlpack`. With `out`, it instead runs on the current stream of that
        array's library. It then waits only to learn of a bad index. A CUDA graph cannot wait, so in one a bad
        index makes every result NaN.
        """
        if out is None:
            return self._memory.result(dtype, bool(clear))
        if dtype is not None:
            raise ValueError("dtype and out were both given, but out's own type sets the rounding")
        self._memory.result_into(out, bool(clear))
        return out

    def clear(self) -> None:
        """Empty the cells, and forget any bad index. On a GPU this waits for every stream."""
        self._memory.clear()

    def __repr__(self) -> str:
        name = NAMES[self._type_number]
        return f"Cells({self.shape}, dtype={name!r}, device={self.device!r}, unit={self.unit!r})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("Cells cannot be copied or pickled; take their result(), or use an Accumulator")
