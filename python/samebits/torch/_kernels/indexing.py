"""index_put and put, which write or add at positions, and are the backward passes of x[i] and take."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from samebits.torch._kernels.engine import (
    INDEX_TYPES,
    ROUNDED,
    Declined,
    Indices,
    Way,
    are_few,
    joint_index,
    overlaps_itself,
    races,
    require,
    scatter,
)
from samebits.torch._kernels.replacements import Replacement, apart_from, rounds
from samebits.torch._kernels.scatters import with_axis

_MASK_TYPES = (torch.bool, torch.uint8)


def _broadcast(*shapes: Sequence[int]) -> list[int]:
    """torch.broadcast_shapes imports SymPy, which takes a second."""
    rank, found = max(map(len, shapes)), []
    for axis in range(-rank, 0):
        lengths = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        require(len(lengths) <= 1, "the shapes do not broadcast")
        found.append(lengths.pop() if lengths else 1)
    return found


def _by_axis(self: Tensor, indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    found, axis = {}, 0
    for index in indices:
        if index is None:
            axis += 1
            continue
        if index.dtype in _MASK_TYPES:
            require(
                index.dim() > 0 and index.shape == self.shape[axis : axis + index.dim()],
                "a mask does not fit",
            )
            # This waits for a GPU, as PyTorch's kernel does for a mask.
            parts = index.nonzero(as_tuple=True)
        else:
            require(index.dtype in INDEX_TYPES, "an index must hold integers")
            parts = (apart_from(self, index),)
        for part in parts:
            found[axis] = part.to(self.device) if part.is_cpu else part
            axis += 1
    require(found and axis <= self.dim(), "there are no indices, or too many")
    return found


def _as_one_axis(
    out: Tensor, first: int, indices: Sequence[Tensor], shape: list[int]
) -> tuple[Tensor, Tensor]:
    """A view in which one axis spans the memory of those that `indices` name, and the positions along it."""
    end = first + len(indices)
    lengths, strides = out.shape[first:end], out.stride()[first:end]
    unit = math.gcd(*(stride for length, stride in zip(lengths, strides, strict=True) if length > 1)) or 1
    steps = [stride // unit for stride in strides]
    span = 1 + sum((length - 1) * step for length, step in zip(lengths, steps, strict=True))
    view = out.as_strided(
        (*out.shape[:first], span, *out.shape[end:]), (*out.stride()[:first], unit, *out.stride()[end:])
    )
    return view, joint_index(zip(indices, lengths, steps, strict=True), shape, True)


def put_at(out: Tensor, by_axis: dict[int, Tensor], values: Tensor, way: Way) -> None:
    axes = list(by_axis)
    indices, first, end = list(by_axis.values()), axes[0], axes[-1] + 1
    require(out.numel() > 0, "self is empty")
    require(all(s > 0 or n == 1 for n, s in zip(out.shape, out.stride(), strict=True)), "self is expanded")
    # As in NumPy, indexed axes that are not neighbours move to the front.
    if end - first > len(axes):
        out, first, end = out.movedim(axes, list(range(len(axes)))), 0, len(axes)
    shape = _broadcast(*(index.shape for index in indices))
    whole = [*out.shape[:first], *shape, *out.shape[end:]]
    require(_broadcast(values.shape, whole) == whole, "the values do not fit")
    values = values.expand(whole).reshape(*out.shape[:first], math.prod(shape), *out.shape[end:])
    if len(axes) == 1:
        scatter(out, first, indices[0].reshape(-1), values, way, indices=Indices.FROM_EITHER_END)
        return
    is_copied = not (out.is_contiguous() or are_few(values, out) or overlaps_itself(out))
    target = out.contiguous() if is_copied else out
    view, index = _as_one_axis(target, first, indices, shape)
    scatter(view, first, index.view(-1), values, way)
    if is_copied:
        out.copy_(target)


def _way(self: Tensor, values: Tensor, accumulate: bool) -> Way:
    require(values.dtype == self.dtype, "the types differ")
    if not accumulate:
        return Way.WRITE
    return Way.WITH_OLD if self.dtype in ROUNDED else Way.WRAPPING_ADD


def _index_put(
    self: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:
    way = _way(self, values, accumulate)
    require(way == Way.WITH_OLD or races(self), "PyTorch's own kernel repeats")
    given = [index for index in indices if index is not None]
    if way == Way.WRITE and values.numel() == len(given) == 1 and given[0].dtype in _MASK_TYPES:
        raise Declined(ValueError, "PyTorch turns this into masked_fill, which does not wait")
    if values.dim() == 0 and values.is_cpu and self.is_cuda:
        values = self.new_full((), values.item())
    put_at(self, _by_axis(self, indices), apart_from(self, values), way)
    return self


def _put(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    require(
        index.dtype == torch.int64 and index.numel() == source.numel() and self.numel(), "they do not fit"
    )
    out, index = with_axis(self), apart_from(self, index).reshape(-1)
    if out.is_contiguous():
        out, by_axis = out.view(-1), {0: index}
    else:
        # A bad position is very negative, and so its first coordinate is bad too.
        rest, by_axis = joint_index([(index, out.numel(), 1)], index.shape, True), {}
        for axis in range(out.dim()):
            step = math.prod(out.shape[axis + 1 :])
            by_axis[axis], rest = rest // step, rest % step
    put_at(out, by_axis, apart_from(self, source).reshape(-1), _way(self, source, accumulate))
    return self


def _sums(self: Tensor, index: object, values: Tensor, accumulate: bool = False, *_: object) -> bool:
    return accumulate and rounds(self) and values.numel() > 0


# The other forms of both operators are written in terms of these.
REPLACEMENTS = (
    Replacement("index_put", {"_index_put_impl_": _index_put}, _sums),
    Replacement("put", {"put_": _put}, _sums),
)
