"""What the switch cannot see into: operators from outside PyTorch, and code that was built without it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from samebits import _torch_private as private
from samebits.torch._switch import tally
from samebits.torch._switch.options import flag_lifted, is_refusal

# PyTorch's own namespaces, ours, and those of torchvision, whose varying operators we know.
_KNOWN_NAMESPACES = frozenset(
    """aten prim prims rngprims debugprims profiler quantized _quantized quantization quantized_decomposed
    ao sparse semi_structured prepacked onednn mkl mkldnn mkldnn_prepacked static_runtime export onnx
    onnx_symbolic streams mempool inductor inductor_prims _inductor_debug _inductor_test triton bucketing
    flex_lib flex_gemm torch_attn torch_nn torch_vendor_quack _native _native_aot debug_mode_ops c10d
    c10d_functional _c10d_functional _c10d_functional_autograd _dtensor device_mesh fsdp symm_mem pippy
    cplib coor samebits torchvision image""".split()  # noqa: SIM905
)
# This one only calls PyTorch's matrix products.
_KNOWN_OPERATORS = ("transformers::grouped_mm_fallback",)
_PLAIN_DISPATCH = Tensor.__torch_dispatch__

# The entry in the metadata of a package that was compiled under the switch.
PACKAGE_MARK = "samebits_switch"

# By each operator's id, since its own hash is slow. An entry holds its operator, so that no id is used twice.
_foreign_names: dict[int, tuple[str | None, Any]] = {}


def _learn_name(operator: Any) -> tuple[str | None, Any]:
    """A known operator gets None for a name."""
    name = private.name_of(operator)
    is_known = name.partition("::")[0] in _KNOWN_NAMESPACES or name in _KNOWN_OPERATORS
    return _foreign_names.setdefault(id(operator), (None if is_known else name, operator))


def _runs_on_gpu(arguments: Iterable[Any]) -> bool | None:
    """None if no kernel runs. A compiler's stand-ins run none, and a wrapper calls again unwrapped."""
    found = None
    for x in arguments:
        kind = type(x)
        if kind is Tensor or (issubclass(kind, Tensor) and kind.__torch_dispatch__ is _PLAIN_DISPATCH):
            if x.is_cuda:
                return True
            if not x.is_meta:
                found = False
        elif (kind is list or kind is tuple) and (inner := _runs_on_gpu(x)) is not None:
            if inner:
                return True
            found = False
    return found


def _watching(call: Callable[..., Any]) -> Callable[..., Any]:
    """Every call through torch.ops comes here, so this makes as few calls of its own as it can."""
    advice = {False: "It is from outside PyTorch, so the switch cannot see how it adds."}
    if not tally.command_sees_kernels():
        advice[True] = (
            "It is from outside PyTorch. Start the program with `samebits run`, which reaches its kernels."
        )
    is_compiling = torch.compiler.is_compiling

    # The operator stays first among `args`, which can then be passed on without a copy.
    def __call__(*args: Any, **options: Any) -> Any:
        name, _ = _foreign_names.get(id(args[0])) or _learn_name(args[0])
        if name is None:
            return call(*args, **options)
        on_gpu = _runs_on_gpu((*args[1:], *options.values()) if options else args[1:])
        if on_gpu in advice and not is_compiling():
            tally.note_remaining(name, advice[on_gpu])
        # This is despite_flag, written out to save its call.
        try:
            return call(*args, **options)
        except RuntimeError as error:
            if not is_refusal(error):
                raise
        with flag_lifted():
            return call(*args, **options)

    private.never_compile(__call__)
    return __call__


@contextlib.contextmanager
def operators_watched() -> Iterator[None]:
    """From Python's side, since an extension may run its kernel above the dispatcher's back ends."""
    with private.replaced("call_overload", _watching), private.replaced("call_operator", _watching):
        yield


@contextlib.contextmanager
def graphs_watched() -> Iterator[None]:
    graph_type = torch.cuda.CUDAGraph
    begin_capture, replay_graph = graph_type.capture_begin, graph_type.replay

    def capture_begin(self: Any, *args: Any, **options: Any) -> None:
        self.samebits_switch = True
        begin_capture(self, *args, **options)

    def replay(self: Any) -> None:
        if not hasattr(self, "samebits_switch"):
            tally.note_remaining(
                "cuda_graph", "It was captured with the switch off. Capture it with the switch on."
            )
        replay_graph(self)

    with mock.patch.multiple(graph_type, capture_begin=capture_begin, replay=replay):
        yield


def _watching_packages(call: Callable[..., Any]) -> Callable[..., Any]:
    def __call__(self: Any, *args: Any, **options: Any) -> Any:
        if PACKAGE_MARK in self.get_metadata():
            return call(self, *args, **options)
        tally.note_remaining(
            "aot_package", "It was compiled with the switch off. Compile it with the switch on."
        )
        # It calls some of PyTorch's kernels past the dispatcher, where the flag could refuse them.
        with flag_lifted():
            return call(self, *args, **options)

    return __call__


def packages_watched() -> contextlib.AbstractContextManager[None]:
    return private.replaced("call_package", _watching_packages)
