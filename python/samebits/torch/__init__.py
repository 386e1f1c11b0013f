"""Exact sums for PyTorch: a switch for a whole program, and functions to call one by one.

`exact` replaces PyTorch's own scatters. Each function has the signature of its namesake in `torch` and is a
custom operator in `torch.ops.samebits`, so it works with autograd, `torch.compile` and deterministic mode.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from samebits._libraries import refuse_tangent
from samebits.torch import _calls
from samebits.torch._kernels import scatters as _scatters
from samebits.torch._operators import CALLS as _CALLS
from samebits.torch._operators import raising as _raising
from samebits.torch._ranks import Gradients, all_reduce, mean_hook
from samebits.torch._switch import Report, disable, enable, exact

__all__ = [
    "Gradients",
    "Report",
    "all_reduce",
    "bincount",
    "disable",
    "enable",
    "exact",
    "histc",
    "index_add",
    "index_select",
    "mean",
    "mean_hook",
    "scatter_reduce",
    "sum",
]

_calls.register()


def sum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Return the exact sum of `input` over `dim`, rounded once to `dtype`. Integers give int64.

    >>> sum(torch.tensor([1e8, 3.0, -1e8]))
    tensor(3.)
    """
    refuse_tangent(torch, input, "input")
    usual = input.dtype if input.is_floating_point() else torch.int64
    return _CALLS["sum"](input, _reduced_dims(input, dim), keepdim, dtype or usual)


def mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Return the exact sum of `input` over `dim`, divided by its count and rounded once to `dtype`.

    >>> mean(torch.tensor([1e8, 3.0, -1e8]))
    tensor(1.)
    """
    refuse_tangent(torch, input, "input")
    if not (dtype or input.dtype).is_floating_point:
        raise TypeError(f"a mean cannot be {dtype or input.dtype}; pass a floating-point dtype")
    return _CALLS["mean"](input, _reduced_dims(input, dim), keepdim, dtype or input.dtype)


@_raising
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """Return `input` with slice i of `source`, times `alpha`, added to its slice `index[i]` along `dim`.

    Each product is rounded, then each element's old value and products are summed exactly.

    >>> index_add(torch.tensor([16777216.0]), 0, torch.tensor([0, 0]), torch.ones(2))
    tensor([16777218.])
    """
    if isinstance(alpha, float) and not source.is_floating_point():
        raise TypeError(f"alpha is {alpha}, but must be an integer because source is {source.dtype}")
    _refuse_tangents(input, source)
    whole, index, scaled = _scatters.fit_slices(input, dim, index, source, alpha)
    result = _CALLS["index_add"](whole, dim, index, scaled)
    return _deliver(_without_axis(result, input), out)


def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the slices of `input` that `index` names along `dim`. Their gradients are summed exactly.

    >>> x = torch.zeros(2, requires_grad=True)
    >>> index_select(x, 0, torch.tensor([1, 1, 1])).backward(torch.tensor([1e8, 3.0, -1e8]))
    >>> x.grad
    tensor([0., 3.])
    """
    _refuse_tangents(input)
    result = _CALLS["index_select"](_scatters.with_axis(input), dim, _scatters.with_axis(index))
    return _deliver(_without_axis(result, input), out)


@_raising
def scatter_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """Return `input` with each element of `src` reduced into the place that `index` names along `dim`.

    `reduce` is "sum", "mean", "amin" or "amax". With `include_self`, the old value is one more element.

    >>> src, index = torch.tensor([1.0, 2.0, 6.0]), torch.tensor([0, 0, 2])
    >>> scatter_reduce(torch.full((3,), 9.0), 0, index, src, "mean", include_self=False)
    tensor([1.5000, 9.0000, 6.0000])
    """
    _refuse_tangents(input, src)
    whole = _scatters.with_axis(input)
    reached, index, src = _scatters.fit_elements(whole, dim, index, src)
    result = _CALLS["scatter_reduce"](reached, dim, index, src, reduce, include_self)
    if reached.shape != whole.shape:
        part, result = result, whole.clone()
        _scatters.corner(result, list(part.shape)).copy_(part)
    return _deliver(_without_axis(result, input), out)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count each non-negative integer in the 1-D `input`, or sum its `weights` exactly.

    As in PyTorch, float32 weights give float32, and all others float64.

    >>> bincount(torch.tensor([1, 1, 1]), torch.tensor([1e8, 3.0, -1e8]))
    tensor([0., 3.])
    """
    if weights is not None:
        refuse_tangent(torch, weights, "weights")
    return _CALLS["bincount"](input, weights, minlength)


def histc(
    input: Tensor, bins: int = 100, min: float = 0, max: float = 0, *, out: Tensor | None = None
) -> Tensor:
    """Count the elements in `bins` even bins from `min` to `max`, or over the data's range if they are equal.

    The counts have the type of `input`, and each is rounded to it once.

    >>> histc(torch.tensor([1.0, 2.0, 1.0]), bins=4, min=0, max=3)
    tensor([0., 2., 1., 0.])
    """
    return _deliver(_CALLS["histc"](input.detach(), bins, min, max), out)


def _refuse_tangents(*tensors: Tensor) -> None:
    for x in tensors:
        refuse_tangent(torch, x, "an argument")


def _without_axis(result: Tensor, input: Tensor) -> Tensor:
    return result if input.dim() else result.squeeze(0)


def _reduced_dims(input: Tensor, dim: int | Sequence[int] | None) -> list[int]:
    """As in PyTorch, no dimensions mean all, and a tensor without axes has a dimension 0."""
    given, rank = [dim] if isinstance(dim, int) else list(dim or ()), max(input.dim(), 1)
    for each in given:
        if not -rank <= each < rank:
            raise IndexError(f"dim is {each}, but must be from {-rank} to {rank - 1}")
    if len({each % rank for each in given}) < len(given):
        raise ValueError(f"dim is {dim}, which names a dimension twice")
    return [each % rank for each in given] if given and input.dim() else list(range(input.dim()))


def _deliver(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    if out.dtype != result.dtype:
        raise TypeError(f"out is {out.dtype}, but the result is {result.dtype}")
    if out.device != result.device:
        raise ValueError(f"out is on {out.device}, but the result is on {result.device}")
    if result.requires_grad:
        raise ValueError("out cannot be combined with an input that requires grad")
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
