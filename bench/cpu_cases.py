"""The jobs that are timed, with their peers and their checks."""

import math
from importlib import import_module
from typing import Any

import numpy as np
import torch
from cpu_harness import CORES, Array, Call, Case, agrees_with_other_strategies, fractions, make_keys, normal

import samebits

ROW_WIDTH = 64


def _is_exact(ours: Call, nearly: Array) -> bool:
    """Whether two other strategies give the same bits, and a float64 sum in NumPy nearly the same."""
    return agrees_with_other_strategies(ours) and np.allclose(ours().ravel(), nearly.ravel(), 1e-6, 1e-9)


def total(dtype: type, count: int) -> Case:
    x = normal(count, dtype)
    tensor = torch.from_numpy(x)
    return Case(
        f"sum, {x.dtype}",
        "none",
        1,
        count,
        [x],
        lambda: samebits.sum(x),
        {"np.sum": lambda: np.sum(x)},
        lambda: samebits.sum(x) == dtype(math.fsum(x.data)),
        {"torch.sum": tensor.sum},
    )


def counts(dtype: type, bins: int, shape: str, count: int) -> Case:
    keys: Array = make_keys(shape, bins, count).astype(dtype, copy=False)
    tensor = torch.from_numpy(keys)
    return Case(
        f"count {keys.dtype}, {bins} bins",
        shape,
        bins,
        count,
        [keys],
        lambda: samebits.bincount(keys, minlength=bins),
        {"np.bincount": lambda: np.bincount(keys, minlength=bins)},
        lambda: np.array_equal(samebits.bincount(keys, minlength=bins), np.bincount(keys, minlength=bins)),
        {"torch.bincount": lambda: torch.bincount(tensor, minlength=bins)},
    )


def _add_at(values: Array, keys: Array, bins: int) -> Array:
    out = np.zeros((bins, *values.shape[1:]), values.dtype)
    np.add.at(out, keys, values)
    return out


def _index_add(values: Array, keys: Array, bins: int) -> Call:
    source, index = torch.from_numpy(values), torch.from_numpy(keys)
    return lambda: source.new_zeros((bins, *values.shape[1:])).index_add_(0, index, source)


def scatter(bins: int, shape: str, count: int) -> Case:
    keys, values = make_keys(shape, bins, count), normal(count)

    def ours() -> Any:
        return samebits.scatter(values, keys, bins)

    return Case(
        f"scatter-add float64, {bins} bins",
        shape,
        bins,
        count,
        [keys, values],
        ours,
        {
            "np.add.at": lambda: _add_at(values, keys, bins),
            "np.bincount": lambda: np.bincount(keys, values, bins),
        },
        lambda: _is_exact(ours, np.bincount(keys, values, bins)),
        {"torch index_add_": _index_add(values, keys, bins)},
    )


def rows(bins: int, shape: str, count: int) -> Case:
    length = -(-count // ROW_WIDTH)
    keys = make_keys(shape, bins, length)
    values = normal(length * ROW_WIDTH, np.float32).reshape(length, ROW_WIDTH)

    def ours() -> Any:
        return samebits.scatter(values, keys, bins)

    return Case(
        f"rows of {ROW_WIDTH} float32, {bins} bins",
        shape,
        bins,
        values.size,
        [keys, values],
        ours,
        {"np.add.at": lambda: _add_at(values, keys, bins)},
        lambda: _is_exact(ours, _index_add(values.astype(np.float64), keys, bins)().numpy()),
        {"torch index_add_": _index_add(values, keys, bins)},
    )


def _histogram_libraries(
    sample: list[Array], bins: tuple[int, ...], weights: Array | None
) -> dict[str, Call]:
    boost, fast = import_module("boost_histogram"), import_module("fast_histogram")

    def fill(threads: int | None) -> Any:
        axes = [boost.axis.Regular(count, 0, 1) for count in bins]
        storage = boost.storage.Int64() if weights is None else boost.storage.Double()
        return boost.Histogram(*axes, storage=storage).fill(*sample, weight=weights, threads=threads)

    def fill_fast() -> Any:
        if len(bins) == 1:
            return fast.histogram1d(sample[0], bins[0], (0, 1), weights)
        return fast.histogram2d(*sample, bins, [(0, 1), (0, 1)], weights)

    return {
        "fast-histogram": fill_fast,
        "boost-histogram": lambda: fill(None),
        "boost-histogram, threads": lambda: fill(CORES),
    }


def histogram(bins: tuple[int, ...], weighted: bool, shape: str, count: int, numpy_as_peer: bool) -> Case:
    """Float64 points that lie anywhere within the bins that their keys name."""
    keys = make_keys(shape, math.prod(bins), count)
    slots = [keys] if len(bins) == 1 else np.divmod(keys, bins[1])
    sample = [(slots[axis] + fractions(count, 3 + axis)) / size for axis, size in enumerate(bins)]
    weights = normal(count) if weighted else None

    def call(library: Any) -> Any:
        if len(bins) == 1:
            return library.histogram(sample[0], bins[0], (0, 1), weights=weights)[0]
        return library.histogram2d(*sample, bins, [(0, 1), (0, 1)], weights=weights)[0]

    def ours() -> Any:
        return call(samebits)

    def is_correct() -> bool:
        expected = np.bincount(keys, weights, math.prod(bins))
        return _is_exact(ours, expected) if weighted else np.array_equal(ours().ravel(), expected)

    return Case(
        f"histogram, {' x '.join(map(str, bins))} bins{', weighted' if weighted else ''}",
        shape,
        math.prod(bins),
        count,
        sample if weights is None else [*sample, weights],
        ours,
        {"NumPy": lambda: call(np)} if numpy_as_peer else _histogram_libraries(sample, bins, weights),
        is_correct,
    )
