"""The backward pass of each operator. They use only these operators to sum, so every order is exact."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from samebits.torch._operators import CALLS, count_per_place

Gradients = tuple[Tensor | None, ...]


def _save_index(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    first, ctx.dim, index, *_ = inputs
    ctx.length = first.shape[ctx.dim]
    ctx.save_for_backward(index)


def _gather_backward(ctx: Any, grad: Tensor) -> Gradients:
    return CALLS["_scatter_sum"](grad, ctx.dim, *ctx.saved_tensors, ctx.length), None, None


def _scatter_sum_backward(ctx: Any, grad: Tensor) -> Gradients:
    return CALLS["_gather"](grad, ctx.dim, *ctx.saved_tensors), None, None, None


def _index_add_backward(ctx: Any, grad: Tensor) -> Gradients:
    to_source = CALLS["_gather"](grad, ctx.dim, *ctx.saved_tensors) if ctx.needs_input_grad[3] else None
    return grad, None, None, to_source


def _save_scatter_reduce(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    input, ctx.dim, index, src, ctx.reduce, ctx.include_self = inputs
    ctx.save_for_backward(index, *((input, src, output) if ctx.reduce in ("amin", "amax") else ()))


def _share(grad: Tensor, count: Tensor) -> Tensor:
    """Divides in float64, because a narrower type could not even hold the count."""
    return (grad.double() / count).to(grad.dtype)


def _scatter_reduce_backward(ctx: Any, grad: Tensor) -> Gradients:
    index, *operands = ctx.saved_tensors
    dim, size = ctx.dim, grad.shape[ctx.dim]
    counts = None if ctx.include_self and ctx.reduce != "mean" else count_per_place(index, dim, size)
    if counts is not None and ctx.reduce == "mean":
        grad = _share(grad, (counts + ctx.include_self).clamp(min=1))
    if operands:
        input, src, result = (operand.detach() for operand in operands)
        src_wins = src == CALLS["_gather"](result, dim, index)
        input_wins = input == result if counts is None else counts == 0
        # A NaN result has no winner, so its gradients are NaN, as in PyTorch.
        grad = _share(grad, CALLS["_scatter_sum"](src_wins, dim, index, size) + input_wins)
        to_input, to_src = grad * input_wins, CALLS["_gather"](grad, dim, index) * src_wins
    else:
        to_input, to_src = grad, CALLS["_gather"](grad, dim, index)
    if counts is not None and not ctx.include_self:
        to_input = to_input.masked_fill(counts > 0, 0)
    return to_input, None, None, to_src, None, None


def _save_keys(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])


def _bincount_backward(ctx: Any, grad: Tensor) -> Gradients:
    return None, CALLS["_gather"](grad, 0, ctx.saved_tensors[0].long()), None


def _mark_constant(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.mark_non_differentiable(output)


def _histc_backward(ctx: Any, grad: Tensor) -> Gradients:
    return None, None, None, None


class _Spread(torch.autograd.Function):  # type: ignore[misc]
    """As `expand`, whose own backward pass would not be exact."""

    @staticmethod
    def forward(ctx: Any, grad: Tensor, shape: torch.Size, dims: list[int]) -> Tensor:
        ctx.dims = dims
        return grad.expand(shape)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        return CALLS["sum"](grad, ctx.dims, True, grad.dtype), None, None


def _save_shape(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.shape, ctx.dtype, ctx.dims = inputs[0].shape, inputs[0].dtype, inputs[1]


def _sum_backward(ctx: Any, grad: Tensor) -> Gradients:
    kept = [1 if dim in ctx.dims else length for dim, length in enumerate(ctx.shape)]
    return _Spread.apply(grad.to(ctx.dtype).reshape(kept), ctx.shape, ctx.dims), None, None, None


def _mean_backward(ctx: Any, grad: Tensor) -> Gradients:
    return _sum_backward(ctx, grad.double() / math.prod(ctx.shape[dim] for dim in ctx.dims))


# What each operator saves, and its backward pass.
RULES: dict[str, tuple[Callable[..., None], Callable[..., Gradients]]] = {
    "index_add": (_save_index, _index_add_backward),
    "scatter_reduce": (_save_scatter_reduce, _scatter_reduce_backward),
    "index_select": (_save_index, _gather_backward),
    "bincount": (_save_keys, _bincount_backward),
    "histc": (_mark_constant, _histc_backward),
    "sum": (_save_shape, _sum_backward),
    "mean": (_save_shape, _mean_backward),
    "_gather": (_save_index, _gather_backward),
    "_scatter_sum": (_save_index, _scatter_sum_backward),
}


def register() -> None:
    for name, (save, backward) in RULES.items():
        torch.library.register_autograd(f"samebits::{name}", backward, setup_context=save)
