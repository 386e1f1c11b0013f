"""How the functions reach their operators. PyTorch's way costs more than a small scatter does."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from samebits.torch import _gradients, _operators

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_native = torch._C
_PRE_DISPATCH = _native.DispatchKey.PreDispatch


def _is_watched() -> bool:
    """Whether a compiler, a tracer, a mode or a transform must see the operator."""
    return bool(
        torch.compiler.is_compiling()
        or _native._len_torch_dispatch_stack()
        or _native._is_torch_function_mode_enabled()
        or _native._are_functorch_transforms_active()
        or _native._is_tracing()
        or _native._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH)
    )


def _caller(name: str) -> Callable[..., Tensor]:
    operator, forward = getattr(torch.ops.samebits, name).default, _operators.FORWARDS[name][0]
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
