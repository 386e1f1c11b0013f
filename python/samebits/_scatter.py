"""Reductions by key."""

from samebits import _core
from samebits._typing import Array, DType, OnBadIndex, Reduction


class NegativeKeyError(IndexError, ValueError):
    """A bad index is an IndexError here, and code written for numpy.bincount expects a ValueError."""


def scatter(
    values: Array,
    index: Array,
    size: int | None = None,
    *,
    reduce: Reduction = "sum",
    axis: int = 0,
    gather: Array | None = None,
    out: Array | None = None,
    accumulate: bool = False,
    fill: float | None = None,
    dtype: DType = None,
    skip_nan: bool = False,
    on_bad_index: OnBadIndex = "raise",
) -> Array:
    """Combine the values that share an index.

    Args:
        values: Elements, or slices along `axis`.
        index: A bin for each slice (1-D), or for each element (the shape of `values`), or `Groups`.
        size: The number of bins. By default that of `out` or `Groups`, or the largest index + 1.
        reduce: sum, mean, count, min, max, argmin, argmax, and, or, or xor.
        axis: The axis that the bins replace.
        gather: Slice i of the input is then slice `gather[i]` of `values`, which is never materialised.
        out: Receives the result, and is returned. An error leaves it unchanged.
        accumulate: Take the old value of `out` as one more element of each bin that an element names.
        fill: What an empty bin gets, in place of 0 (sum, count), NaN (mean), -1 (arg) or the identity.
        dtype: The type of the one rounding. It never casts `values`.
        skip_nan: Ignore NaN values.
        on_bad_index: For an index that is negative or too large, "raise" IndexError or "drop" it.

    >>> samebits.scatter([1e100, 5.0, 3.0, -1e100], [0, 2, 0, 0])
    array([3., 0., 5.])
    >>> samebits.scatter([[1, 2], [3, 4], [5, 0]], [1, 0, 1], reduce="max")
    array([[3, 4],
           [5, 2]])
    """
    return _core.scatter(
        values, index, size, reduce, axis, gather, out, accumulate, fill, dtype, skip_nan, on_bad_index
    )


def bincount(x: Array, weights: Array | None = None, minlength: int = 0, *, dtype: DType = None) -> Array:
    """Count each non-negative integer in the 1-D `x`, or sum its `weights` exactly.

    Counts are int64, float weights give float64, and integer weights give int64 (uint64 if unsigned).
    `dtype` sets another type for the one rounding.

    >>> samebits.bincount([0, 2, 2], minlength=4)
    array([1, 0, 2, 0])
    >>> samebits.bincount([1, 1, 1], weights=[0.1, 0.2, 0.3]).tolist()
    [0.0, 0.6]
    """
    return _core.bincount(x, weights, minlength, dtype)


def group_by(keys: Array, values: Array | None = None, *, reduce: Reduction = "sum") -> tuple[Array, Array]:
    """Combine the values, or rows, that share an integer key, however sparse the keys are.

    Returns the sorted distinct keys and a result for each. Without `values`, it counts each key.

    >>> samebits.group_by([10**12, -7, 10**12], [1.0, 5.0, 2.0], reduce="mean")
    (array([           -7, 1000000000000]), array([5. , 1.5]))
    """
    return _core.group_by(keys, values, "count" if values is None and reduce == "sum" else reduce)
