"""Every name that samebits takes from PyTorch's private API. python/bindings/torch_abi.hpp has those of C++.

Each is an attribute of this module, and is looked up on its first use, so nothing is imported early.
"""

import contextlib
import pkgutil
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

# The first and the last release whose C++ is known to be as torch_abi.hpp has it.
KNOWN_LAYOUTS = (2, 9), (2, 16)

PATHS = {
    # Streams and memory.
    "current_stream": "torch._C:_cuda_getCurrentRawStream",
    "current_device": "torch._C:_cuda_getDevice",
    "allocate": "torch._C:_cuda_cudaCachingAllocator_raw_alloc",
    "deallocate": "torch._C:_cuda_cudaCachingAllocator_raw_delete",
    # Who is watching a call.
    "is_jit_tracing": "torch._C:_is_tracing",
    "dispatch_mode_count": "torch._C:_len_torch_dispatch_stack",
    "dispatch_mode": "torch._C:_get_dispatch_mode",
    "ModeKey": "torch._C:_TorchDispatchModeKey",
    "has_function_mode": "torch._C:_is_torch_function_mode_enabled",
    "has_transforms": "torch._C:_are_functorch_transforms_active",
    "includes_key": "torch._C:_dispatch_tls_is_dispatch_key_included",
    # The dispatcher.
    "has_kernel": "torch._C:_dispatch_has_kernel",
    "has_kernel_for": "torch._C:_dispatch_has_kernel_for_dispatch_key",
    "parse_key": "torch._C:_dispatch_key_parse",
    "without_autocast": "torch._C:_DisableAutocast",
    "without_torch_function": "torch._C:DisableTorchFunction",
    "call_overload": "torch._ops:OpOverload.__call__",
    "call_operator": "torch._ops:OpOverloadPacket.__call__",
    # Tensors.
    "sparse_indices": "torch:Tensor._indices",
    "sparse_values": "torch:Tensor._values",
    "suggest_memory_format": "torch._prims_common:suggest_memory_format",
    # Autograd.
    "run_backward": "torch.autograd:_engine_run_backward",
    "next_node_number": "torch.autograd:_get_sequence_nr",
    # The compiler.
    "frames": "torch._C._dynamo:eval_frame",
    "call_compiler": "torch._dynamo.output_graph:OutputGraph.call_user_compiler",
    "GlobalStateSource": "torch._dynamo.source:GlobalStateSource",
    "drop_compiled_code": "torch._dynamo:reset_code_caches",
    "compile_fx": "torch._inductor.compile_fx:compile_fx",
    "inductor_config": "torch._inductor.config:",
    "autograd_config": "torch._functorch:config",
    "decompositions": "torch._inductor.decomposition:select_decomp_table",
    "lowerings": "torch._inductor.lowering:lowerings",
    "make_fallback": "torch._inductor.lowering:make_fallback",
    "direct_calls": "torchgen.aoti.fallback_ops:inductor_fallback_ops",
    "CustomGraphPass": "torch._inductor.custom_graph_pass:CustomGraphPass",
    "hash_of_files": "torch._inductor.custom_graph_pass:get_hash_for_files",
    "detect_fake_mode": "torch._guards:detect_fake_mode",
    "call_package": "torch.export.pt2_archive._package:AOTICompiledModel.__call__",
    "triton_kernels_in_graphs": "torch._higher_order_ops.triton_kernel_wrap:kernel_side_table",
    # Triton.
    "before_triton_launch": "triton:compiler.CompiledKernel.launch_metadata",
    "run_triton_tuner": "triton:runtime.Autotuner.run",
    # Options.
    "set_flag": "torch._C:_set_deterministic_algorithms",
    "set_cudnn_benchmark": "torch._C:_set_cudnn_benchmark",
    "set_cudnn_deterministic": "torch._C:_set_cudnn_deterministic",
    "choose_attention": "torch.nn.attention:_sdpa_kernel",
    # The deterministic flag's detours, and the direct ways.
    "linear_detour": "torch._decomp.decompositions:_upsample_linear_vec",
    "cubic_detour": "torch._decomp.decompositions:upsample_bicubic2d_vec",
    "padding_detour": "torch._decomp.decompositions:_replication_pad",
    "pooling_detour": "torch._decomp.decompositions:max_pool3d_with_indices",
    "roi_align_detour": "torchvision.ops.roi_align:_roi_align",
    # DistributedDataParallel.
    "ddp_pre_forward": "torch.nn.parallel:DistributedDataParallel._pre_forward",
    "ddp_join_hook": "torch.nn.parallel:DistributedDataParallel.join_hook",
    "ddp_register_comm_hook": "torch.nn.parallel:DistributedDataParallel.register_comm_hook",
    "register_comm_hook": "torch.distributed:_register_comm_hook",
    "backward_pass_number": "torch._C:_current_graph_task_id",
    # The tracer of `samebits diff`.
    "DispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    "push_mode": "torch._C:_push_on_torch_dispatch_stack",
    "pop_mode": "torch._C:_pop_torch_dispatch_stack",
    "DispatchKeySet": "torch._C:DispatchKeySet",
    "compile_context": "torch._guards:CompileContext.try_get",
    "tracing_context": "torch._guards:TracingContext.try_get",
    "current_node": "torch._C:_current_autograd_node",
    "HigherOrderOperator": "torch._ops:HigherOrderOperator",
    "is_wrapped": "torch._C:_functorch.is_functorch_wrapped_tensor",
    "print_tensor": "torch._tensor_str:_str",
    "triton_launcher": "triton.runtime.jit:KernelInterface.__getitem__",
    "run_inductor_kernel": "torch._inductor.runtime.triton_heuristics:CachingAutotuner.run",
    "call_compiled_graph": "torch._inductor.output_code:CompiledFxGraph.__call__",
    "inductor_empty_on_cpu": "torch._C:_dynamo.guards._empty_strided_cpu",
    "inductor_empty_on_gpu": "torch._C:_dynamo.guards._empty_strided_cuda",
}


class MissingError(RuntimeError):
    """This PyTorch lacks one of the names."""


def module_of(name: str) -> str:
    return PATHS[name].partition(":")[0]


def _look_up(name: str) -> Any:
    try:
        return pkgutil.resolve_name(PATHS[name])
    except (ImportError, AttributeError) as error:
        raise MissingError(f"this PyTorch has no {PATHS[name].replace(':', '.').rstrip('.')}") from error


def _slower_way(name: str) -> Any:
    """A public function that does the same, for a name that serves only speed."""
    cuda = sys.modules["torch"].cuda
    return {
        "current_stream": lambda device: cuda.current_stream(device).cuda_stream,
        "current_device": cuda.current_device,
        "allocate": lambda size, stream: cuda.caching_allocator_alloc(size, stream=stream),
        "deallocate": cuda.caching_allocator_delete,
    }.get(name)


def __getattr__(name: str) -> Any:
    if name not in PATHS:
        raise AttributeError(name)
    try:
        found = _look_up(name)
    except MissingError as error:
        if (found := _slower_way(name)) is None:
            raise
        warnings.warn(f"samebits takes a slower way, since {error}", stacklevel=2)
    return globals().setdefault(name, found)


def replace(name: str, replacement: Callable[[Any], Any]) -> Callable[[], None]:
    """Puts replacement(PyTorch's own) in its place, and returns what undoes that.

    This module goes on giving PyTorch's own.
    """
    __getattr__(name)
    module, _, path = PATHS[name].partition(":")
    outer, _, attribute = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{outer}")
    before = getattr(owner, attribute)
    setattr(owner, attribute, replacement(before))
    return lambda: setattr(owner, attribute, before)


@contextlib.contextmanager
def replaced(name: str, replacement: Callable[[Any], Any]) -> Iterator[None]:
    undo = replace(name, replacement)
    try:
        yield
    finally:
        undo()


def never_compile(function: Callable[..., Any], nor_its_calls: bool = True) -> None:
    """Dynamo would trace a function that runs at a graph break. Unlike a wrapper, this slows no call."""
    try:
        frames = __getattr__("frames")
        skip, usual = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
        strategy = frames._FrameExecStrategy(skip, skip if nor_its_calls else usual)
        frames.set_code_exec_strategy(function.__code__, strategy)
    except (MissingError, AttributeError) as error:
        warnings.warn(
            f"torch.compile may trace samebits' own functions, which is slow: {error}", stacklevel=1
        )


def is_in_forward_mode(torch: Any) -> bool:
    return bool(torch.autograd.forward_ad._current_level >= 0)


def schema_of(overload: Any) -> Any:
    return overload._schema


def name_of(operator: Any) -> str:
    """As "aten::add", for an operator or one of its overloads."""
    return str(getattr(operator, "overloadpacket", operator)._qualified_op_name)


def number_of(node: Any) -> int:
    """Each thread numbers the nodes of autograd's graph as it makes them."""
    return int(node._sequence_nr())


def needs_flag_off(node: Any) -> bool:
    """Whether it is a backward pass that was compiled without the deterministic flag, and so refuses that."""
    metadata = getattr(getattr(node, "_forward_cls", None), "metadata", None)
    return getattr(metadata, "deterministic", None) is False


def can_take_comm_hook(model: Any) -> bool:
    """Whether a DistributedDataParallel averages its buckets in C++, and has no hook for that yet."""
    has_buckets = not model._use_python_reducer and not model._delay_all_reduce_all_params
    return has_buckets and not model._get_ddp_logging_data().get("comm_hook")


def counts_joined_ranks(model: Any) -> bool:
    """Whether a DistributedDataParallel's mean counts the ranks that have run out of data."""
    return bool(getattr(model, "_divide_by_initial_world_size", True))


def leave_to_dispatcher(node: Any) -> None:
    """Has Inductor call a node's operator, and emit no code of its own for it."""
    node.meta["should_fallback"] = True
