"""Adds to 2^20 cells from Triton and Numba, each beside that compiler's own float atomics."""

# mypy: allow-untyped-decorators

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from bench.harness.cases import Case, Cases
from bench.harness.gpu import GPU, LONG, make_keys, normal
from bench.harness.records import Times, within
from bench.harness.timing import Call, Calls
from numba import cuda

import samebits
import samebits.numba
import samebits.triton

BINS = 1 << 20
THREADS = 256
# One after another, so that the host's time to launch is hidden.
LAUNCHES = 4


@triton.jit
def triton_floats(totals: "Any", keys: "Any", values: "Any", block: tl.constexpr) -> "None":
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.atomic_add(totals + tl.load(keys + i), tl.load(values + i), sem="relaxed")


@triton.jit
def triton_cells(cells: "Any", keys: "Any", values: "Any", block: tl.constexpr) -> "None":
    i = tl.program_id(0) * block + tl.arange(0, block)
    samebits.triton.atomic_add(cells, tl.load(keys + i), tl.load(values + i))


@cuda.jit
def numba_floats(totals: Any, keys: Any, values: Any) -> None:
    i = cuda.grid(1)
    cuda.atomic.add(totals, keys[i], values[i])


@cuda.jit
def numba_cells(cells: Any, keys: Any, values: Any) -> None:
    i = cuda.grid(1)
    samebits.numba.atomic_add(cells, keys[i], values[i])


def launch_triton(kernel: Any, *arguments: Any) -> Call:
    return partial(kernel[(LONG // THREADS,)], *arguments, THREADS, num_warps=THREADS // 32)


def launch_numba(kernel: Any, *arguments: Any) -> Call:
    # Otherwise Numba would wait for the GPU in every launch.
    ready = [cuda.as_cuda_array(x, sync=False) if isinstance(x, torch.Tensor) else x for x in arguments]
    return partial(kernel[LONG // THREADS, THREADS], *ready)


def from_zero(memory: torch.Tensor, launch: Call) -> None:
    for _ in range(LAUNCHES):
        memory.zero_()
        launch()


def time_of_one(calls: Calls) -> Times:
    return {name: time / LAUNCHES for name, time in GPU.singly(calls).items()}


def expected_totals(keys: torch.Tensor, values: torch.Tensor, unit: float | None) -> torch.Tensor:
    if unit is None:
        return samebits.scatter(values, keys, BINS)
    units = (values.double() / unit).round().long()
    return (units.new_zeros(BINS).index_add_(0, keys, units).double() * unit).float()


def both_compilers(unit: float | None, factor: float) -> Iterator[Case]:
    keys, values = make_keys(LONG, BINS, dtype=torch.int32), normal(LONG)
    floats = torch.empty(BINS, device="cuda")
    cells = samebits.Cells(BINS, dtype="float32", device="cuda", unit=unit)
    words = torch.as_tensor(cells.raw, device="cuda")

    def is_correct() -> bool:
        return bool(torch.equal(torch.from_dlpack(cells.result()), expected_totals(keys, values, unit)))

    for name, peer_name, launch, our_kernel, peer_kernel in (
        ("2^20 cells, Triton", "tl.atomic_add", launch_triton, triton_cells, triton_floats),
        ("2^20 cells, Numba", "cuda.atomic.add", launch_numba, numba_cells, numba_floats),
    ):
        ours = partial(from_zero, words, launch(our_kernel, cells.raw, keys, values))
        peers: Calls = {peer_name: partial(from_zero, floats, launch(peer_kernel, floats, keys, values))}
        yield Case(name, ours, peers, is_correct, time_of_one, within(factor), "uniform", BINS, LONG)


def exact_from_python() -> Cases:
    """2^26 adds to exact cells from Triton and Numba."""
    return both_compilers(None, 2.5)


def fixed_from_python() -> Cases:
    """2^26 adds to fixed cells from Triton and Numba."""
    return both_compilers(2.0**-32, 1.25)
