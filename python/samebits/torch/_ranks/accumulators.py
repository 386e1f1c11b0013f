"""An exact all-reduce over torch.distributed."""

from typing import Any

import torch
import torch.distributed as dist

from samebits._accumulator import Accumulator, Histogram


def all_reduce(accumulator: Accumulator | Histogram, group: Any = None) -> None:
    """Leave every rank of `group`, by default all, with the exact merge of their accumulators or histograms.

    If they differ in shape, edges, type or operation, every rank raises ValueError and keeps its totals.
    """
    if not isinstance(accumulator, Accumulator | Histogram):
        raise TypeError(
            f"accumulator is a {type(accumulator).__name__}, but must be a samebits.Accumulator or Histogram"
        )
    if group is dist.GroupMember.NON_GROUP_MEMBER:
        return
    # NCCL sends only from a GPU.
    on_gpu = accumulator.device == "cpu" and dist.get_backend(group) == "nccl"
    device = "cuda" if on_gpu else accumulator.device
    layout = torch.as_tensor(accumulator.layout(), device=device)
    dist.all_reduce(layout, dist.ReduceOp.MAX, group)
    state = torch.from_dlpack(accumulator.state(layout)).to(device)
    dist.all_reduce(
        state, dist.ReduceOp.SUM if accumulator.state_reduction == "sum" else dist.ReduceOp.MAX, group
    )
    accumulator.set_state(state.to(accumulator.device), layout)
