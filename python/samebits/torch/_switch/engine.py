"""The scatter by which the switch's kernels reach the library."""

import enum

import torch
from torch import Tensor

from samebits import _core
from samebits._typing import Reduction

# The types whose sums round. PyTorch's own integer kernels are exact already, and wrap as PyTorch must.
ROUNDED = frozenset(
    (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)
)
INDEX_TYPES = (torch.int64, torch.int32)

# What the library raises for a call that it will not take, before it writes anything. PyTorch's kernel then
# gets the call, and so raises its own error if there is one.
REFUSALS = (IndexError, TypeError, ValueError)


class Indices(enum.IntEnum):
    """Which are valid. Any other raises IndexError on the CPU, and fails an assertion on a GPU."""

    FROM_START = 0
    FROM_EITHER_END = 1
    DROP_BAD = 2


def stream_of(x: Tensor) -> int:
    device = x.get_device()
    return 0 if device < 0 else int(torch._C._cuda_getCurrentRawStream(device))


def weight_type(x: Tensor) -> torch.dtype:
    """What PyTorch's kernels compute weights and coordinates in."""
    return torch.float64 if x.dtype in (torch.float64, torch.complex128) else torch.float32


def scatter(
    out: Tensor,
    dim: int,
    index: Tensor,
    values: Tensor,
    reduce: Reduction = "sum",
    accumulate: bool = True,
    indices: Indices = Indices.FROM_START,
    gather: Tensor | None = None,
    weights: Tensor | None = None,
) -> Tensor:
    """As `samebits.scatter` into `out`, but it never waits, and the mean of an empty bin is 0."""
    target = out
    if out.is_complex() and reduce in ("sum", "mean"):
        if not values.is_complex():
            raise TypeError("complex totals need complex values")
        dim %= out.dim()
        target, values = torch.view_as_real(out), torch.view_as_real(values.resolve_conj())
        if index.dim() > 1:
            index = index.unsqueeze(-1).expand(*index.shape, 2)
    _core.scatter_in_kernel(
        target, dim, index, values, reduce, accumulate, indices, gather, weights, stream_of(out)
    )
    return out


def product(values: Tensor, factors: Tensor | complex) -> Tensor:
    """Products of 16-bit floats stay in float32, as they do inside PyTorch's kernels."""
    return (values.float() if values.element_size() == 2 else values) * factors
