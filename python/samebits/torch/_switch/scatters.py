"""Operators that take an index along one dimension: scatter_add, index_add and their kin."""

import math
from typing import Any

import torch
from torch import Tensor

from samebits._typing import Reduction
from samebits.torch._switch.engine import INDEX_TYPES, product, scatter
from samebits.torch._switch.rows import DETERMINISTIC_FLAG, Row, rounds, three_forms

# With the value that an old one is set to, so that it takes no part.
_FOLDS: dict[str, tuple[Reduction, float]] = {
    "sum": ("sum", 0.0),
    "amax": ("max", -math.inf),
    "amin": ("min", math.inf),
}


def _with_axis(x: Tensor) -> Tensor:
    return x if x.dim() else x.unsqueeze(0)


def _elements(self: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The corners of `self` and `src` that `index` reaches, and `index`, each with at least one axis."""
    if src.dtype != self.dtype or index.dtype not in INDEX_TYPES:
        raise TypeError("the types do not match")
    if not self.dim() == index.dim() == src.dim() > 0:
        self, index, src = _with_axis(self), _with_axis(index), _with_axis(src)
        if not self.dim() == index.dim() == src.dim():
            raise ValueError("the numbers of axes differ")
    shape, whole = index.shape, self.shape
    reached = list(shape)
    reached[dim] = whole[dim]
    return _corner(self, tuple(reached)), index, _corner(src, shape)


def _corner(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    if x.shape == shape:
        return x
    if any(part > whole for part, whole in zip(shape, x.shape, strict=True)):
        raise ValueError("the index does not fit")
    return x.as_strided(shape, x.stride())


def _slices(self: Tensor, index: Tensor, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    if source.dtype != self.dtype or index.dtype not in INDEX_TYPES:
        raise TypeError("the types do not match")
    if index.dim() > 1 or self.dim() != source.dim():
        raise ValueError("the numbers of axes differ")
    return _with_axis(self), _with_axis(index), _with_axis(source)


def _unexpanded(index: Tensor, dim: int) -> Tensor:
    shape = [1 if step == 0 else length for length, step in zip(index.shape, index.stride(), strict=True)]
    shape[dim] = index.shape[dim]
    return index.as_strided(shape, index.stride())


def _reduce(out: Tensor, dim: int, index: Tensor, values: Tensor, reduce: str, include_self: bool) -> None:
    """`index` has the shape of `values`."""
    if out.is_complex() and reduce != "sum":
        raise TypeError("only sums take complex numbers on every device")
    if reduce in _FOLDS:
        fold, identity = _FOLDS[reduce]
        if not include_self:
            _set_named(out, dim, index, identity)
        scatter(out, dim, index, values, fold)
    elif reduce != "mean":
        raise ValueError(f"there is no exact {reduce}")
    elif include_self:
        scatter(out, dim, index, values, "mean")
    else:
        means = scatter(out.new_empty(out.shape), dim, index, values, "mean", accumulate=False)
        keys = _unexpanded(index, dim)
        shape = list(keys.shape)
        shape[dim] = out.shape[dim]
        named = _set_named(out.new_zeros(shape, dtype=torch.bool), dim, keys, True)
        torch.where(named, means, out, out=out)


def _set_named(out: Tensor, dim: int, index: Tensor, value: float) -> Tensor:
    try:
        return out.scatter_(dim, index, value)
    except RuntimeError as error:
        raise ValueError("the operator's own kernel should word this error") from error


def _scatter_add(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    out, index, src = _elements(self, dim, index, src)
    scatter(out, dim, index, src)
    return self


def _scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    out, index, src = _elements(self, dim, index, src)
    _reduce(out, dim, index, src, reduce, include_self)
    return self


def _scatter(self: Tensor, dim: int, index: Tensor, src: Tensor | complex, *, reduce: str) -> Tensor | None:
    if reduce != "add":
        return None
    if not isinstance(src, Tensor):
        src = self.new_full((), src).expand(index.shape)
    return _scatter_add(self, dim, index, src)


def _index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: complex = 1) -> Tensor:
    out, index, source = _slices(self, index, source)
    scatter(out, dim, index, source if alpha == 1 else product(source, alpha))
    return self


def _index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor | None:
    out, index, source = _slices(self, index, source)
    along, reached = [1] * source.dim(), list(source.shape)
    along[dim], reached[dim] = len(index), out.shape[dim]
    if reduce == "sum" or len(index) != source.shape[dim] or out.shape != tuple(reached):
        return None
    _reduce(out, dim, index.view(along).expand(source.shape), source, reduce, include_self)
    return self


def _has_terms(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> bool:
    return rounds(self) and index.numel() > 1


_ADVICE = f"Products have no exact kernel, nor have some types and layouts. Try {DETERMINISTIC_FLAG}."

ROWS = (
    Row(
        "scatter_add",
        three_forms(_scatter_add, "scatter_add", "scatter_add_", "scatter_add.out"),
        _ADVICE,
        _has_terms,
    ),
    Row(
        "scatter_reduce",
        three_forms(_scatter_reduce, "scatter_reduce.two", "scatter_reduce_.two", "scatter_reduce.two_out")
        | three_forms(_scatter, "scatter.reduce", "scatter_.reduce", "scatter.reduce_out")
        | three_forms(_scatter, "scatter.value_reduce", "scatter_.value_reduce", "scatter.value_reduce_out"),
        _ADVICE,
        _has_terms,
    ),
    Row(
        "index_add", three_forms(_index_add, "index_add", "index_add_", "index_add.out"), _ADVICE, _has_terms
    ),
    Row(
        "index_reduce",
        three_forms(_index_reduce, "index_reduce", "index_reduce_", "index_reduce.out"),
        _ADVICE,
        _has_terms,
    ),
)
