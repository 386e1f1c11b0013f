"""Operators that take an index along one dimension: scatter_add, index_add and their kin."""

from typing import Any

import torch
from torch import Tensor

from samebits._typing import Reduction
from samebits.torch._kernels import ordered
from samebits.torch._kernels.engine import (
    INDEX_TYPES,
    ROUNDED,
    Declined,
    Indices,
    Way,
    races,
    require,
    scatter,
    with_length,
)
from samebits.torch._kernels.replacements import Replacement, never, rounds, three_forms

_REDUCTIONS: dict[str, Reduction] = {"sum": "sum", "mean": "mean", "amin": "min", "amax": "max"}


def with_axis(x: Tensor) -> Tensor:
    """PyTorch indexes a tensor without axes as if it had one."""
    return x if x.dim() else x.unsqueeze(0)


def check_index(index: Tensor) -> None:
    if index.dtype not in INDEX_TYPES:
        raise Declined(TypeError, f"index is {index.dtype}, but must be torch.int32 or torch.int64")


def _check_types(input: Tensor, index: Tensor, values: Tensor, name: str) -> None:
    check_index(index)
    if values.dtype != input.dtype:
        raise Declined(TypeError, f"input is {input.dtype} and {name} is {values.dtype}; convert one")


def corner(x: Tensor, shape: list[int]) -> Tensor:
    return x if list(x.shape) == shape else x[tuple(slice(length) for length in shape)]


def fit_elements(input: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The corner of `input` that `index` reaches, `index`, and its corner of `src`. Each has an axis."""
    input, index, src = with_axis(input), with_axis(index), with_axis(src)
    if index.numel() == 0:
        index = index.new_empty(with_length(input.shape, dim, 0), dtype=torch.int64)
        src = src.flatten()[:0].view(index.shape)
    _check_types(input, index, src, "src")
    with_length(input.shape, dim, 0)
    if index.dim() == input.dim() == src.dim():
        reached = with_length(index.shape, dim, input.shape[dim])
        axes = range(index.dim())
        if all(index.shape[axis] <= src.shape[axis] and reached[axis] <= input.shape[axis] for axis in axes):
            return corner(input, reached), index, corner(src, list(index.shape))
    raise Declined(
        ValueError,
        f"index has shape {tuple(index.shape)}, but must fit within src {tuple(src.shape)} "
        f"and, apart from dim {dim}, within input {tuple(input.shape)}",
    )


def fit_slices(
    input: Tensor, dim: int, index: Tensor, source: Tensor, alpha: complex = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """The three, each with an axis. `source` comes times `alpha`, rounded to its own type as in PyTorch."""
    input, index, source = with_axis(input), with_axis(index), with_axis(source)
    scaled = source if alpha == 1 else source * alpha
    _check_types(input, index, source, "source")
    if scaled.dtype != source.dtype:
        raise Declined(TypeError, f"alpha is {alpha}, which {source.dtype} cannot hold")
    if index.dim() != 1:
        raise Declined(ValueError, f"index has shape {tuple(index.shape)}, but must be 1-D")
    expected = with_length(input.shape, dim, index.shape[0])
    if list(source.shape) != expected:
        raise Declined(
            ValueError, f"source has shape {tuple(source.shape)}, but input and index need {tuple(expected)}"
        )
    return input, index, scaled


def reduce_into(
    out: Tensor,
    dim: int,
    index: Tensor,
    values: Tensor,
    reduce: str,
    include_self: bool,
    indices: Indices = Indices.FROM_START,
) -> None:
    """The index names a bin for each slice or for each element."""
    if reduce not in _REDUCTIONS:
        raise Declined(ValueError, f"reduce is {reduce!r}, but must be 'sum', 'mean', 'amin' or 'amax'")
    require(reduce == "sum" or not out.is_complex(), "only sums take complex numbers", TypeError)
    operation = "or" if reduce == "sum" and out.dtype == torch.bool else _REDUCTIONS[reduce]
    scatter(out, dim, index, values, Way.WITH_OLD if include_self else Way.WITHOUT_OLD, operation, indices)


def _reduce(out: Tensor, dim: int, index: Tensor, values: Tensor, reduce: str, include_self: bool) -> None:
    """PyTorch's own operators also multiply, and their integers wrap."""
    if out.dtype in ROUNDED and reduce != "prod":
        return reduce_into(out, dim, index, values, reduce, include_self)
    require(races(out), "PyTorch's own kernel repeats")
    if out.is_floating_point():
        return ordered.multiply_into(out, dim, index, values, include_self)
    require(reduce == "sum" and include_self, "PyTorch's own kernel repeats")
    scatter(out, dim, index, values, Way.WRAPPING_ADD)


def _scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str = "sum", *, include_self: bool = True
) -> None:
    out, index, src = fit_elements(self, dim, index, src)
    _reduce(out, dim, index, src, reduce, include_self)


def _scatter(self: Tensor, dim: int, index: Tensor, src: Tensor | complex, *, reduce: str) -> None:
    require(reduce in ("add", "multiply") and self.dtype in ROUNDED, "PyTorch's own kernel repeats")
    if not isinstance(src, Tensor):
        src = self.new_full((), src).expand(index.shape)
    _scatter_reduce(self, dim, index, src, "sum" if reduce == "add" else "prod")


def _write(self: Tensor, dim: int, index: Tensor, src: Tensor) -> None:
    out, index, src = fit_elements(self, dim, index, src)
    scatter(out, dim, index, src, Way.WRITE)


def _index_copy(self: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    require(index.dtype == torch.int64, "PyTorch refuses this")
    out, index, source = fit_slices(self, dim, index, source)
    scatter(out, dim, index, source, Way.WRITE)


def _index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: complex = 1) -> None:
    require(self.dim() == source.dim(), "the numbers of axes differ")
    out, index, source = fit_slices(self, dim, index, source, alpha)
    _reduce(out, dim, index, source, "sum", True)


def _index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> None:
    require(self.dim() == source.dim() and reduce != "sum", "PyTorch refuses this")
    out, index, source = fit_slices(self, dim, index, source)
    _reduce(out, dim, index, source, reduce, include_self)


def _sums(self: Tensor, dim: int, index: Tensor, values: Any, reduce: str = "sum", **_: Any) -> bool:
    return rounds(self) and index.numel() > 0 and reduce not in ("prod", "multiply")


REPLACEMENTS = (
    Replacement(
        "scatter_add", three_forms(_scatter_reduce, "scatter_add", "scatter_add_", "scatter_add.out"), _sums
    ),
    Replacement(
        "scatter_reduce",
        three_forms(_scatter_reduce, "scatter_reduce.two", "scatter_reduce_.two", "scatter_reduce.two_out")
        | three_forms(_scatter, "scatter.reduce", "scatter_.reduce", "scatter.reduce_out")
        | three_forms(_scatter, "scatter.value_reduce", "scatter_.value_reduce", "scatter.value_reduce_out"),
        _sums,
    ),
    Replacement("index_add", three_forms(_index_add, "index_add", "index_add_", "index_add.out"), _sums),
    Replacement(
        "index_reduce", three_forms(_index_reduce, "index_reduce", "index_reduce_", "index_reduce.out"), _sums
    ),
    Replacement(
        "scatter",
        three_forms(_write, "scatter.src", "scatter_.src", "scatter.src_out"),
        never,
        dispatch_keys=("CUDA",),
    ),
    # Under the flag, PyTorch's own would take negative indices, and refuse a tensor without axes.
    Replacement(
        "index_copy",
        three_forms(_index_copy, "index_copy", "index_copy_", "index_copy.out"),
        never,
        dispatch_keys=("CUDA",),
    ),
)
