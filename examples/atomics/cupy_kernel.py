"""A scatter-add as a CuPy RawKernel. With cells for totals, it repeats for any order and launch shape."""

from functools import partial
from typing import Any

import cupy
from shuffled_runs import BINS, count_results

import samebits

SOURCE = """
#include <samebits/exact.hpp>
#include <samebits/fixed.hpp>

extern "C" __global__ void scatter(TOTAL* totals, const int* keys, const float* values, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) samebits::atomic_add(totals + keys[i], values[i]);
}
"""


def launch(total_type: str, totals: Any, keys: Any, values: Any, threads: int) -> None:
    options = ("-std=c++17", f"-I{samebits.get_include()}")
    kernel = cupy.RawKernel(SOURCE.replace("TOTAL", total_type), "scatter", options)
    arguments = (totals, cupy.asarray(keys), cupy.asarray(values), cupy.int32(len(keys)))
    kernel((len(keys) // threads + 1,), (threads,), arguments)


def into_floats(keys: Any, values: Any, threads: int) -> Any:
    totals = cupy.zeros(BINS, cupy.float32)
    launch("float", totals, keys, values, threads)
    return totals.get()


def into_cells(total_type: str, unit: float | None, keys: Any, values: Any, threads: int) -> Any:
    cells = samebits.Cells(BINS, dtype="float32", device="cuda", unit=unit)
    launch(total_type, cupy.asarray(cells.raw), keys, values, threads)
    return cells.result().to_host()


if __name__ == "__main__":
    count_results("floats", into_floats)
    count_results("exact", partial(into_cells, "samebits::exact<float>", None))
    count_results("fixed", partial(into_cells, "samebits::fixed<float, -32>", 2**-32))
