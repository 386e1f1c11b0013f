"""Max pooling's backward pass, and unpooling, where an index names a place in its own image and channel."""

from typing import Any

import torch
from torch import Tensor

from samebits.torch._kernels.engine import ROUNDED, Indices, Way, require, scatter
from samebits.torch._kernels.replacements import Kernel, Replacement, writing
from samebits.torch._kernels.vision.layouts import (
    ADVICE,
    blocks,
    layout_of,
    new_images,
    replace_backward,
    require_alike,
    require_gradient_of,
)


def _pool(rank: int, keeps_layout: bool) -> Kernel:
    """For the calls that torch_pooling.cpp leaves."""

    def backward(grad: Tensor, self: Tensor, *options: Any) -> Tensor:
        indices = options[-1]
        require_alike(grad, self)
        require_gradient_of(self.shape, grad.shape, indices.shape[-rank:], rank)
        is_alike = indices.dtype == torch.int64 and indices.shape == grad.shape
        require(is_alike and not grad.is_complex(), "the indices do not fit")
        layout = layout_of(self, rank) if keeps_layout else torch.contiguous_format
        result = new_images(grad, self.shape, layout)
        out, winners, values = (blocks(x, rank, layout).flatten(1, rank) for x in (result, indices, grad))
        # A window that lies wholly in the padding has no winner.
        scatter(out, 1, winners, values, Way.ALL_BINS, "sum", Indices.DROP_BAD)
        return result

    return backward


def _unpool(self: Tensor, indices: Tensor, output_size: list[int], *windows: list[int]) -> Tensor:
    """Of the elements that name one place, the last wins, as it does when PyTorch has one thread."""
    rank = 3 if windows else 2
    require(len(output_size) == rank and min(output_size) > 0, "the size is not valid")
    require(not windows or ([len(each) for each in windows] == [3, 3] and min(windows[0]) > 0), "no windows")
    require(indices.dtype == torch.int64 and indices.shape == self.shape and not self.is_complex(), "no fit")
    require(self.dtype in ROUNDED, "images must hold floats")
    require_gradient_of(self.shape, self.shape, self.shape[-rank:], rank)
    layout = layout_of(self, rank) if self.is_cpu and rank == 2 else torch.contiguous_format
    result = new_images(self, (*self.shape[:-rank], *output_size), layout).zero_()
    out, index, values = (blocks(x, rank, layout).flatten(1, rank) for x in (result, indices, self))
    scatter(out, 1, index, values, Way.WRITE)
    return result


REPLACEMENTS = (
    replace_backward(
        "adaptive_max_pool",
        {"adaptive_max_pool2d": _pool(2, True), "adaptive_max_pool3d": _pool(3, False)},
    ),
    replace_backward(
        "fractional_max_pool",
        {f"fractional_max_pool{rank}d": _pool(rank, False) for rank in (2, 3)},
    ),
    replace_backward("max_pool3d", {"max_pool3d_with_indices": _pool(3, True)}),
    Replacement(
        "max_unpool",
        {f"max_unpool{rank}d": _unpool for rank in (2, 3)}
        | {f"max_unpool{rank}d.out": writing(_unpool, "out") for rank in (2, 3)},
        advice=ADVICE,
    ),
)
