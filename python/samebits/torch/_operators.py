"""The forward pass of each operator in torch.ops.samebits, and the shape of its result."""

import functools
from collections.abc import Callable, Sequence
from typing import (
    ParamSpec,
)

import numpy as np
import torch
from torch import Tensor

import samebits
from samebits import _core, _edges
from samebits.torch._kernels import histograms, scatters
from samebits.torch._kernels.engine import Declined, Indices

_Arguments = ParamSpec("_Arguments")

# The cheapest way to call each operator that keeps its gradient. _calls.py fills it.
CALLS: dict[str, Callable[..., Tensor]] = {}


def raising(function: Callable[_Arguments, Tensor]) -> Callable[_Arguments, Tensor]:
    """A call that a kernel declines is an error here, since PyTorch's own kernel would not be exact."""

    @functools.wraps(function)
    def call(*args: _Arguments.args, **options: _Arguments.kwargs) -> Tensor:
        try:
            return function(*args, **options)
        except Declined as declined:
            kind, message = declined.args
            raise kind(message) from None

    return call


def _reduce_into(out: Tensor, dim: int, index: Tensor, values: Tensor, reduce: str, old: bool) -> Tensor:
    # A graph cannot raise, so it asserts on the device, as PyTorch's own kernels do.
    is_captured = index.is_cuda and torch.cuda.is_current_stream_capturing()
    indices = Indices.FROM_START if is_captured else Indices.CHECKED
    scatters.reduce_into(out, dim, index, values, reduce, old, indices)
    return out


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
    scatters.fit_slices(input, dim, index, source)
    return _reduce_into(input.clone(memory_format=torch.contiguous_format), dim, index, source, "sum", True)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    scatters.fit_elements(input, dim, index, src)
    floors = reduce == "mean" and not input.is_floating_point()
    result = input.to(
        torch.int64 if floors else input.dtype, memory_format=torch.contiguous_format, copy=True
    )
    _reduce_into(result, dim, index, src, "sum" if floors else reduce, include_self)
    if not floors:
        return result
    counts = count_per_place(index, dim, input.shape[dim])
    return result.floor_divide((counts + include_self).clamp(min=1)).to(input.dtype)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Slices for a 1-D index, and otherwise elements. It only copies, so PyTorch's own kernels are exact."""
    scatters.check_index(index)
    picked = input.index_select(dim, index) if index.dim() == 1 else input.gather(dim, index.long())
    return picked.contiguous()


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    scatters.check_index(index)
    return input.index_select(dim, index).contiguous()


def scatter_sum(values: Tensor, dim: int, index: Tensor, size: int) -> Tensor:
    """The transpose of `gather`. A forward pass has checked the index already, so this need not wait."""
    return samebits.scatter(values, index, size, axis=dim, on_bad_index="drop")


def histc(input: Tensor, bins: int, min: float, max: float) -> Tensor:
    edges = _histc_edges(input, bins, min, max)
    if edges is None:
        return histograms.histc(input.double(), bins, min, max, input.dtype)
    return _core.histogram([input], [edges], None, input.dtype, False)[0]


@_edges.in_default_float_mode
def _histc_edges(input: Tensor, bins: int, min: float, max: float) -> _edges.Edges | None:
    """None if the bins are too narrow to have distinct edges."""
    data = _edges.describe(input, "input")
    if min == max and input.numel() > 0:
        min, max = (limit.item() for limit in _edges.found_limits([input], 0, data))
    if min == max:
        min, max = min - 1, max + 1
    # float16 has too few values to be the edges of the usual 100 bins.
    edge_type = np.result_type(data.dtype, np.float32)
    if edge_type == np.float64 and not input.is_floating_point():
        edge_type = data.dtype
    limits = _edges.given_limits((min, max))
    try:
        return _edges.even_edges(bins, *limits, edge_type)
    except ValueError:
        return None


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
    return input.new_empty(
        torch.library.get_ctx().new_dynamic_size(), dtype=histograms.bincount_type(weights)
    )


def _fake_histc(input: Tensor, bins: int, min: float, max: float) -> Tensor:
    return input.new_empty(bins)


# With the function that gives the shape of each result.
FORWARDS: dict[str, tuple[Callable[..., Tensor], Callable[..., Tensor]]] = {
    "index_add": (index_add, _like_input),
    "scatter_reduce": (scatter_reduce, _like_input),
    "index_select": (index_select, index_select),
    "bincount": (histograms.bincount, _fake_bincount),
    "histc": (histc, _fake_histc),
    "sum": (sum, _fake_reduction),
    "mean": (mean, _fake_reduction),
    "_gather": (gather, gather),
    "_scatter_sum": (scatter_sum, _fake_scatter_sum),
}


def register() -> None:
    for name, (forward, fake) in FORWARDS.items():
        torch.library.custom_op(f"samebits::{name}", raising(forward), mutates_args=()).register_fake(fake)
