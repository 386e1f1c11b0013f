"""Under its deterministic flag, PyTorch's `interpolate` takes a detour that is up to 30 times slower.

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


@contextlib.contextmanager
def closed() -> Iterator[None]:
    """Only `interpolate` looks these names up. The compiler's tables hold the functions themselves."""
    direct = {"_upsample_linear_vec": _linear, "upsample_bicubic2d_vec": _cubic}
    detours = {name: getattr(decompositions, name) for name in direct}
    vars(decompositions).update(direct)
    try:
        yield
    finally:
        vars(decompositions).update(detours)
