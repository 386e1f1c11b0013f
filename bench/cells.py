"""Time adds to 2^20 cells from Triton and Numba, each beside that compiler's own float atomics."""

# mypy: allow-untyped-decorators

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from numba import cuda
from records import Record
from torch_tools import make_keys, milliseconds

import samebits
import samebits.numba
import samebits.triton

ELEMENTS = 1 << 26
BINS = 1 << 20
THREADS = 256
UNIT = 2.0**-32
# The unit, and the multiple of the peer's time that the bar allows.
ROWS = {"K1": (UNIT, 1.25), "K2": (None, 2.5)}
# In a row, so that the host's time to launch is hidden.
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


def launch_triton(kernel: Any, *arguments: Any) -> Callable[[], None]:
    return partial(kernel[(ELEMENTS // THREADS,)], *arguments, THREADS, num_warps=THREADS // 32)


def launch_numba(kernel: Any, *arguments: Any) -> Callable[[], None]:
    # Otherwise Numba would wait for the GPU in every launch.
    ready = [cuda.as_cuda_array(x, sync=False) if isinstance(x, torch.Tensor) else x for x in arguments]
    return partial(kernel[ELEMENTS // THREADS, THREADS], *ready)


def time_from_zero(memory: torch.Tensor, launch: Callable[[], None]) -> float:
    def run() -> None:
        for _ in range(LAUNCHES):
            memory.zero_()
            launch()

    return milliseconds(run) / LAUNCHES


def expected_totals(keys: torch.Tensor, values: torch.Tensor, unit: float | None) -> torch.Tensor:
    if unit is None:
        return samebits.scatter(values, keys, BINS)
    units = (values.double() / unit).round().long()
    return (units.new_zeros(BINS).index_add_(0, keys, units).double() * unit).float()


def main() -> None:
    keys = make_keys(ELEMENTS, BINS, "uniform", torch.int32)
    values = torch.randn(ELEMENTS, device="cuda")
    floats = torch.empty(BINS, device="cuda")
    for row in sys.argv[1:] or ROWS:
        unit, bar = ROWS[row]
        cells = samebits.Cells(BINS, dtype="float32", device="cuda", unit=unit)
        words = torch.as_tensor(cells.raw, device="cuda")
        for name, peer_name, launch, ours, peer in (
            ("Triton", "tl.atomic_add", launch_triton, triton_cells, triton_floats),
            ("Numba", "cuda.atomic.add", launch_numba, numba_cells, numba_floats),
        ):
            peer_ms = time_from_zero(floats, launch(peer, floats, keys, values))
            Record(
                row,
                f"2^20 cells, {name}",
                "uniform",
                BINS,
                ELEMENTS,
                ours_ms=time_from_zero(words, launch(ours, cells.raw, keys, values)),
                peers_ms={peer_name: peer_ms},
                correct=torch.equal(torch.from_dlpack(cells.result()), expected_totals(keys, values, unit)),
                limit_ms=bar * peer_ms,
                bar=f"{bar} x the time of {peer_name}",
            ).print()


if __name__ == "__main__":
    main()
