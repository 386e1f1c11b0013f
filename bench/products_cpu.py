"""Exact products on one CPU thread: products_cpu.py ROW... prints a line of JSON a case."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

# NumPy's BLAS reads this as it loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from records import Record

import samebits
from samebits import _core

ELEMENTS = 1 << 24


def race(*calls: Callable[[], object]) -> list[float]:
    """The least processor time of each, in milliseconds. They take turns."""

    def once(call: Callable[[], object]) -> float:
        start = time.thread_time()
        call()
        return 1e3 * (time.thread_time() - start)

    return [min(times) for times in zip(*([once(call) for call in calls] for _ in range(5)), strict=True)]


def agrees_with_limbs(ours: Callable[[], Any]) -> bool:
    """`partition` adds every product as an integer, with no floating point."""
    bits = ours().tobytes()
    _core.force_strategy("partition")
    try:
        return bool(ours().tobytes() == bits)
    finally:
        _core.force_strategy("automatic")


def whole_arrays() -> Iterator[Record]:
    for dtype in np.float32, np.float64:
        x, y = np.random.default_rng(1).standard_normal((2, ELEMENTS), dtype)
        for name, ours, peer, factor in (
            ("var", partial(samebits.var, x), partial(np.var, x), 0.5),
            ("dot", partial(samebits.dot, x, y), partial(np.dot, x, y), 2),
            ("norm", partial(samebits.norm, x), partial(np.linalg.norm, x), 2),
        ):
            own, numpy = race(ours, peer)
            yield Record(
                "P4",
                f"{name}, {x.dtype}",
                "",
                1,
                ELEMENTS,
                own,
                {"NumPy": numpy},
                agrees_with_limbs(ours),
                factor * numpy,
                f"{factor} x NumPy",
            )


def variance_by_key() -> Iterator[Record]:
    random = np.random.default_rng(2)
    for dtype in np.float32, np.float64:
        for width, bins in (1, 16), (1, 1000), (1, 100_000), (1, 500_000), (128, 3000):
            values = random.standard_normal((ELEMENTS // 4 // width, width), dtype)
            by_key = partial(samebits.scatter, values, random.integers(bins, size=len(values)), bins)
            ours = partial(by_key, reduce="var")
            own, mean = race(ours, partial(by_key, reduce="mean"))
            case = f"{values.dtype} x {width}, {bins} bins"
            correct = agrees_with_limbs(ours)
            yield Record(
                "P3-cpu",
                case,
                "uniform",
                bins,
                values.size,
                own,
                {"mean": mean},
                correct,
                2.5 * mean,
                "2.5 x our mean",
            )


def variance_accumulator() -> Iterator[Record]:
    """The whole of it is timed: making the accumulator, adding one batch, and rounding."""
    random = np.random.default_rng(3)
    sizes = (20_000_000, 2_000_000), (14_000_000, 1_400_000), (32_000_000, 3_200_000)
    for dtype, (length, bins) in product(("float32", "float64"), sizes):
        values, keys = random.standard_normal(length).astype(dtype), random.integers(bins, size=length)
        ours = partial(accumulated_variance, values, keys, bins)
        scatter = partial(samebits.scatter, values, keys, bins, reduce="var")
        own, one_call, plain = race(ours, scatter, partial(scatter, reduce="sum"))
        yield Record(
            "var-accumulator",
            f"{values.dtype}, {length} into {bins}",
            "uniform",
            bins,
            length,
            own,
            {"scatter's var": one_call, "scatter's sum": plain},
            ours().tobytes() == scatter().tobytes(),
            5 * min(one_call, plain),
            "5 x our faster scatter",
        )


def accumulated_variance(values: Any, keys: Any, bins: int) -> Any:
    totals = samebits.Accumulator(bins, dtype=values.dtype, reduce="var")
    totals.add(values, keys)
    return totals.result()


ROWS = {"P3-cpu": variance_by_key, "P4": whole_arrays, "var-accumulator": variance_accumulator}

if __name__ == "__main__":
    samebits.set_num_threads(1)
    for row in sys.argv[1:]:
        for measured in ROWS[row]():
            measured.print()
