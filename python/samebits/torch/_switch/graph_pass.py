"""Keeps the sums of a graph that Inductor is about to compile exact, and fuses gathers into its scatters."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from samebits import _torch_private as private
from samebits.torch._kernels.engine import INDEX_TYPES, Declined, Indices, Way, scatter, with_length
from samebits.torch._kernels.replacements import never
from samebits.torch._switch import dispatcher, tally

_aten = torch.ops.aten
_INDEX_PUTS = (_aten.index_put.default, _aten._unsafe_index_put.default)
_SCANS = (_aten.cumsum.default, _aten.cumprod.default, _aten.logcumsumexp.default)
_REPLACED = {
    dispatcher.overload_named("aten", overload)
    for replacement in dispatcher.REPLACEMENTS
    for overload in replacement.overloads
    if replacement.sums is not never
    and "CPU" in replacement.dispatch_keys
    and private.has_kernel(f"aten::{overload}")
}
# Inductor must call these through the dispatcher, where the switch replaces them.
DISPATCHED = _REPLACED | set(_SCANS)
# It must emit no code of its own for these either, which are written in terms of those.
_LEFT_TO_PYTORCH = DISPATCHED | {
    *_INDEX_PUTS,
    _aten.index_put_.default,
    _aten._unsafe_masked_index_put_accumulate.default,
}
_REAL_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
# What the partitioner and activation checkpointing know about a node.
_INHERITED = ("partitioner_tag", "recompute", "ac_graph_id", "stack_trace", "seq_nr", "custom")


def without_decomposed_sums(given: dict[Any, Any] | None) -> dict[Any, Any]:
    """Inductor's table of decompositions, less those that would turn an exact sum into rounded ones."""
    table = dict(private.decompositions() if given is None else given)
    # index_add becomes index_put, which is as exact, and can be fused with a gather.
    for operator in _REPLACED - {_aten.index_add.default}:
        if private.schema_of(operator).is_mutable or table.pop(operator, None) is None:
            continue
        if operator not in private.lowerings:
            private.make_fallback(operator, warn=False, override_decomp=True)
    return table


def _sum_slices(
    values: Tensor, dim: int, index: Tensor, size: int, gather: Tensor | None, wraps: bool, name: str
) -> Tensor:
    """A scatter of slices into zeros, which may fetch them by `gather`. The report calls it `name`."""
    indices = Indices.FROM_EITHER_END if wraps else Indices.FROM_START
    out = _new_sums(values, dim, index, size)
    try:
        scatter(out, dim, index, values, Way.ALL_BINS, "sum", indices, gather)
    except Declined as declined:
        raise RuntimeError(declined.args[1]) from None
    tally.note_replaced(name)
    return out


def _new_sums(values: Tensor, dim: int, index: Tensor, size: int, *_: object) -> Tensor:
    return values.new_empty(with_length(values.shape, dim, size))


_library = torch.library.Library("samebits", "FRAGMENT")
_library.define(
    "_sum_slices(Tensor values, int dim, Tensor index, SymInt size, Tensor? gather, bool wraps, str name)"
    " -> Tensor",
    tags=[torch.Tag.needs_exact_strides],
)
_library.impl("_sum_slices", _sum_slices, "CompositeExplicitAutograd")
torch.library.register_fake("samebits::_sum_slices", _new_sums, lib=_library)
private.never_compile(_sum_slices)


class _Slices(NamedTuple):
    """An index that names whole slices along `dim`. It is 1-D, or expanded from that."""

    dim: int
    index: Node
    wraps: bool


def _value(node: Any) -> Any:
    return node.meta["val"]


def _same(a: Any, b: Any) -> bool:
    return bool(statically_known_true(sym_eq(a, b)))


def _across(x: Any, dim: int) -> tuple[Any, ...]:
    return (*x.shape[:dim], *x.shape[dim + 1 :])


def _expanded_slices(whole: Node, dim: int, index: Node) -> _Slices | None:
    keys = _value(index)
    if keys.dim() == 0 or keys.dim() != _value(whole).dim():
        return None
    dim %= keys.dim()
    if not _same(_across(keys, dim), _across(_value(whole), dim)):
        return None
    others = (axis for axis in range(keys.dim()) if axis != dim)
    repeats = all(_same(keys.stride(axis), 0) or _same(keys.shape[axis], 1) for axis in others)
    is_empty = any(_same(length, 0) for length in keys.shape)
    return _Slices(dim, index, False) if repeats and not is_empty else None


def _listed_slices(indices: list[Node | None]) -> _Slices | None:
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if len(given) != 1 or _value(given[0][1]).dim() != 1 or _value(given[0][1]).dtype not in INDEX_TYPES:
        return None
    return _Slices(*given[0], True)


def _is_zeros(node: Node) -> bool:
    return node.target is _aten.full.default and node.args[1] == 0


def _accumulates(node: Any) -> bool:
    return node.target in _INDEX_PUTS and bool(node.kwargs.get("accumulate", node.args[3:] == (True,)))


def _summed_slices(node: Any) -> tuple[_Slices, Node] | None:
    """The index and the values, if the node sums slices into zeros."""
    if node.target is _aten.scatter_add.default:
        slices, values = _expanded_slices(*node.args[:3]), node.args[3]
    elif _accumulates(node):
        slices, values = _listed_slices(node.args[1]), node.args[2]
    else:
        return None
    result, terms = _value(node), _value(values)
    if slices is None or not _is_zeros(node.args[0]) or result.dtype not in _REAL_FLOATS:
        return None
    keys = _value(slices.index)
    expected = list(result.shape)
    expected[slices.dim] = keys.shape[slices.dim if keys.dim() > 1 else 0]
    fits = terms.dim() == result.dim() and _same(tuple(terms.shape), tuple(expected))
    is_alike = terms.dtype == result.dtype and terms.device == keys.device == result.device
    return (slices, values) if fits and is_alike and result.is_contiguous() else None


def _gathered_slices(node: Any) -> _Slices | None:
    if node.target is _aten.gather.default:
        slices = _expanded_slices(*node.args[:3])
    else:
        slices = _listed_slices(node.args[1]) if node.target is _aten.index.Tensor else None
    return slices if slices and _value(slices.index).device == _value(node).device else None


class _Builder:
    """Adds nodes in front of the one that they replace."""

    def __init__(self, old: Node) -> None:
        self._old = old

    def call(self, target: Any, *args: Any) -> Node:
        with self._old.graph.inserting_before(self._old):
            node = self._old.graph.call_function(target, args)
        node.meta.update({key: self._old.meta[key] for key in _INHERITED if key in self._old.meta})
        with private.detect_fake_mode([_value(self._old)]):
            node.meta["val"] = target(*torch.fx.map_arg(args, _value))
        return node

    def line(self, slices: _Slices) -> Node:
        index = slices.index
        for axis in reversed(range(_value(index).dim()) if _value(index).dim() > 1 else ()):
            if axis != slices.dim:
                index = self.call(_aten.select.int, index, axis, 0)
        return index

    def length(self, node: Node, dim: int) -> Any:
        length = _value(node).shape[dim]
        return length if isinstance(length, int) else self.call(_aten.sym_size.int, node, dim)

    def from_start(self, index: Node, length: Any) -> Node:
        is_negative = self.call(_aten.lt.Scalar, index, 0)
        return self.call(_aten.where.self, is_negative, self.call(_aten.add.Tensor, index, length), index)


def _fuse(node: Any, slices: _Slices, values: Any) -> None:
    build, gather = _Builder(node), None
    fetched = _gathered_slices(values)
    if fetched is not None and fetched.dim == slices.dim:
        values, gather = values.args[0], build.line(fetched)
        if fetched.wraps:
            gather = build.from_start(gather, build.length(values, fetched.dim))
    size = node.args[0].args[0][slices.dim]
    name = "index_put" if slices.wraps else "scatter_add"
    arguments = values, slices.dim, build.line(slices), size, gather, slices.wraps, name
    node.replace_all_uses_with(build.call(torch.ops.samebits._sum_slices.default, *arguments))
    node.graph.erase_node(node)


def _sums(node: Any) -> bool:
    """Inductor may fuse the others. Under the deterministic flag it leaves writes to PyTorch by itself."""
    result = _value(node)
    first = next(x for x in result if x is not None) if isinstance(result, list | tuple) else result
    if not (first.is_floating_point() or first.is_complex()):
        return False
    if node.target in _SCANS:
        return bool(first.is_cuda and first.dim() > 0)
    return node.target not in _INDEX_PUTS or _accumulates(node)


class ExactScatters(private.CustomGraphPass):  # type: ignore[misc]
    """Runs after `earlier`, the caller's own pass or passes."""

    def __init__(self, earlier: Any) -> None:
        if isinstance(earlier, ExactScatters):
            earlier = earlier._earlier
        self._earlier: list[Any] = list(earlier) if isinstance(earlier, list | tuple) else [earlier]
        self._earlier = [step for step in self._earlier if step is not None]

    def __call__(self, graph: Graph) -> None:
        for step in self._earlier:
            step(graph)
        for node in list(graph.nodes):
            if node.op != "call_function" or node.target not in _LEFT_TO_PYTORCH or not _sums(node):
                continue
            # A package that is compiled ahead of time must also run where samebits is not installed.
            if not private.inductor_config.aot_inductor.package and (found := _summed_slices(node)):
                _fuse(node, *found)
            else:
                private.leave_to_dispatcher(node)
        graph.eliminate_dead_code()

    def uuid(self) -> Any:
        """None turns the caches off, as a pass without an identity must."""
        earlier = [
            step.uuid() if isinstance(step, private.CustomGraphPass) else None for step in self._earlier
        ]
        sources = tuple(sorted(map(str, Path(__file__).parents[1].rglob("*.py"))))
        return None if None in earlier else (private.hash_of_files(sources), *earlier)
