"""Max pooling's backward pass, and unpooling, where an index names a place in its own image and channel."""

import math

import torch
from torch import Tensor

from samebits.torch._switch.engine import Indices, scatter
from samebits.torch._switch.rows import Kernel, Row, deliver
from samebits.torch._switch.vision.layouts import (
    ADVICE,
    backward_row,
    blocks,
    layout_of,
    new_images,
    require_gradient_of,
)


def _lines(x: Tensor, rank: int, layout: torch.memory_format) -> Tensor:
    return blocks(x, rank, layout).flatten(1, rank)


def _pool(rank: int, keeps_layout_on: tuple[str, ...]) -> Kernel:
    def backward(grad: Tensor, self: Tensor, *options: Tensor) -> Tensor | None:
        indices = options[-1]
        require_gradient_of(self.shape, grad, indices.shape[-rank:])
        if grad.dtype != self.dtype or indices.dtype != torch.int64 or indices.shape != grad.shape:
            return None
        layout = layout_of(self, rank) if self.device.type in keeps_layout_on else torch.contiguous_format
        result = new_images(grad, self.shape, layout)
        if grad.numel() == 0:
            return result.zero_()
        out, index, values = (_lines(x, rank, layout) for x in (result, indices, grad))
        # A window that lies wholly in the padding has no winner.
        scatter(out, 1, index, values, accumulate=False, indices=Indices.DROP_BAD)
        return result

    return backward


def _unpool(self: Tensor, indices: Tensor, output_size: list[int], *windows: list[int]) -> Tensor | None:
    """Of the elements that name one place, the last wins, as it does when PyTorch has one thread."""
    rank = 3 if windows else 2
    if len(output_size) != rank or min(output_size) <= 0 or self.numel() == 0:
        return None
    if windows and ([len(each) for each in windows] != [3, 3] or min(windows[0]) <= 0):
        return None
    if indices.dtype != torch.int64 or indices.shape != self.shape or not self.is_floating_point():
        return None
    require_gradient_of(self.shape, self, self.shape[-rank:])
    layout = layout_of(self, rank) if self.is_cpu and rank == 2 else torch.contiguous_format
    index, values = _lines(indices, rank, layout), _lines(self, rank, layout)
    positions = torch.arange(index.shape[1], device=self.device).view(1, -1, 1).expand(index.shape)
    last = index.new_empty(len(index), math.prod(output_size), index.shape[2])
    scatter(last, 1, index, positions, "max", accumulate=False)
    result = new_images(self, (*self.shape[:-rank], *output_size), layout)
    is_unnamed = last < 0
    torch.gather(values, 1, last.clamp_(min=0), out=_lines(result, rank, layout)).masked_fill_(is_unnamed, 0)
    return result


def _unpool_out(*args: Tensor, out: Tensor) -> Tensor | None:
    return deliver(_unpool(*args), out)


_BOTH = ("cpu", "cuda")

ROWS = (
    backward_row(
        "adaptive_max_pool", {"adaptive_max_pool2d": _pool(2, _BOTH), "adaptive_max_pool3d": _pool(3, ())}
    ),
    backward_row("fractional_max_pool", {f"fractional_max_pool{rank}d": _pool(rank, ()) for rank in (2, 3)}),
    backward_row("max_pool3d", {"max_pool3d_with_indices": _pool(3, _BOTH)}),
    Row(
        "max_unpool",
        {f"max_unpool{rank}d": _unpool for rank in (2, 3)}
        | {f"max_unpool{rank}d.out": _unpool_out for rank in (2, 3)},
        ADVICE,
    ),
)
