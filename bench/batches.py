"""Time 64 batches into an Accumulator beside one scatter of them all, which they may exceed by half."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from records import Record

import samebits
from samebits import _devices
from samebits._typing import OnBadIndex

BATCHES = 64
BINS = 4096
BAR = 1.5
ROUNDS = 9


def make_data(device: str) -> tuple[Any, Any]:
    """Standard normal float32 and uniform int32 keys, one row for each batch."""
    if device == "cpu":
        random, shape = np.random.default_rng(0), (BATCHES, 2**20)
        return random.standard_normal(shape, np.float32), random.integers(0, BINS, shape, np.int32)
    import torch

    shape = (BATCHES, 2**24)
    return torch.randn(shape, device=device), torch.randint(BINS, shape, dtype=torch.int32, device=device)


def bits_of(result: Any) -> bytes:
    """Waits for a GPU."""
    return bytes((result.cpu().numpy() if hasattr(result, "cpu") else _devices.to_host(result)).tobytes())


def median_milliseconds(*runs: Callable[[], bytes]) -> list[float]:
    """The runs take turns, so that a change in the machine's speed falls on all alike."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(1 + ROUNDS):
        for run, taken in zip(runs, times, strict=True):
            start = time.perf_counter()
            run()
            taken.append(time.perf_counter() - start)
    return [1e3 * statistics.median(taken[1:]) for taken in times]


def measure(device: str, values: Any, index: Any, on_bad_index: OnBadIndex) -> Record:
    batches = list(zip(values, index, strict=True))

    def one_call() -> bytes:
        return bits_of(
            samebits.scatter(values.reshape(-1), index.reshape(-1), BINS, on_bad_index=on_bad_index)
        )

    def in_batches() -> bytes:
        totals = samebits.Accumulator(BINS, dtype=np.float32, device=device)
        for batch, keys in batches:
            totals.add(batch, keys, on_bad_index=on_bad_index)
        return bits_of(totals.result())

    whole, batched = median_milliseconds(one_call, in_batches)
    return Record(
        f"batches-{device}",
        f"on_bad_index={on_bad_index}",
        "uniform",
        BINS,
        BATCHES * values.shape[1],
        ours_ms=batched,
        peers_ms={"one call": whole},
        correct=one_call() == in_batches(),
        limit_ms=BAR * whole,
        bar=f"{BAR} x one call",
    )


if __name__ == "__main__":
    for row in sys.argv[1:]:
        where = row.removeprefix("batches-")
        data = make_data(where)
        measure(where, *data, "raise").print()
        measure(where, *data, "drop").print()
