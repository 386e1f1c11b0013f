"""The 2-D NLL loss, whose blocks PyTorch adds with atomics."""

from typing import Any

from torch import Tensor

from samebits.torch._kernels.engine import reduced, require
from samebits.torch._kernels.replacements import Replacement, rounds, writing

_NONE, _MEAN = 0, 1


def _is_reduced(self: Tensor, target: Tensor, weight: Any, reduction: int, *_: Any, **__: Any) -> bool:
    return reduction != _NONE and rounds(self)


def _nll_loss(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int, *, original: Any
) -> tuple[Tensor, Tensor]:
    require(_is_reduced(self, target, weight, reduction) and self.dim() == 4, "there is no sum")
    if weight is not None:
        is_alike = weight.dtype == self.dtype and weight.device == self.device
        require(is_alike and weight.numel() == self.shape[1], "the weights do not fit")
    # Without the weights, this only picks and negates. A target that is ignored gives 0.
    losses, _ = original(self, target, None, _NONE, ignore_index)
    weights = target != ignore_index
    if weight is not None:
        weights = weight.take((target * weights).long()).masked_fill_(~weights, 0)
    if reduction == _MEAN:
        loss = reduced(losses, "mean", self.dtype, weights)
    else:
        loss = reduced(losses, "sum", self.dtype, None if weight is None else weights)
    return loss, reduced(weights, "sum", self.dtype)


REPLACEMENTS = (
    Replacement(
        "nll_loss2d",
        {
            "nll_loss2d_forward": _nll_loss,
            "nll_loss2d_forward.output": writing(_nll_loss, "output", "total_weight"),
        },
        _is_reduced,
        'Pass reduction="none", then sum.',
        takes_original=True,
    ),
)
