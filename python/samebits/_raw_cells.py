"""What a kernel is given in place of a Cells: a flat tuple of numbers, which Triton and Numba both take.

Both compile a kernel afresh when a field's type changes. So what they must know then is told by which fields
are bools, and not by any value.
"""

import math
from typing import Any, NamedTuple, Self

# Fraction bits, exponent bits, and the words of an exact cell.
FLOAT_FORMATS = {"float16": (10, 5, 2), "bfloat16": (7, 8, 5), "float32": (23, 8, 5), "float64": (52, 11, 34)}
# The most axes that a kernel can index one by one.
MOST_AXES = 4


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


class _Fields(NamedTuple):
    address: int
    size: int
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


class RawCells(_Fields):
    """The cells, as an argument for a kernel. NumPy, CuPy and PyTorch see them as rows of int64 words."""

    # Triton looks for this in the class itself.
    _fields = _Fields._fields
    _memory: object
    _shape: tuple[int, ...]
    _kind: CellKind

    @classmethod
    def _over(
        cls,
        memory: object,
        address: int,
        shape: tuple[int, ...],
        dtype: str,
        exponent: int | None,
        on_gpu: bool,
    ) -> Self:
        """`memory` is whatever keeps the address valid."""
        kind = _kind(dtype, exponent is not None, on_gpu)
        marks = [True if KINDS.index(kind) & bit else 0 for bit in (1, 2, 4, 8)]
        extents = [*(shape if len(shape) <= MOST_AXES else ()), *[False] * MOST_AXES][:MOST_AXES]
        raw = cls(address, math.prod(shape), exponent or 0, *marks, *extents)
        raw._memory, raw._shape, raw._kind = memory, shape, kind
        return raw

    def _interface(self, on_gpu: bool) -> dict[str, Any]:
        if self._kind.on_gpu != on_gpu:
            raise AttributeError(f"these cells are {'on a GPU' if self._kind.on_gpu else 'in host memory'}")
        return {
            "data": (self.address, False),
            "shape": (*self._shape, self._kind.words),
            "typestr": "<i8",
            "version": 3,
        }

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._interface(on_gpu=False)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self._interface(on_gpu=True)
