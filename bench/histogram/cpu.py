"""Histograms on the CPU, beside those of NumPy, boost-histogram and fast-histogram."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np
from bench.harness import cpu
from bench.harness.arrays import LAYOUTS, Array, filled_in, make_array, make_keys, make_values
from bench.harness.cases import SHAPES, Case, Cases
from bench.harness.timing import Calls

import samebits

# The bins of each axis, and whether there are weights.
GRIDS = list(product([(100,), (10_000,), (100, 100)], (False, True)))
UNEVEN_EDGES: dict[str, Callable[[int], Array]] = {
    "sinh": lambda bins: np.sinh(np.linspace(-3, 5, bins + 1)),
    "geometric": lambda bins: np.geomspace(1e-6, 1e4, bins + 1),
    "random": lambda bins: np.r_[-np.inf, np.sort(make_values("normal", float, bins - 1)), np.inf],
}
UNEVEN_INPUTS = [
    ("normal", np.float32, "dense"),
    ("normal", np.float64, "dense"),
    ("30% fill values", np.float32, "dense"),
    ("Gaussian tails", np.float32, "reversed"),
    ("p-values", np.float32, "dense"),
    ("90% zeros", np.float32, "dense"),
    ("lognormal", np.int32, "every other"),
    ("whole numbers", np.int64, "dense"),
]


@lru_cache(2)
def _fractions(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).random(count)


def _libraries(sample: list[Array], bins: tuple[int, ...], weights: Array | None) -> Calls:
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
        "boost-histogram, threads": lambda: fill(cpu.CORES),
    }


def even_bins(bins: tuple[int, ...], weighted: bool, shape: str, count: int, numpy_as_peer: bool) -> Case:
    """Float64 points that lie anywhere within the bins that their keys name."""
    keys = make_keys(shape, math.prod(bins), count)
    slots = [keys] if len(bins) == 1 else np.divmod(keys, bins[1])
    sample = [(slots[axis] + _fractions(count, 3 + axis)) / size for axis, size in enumerate(bins)]
    weights = make_values("normal", np.float64, count) if weighted else None

    def call(library: Any) -> Any:
        if len(bins) == 1:
            return library.histogram(sample[0], bins[0], (0, 1), weights=weights)[0]
        return library.histogram2d(*sample, bins, [(0, 1), (0, 1)], weights=weights)[0]

    def is_correct() -> bool:
        expected = np.bincount(keys, weights, math.prod(bins))
        return cpu.is_exact(ours, expected) if weighted else np.array_equal(ours().ravel(), expected)

    name = f"histogram, {' x '.join(map(str, bins))} bins{', weighted' if weighted else ''}"
    ours = partial(call, samebits)
    peers: Calls = {"NumPy": partial(call, np)} if numpy_as_peer else _libraries(sample, bins, weights)
    timer = cpu.with_reading(sample if weights is None else [*sample, weights], {})
    return Case(name, ours, peers, is_correct, timer, None, shape, math.prod(bins), count)


def cpu_even() -> Cases:
    """2^24 points in even bins, on all cores, beside boost-histogram and fast-histogram."""
    for (bins, weighted), shape in product(GRIDS, SHAPES):
        yield cpu.faster_by(1.2 if weighted else 2, even_bins(bins, weighted, shape, cpu.LONG, False))


def everyday_histogram(name: str, x: Array, bins: Any, limits: Any, weights: Array | None = None) -> Case:
    def call(library: Any) -> Any:
        return library.histogram(x, bins, limits, weights=weights)[0]

    def nearly() -> Array:
        edges = np.histogram_bin_edges(x, bins, limits).astype(np.float64)
        inside = (x >= edges[0]) & (x <= edges[-1])
        slots = np.minimum(np.searchsorted(edges, x[inside], "right"), len(edges) - 1) - 1
        return np.bincount(slots, None if weights is None else weights[inside], len(edges) - 1)

    return cpu.everyday_case(name, x, partial(call, samebits), {"np.histogram": partial(call, np)}, nearly)


def cpu_views() -> Cases:
    """Transposed and cropped arrays beside dense ones, on one thread."""
    shapes = [(-1, -1), (-1, 20, 30)]
    for count, dtype, shape, weighted in product(cpu.everyday_sizes(), cpu.FLOATS, shapes, (False, True)):
        x = make_array("normal", dtype, filled_in(shape, count))
        dense = everyday_histogram("", x, 100, (-4, 4), x if weighted else None).ours
        for layout in "transposed", "cropped":
            view = LAYOUTS[layout](x)
            name = f"{x.dtype}, {layout} {x.shape}{', weighted' if weighted else ''}"
            case = everyday_histogram(name, view, 100, (-4, 4), view if weighted else None)
            yield cpu.at_most(1.5, case, {"dense": dense})


def cpu_uneven() -> Cases:
    """9 to 20,000 uneven bins, on one thread."""
    for count, (kind, dtype, layout) in product(cpu.everyday_sizes(), UNEVEN_INPUTS):
        x = make_array(kind, dtype, (count,), layout)
        for spacing, bins in product(UNEVEN_EDGES, (9, 1300, 20_000)):
            name = f"{kind} {x.dtype}, {layout} {x.shape}, {bins} {spacing} bins"
            yield cpu.at_most(1.25, everyday_histogram(name, x, UNEVEN_EDGES[spacing](bins), None))
