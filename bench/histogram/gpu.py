"""Histograms of 2^26 float32 in a CUDA tensor."""

from functools import partial
from typing import Any

import torch
from bench.harness.cases import Cases
from bench.harness.gpu import GPU, LONG, beside_pytorch, checked_on_cpu, normal
from bench.harness.records import within
from bench.harness.timing import Calls

import samebits


def counts_in(bins: Any, limits: tuple[int, int] | None = None) -> Any:
    return lambda x: samebits.histogram(x, bins, limits)[0]


def uneven() -> Cases:
    """200 cubic or logarithmic bins, beside even ones."""
    x = normal(LONG)
    peers: Calls = {"even bins": partial(samebits.histogram, x, 200, (-5, 5))}
    cubes = torch.linspace(-1.7, 1.7, 201) ** 3
    for name, values, edges in (("cubic", x, cubes), ("logarithmic", x.exp(), torch.logspace(-3, 3, 201))):
        yield checked_on_cpu(f"200 {name} bins", counts_in(edges), (values,), peers, within(2))


def libraries() -> Cases:
    """1,000 even bins beside PyTorch and CuPy, and 1,000 listed ones beside PyTorch."""
    import cupy

    x, edges = normal(LONG), torch.linspace(-2, 2, 1001) ** 3
    peers: Calls = {
        "histc": partial(torch.histc, x, 1000, -5, 5),
        "CuPy": partial(cupy.histogram, cupy.from_dlpack(x), 1000, (-5, 5)),
    }
    yield checked_on_cpu("1000 even bins", counts_in(1000, (-5, 5)), (x,), peers, timer=GPU.singly)
    yield beside_pytorch(
        "1000 listed bins", counts_in(edges), lambda x: torch.bucketize(x, edges.to(x.device)).bincount(), x
    )
