"""What the Python examples share: they scatter the same values in several orders and launch shapes."""

from collections.abc import Callable
from typing import Any

import numpy as np

BINS = 100


def count_results(name: str, scatter: Callable[[Any, Any, int], Any]) -> None:
    """`scatter(keys, values, threads)` takes NumPy arrays, and returns the totals as one."""
    random = np.random.default_rng(0)
    keys = random.integers(BINS, size=1 << 18, dtype=np.int32)
    values = random.standard_normal(len(keys), dtype=np.float32)
    results = set()
    for threads in (32, 128, 1024):
        order = random.permutation(len(keys))
        totals = scatter(keys[order], values[order], threads)
        np.testing.assert_allclose(totals, np.bincount(keys, values), atol=0.01)
        results.add(totals.tobytes())
    print(f"{name}: {len(results)} distinct in 3 runs")
