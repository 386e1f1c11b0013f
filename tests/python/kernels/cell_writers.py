"""One scatter-add into Cells for each kind of kernel: write(cells, index, values, threads)."""

import ctypes
import functools
import math
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from backends import Backend

import samebits

CPP_TYPES = {
    "float16": "samebits::float16",
    "bfloat16": "samebits::bfloat16",
    "float32": "float",
    "float64": "double",
}
CPP_SOURCE = """
#include <samebits/exact.hpp>
#include <samebits/fixed.hpp>

using cell = CELL;

extern "C" {
#ifdef __CUDACC__
__global__ void add(cell* cells, const long long* index, const cell::value_type* values, long long count) {
  const long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) samebits::atomic_add(cells + index[i], values[i]);
}

__global__ void read_values(const cell* cells, cell::value_type* values) {
  values[blockIdx.x] = cells[blockIdx.x].value();
}
#else
void add(cell* cells, const long long* index, const cell::value_type* values, long long count) {
  for (long long i = 0; i < count; ++i) samebits::atomic_add(cells + index[i], values[i]);
}
#endif
}
"""


def cpp_source(cells):
    term = CPP_TYPES[cells.dtype.name]
    exponent = None if cells.unit is None else round(math.log2(cells.unit))
    return CPP_SOURCE.replace(
        "CELL", f"samebits::exact<{term}>" if exponent is None else f"samebits::fixed<{term}, {exponent}>"
    )


@functools.cache
def _host_library(source):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "cells.so"
        flags = ["-std=c++17", "-shared", "-fPIC", f"-I{samebits.get_include()}"]
        subprocess.run(["g++", *flags, "-x", "c++", "-", "-o", library], input=source, text=True, check=True)
        return ctypes.CDLL(str(library))


def by_cpp(cells, index, values, threads=1):
    arguments = cells.raw.address, index.ctypes.data, values.ctypes.data, len(index)
    _host_library(cpp_source(cells)).add(*map(ctypes.c_longlong, arguments))


def cupy_kernel(cells, name):
    cupy = pytest.importorskip("cupy")
    return cupy.RawKernel(cpp_source(cells), name, options=("-std=c++17", f"-I{samebits.get_include()}"))


def by_cupy(cells, index, values, threads):
    put = Backend("cupy", "cuda").put
    arguments = (
        pytest.importorskip("cupy").asarray(cells.raw),
        put(index),
        put(values.view(np.uint8)),
        len(index),
    )
    cupy_kernel(cells, "add")((len(index) // threads + 1,), (threads,), arguments)


@functools.cache
def numba_kernel(device):
    numba = pytest.importorskip("numba")
    from samebits.numba import atomic_add

    if device == "cpu":

        @numba.njit(nogil=True)
        def add_in_a_loop(cells, index, values):
            for i in range(len(values)):
                atomic_add(cells, index[i], values[i])

        return add_in_a_loop

    cuda = pytest.importorskip("numba.cuda")

    @cuda.jit(fastmath=True)
    def add_one_each(cells, index, values):
        i = cuda.grid(1)
        if i < len(values):
            atomic_add(cells, index[i], values[i])

    return add_one_each


def by_numba(cells, index, values, threads):
    kernel = numba_kernel(cells.device.partition(":")[0])
    # Numba has no 16-bit floats.
    with np.errstate(invalid="ignore"):
        values = values.astype(np.float64) if values.itemsize == 2 else values
    if cells.device == "cpu":
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda half: kernel(cells.raw, index[half::2], values[half::2]), range(2)))
    else:
        kernel[len(index) // threads + 1, threads](cells.raw, index, values)


def by_triton(cells, index, values, threads):
    pytest.importorskip("triton")
    from triton_kernels import add_block

    put = Backend("torch", cells.device.partition(":")[0]).put
    add_block[(len(index) // threads + 1,)](cells.raw, put(index), put(values), len(index), threads)
