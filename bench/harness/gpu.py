"""Inputs, timers and checks for the benchmarks on CUDA tensors."""

import contextlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from bench.harness.cases import Case
from bench.harness.records import Bar
from bench.harness.timing import Calls, Stopwatch, Timer

# By the host's clock, since JAX works on a stream of its own.
GPU = Stopwatch(wait=lambda _: torch.cuda.synchronize())
LONG = 1 << 26

torch.manual_seed(0)


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def make_keys(length: int, bins: int, shape: str = "uniform", dtype: torch.dtype = torch.int64) -> Tensor:
    if shape == "uniform":
        return torch.randint(bins, (length,), device="cuda", dtype=dtype)
    if shape == "equal":
        return torch.full((length,), bins // 3, device="cuda", dtype=dtype)
    if shape == "sorted":
        return (torch.arange(length, device="cuda") * bins // length).to(dtype)
    if shape == "distinct":
        return torch.randperm(bins, device="cuda", dtype=dtype)[:length]
    if shape == "mild":
        ranks = (torch.rand(length, device="cuda", dtype=torch.float64) ** 2 * bins).long()
        return torch.randperm(bins, device="cuda", dtype=dtype)[ranks]
    zipf = torch.arange(1, bins + 1, device="cuda", dtype=torch.float64).reciprocal().cumsum(0)
    ranks = torch.searchsorted(zipf, torch.rand(length, device="cuda", dtype=torch.float64) * zipf[-1])
    return torch.randperm(bins, device="cuda")[ranks.clamp(max=bins - 1)].to(dtype)


def type_name(x: Tensor) -> str:
    return str(x.dtype).removeprefix("torch.")


@contextlib.contextmanager
def deterministic_flag() -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@lru_cache(3)
def _on_host(x: Tensor) -> Tensor:
    """Several cases often share an input, and copying it takes longer than all their timing."""
    return x.cpu()


def agrees_with_cpu(call: Callable[..., Tensor], *inputs: Tensor) -> bool:
    found, expected = call(*inputs).cpu(), call(*map(_on_host, inputs))
    return bool(torch.equal(found.reshape(-1).view(torch.uint8), expected.reshape(-1).view(torch.uint8)))


def checked_on_cpu(
    name: str,
    ours: Callable[..., Tensor],
    inputs: tuple[Tensor, ...],
    peers: Calls,
    bar: Bar | None = None,
    timer: Timer = GPU.in_loops,
    keys: str = "",
) -> Case:
    check = partial(agrees_with_cpu, ours, *inputs)
    return Case(name, partial(ours, *inputs), peers, check, timer, bar, keys, elements=inputs[0].numel())


def beside_pytorch(name: str, ours: Callable[..., Tensor], peer: Callable[..., Any], *inputs: Tensor) -> Case:
    """For jobs that have no bar. The peer is PyTorch's nearest inexact call."""
    return checked_on_cpu(name, ours, inputs, {"PyTorch": partial(peer, *inputs)}, timer=GPU.singly)
