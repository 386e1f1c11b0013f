"""The backward passes of resizing, average pooling and padding, whose axes each have their own geometry."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from samebits import _core
from samebits.torch._kernels.engine import ROUNDED, Indices, Way, require, scatter, stream_of, weight_type
from samebits.torch._kernels.replacements import Kernel, Replacement, writing
from samebits.torch._kernels.vision import axes
from samebits.torch._kernels.vision.layouts import (
    ADVICE,
    blocks,
    layout_of,
    new_images,
    replace_backward,
    require_alike,
    require_gradient_of,
)
from samebits.torch._kernels.vision.tables import table_of

_PLAIN = torch.contiguous_format
# One thread adds all the terms of a place. It holds up the call if they are more than this many, and more
# than its share of the gradient among this many threads.
_MANY_TERMS = 2048
_THREADS = 4096

_Lengths = tuple[int, ...]
_remembered = functools.lru_cache(maxsize=128)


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


class _Geometry(NamedTuple):
    """What follows from the shapes and options of a call. To work it out costs more than a small kernel."""

    shape: tuple[int, ...]
    each_axis: tuple[axes.Axis, ...]
    is_crowded: bool


def _geometry(shape: _Lengths, grad_shape: _Lengths, each_axis: Iterable[axes.Axis]) -> _Geometry:
    each_axis = tuple(each_axis)
    pixels = max(math.prod(lengths[-len(each_axis) :]) for lengths in (shape, grad_shape))
    require(pixels < 2**31, "the image is too large")
    most_terms = math.prod(axis.most_readers for axis in each_axis)
    return _Geometry(shape, each_axis, most_terms > max(_MANY_TERMS, math.prod(grad_shape) / _THREADS))


def _transposed(grad: Tensor, geometry: _Geometry, layout: torch.memory_format) -> Tensor:
    shape, each_axis, is_crowded = geometry
    result, rank, stream = new_images(grad, shape, layout), len(each_axis), stream_of(grad)
    are_plain = layout is _PLAIN and not is_crowded and not grad.is_complex()
    if are_plain:
        out, values = result, grad.contiguous()
    else:
        out, values = blocks(result, rank, layout), blocks(grad, rank, layout)
    if is_crowded:
        _scatter_taps(out, values, each_axis)
    else:
        tables = [table_of(axis, n, grad, stream) for axis, n in zip(each_axis, shape[-rank:], strict=True)]
        _core.scatter_separably(out, values, not are_plain, tables, stream)
    return result


def _resize(operator: str, rank: int, width: int, keeps_layout: bool) -> Kernel:
    @_remembered
    def geometry_of(
        grad_shape: _Lengths,
        output_size: _Lengths,
        shape: _Lengths,
        align_corners: bool,
        scales: tuple[float | None, ...],
        original: Any,
    ) -> _Geometry:
        require_gradient_of(shape, grad_shape, output_size, rank)
        require(len(shape) == rank + 2, "the sizes are not valid")
        forward, changes_size = getattr(torch.ops.aten, operator).default, shape[2:] != output_size
        shared = align_corners, changes_size, forward, rank, width, operator.endswith("_aa"), original
        lengths = zip(shape[2:], output_size, (*scales, *[None] * rank), strict=False)
        return _geometry(shape, grad_shape, (axes.Resized(n, m, scale, *shared) for n, m, scale in lengths))

    def backward(
        grad: Tensor,
        output_size: list[int],
        input_size: list[int],
        align_corners: bool,
        *scales: float | None,
        original: Any,
    ) -> Tensor:
        require(grad.is_floating_point() and grad.dtype in ROUNDED, "images must hold floats")
        sizes = grad.shape, tuple(output_size), tuple(input_size)
        geometry = geometry_of(*sizes, align_corners, scales, original)
        return _transposed(grad, geometry, layout_of(grad, rank) if keeps_layout else _PLAIN)

    return backward


def _pad(rank: int, reflects: bool) -> Kernel:
    @_remembered
    def geometry_of(grad_shape: _Lengths, shape: _Lengths, padding: _Lengths) -> _Geometry:
        require(len(padding) == 2 * rank and len(shape) > rank, "the padding does not fit")
        sides = list(zip(shape[-rank:], padding[-2::-2], padding[::-2], strict=True))
        require_gradient_of(shape, grad_shape, [sum(parts) for parts in sides], rank)
        require(not reflects or all(max(ends) < length for length, *ends in sides), "the padding is too wide")
        each_axis = (axes.Padded(n, n + before + after, before, reflects) for n, before, after in sides)
        return _geometry(shape, grad_shape, each_axis)

    def backward(grad: Tensor, self: Tensor, padding: list[int]) -> Tensor:
        require_alike(grad, self)
        geometry = geometry_of(grad.shape, self.shape, tuple(padding))
        return _transposed(grad, geometry, layout_of(self, rank) if self.is_cpu else _PLAIN)

    return backward


def _adaptive_average(rank: int) -> Kernel:
    @_remembered
    def geometry_of(grad_shape: _Lengths, shape: _Lengths) -> _Geometry:
        require_gradient_of(shape, grad_shape, grad_shape[-rank:], rank)
        return _geometry(shape, grad_shape, map(axes.AdaptiveWindows, shape[-rank:], grad_shape[-rank:]))

    def backward(grad: Tensor, self: Tensor) -> Tensor:
        require_alike(grad, self)
        geometry = geometry_of(grad.shape, self.shape)
        return _transposed(grad, geometry, layout_of(self, rank) if rank == 2 else _PLAIN)

    return backward


def _window_count(window: Sequence[int], ceil_mode: bool) -> int:
    length, width, stride, padding = window
    require(width > 0 and stride > 0 and 0 <= padding <= width // 2, "the window is not valid")
    count = (length + 2 * padding - width + (stride - 1) * ceil_mode) // stride + 1
    # The last window must start inside the image.
    return count - (ceil_mode and (count - 1) * stride >= length + padding)


@_remembered
def _sliding_geometry(
    grad_shape: _Lengths,
    shape: _Lengths,
    kernel_size: _Lengths,
    stride: _Lengths,
    padding: _Lengths,
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> _Geometry:
    options = [each * 3 if len(each) == 1 else each for each in (kernel_size, stride or kernel_size, padding)]
    require(all(len(each) == 3 for each in options) and len(shape) > 3 and divisor != 0, "not valid")
    windows = list(zip(shape[-3:], *options, strict=True))
    require_gradient_of(shape, grad_shape, [_window_count(window, ceil_mode) for window in windows], 3)
    divisors = (None, None, None) if divisor is None else (1, 1, divisor)
    each_axis = (
        axes.SlidingWindows(inputs, outputs, width, step, pad, counts_padding, own)
        for (inputs, width, step, pad), outputs, own in zip(windows, grad_shape[-3:], divisors, strict=True)
    )
    return _geometry(shape, grad_shape, each_axis)


def _average_3d(grad: Tensor, self: Tensor, *options: Any) -> Tensor:
    require_alike(grad, self)
    geometry = _sliding_geometry(grad.shape, self.shape, *map(tuple, options[:3]), *options[3:])
    return _transposed(grad, geometry, _PLAIN)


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

REPLACEMENTS = (
    replace_backward(
        "interpolate",
        {name: _resize(name, *facts) for name, facts in _RESIZES.items()},
        takes_original=True,
        optional=("_upsample_lanczos2d_aa_backward", "_upsample_lanczos2d_aa_backward.grad_input"),
    ),
    Replacement(
        "adaptive_avg_pool_backward",
        {
            "_adaptive_avg_pool2d_backward": _adaptive_average(2),
            "_adaptive_avg_pool3d_backward": _adaptive_average(3),
            "adaptive_avg_pool3d_backward.grad_input": writing(_adaptive_average(3), "grad_input"),
        },
        advice=ADVICE,
    ),
    replace_backward("avg_pool3d", {"avg_pool3d": _average_3d}),
    *(
        replace_backward(name, {f"{name}{rank}d": _pad(rank, reflects) for rank in (1, 2, 3)})
        for name, reflects in (("reflection_pad", True), ("replication_pad", False))
    ),
)
