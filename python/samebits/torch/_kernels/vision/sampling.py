"""The backward pass of grid_sample: a weighted scatter of points into pixels, with channels as rows."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from samebits import _core
from samebits.torch._kernels.engine import ROUNDED, Indices, Way, require, scatter, stream_of, weight_type
from samebits.torch._kernels.replacements import Replacement
from samebits.torch._kernels.vision.layouts import ADVICE

# By PyTorch's numbers for the modes: bilinear, nearest, bicubic.
_PIXELS_PER_AXIS = (2, 1, 4)
_BILINEAR = 0
_ZEROS, _BORDER, _REFLECTION = range(3)


def new_taps(like: Tensor, count: int) -> list[Tensor]:
    """An index, a gather and weights, for the library to fill."""
    return [like.new_empty(count, dtype=each) for each in (torch.int32, torch.int32, weight_type(like))]


def add_to_pixels(
    shape: Sequence[int], grad: Tensor, index: Tensor, gather: Tensor, weights: Tensor
) -> Tensor:
    """Dense images, in which pixel index[t] takes point gather[t] of `grad` times weights[t], or none for -1.

    `grad` is images x channels x points. Pixels and points are numbered through all the images.
    """
    if grad.numel() == 0 or 0 in shape:
        return grad.new_zeros(shape)
    channels = shape[1]
    # A GPU thread loads four channels at once, if the rows are made of whole fours.
    spare = -channels % 4 if grad.is_cuda and channels > 1 else 0
    rows = grad.transpose(1, 2)
    rows = (torch.constant_pad_nd(rows, (0, spare)) if spare else rows).contiguous().flatten(0, 1)
    pixels = grad.new_empty(shape[0], math.prod(shape[2:]), channels + spare)
    scatter(pixels.flatten(0, 1), 0, index, rows, Way.ALL_BINS, "sum", Indices.DROP_BAD, gather, weights)
    return pixels[..., :channels].transpose(1, 2).contiguous().view(shape)


def _backward(
    grad: Tensor,
    input: Tensor,
    grid: Tensor,
    mode: int,
    padding: int,
    align_corners: bool,
    output_mask: Sequence[bool],
) -> tuple[Tensor | None, Tensor]:
    rank = input.dim() - 2
    require(rank in (2, 3) and grid.shape == (len(input), *grad.shape[2:], rank), "the shapes do not fit")
    require(input.dtype in ROUNDED and not input.is_complex(), "images must hold floats")
    require(
        grad.dtype == grid.dtype == input.dtype and grad.dim() == input.dim(), "the gradient does not fit"
    )
    require(mode in range(3) and padding in range(3), "the mode is not known")
    count, per_axis = math.prod(grid.shape[1:-1]), _PIXELS_PER_AXIS[mode]
    points, grad = grid.reshape(len(grid), count, rank).contiguous(), grad.flatten(2)
    # PyTorch gives this a tensor even if it is not wanted.
    to_grid = grid.new_empty(grid.shape) if output_mask[1] else grid.new_zeros(grid.shape)
    slopes = to_grid.view(points.shape) if output_mask[1] else None
    samples = input, points, grad, (per_axis, align_corners, padding == _REFLECTION, padding != _ZEROS)
    taps = None
    if output_mask[0]:
        to_input = input.new_empty(input.shape)
        if _core.trace_samples(*samples, to_input, None, slopes, stream_of(input)):
            return to_input, to_grid
        del to_input
        taps = new_taps(grid, len(grid) * count * per_axis**rank)
    _core.trace_samples(*samples, None, taps, slopes, stream_of(input))
    return taps and add_to_pixels(input.shape, grad, *taps), to_grid


def _cudnn_backward(self: Tensor, grid: Tensor, grad_output: Tensor) -> tuple[Tensor | None, Tensor]:
    return _backward(grad_output, self, grid, _BILINEAR, _ZEROS, True, (True, True))


REPLACEMENTS = (
    Replacement(
        "grid_sample_backward",
        {
            "grid_sampler_2d_backward": _backward,
            "grid_sampler_3d_backward": _backward,
            "cudnn_grid_sampler_backward": _cudnn_backward,
        },
        advice=ADVICE,
        optional=("cudnn_grid_sampler_backward",),
    ),
)
