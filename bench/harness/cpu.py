"""Timers and checks for the CPU. Long inputs are timed on all cores, and everyday ones on one thread."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import samebits
from bench.harness.arrays import Array
from bench.harness.cases import SHAPES, Case
from bench.harness.records import Times, within
from bench.harness.timing import THREAD, WALL, Call, Calls, Timer
from samebits import _core

CORES = len(os.sched_getaffinity(0))
LONG = 2**24
KEY_BINS = (256, 2**16, 2**22)
FLOATS: tuple[Any, ...] = (np.float32, np.float64)

# On shared cores, the median of a few rounds is not steady.
median_times: Timer = partial(WALL.in_turns_for, 3)
least_times: Timer = partial(THREAD.in_turns_for, 0.3, pick=min)

samebits.set_num_threads(CORES)


def time_alone(call: Call) -> float:
    """PyTorch's calls are timed so, because its threads spin on after it returns."""
    return median_times({"": call})[""]


def time_to_read(inputs: Sequence[Array]) -> float:
    """On all cores: the faster of NumPy's and PyTorch's simplest loops."""
    import torch

    words = [array.reshape(-1).view(np.int64) for array in inputs]
    parts = [part for array in words for part in np.array_split(array, CORES)]
    tensors = [torch.from_numpy(array) for array in words]
    with ThreadPoolExecutor(CORES) as readers:
        by_numpy = time_alone(lambda: list(readers.map(np.max, parts)))
    return min(by_numpy, time_alone(lambda: [each.sum() for each in tensors]))


def with_reading(inputs: Sequence[Array], others: Calls) -> Timer:
    """For a long input on all cores, this timer adds a bare read, and other peers that no bar counts."""

    def timer(calls: Calls) -> Times:
        times = median_times(calls)
        if samebits.get_num_threads() < CORES or max(each.size for each in inputs) < LONG:
            return times
        return (
            times | {name: time_alone(call) for name, call in others.items()} | {"read": time_to_read(inputs)}
        )

    return timer


def faster_by(factor: float, case: Case) -> Case:
    """We must be `factor` times as fast as the fastest peer, but need not beat 1.05 times a bare read."""

    def bar(times: Times) -> tuple[float, str]:
        return max(within(1 / factor, *case.peers)(times), (1.05 * times.get("read", 0), "1.05 x read"))

    return replace(case, bar=bar)


def for_each_shape(
    make: Callable[[int, str, int], Case], bins: Sequence[int], *factors: float
) -> Iterator[Case]:
    """Long inputs. Each number of bins has its own factor for `faster_by`."""
    for count, factor in zip(bins, factors, strict=True):
        yield from (faster_by(factor, make(count, shape, LONG)) for shape in SHAPES)


def use_one_thread() -> None:
    samebits.set_num_threads(1)
    # NumPy warns of the NaN and infinities that these inputs hold on purpose.
    np.seterr(all="ignore")
    warnings.simplefilter("ignore", RuntimeWarning)


def everyday_sizes() -> tuple[int, ...]:
    """The numbers of elements of everyday jobs, which then run on one thread."""
    use_one_thread()
    return 10**4, 10**5, 10**6, 10**7


def at_most(factor: float, case: Case, peers: Calls | None = None) -> Case:
    """An everyday job may take `factor` times its fastest peer's time, and 5 microseconds for the call."""
    return replace(case, peers=peers or case.peers, bar=within(factor, plus_us=5))


def agrees_with(ours: Call, strategies: Sequence[str] = ("private_bins", "partition")) -> bool:
    bits = ours().tobytes()
    try:
        for strategy in strategies:
            _core.force_strategy(strategy)
            if ours().tobytes() != bits:
                return False
    finally:
        _core.force_strategy("automatic")
    return True


def is_exact(ours: Call, nearly: Array) -> bool:
    """Whether two other strategies give the same bits, and a float64 sum in NumPy nearly the same."""
    return agrees_with(ours) and np.allclose(ours().ravel(), nearly.ravel(), 1e-6, 1e-9)


def is_close(ours: Array, nearly: Array) -> bool:
    """To a float64 result of NumPy's, whose own error grows with the largest total."""
    if ours.dtype.kind != "f":
        return np.array_equal(ours, nearly)
    slack = 1e-9 * np.max(np.abs(nearly), initial=1, where=np.isfinite(nearly))
    rounded = np.asarray(nearly).astype(ours.dtype)
    return np.allclose(ours, rounded, 4 * np.finfo(ours.dtype).eps, slack, equal_nan=True)


def everyday_case(name: str, x: Array, ours: Call, peers: Calls, nearly: Call, keys: str = "") -> Case:
    def is_correct() -> bool:
        return agrees_with(ours) and is_close(ours(), nearly())

    return Case(name, ours, peers, is_correct, least_times, keys=keys, elements=x.size)


def widened(x: Array) -> Array:
    return x.astype(np.float64) if x.dtype.kind == "f" else x
