"""Under the deterministic flag, some of PyTorch's functions take detours that are up to 30 times slower.

The switch makes the direct way repeat, so while it is on, the detours lead back there. Only those functions
look the detours up by name. The compiler's tables hold the detours themselves, and keep them.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from samebits import _torch_private as private

_aten = torch.ops.aten


def _linear(input: Tensor, *options: Any) -> Tensor:
    resize = _aten.upsample_bilinear2d if input.dim() == 4 else _aten.upsample_trilinear3d
    return resize.vec(input, *options)


def _cubic(input: Tensor, *options: Any) -> Tensor:
    return _aten.upsample_bicubic2d.vec(input, *options)


def _replicate(input: Tensor, padding: list[int]) -> Tensor:
    return _aten.pad.default(input, padding, "replicate")


def _max_pool3d(*args: Any) -> Any:
    return _aten.max_pool3d_with_indices.default(*args)


def _roi_align(*args: Any) -> Tensor:
    return torch.ops.torchvision.roi_align(*args)


IN_TORCH: dict[str, Callable[..., Any]] = {
    "linear_detour": _linear,
    "cubic_detour": _cubic,
    "padding_detour": _replicate,
    "pooling_detour": _max_pool3d,
}
IN_TORCHVISION: dict[str, Callable[..., Any]] = {"roi_align_detour": _roi_align}


def closed(direct_ways: dict[str, Callable[..., Any]]) -> contextlib.ExitStack:
    changes = contextlib.ExitStack()
    for name, direct in direct_ways.items():
        # Each release has only some of the detours.
        with contextlib.suppress(private.MissingError):
            changes.enter_context(private.replaced(name, lambda _, direct=direct: direct))  # type: ignore[misc]
    return changes
