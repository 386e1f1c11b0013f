"""Accumulators on one thread."""

from functools import partial
from itertools import product
from typing import Literal

import numpy as np
from bench.harness import cpu
from bench.harness.arrays import LAYOUTS, Array, make_keys, make_values
from bench.harness.cases import Case, Cases
from bench.harness.records import within
from bench.harness.timing import Calls
from bench.scatter.cpu import scatter_into

import samebits

Reduction = Literal["sum", "var"]


def accumulated(values: Array, keys: Array, bins: int, reduce: Reduction) -> Array:
    totals = samebits.Accumulator((bins, *values.shape[1:]), dtype=values.dtype, reduce=reduce)
    totals.add(values, keys)
    return np.asarray(totals.result())


def is_one_scatter(values: Array, keys: Array, bins: int, reduce: Reduction) -> bool:
    expected = samebits.scatter(values, keys, bins, reduce=reduce)
    return bool(accumulated(values, keys, bins, reduce).tobytes() == expected.tobytes())


def everyday_batch(name: str, values: Array, keys: Array, bins: int, shape: str = "uniform") -> Case:
    out = np.zeros((bins, *values.shape[1:]), values.dtype)
    ours = partial(samebits.Accumulator(out.shape, dtype=values.dtype).add, values, keys)
    peers: Calls = {"np.add.at": partial(np.add.at, out, keys, values)}
    check = partial(is_one_scatter, values, keys, bins, "sum")
    return Case(name, ours, peers, check, cpu.least_times, None, shape, bins, values.size)


def cpu_small_batches() -> Cases:
    """A batch into an array or an Accumulator of 500 times its size, beside np.add.at, on one thread."""
    for bins, dtype in product(cpu.everyday_sizes(), (*cpu.FLOATS, np.float16, np.int32, np.int64)):
        keys = make_keys("uniform", bins, bins // 500)
        values = make_values("normal", dtype, len(keys))
        batch = f"{len(keys)} {values.dtype} into {bins} bins"
        for layout in "dense", "every other":
            out = LAYOUTS[layout](np.zeros(bins, dtype))
            yield cpu.at_most(10, scatter_into(f"{batch}, {layout} out", values, keys, out))
        yield cpu.at_most(10, everyday_batch(f"{batch}, Accumulator", values, keys, bins))


def cpu_variance() -> Cases:
    """Variances in millions of bins, from making the Accumulator to its result, on one thread."""
    cpu.use_one_thread()
    random = np.random.default_rng(3)
    for dtype, length in product(cpu.FLOATS, (20_000_000, 14_000_000, 32_000_000)):
        bins = length // 10
        values, keys = random.standard_normal(length).astype(dtype), random.integers(bins, size=length)
        scatter = partial(samebits.scatter, values, keys, bins)
        peers: Calls = {"scatter's var": partial(scatter, reduce="var"), "scatter's sum": scatter}
        ours, check = (partial(call, values, keys, bins, "var") for call in (accumulated, is_one_scatter))
        name = f"{values.dtype}, {length} into {bins}"
        yield Case(name, ours, peers, check, cpu.least_times, within(5), "uniform", bins, length)
