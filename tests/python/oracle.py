"""The contract, in Python's integers and fractions. It shares no code with the package."""

import functools
import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np

FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = [np.dtype(bool), *INTEGERS, *FLOATS]
BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
REDUCTIONS = ["sum", "mean", "count", "min", "max", "argmin", "argmax", *BITWISE]


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes(), f"{actual!r} != {expected!r}"


def round_once(exact, dtype):
    """The nearest float of `dtype`, ties to even, as the Python float of the same value."""
    if exact == 0:
        return 0.0
    info, size = ml_dtypes.finfo(dtype), abs(Fraction(exact))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > size
    step = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    rounded = round(size / step) * step
    nearest = math.inf if rounded > Fraction(float(info.max)) else float(rounded)
    return -nearest if exact < 0 else nearest


def result_type(reduce, dtype):
    if reduce in ("count", "argmin", "argmax"):
        return np.dtype(np.int64)
    if dtype in FLOATS or reduce not in ("sum", "mean"):
        return dtype
    return np.dtype(np.float64 if reduce == "mean" else np.uint64 if dtype.kind == "u" else np.int64)


def _extremes(dtype):
    if dtype in FLOATS:
        return -math.inf, math.inf
    return (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _total(numbers, divisor, out):
    special = [x for x in numbers if not math.isfinite(x)]
    if special or divisor == 0:
        return math.nan if divisor == 0 or math.isnan(sum(special)) else special[0]
    exact = sum(map(Fraction, numbers), Fraction(0)) / divisor
    if out in FLOATS:
        return round_once(exact, out)
    if not _extremes(out)[0] <= exact <= _extremes(out)[1]:
        raise OverflowError
    return int(exact)


def _winner(reduce, items):
    for position, x in items:
        if x != x:
            return position, math.nan
    choose = min if reduce.endswith("min") else max
    return choose(items, key=lambda item: (item[1], math.copysign(1, item[1])))


def reduce_bin(reduce, items, dtype, out, skip_nan=False):
    """`items` are (position, Python number) pairs, in order of position."""
    items = [(position, x) for position, x in items if x == x or not skip_nan]
    numbers = [x for _, x in items]
    if reduce == "count":
        return len(items)
    if reduce in ("sum", "mean"):
        return _total(numbers, len(items) if reduce == "mean" else 1, out)
    if reduce in BITWISE:
        identity = np.zeros((), dtype)
        return functools.reduce(BITWISE[reduce], numbers, (~identity if reduce == "and" else identity).item())
    if reduce.startswith("arg"):
        return _winner(reduce, items)[0] if items else -1
    return _winner(reduce, items)[1] if items else _extremes(dtype)[reduce == "min"]


def python_numbers(x):
    with np.errstate(invalid="ignore"):
        return (x.astype(np.float64) if x.dtype in FLOATS else x).astype(object)


def scatter(values, index, size, reduce="sum", axis=0, skip_nan=False, dtype=None):
    """Bad indices are dropped."""
    out = result_type(reduce, values.dtype) if dtype is None else np.dtype(dtype)
    lines = np.moveaxis(python_numbers(values), axis, -1)
    keys = np.broadcast_to(np.moveaxis(index, axis, -1) if index.ndim > 1 else index, lines.shape)
    result = np.empty((*lines.shape[:-1], size), out)
    for line in np.ndindex(lines.shape[:-1]):
        bins = [[] for _ in range(size)]
        for position, (key, x) in enumerate(zip(keys[line].tolist(), lines[line], strict=True)):
            if 0 <= key < size:
                bins[key].append((position, x))
        result[line] = np.array([reduce_bin(reduce, b, values.dtype, out, skip_nan) for b in bins], out)
    return np.moveaxis(result, -1, axis)


def reduce_axes(x, reduce, axes, skip_nan=False, dtype=None):
    reduced = sorted(axis % x.ndim for axis in axes)
    kept = [axis for axis in range(x.ndim) if axis not in reduced]
    length = math.prod(x.shape[axis] for axis in reduced)
    lines = x.transpose(reduced + kept).reshape(length, *(x.shape[axis] for axis in kept))
    return scatter(lines, np.zeros(length, int), 1, reduce, 0, skip_nan, dtype)[0]
