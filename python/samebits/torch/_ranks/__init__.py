"""Exact sums over the ranks of torch.distributed."""

from samebits.torch._ranks.accumulators import all_reduce
from samebits.torch._ranks.gradients import Gradients
from samebits.torch._ranks.hook import mean_hook

__all__ = ["Gradients", "all_reduce", "mean_hook"]
