"""Under the switch, a DistributedDataParallel that has no communication hook gets the exact mean."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from samebits import _torch_private as private
from samebits.torch._ranks.hook import start_mean
from samebits.torch._ranks.shares import Ranks


class _Hook:
    """PyTorch takes only one hook for a model, so this one gives way if the program later adds its own."""

    def __init__(self, model: Any) -> None:
        # The model holds its hook from C++, where Python could not collect a cycle.
        self._model = weakref.proxy(model)
        self.programs_own: Callable[[Any], Future[Tensor]] | None = None

    def run(self, bucket: Any) -> Future[Tensor]:
        if self.programs_own is not None:
            return self.programs_own(bucket)
        ranks = Ranks(self._model.process_group, bucket.buffer().device)
        if private.counts_joined_ranks(self._model):
            return start_mean(ranks, bucket, range(ranks.count))
        # Under Join, a rank that has run out of data calls the hook from outside any backward pass.
        has_data = ranks.hear(private.backward_pass_number() >= 0)
        return start_mean(ranks, bucket, [rank for rank in range(ranks.count) if has_data[rank]])


# Every model that has run under the switch, with our hook if it got one.
_hooks: weakref.WeakKeyDictionary[Any, _Hook | None] = weakref.WeakKeyDictionary()


def _needs_hook(model: Any) -> bool:
    backends = dist.get_backend_config(model.process_group).split(",")
    return (
        model.process_group.size() > 1
        and any(f"{model.device_type}:{name}" in backends for name in ("gloo", "nccl"))
        and private.can_take_comm_hook(model)
    )


def _adopting(method: Callable[..., Any]) -> Callable[..., Any]:
    def adopt_and_call(model: Any, /, *args: Any, **options: Any) -> Any:
        if not torch.compiler.is_compiling() and model not in _hooks:
            _adopt(model)
        return method(model, *args, **options)

    private.never_compile(adopt_and_call, nor_its_calls=False)
    private.never_compile(_adopt)
    return adopt_and_call


def _adopt(model: Any) -> None:
    _hooks[model] = _Hook(model) if _needs_hook(model) else None
    if _hooks[model] is not None:
        # The public method would keep the hook among the model's attributes, which must stay fit to pickle.
        private.register_comm_hook(model.reducer, _hooks[model], _Hook.run)


def _giving_way(register: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(register)
    def register_comm_hook(model: Any, state: object, hook: Callable[..., Any]) -> None:
        ours = _hooks.get(model)
        if ours is None or ours.programs_own is not None:
            register(model, state, hook)
        else:
            ours.programs_own = functools.partial(hook, state)

    return register_comm_hook


@contextlib.contextmanager
def models_adopted() -> Iterator[None]:
    """A model gets the hook at its first forward pass or Join, and keeps it: PyTorch cannot take one off."""
    with (
        private.replaced("ddp_pre_forward", _adopting),
        private.replaced("ddp_join_hook", _adopting),
        private.replaced("ddp_register_comm_hook", _giving_way),
    ):
        yield
