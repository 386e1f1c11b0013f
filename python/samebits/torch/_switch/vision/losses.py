"""The 2-D NLL loss, whose blocks PyTorch adds with atomics."""

from typing import Any

import torch
from torch import Tensor

import samebits
from samebits.torch._switch.rows import Row, deliver

_NONE, _MEAN = 0, 1


def _nll_loss(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int, *, original: Any
) -> tuple[Tensor, Tensor] | None:
    if reduction == _NONE:
        return None
    losses, _ = original(self, target, weight, _NONE, ignore_index)
    weights = target != ignore_index
    if weight is not None:
        weights = weight.index_select(0, (target * weights).reshape(-1).long()).masked_fill_(
            ~weights.reshape(-1), 0
        )
    total_weight = samebits.sum(weights, dtype=torch.float64)
    if reduction == _MEAN:
        loss = (samebits.sum(losses, dtype=torch.float64) / total_weight).to(self.dtype)
    else:
        loss = samebits.sum(losses)
    return loss, total_weight.to(self.dtype)


def _nll_loss_out(*args: Any, output: Tensor, total_weight: Tensor, original: Any) -> Any:
    results = _nll_loss(*args, original=torch.ops.aten.nll_loss2d_forward.default)
    return results and (deliver(results[0], output), deliver(results[1], total_weight))


def _is_reduced(self: Tensor, target: Tensor, weight: Any, reduction: int, *_: Any, **__: Any) -> bool:
    return reduction != _NONE


ROWS = (
    Row(
        "nll_loss2d",
        {"nll_loss2d_forward": _nll_loss, "nll_loss2d_forward.output": _nll_loss_out},
        'Pass reduction="none", then sum.',
        _is_reduced,
        takes_original=True,
    ),
)
