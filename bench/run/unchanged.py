"""Racy kernels as they are, and under `samebits run` and `check`. unchanged.cu has most of them."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from bench.harness.cases import Case, Cases
from bench.harness.catalog import built
from bench.harness.records import Bar, Record, within
from bench.harness.timing import WALL, Call

PROGRAM = built("samebits_bench_unchanged")
RUN = [sys.executable, "-m", "samebits", "run", "--"]
CHECK = [sys.executable, "-m", "samebits", "check", "--"]

# Each bar is a multiple of the unchanged kernel's time, and allows 12 microseconds on top.
BARS = {
    "one total": 0.03,
    "warps to one total": 0.3,
    "2^14 into 2^10": 1,
    "2^24 into 256": 0.7,
    "2^26 into 2^20": 1.6,
    "2^26 into 2^24": 1.8,
    "rows": 2.5,
    "particles": 2,
    "splatting 200,000": 1.1,
    "splatting 10^6": 1.1,
    "attention": 2,
    "JAX": 2,
}

JAX = """
import json, statistics, time, jax, numpy as np
random = np.random.default_rng(0)
rows, keys = random.standard_normal((1 << 20, 16), np.float32), random.integers(0, 1 << 14, 1 << 20, np.int32)
scatter = jax.jit(lambda rows, keys: jax.numpy.zeros((1 << 14, 16)).at[keys].add(rows))
arguments, times = jax.device_put((rows, keys)), []
first = np.asarray(scatter(*arguments))
for _ in range(50):
    start = time.perf_counter()
    last = scatter(*arguments).block_until_ready()
    times.append(1000 * (time.perf_counter() - start))
sums = np.stack([np.bincount(keys, column) for column in rows.T], 1)
print(json.dumps({"case": "JAX", "ms": statistics.median(times), "totals": first.size,
    "repeats": bool((first == last).all()), "rounded_once": bool((first == np.float32(sums)).all())}))
"""


def printed_by(command: list[str]) -> dict[str, dict[str, Any]]:
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    if not lines:
        raise SystemExit(f"{command} printed nothing")
    return {case["case"]: case for case in map(json.loads, lines)}


def under_run(command: list[str]) -> Iterator[Record]:
    plain = printed_by(command)
    for name, ours in printed_by([*RUN, *command]).items():
        totals, peers = ours.get("totals", 0), {"as it is": plain[name]["ms"]}
        if name == "a launch":
            yield Record(name, ours["ms"], peers, True).held_to(within(1, plus_us=1))
            continue
        record = Record(name, ours["ms"], peers, bool(ours["repeats"] and ours["rounded_once"]), bins=totals)
        allowed = 256 + 8 * 4 * totals / 2**20
        memory = f"{ours['mebibytes']} MiB of {allowed:.0f} allowed" if "mebibytes" in ours else ""
        yield record.held_to(within(BARS[name], plus_us=12) if name in BARS else None, memory)


def kernels() -> Cases:
    """Kernels that add with atomicAdd, under `samebits run` and as they are."""
    return under_run([PROGRAM])


def jax() -> Cases:
    """JAX's .at[].add, under `samebits run` and as it is."""
    return under_run([sys.executable, "-c", JAX])


def launched(*command: str) -> Call:
    return partial(subprocess.run, command, capture_output=True, text=True)


def whole_process(name: str, launcher: list[str], command: list[str], is_correct: Call, bar: Bar) -> Case:
    """The better of two rounds. The first also fills the caches."""
    timer = partial(WALL.in_turns, rounds=2, warm_ups=0, pick=min)
    return Case(name, launched(*launcher, *command), {"as it is": launched(*command)}, is_correct, timer, bar)


def start_up() -> Cases:
    """Starting Python, importing torch and running one operator, under `samebits run`."""
    command = [sys.executable, "-c", "import torch; print(torch.ones(9, device='cuda').sum().item())"]
    ours, bar = launched(*RUN, *command), within(1, plus_us=1_000_000)
    yield whole_process("import torch, one operator", RUN, command, lambda: ours().stdout == "9.0\n", bar)


def check() -> Cases:
    """The program that holds the kernels, under `samebits check`."""
    # `check` exits with 1, since these atomics depend on order.
    short = launched(*CHECK, PROGRAM, "2^14")
    yield whole_process("all the kernels", CHECK, [PROGRAM], lambda: short().returncode == 1, within(3))
