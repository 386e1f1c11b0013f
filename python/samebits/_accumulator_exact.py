"""An accumulator's totals with nothing rounded, as Python's integers."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from samebits import _core
from samebits._typing import DType

_WORD_BYTES = 4

# An ExactArray as the extension has it: the integers in words, how many each has, and then the other fields.
_Packed = tuple[bytes, int, int, int, bytes]


@dataclass(frozen=True, eq=False)
class ExactArray:
    """A number for each bin: its integer * 2^exponent / 10^places, unless its special is not 0."""

    # Python's own integers, in an array of objects.
    integers: NDArray[np.object_]
    # The NaN or the infinity of a bin that is not finite, and otherwise 0.
    specials: NDArray[np.float64]
    exponent: int = 0
    # An accumulator gives 0. Set it if the values were decimals that were added as scaled integers.
    places: int = 0

    def fractions(self) -> NDArray[np.object_]:
        """Return each number as a Fraction, or as a float if it is not finite."""
        unit = Fraction(2) ** self.exponent / 10**self.places
        return np.where(self.specials == 0, self.integers * np.array(unit), self.specials.astype(object))


@dataclass(frozen=True, eq=False)
class ExactTotals:
    """What an accumulator has kept. The totals that it does not keep are None."""

    counts: NDArray[np.int64] | None = None
    # Of the values, each multiplied by its weight if there are weights.
    sums: ExactArray | None = None
    squares: ExactArray | None = None
    weights: ExactArray | None = None

    def result(
        self, reduce: Literal["sum", "mean", "var", "std"] = "sum", *, dtype: DType = "float64", ddof: int = 0
    ) -> NDArray[Any]:
        """Return each bin's sum, mean, var or std, rounded once to a float type.

        A mean divides by the weights if there are any. Totals that no values could give raise ValueError.

        >>> spread = samebits.Accumulator(1, dtype=np.int64, reduce="var")
        >>> spread.add([2, 4, 9])
        >>> spread.exact().result("mean"), spread.exact().result("var", ddof=1)
        (array([5.]), array([13.]))
        """
        if self.sums is None:
            raise ValueError("this result needs the sums, which the totals lack")
        counts = (
            None if self.counts is None else np.asarray(self.counts).astype("i8", casting="safe").tobytes()
        )
        packed = (counts, *(each and _packed(each) for each in (self.sums, self.squares, self.weights)))
        rounded = _core.Accumulator.round_totals(packed, self.sums.integers.size, reduce, dtype, ddof)
        return np.reshape(rounded, self.sums.integers.shape)


def exact_totals(packed: tuple[Any, ...], shape: tuple[int, ...]) -> ExactTotals:
    counts, *arrays = packed
    return ExactTotals(
        None if counts is None else np.frombuffer(counts, np.int64).reshape(shape).copy(),
        *(each and _unpacked(each, shape) for each in arrays),
    )


def _unpacked(packed: _Packed, shape: tuple[int, ...]) -> ExactArray:
    words, width, exponent, places, specials = packed
    size = width * _WORD_BYTES
    integers = [
        int.from_bytes(words[at : at + size], "little", signed=True) for at in range(0, len(words), size)
    ]
    return ExactArray(
        np.array(integers, object).reshape(shape),
        np.frombuffer(specials).reshape(shape).copy(),
        exponent,
        places,
    )


def _packed(array: ExactArray) -> _Packed:
    integers = array.integers.ravel().tolist()
    width = max(map(int.bit_length, integers), default=0) // (8 * _WORD_BYTES) + 1
    words = b"".join([each.to_bytes(width * _WORD_BYTES, "little", signed=True) for each in integers])
    return words, width, array.exponent, array.places, np.asarray(array.specials, np.float64).tobytes()
