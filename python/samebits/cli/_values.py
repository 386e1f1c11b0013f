"""A column's numbers, in arrays that the library can add without rounding them."""

from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import Vector

EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
_WORD_BITS = 64


@dataclass(frozen=True)
class Values:
    """A row's number is the sum of its terms, each times 2^its shift, over 10^places. Most have one term.

    Of floats, the first term is the nearest to the number, and the others are what that leaves over.
    Integers are the words of a two's complement from the highest down, so only the first has a sign.
    """

    terms: list[Vector]
    places: int = 0

    @classmethod
    def of_decimals(cls, cells: pa.Array) -> "Values":
        """The values under a null are arbitrary."""
        width = cells.type.byte_width
        data = np.frombuffer(cells.buffers()[1] or b"", np.uint8, (cells.offset + len(cells)) * width)
        rows = data.reshape(-1, width)[cells.offset :]
        return cls._of_words(rows.view(np.int32).astype(np.int64) if width == 4 else rows, cells.type.scale)

    @classmethod
    def of_integers(cls, integers: list[int], places: int) -> "Values":
        width = 8 * (max(map(int.bit_length, integers)) // _WORD_BITS + 1)
        data = b"".join(each.to_bytes(width, "little", signed=True) for each in integers)
        return cls._of_words(np.frombuffer(data, np.uint8).reshape(-1, width), places)

    @classmethod
    def _of_words(cls, rows: Vector, places: int) -> "Values":
        words = list(rows.view(np.int64).T[::-1])
        while len(words) > 1 and (words[0] == words[1] >> 63).all():
            del words[0]
        return cls([words[0], *(word.view(np.uint64) for word in words[1:])], places)

    def __len__(self) -> int:
        return len(self.terms[0])

    def __getitem__(self, rows: Vector) -> "Values":
        return replace(self, terms=[term[rows] for term in self.terms])

    @property
    def is_float(self) -> bool:
        return self.terms[0].dtype.kind == "f"

    def shifted_terms(self) -> list[tuple[Vector, int]]:
        return [(term, 0 if self.is_float else _WORD_BITS * at) for at, term in enumerate(self.terms[::-1])]

    def integers(self) -> Vector:
        """As Python's own integers, unless they are floats."""
        return np.asarray(sum(term.astype(object) << shift for term, shift in self.shifted_terms()))

    def signs(self) -> "Values":
        """One term that has each number's sign, NaN or infinity."""
        is_positive = np.logical_or.reduce([term != 0 for term in self.terms])
        return Values([np.where(self.terms[0] != 0, self.terms[0], is_positive)])
