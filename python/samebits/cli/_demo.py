"""`samebits demo`: many threads update a few bins, in three ways."""

import statistics
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import samebits
from samebits import _core, _devices
from samebits.cli._arrow import Vector
from samebits.cli._errors import UserError
from samebits.cli._machine import gpu_problem, require_gpu, working_on
from samebits.cli._output.report import Field, Report

BINS = 8

# The counts, the sums and the seconds of one run.
_Run = tuple[Vector, Vector, float]


def demo(arguments: Namespace) -> Report:
    if arguments.device == "cuda":
        require_gpu()
    devices = [arguments.device]
    if arguments.device == "auto":
        devices = ["cpu"] if gpu_problem() else ["cpu", "cuda"]
    usual_threads = samebits.get_num_threads()
    threads = arguments.threads or max(usual_threads, 2)
    generator = np.random.default_rng(1)
    keys = generator.integers(BINS, size=arguments.size, dtype=np.int32)
    values = generator.random(arguments.size, np.float32)

    rows = []
    samebits.set_num_threads(threads)
    try:
        for device in devices:
            race = partial(_race, keys, values, threads if device == "cpu" else 0)
            methods: dict[str, Callable[[], _Run]] = {
                "plain ++": partial(race, atomic=False),
                "atomics": partial(race, atomic=True),
                "samebits": partial(_exact, *(_devices.to_device(array, device) for array in (keys, values))),
            }
            with working_on(device):
                for method, once in methods.items():
                    rows.append({"device": device, "method": method} | _measure(once, arguments))
    finally:
        samebits.set_num_threads(usual_threads)

    fields = [Field(name, [row[name] for row in rows], name in ("device", "method")) for name in rows[0]]
    on_threads = f", on {threads} CPU threads" if "cpu" in devices else ""
    return Report(
        {"updates": arguments.size, "runs": arguments.runs, "threads": threads, "results": rows},
        fields,
        shown=[Field(field.name.replace("_", " "), field.values, field.is_text) for field in fields],
        footer=f"Each run counts and sums {arguments.size:,} float32 values in {BINS} bins{on_threads}."
        f"\nOver {arguments.runs} runs: the most updates lost, the distinct results, and the median time.",
    )


def _race(keys: Vector, values: Vector, threads: int, *, atomic: bool) -> _Run:
    counts, sums = np.zeros(BINS, np.uint32), np.zeros(BINS, np.float32)
    try:
        return counts, sums, _core.run_race(keys, values, counts, sums, atomic, threads)
    except RuntimeError as error:
        if threads == 0:  # On the GPU
            raise
        raise UserError(f"cannot start {threads} threads ({error}); lower --threads") from error


def _exact(keys: Any, values: Any) -> _Run:
    start = time.perf_counter()
    counts = _devices.to_host(samebits.scatter(values, keys, BINS, reduce="count"))
    sums = _devices.to_host(samebits.scatter(values, keys, BINS))
    return counts, sums, time.perf_counter() - start


def _measure(once: Callable[[], _Run], arguments: Namespace) -> dict[str, Any]:
    once()  # Loads the kernels and starts the threads.
    runs = [once() for _ in range(arguments.runs)]
    return {
        "updates_lost": max(arguments.size - int(samebits.sum(counts)) for counts, _, _ in runs),
        "distinct_results": len({counts.tobytes() + sums.tobytes() for counts, sums, _ in runs}),
        "first_bin_sum": float(runs[-1][1][0]),
        "milliseconds": round(1000 * statistics.median(seconds for _, _, seconds in runs), 3),
    }
