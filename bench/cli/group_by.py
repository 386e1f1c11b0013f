"""The command beside DuckDB, each as a whole process. The file is written to the temporary folder."""

import json
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.harness.cases import SHAPES, Cases
from bench.harness.records import Record, within
from bench.harness.timing import OURS, WALL

ROWS = 9_760_000
KEYS = 1000
MOST_MEGABYTES = 400

DUCKDB = """
import duckdb, json, sys
query = f"select store, count(amount), sum(amount) from read_csv('{sys.argv[1]}') group by store order by 1"
connection = duckdb.connect(config={"threads": sys.argv[2]})
connection.execute("set enable_progress_bar = false")
print(json.dumps(connection.execute(query).fetchall()))
"""

Group = tuple[str, int, float]


class Run(NamedTuple):
    megabytes: float
    output: bytes


def write_sales(path: Path, shape: str) -> list[Group]:
    """Writes five columns, and returns each store's count and correctly rounded sum."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    dice = np.random.default_rng(1)
    odds = 1 / dice.permutation(np.arange(1, KEYS + 1)) if shape == "skewed" else np.ones(KEYS)
    stores = dice.choice(KEYS, ROWS, p=odds / odds.sum()) * (shape != "equal")
    if shape == "sorted":
        stores.sort()
    cents = dice.integers(100_000, size=ROWS)
    names = [f"store{number:03}" for number in range(KEYS)]
    amounts = [f"{number // 100}.{number % 100:02}" for number in range(100_000)]
    columns = {
        "id": np.arange(ROWS),
        "store": pa.array(names).take(stores),
        "day": dice.integers(1, 366, ROWS),
        "amount": pa.array(amounts).take(cents),
        "items": dice.integers(1, 150, ROWS),
    }
    with path.open("wb") as file:
        file.write(",".join(columns).encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), file, options)
        os.fsync(file.fileno())
    by_store = np.split(cents[np.argsort(stores)] / 100, np.cumsum(np.bincount(stores, minlength=KEYS))[:-1])
    return [(name, len(own), math.fsum(own)) for name, own in zip(names, by_store, strict=True) if len(own)]


def run(command: list[str], runs: list[Run]) -> None:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(command)}")
    runs.append(Run(usage.ru_maxrss * 1024 / 1e6, output))


def is_exact(ours: Run, expected: list[Group]) -> bool:
    return [tuple(group.values()) for group in json.loads(ours.output)["groups"]] == expected


def is_close(peer: Run, expected: list[Group]) -> bool:
    pairs = zip(json.loads(peer.output), expected, strict=True)
    return all(tuple(found[:2]) == own[:2] and math.isclose(found[2], own[2]) for found, own in pairs)


def measure(path: Path, shape: str) -> Record:
    # In another process, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as writer:
        expected = writer.submit(write_sales, path, shape).result()
    flags = ["--key", "store", "--column", "amount", "--device", "cpu", "--format", "json"]
    samebits = [sys.executable, "-P", "-m", "samebits", "groupby", str(path), *flags]
    duckdb = [sys.executable, "-P", "-c", DUCKDB, str(path), str(len(os.sched_getaffinity(0)))]
    ours: list[Run] = []
    peer: list[Run] = []
    times = WALL.in_turns({OURS: partial(run, samebits, ours), "DuckDB": partial(run, duckdb, peer)}, 5)
    correct = all(is_exact(each, expected) for each in ours) and is_close(peer[0], expected)
    name = f"groupby, {path.stat().st_size / 1e6:.0f} MB of CSV"
    memory = f"{max(each.megabytes for each in ours):.0f} MB of {MOST_MEGABYTES} allowed"
    record = Record(name, times.pop(OURS), times, correct, shape, len(expected), ROWS)
    return record.held_to(within(1 / 0.7), memory)


def cpu_group_by() -> Cases:
    """`samebits groupby` on 300 MB of CSV, beside DuckDB."""
    with tempfile.TemporaryDirectory(prefix="samebits-") as folder:
        yield from (measure(Path(folder, "sales.csv"), shape) for shape in SHAPES)
