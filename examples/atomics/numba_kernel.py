"""A scatter-add in Numba. One changed line makes it repeat for any order and launch shape."""

# mypy: allow-untyped-decorators, allow-untyped-defs

from functools import partial
from typing import Any

import numpy as np
from numba import cuda
from shuffled_runs import BINS, count_results

import samebits.numba


@cuda.jit
def racy(totals, keys, values):
    i = cuda.grid(1)
    if i < len(keys):
        cuda.atomic.add(totals, keys[i], values[i])


@cuda.jit
def repeatable(totals, keys, values):
    i = cuda.grid(1)
    if i < len(keys):
        samebits.numba.atomic_add(totals, keys[i], values[i])


def launch(kernel: Any, totals: Any, keys: Any, values: Any, threads: int) -> None:
    kernel[len(keys) // threads + 1, threads](totals, cuda.to_device(keys), cuda.to_device(values))


def into_floats(keys: Any, values: Any, threads: int) -> Any:
    totals = cuda.to_device(np.zeros(BINS, np.float32))
    launch(racy, totals, keys, values, threads)
    return totals.copy_to_host()


def into_cells(unit: float | None, keys: Any, values: Any, threads: int) -> Any:
    cells = samebits.Cells(BINS, dtype="float32", device="cuda", unit=unit)
    launch(repeatable, cells.raw, keys, values, threads)
    return cells.result().to_host()


if __name__ == "__main__":
    count_results("floats", into_floats)
    count_results("exact", partial(into_cells, None))
    count_results("fixed", partial(into_cells, 2**-32))
