"""What single calls cost under the switch, and from samebits.torch."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from bench.harness.cases import Case, Cases, Mean
from bench.harness.gpu import GPU, make_keys, normal
from bench.harness.records import Record, Times, within
from bench.harness.timing import OURS, WALL, Call, Calls
from bench.scatter.everyday import racy_scatters, rows_of
from bench.scatter.jobs import JOBS, Job
from torch import Tensor

import samebits.torch


def on_both_sides(calls: Calls) -> Times:
    """Times the peers as they are, and our call under the switch."""
    usual = GPU.in_loops({name: call for name, call in calls.items() if name != OURS})
    with samebits.torch.exact(strict=True):
        return usual | GPU.in_loops({OURS: calls[OURS]})


def switched(name: str, call: Call, expected: Call, agree: Callable[[Any, Any], bool] = torch.equal) -> Case:
    """A call of PyTorch's under the switch, beside the same call without it."""

    def is_correct() -> bool:
        with samebits.torch.exact(strict=True) as report:
            found = call()
        return bool(report.replaced) and agree(found, expected())

    return Case(name, call, {"PyTorch": call}, is_correct, on_both_sides)


def is_close(ours: Any, theirs: Any) -> bool:
    if not isinstance(ours, Tensor):
        return all(map(is_close, ours, theirs))
    # A point within rounding of a pixel's edge may take the slope of either side.
    close = torch.isclose(ours, theirs, rtol=1e-3, atol=1e-3 * float(theirs.abs().max()))
    return bool(close.double().mean() > 0.999)


def scatter_case(job: Job, factor: float) -> Case:
    def bar(times: Times) -> tuple[float | None, str]:
        """Only the calls that take PyTorch under 30 microseconds have one of their own."""
        return within(1, plus_us=8)(times) if times["PyTorch"] < 0.03 else (None, "")

    job = replace(job, rows=round(job.rows * factor), bins=round(job.bins * factor))
    inputs = *rows_of(job), job.bins
    call = racy_scatters(*inputs)["scatter_add_"]
    case = switched(f"{job.name} x {factor}", call, partial(samebits.scatter, *inputs))
    return replace(case, bar=bar, keys=job.keys, bins=job.bins, elements=job.rows * job.width)


def scatters() -> Cases:
    """The everyday scatters by scatter_add_, at 0.7 and 1.6 times their sizes."""
    for factor, limit in (0.7, 0.95), (1.6, 0.85):
        yield from (scatter_case(job, factor) for job in JOBS)
        yield Mean(f"geometric mean x {factor}", limit, "PyTorch")


def histc() -> Cases:
    """torch.histc of 10,000 to 2 million elements."""
    for length, bins in (10_000, 100), (300_000, 1000), (848_896, 64), (2_000_000, 256):
        call = partial(torch.histc, normal(length), bins, -4, 4)
        yield replace(switched(f"histc of {length:,}", call, call), bar=within(2), bins=bins, elements=length)


def function_case(name: str, call: Callable[[Any], Tensor]) -> Case:
    ours, theirs = partial(call, samebits.torch), partial(call, torch)

    def timer(calls: Calls) -> Times:
        times = GPU.in_loops(calls)
        with samebits.torch.exact():
            return times | GPU.in_loops({"under the switch": theirs})

    return Case(name, ours, {"PyTorch": theirs}, lambda: is_close(ours(), theirs()), timer, keys="mild")


def functions() -> Cases:
    """The functions of samebits.torch on a small graph, where the time is nearly all the host's."""
    index, x = make_keys(13_264, 2_708, "mild"), normal(13_264, 64)
    each, zeros = index[:, None].expand_as(x), x.new_zeros(2_708, 64)
    table = torch.randn_like(zeros).requires_grad_()
    yield function_case("index_add", lambda module: module.index_add(zeros, 0, index, x))
    yield function_case("scatter_reduce", lambda module: module.scatter_reduce(zeros, 0, each, x, "sum"))
    yield function_case(
        "index_select, both passes",
        lambda module: torch.autograd.grad(module.index_select(table, 0, index), table, x)[0],
    )
    yield function_case("bincount", lambda module: module.bincount(index, x[:, 0]))
    yield function_case("histc", lambda module: module.histc(x, 64, -4, 4))
    yield function_case("sum", lambda module: module.sum(x, 0))


def cpu_passed_on() -> Cases:
    """Operators that the switch only watches, and any once it is off, where no launch hides the cost."""
    x, counts, index = torch.ones(4), torch.ones(4, dtype=torch.int64), torch.arange(4)
    outside = torch.library.Library("outside", "DEF")
    outside.define("same(Tensor x) -> Tensor")
    outside.impl("same", torch.clone, "CPU")
    watched: Calls = {
        "a write through an index": lambda: counts.index_put((index,), index),
        "an integer index_add": lambda: counts.index_add(0, index, index),
        "bincount without weights": index.bincount,
        "a call by torch.ops": lambda: torch.ops.aten.neg.default(x),
        "an operator from outside": lambda: torch.ops.outside.same(x),
    }
    calls = watched | {"index_add": lambda: x.index_add(0, index, x), "histc": x.histc}
    timer = partial(WALL.in_turns, rounds=30, repeats=200, pick=min)
    # These are taken before the process first uses the switch.
    usual, expected = timer(calls), {name: call() for name, call in calls.items()}
    for side, chosen in ("on", watched), ("off again", calls):
        with samebits.torch.exact(allow=["outside::same"]) if side == "on" else contextlib.nullcontext():
            for name, ours in timer(chosen).items():
                correct = torch.equal(calls[name](), expected[name])
                yield Record(f"{name}, {side}", ours, {"PyTorch": usual[name]}, correct).held_to(
                    within(1, plus_us=1)
                )
