"""Max pooling's backward pass, and unpooling, where an index names a place in its own image and channel."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from samebits import _core
from samebits.torch._kernels.engine import Indices, Way, require, scatter, stream_of
from samebits.torch._kernels.rows import Kernel, Row, writing
from samebits.torch._kernels.vision.layouts import (
    ADVICE,
    backward_row,
    blocks,
    layout_of,
    new_images,
    require_alike,
    require_gradient_of,
)

# With more windows than this around each, a scatter costs less than looking through them.
_MOST_NEIGHBOURS = 125

# From the lengths of the input's and the output's axes, and the operator's options, it gives for each axis
# how far apart two windows can be and still overlap.
_Reaches = Callable[..., list[int]]


def _for_each_axis(option: Sequence[int], rank: int) -> Sequence[int]:
    require(len(option) in (1, rank) and min(option) > 0, "an option is not valid")
    return list(option) * rank if len(option) == 1 else option


def _adaptive(inputs: Sequence[int], outputs: Sequence[int]) -> list[int]:
    return [0 if n % m == 0 else -(-m // n) for n, m in zip(inputs, outputs, strict=True)]


def _fractional(
    inputs: Sequence[int], outputs: Sequence[int], widths: list[int], size: list[int]
) -> list[int]:
    """Windows start at least `step` apart, less one for the rounding."""
    require(list(outputs) == size, "the gradient does not fit")
    widths_by_axis = _for_each_axis(widths, len(inputs))
    steps = [(n - width) / max(m - 1, 1) for n, m, width in zip(inputs, outputs, widths_by_axis, strict=True)]
    return [int(width / max(step, 0.5)) for width, step in zip(widths_by_axis, steps, strict=True)]


def _sliding(
    inputs: Sequence[int], outputs: Sequence[int], widths: list[int], strides: list[int], *options: Any
) -> list[int]:
    windows = (_for_each_axis(each, len(inputs)) for each in (widths, strides or widths, options[1]))
    return [(width - 1) * dilation // stride for width, stride, dilation in zip(*windows, strict=True)]


def _pool(rank: int, reaches_of: _Reaches, keeps_layout: bool) -> Kernel:
    def backward(grad: Tensor, self: Tensor, *options: Any) -> Tensor:
        indices = options[-1]
        require_alike(grad, self)
        require_gradient_of(self.shape, grad, indices.shape[-rank:], rank)
        require(
            indices.dtype == torch.int64 and indices.shape == grad.shape and not grad.is_complex(), "no fit"
        )
        reaches = reaches_of(self.shape[-rank:], grad.shape[-rank:], *options[:-1])
        layout = layout_of(self, rank) if keeps_layout else torch.contiguous_format
        result = new_images(grad, self.shape, layout)
        winners, values = blocks(indices, rank, layout), blocks(grad, rank, layout)
        out = blocks(result, rank, layout).flatten(1, rank)
        if math.prod(2 * reach + 1 for reach in reaches) <= _MOST_NEIGHBOURS and grad.numel() < 2**31 - 1:
            _core.add_at_winners(out, values, winners, reaches, stream_of(grad))
        else:
            # A window that lies wholly in the padding has no winner.
            scatter(
                out,
                1,
                winners.flatten(1, rank),
                values.flatten(1, rank),
                Way.ALL_BINS,
                "sum",
                Indices.DROP_BAD,
            )
        return result

    return backward


def _unpool(self: Tensor, indices: Tensor, output_size: list[int], *windows: list[int]) -> Tensor:
    """Of the elements that name one place, the last wins, as it does when PyTorch has one thread."""
    rank = 3 if windows else 2
    require(len(output_size) == rank and min(output_size) > 0, "the size is not valid")
    require(not windows or ([len(each) for each in windows] == [3, 3] and min(windows[0]) > 0), "no windows")
    require(indices.dtype == torch.int64 and indices.shape == self.shape and not self.is_complex(), "no fit")
    require_gradient_of(self.shape, self, self.shape[-rank:], rank)
    layout = layout_of(self, rank) if self.is_cpu and rank == 2 else torch.contiguous_format
    result = new_images(self, (*self.shape[:-rank], *output_size), layout).zero_()
    out, index, values = (blocks(x, rank, layout).flatten(1, rank) for x in (result, indices, self))
    scatter(out, 1, index, values, Way.WRITE)
    return result


ROWS = (
    backward_row(
        "adaptive_max_pool",
        {"adaptive_max_pool2d": _pool(2, _adaptive, True), "adaptive_max_pool3d": _pool(3, _adaptive, False)},
    ),
    backward_row(
        "fractional_max_pool",
        {f"fractional_max_pool{rank}d": _pool(rank, _fractional, False) for rank in (2, 3)},
    ),
    backward_row("max_pool3d", {"max_pool3d_with_indices": _pool(3, _sliding, True)}),
    Row(
        "max_unpool",
        {f"max_unpool{rank}d": _unpool for rank in (2, 3)}
        | {f"max_unpool{rank}d.out": writing(_unpool, "out") for rank in (2, 3)},
        advice=ADVICE,
    ),
)
