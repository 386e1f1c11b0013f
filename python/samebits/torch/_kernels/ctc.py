"""The backward pass of the CTC loss, by the forward-backward algorithm (Graves et al., 2006)."""

import itertools
import math

import torch
from torch import Tensor

from samebits.torch._kernels.engine import require, scatter
from samebits.torch._kernels.replacements import Replacement, never


def _backward(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    neg_log_likelihood: Tensor,
    log_alpha: Tensor,
    blank: int,
    zero_infinity: bool = False,
) -> Tensor:
    """A state is a label of the target, or a blank before, between or after them."""
    require(log_probs.dim() == log_alpha.dim() == 3 and log_probs.numel() > 0, "the shapes do not fit")
    steps, batch, _ = log_probs.shape
    states, device = log_alpha.shape[2], log_probs.device
    widths = target_lengths if targets.dim() == 1 else [targets.shape[1]] * batch
    firsts = list(itertools.accumulate(widths, initial=0))[:-1]
    numbers = torch.tensor([input_lengths, target_lengths, firsts], device="cpu").to(
        device, non_blocking=True
    )
    inputs, lengths, starts = numbers.unsqueeze(2)

    def labels_at(places: Tensor) -> Tensor:
        return targets.to(device).take((starts + places.clamp(min=0)).clamp_(max=targets.numel() - 1))

    def counting_down(last: Tensor, count: int) -> Tensor:
        return last - torch.arange(count, device=device)

    # The backward variables are the forward variables of the reversed input and target.
    time_left, states_left = counting_down(inputs - 1, steps), counting_down(2 * lengths, states)
    times = time_left.clamp(min=0).unsqueeze(2)
    backwards = log_probs.gather(0, times.transpose(0, 1).expand(log_probs.shape))
    reversed_targets = labels_at(counting_down(lengths - 1, states // 2))
    _, mirrored = torch.ops.aten._ctc_loss(backwards, reversed_targets, input_lengths, target_lengths, blank)
    log_beta = mirrored.gather(1, times.expand(mirrored.shape))
    log_beta = log_beta.gather(2, states_left.clamp(min=0).unsqueeze(1).expand(mirrored.shape))

    labels = torch.full((batch, states), blank, device=device)
    labels[:, 1::2] = labels_at(torch.arange(states // 2, device=device))
    is_unused = states_left < 0
    index = labels.masked_fill_(is_unused, blank).expand(steps, batch, states)
    paths = (log_alpha + log_beta).transpose(0, 1) + neg_log_likelihood.view(batch, 1)
    # The chance that a path passes through each state at each step.
    chances = paths.sub_(log_probs.gather(2, index)).exp_().masked_fill_(is_unused, 0)
    result = scatter(log_probs.exp().contiguous(), 2, index, chances.neg_()).mul_(grad.reshape(batch, 1))

    is_zero = time_left.T < 0
    if zero_infinity:
        is_zero |= neg_log_likelihood == math.inf
    return result.masked_fill_(is_zero.unsqueeze(2), 0)


# The form with lengths in tensors calls this one.
REPLACEMENTS = (
    Replacement(
        "ctc_loss_backward", {"_ctc_loss_backward": _backward}, never, "Run it on the CPU.", ("CUDA",)
    ),
)
