"""How the functions reach their operators. PyTorch's way costs more than a small scatter does."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from samebits import _torch_private as private
from samebits.torch import _gradients, _operators

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_PRE_DISPATCH = torch.DispatchKey.PreDispatch


def _is_watched() -> bool:
    """Whether a compiler, a tracer, a mode or a transform must see the operator."""
    try:
        return bool(
            torch.compiler.is_compiling()
            or private.dispatch_mode_count()
            or private.has_function_mode()
            or private.has_transforms()
            or private.is_jit_tracing()
            or private.includes_key(_PRE_DISPATCH)
        )
    except private.MissingError as error:
        warnings.warn(f"samebits.torch's functions take a slower way: {error}", stacklevel=1)
        return True


def _caller(name: str) -> Callable[..., Tensor]:
    operator, forward = (
        getattr(torch.ops.samebits, name).default,
        _operators.raising(_operators.FORWARDS[name][0]),
    )
    save, backward = _gradients.RULES[name]

    def record(ctx: Any, *args: Any) -> Tensor:
        result = forward(*args)
        save(ctx, args, result)
        return result

    methods = {"forward": staticmethod(record), "backward": staticmethod(backward)}
    with_gradient: Any = type(f"samebits_{name}", (torch.autograd.Function,), methods)

    def call(*args: Any) -> Tensor:
        if _is_watched():
            return operator(*args)
        needs_gradient = False
        for x in args:
            if isinstance(x, Tensor):
                if type(x) not in _PLAIN_TYPES or not (x.is_cuda or x.is_cpu):
                    return operator(*args)
                needs_gradient |= x.requires_grad
        return with_gradient.apply(*args) if needs_gradient and torch.is_grad_enabled() else forward(*args)

    return call


def register() -> None:
    _operators.register()
    _gradients.register()
    _operators.CALLS.update({name: _caller(name) for name in _operators.FORWARDS})
