"""The contract for products, in Python's integers. It shares no code with the package."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracle import FLOATS, assert_same_bits, python_numbers, round_once

# Every finite number is a whole multiple of 2^-BITS.
BITS = 1074


def _units(x):
    numerator, denominator = x.as_integer_ratio()
    return numerator << (BITS + 1 - denominator.bit_length())


def root_once(exact, out):
    scale = 1 << 1200
    root = math.isqrt(exact.numerator * scale * scale // exact.denominator)
    is_exact = Fraction(root, scale) ** 2 == exact
    return round_once(Fraction(root, scale) if is_exact else Fraction(2 * root + 1, 2 * scale), out)


def _sign(x):
    return x if x == 0 or not math.isfinite(x) else math.copysign(1, x)


def finish(reduce, values, weights, out, ddof=0):
    """`weights` is None for var, std and norm."""
    pairs = list(zip(values, values if weights is None else weights, strict=True))
    special = sum(_sign(x) * _sign(w) for x, w in pairs if not (math.isfinite(x) and math.isfinite(w)))
    if reduce in ("var", "std"):
        count = len(values)
        if special or count <= ddof:
            return math.nan
        units = list(map(_units, values))
        total = sum(units)
        exact = Fraction(sum((count * x - total) ** 2 for x in units), count**2 * (count - ddof) << 2 * BITS)
        return round_once(exact, out) if reduce == "var" else root_once(exact, out)
    divisor = 1
    if reduce == "mean":
        divisor = Fraction(sum(map(_units, weights)), 1 << BITS) if all(map(math.isfinite, weights)) else 0
    if divisor == 0 or math.isnan(special):
        return math.nan
    if special:
        return special if divisor > 0 else -special
    exact = Fraction(sum(_units(x) * _units(w) for x, w in pairs), 1 << 2 * BITS) / divisor
    if out in FLOATS:
        return root_once(exact, out) if reduce == "norm" else round_once(exact, out)
    if not np.iinfo(out).min <= exact <= np.iinfo(out).max:
        raise OverflowError
    return int(exact)


def result_type(reduce, *types):
    floats = {each for each in types if each in FLOATS}
    if len(floats) == 2 and all(each.itemsize == 2 for each in floats):
        return np.dtype(np.float32)
    if floats:
        return max(floats, key=lambda each: each.itemsize)
    kinds = {each.kind for each in types}
    return np.dtype(
        np.float64 if reduce != "sum" else np.uint64 if "u" in kinds and "i" not in kinds else np.int64
    )


def scatter(values, index, size, reduce, weights=None, axis=0, ddof=0, skip_nan=False, dtype=None, old=None):
    """Bad indices are dropped. `old` is what the result accumulates into."""
    types = [values.dtype] if weights is None else [values.dtype, weights.dtype]
    out = result_type(reduce, *types) if dtype is None else np.dtype(dtype)
    lines = np.moveaxis(python_numbers(values), axis, -1)

    def spread(x):
        return np.broadcast_to(np.moveaxis(x, axis, -1) if x.ndim > 1 else x, lines.shape)

    keys, factors = spread(index), lines if weights is None else spread(python_numbers(weights))
    result = np.empty((*lines.shape[:-1], size), out)
    for line in np.ndindex(lines.shape[:-1]):
        bins = [([], []) for _ in range(size)]
        for key, x, w in zip(keys[line].tolist(), lines[line], factors[line], strict=True):
            if 0 <= key < size and (x == x or not skip_nan):
                bins[key][0].append(x)
                bins[key][1].append(w)
        for key, (xs, ws) in enumerate(bins):
            if old is not None:
                before = np.moveaxis(old, axis, -1)[line][key : key + 1]
                if not xs:
                    result[line][key : key + 1] = before
                    continue
                if before[0] == before[0] or not skip_nan:
                    xs, ws = [*xs, python_numbers(before)[0]], [*ws, 1]
            result[line][key] = finish(reduce, xs, None if weights is None else ws, out, ddof)
    return np.moveaxis(result, -1, axis)


def reduce_axes(x, reduce, axes, weights=None, **options):
    reduced = sorted(axis % x.ndim for axis in axes)
    kept = [axis for axis in range(x.ndim) if axis not in reduced]
    length = math.prod(x.shape[axis] for axis in reduced)

    def as_lines(array):
        return array.transpose(reduced + kept).reshape(length, *(x.shape[axis] for axis in kept))

    weights = None if weights is None else as_lines(weights)
    return scatter(as_lines(x), np.zeros(length, int), 1, reduce, weights, **options)[0]


def check(call, expect):
    try:
        expected = expect()
    except OverflowError:
        with pytest.raises(OverflowError):
            call()
    else:
        assert_same_bits(call(), expected)
