"""The geometry of resizing, pooling and padding along one axis.

Each function takes the lengths of the forward pass's input and output, an empty tensor with the weights' type
and device, and its own options. For each output it gives a row of the positions that it read, and a row of
their weights. A weight of zero stands for no position.
"""

import math
from typing import Any

import torch
from torch import Tensor

Taps = tuple[Tensor, Tensor]


def resized(
    inputs: int,
    outputs: int,
    like: Tensor,
    forward: Any,
    rank: int,
    width: int,
    align_corners: bool,
    scale: float | None,
    changes_size: bool,
) -> Taps:
    """Reads the weights off the forward pass itself, so that they are its own on every device and release.

    `width` is the most neighbours that an output reads. Combs with teeth that far apart show each weight.
    """
    positions = torch.arange(inputs, device=like.device)
    first_teeth = torch.arange(min(width, inputs), device=like.device).unsqueeze(1)
    combs = (positions % width == first_teeth).to(like.dtype)
    # A second set, in which each tooth has its number for a height, shows which tooth that was.
    probes = torch.cat([combs, combs * (positions // width)]).view(1, -1, *[1] * (rank - 1), inputs)
    # If no axis changes its length, PyTorch copies, whatever the scales are.
    lengths = [1 + changes_size] * (rank - 1) + [outputs]
    seen = forward(probes, lengths, align_corners, *[1.0] * (rank - 1), scale)
    weights, heights = seen.reshape(2, len(combs), -1, outputs)[:, :, 0]
    teeth = (heights / weights).nan_to_num_(0, 0, 0).round_().long()
    return (teeth * width + first_teeth).clamp_(0, inputs - 1).T, weights.T


def filter_width(inputs: int, outputs: int, scale: float | None, taps: int, antialias: bool) -> int:
    stretch = max(1, inputs / outputs, (inputs - 1) / max(outputs - 1, 1), 1 / (scale or 1))
    return math.ceil(taps * stretch) + 2 if antialias else taps


def padded(inputs: int, outputs: int, like: Tensor, forward: Any, before: int) -> Taps:
    positions = torch.arange(inputs, dtype=torch.float64, device=like.device).view(1, 1, -1)
    read = forward(positions, [before, outputs - inputs - before])
    return read.view(-1, 1).long(), like.new_ones(outputs, 1)


def _windows(starts: Tensor, ends: Tensor, width: int, divisors: Tensor, like: Tensor) -> Taps:
    positions = starts.unsqueeze(1) + torch.arange(width, device=like.device)
    return positions, (positions < ends.unsqueeze(1)).to(like.dtype) / divisors.unsqueeze(1)


def adaptive_windows(inputs: int, outputs: int, like: Tensor) -> Taps:
    bounds = torch.arange(outputs + 1, device=like.device) * inputs
    starts, ends = bounds[:-1] // outputs, (bounds[1:] + (outputs - 1)) // outputs
    return _windows(starts, ends, inputs // outputs + 2, ends - starts, like)


def sliding_windows(
    inputs: int,
    outputs: int,
    like: Tensor,
    width: int,
    stride: int,
    padding: int,
    counts_padding: bool,
    divisor: int | None,
) -> Taps:
    starts = torch.arange(outputs, device=like.device) * stride - padding
    ends = (starts + width).clamp_(max=inputs + padding)
    first, last = starts.clamp(min=0), ends.clamp(max=inputs)
    counts = ends - starts if counts_padding else last - first
    return _windows(
        first, last, width, counts.clamp_(min=1) if divisor is None else counts.fill_(divisor), like
    )
