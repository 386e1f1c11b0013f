"""Exact products on one thread."""

import os
from functools import partial
from itertools import product

# NumPy's BLAS reads this as it loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from bench.harness import cpu
from bench.harness.cases import Case, Cases
from bench.harness.records import within
from bench.harness.timing import Call, Calls

import samebits


def checked_in_limbs(name: str, ours: Call, peers: Calls, factor: float, keys: str = "") -> Case:
    """`partition` adds every product as an integer, with no floating point."""
    check = partial(cpu.agrees_with, ours, ["partition"])
    return Case(name, ours, peers, check, cpu.least_times, within(factor), keys)


def cpu_whole() -> Cases:
    """var, dot and norm of 2^24 floats, on one thread."""
    cpu.use_one_thread()
    for dtype in cpu.FLOATS:
        x, y = np.random.default_rng(1).standard_normal((2, cpu.LONG), dtype)
        for name, ours, peer, factor in (
            ("var", partial(samebits.var, x), partial(np.var, x), 0.5),
            ("dot", partial(samebits.dot, x, y), partial(np.dot, x, y), 2),
            ("norm", partial(samebits.norm, x), partial(np.linalg.norm, x), 2),
        ):
            yield checked_in_limbs(f"{name}, {x.dtype}", ours, {"NumPy": peer}, factor)


def cpu_variance_by_key() -> Cases:
    """Scalars in 16 to 500,000 bins and rows of 128, beside our mean, on one thread."""
    cpu.use_one_thread()
    random = np.random.default_rng(2)
    shapes = (1, 16), (1, 1000), (1, 100_000), (1, 500_000), (128, 3000)
    for dtype, (width, bins) in product(cpu.FLOATS, shapes):
        values = random.standard_normal((cpu.LONG // 4 // width, width), dtype)
        ours = partial(samebits.scatter, values, random.integers(bins, size=len(values)), bins, reduce="var")
        name = f"{values.dtype} x {width}, {bins} bins"
        yield checked_in_limbs(name, ours, {"mean": partial(ours, reduce="mean")}, 2.5, "uniform")
