"""Accumulating index_put and put, which are the backward passes of x[i] and take."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from samebits.torch._switch.engine import INDEX_TYPES, ROUNDED, Indices, scatter
from samebits.torch._switch.rows import DETERMINISTIC_FLAG, Row, rounds

_MASK_TYPES = (torch.bool, torch.uint8)


def _may_repeat(indices: Sequence[Tensor | None]) -> bool:
    """Masks and single positions name no place twice."""
    return any(x is not None and x.dtype not in _MASK_TYPES and x.numel() > 1 for x in indices)


def _by_axis(self: Tensor, indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    found, axis = {}, 0
    for index in indices:
        if index is None:
            axis += 1
            continue
        if index.dtype in _MASK_TYPES:
            if index.dim() == 0 or index.shape != self.shape[axis : axis + index.dim()]:
                raise IndexError("the mask does not fit")
            # This waits for a GPU, as PyTorch's kernel does for a mask.
            parts = index.nonzero(as_tuple=True)
        elif index.dtype in INDEX_TYPES:
            parts = (index,)
        else:
            raise TypeError("an index must hold integers")
        for part in parts:
            found[axis] = part.to(self.device) if part.is_cpu else part
            axis += 1
    if axis > self.dim():
        raise IndexError("there are too many indices")
    return found


def _joint_index(indices: dict[int, Tensor], shape: torch.Size) -> Tensor:
    """Positions among the indexed axes, flattened. Where any index is bad, the position is too."""
    joint = bad = None
    for axis, index in indices.items():
        length = shape[axis]
        wrapped = index.long().remainder(length)
        outside = (index < -length) | (index >= length)
        joint = wrapped if joint is None else torch.add(wrapped, joint, alpha=length)
        bad = outside if bad is None else bad | outside
    assert joint is not None
    return joint.masked_fill_(bad, math.prod(shape[axis] for axis in indices))


def _add_flattened(out: Tensor, first: int, count: int, index: Tensor, values: Tensor) -> None:
    """Adds along `count` axes from `first` as if they were one. `values` has the index's axes there."""
    if out.numel() == 0 or any(s == 0 and n > 1 for n, s in zip(out.shape, out.stride(), strict=True)):
        raise ValueError("the elements of self must exist, and be distinct")
    flat = out.flatten(first, first + count - 1)
    values = values.reshape(*out.shape[:first], index.numel(), *out.shape[first + count :])
    scatter(flat, first, index.reshape(-1), values, indices=Indices.FROM_EITHER_END)
    if flat.data_ptr() != out.data_ptr():
        out.copy_(flat.view(out.shape))


def _index_put(
    self: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor | None:
    if not accumulate or self.dtype not in ROUNDED or values.dtype != self.dtype or not _may_repeat(indices):
        return None
    by_axis = _by_axis(self, indices)
    axes = list(by_axis)
    out, first = self, axes[0]
    # As in NumPy, indexed axes that are not neighbours move to the front.
    if axes[-1] - first >= len(axes):
        out, first = self.movedim(axes, list(range(len(axes)))), 0
    if values.dim() == 0 and values.is_cpu and self.is_cuda:
        values = self.new_full((), values.item())
    try:
        index = by_axis[axes[0]] if len(axes) == 1 else _joint_index(by_axis, self.shape)
        values = values.expand(*out.shape[:first], *index.shape, *out.shape[first + len(axes) :])
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise ValueError("the shapes do not broadcast") from error
    _add_flattened(out, first, len(axes), index, values)
    return self


def _put(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor | None:
    if not accumulate or self.dtype not in ROUNDED or source.dtype != self.dtype:
        return None
    if index.dtype != torch.int64 or index.numel() != source.numel():
        return None
    out = self if self.dim() else self.unsqueeze(0)
    _add_flattened(out, 0, out.dim(), index, source)
    return self


def _index_put_varies(
    self: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> bool:
    return _may_repeat(indices) and (rounds(self) if accumulate else self.is_cuda and values.numel() > 1)


def _put_varies(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> bool:
    return index.numel() > 1 and (rounds(self) if accumulate else self.is_cuda)


OVERWRITES = f"A write varies only if an index repeats. If one may, use {DETERMINISTIC_FLAG}."

# The other forms of both operators are written in terms of these.
ROWS = (
    Row("index_put", {"_index_put_impl_": _index_put}, OVERWRITES, _index_put_varies),
    Row("put", {"put_": _put}, "A write varies only if an index repeats. Use index_put.", _put_varies),
)
