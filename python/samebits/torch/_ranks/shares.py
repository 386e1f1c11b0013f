"""How the ranks of a group divide a flat tensor: each owns one share of it, and alone adds that share up.

`deal` and `gather` are the two halves of an all-reduce, and together move as many bytes as a ring does.
"""

import hashlib
import itertools
from collections.abc import Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

_News = TypeVar("_News")
# Keeps gloo from matching our messages with those of the program, whose tags are usually small.
_TAG = 0x5A3EB175


class Ranks:
    """The ranks of `group`, by default all, whose tensors are on `device`. A lone process is one rank."""

    def __init__(self, group: Any, device: torch.device) -> None:
        self.device = device
        self._is_alone = group is None and not (dist.is_available() and dist.is_initialized())
        self.group = None if self._is_alone else dist.group.WORLD if group is None else group
        if not self._is_alone and group is dist.GroupMember.NON_GROUP_MEMBER:
            raise ValueError(f"rank {dist.get_rank()} is not a member of the group")
        self.count = 1 if self._is_alone else int(dist.get_world_size(self.group))
        self.mine = 0 if self._is_alone else int(dist.get_rank(self.group))
        # Gloo sends from the host, and keeps the calling thread waiting. NCCL only queues work on a stream.
        self.use_gloo = self._is_alone or f"{device.type}:gloo" in dist.get_backend_config(self.group)

    def hear(self, news: _News) -> list[_News]:
        """Tell every rank a small Python object, and return what each one told."""
        heard = [news] * self.count
        if self.count > 1:
            with torch.cuda.device(self.device if self.device.type == "cuda" else -1):
                dist.all_gather_object(heard, news, self.group)
        return heard

    def agree(self, facts: Sequence[str], news: _News, remedy: str) -> list[_News]:
        """As `hear`, but every rank raises ValueError unless all give the same `facts`."""
        heard = self.hear((hashlib.sha256(repr(facts).encode()).digest(), news))
        if len({digest for digest, _ in heard}) == 1:
            return [each for _, each in heard]
        table = itertools.zip_longest(*self.hear(list(facts)), fillvalue="nothing more")
        rank, ours, theirs = next(
            (rank, row[0], fact) for row in table for rank, fact in enumerate(row) if fact != row[0]
        )
        raise ValueError(f"the ranks disagree: rank 0 has {ours}, but rank {rank} has {theirs}; {remedy}")

    def shares(self, flat: Tensor) -> tuple[Tensor, ...]:
        return tuple(flat.tensor_split(self.count))

    def deal(self, flat: Tensor, givers: Sequence[int]) -> Tensor:
        """Return this rank's share of each giver's `flat`, as rows. On other ranks `flat` is not read."""
        if self.count == 1 and self.use_gloo:
            return flat.unsqueeze(0)
        shares, nothing = self.shares(flat), flat[:0]
        rows = flat.new_empty(len(givers), len(shares[self.mine]))
        incoming = dict(zip(givers, rows, strict=True))
        self._swap(
            shares if self.mine in incoming else [nothing] * self.count,
            [incoming.get(rank, nothing) for rank in range(self.count)],
        )
        return rows

    def gather(self, share: Tensor, flat: Tensor) -> None:
        """Fill `flat` with every rank's share."""
        if self.use_gloo:
            self._swap([share] * self.count, self.shares(flat))
        else:
            dist.all_gather(list(self.shares(flat)), share, self.group)

    def _swap(self, outgoing: Sequence[Tensor], incoming: Sequence[Tensor]) -> None:
        """Send each rank one tensor, and receive one from each."""
        if not self.use_gloo:
            dist.all_to_all(list(incoming), list(outgoing), self.group)
            return
        # Gloo pairs collectives by their order, which a second thread would upset, but messages by their tag.
        others = [rank for rank in range(self.count) if rank != self.mine]
        sent = {rank: outgoing[rank].cpu() for rank in others if len(outgoing[rank])}
        received = {rank: _room_on_host(incoming[rank]) for rank in others if len(incoming[rank])}
        works = [dist.irecv(x, group=self.group, tag=_TAG, group_src=rank) for rank, x in received.items()]
        works += [dist.isend(x, group=self.group, tag=_TAG, group_dst=rank) for rank, x in sent.items()]
        incoming[self.mine].copy_(outgoing[self.mine])
        for work in works:
            work.wait()
        for rank, x in received.items():
            incoming[rank].copy_(x)


def _room_on_host(x: Tensor) -> Tensor:
    return x if x.is_cpu else torch.empty_like(x, device="cpu")


def as_real(flat: Tensor) -> Tensor:
    """The two parts of complex numbers are averaged apart."""
    return torch.view_as_real(flat).view(-1) if flat.is_complex() else flat
