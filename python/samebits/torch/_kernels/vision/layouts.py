"""Images in either of PyTorch's layouts, as dense arrays of outer x spatial axes x inner."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from samebits import _torch_private as private
from samebits.torch._kernels.engine import ROUNDED, require
from samebits.torch._kernels.replacements import Kernel, Replacement, writing

ADVICE = "Images of 2^31 elements, and modes newer than samebits, have no exact kernel. Split the image."


def layout_of(x: Tensor, rank: int) -> torch.memory_format:
    """The layout that PyTorch's kernels give a result which follows `x`, with its `rank` spatial axes."""
    if x.dim() != rank + 2 or (x.stride(1) != 1 and x.is_contiguous()):
        return torch.contiguous_format
    return private.suggest_memory_format(x)


def blocks(x: Tensor, rank: int, layout: torch.memory_format) -> Tensor:
    """A view, if `x` has this layout. It must not be empty."""
    x = x.contiguous(memory_format=layout)
    x = x.view(-1, *x.shape[-rank:], 1) if layout is torch.contiguous_format else x.movedim(1, -1)
    return torch.view_as_real(x).flatten(-2) if x.is_complex() else x


def new_images(like: Tensor, shape: Sequence[int], layout: torch.memory_format) -> Tensor:
    if layout is torch.contiguous_format:
        return like.new_empty(shape)
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)


def require_gradient_of(
    shape: Sequence[int], grad_shape: Sequence[int], lengths: Sequence[int], rank: int
) -> None:
    """`lengths` are those of the forward pass's spatial axes. Empty images are left to PyTorch."""
    fits = len(lengths) == rank and len(shape) - rank in (1, 2) and grad_shape == (*shape[:-rank], *lengths)
    require(fits and min(*grad_shape, *shape) > 0, "the gradient does not fit")


def require_alike(grad: Tensor, self: Tensor) -> None:
    require(
        grad.dtype is self.dtype and grad.dtype in ROUNDED and grad.device == self.device,
        "the gradient has another type or device",
    )


def replace_backward(name: str, kernels: dict[str, Kernel], **facts: Any) -> Replacement:
    """Also gives each kernel the form that writes to `grad_input`."""
    overloads: dict[str, Kernel | None] = {}
    for operator, kernel in kernels.items():
        overloads[f"{operator}_backward"] = kernel
        overloads[f"{operator}_backward.grad_input"] = writing(kernel, "grad_input")
    return Replacement(f"{name}_backward", overloads, advice=ADVICE, **facts)
