"""What the switch needs to know about an operator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from samebits.torch._switch.engine import ROUNDED

# It takes the operator's own arguments. None, or one of engine.REFUSALS, leaves the call to PyTorch.
Kernel = Callable[..., Any]

DETERMINISTIC_FLAG = "torch.use_deterministic_algorithms(True)"


def rounds(first: Tensor, *_: object, **__: object) -> bool:
    return bool((first.is_floating_point() or first.is_complex()) and first.numel() > 0)


@dataclass(frozen=True)
class Row:
    """An operator that the switch replaces, or only counts. To replace one, give its overloads kernels."""

    # As the report names it.
    name: str
    # By their names in the namespace. Those that this PyTorch lacks are passed over.
    overloads: Mapping[str, Kernel | None]
    # What to do about the calls that remain.
    advice: str
    # Whether a call that went to PyTorch's kernel can vary. It must not read the data.
    varies: Callable[..., bool] = rounds
    dispatch_keys: tuple[str, ...] = ("CPU", "CUDA")
    # Whether its kernels need PyTorch's own, as the keyword `original`.
    takes_original: bool = False
    # Whether PyTorch's deterministic flag makes it either repeat or raise.
    heeds_flag: bool = True
    namespace: str = "aten"


def three_forms(update: Kernel, functional: str, in_place: str, with_out: str) -> dict[str, Kernel | None]:
    """The kernels of an operator that adds to its first argument, from the one that does so in place."""

    def on_self(self: Tensor, *args: Any, **options: Any) -> Any:
        return update(self, *args, **options) if self.dtype in ROUNDED else None

    def on_copy(self: Tensor, *args: Any, **options: Any) -> Any:
        if self.dtype not in ROUNDED:
            return None
        return update(self.clone(memory_format=torch.contiguous_format), *args, **options)

    def on_out(self: Tensor, *args: Any, out: Tensor, **options: Any) -> Any:
        if self.dtype not in ROUNDED or out.dtype != self.dtype or out.device != self.device:
            return None
        if out is self:
            return update(self, *args, **options)
        # An `out` that shares memory with an input must not be written before that input is read.
        if any(isinstance(x, Tensor) and torch._C._overlaps(out, x) for x in (self, *args)):
            return None if _overlaps_any(out, args) else deliver(on_copy(self, *args, **options), out)
        return update(deliver(self, out), *args, **options)

    return {functional: on_copy, in_place: on_self, with_out: on_out}


def _overlaps_any(out: Tensor, args: tuple[Any, ...]) -> bool:
    """Whether PyTorch would refuse. It judges only dense tensors, by the bytes that they span."""
    return out.is_contiguous() and any(
        isinstance(x, Tensor)
        and x.is_contiguous()
        and max(x.data_ptr(), out.data_ptr()) < min(x.data_ptr() + x.nbytes, out.data_ptr() + out.nbytes)
        for x in args
    )


def deliver(result: Tensor | None, out: Tensor) -> Tensor | None:
    if result is None:
        return None
    if out.dtype != result.dtype or out.device != result.device:
        raise TypeError("out has another type or device")
    # This resizes as PyTorch's kernels do, with their warning.
    return torch.ops.aten.alias_copy.out(result, out=out)
