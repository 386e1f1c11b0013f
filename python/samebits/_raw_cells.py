"""What a kernel is given in place of a Cells: a flat tuple of numbers, which Triton and Numba both take.

Both compile a kernel afresh when a field's type changes. So what they must know then is told by which fields
are bools, and not by any value.
"""

import importlib
import math
import operator
from typing import Any, NamedTuple, Self, SupportsIndex

import numpy as np

from samebits import _core

# Fraction bits, exponent bits, and the words of an exact cell.
FLOAT_FORMATS = {"float16": (10, 5, 2), "bfloat16": (7, 8, 5), "float32": (23, 8, 5), "float64": (52, 11, 34)}
# The most axes that a kernel can index one by one.
MOST_AXES = 4
# Triton types an integer by its size, and turns a 1 into a constant. A loop that moves an offset needs types
# that never change, so this is added to every count below.
BIAS = 2**62


class CellKind(NamedTuple):
    dtype: str
    fraction_bits: int
    exponent_bits: int
    words: int
    fixed: bool
    on_gpu: bool


def _kind(dtype: str, fixed: bool, on_gpu: bool) -> CellKind:
    fraction_bits, exponent_bits, exact_words = FLOAT_FORMATS[dtype]
    return CellKind(dtype, fraction_bits, exponent_bits, 1 if fixed else exact_words, fixed, on_gpu)


KINDS = tuple(
    _kind(dtype, fixed, on_gpu)
    for dtype in FLOAT_FORMATS
    for fixed in (False, True)
    for on_gpu in (False, True)
)


class Fields(NamedTuple):
    address: int
    size: int
    # The number of the cell that index 0 names.
    origin: int
    # Where to note a bad index, or 0 to drop it. python/bindings/cells.cpp reads these words.
    marks: int
    # The unit of fixed cells is 2**exponent.
    exponent: int
    # The kind's place in KINDS is the sum of the numbers of those that are bools.
    kind_1: int
    kind_2: int
    kind_4: int
    kind_8: int
    # The shape, and then bools. With more axes than these, all are bools.
    extent_0: int
    extent_1: int
    extent_2: int
    extent_3: int


class RawCells(Fields):
    """The cells, as an argument for a kernel. NumPy, CuPy and PyTorch see them as rows of int64 words."""

    # Triton looks for this in the class itself.
    _fields = Fields._fields
    _memory: _core.CellMemory
    _kind: CellKind

    @classmethod
    def _over(cls, memory: _core.CellMemory, dtype: str, exponent: int | None, on_gpu: bool) -> Self:
        kind, shape = _kind(dtype, exponent is not None, on_gpu), memory.shape
        bools = [True if KINDS.index(kind) & bit else 0 for bit in (1, 2, 4, 8)]
        extents = [BIAS + extent for extent in shape if len(shape) <= MOST_AXES] + [False] * MOST_AXES
        place = memory.address, BIAS + math.prod(shape), BIAS, memory.marks_address
        raw = cls(*place, BIAS + (exponent or 0), *bools, *extents[:MOST_AXES])
        raw._memory, raw._kind = memory, kind
        return raw

    def __add__(self, count: SupportsIndex) -> Self:  # type: ignore[override]
        """The cells from `count` further on, as for a pointer."""
        origin = self.origin + operator.index(count)
        if not BIAS <= origin <= self.size:
            raise IndexError(f"the offset is {origin - BIAS}, but there are {self.size - BIAS} cells")
        moved = self._replace(origin=origin)
        moved._memory, moved._kind = self._memory, self._kind
        return moved

    def _interface(self, on_gpu: bool) -> dict[str, Any]:
        if self._kind.on_gpu != on_gpu:
            raise AttributeError(f"these cells are {'on a GPU' if self._kind.on_gpu else 'in host memory'}")
        first = self.origin - BIAS
        return {
            "data": (self.address + 8 * self._kind.words * first, False),
            "shape": (*((self.size - self.origin,) if first else self._memory.shape), self._kind.words),
            "typestr": "<i8",
            "version": 3,
        }

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._interface(on_gpu=False)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self._interface(on_gpu=True)

    # triton.autotune calls the next three for `reset_to_zero` and `restore_value`, as it would on a tensor.
    # They run on PyTorch's current stream, as Triton's kernels do.

    def zero_(self) -> None:
        self._as_tensor().zero_()

    def clone(self) -> Any:
        return self._as_tensor().clone()

    def copy_(self, words: Any) -> None:
        self._as_tensor().copy_(words)

    def _as_tensor(self) -> Any:
        return importlib.import_module("torch").as_tensor(self if self._kind.on_gpu else np.asarray(self))
