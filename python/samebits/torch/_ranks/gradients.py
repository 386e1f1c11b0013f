"""The exact mean of gradients over micro-batches, however they are dealt to ranks."""

import enum
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

import samebits
from samebits.torch._ranks.shares import Ranks, as_real

# Gradients travel in pieces whose shares are at most this long, which bounds the scratch memory.
_LONGEST_SHARE = 2**24
# This many gradients take about the memory of their exact total. Fewer are cheaper to keep as they are.
_MOST_ROWS = 8


class _Form(enum.IntEnum):
    """What a micro-batch left in a parameter's `.grad`. A mean takes the greatest form of its terms."""

    NONE = 0
    SPARSE = 1
    DENSE = 2


class _News(NamedTuple):
    """What a rank tells the others at the start of a round."""

    is_adding: bool
    # A `_Form` for each parameter.
    forms: bytes


class _Mean:
    """The mean of rows that come a few at a time."""

    def __init__(self) -> None:
        self._waiting: list[Tensor] = []
        self._totals: samebits.Accumulator | None = None

    def add(self, rows: Tensor) -> None:
        if sum(map(len, self._waiting)) >= _MOST_ROWS:
            self._add_to_totals()
        self._waiting.append(rows)

    def result(self) -> Tensor:
        if self._totals is None:
            return samebits.mean(self._take_waiting(), axis=0)
        mean = torch.empty_like(self._waiting[0][:1])
        self._add_to_totals()._result_into(mean)
        return mean[0]

    def _take_waiting(self) -> Tensor:
        waiting, self._waiting = self._waiting, []
        return torch.cat(waiting) if len(waiting) > 1 else waiting[0]

    def _add_to_totals(self) -> samebits.Accumulator:
        rows = self._take_waiting()
        if self._totals is None:
            shape = 1, rows.shape[1]
            self._totals = samebits.Accumulator(
                shape, dtype=rows.dtype, reduce="mean", device=str(rows.device)
            )
        self._totals.add(rows, rows.new_zeros(len(rows), dtype=torch.int64), on_bad_index="drop")
        return self._totals


class _Bucket:
    """The parameters of one type on one kind of device, whose gradients are laid end to end."""

    def __init__(self, parameters: list[Tensor], group: Any) -> None:
        self.parameters = parameters
        self._ranks = Ranks(group, parameters[0].device)
        self._sizes = [each.numel() for each in parameters]
        self._means = [_Mean() for _ in self._pieces(self._new_flat("meta"))]

    def add(self, givers: Sequence[int]) -> None:
        flat = self._new_flat(self._ranks.device)
        if self._ranks.mine in givers:
            parts = flat.split(self._sizes)
            for parameter, part in zip(self.parameters, parts, strict=True):
                if parameter.grad is None:
                    part.zero_()
                else:
                    part.view(parameter.shape).copy_(parameter.grad.to_dense())
                parameter.grad = None
        for mean, piece in zip(self._means, self._pieces(flat), strict=True):
            mean.add(self._ranks.deal(piece, givers))

    def finish(self) -> list[Tensor]:
        """Return each parameter's mean, with the parameter's strides, as fused optimizers require."""
        flat = self._new_flat(self._ranks.device)
        for piece in self._pieces(flat):
            self._ranks.gather(self._means.pop(0).result(), piece)
        return [
            part.view(each.shape).to(each.device)
            if each.is_contiguous()
            else torch.empty_like(each, dtype=flat.dtype).copy_(part.view(each.shape))
            for each, part in zip(self.parameters, flat.split(self._sizes), strict=True)
        ]

    def _new_flat(self, device: torch.device | str) -> Tensor:
        return torch.empty(sum(self._sizes), dtype=_gradient_type(self.parameters[0]), device=device)

    def _pieces(self, flat: Tensor) -> Sequence[Tensor]:
        return tuple(as_real(flat).split(_LONGEST_SHARE * self._ranks.count))


class Gradients:
    """Averages gradients over micro-batches, so that the result depends only on the set of micro-batches.

    It takes the place of DistributedDataParallel. `group` is a process group, by default all ranks, and
    none is needed in a single process. Ranks may add unequal numbers of micro-batches, or none. If they
    disagree about the parameters' shapes or types, every rank raises ValueError.

    >>> weight = torch.nn.Parameter(torch.zeros(1))
    >>> gradients = samebits.torch.Gradients([weight])
    >>> for x in (1e8, 3.0, -1e8):
    ...     (weight * x).sum().backward()
    ...     gradients.add()
    >>> gradients.finish()
    >>> weight.grad
    tensor([1.])
    """

    def __init__(self, parameters: Iterable[Tensor], group: Any = None) -> None:
        given = [parameters] if isinstance(parameters, Tensor) else list(parameters)
        if not given:
            raise ValueError("parameters is empty; an optimizer may have used up the same iterator")
        for number, each in enumerate(given):
            if type(getattr(each, "data", None)) is not Tensor:
                raise TypeError(f"parameter {number} is a {type(each).__name__}, but must be a plain tensor")
        # Tied weights may be listed twice. Tensors hash by their identity.
        self._parameters = list(dict.fromkeys(given))
        self._group = group
        self._start_step()

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def add(self) -> None:
        """Take each `.grad` as one micro-batch's, and set it to None. A missing one counts as 0."""
        self._round(is_adding=True)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def finish(self) -> None:
        """Set each `.grad` to the exact mean over all micro-batches of all ranks, rounded once.

        A parameter that no micro-batch used gets None. The next `add` begins a new mean.
        """
        while self._round(is_adding=False):
            pass
        buckets, forms = self._buckets, self._forms
        if not forms:
            raise RuntimeError("no rank has added a micro-batch; call add() after each backward pass")
        self._start_step()
        for bucket in buckets:
            for parameter, mean in zip(bucket.parameters, bucket.finish(), strict=True):
                form = forms[parameter]
                parameter.grad = (
                    mean if form == _Form.DENSE else mean.to_sparse(1) if form == _Form.SPARSE else None
                )

    def _start_step(self) -> None:
        self._buckets: list[_Bucket] = []
        # The greatest form so far of each parameter that is trained. It is empty before the first round.
        self._forms: dict[Tensor, int] = {}
        self._has_added = False

    def _round(self, is_adding: bool) -> bool:
        """Each rank that is in `add` gives a micro-batch, and all take a share. False if none gave one."""
        trained = list(self._forms) or [each for each in self._parameters if each.requires_grad]
        facts = [
            f"parameter {number} of shape {tuple(each.shape)}, with gradients of {_gradient_type(each)} on "
            f"{each.device.type}" + ("" if each.requires_grad else ", frozen")
            for number, each in enumerate(self._parameters)
        ]
        ranks = Ranks(self._group, self._parameters[0].device)
        # Before its first `add`, a rank may still hold the last step's mean.
        forms = bytes(map(_form_of, trained)) if is_adding or self._has_added else b""
        heard = ranks.agree(facts, _News(is_adding, forms), "give all the same model")
        for rank, news in enumerate(heard):
            if not news.is_adding and any(news.forms):
                raise RuntimeError(f"rank {rank} has gradients that finish() would lose; call add() first")
        if self._forms and any(each.requires_grad and each not in self._forms for each in self._parameters):
            raise RuntimeError("a parameter was unfrozen in the middle of a mean; call finish() before that")
        if not trained:
            raise ValueError("no parameter requires a gradient")
        if not (givers := [rank for rank, news in enumerate(heard) if news.is_adding]):
            return False

        if not self._forms:
            self._forms = dict.fromkeys(trained, _Form.NONE)
            kinds: dict[object, list[Tensor]] = {}
            for each in trained:
                kinds.setdefault((_gradient_type(each), each.device.type), []).append(each)
            self._buckets = [_Bucket(parameters, self._group) for parameters in kinds.values()]
        for parameter, *given in zip(trained, *(heard[rank].forms for rank in givers), strict=True):
            self._forms[parameter] = max(self._forms[parameter], *given)
        for bucket in self._buckets:
            bucket.add(givers)
        self._has_added |= is_adding
        return True


def _gradient_type(parameter: Tensor) -> torch.dtype:
    return getattr(parameter, "grad_dtype", None) or parameter.dtype


def _form_of(parameter: Tensor) -> _Form:
    return _Form.NONE if parameter.grad is None else _Form.SPARSE if parameter.grad.is_sparse else _Form.DENSE
