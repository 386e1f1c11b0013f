"""Weighted bincount, and histc. Counts in integers are exact already, so those stay with PyTorch."""

import math

import torch
from torch import Tensor

from samebits.torch._switch.engine import ROUNDED, Indices, scatter
from samebits.torch._switch.rows import Row, deliver, rounds

_KEY_TYPES = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def _limits(x: Tensor) -> list[float]:
    """This waits for a GPU, as both of PyTorch's kernels do when they need the data's range."""
    return list(torch.stack(torch.aminmax(x)).tolist())


def _bincount(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor | None:
    if weights is None or self.dtype not in _KEY_TYPES or minlength < 0:
        return None
    if self.dim() != 1 or len(self) == 0 or weights.shape != self.shape:
        return None
    least, greatest = _limits(self)
    if least < 0:
        return None
    dtype = torch.float32 if weights.dtype == torch.float32 else torch.float64
    totals = self.new_empty(max(greatest + 1, minlength), dtype=dtype)
    return scatter(totals, 0, self, weights, accumulate=False)


def _histc(self: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor | None:
    if self.dtype not in ROUNDED or self.is_complex() or bins <= 0 or self.numel() == 0:
        return None
    if self.is_cuda and self.element_size() == 2:
        return None
    # The limits are rounded to the data's type, which on a GPU comes before they are compared.
    if self.is_cuda:
        min, max = _rounded(min, max, self.dtype)
    if min == max:
        min, max = _limits(self)
    if min == max:
        min, max = min - 1, max + 1
    low, high = _rounded(min, max, self.dtype)
    if not -math.inf < low < high < math.inf:
        return None
    # PyTorch's own steps, each rounded alike, so that a value near an edge falls into the same bin. Tensors
    # keep the operands in the data's type, and the division from becoming a product with a reciprocal.
    x, width = self.reshape(-1), self.new_full((), high) - low
    keys = (x - low).mul_(self.new_full((), bins)).div_(width).long().clamp_(0, bins - 1)
    keys.masked_fill_(~((x >= low) & (x <= high)), -1)
    return scatter(self.new_empty(bins), 0, keys, keys, "count", False, Indices.DROP_BAD)


def _rounded(low: float, high: float, dtype: torch.dtype) -> list[float]:
    return list(torch.tensor([low, high], dtype=dtype, device="cpu").tolist())


def _histc_out(self: Tensor, *args: float, out: Tensor) -> Tensor | None:
    if out.dtype != self.dtype or out.device != self.device:
        return None
    return deliver(_histc(self, *args), out)  # type: ignore[arg-type]


def _has_weights(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> bool:
    return weights is not None and len(self) > 1


ROWS = (
    Row("bincount", {"bincount": _bincount}, "Give it real weights.", _has_weights),
    Row("histc", {"histc": _histc, "histc.out": _histc_out}, "Use samebits.torch.histc.", rounds),
)
