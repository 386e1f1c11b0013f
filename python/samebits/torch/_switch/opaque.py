"""Operators that Inductor cannot see into, so that it calls them and emits no atomics in their place."""

from typing import Any

import torch
from torch import Tensor

from samebits.torch._switch import dispatcher, tally
from samebits.torch._switch.engine import Indices, scatter

_aten = torch.ops.aten
_library = torch.library.Library("samebits", "FRAGMENT")

# What Inductor lowers by itself to adds or writes that may collide. The graph is functional by then.
_LOWERED = (
    _aten.scatter_add.default,
    _aten.scatter_reduce.two,
    _aten.scatter.reduce,
    _aten.scatter.value_reduce,
    _aten.scatter.src,
    _aten.index_put.default,
    _aten._unsafe_index_put.default,
    _aten._unsafe_masked_index_put_accumulate.default,
    _aten.cumsum.default,
)


def _define(name: str, signature: str, kernel: Any, fake: Any) -> Any:
    _library.define(name + signature, tags=[torch.Tag.needs_exact_strides])
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"samebits::{name}", fake, lib=_library)
    dispatcher.never_compile(kernel)
    return getattr(torch.ops.samebits, name).default


def _twin(operator: Any) -> Any:
    """It calls the operator through the dispatcher, where the switch replaces or counts it."""

    def call(*args: Any, **options: Any) -> Any:
        return operator(*args, **options)

    _, parenthesis, rest = str(operator._schema).partition("(")
    return _define("_aten_" + operator.__name__.replace(".", "_"), parenthesis + rest, call, call)


def _fake_sum_slices(values: Tensor, dim: int, index: Tensor, size: int, *_: object) -> Tensor:
    shape = list(values.shape)
    shape[dim] = size
    return values.new_empty(shape)


def _sum_slices(
    values: Tensor, dim: int, index: Tensor, size: int, gather: Tensor | None, wraps: bool, name: str
) -> Tensor:
    indices = Indices.FROM_EITHER_END if wraps else Indices.FROM_START
    out = scatter(
        _fake_sum_slices(values, dim, index, size), dim, index, values, "sum", False, indices, gather
    )
    tally.note_replaced(name)
    return out


TWINS = {operator: _twin(operator) for operator in _LOWERED}

# A scatter of slices into zeros, which may fetch them by `gather`. `name` is what the report calls it.
sum_slices = _define(
    "_sum_slices",
    "(Tensor values, int dim, Tensor index, SymInt size, Tensor? gather, bool wraps, str name) -> Tensor",
    _sum_slices,
    _fake_sum_slices,
)
