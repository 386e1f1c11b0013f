"""Reductions by key."""

from collections.abc import Sequence
from typing import Any

from samebits import _complex, _core, _times
from samebits._dtypes import UnsupportedTypeError
from samebits._typing import Array, DType, OnBadIndex, Reduction

# Each reduction's name, dtype, weights and ddof.
_Asked = list[tuple[Reduction, DType, Array | None, int]]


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
    weights: Array | None = None,
    ddof: int = 0,
) -> Array:
    """Combine the values that share an index.

    Args:
        values: Elements, or slices along `axis`. Complex ones have a sum and a mean.
        index: A bin for each slice (1-D), or for each element (the shape of `values`), or `Groups`.
        size: The number of bins. By default that of `out` or `Groups`, or the largest index + 1.
        reduce: sum, mean, var, std, norm, count, min, max, argmin, argmax, and, or, or xor.
        axis: The axis that the bins replace.
        gather: Slice i of the input is then slice `gather[i]` of `values`, which is never materialised.
        out: Receives the result, and is returned. An error leaves it unchanged.
        accumulate: Take the old value of `out` as one more element of each bin that an element names.
        fill: What an empty bin gets, in place of 0, NaN (mean, var, std), -1 (arg) or the identity.
        dtype: The type of the one rounding. It never casts `values`.
        skip_nan: Ignore NaN values.
        on_bad_index: For an index that is negative or too large, "raise" IndexError or "drop" it.
        weights: For sum and mean, a weight for each slice (1-D) or element of the input. Products are exact.
        ddof: Var and std divide by the count less this.

    >>> samebits.scatter([1e100, 5.0, 3.0, -1e100], [0, 2, 0, 0])
    array([3., 0., 5.])
    >>> samebits.scatter([[1, 2], [3, 4], [5, 0]], [1, 0, 1], reduce="max")
    array([[3, 4],
           [5, 2]])
    """
    try:
        return _core.scatter(
            values, index, size, reduce, axis, gather, out, accumulate, fill, dtype, skip_nan, on_bad_index,
            weights, ddof,
        )  # fmt: skip
    except UnsupportedTypeError as error:
        if reduce not in ("sum", "mean") or not _complex.is_cause(error, "values"):
            raise
    parts = _complex.parts_of(values)
    result = scatter(
        parts,
        _complex.for_both_parts(index, "index", parts),
        size,
        reduce=reduce,
        axis=_complex.axis_of(axis, parts),
        gather=gather,
        out=None if out is None else _complex.parts_of_out(out),
        accumulate=accumulate,
        fill=fill,
        dtype=_complex.type_of_parts(dtype),
        skip_nan=skip_nan,
        on_bad_index=on_bad_index,
        weights=_complex.for_both_parts(weights, "weights", parts),
        ddof=ddof,
    )
    return _complex.joined(result) if out is None else out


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


def group_by(
    keys: Array | tuple[Array, ...],
    values: Array | None = None,
    *,
    reduce: Reduction | Sequence[Reduction] = "sum",
    weights: Array | None = None,
    ddof: int = 0,
    dtype: DType = None,
    skip_nan: bool = False,
) -> tuple[Any, Any]:
    """Combine the values, or rows, that share a key, however sparse the keys are.

    Returns the sorted distinct keys and a result for each. Without `values`, it counts each key. Keys are
    integers, floats, dates or durations; -0 is 0, and NaN or NaT is one key, which comes last. A tuple of
    arrays is a compound key, and gives a tuple of keys. A list of reductions gives a tuple of results; `ddof`
    then applies to var and std among them, and `weights` and `dtype` to all but counts and positions. The
    options are those of `scatter`.

    >>> samebits.group_by([10**12, -7, 10**12], [1.0, 5.0, 2.0], reduce="mean")
    (array([           -7, 1000000000000]), array([5. , 1.5]))
    >>> samebits.group_by(([1, 1, 0], [0.5, 0.5, 2.0]), [1.0, 3.0, 7.0], reduce=["count", "std"])
    ((array([0, 1]), array([2. , 0.5])), (array([1, 2]), array([0., 1.])))
    """
    is_compound = isinstance(keys, tuple) and any(_complex.rank_of(column) > 0 for column in keys[:1])
    columns = [_times.as_keys(column) for column in (keys if is_compound else [keys])]
    if isinstance(reduce, list | tuple):
        reductions = _each_reduction(reduce, dtype, weights, ddof)
    else:
        name: Any = "count" if values is None and reduce == "sum" else reduce
        reductions = [(name, dtype, weights, ddof)]
    made = _group([numbers for numbers, _ in columns], values, reductions, skip_nan)
    distinct = tuple(_times.from_keys(each, kind) for each, (_, kind) in zip(made, columns, strict=False))
    results = tuple(made[len(columns) :])
    found = results if isinstance(reduce, list | tuple) else results[0]
    return distinct if is_compound else distinct[0], found


def _each_reduction(names: Sequence[Reduction], dtype: DType, weights: Array | None, ddof: int) -> _Asked:
    """An option that applies to none of the reductions goes to all, and is then refused."""
    if not names:
        raise ValueError("reduce is empty, but must name at least one reduction")
    measures = [name for name in names if name not in ("count", "argmin", "argmax")] or names
    spreads = [name for name in names if name in ("var", "std")] or names
    return [
        (
            name,
            dtype if name in measures else None,
            weights if name in measures else None,
            ddof if name in spreads else 0,
        )
        for name in names
    ]


def _group(keys: list[Array], values: Array | None, asked: _Asked, skip_nan: bool) -> list[Array]:
    try:
        return _core.group_by(keys, values, asked, skip_nan)
    except UnsupportedTypeError as error:
        if error.name == "keys":
            raise TypeError(
                f"keys has type {error.type_name}, but must hold real numbers or times; "
                "number them first, as numpy.unique(keys, return_inverse=True) does"
            ) from None
        if any(name not in ("sum", "mean") for name, *_ in asked) or not _complex.is_cause(error, "values"):
            raise
    parts = _complex.parts_of(values)
    of_parts = [
        (name, _complex.type_of_parts(dtype), _complex.for_both_parts(weights, "weights", parts), ddof)
        for name, dtype, weights, ddof in asked
    ]
    made = _core.group_by(keys, parts, of_parts, skip_nan)
    return [*made[: len(keys)], *map(_complex.joined, made[len(keys) :])]
