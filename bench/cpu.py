"""Time the CPU back end beside its peers, and print one JSON object for each case.

Usage: python bench/cpu.py [ROW...], where a row is C1 to C7, linear or scaling. Without any, all are run.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import cpu_cases as cases
import numpy as np
from cpu_harness import CORES, SHAPES, Case, milliseconds, milliseconds_of, read_milliseconds, report

import samebits

LARGE = 2**24
SMALL = 1000
KEY_BINS = (256, 2**16, 2**22)
HISTOGRAMS = [(bins, weighted) for bins in [(100,), (10_000,), (100, 100)] for weighted in (False, True)]


def compare(row: str, case: Case, factor: float) -> None:
    """We must be `factor` times as fast as the fastest peer, but need not beat 1.05 times a bare read."""
    peers = milliseconds({"ours": case.ours, **case.peers})
    ours = peers.pop("ours")
    best = min(peers, key=peers.__getitem__)
    limit = peers[best] / factor
    if samebits.get_num_threads() == CORES and case.elements >= LARGE:
        peers |= {name: milliseconds_of(call) for name, call in case.others.items()}
        peers["read"] = read_milliseconds(case.inputs)
        limit = max(limit, 1.05 * peers["read"])
    report(row, case, ours, peers, limit, f"{factor:g} x as fast as {best}")


def sums() -> None:
    for dtype in np.float32, np.float64:
        case = cases.total(dtype, LARGE)
        compare("C1", case, 1.5)
        case.name += ", one thread"
        samebits.set_num_threads(1)
        compare("C1", case, 1)
        samebits.set_num_threads(CORES)


def keyed(row: str, make: Callable[[int, str, int], Case], factors: dict[int, float]) -> None:
    for bins, factor in factors.items():
        for shape in SHAPES:
            compare(row, make(bins, shape, LARGE), factor)


def histograms() -> None:
    for bins, weighted in HISTOGRAMS:
        for shape in SHAPES:
            compare("C6", cases.histogram(bins, weighted, shape, LARGE, False), 1.2 if weighted else 2)


def every_job(shape: str = "uniform") -> Iterator[Callable[[int], Case]]:
    """Each makes its case for a number of elements."""
    yield from (partial(cases.total, dtype) for dtype in (np.float32, np.float64))
    yield partial(cases.counts, np.uint8, 256, shape)
    yield from (partial(cases.counts, np.int64, bins, shape) for bins in KEY_BINS)
    yield from (partial(cases.scatter, bins, shape) for bins in KEY_BINS)
    yield from (partial(cases.rows, bins, shape) for bins in KEY_BINS[:2])
    yield from (partial(cases.histogram, *kind, shape, numpy_as_peer=True) for kind in HISTOGRAMS)


def small_calls() -> None:
    for shape in SHAPES:
        for make in every_job(shape):
            case = make(SMALL)
            if case.keys != "none" or shape == SHAPES[0]:
                compare("C7", case, 0.5)


def linear_growth() -> None:
    for make in every_job():
        case = make(10 * LARGE)
        ours, tenth = milliseconds({"ours": case.ours, "a tenth": make(LARGE).ours}).values()
        bar = "at most 1.3 x the time per element of a tenth of the input"
        report("linear", case, ours, {"a tenth": tenth}, 13 * tenth, bar)


def scaling() -> None:
    """On 16 cores, a job must reach 10 times one thread's speed, or else 70% of the read bandwidth."""
    speedup = max(1, CORES * 10 / 16)
    for make in every_job():
        case = make(4 * LARGE)
        samebits.set_num_threads(1)
        peers = {"one thread": milliseconds_of(case.ours)}
        alone = case.ours()
        samebits.set_num_threads(CORES)
        ours = milliseconds_of(case.ours)
        case.is_correct = partial(np.array_equal, case.ours(), alone)
        peers["read"] = read_milliseconds(case.inputs)
        limit = max(peers["one thread"] / speedup, peers["read"] / 0.7)
        bar = f"{speedup:g} x one thread on {CORES} cores, or 70% of the read bandwidth"
        report("scaling", case, ours, peers, limit, bar)


ROWS: dict[str, Callable[[], None]] = {
    "C1": sums,
    "C2": partial(keyed, "C2", partial(cases.counts, np.uint8), {256: 8}),
    "C3": partial(
        keyed, "C3", partial(cases.counts, np.int64), dict(zip(KEY_BINS, (3, 3, 1.3), strict=True))
    ),
    "C4": partial(keyed, "C4", cases.scatter, dict(zip(KEY_BINS, (1.2, 1, 0.8), strict=True))),
    "C5": partial(keyed, "C5", cases.rows, {256: 10, 2**16: 10}),
    "C6": histograms,
    "C7": small_calls,
    "linear": linear_growth,
    "scaling": scaling,
}


def main(rows: list[str]) -> None:
    if unknown := [row for row in rows if row not in ROWS]:
        sys.exit(f"{unknown[0]} is not a row; choose from {', '.join(ROWS)}")
    samebits.set_num_threads(CORES)
    for row in rows or ROWS:
        ROWS[row]()


if __name__ == "__main__":
    main(sys.argv[1:])
