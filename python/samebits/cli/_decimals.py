"""Arrow's decimals as NumPy sees them, and the type in which a column's values are added."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import Mask, Vector

EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
WORD_BITS = 64
_DIGITS_IN_A_WORD = 18


@dataclass(frozen=True)
class Decimals:
    """Each value is an integer over 10^places."""

    # A row of uint64 for each integer: its two's complement, with the lowest word first.
    words: Vector
    places: int

    @classmethod
    def from_arrow(cls, cells: pa.Array) -> "Decimals":
        """The values under a null are arbitrary."""
        kind = cells.type
        if len(cells) == 0:
            return cls(np.empty((0, 1), np.uint64), kind.scale)
        data = np.frombuffer(cells.buffers()[1], np.uint8, (cells.offset + len(cells)) * kind.byte_width)
        rows = data.reshape(-1, kind.byte_width)[cells.offset :]
        words = rows.view(np.int32).astype(np.int64) if kind.byte_width == 4 else rows
        needed = 1 if kind.precision <= _DIGITS_IN_A_WORD else None
        return cls(words.view(np.uint64)[:, :needed], kind.scale)

    @classmethod
    def from_integers(cls, values: Vector, places: int = 0) -> "Decimals":
        if values.dtype == np.uint64:
            return cls(np.stack([values, np.zeros_like(values)], axis=1), places)
        return cls(values.astype(np.int64).view(np.uint64)[:, np.newaxis], places)

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, rows: Vector) -> "Decimals":
        return Decimals(self.words[rows], self.places)

    def word_columns(self) -> list[Vector]:
        """From the lowest. Only the highest has a sign."""
        return [*self.words.T[:-1], self.words[:, -1].view(np.int64)]

    def integers(self) -> Vector:
        """As Python's own integers."""
        total = np.zeros(len(self), object)
        for column in reversed(self.word_columns()):
            total = (total << WORD_BITS) + column.astype(object)
        return total

    def as_int64(self) -> tuple[Vector, Mask]:
        """The integers, and which of them are small enough to be right."""
        lowest = self.words[:, 0].view(np.int64)
        return lowest, np.asarray(
            (self.words[:, 1:].view(np.int64) == lowest[:, np.newaxis] >> 63).all(axis=1)
        )

    def equal_to(self, value: Decimal) -> Mask:
        scaled, size = EXACT.scaleb(value, self.places), self.words.shape[1] * WORD_BITS
        if not (scaled.is_finite() and -(1 << size - 1) <= scaled < 1 << size - 1 and scaled == int(scaled)):
            return np.zeros(len(self), np.bool_)
        words = np.frombuffer(int(scaled).to_bytes(size // 8, "little", signed=True), np.uint64)
        return np.asarray((self.words == words).all(axis=1))


Values = Vector | Decimals


def layout(values: Values) -> object:
    """Values can be joined only if this is equal."""
    return (values.places, values.words.shape[1]) if isinstance(values, Decimals) else values.dtype


def joined(parts: Sequence[Values]) -> Values:
    decimals = [part for part in parts if isinstance(part, Decimals)]
    if decimals:
        return Decimals(np.concatenate([part.words for part in decimals]), decimals[0].places)
    return np.concatenate([part for part in parts if not isinstance(part, Decimals)])


@dataclass(frozen=True)
class ValueType:
    """Files of floats and files of decimals are added apart, so that neither is rounded to the other."""

    # "float64", "int64" or "uint64", for the values that are not kept as decimals. None if all are.
    binary: str | None = None
    # The most that any decimal has. None if there are no decimals.
    places: int | None = None

    @classmethod
    def of(cls, types: Sequence[pa.DataType]) -> "ValueType":
        """For a column that has these types in the files."""
        known = [kind for kind in types if not pa.types.is_null(kind)]
        scales = [kind.scale for kind in known if pa.types.is_decimal(kind)]
        has_floats = not all(is_whole(kind) or pa.types.is_decimal(kind) for kind in known)
        if scales or has_floats:
            return cls("float64" if has_floats else None, max(0, *scales) if scales else None)
        if not any(map(pa.types.is_uint64, known)):
            return cls("int64")
        return cls(places=0) if any(map(pa.types.is_signed_integer, known)) else cls("uint64")


def is_whole(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_boolean(kind))
