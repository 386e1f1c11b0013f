"""group_by on 2^26 keys that lie anywhere in int64, in a CUDA tensor."""

from functools import partial

import torch
from bench.harness.cases import Cases
from bench.harness.gpu import LONG, beside_pytorch, checked_on_cpu, make_keys, normal
from bench.harness.records import within
from torch import Tensor

import samebits


def sparse_keys(distinct: int) -> Tensor:
    return make_keys(LONG, distinct) * 0x9E3779B97F4A7C1


def results(*inputs: Tensor) -> Tensor:
    return samebits.group_by(*inputs)[1]


def read(*inputs: Tensor) -> list[Tensor]:
    return [each.amax() for each in inputs]


def few_keys() -> Cases:
    """10 to 10,000 keys, beside reading the input."""
    x = normal(LONG)
    for distinct in (10, 1000, 10_000):
        keys = sparse_keys(distinct)
        for verb, inputs in ("counted", (keys,)), ("summed", (keys, x)):
            name = f"{distinct} keys, {verb}"
            yield checked_on_cpu(name, results, inputs, {"read": partial(read, *inputs)}, within(4))


def many_keys() -> Cases:
    """2^20 keys, beside torch.unique and index_add_."""

    def peer(keys: Tensor, x: Tensor) -> Tensor:
        distinct, ranks = torch.unique(keys, return_inverse=True)
        return x.new_zeros(len(distinct)).index_add_(0, ranks, x)

    yield beside_pytorch("2^20 keys, summed", results, peer, sparse_keys(1 << 20), normal(LONG))
