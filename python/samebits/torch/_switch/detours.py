"""Under its deterministic flag, PyTorch's `interpolate` and `pad` take detours, up to 30 times slower.

The switch makes the direct way repeat, so while it is on, the detours lead back there.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decompositions

_LINEAR = {3: "upsample_linear1d", 4: "upsample_bilinear2d", 5: "upsample_trilinear3d"}


def _linear(input: Tensor, *options: Any) -> Tensor:
    return getattr(torch._C._nn, _LINEAR[input.dim()])(input, *options)


def _cubic(input: Tensor, *options: Any) -> Tensor:
    return torch._C._nn.upsample_bicubic2d(input, *options)


def _replicate(input: Tensor, padding: list[int]) -> Tensor:
    return torch._C._nn.pad(input, padding, "replicate", None)


@contextlib.contextmanager
def closed() -> Iterator[None]:
    """Only those two look these names up. The compiler's tables hold the functions themselves."""
    direct = {
        "_upsample_linear_vec": _linear,
        "upsample_bicubic2d_vec": _cubic,
        "_replication_pad": _replicate,
    }
    detours = {name: getattr(decompositions, name) for name in direct}
    vars(decompositions).update(direct)
    try:
        yield
    finally:
        vars(decompositions).update(detours)
