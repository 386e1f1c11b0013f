"""The calls by which the kernels reach the library."""

import enum
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from samebits import _core
from samebits import _torch_private as private
from samebits._dtypes import NAMES
from samebits._typing import Reduction

# Declined(kind of error, message) says that a kernel does not take a call, and has written nothing. The
# switch then gives the call to PyTorch, which raises its own error if there is one. The functions raise this
# one.
Declined = _core.Declined

# The types whose sums round.
ROUNDED = frozenset(
    (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)
)
INDEX_TYPES = (torch.int64, torch.int32)
READABLE = ROUNDED | {getattr(torch, name) for name in NAMES}


class Way(enum.IntEnum):
    """How the elements update a bin. `update_way` in torch_kernel.hpp describes each."""

    WITH_OLD = 0
    WITHOUT_OLD = 1
    ALL_BINS = 2
    WRITE = 3
    WRAPPING_ADD = 4


class Indices(enum.IntEnum):
    """Which are valid. `index_rule` in torch_kernel.hpp says what becomes of the others."""

    FROM_START = 0
    FROM_EITHER_END = 1
    DROP_BAD = 2
    CHECKED = 3


def require(condition: object, message: str, kind: type[Exception] = ValueError) -> None:
    if not condition:
        raise Declined(kind, message)


def races(x: Tensor) -> bool:
    """Whether PyTorch's fast kernels for writes, integer sums and products race on the tensor's device.

    Under the deterministic flag it then sorts the index, which is slow, or it refuses.
    """
    return bool(x.is_cuda)


def stream_of(x: Tensor) -> int:
    device = x.get_device()
    return 0 if device < 0 else int(private.current_stream(device))


def weight_type(x: Tensor) -> torch.dtype:
    """What PyTorch's kernels compute weights and coordinates in."""
    return torch.float64 if x.dtype in (torch.float64, torch.complex128) else torch.float32


def with_length(shape: Sequence[int], dim: int, length: int) -> list[int]:
    if not -len(shape) <= dim < len(shape):
        raise Declined(IndexError, f"dim is {dim}, but must be from {-len(shape)} to {len(shape) - 1}")
    lengths = list(shape)
    lengths[dim] = length
    return lengths


def overlaps_itself(x: Tensor) -> bool:
    """Whether its elements may share memory, as those of `unfold` do."""
    covered = 1
    for stride, length in sorted(zip(x.stride(), x.shape, strict=True)):
        if length > 1 and stride < covered:
            return True
        covered += stride * (length - 1)
    return False


def joint_index(axes: Iterable[tuple[Tensor, int, int]], shape: Sequence[int], from_end: bool) -> Tensor:
    """The sum of index * step over axes of (index, length, step). It is negative where any index is bad."""
    joint = None
    for index, length, step in axes:
        earlier, joint = joint, index.new_empty(shape, dtype=torch.int64)
        _core.join_index(joint, earlier, index.expand(shape), length, step, from_end, stream_of(joint))
    return joint


def segments_of(starts: Tensor, elements: Tensor) -> Tensor:
    """For each of the 1-D `elements`, the number of the last segment that starts at or before it."""
    positions = torch.arange(elements.numel(), dtype=starts.dtype, device=starts.device)
    return torch.searchsorted(starts[1:].contiguous(), positions, right=True)


def offsets_in(out: Tensor, dim: int, index: Tensor, shape: torch.Size, from_end: bool) -> Tensor:
    """Where each element of a scatter from an array of `shape` goes, counted in the memory of `out`."""
    fits = len(shape) == out.dim() and list(out.shape) == with_length(shape, dim, out.shape[dim])
    require(fits and index.shape in (shape, (shape[dim],)), "the shapes do not match")
    axes = []
    for axis, (length, stride) in enumerate(zip(out.shape, out.stride(), strict=True)):
        keys = index if axis == dim % out.dim() else torch.arange(length, device=out.device)
        axes.append(
            (keys.view(with_length([1] * out.dim(), axis, -1)) if keys.dim() == 1 else keys, length, stride)
        )
    return joint_index(axes, shape, from_end).view(-1)


def _is_better_flat(out: Tensor, values: Tensor, way: Way) -> bool:
    """The library refuses a view that overlaps itself. On a GPU it copies any other that it sums into."""
    if out.is_contiguous() or values.numel() == 0:
        return False
    is_copied = out.is_cuda and way in (Way.WITH_OLD, Way.WITHOUT_OLD)
    return overlaps_itself(out) or (is_copied and are_few(values, out))


def are_few(values: Tensor, out: Tensor) -> bool:
    """Whether to find each element's address costs less than to copy `out`."""
    return bool(16 * values.numel() < out.numel())


def scatter(
    out: Tensor,
    dim: int,
    index: Tensor,
    values: Tensor,
    way: Way = Way.WITH_OLD,
    reduce: Reduction = "sum",
    indices: Indices = Indices.FROM_START,
    gather: Tensor | None = None,
    weights: Tensor | None = None,
) -> Tensor:
    """As `samebits.scatter` into `out`, which it returns. It waits for a GPU only if `indices` says so."""
    require(out.dtype in READABLE and values.dtype in READABLE, "the library lacks this type", TypeError)
    with_length(out.shape, dim, 0)
    target = out
    if gather is None and _is_better_flat(out, values, way):
        axes = list(zip(out.shape, out.stride(), strict=True))
        require(all(stride > 0 or length == 1 for length, stride in axes), "self is expanded")
        index = offsets_in(out, dim, index, values.shape, indices == Indices.FROM_EITHER_END)
        target = out.as_strided([sum(stride * (length - 1) for length, stride in axes) + 1], [1])
        dim, values, indices = 0, values.reshape(-1), Indices.FROM_START
    if out.is_complex():
        require(
            values.is_complex() and reduce in ("sum", "mean"), "only sums take complex numbers", TypeError
        )
        dim %= target.dim()
        target, values = torch.view_as_real(target), torch.view_as_real(values.resolve_conj())
        if index.dim() > 1:
            index = index.unsqueeze(-1).expand(*index.shape, 2)
    _core.update_in_kernel(target, dim, index, values, way, reduce, indices, gather, weights, stream_of(out))
    return out


def reduced(x: Tensor, reduce: Reduction, dtype: torch.dtype, weights: Tensor | None = None) -> Tensor:
    """Over all the elements."""
    out = x.new_empty((), dtype=dtype)
    _core.reduce_in_kernel(out, reduce, x, weights, stream_of(out))
    return out
