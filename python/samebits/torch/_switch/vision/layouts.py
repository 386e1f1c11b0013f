"""Images in either of PyTorch's layouts, as dense arrays of outer x spatial axes x inner."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from samebits.torch._switch.rows import Kernel, Row, deliver, rounds

ADVICE = "Images of 2^31 elements, and modes newer than samebits, have no exact kernel."


def layout_of(x: Tensor, rank: int) -> torch.memory_format:
    """The layout that PyTorch's kernels give a result which follows `x`, with its `rank` spatial axes."""
    if x.dim() != rank + 2 or (x.stride(1) != 1 and x.is_contiguous()):
        return torch.contiguous_format
    return suggest_memory_format(x)


def blocks(x: Tensor, rank: int, layout: torch.memory_format) -> Tensor:
    """A view, if `x` has this layout. It must not be empty."""
    x = x.contiguous(memory_format=layout)
    x = x.view(-1, *x.shape[-rank:], 1) if layout is torch.contiguous_format else x.movedim(1, -1)
    return torch.view_as_real(x).flatten(-2) if x.is_complex() else x


def new_images(like: Tensor, shape: Sequence[int], layout: torch.memory_format) -> Tensor:
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)


def require_gradient_of(shape: Sequence[int], grad: Tensor, lengths: Sequence[int]) -> None:
    """`lengths` are those of the forward pass's spatial axes."""
    rank = len(lengths)
    if not rounds_type(grad) or len(shape) - rank not in (1, 2) or grad.shape != (*shape[:-rank], *lengths):
        raise ValueError("the gradient does not fit")


def rounds_type(x: Tensor) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


def backward_row(name: str, kernels: dict[str, Kernel]) -> Row:
    """Also gives each kernel the form that writes to `grad_input`."""

    def writing(kernel: Kernel) -> Kernel:
        return lambda *args, grad_input: deliver(kernel(*args), grad_input)

    overloads: dict[str, Kernel | None] = {}
    for operator, kernel in kernels.items():
        overloads[f"{operator}_backward"] = kernel
        overloads[f"{operator}_backward.grad_input"] = writing(kernel)
    return Row(f"{name}_backward", overloads, ADVICE, rounds)
