"""Exact sums for PyTorch: a switch for a whole program, and functions to call one by one.

`exact` replaces PyTorch's own scatters. Each function has the signature of its namesake in `torch` and is a
custom operator in `torch.ops.samebits`, so it works with autograd, `torch.compile` and deterministic mode.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from samebits._libraries import refuse_tangent
from samebits.torch import _calls
from samebits.torch._distributed import all_reduce
from samebits.torch._operators import CALLS as _CALLS
from samebits.torch._switch import Report, disable, enable, exact

__all__ = [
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
    scaled = source if alpha == 1 else source * alpha
    whole, index, scaled = _operand(input), _operand(index), _operand(scaled)
    expected = _with_length(whole.shape, dim, index.numel())
    if list(scaled.shape) != expected:
        raise ValueError(
            f"source has shape {tuple(source.shape)}, but input and index need {tuple(expected)}"
        )
    result = _CALLS["index_add"](whole, dim, index, scaled)
    return _deliver(_without_axis(result, input), out)


def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the slices of `input` that `index` names along `dim`. Their gradients are summed exactly.

    >>> x = torch.zeros(2, requires_grad=True)
    >>> index_select(x, 0, torch.tensor([1, 1, 1])).backward(torch.tensor([1e8, 3.0, -1e8]))
    >>> x.grad
    tensor([0., 3.])
    """
    result = _CALLS["index_select"](_operand(input), dim, _operand(index))
    return _deliver(_without_axis(result, input), out)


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
    whole, index, src = _operand(input), _operand(index), _operand(src)
    if index.numel() == 0:
        index = index.new_empty(_with_length(whole.shape, dim, 0), dtype=torch.int64)
        src = src.flatten()[:0].view(index.shape)
    _check_index_fits(index, whole, src, dim)
    if src.shape != index.shape:
        src = src[tuple(slice(length) for length in index.shape)]
    reached = _with_length(index.shape, dim, whole.shape[dim])
    if reached == list(whole.shape):
        result = _CALLS["scatter_reduce"](whole, dim, index, src, reduce, include_self)
    else:
        corner = tuple(slice(length) for length in reached)
        result = whole.clone()
        result[corner] = _CALLS["scatter_reduce"](whole[corner], dim, index, src, reduce, include_self)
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


def _operand(x: Tensor) -> Tensor:
    """PyTorch indexes a tensor without axes as if it had one."""
    refuse_tangent(torch, x, "an argument")
    return x if x.dim() else x.unsqueeze(0)


def _without_axis(result: Tensor, input: Tensor) -> Tensor:
    return result if input.dim() else result.squeeze(0)


def _with_length(shape: torch.Size, dim: int, length: int) -> list[int]:
    if not -len(shape) <= dim < len(shape):
        raise IndexError(f"dim is {dim}, but must be from {-len(shape)} to {len(shape) - 1}")
    lengths = list(shape)
    lengths[dim] = length
    return lengths


def _reduced_dims(input: Tensor, dim: int | Sequence[int] | None) -> list[int]:
    """As in PyTorch, no dimensions mean all, and a tensor without axes has a dimension 0."""
    given, rank = [dim] if isinstance(dim, int) else list(dim or ()), max(input.dim(), 1)
    for each in given:
        if not -rank <= each < rank:
            raise IndexError(f"dim is {each}, but must be from {-rank} to {rank - 1}")
    if len({each % rank for each in given}) < len(given):
        raise ValueError(f"dim is {dim}, which names a dimension twice")
    return [each % rank for each in given] if given and input.dim() else list(range(input.dim()))


def _check_index_fits(index: Tensor, input: Tensor, src: Tensor, dim: int) -> None:
    if index.dim() == input.dim() == src.dim():
        across = _with_length(index.shape, dim, 0)
        axes = range(index.dim())
        if all(index.shape[axis] <= src.shape[axis] and across[axis] <= input.shape[axis] for axis in axes):
            return
    raise ValueError(
        f"index has shape {tuple(index.shape)}, but must fit within src {tuple(src.shape)} "
        f"and, apart from dim {dim}, within input {tuple(input.shape)}"
    )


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
