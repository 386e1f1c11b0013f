"""Reductions of a whole array, or along some of its axes."""

from samebits import _complex, _core
from samebits._dtypes import UnsupportedTypeError
from samebits._typing import Array, Axis, DType


def sum(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return the exact sum of `x`, rounded once.

    `axis` is an axis or a tuple of them, by default all. Floats keep their type; integers give int64, or
    uint64 if unsigned, and raise OverflowError rather than wrap. `dtype` sets the type of the one rounding
    and never casts `x`. `skip_nan` ignores NaN. The parts of complex numbers are summed apart.

    >>> samebits.sum([0.1, 0.2, 0.3])
    np.float64(0.6)
    >>> samebits.sum(np.float32([[16777216, 1, 1], [1, 2, 3]]), axis=1).tolist()
    [16777218.0, 6.0]
    """
    try:
        return _core.reduce("sum", x, axis, dtype, keepdims, skip_nan)
    except UnsupportedTypeError as error:
        if not _complex.is_cause(error, "x"):
            raise
    return _complex.reduce("sum", x, axis, dtype, keepdims, skip_nan, None)


def mean(
    x: Array,
    axis: Axis = None,
    *,
    dtype: DType = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    weights: Array | None = None,
) -> Array:
    """Return the exact sum of `x` divided by its count, rounded once.

    Integers give float64, and no elements give NaN. With `weights`, which have the shape of `x` or of its
    reduced axes, it is the exact sum of products over that of the weights, and NaN if those total 0. The
    other options are those of `sum`.

    >>> samebits.mean([1.0, float("nan"), 2.0], skip_nan=True)
    np.float64(1.5)
    >>> samebits.mean([1.0, 2.0], weights=[3, 1])
    np.float64(1.25)
    """
    try:
        return _core.reduce_products("mean", x, axis, dtype, keepdims, skip_nan, weights, 0)
    except UnsupportedTypeError as error:
        if not _complex.is_cause(error, "x"):
            raise
    return _complex.reduce("mean", x, axis, dtype, keepdims, skip_nan, weights)


def var(
    x: Array,
    axis: Axis = None,
    *,
    ddof: int = 0,
    dtype: DType = None,
    keepdims: bool = False,
    skip_nan: bool = False,
) -> Array:
    """Return the exact sum of squared distances from the mean, over the count less `ddof`, rounded once.

    It is NaN if the count is at most `ddof`, or a value is not finite. Integers give float64. The other
    options are those of `sum`.

    >>> samebits.var([1e16, 1e16 + 2, 1e16 + 4], ddof=1)
    np.float64(4.0)
    """
    return _core.reduce_products("var", x, axis, dtype, keepdims, skip_nan, None, ddof)


def std(
    x: Array,
    axis: Axis = None,
    *,
    ddof: int = 0,
    dtype: DType = None,
    keepdims: bool = False,
    skip_nan: bool = False,
) -> Array:
    """Return the root of the exact variance, rounded once. The options are those of `var`.

    >>> samebits.std([-1e300, 1e300])
    np.float64(1e+300)
    """
    return _core.reduce_products("std", x, axis, dtype, keepdims, skip_nan, None, ddof)


def norm(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return the root of the exact sum of squares, rounded once.

    Integers give float64. The options are those of `sum`.

    >>> samebits.norm([3e-300, 4e-300])
    np.float64(5e-300)
    """
    return _core.reduce("norm", x, axis, dtype, keepdims, skip_nan)


def dot(a: Array, b: Array, *, axis: Axis = None, dtype: DType = None, keepdims: bool = False) -> Array:
    """Return the sum of the exact products of `a` and `b`, rounded once. It is never a matrix product.

    Both are 1-D, unless `axis` names the axes of `a` to sum along. `b` then has the shape of `a`, or of those
    axes. Floats give the wider of their types; integers give int64, or uint64 if neither is signed.

    >>> samebits.dot([1e200, 3.0, -1e200], [1e200, 2.0, 1e200])
    np.float64(6.0)
    >>> samebits.dot([[1, 2], [3, 4]], [10, 1], axis=1)
    array([12, 34])
    """
    return _core.dot(a, b, axis, dtype, keepdims)


def min(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return the least element of `x`. -0 is less than +0, and NaN wins unless `skip_nan` is set.

    No elements give +inf, or the type's largest integer. The options are those of `sum`.

    >>> samebits.min([0.0, -0.0])
    np.float64(-0.0)
    """
    return _core.reduce("min", x, axis, dtype, keepdims, skip_nan)


def max(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return the greatest element of `x`. +0 is greater than -0, and NaN wins unless `skip_nan` is set.

    No elements give -inf, or the type's least integer. The options are those of `sum`.

    >>> samebits.max([[1, 5], [7, 2]], axis=0)
    array([7, 5])
    """
    return _core.reduce("max", x, axis, dtype, keepdims, skip_nan)


def argmin(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return the lowest position of the element that `min` gives, or -1 if there is none.

    Positions count through the reduced axes in row-major order. The options are those of `sum`.

    >>> samebits.argmin([5, 2, 9, 2])
    np.int64(1)
    """
    return _core.reduce("argmin", x, axis, dtype, keepdims, skip_nan)


def argmax(
    x: Array, axis: Axis = None, *, dtype: DType = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    """Return the lowest position of the element that `max` gives, or -1 if there is none.

    Positions count through the reduced axes in row-major order. The options are those of `sum`.

    >>> samebits.argmax([5, 9, 9, 2])
    np.int64(1)
    """
    return _core.reduce("argmax", x, axis, dtype, keepdims, skip_nan)


def add_sum(a: Array, b: Array, *, out: Array | None = None) -> Array:
    """Return the exact sum of the rounded `a + b`, in one pass.

    `a` and `b` have one shape and type. `out` receives `a + b`, and may be exactly `a` or `b`.

    >>> a, b = np.array([1.0, 2.0]), np.array([10.0, 20.0])
    >>> samebits.add_sum(a, b, out=a), a
    (np.float64(33.0), array([11., 22.]))
    """
    return _core.add_sum(a, b, out)
