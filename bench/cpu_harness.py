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
import torch
from numpy.typing import NDArray
from records import Record

Array = NDArray[Any]
Call = Callable[[], Any]

SHAPES = ("uniform", "skewed", "equal", "sorted")
CORES = len(os.sched_getaffinity(0))
_BATCH_SECONDS = 1e-3
# On shared cores, the median of a few rounds is not steady.
_CASE_SECONDS = 3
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


def _seconds(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def milliseconds(calls: dict[str, Call]) -> dict[str, float]:
    """Each call's median after a warm-up. They take turns, so that a change of speed falls on all alike."""
    warm_up = {name: _seconds(call, 1) for name, call in calls.items()}
    for name, seconds in warm_up.items():
        if seconds < _BATCH_SECONDS:
            warm_up[name] = _seconds(calls[name], 10)
    repeats = {name: max(1, int(_BATCH_SECONDS / seconds)) for name, seconds in warm_up.items()}
    rounds = range(max(5, min(21, int(_CASE_SECONDS / sum(warm_up.values())))))
    times = [[_seconds(call, repeats[name]) for name, call in calls.items()] for _ in rounds]
    medians = map(statistics.median, zip(*times, strict=True))
    return {name: 1e3 * median for name, median in zip(calls, medians, strict=True)}


def read_milliseconds(inputs: Sequence[Array]) -> float:
    """The time to only read the inputs on all cores: the faster of NumPy's and PyTorch's simplest loops."""
    words = [array.reshape(-1).view(np.int64) for array in inputs]
    parts = [part for array in words for part in np.array_split(array, CORES)]
    tensors = [torch.from_numpy(array) for array in words]
    loops: list[Call] = [lambda: list(_READERS.map(np.max, parts)), lambda: [each.sum() for each in tensors]]
    return min(map(milliseconds_of, loops))


def milliseconds_of(call: Call) -> float:
    """For a call by itself. PyTorch's are timed so, because its threads spin on after it returns."""
    return milliseconds({"": call})[""]


def report(row: str, case: Case, ours: float, peers: dict[str, float], limit: float | None, bar: str) -> None:
    correct = bool(case.is_correct())
    Record(row, case.name, case.keys, case.bins, case.elements, ours, peers, correct, limit, bar).print()
