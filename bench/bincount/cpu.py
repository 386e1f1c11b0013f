"""Counts of keys on the CPU, beside NumPy's."""

from functools import partial

import numpy as np
import torch
from bench.harness import cpu
from bench.harness.arrays import Array, make_keys
from bench.harness.cases import Case, Cases

import samebits


def counts(dtype: type, bins: int, shape: str, count: int) -> Case:
    keys: Array = make_keys(shape, bins, count).astype(dtype, copy=False)
    ours, peer = (partial(library.bincount, keys, minlength=bins) for library in (samebits, np))
    by_torch = partial(torch.bincount, torch.from_numpy(keys), minlength=bins)
    name, timer = f"count {keys.dtype}, {bins} bins", cpu.with_reading([keys], {"torch.bincount": by_torch})
    return Case(
        name,
        ours,
        {"np.bincount": peer},
        lambda: np.array_equal(ours(), peer()),
        timer,
        None,
        shape,
        bins,
        count,
    )


def cpu_bytes() -> Cases:
    """2^24 bytes, on all cores."""
    return cpu.for_each_shape(partial(counts, np.uint8), [256], 8)


def cpu_int64() -> Cases:
    """2^24 int64 in 256 to 2^22 bins, on all cores."""
    return cpu.for_each_shape(partial(counts, np.int64), cpu.KEY_BINS, 3, 3, 1.3)
