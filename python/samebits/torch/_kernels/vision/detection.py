"""torchvision's backward passes. Those that are replaced sample bilinearly, as grid_sample does."""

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

# Along the last axis, the pixels that a point reads, or -1, and their weights.
_Taps = tuple[Tensor, Tensor]


def _neighbours(at: Tensor, length: int) -> _Taps:
    below = at.floor()
    pixels, past = torch.stack([below, below + 1], -1), at - below
    pixels = torch.where((pixels >= 0) & (pixels < length), pixels, -1)
    return pixels.long(), torch.stack([1 - past, past], -1)


def _add_samples(shape: tuple[int, ...], grad: Tensor, images: Tensor, down: _Taps, across: _Taps) -> Tensor:
    """`images` and the taps broadcast to the points of `grad`, the taps with one more axis."""
    y, x, images = down[0].unsqueeze(-1), across[0].unsqueeze(-2), images[..., None, None]
    index = ((images * shape[2] + y) * shape[3] + x).masked_fill_((y < 0) | (x < 0), -1)
    weights = down[1].unsqueeze(-1) * across[1].unsqueeze(-2)
    gather = torch.arange(index.numel(), device=index.device) // max(1, y.shape[-2] * x.shape[-1])
    return add_to_pixels(shape, grad, index.view(-1), gather, weights.reshape(-1))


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
    entries = 4 * count * high * wide * most[0] * most[1]
    require(entries <= _MOST_TAPS, "there are too many samples")
    boxes, taps = torch.cat([rois[:, :1], starts, sizes, samples], 1).contiguous(), new_taps(rois, entries)
    _core.trace_boxes(boxes, (batch, height, width), (high, wide), most, taps, stream_of(grad))
    return add_to_pixels(shape, grad.flatten(2), *taps)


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
    offset = offset.reshape(images, *window, 2, *grad.shape[2:]).to(weight_type(offset))
    taps = []
    for axis in 0, 1:
        stride, padding, dilation = steps[axis::2]
        trailing = [1] * (1 - axis)
        in_window = torch.arange(window[axis], device=grad.device).view(-1, *trailing, 1, 1) * dilation
        corner = torch.arange(grad.shape[2 + axis], device=grad.device).view(-1, *trailing) * stride - padding
        taps.append(_neighbours(corner + in_window + offset[:, :, :, axis], lengths[axis]))
    if use_mask:
        taps[0][1].mul_(mask.reshape(*taps[0][1].shape[:-1], 1))
    shape = images, channels // offset_groups, *lengths
    numbers = torch.arange(images, device=grad.device).view(-1, 1, 1, 1, 1)
    return _add_samples(shape, columns.view(*shape[:2], -1), numbers, *taps).view(input.shape), *others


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
