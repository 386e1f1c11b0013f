"""The backward passes of resizing, average pooling and padding, whose axes each have their own geometry."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from samebits import _core
from samebits.torch._kernels.engine import Indices, Way, require, scatter, stream_of, weight_type
from samebits.torch._kernels.rows import Kernel, Row, writing
from samebits.torch._kernels.vision import axes
from samebits.torch._kernels.vision.layouts import (
    ADVICE,
    backward_row,
    blocks,
    layout_of,
    new_images,
    require_alike,
    require_gradient_of,
)
from samebits.torch._kernels.vision.tables import table_of

_PLAIN = torch.contiguous_format
# One thread adds all the terms of a place. It holds up the call if they are more than this many, and more
# than its share of the gradient among this many threads.
_MANY_TERMS = 2048
_THREADS = 4096


def _scatter_taps(out: Tensor, values: Tensor, geometry: Sequence[axes.Axis]) -> None:
    """Lists the taps of a whole image, for a scatter, which shares out the terms of a crowded place."""
    like = values.new_empty(0, dtype=weight_type(values))
    index: Any = None
    gather: Any = None
    weights: Any = None
    for axis, inputs, outputs in zip(geometry, out.shape[1:], values.shape[1:], strict=False):
        taps = axis.taps(like)
        to, source = (x.reshape(-1) for x in torch.broadcast_tensors(taps.inputs, taps.outputs))
        index = to if index is None else (index[:, None] * inputs + to).view(-1)
        if taps.weights is not None:
            own = taps.weights.reshape(-1)
            gather = source if gather is None else (gather[:, None] * outputs + source).view(-1)
            weights = own if weights is None else (weights[:, None] * own).view(-1)
    if weights is not None:
        index = index.masked_fill(weights == 0, -1)
    rank = len(geometry)
    out, values = out.flatten(1, rank), values.flatten(1, rank)
    scatter(out, 1, index, values, Way.ALL_BINS, "sum", Indices.DROP_BAD, gather, weights)


def _transposed(
    grad: Tensor, shape: Sequence[int], geometry: Sequence[axes.Axis], layout: torch.memory_format
) -> Tensor:
    result, rank = new_images(grad, shape, layout), len(geometry)
    require(max(math.prod(shape[-rank:]), math.prod(grad.shape[-rank:])) < 2**31, "the image is too large")
    out, values = blocks(result, rank, layout), blocks(grad, rank, layout)
    if math.prod(axis.most_readers for axis in geometry) > max(_MANY_TERMS, grad.numel() / _THREADS):
        _scatter_taps(out, values, geometry)
    else:
        tables = [table_of(axis, length, grad) for axis, length in zip(geometry, shape[-rank:], strict=True)]
        _core.scatter_separably(out, values, tables, stream_of(grad))
    return result


def _resize(operator: str, rank: int, width: int, keeps_layout: bool) -> Kernel:
    def backward(
        grad: Tensor,
        output_size: list[int],
        input_size: list[int],
        align_corners: bool,
        *scales: float | None,
        original: Any,
    ) -> Tensor:
        require_gradient_of(input_size, grad, output_size, rank)
        require(len(input_size) == rank + 2 and not grad.is_complex(), "the sizes are not valid")
        forward, changes_size = getattr(torch.ops.aten, operator).default, input_size[2:] != output_size
        shared = align_corners, changes_size, forward, rank, width, operator.endswith("_aa"), original
        lengths = zip(input_size[2:], output_size, (*scales, *[None] * rank), strict=False)
        geometry = [axes.Resized(inputs, outputs, scale, *shared) for inputs, outputs, scale in lengths]
        return _transposed(grad, input_size, geometry, layout_of(grad, rank) if keeps_layout else _PLAIN)

    return backward


def _pad(rank: int, reflects: bool) -> Kernel:
    def backward(grad: Tensor, self: Tensor, padding: list[int]) -> Tensor:
        require_alike(grad, self)
        require(len(padding) == 2 * rank and self.dim() > rank, "the padding does not fit")
        sides = list(zip(self.shape[-rank:], padding[-2::-2], padding[::-2], strict=True))
        require_gradient_of(self.shape, grad, [sum(parts) for parts in sides], rank)
        require(not reflects or all(max(ends) < length for length, *ends in sides), "the padding is too wide")
        geometry = [
            axes.Padded(length, length + before + after, before, reflects) for length, before, after in sides
        ]
        return _transposed(grad, self.shape, geometry, layout_of(self, rank) if self.is_cpu else _PLAIN)

    return backward


def _adaptive_average(rank: int) -> Kernel:
    def backward(grad: Tensor, self: Tensor) -> Tensor:
        require_alike(grad, self)
        require_gradient_of(self.shape, grad, grad.shape[-rank:], rank)
        geometry = list(map(axes.AdaptiveWindows, self.shape[-rank:], grad.shape[-rank:]))
        return _transposed(grad, self.shape, geometry, layout_of(self, rank) if rank == 2 else _PLAIN)

    return backward


def _window_count(length: int, width: int, stride: int, padding: int, ceil_mode: bool) -> int:
    require(width > 0 and stride > 0 and 0 <= padding <= width // 2, "the window is not valid")
    count = (length + 2 * padding - width + (stride - 1) * ceil_mode) // stride + 1
    # The last window must start inside the image.
    return count - (ceil_mode and (count - 1) * stride >= length + padding)


def _average_3d(
    grad: Tensor,
    self: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    require_alike(grad, self)
    options = [each * 3 if len(each) == 1 else each for each in (kernel_size, stride or kernel_size, padding)]
    require(all(len(each) == 3 for each in options) and self.dim() > 3 and divisor_override != 0, "not valid")
    windows = list(zip(self.shape[-3:], *options, strict=True))
    require_gradient_of(self.shape, grad, [_window_count(*window, ceil_mode) for window in windows], 3)
    divisors = (None, None, None) if divisor_override is None else (1, 1, divisor_override)
    geometry = [
        axes.SlidingWindows(inputs, outputs, width, step, pad, count_include_pad, divisor)
        for (inputs, width, step, pad), outputs, divisor in zip(
            windows, grad.shape[-3:], divisors, strict=True
        )
    ]
    return _transposed(grad, self.shape, geometry, _PLAIN)


# The spatial axes, the filter's width, and whether the result follows a gradient that is channels-last.
_RESIZES = {
    "upsample_linear1d": (1, 2, False),
    "upsample_bilinear2d": (2, 2, True),
    "upsample_bicubic2d": (2, 4, False),
    "upsample_trilinear3d": (3, 2, True),
    "_upsample_bilinear2d_aa": (2, 2, True),
    "_upsample_bicubic2d_aa": (2, 4, False),
    "_upsample_lanczos2d_aa": (2, 6, False),
}

ROWS = (
    backward_row(
        "interpolate",
        {name: _resize(name, *facts) for name, facts in _RESIZES.items()},
        takes_original=True,
        optional=("_upsample_lanczos2d_aa_backward", "_upsample_lanczos2d_aa_backward.grad_input"),
    ),
    Row(
        "adaptive_avg_pool_backward",
        {
            "_adaptive_avg_pool2d_backward": _adaptive_average(2),
            "_adaptive_avg_pool3d_backward": _adaptive_average(3),
            "adaptive_avg_pool3d_backward.grad_input": writing(_adaptive_average(3), "grad_input"),
        },
        advice=ADVICE,
    ),
    backward_row("avg_pool3d", {"avg_pool3d": _average_3d}),
    *(
        backward_row(name, {f"{name}{rank}d": _pad(rank, reflects) for rank in (1, 2, 3)})
        for name, reflects in (("reflection_pad", True), ("replication_pad", False))
    ),
)
