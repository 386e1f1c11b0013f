"""Racy kernels as they are, and under `samebits run` and `check`. unchanged.cu has most of them."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from records import Record

from samebits import _core

PROGRAM = str(Path(_core.__file__).parents[2] / "bench" / "samebits_bench_unchanged")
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


def cases(command: list[str]) -> dict[str, dict[str, Any]]:
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    if not lines:
        raise SystemExit(f"{command} printed nothing")
    return {case["case"]: case for case in map(json.loads, lines)}


def under_run(row: str, command: list[str]) -> Iterator[Record]:
    plain = cases(command)
    for name, ours in cases([*RUN, *command]).items():
        peer, totals = plain[name]["ms"], ours.get("totals", 0)
        limit, bar = None, ""
        if name == "a launch":
            limit, bar = peer + 0.001, "as it is + 1 us"
        elif name in BARS:
            limit, bar = BARS[name] * peer + 0.012, f"{BARS[name]} x as it is + 12 us"
        if "mebibytes" in ours:
            bar += f"; {ours['mebibytes']} MiB of {256 + 8 * 4 * totals / 2**20:.0f} allowed"
        is_right = name == "a launch" or bool(ours["repeats"] and ours["rounded_once"])
        yield Record(row, name, "", totals, 0, ours["ms"], {"as it is": peer}, is_right, limit, bar)


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True)
    return 1000 * (time.perf_counter() - start)


def best_times(*commands: list[str]) -> list[float]:
    """Interleaved. The first round also fills the caches."""
    rounds = [[milliseconds(command) for command in commands] for _ in range(2)]
    return [min(times) for times in zip(*rounds, strict=True)]


def start_up() -> Iterator[Record]:
    command = [sys.executable, "-c", "import torch; print(torch.ones(9, device='cuda').sum().item())"]
    plain, ours = best_times(command, [*RUN, *command])
    is_right = subprocess.run([*RUN, *command], capture_output=True, text=True).stdout == "9.0\n"
    peers = {"as it is": plain}
    yield Record(
        "run-start", "import torch, one operator", "", 0, 0, ours, peers, is_right, plain + 1000, "1 s more"
    )


def under_check() -> Iterator[Record]:
    plain, ours = best_times([PROGRAM], [*CHECK, PROGRAM])
    # `check` exits with 1, since these atomics depend on order.
    is_right = subprocess.run([*CHECK, PROGRAM, "2^14"], capture_output=True).returncode == 1
    yield Record(
        "check", "all the kernels", "", 0, 0, ours, {"as it is": plain}, is_right, 3 * plain, "3 x as it is"
    )


ROWS = {
    "run": lambda: under_run("run", [PROGRAM]),
    "run-jax": lambda: under_run("run-jax", [sys.executable, "-c", JAX]),
    "run-start": start_up,
    "check": under_check,
}

if __name__ == "__main__":
    for row in sys.argv[1:]:
        for record in ROWS[row]():
            record.print()
