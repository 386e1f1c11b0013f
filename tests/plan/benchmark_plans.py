"""Compares the GPU planners' plans for the benchmarks' jobs with those kept in benchmark_plans.txt.

After a change that is meant, run
`SAMEBITS_KEEP_PLANS=1 ctest --preset dev -R KeptPlans`, and commit the file.
"""

import difflib
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from bench.scatter.jobs import JOBS

KEPT = Path(__file__).with_suffix(".txt")
HEADING = "Written by benchmark_plans.py. A launch is <blocks, threads, bytes of shared memory>.\n\n"
FLOATS = "float32", "float64"
BINS = 16, 256, 4096, 1 << 16, 1 << 20, 1 << 24


class Call(NamedTuple):
    function: str
    rows: int
    width: int = 1
    bins: int = 1
    reduce: str = "sum"
    dtype: str = "float32"
    index: str = "int32"


def few_or_many(bins):
    return "few_bins" if bins < 1 << 16 else "many_bins"


def benchmark_jobs():
    """Each call once, with the name of a benchmark that times it. A plan never depends on the data."""
    yield "sum/whole", Call("reduce", 1 << 28)
    yield "sum/whole", Call("reduce", 1 << 27, dtype="float64")
    yield "sum/add_sum", Call("add_sum", 1 << 28)
    yield "bincount/bytes", Call("bincount", 1 << 30, 1, 256, "count", "uint8", "uint8")
    for bins in sorted((*BINS, 1 << 15)):
        yield f"bincount/{few_or_many(bins)}", Call("bincount", 1 << 28, 1, bins, "count", "int32")
    for bins in BINS:
        yield f"scatter/{few_or_many(bins)}", Call("scatter", 1 << 26, 1, bins)
        yield "scatter/float64", Call("scatter", 1 << 26, 1, bins, dtype="float64")
        yield "scatter/maxima", Call("scatter", 1 << 26, 1, bins, "max")
    for dtype in "float32", "bfloat16":
        for bins in 1 << 10, 1 << 17, 1 << 20:
            yield "scatter/rows", Call("scatter", 1 << 22, 128, bins, dtype=dtype, index="int64")
    for reduce in "count", "sum":
        for bins in 100, 1000, 10_000:
            yield "histogram/even", Call("histogram", 1 << 28, 1, bins, reduce)
        yield "histogram/even", Call("histogram2d", 1 << 28, 1, 100, reduce)
    yield "calls/cpp", Call("reduce", 1000)
    yield "calls/cpp", Call("scatter", 1000, 1, 256)
    for name, function in ("scatter/everyday_cpp", "scatter"), ("scatter/everyday_groups", "grouped"):
        for job in JOBS:
            yield (
                f"{name}, {job.name}",
                Call(function, job.rows, job.width, job.bins, "sum", job.dtype, "int64"),
            )
    for dtype in FLOATS:
        yield "products/whole", Call("dot", 1 << 27, dtype=dtype)
        for reduce in "norm", "var":
            yield "products/whole", Call("reduce", 1 << 27, reduce=reduce, dtype=dtype)
    yield "products/sparse", Call("sparse_product", 2_480_000, 128, 169_343, index="int64")
    lines = [(1 << 25, 1, bins) for bins in (16, 1000, 10_000, 100_000, 1 << 21)]
    for dtype in FLOATS:
        for shape in (*lines, (400_000, 128, 40_000)):
            yield "products/variance_by_key", Call("scatter", *shape, "var", dtype, "int64")


def main(printer):
    jobs = "".join(
        f"{name}: {call.function} ({call.reduce}) of {call.rows} x {call.width} {call.dtype} "
        f"into {call.bins}\n"
        f"{' '.join(map(str, call))}\n"
        for name, call in benchmark_jobs()
    )
    plans = HEADING + subprocess.check_output([printer], input=jobs, text=True)
    if os.environ.get("SAMEBITS_KEEP_PLANS"):
        KEPT.write_text(plans)
    changes = list(
        difflib.unified_diff(KEPT.read_text().split("\n"), plans.split("\n"), "kept", "now", lineterm="")
    )
    if changes:
        sys.exit("\n".join([*changes, __doc__]))


if __name__ == "__main__":
    main(sys.argv[1])
