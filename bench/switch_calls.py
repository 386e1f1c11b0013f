"""What single calls cost under the switch: switch_calls.py ROW... prints a line of JSON a case."""

import contextlib
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from everyday import MICROSECOND, rows_of
from everyday_jobs import JOBS, Job
from records import Record
from torch import Tensor
from torch_tools import loop_milliseconds, racy_scatters

import samebits.torch

# For each factor on the everyday jobs' sizes, the most that the geometric mean may take, over PyTorch's.
MEAN_LIMITS = {0.7: 0.95, 1.6: 0.85}
SMALL_CALL = 30 * MICROSECOND


def on_both_sides(call: Callable[[], object]) -> tuple[float, float, float]:
    """PyTorch's time, the switch's, and the host's part of that."""
    usual, _ = loop_milliseconds(call)
    with samebits.torch.exact(strict=True):
        return usual, *loop_milliseconds(call)


def scatter_record(job: Job, factor: float) -> Record:
    job = replace(job, rows=round(job.rows * factor), bins=round(job.bins * factor))
    values, keys = rows_of(job)
    call = racy_scatters(values, keys, job.bins)["scatter_add_"]
    usual, ours, host = on_both_sides(call)
    with samebits.torch.exact(strict=True):
        correct = torch.equal(call(), samebits.scatter(values, keys, job.bins))
    name, peers = f"{job.name} x {factor}", {"scatter_add_": usual}
    record = Record("S1", name, job.keys, job.bins, values.numel(), ours, peers, correct, host_ms=host)
    if usual >= SMALL_CALL:
        return record
    return replace(record, limit_ms=usual + 8 * MICROSECOND, bar="PyTorch + 8 us")


def scatters() -> Iterator[Record]:
    for factor, limit in MEAN_LIMITS.items():
        records = [scatter_record(job, factor) for job in JOBS]
        yield from records
        ours = statistics.geometric_mean(record.ours_ms for record in records)
        usual = statistics.geometric_mean(record.peers_ms["scatter_add_"] for record in records)
        correct, bar = all(record.correct for record in records), (limit * usual, f"{limit} x PyTorch")
        yield Record(
            "S1", f"geometric mean x {factor}", "", 0, 0, ours, {"scatter_add_": usual}, correct, *bar
        )


def histograms() -> Iterator[Record]:
    for length, bins in (10_000, 100), (300_000, 1000), (848_896, 64), (2_000_000, 256):
        x = torch.randn(length, device="cuda")
        call = partial(torch.histc, x, bins, -4, 4)
        expected = call()
        usual, ours, host = on_both_sides(call)
        with samebits.torch.exact(strict=True):
            correct = torch.equal(call(), expected)
        case, bar = f"histc of {length:,}", (2 * usual, "2 x PyTorch")
        yield Record("S2", case, "", bins, length, ours, {"PyTorch": usual}, correct, *bar, host_ms=host)


def whole_sums() -> Iterator[Record]:
    for length in 1000, 100_000, 500_000, 1_000_000, 3_000_000:
        x = torch.randn(length, device="cuda")
        usual, _ = loop_milliseconds(partial(torch.sum, x))
        ours, host = loop_milliseconds(partial(samebits.sum, x))
        correct = torch.equal(samebits.sum(x).cpu(), samebits.sum(x.cpu()))
        case, bar = f"sum of {length:,}", (1.25 * usual + 2 * MICROSECOND, "1.25 x PyTorch + 2 us")
        yield Record("S3", case, "", 1, length, ours, {"PyTorch": usual}, correct, *bar, host_ms=host)


def least_milliseconds(call: Callable[[], Tensor]) -> float:
    return 1e3 * min(timeit.repeat(call, number=200, repeat=30)) / 200


def passed_on() -> Iterator[Record]:
    """On the CPU, where no launch hides the cost. It must come before the process first uses the switch."""
    x, counts, index = torch.ones(4), torch.ones(4, dtype=torch.int64), torch.arange(4)
    outside = torch.library.Library("outside", "DEF")
    outside.define("same(Tensor x) -> Tensor")
    outside.impl("same", torch.clone, "CPU")
    watched: dict[str, Callable[[], Tensor]] = {
        "a write through an index": lambda: counts.index_put((index,), index),
        "an integer index_add": lambda: counts.index_add(0, index, index),
        "bincount without weights": index.bincount,
        "a call by torch.ops": lambda: torch.ops.aten.neg.default(x),
        "an operator from outside": lambda: torch.ops.outside.same(x),
    }
    calls = watched | {"index_add": lambda: x.index_add(0, index, x), "histc": x.histc}
    before = {name: (least_milliseconds(call), call()) for name, call in calls.items()}
    for side, chosen in ("on", watched), ("off again", calls):
        with samebits.torch.exact(allow=["outside::same"]) if side == "on" else contextlib.nullcontext():
            for name, call in chosen.items():
                usual, expected = before[name]
                ours, correct = least_milliseconds(call), torch.equal(call(), expected)
                bar = usual + MICROSECOND, "PyTorch + 1 us"
                yield Record("S4", f"{name}, {side}", "", 0, 4, ours, {"PyTorch": usual}, correct, *bar)


ROWS = {"S1": scatters, "S2": histograms, "S3": whole_sums, "S4": passed_on}

if __name__ == "__main__":
    torch.manual_seed(0)
    for row in sys.argv[1:]:
        for measured in ROWS[row]():
            measured.print()
