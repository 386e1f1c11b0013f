"""Exact products on one thread. An Accumulator, whose totals are integers, checks each result."""

import os
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any

# NumPy's BLAS reads this as it loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from bench.harness import cpu
from bench.harness.arrays import Array
from bench.harness.cases import Case, Cases
from bench.harness.records import within
from bench.harness.timing import Calls

import samebits


def variances(values: Array, keys: Array | None = None, bins: int = 1) -> Any:
    totals = samebits.Accumulator((bins, *values.shape[1:]), dtype=values.dtype, reduce="var")
    totals.add(values, keys)
    return totals.result()


def products(x: Array, y: Array) -> Any:
    total = samebits.Accumulator(1, dtype=x.dtype, weight_dtype=y.dtype)
    total.add(x, weights=y)
    return total


def is_variance(found: Any, *inputs: Any) -> bool:
    return bool(found.tobytes() == variances(*inputs).tobytes())


def is_dot(found: Any, x: Array, y: Array) -> bool:
    return bool(found.tobytes() == products(x, y).result().tobytes())


def is_norm(found: Any, x: Array) -> bool:
    """The exact root must lie between the points halfway to the neighbouring floats."""
    neighbours = np.nextafter(found, np.array([0, np.inf], x.dtype))
    low, high = ((Fraction(float(found)) + Fraction(float(each))) / 2 for each in neighbours)
    return bool(low**2 <= products(x, x).exact().sums.fractions()[0] <= high**2)


def case_of(
    name: str, ours: Any, peers: dict[str, Any], check: Any, inputs: tuple[Any, ...], factor: float
) -> Case:
    """Every call takes the inputs, and the check takes our result before them."""
    calls: Calls = {label: partial(peer, *inputs) for label, peer in peers.items()}
    return Case(
        name,
        partial(ours, *inputs),
        calls,
        lambda: check(ours(*inputs), *inputs),
        cpu.least_times,
        within(factor),
    )


def cpu_whole() -> Cases:
    """var, dot and norm of 2^24 floats, on one thread."""
    cpu.use_one_thread()
    for dtype in cpu.FLOATS:
        x, y = np.random.default_rng(1).standard_normal((2, cpu.LONG), dtype)
        for name, peer, inputs, check, factor in (
            ("var", np.var, (x,), is_variance, 0.5),
            ("dot", np.dot, (x, y), is_dot, 2),
            ("norm", np.linalg.norm, (x,), is_norm, 2),
        ):
            yield case_of(
                f"{name}, {x.dtype}", getattr(samebits, name), {"NumPy": peer}, check, inputs, factor
            )


def cpu_variance_by_key() -> Cases:
    """Scalars in 16 to 500,000 bins and rows of 128, beside our mean, on one thread."""
    cpu.use_one_thread()
    random = np.random.default_rng(2)
    shapes = (1, 16), (1, 1000), (1, 100_000), (1, 500_000), (128, 3000)
    for dtype, (width, bins) in product(cpu.FLOATS, shapes):
        values = random.standard_normal((cpu.LONG // 4 // width, width), dtype)
        inputs = values, random.integers(bins, size=len(values)), bins
        ours, mean = partial(samebits.scatter, reduce="var"), partial(samebits.scatter, reduce="mean")
        yield case_of(
            f"{values.dtype} x {width}, {bins} bins", ours, {"mean": mean}, is_variance, inputs, 2.5
        )
