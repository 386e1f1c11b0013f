"""How the CPU's long jobs behave with fewer and more elements, and with more cores."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from bench.bincount.cpu import counts
from bench.harness import cpu
from bench.harness.cases import SHAPES, Case, Cases
from bench.harness.records import Times, within
from bench.harness.timing import OURS, Calls
from bench.histogram.cpu import GRIDS, even_bins
from bench.scatter.cpu import rows, scalars
from bench.sum.cpu import whole_sum

import samebits


def every_job(shape: str = "uniform") -> Iterator[Callable[[int], Case]]:
    """Each makes its case for a number of elements."""
    yield from (partial(whole_sum, dtype) for dtype in cpu.FLOATS if shape == "uniform")
    yield partial(counts, np.uint8, 256, shape)
    yield from (partial(counts, np.int64, bins, shape) for bins in cpu.KEY_BINS)
    yield from (partial(scalars, bins, shape) for bins in cpu.KEY_BINS)
    yield from (partial(rows, bins, shape) for bins in cpu.KEY_BINS[:2])
    yield from (partial(even_bins, *grid, shape, numpy_as_peer=True) for grid in GRIDS)


def cpu_short() -> Cases:
    """Every job on 1,000 elements, beside NumPy."""
    return (cpu.faster_by(0.5, make(1000)) for shape in SHAPES for make in every_job(shape))


def cpu_lengths() -> Cases:
    """Every job on 10 x 2^24 elements, beside a tenth of them."""
    for make in every_job():
        peers: Calls = {"a tenth": make(cpu.LONG).ours}
        yield replace(make(10 * cpu.LONG), peers=peers, timer=cpu.median_times, bar=within(13))


def scaling_case(case: Case) -> Case:
    """On 16 cores, a job must reach 10 times one thread's speed, or else 70% of the read bandwidth."""
    speedup = max(1, cpu.CORES * 10 / 16)
    samebits.set_num_threads(1)
    alone = case.ours()

    def timer(calls: Calls) -> Times:
        one_thread = cpu.time_alone(calls[OURS])
        samebits.set_num_threads(cpu.CORES)
        return case.timer(calls) | {"one thread": one_thread}

    def bar(times: Times) -> tuple[float, str]:
        return max(within(1 / speedup, "one thread")(times), within(1 / 0.7, "read")(times))

    return replace(
        case, peers={}, timer=timer, bar=bar, is_correct=lambda: np.array_equal(case.ours(), alone)
    )


def cpu_cores() -> Cases:
    """Every job on 2^26 elements, on all cores beside one."""
    return (scaling_case(make(4 * cpu.LONG)) for make in every_job())
