"""bincount and histc."""

import torch
from torch import Tensor

from samebits import _core
from samebits.torch._kernels.engine import (
    READABLE,
    ROUNDED,
    Declined,
    Indices,
    Way,
    reduced,
    require,
    scatter,
    stream_of,
)
from samebits.torch._kernels.replacements import Replacement, rounds, writing

_KEY_TYPES = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_MOST_BINS = 2**40


def bincount_type(weights: Tensor | None) -> torch.dtype:
    if weights is None:
        return torch.int64
    return torch.float32 if weights.dtype == torch.float32 else torch.float64


def bincount(input: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    """This waits for a GPU, as PyTorch's kernel does."""
    if input.dtype not in READABLE - ROUNDED:
        raise Declined(TypeError, f"input is {input.dtype}, but must hold integers")
    require(input.dim() == 1, f"input has shape {tuple(input.shape)}, but must be 1-D")
    require(weights is None or weights.shape == input.shape, "weights must have the shape of input")
    require(weights is None or not weights.is_complex(), "weights must be real", TypeError)
    require(minlength >= 0, f"minlength is {minlength}, but must not be negative")
    size = minlength
    if len(input) > 0:
        # Only a signed type can hold a negative key, and PyTorch's own reductions take all of those.
        limits = (
            torch.stack(torch.aminmax(input)) if input.is_signed() else reduced(input, "max", input.dtype)
        )
        found = limits.view(-1).tolist()
        require(found[0] >= 0, f"input holds {found[0]}, but bincount needs keys that are not negative")
        size = max(found[-1] + 1, minlength)
    require(size <= _MOST_BINS, f"the result would have {size} bins, past the limit of 2^40")
    totals = input.new_empty(size, dtype=bincount_type(weights))
    if weights is None:
        return scatter(totals, 0, input, input, Way.ALL_BINS, "count", Indices.DROP_BAD)
    return scatter(totals, 0, input, weights, Way.ALL_BINS, "sum", Indices.DROP_BAD)


def histc(input: Tensor, bins: int, min: float, max: float, dtype: torch.dtype) -> Tensor:
    """Bins are found as PyTorch finds them, by scaling and truncating, but in float32 or wider."""
    require(0 < bins <= _MOST_BINS, f"bins is {bins}, but must be from 1 to 2^40")
    counts = input.new_empty(bins, dtype=dtype)
    _core.count_in_scaled_bins(counts, input, min, max, stream_of(input))
    return counts


def _has_weights(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> bool:
    return weights is not None and self.numel() > 0


def _bincount(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    require(_has_weights(self, weights) and self.dtype in _KEY_TYPES, "PyTorch's own counts are exact")
    return bincount(self, weights, minlength)


def _histc(self: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    require(
        self.dtype in ROUNDED and not self.is_complex() and self.numel(), "PyTorch's own counts are exact"
    )
    is_taken = not (self.is_cuda and self.element_size() == 2) and complex not in (type(min), type(max))
    require(is_taken, "PyTorch refuses this")
    return histc(self, bins, min, max, self.dtype)


REPLACEMENTS = (
    Replacement("bincount", {"bincount": _bincount}, _has_weights, "Give it real weights."),
    Replacement(
        "histc", {"histc": _histc, "histc.out": writing(_histc, "out")}, rounds, "Use samebits.torch.histc."
    ),
)
