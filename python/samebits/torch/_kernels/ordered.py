"""Operators that have no exact form, and repeat because their steps come in a fixed order."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from samebits.torch._kernels.engine import (
    Way,
    offsets_in,
    require,
    scatter,
    weight_type,
    with_length,
)
from samebits.torch._kernels.replacements import Replacement, never, rounds, writing

# A GPU scans this many elements in one block or two, and so in a fixed order.
_SHORT_LINE = 256
_ROW = 1024

_Scan = Callable[[Tensor, int], Tensor]


def multiply_into(out: Tensor, dim: int, index: Tensor, values: Tensor, include_self: bool) -> None:
    """One thread multiplies each bin's elements, in the order of their positions."""
    require(out.numel() > 0 and values.numel() > 0, "there is nothing to multiply")
    result = out.to(weight_type(out), memory_format=torch.contiguous_format, copy=True)
    if index.dim() == 1:
        bins, factors = result.movedim(dim, 0), values.movedim(dim, 0)
    else:
        index = offsets_in(result, dim, index, values.shape, False)
        bins, factors = result.view(-1), values.reshape(-1)
    counts = scatter(index.new_empty(len(bins), dtype=torch.int64), 0, index, index, Way.ALL_BINS, "count")
    in_order = factors.index_select(0, index.argsort(stable=True)).reshape(len(index), -1).to(result.dtype)
    products = torch.segment_reduce(in_order, "prod", lengths=counts, unsafe=True).view(bins.shape)
    is_named = counts.view(with_length([1] * bins.dim(), 0, -1)) > 0
    bins.copy_(torch.where(is_named, bins * products if include_self else products, bins))
    out.copy_(result)


def _scan_in_rows(scan: _Scan, line: Tensor) -> Tensor:
    """On a GPU the blocks that share one line race. PyTorch scans several lines each in a fixed order."""
    if len(line) <= _SHORT_LINE:
        return scan(line, 0)
    count = max(2, -(-len(line) // _ROW))
    rows = scan(torch.constant_pad_nd(line, (0, count * _ROW - len(line))).view(count, _ROW), 1)
    before = _scan_in_rows(scan, rows[:-1, -1])
    rows[1:] = scan(torch.stack([before[:, None].expand(-1, _ROW), rows[1:]]), 0)[1]
    return rows.view(-1)[: len(line)]


def _scan(scan: _Scan, self: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    is_line = with_length(self.shape, dim, 1) == [1] * self.dim() and self.numel() > _SHORT_LINE
    require(is_line, "PyTorch's own kernel repeats")
    x = self.to(dtype or self.dtype)
    require(rounds(x), "integers do not round")
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return _scan_in_rows(scan, wide.reshape(-1)).view(x.shape).to(x.dtype)


_cumprod = functools.partial(_scan, torch.cumprod)
_logcumsumexp = functools.partial(_scan, torch.logcumsumexp)


def _cumprod_in_place(self: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    require(dtype in (None, self.dtype), "PyTorch refuses this")
    return self.copy_(_cumprod(self, dim))


def _cumprod_out(self: Tensor, dim: int, *, dtype: torch.dtype | None = None, out: Tensor) -> Tensor:
    return writing(_cumprod, "out")(self, dim, dtype=dtype or out.dtype, out=out)


def _median(self: Tensor, dim: int, keepdim: bool = False, *, skips_nan: bool) -> tuple[Tensor, Tensor]:
    """Equal values rank by their positions, as they do on the CPU."""
    require(self.numel() > 0 and not self.is_complex() and self.dtype != torch.bool, "PyTorch refuses this")
    with_length(self.shape, dim, 1)
    values, indices = self.sort(dim=dim, stable=True)
    # NaN sorts last.
    numbers = (values == values).sum(dim, keepdim=True)
    rank = ((numbers - 1) // 2).clamp_(min=0)
    if not skips_nan:
        rank = torch.where(numbers < self.shape[dim], numbers, rank)
    values, indices = values.gather(dim, rank), indices.gather(dim, rank)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


def _on_gpu(name: str, overloads: dict[str, Callable[..., object] | None]) -> Replacement:
    return Replacement(name, overloads, never, "It varies on a GPU. Run it on the CPU.", ("CUDA",))


REPLACEMENTS = (
    _on_gpu("cumprod", {"cumprod": _cumprod, "cumprod_": _cumprod_in_place, "cumprod.out": _cumprod_out}),
    _on_gpu(
        "logcumsumexp", {"_logcumsumexp": _logcumsumexp, "_logcumsumexp.out": writing(_logcumsumexp, "out")}
    ),
    *(
        _on_gpu(
            name,
            {f"{name}.dim_values": writing(functools.partial(_median, skips_nan=skips), "values", "indices")},
        )
        for name, skips in (("median", False), ("nanmedian", True))
    ),
)
