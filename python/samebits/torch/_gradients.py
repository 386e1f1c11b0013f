"""The backward pass of each operator. They use only these operators to sum, so every order is exact."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from samebits.torch._operators import count_per_place

Gradients = tuple[Tensor | None, ...]

_ops = torch.ops.samebits


def _save_index(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    first, ctx.dim, index, *_ = inputs
    ctx.length = first.shape[ctx.dim]
    ctx.save_for_backward(index)


def _gather_backward(ctx: Any, grad: Tensor) -> Gradients:
    return _ops._scatter_sum.default(grad, ctx.dim, *ctx.saved_tensors, ctx.length), None, None


def _scatter_sum_backward(ctx: Any, grad: Tensor) -> Gradients:
    return _ops._gather.default(grad, ctx.dim, *ctx.saved_tensors), None, None, None


def _index_add_backward(ctx: Any, grad: Tensor) -> Gradients:
    to_source = _ops._gather.default(grad, ctx.dim, *ctx.saved_tensors) if ctx.needs_input_grad[3] else None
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
        src_wins = src == _ops._gather.default(result, dim, index)
        input_wins = input == result if counts is None else counts == 0
        # A NaN result has no winner, so its gradients are NaN, as in PyTorch.
        grad = _share(grad, _ops._scatter_sum.default(src_wins, dim, index, size) + input_wins)
        to_input, to_src = grad * input_wins, _ops._gather.default(grad, dim, index) * src_wins
    else:
        to_input, to_src = grad, _ops._gather.default(grad, dim, index)
    if counts is not None and not ctx.include_self:
        to_input = to_input.masked_fill(counts > 0, 0)
    return to_input, None, None, to_src, None, None


def _save_keys(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])


def _bincount_backward(ctx: Any, grad: Tensor) -> Gradients:
    return None, _ops._gather.default(grad, 0, ctx.saved_tensors[0].long()), None


def _mark_constant(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.mark_non_differentiable(output)


def _histc_backward(ctx: Any, grad: Tensor) -> Gradients:
    return None, None, None, None


def register() -> None:
    rules: dict[str, tuple[Callable[..., None], Callable[..., Gradients]]] = {
        "index_add": (_save_index, _index_add_backward),
        "scatter_reduce": (_save_scatter_reduce, _scatter_reduce_backward),
        "index_select": (_save_index, _gather_backward),
        "bincount": (_save_keys, _bincount_backward),
        "histc": (_mark_constant, _histc_backward),
        "_gather": (_save_index, _gather_backward),
        "_scatter_sum": (_save_index, _scatter_sum_backward),
    }
    for name, (save, backward) in rules.items():
        torch.library.register_autograd(f"samebits::{name}", backward, setup_context=save)
