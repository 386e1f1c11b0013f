"""The backward passes of resizing, average pooling and padding, whose axes each have their own geometry."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from samebits import _core
from samebits._typing import Array
from samebits.torch._switch.engine import stream_of, weight_type
from samebits.torch._switch.rows import Kernel
from samebits.torch._switch.vision import axes
from samebits.torch._switch.vision.layouts import (
    backward_row,
    blocks,
    layout_of,
    new_images,
    require_gradient_of,
)

_aten = torch.ops.aten
_PLAIN = torch.contiguous_format

# A function of axes.py, and its options.
Axis = tuple[Callable[..., axes.Taps], tuple[Any, ...]]


def _table(axis: Axis, inputs: int, outputs: int, dtype: torch.dtype, device: torch.device) -> list[Array]:
    """The axis's taps by the position that they read, as `tap_table` in front_end.hpp has them."""
    describe, options = axis
    positions, weights = describe(inputs, outputs, torch.empty(0, dtype=dtype, device=device), *options)
    if positions.numel() >= 2**31:
        raise ValueError("an axis has too many taps")
    keys, order = positions.masked_fill(weights == 0, inputs).reshape(-1).sort(stable=True)
    starts = torch.searchsorted(keys, torch.arange(inputs + 1, device=device), out_int32=True)
    return [starts, (order // positions.shape[1]).int(), weights.reshape(-1).index_select(0, order)]


@functools.lru_cache(maxsize=256)
def _kept_table(stream: int, *key: Any) -> list[Array]:
    # PyTorch's allocator may be filling the pool of a CUDA graph, which must hold nothing that lasts.
    return [x if x.is_cpu else _core.copy_in_kernel(x, stream) for x in _table(*key)]


def _transposed(
    grad: Tensor, shape: Sequence[int], geometry: Sequence[Axis], layout: torch.memory_format
) -> Tensor:
    result, rank, stream = new_images(grad, shape, layout), len(geometry), stream_of(grad)
    if grad.numel() == 0 or result.numel() == 0:
        return result.zero_()
    # A graph would outlive the tables that are kept, so it makes its own.
    is_captured = grad.is_cuda and torch.cuda.is_current_stream_capturing()
    find: Callable[..., list[Array]] = _table if is_captured else functools.partial(_kept_table, stream)
    kind = weight_type(grad), grad.device
    tables = [find(*each, *kind) for each in zip(geometry, shape[-rank:], grad.shape[-rank:], strict=True)]
    _core.scatter_separably(blocks(result, rank, layout), blocks(grad, rank, layout), tables, stream)
    return result


def _resize(operator: str, rank: int, taps: int, keeps_layout: bool) -> Kernel:
    def backward(
        grad: Tensor, output_size: list[int], input_size: list[int], align_corners: bool, *given: float | None
    ) -> Tensor:
        require_gradient_of(input_size, grad, output_size)
        if len(input_size) != rank + 2 or min(*input_size[2:], *output_size) <= 0:
            raise ValueError("the sizes are not valid")
        forward, changes_size = getattr(_aten, operator).default, input_size[2:] != output_size
        geometry: list[Axis] = []
        for inputs, outputs, scale in zip(
            input_size[2:], output_size, (*given, *[None] * rank), strict=False
        ):
            width = axes.filter_width(inputs, outputs, scale, taps, operator.endswith("_aa"))
            geometry.append((axes.resized, (forward, rank, width, align_corners, scale, changes_size)))
        return _transposed(grad, input_size, geometry, layout_of(grad, rank) if keeps_layout else _PLAIN)

    return backward


def _require_same_type(grad: Tensor, self: Tensor) -> None:
    if grad.dtype != self.dtype or grad.device != self.device:
        raise TypeError("the gradient has another type or device")


def _pad(forward: Any, rank: int) -> Kernel:
    def backward(grad: Tensor, self: Tensor, padding: list[int]) -> Tensor:
        _require_same_type(grad, self)
        befores, afters = padding[-2::-2], padding[::-2]
        lengths = [sum(parts) for parts in zip(self.shape[-rank:], befores, afters, strict=True)]
        require_gradient_of(self.shape, grad, lengths)
        geometry: list[Axis] = [(axes.padded, (forward, before)) for before in befores]
        return _transposed(grad, self.shape, geometry, layout_of(self, rank) if self.is_cpu else _PLAIN)

    return backward


def _adaptive_average(rank: int) -> Kernel:
    def backward(grad: Tensor, self: Tensor) -> Tensor:
        _require_same_type(grad, self)
        require_gradient_of(self.shape, grad, [max(length, 1) for length in grad.shape[-rank:]])
        layout = layout_of(self, rank) if rank == 2 else _PLAIN
        return _transposed(grad, self.shape, [(axes.adaptive_windows, ())] * rank, layout)

    return backward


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
    _require_same_type(grad, self)
    require_gradient_of(self.shape, grad, grad.shape[-3:])
    windows = (each * 3 if len(each) == 1 else each for each in (kernel_size, stride or kernel_size, padding))
    divisors = (None, None, None) if divisor_override is None else (1, 1, divisor_override)
    geometry: list[Axis] = [
        (axes.sliding_windows, (width, step, pad, count_include_pad, divisor))
        for width, step, pad, divisor in zip(*windows, divisors, strict=True)
    ]
    return _transposed(grad, self.shape, geometry, _PLAIN)


# The spatial axes, the filter's taps, and whether the result follows a gradient that is channels-last.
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
    backward_row("interpolate", {name: _resize(name, *facts) for name, facts in _RESIZES.items()}),
    backward_row(
        "adaptive_avg_pool",
        {
            "_adaptive_avg_pool2d": _adaptive_average(2),
            "_adaptive_avg_pool3d": _adaptive_average(3),
            "adaptive_avg_pool3d": _adaptive_average(3),
        },
    ),
    backward_row("avg_pool3d", {"avg_pool3d": _average_3d}),
    *(
        backward_row(name, {f"{name}{rank}d": _pad(getattr(_aten, f"{name}1d"), rank) for rank in (1, 2, 3)})
        for name in ("reflection_pad", "replication_pad")
    ),
)
