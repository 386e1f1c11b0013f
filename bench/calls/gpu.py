"""What a small call on CUDA tensors costs."""

from collections.abc import Callable
from functools import partial

import torch
from bench.harness.cases import Cases
from bench.harness.gpu import GPU, checked_on_cpu, make_keys, normal
from bench.harness.records import within

import samebits

CALLS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "sum": lambda x, _: samebits.sum(x),
    "mean": lambda x, _: samebits.mean(x),
    "argmax": lambda x, _: samebits.argmax(x),
    "add_sum": lambda x, _: samebits.add_sum(x, x),
    "scatter": lambda x, keys: samebits.scatter(x, keys, 256, on_bad_index="drop"),
    "bincount": lambda _, keys: samebits.bincount(keys, minlength=256),
    "histogram": lambda x, _: samebits.histogram(x, 100, (-4, 4))[0],
}


def python() -> Cases:
    """Each function on 1,000 elements, beside torch.sum."""
    x, keys = normal(1000), make_keys(1000, 256, dtype=torch.uint8)
    timer = partial(GPU.in_turns, rounds=15, repeats=200)
    for name, call in CALLS.items():
        yield checked_on_cpu(name, call, (x, keys), {"torch.sum": lambda: torch.sum(x)}, within(3), timer)
