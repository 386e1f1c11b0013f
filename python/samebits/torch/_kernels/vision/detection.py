"""torchvision's backward passes. Those that are replaced sample bilinearly, as grid_sample does."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from samebits import _core
from samebits.torch._kernels.engine import Indices, Way, require, scatter, stream_of, weight_type
from samebits.torch._kernels.replacements import Replacement
from samebits.torch._kernels.vision.layouts import ADVICE
from samebits.torch._kernels.vision.sampling import add_to_pixels, new_taps

# About 2 GiB of index and weights.
_MOST_TAPS = 2**27

_Sizes = Sequence[int]


def _add_boxes(shape: _Sizes, grad: Tensor, boxes: Tensor, bins: _Sizes, most: _Sizes, clamp: bool) -> Tensor:
    """The last four arguments are as in `aligned_boxes` of images.hpp."""
    taps = new_taps(boxes, 4 * len(boxes) * math.prod((*bins, *most)))
    _core.trace_boxes(boxes, (shape[0], *shape[2:]), bins, most, clamp, taps, stream_of(grad))
    return add_to_pixels(shape, grad, *taps)


def _roi_align(grad: Tensor, rois: Tensor, scale: float, high: int, wide: int, *options: Any) -> Tensor:
    batch, channels, height, width, ratio, aligned = options
    shape, count = (batch, channels, height, width), rois.shape[0]
    require(rois.dtype == grad.dtype and grad.shape == (count, channels, high, wide), "they do not fit")
    if grad.numel() == 0 or 0 in shape:
        return grad.new_zeros(shape)
    rois = rois.to(weight_type(rois))
    # Reversed, the columns are bottom, right, top and left.
    ends, starts = (rois[:, 1:].flip(1) * scale - 0.5 * aligned).chunk(2, 1)
    sizes = ends - starts if aligned else (ends - starts).clamp_(min=1)
    if ratio > 0:
        samples, most = torch.full_like(sizes, ratio), [ratio, ratio]
    else:
        # By a number, the division would be a product with a reciprocal, which could round past a whole.
        samples = (sizes / torch.stack([sizes.new_full((), n) for n in (high, wide)])).ceil_()
        most = samples.nan_to_num(0).clamp_(0, _MOST_TAPS).amax(0).long().tolist()
    require(4 * count * high * wide * most[0] * most[1] <= _MOST_TAPS, "there are too many samples")
    boxes = torch.cat([rois[:, :1], starts, sizes, samples, rois.new_ones(count, 1)], 1).contiguous()
    return _add_boxes(shape, grad.flatten(2), boxes, (high, wide), most, True)


def _deform_conv(*args: Any, original: Any) -> tuple[Tensor, ...]:
    # The other four gradients have no atomics. This also checks the arguments.
    racy, *others = original(*args)
    grad, input, weight, offset, mask, _, *steps, groups, offset_groups, use_mask = args
    if grad.numel() == 0 or input.numel() == 0:
        return racy, *others
    batch, channels, *lengths = input.shape
    images, window = batch * offset_groups, weight.shape[2:]
    filters = weight.reshape(groups, len(weight) // groups, -1).transpose(1, 2)
    columns = filters @ grad.reshape(batch, groups, len(weight) // groups, -1)
    offset = offset.reshape(images, *window, 2, *grad.shape[2:])
    # Each point is a box of no size, with one sample.
    boxes = offset.new_zeros(images, *window, *grad.shape[2:], 8, dtype=weight_type(offset))
    boxes[..., 0] = torch.arange(images, device=grad.device).view(-1, 1, 1, 1, 1)
    boxes[..., 5:] = 1
    for axis in 0, 1:
        stride, padding, dilation = steps[axis::2]
        trailing = [1] * (1 - axis)
        in_window = torch.arange(window[axis], device=grad.device).view(-1, *trailing, 1, 1) * dilation
        corner = torch.arange(grad.shape[2 + axis], device=grad.device).view(-1, *trailing) * stride - padding
        boxes[..., 1 + axis] = corner + in_window + offset[:, :, :, axis].to(boxes.dtype)
    if use_mask:
        boxes[..., 7] = mask.reshape(boxes.shape[:-1])
    shape = images, channels // offset_groups, *lengths
    result = _add_boxes(shape, columns.view(*shape[:2], -1), boxes.view(-1, 8), (1, 1), (1, 1), False)
    return result.view(input.shape), *others


def _roi_pool(grad: Tensor, rois: Tensor, argmax: Tensor, *options: Any) -> Tensor:
    """`argmax` has the pixel that won each bin, or -1."""
    batch, channels, height, width = shape = options[-4:]
    require(grad.dim() == 4 and argmax.shape == grad.shape and len(rois) == len(grad), "they do not fit")
    planes = rois[:, :1].long() * channels + torch.arange(channels, device=grad.device)
    index = (planes[:, :, None, None] * (height * width) + argmax).masked_fill_(argmax < 0, -1)
    pixels = grad.new_empty(batch * channels * height * width)
    return scatter(pixels, 0, index.view(-1), grad.reshape(-1), Way.ALL_BINS, "sum", Indices.DROP_BAD).view(
        shape
    )


REPLACEMENTS = (
    Replacement(
        "roi_align_backward",
        {"_roi_align_backward": _roi_align},
        advice="Its boxes take too many samples. Set sampling_ratio.",
        namespace="torchvision",
    ),
    Replacement(
        "deform_conv2d_backward",
        {"_deform_conv2d_backward": _deform_conv},
        advice=ADVICE,
        takes_original=True,
        namespace="torchvision",
    ),
    Replacement(
        "roi_pool_backward", {"_roi_pool_backward": _roi_pool}, advice=ADVICE, namespace="torchvision"
    ),
    Replacement(
        "ps_roi_backward",
        dict.fromkeys(("_ps_roi_pool_backward", "_ps_roi_align_backward")),
        advice="Use roi_align, or run it on the CPU.",
        dispatch_keys=("CUDA",),
        namespace="torchvision",
    ),
)
