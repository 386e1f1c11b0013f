"""What the switch needs to know about an operator, and the forms that many operators share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from samebits.torch._kernels.engine import require

# It takes the operator's own arguments, and gives its results or raises engine.Declined.
Kernel = Callable[..., Any]


def rounds(first: Tensor, *_: object, **__: object) -> bool:
    return bool((first.is_floating_point() or first.is_complex()) and first.numel() > 0)


def never(*_: object, **__: object) -> bool:
    return False


@dataclass(frozen=True)
class Replacement:
    """An operator that may vary, or that PyTorch's deterministic flag refuses or slows."""

    # As the report names it.
    name: str
    # By their names in the namespace. One without a kernel goes to PyTorch, even if the flag refuses it.
    overloads: Mapping[str, Kernel | None]
    # Whether a call adds floats. The report calls it exact if our kernel took it, and otherwise says that it
    # may vary. It must not read the data.
    sums: Callable[..., bool] = rounds
    # What to do about a call that may vary.
    advice: str = (
        "This type or layout has no exact kernel. Make the tensors contiguous, in float32 or float64."
    )
    # The first whose key a call has is the one that it is for.
    dispatch_keys: tuple[str, ...] = ("CUDA", "CPU")
    # Whether its kernels need PyTorch's own, as the keyword `original`.
    takes_original: bool = False
    namespace: str = "aten"
    # The overloads that only some releases have.
    optional: tuple[str, ...] = ()


def _is_dense(x: Tensor) -> bool:
    return bool(x.permute(sorted(range(x.dim()), key=x.stride, reverse=True)).is_contiguous())


def apart_from(out: Tensor, x: Any) -> Any:
    """`x`, or a copy if writing to `out` could change it.

    PyTorch refuses an overlap that it can prove, which it tries only for dense tensors.
    """
    if not isinstance(x, Tensor) or x.untyped_storage().data_ptr() != out.untyped_storage().data_ptr():
        return x
    if x is out or (_is_dense(x) and _is_dense(out)):
        shared = min(x.data_ptr() + x.nbytes, out.data_ptr() + out.nbytes) - max(x.data_ptr(), out.data_ptr())
        require(shared <= 0, "the result overlaps an argument")
        return x
    return x.clone()


def three_forms(update: Kernel, functional: str, in_place: str, with_out: str) -> dict[str, Kernel | None]:
    """The kernels of an operator that changes its first argument, from the one that does so in place."""

    def on_self(self: Tensor, *args: Any, **options: Any) -> Tensor:
        update(self, *(apart_from(self, x) for x in args), **options)
        return self

    def on_copy(self: Tensor, *args: Any, **options: Any) -> Tensor:
        copy = self.clone(memory_format=torch.contiguous_format)
        update(copy, *args, **options)
        return copy

    def on_out(self: Tensor, *args: Any, out: Tensor, **options: Any) -> Tensor:
        if out is self:
            return on_self(self, *args, **options)
        return deliver(on_copy(self, *(apart_from(out, x) for x in args), **options), out)

    return {functional: on_copy, in_place: on_self, with_out: on_out}


def deliver(result: Tensor, out: Tensor) -> Tensor:
    require(out.dtype == result.dtype and out.device == result.device, "out has another type or device")
    if out.is_sparse:
        return out.copy_(result)
    # This resizes as PyTorch's kernels do, with their warning.
    return torch.ops.aten.alias_copy.out(result, out=out)


def writing(kernel: Kernel, *names: str) -> Kernel:
    """The form of a kernel that puts its results into the tensors of these keywords."""

    def write(*args: Any, **options: Any) -> Any:
        outs = [options.pop(name) for name in names]
        if original := options.get("original"):
            options["original"] = lambda *given: original(
                *given, **{name: out.new_empty(0) for name, out in zip(names, outs, strict=True)}
            )
        results = kernel(*args, **options)
        return deliver(results, outs[0]) if len(outs) == 1 else tuple(map(deliver, results, outs))

    return write
