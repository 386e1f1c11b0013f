"""The bytes of tensors: where they lie, who wrote them last, and what stands in for uninitialised ones."""

import math
from typing import Any

import torch
from torch import Tensor

from samebits import _torch_private as private

# An attribute that the tracer gives to storages: the number of the site that last wrote there.
WRITER = "_samebits_writer"
# The writer of memory that may be partly unwritten, and is never hashed.
UNSOUND = -1

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)
_NUMBERS = (int, float, bool, complex)
_BY_ROWS = (torch.sparse_csr, torch.sparse_bsr)
_BY_COLUMNS = (torch.sparse_csc, torch.sparse_bsc)


def sort_out(values: Any, tensors: list[Tensor], numbers: list[object]) -> None:
    """Append the strided tensors that hold the data of some arguments or results, and their plain numbers."""
    for value in values:
        if isinstance(value, Tensor):
            if value.layout is not torch.strided or value.is_nested:
                tensors += _parts(value)
            elif value.is_cuda or value.is_cpu:
                tensors.append(value)
            elif not value.is_meta:
                tensors.append(value.cpu())
        elif type(value) in _NUMBERS:
            numbers.append(value)
        elif isinstance(value, list | tuple):
            sort_out(value, tensors, numbers)


def _parts(tensor: Tensor) -> tuple[Tensor, ...]:
    if tensor.is_meta:
        return ()
    if tensor.is_sparse:
        return private.sparse_indices(tensor), private.sparse_values(tensor)
    if tensor.is_nested:
        return tuple(tensor.unbind())
    if tensor.layout in _BY_ROWS:
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    if tensor.layout in _BY_COLUMNS:
        return tensor.ccol_indices(), tensor.row_indices(), tensor.values()
    return (tensor.to_dense(),)


def packed(tensor: Tensor) -> Tensor:
    """A tensor whose `nbytes` from `data_ptr()` on are the elements of this one. A broadcast is undone."""
    axes = sorted(
        (
            (stride, size)
            for stride, size in zip(tensor.stride(), tensor.shape, strict=True)
            if stride and size > 1
        ),
        reverse=True,
    )
    span = 1
    for stride, size in reversed(axes):
        span = span * size if stride == span else 0
    if span == tensor.numel():
        return tensor
    return tensor.detach().as_strided([size for _, size in axes], [stride for stride, _ in axes]).contiguous()


def fill(tensor: Tensor, with_nan: bool, first_byte: int = 0) -> None:
    """Give new memory the same contents in both runs. With NaN, a program that relies on them shows it."""
    if tensor.layout is not torch.strided or tensor.is_meta or tensor.is_nested:
        return
    storage = tensor.untyped_storage()
    if storage.nbytes() <= first_byte:
        return
    if first_byte == 0 and tensor.dtype in _FLOATS and tensor.nbytes == storage.nbytes():
        tensor.detach().fill_(math.nan if with_nan else 0)
    else:
        # Every float whose bytes are all 255 is a NaN. Integers get 0, which is safe as an index.
        storage[first_byte:].fill_(255 if with_nan and tensor.is_floating_point() else 0)
