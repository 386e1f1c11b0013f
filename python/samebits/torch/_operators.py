"""The forward pass of each operator in torch.ops.samebits, and the shape of its result."""

from collections.abc import Callable
from typing import Sequence  # noqa: UP035 (PyTorch 2.6 infers a schema from this one only)

import numpy as np
import torch
from torch import Tensor

import samebits
from samebits import _core, _edges
from samebits._typing import OnBadIndex, Reduction

_REDUCTIONS: dict[str, Reduction] = {"sum": "sum", "mean": "mean", "amin": "min", "amax": "max"}

# The cheapest way to call each operator that keeps its gradient. _calls.py fills it.
CALLS: dict[str, Callable[..., Tensor]] = {}


def _check_index(index: Tensor) -> None:
    if index.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"index is {index.dtype}, but must be torch.int32 or torch.int64")


def _reduce_into(
    out: Tensor, dim: int, index: Tensor, values: Tensor, reduce: Reduction, old: bool
) -> Tensor:
    on_bad_index: OnBadIndex = "raise"
    if index.is_cuda and torch.cuda.is_current_stream_capturing():
        # A graph cannot raise, so it asserts on the device, as PyTorch's own kernels do.
        keys = _unexpanded(index, dim)
        torch._assert_async(((keys >= 0) & (keys < out.shape[dim])).all(), "index is out of range")
        on_bad_index = "drop"
    if reduce == "sum" and out.dtype == torch.bool:
        reduce = "or"
    try:
        return samebits.scatter(
            values, index, reduce=reduce, axis=dim, out=out, accumulate=old, on_bad_index=on_bad_index
        )
    except IndexError as error:
        # The advice after the cause is about options that PyTorch's signatures lack.
        raise IndexError(str(error).partition(";")[0]) from None


def _copy_to_reduce_into(input: Tensor, index: Tensor, values: Tensor, name: str) -> Tensor:
    _check_index(index)
    if values.dtype != input.dtype:
        raise TypeError(f"input is {input.dtype} and {name} is {values.dtype}; convert one")
    return input.clone(memory_format=torch.contiguous_format)


def _unexpanded(index: Tensor, dim: int) -> Tensor:
    """The index without the repeats that `expand` made across `dim`."""
    for axis in range(index.dim()):
        if axis != dim % index.dim() and index.stride(axis) == 0 and index.shape[axis] > 1:
            index = index.narrow(axis, 0, 1)
    return index


def count_per_place(index: Tensor, dim: int, size: int) -> Tensor:
    """How many elements name each place. It broadcasts to the result's shape."""
    keys = _unexpanded(index, dim)
    ones = torch.ones((), dtype=torch.bool, device=keys.device).expand(keys.shape)
    return CALLS["_scatter_sum"](ones, dim, keys, size)


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    if index.dim() != 1:
        raise ValueError(f"index has shape {tuple(index.shape)}, but must be 1-D")
    return _reduce_into(_copy_to_reduce_into(input, index, source, "source"), dim, index, source, "sum", True)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce is {reduce!r}, but must be 'sum', 'mean', 'amin' or 'amax'")
    result = _copy_to_reduce_into(input, index, src, "src")
    floors = reduce == "mean" and not input.is_floating_point()
    if floors:
        result = result.to(torch.int64)
    _reduce_into(result, dim, index, src, "sum" if floors else _REDUCTIONS[reduce], include_self)
    if include_self and not floors:
        return result
    counts = count_per_place(index, dim, input.shape[dim])
    if floors:
        result = result.floor_divide((counts + include_self).clamp(min=1)).to(input.dtype)
    return torch.where(counts > 0, result, input, out=result)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Slices for a 1-D index, and otherwise elements. It only copies, so PyTorch's own kernels are exact."""
    _check_index(index)
    picked = input.index_select(dim, index) if index.dim() == 1 else input.gather(dim, index.long())
    return picked.contiguous()


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    _check_index(index)
    return input.index_select(dim, index).contiguous()


def scatter_sum(values: Tensor, dim: int, index: Tensor, size: int) -> Tensor:
    """The transpose of `gather`. A forward pass has checked the index already, so this need not wait."""
    return samebits.scatter(values, index, size, axis=dim, on_bad_index="drop")


def _bincount_type(weights: Tensor | None) -> torch.dtype:
    if weights is None:
        return torch.int64
    return torch.float32 if weights.dtype == torch.float32 else torch.float64


def bincount(input: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    return samebits.bincount(input, weights, minlength, dtype=_bincount_type(weights))


def histc(input: Tensor, bins: int, min: float, max: float) -> Tensor:
    return _core.histogram([input], [_histc_edges(input, bins, min, max)], None, input.dtype, False)[0]


@_edges.in_default_float_mode
def _histc_edges(input: Tensor, bins: int, min: float, max: float) -> _edges.Edges:
    data = _edges.describe(input, "input")
    if min == max and input.numel() > 0:
        min, max = (limit.item() for limit in _edges.found_limits([input], 0, data))
    if min == max:
        min, max = min - 1, max + 1
    # float16 has too few values to be the edges of the usual 100 bins.
    edge_type = np.result_type(data.dtype, np.float32)
    return _edges.even_edges(
        bins,
        *_edges.given_limits((min, max)),
        edge_type if input.is_floating_point() or edge_type != np.float64 else data.dtype,
    )


def sum(input: Tensor, dims: Sequence[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
    return samebits.sum(input, tuple(dims), dtype=dtype, keepdims=keepdim)


def mean(input: Tensor, dims: Sequence[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
    return samebits.mean(input, tuple(dims), dtype=dtype, keepdims=keepdim)


def _fake_reduction(input: Tensor, dims: Sequence[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
    lengths = [
        1 if dim in dims else length for dim, length in enumerate(input.shape) if keepdim or dim not in dims
    ]
    return input.new_empty(lengths, dtype=dtype)


def _like_input(input: Tensor, *_: object) -> Tensor:
    return input.new_empty(input.shape)


def _fake_scatter_sum(values: Tensor, dim: int, index: Tensor, size: int) -> Tensor:
    shape = list(values.shape)
    shape[dim] = size
    return values.new_empty(shape, dtype=values.dtype if values.is_floating_point() else torch.int64)


def _fake_bincount(input: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    return input.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=_bincount_type(weights))


def _fake_histc(input: Tensor, bins: int, min: float, max: float) -> Tensor:
    return input.new_empty(bins)


# With the function that gives the shape of each result.
FORWARDS: dict[str, tuple[Callable[..., Tensor], Callable[..., Tensor]]] = {
    "index_add": (index_add, _like_input),
    "scatter_reduce": (scatter_reduce, _like_input),
    "index_select": (index_select, index_select),
    "bincount": (bincount, _fake_bincount),
    "histc": (histc, _fake_histc),
    "sum": (sum, _fake_reduction),
    "mean": (mean, _fake_reduction),
    "_gather": (gather, gather),
    "_scatter_sum": (scatter_sum, _fake_scatter_sum),
}


def register() -> None:
    for name, (forward, fake) in FORWARDS.items():
        torch.library.custom_op(f"samebits::{name}", forward, mutates_args=()).register_fake(fake)
