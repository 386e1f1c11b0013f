"""64 batches of float32 into an Accumulator, beside one scatter of them all."""

from functools import partial
from typing import Any

import numpy as np
from bench.harness.cases import Case, Cases
from bench.harness.records import within
from bench.harness.timing import WALL

import samebits
from samebits import _devices
from samebits._typing import OnBadIndex

BATCHES = 64
BINS = 4096
POLICIES: tuple[OnBadIndex, ...] = ("raise", "drop")


def bits_of(result: Any) -> bytes:
    """Waits for a GPU."""
    return bytes((result.cpu().numpy() if hasattr(result, "cpu") else _devices.to_host(result)).tobytes())


def batches_case(device: str, values: Any, index: Any, policy: OnBadIndex) -> Case:
    """The arrays have a row for each batch."""
    pairs = list(zip(values, index, strict=True))

    def peer() -> bytes:
        return bits_of(samebits.scatter(values.reshape(-1), index.reshape(-1), BINS, on_bad_index=policy))

    def ours() -> bytes:
        totals = samebits.Accumulator(BINS, dtype=np.float32, device=device)
        for batch, keys in pairs:
            totals.add(batch, keys, on_bad_index=policy)
        return bits_of(totals.result())

    name, timer = f"on_bad_index={policy}", partial(WALL.in_turns, rounds=9)
    return Case(name, ours, {"one call": peer}, lambda: ours() == peer(), timer, within(1.5), "uniform", BINS)


def batches() -> Cases:
    """64 batches of 2^24 float32, beside one scatter of them all."""
    import torch
    from bench.harness.gpu import make_keys, normal

    values, index = normal(BATCHES, 2**24), make_keys(BATCHES * 2**24, BINS, dtype=torch.int32)
    return (batches_case("cuda", values, index.view_as(values), policy) for policy in POLICIES)


def cpu_batches() -> Cases:
    """64 batches of 2^20 float32, beside one scatter of them all, on all cores."""
    random, shape = np.random.default_rng(0), (BATCHES, 2**20)
    values, index = random.standard_normal(shape, np.float32), random.integers(0, BINS, shape, np.int32)
    return (batches_case("cpu", values, index, policy) for policy in POLICIES)
