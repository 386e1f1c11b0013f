"""Inputs, timing and output for the CPU benchmark."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from records import Record

from samebits import _core

Array = NDArray[Any]
Call = Callable[[], Any]

SHAPES = ("uniform", "skewed", "equal", "sorted")
CORES = len(os.sched_getaffinity(0))
_BATCH_SECONDS = 1e-3
# On shared cores, the median of a few rounds is not steady.
_CASE_SECONDS = 3
_ONE_THREAD_SECONDS = 0.3
_READERS = ThreadPoolExecutor(CORES)


@dataclass
class Case:
    name: str
    keys: str
    bins: int
    elements: int
    inputs: Sequence[Array]
    ours: Call
    # The bar is a ratio to the fastest of these.
    peers: dict[str, Call]
    is_correct: Callable[[], bool]
    # Timed as well, but not part of the bar.
    others: dict[str, Call] = field(default_factory=dict)


@lru_cache(2)
def normal(count: int, dtype: type = np.float64) -> Array:
    return np.random.default_rng(1).standard_normal(count).astype(dtype, copy=False)


@lru_cache(2)
def fractions(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).random(count)


@lru_cache(3)
def make_keys(shape: str, bins: int, count: int) -> Array:
    random = np.random.default_rng(2)
    if shape == "equal":
        return np.full(count, bins // 3)
    if shape == "uniform":
        return random.integers(bins, size=count)
    if shape == "sorted":
        return np.repeat(np.arange(bins), random.multinomial(count, np.full(bins, 1 / bins)))
    zipf = 1 / np.arange(1, bins + 1)
    keys = np.repeat(random.permutation(bins), random.multinomial(count, zipf / zipf.sum()))
    random.shuffle(keys)
    return keys


def _rounds(calls: dict[str, Call], clock: Callable[[], float], budget: float) -> dict[str, list[float]]:
    """Milliseconds after a warm-up. The calls take turns, so that a change of speed falls on all alike."""

    def seconds_of(name: str, repeats: int) -> float:
        call, start = calls[name], clock()
        for _ in range(repeats):
            call()
        return (clock() - start) / repeats

    warm_up = {name: seconds_of(name, 1) for name in calls}
    for name, seconds in warm_up.items():
        if seconds < _BATCH_SECONDS:
            warm_up[name] = seconds_of(name, 10)
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(max(5, min(21, int(budget / sum(warm_up.values()))))):
        for name, seconds in warm_up.items():
            times[name].append(1e3 * seconds_of(name, max(1, int(_BATCH_SECONDS / seconds))))
    return times


def milliseconds(calls: dict[str, Call]) -> dict[str, float]:
    """Each call's median."""
    rounds = _rounds(calls, time.perf_counter, _CASE_SECONDS)
    return {name: statistics.median(times) for name, times in rounds.items()}


def least_milliseconds(calls: dict[str, Call]) -> dict[str, float]:
    """For calls on one thread: the least of its processor time, which other programs affect least."""
    return {name: min(times) for name, times in _rounds(calls, time.thread_time, _ONE_THREAD_SECONDS).items()}


def read_milliseconds(inputs: Sequence[Array]) -> float:
    """The time to only read the inputs on all cores: the faster of NumPy's and PyTorch's simplest loops."""
    import torch

    words = [array.reshape(-1).view(np.int64) for array in inputs]
    parts = [part for array in words for part in np.array_split(array, CORES)]
    tensors = [torch.from_numpy(array) for array in words]
    loops: list[Call] = [lambda: list(_READERS.map(np.max, parts)), lambda: [each.sum() for each in tensors]]
    return min(map(milliseconds_of, loops))


def milliseconds_of(call: Call) -> float:
    """For a call by itself. PyTorch's are timed so, because its threads spin on after it returns."""
    return milliseconds({"": call})[""]


def agrees_with_other_strategies(ours: Call) -> bool:
    bits = ours().tobytes()
    try:
        for strategy in "private_bins", "partition":
            _core.force_strategy(strategy)
            if ours().tobytes() != bits:
                return False
    finally:
        _core.force_strategy("automatic")
    return True


def report(row: str, case: Case, ours: float, peers: dict[str, float], limit: float | None, bar: str) -> None:
    correct = bool(case.is_correct())
    Record(row, case.name, case.keys, case.bins, case.elements, ours, peers, correct, limit, bar).print()
