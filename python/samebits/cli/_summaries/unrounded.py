"""The sums that an accumulator holds, as Python's integers, and the one rounding of a fraction."""

import math
import struct
from fractions import Fraction

import numpy as np

import samebits
from samebits.cli._arrow import Vector

# A float64 sum is a whole number of 2^-1074.
FLOAT_UNIT_BITS = 1074

# docs/file-format.md gives the layout.
_DESCRIPTION = struct.Struct("<20xBBBB")
_LIMBS = struct.Struct("<II")
_LIMB_BITS = 32
_UNWEIGHTED_HISTOGRAM = 1
_MEAN = 1
_DDOF_BYTES = 8
_ROOT_BITS = 64
_OUTSIDE_SLOTS = 3
_SPECIAL_BY_FLAG = np.array([0.0, math.nan, math.inf, math.nan, -math.inf])


def unrounded_sums(totals: samebits.Accumulator | samebits.Histogram) -> tuple[Vector, Vector]:
    """Each bin's sum of values or weights, in units of 1 for an accumulator of integers and otherwise of
    2^-1074. Also its NaN or infinity, or else 0."""
    data, shape = totals.to_bytes(), totals.shape
    kind, operation, _, axes = _DESCRIPTION.unpack_from(data)
    if kind == _UNWEIGHTED_HISTOGRAM:
        return np.zeros(math.prod(shape), object), np.zeros(math.prod(shape))
    position, stored_shape = _DESCRIPTION.size + 8 * axes, shape
    if isinstance(totals, samebits.Histogram):
        position += 8 * (sum(shape) + axes)
        stored_shape = tuple(bins + _OUTSIDE_SLOTS for bins in shape)
    return _read_table(data, position, shape, stored_shape, has_counts=operation == _MEAN)[0]


def unrounded_products(totals: samebits.Accumulator) -> tuple[tuple[Vector, Vector], tuple[Vector, Vector]]:
    """The same for the sums and the squares of a var of float64. The squares are in units of 2^-2148."""
    data, shape = totals.to_bytes(), totals.shape
    sums, end = _read_table(
        data, _DESCRIPTION.size + 8 * len(shape) + _DDOF_BYTES, shape, shape, has_counts=True
    )
    return sums, _read_table(data, end, shape, shape, has_counts=False)[0]


def _read_table(
    data: bytes, position: int, shape: tuple[int, ...], stored_shape: tuple[int, ...], *, has_counts: bool
) -> tuple[tuple[Vector, Vector], int]:
    """Also gives the position of its end."""
    first, count = _LIMBS.unpack_from(data, position)
    stored = math.prod(stored_shape)
    position += _LIMBS.size + (8 * stored if has_counts else 0)
    rows = np.frombuffer(data, "<i4", (1 + count) * stored, position).reshape(1 + count, *stored_shape)
    flags, *limbs = (row[tuple(map(slice, shape))].ravel() for row in rows)
    sums = np.zeros(len(flags), object)
    for limb in reversed(limbs):
        sums = (sums << _LIMB_BITS) + limb.astype(object)
    return (sums << first * _LIMB_BITS, _SPECIAL_BY_FLAG[flags]), position + rows.nbytes


def rounded_root(numerator: int, denominator: int, dtype: str) -> float:
    """Of a fraction that is not negative."""
    shift = max(0, _ROOT_BITS - (numerator.bit_length() - denominator.bit_length()) // 2)
    square, rest = divmod(numerator << 2 * shift, denominator)
    root = math.isqrt(square)
    # Half a unit stands for whatever lies below the last one.
    return rounded_once(2 * root + bool(rest or root * root != square), 2 << shift, dtype)


def rounded_once(numerator: int, denominator: int, dtype: str) -> float:
    if denominator == 0:
        return math.nan
    try:
        nearest = numerator / denominator  # Python rounds the quotient of two integers once.
    except OverflowError:
        return math.inf if numerator > 0 else -math.inf
    if dtype == "float64":
        return nearest
    error = Fraction(numerator, denominator) - Fraction(nearest)
    # An odd float64 is never a tie in a narrower type, so choosing it keeps the second rounding right.
    if error and np.float64(nearest).view(np.int64) % 2 == 0:
        nearest = math.nextafter(nearest, math.inf if error > 0 else -math.inf)
    with np.errstate(over="ignore"):
        return float(np.float64(nearest).astype(dtype))
