"""The exact mean over ranks, as a communication hook of DistributedDataParallel."""

import functools
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future
from torch.utils.weak import WeakIdKeyDictionary

import samebits
from samebits.torch._ranks.shares import Ranks, as_real

# For the first parameter of each bucket, the facts about that bucket on which the ranks have agreed.
_agreed = WeakIdKeyDictionary()
# For each gloo group, the thread that averages its buckets, in the order in which they came.
_threads: weakref.WeakKeyDictionary[Any, ThreadPoolExecutor] = weakref.WeakKeyDictionary()


# DDP takes no annotation for `bucket` but GradBucket, which a PyTorch that is built without ranks lacks.
def mean_hook(group: Any, bucket) -> Future[Tensor]:  # type: ignore[no-untyped-def]
    """Give DistributedDataParallel the exact mean of the ranks' gradients, rounded once.

    Register it with `ddp.register_comm_hook(group, samebits.torch.mean_hook)`, where `group` is the model's
    process group, or None for all ranks. It runs beside the rest of the backward pass. If the ranks' buckets
    differ in size or type, every rank raises ValueError.
    """
    ranks = Ranks(group, bucket.buffer().device)
    return start_mean(ranks, bucket, range(ranks.count))


def start_mean(ranks: Ranks, bucket: Any, givers: Sequence[int]) -> Future[Tensor]:
    """The mean is over the ranks in `givers`, and goes to all."""
    _require_agreement(ranks, bucket)
    gradients = bucket.buffer()
    if not gradients.is_sparse:
        return _start_dense_mean(ranks, gradients, givers).then(lambda done: done.wait())

    # A sparse gradient has a bucket to itself. The rows that any rank names are averaged as dense ones.
    gradients = gradients.coalesce()
    mine = gradients.indices()[0]
    is_named = mine.new_zeros(len(gradients), dtype=torch.uint8).index_fill_(0, mine, 1)
    dist.all_reduce(is_named, dist.ReduceOp.MAX, ranks.group)
    named = is_named.nonzero()[:, 0]
    rows = gradients.values().new_zeros(len(named), *gradients.shape[1:])
    rows[torch.searchsorted(named, mine)] = gradients.values()
    return _start_dense_mean(ranks, rows, givers).then(
        lambda done: torch.sparse_coo_tensor(
            named[None], done.wait(), gradients.shape, is_coalesced=True, check_invariants=False
        )
    )


def _require_agreement(ranks: Ranks, bucket: Any) -> None:
    """Asking makes the host wait, so it is done only for a bucket that is new."""
    parameters, gradients = bucket.parameters(), bucket.buffer()
    kind = "a sparse bucket" if gradients.is_sparse else "a bucket"
    facts = [f"{kind} of {gradients.numel():,} {gradients.dtype}"]
    if _agreed.get(parameters[0]) != (bucket.index(), facts):
        shapes = [f"a parameter of shape {tuple(each.shape)}" for each in parameters]
        ranks.agree(facts + shapes, None, "give all the same model and the same bucket_cap_mb")
        _agreed[parameters[0]] = bucket.index(), facts


@functools.cache
def _side_stream(device: torch.device) -> Any:
    return torch.cuda.Stream(device)


def _start_dense_mean(ranks: Ranks, gradients: Tensor, givers: Sequence[int]) -> Future[Tensor]:
    """Averages in place. A failure is kept as the future's value, and only its `wait` in Python raises it."""
    stream = _side_stream(gradients.device) if gradients.is_cuda else None
    if stream is not None:
        stream.wait_stream(torch.cuda.current_stream(gradients.device))
    done = Future(devices=[gradients.device] if gradients.is_cuda else None)

    def average() -> None:
        with torch.cuda.stream(stream):
            try:
                flat = as_real(gradients.view(-1))
                ranks.gather(samebits.mean(ranks.deal(flat, givers), axis=0), flat)
            except Exception as error:
                done.set_exception(error)
            else:
                done.set_result(gradients)

    if not ranks.use_gloo:
        average()
    else:
        if ranks.group not in _threads:
            _threads[ranks.group] = ThreadPoolExecutor(1, "samebits")
        _threads[ranks.group].submit(average)
    return done
