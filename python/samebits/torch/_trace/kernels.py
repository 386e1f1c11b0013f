"""Shows the tracer what it would not see: Triton's kernels, those of torch.compile, and printed tensors."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

import torch

from samebits import _torch_private as private
from samebits.launch.site.samebits_imports import after_import
from samebits.torch._trace.operators import Operator
from samebits.torch._trace.tracer import TRACERS

_GRAPH = Operator("compiled code")
_PRINT = Operator("print")


def _function_of(kernel: Any) -> Any:
    """Each of Triton's decorators keeps what it wraps."""
    while hasattr(kernel, "fn"):
        kernel = kernel.fn
    return kernel


@functools.cache
def _describe(function: Any) -> Operator:
    atomic = None
    with contextlib.suppress(OSError, TypeError):
        lines, first = inspect.getsourcelines(function)
        numbers = [number for number, line in enumerate(lines, first) if ".atomic_" in line.partition("#")[0]]
        atomic = f"{function.__code__.co_filename}:{numbers[0]}" if numbers else None
    return Operator(getattr(function, "__name__", "a Triton kernel"), atomic=atomic)


def _launch(kernel: Any, launch: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    call = functools.partial(launch, *args, **options)
    if (tracer := TRACERS.get(threading.get_ident())) is None:
        return call()
    # Inductor passes the address of a stream, which differs from run to run.
    arguments = (*args, *(value for name, value in options.items() if name != "stream"))
    return tracer.call_kernel(_describe(_function_of(kernel)), call, arguments)


def _triton_launches(with_grid: Any) -> Any:
    return lambda kernel, grid: functools.partial(_launch, kernel, with_grid(kernel, grid))


def _inductor_launches(run: Any) -> Any:
    return lambda kernel, *args, **options: _launch(kernel, run, kernel, *args, **options)


def _graph_calls(call: Any) -> Any:
    def call_traced(graph: Any, inputs: list[Any]) -> Any:
        if (tracer := TRACERS.get(threading.get_ident())) is None:
            return call(graph, inputs)
        return tracer.call_graph(_GRAPH, functools.partial(call, graph), inputs, graph.mutated_input_idxs)

    return call_traced


def _allocations(allocate: Any) -> Any:
    def allocate_traced(*args: Any) -> Any:
        tensor = allocate(*args)
        if (tracer := TRACERS.get(threading.get_ident())) is None or tracer.is_paused:
            return tensor
        with tracer.paused():
            return tracer.allocated(_GRAPH, tensor)

    return allocate_traced


def _printing(to_text: Any) -> Any:
    """PyTorch hides printing from dispatch modes, and it may be the only use of a CUDA graph's result."""

    def to_text_traced(tensor: Any, **options: Any) -> Any:
        call = functools.partial(to_text, tensor, **options)
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not private.is_wrapped(tensor)
        if (tracer := TRACERS.get(threading.get_ident())) is None or not is_plain:
            return call()
        return tracer.call_kernel(_PRINT, call, [tensor])

    private.never_compile(to_text_traced)
    return to_text_traced


def watch(changes: contextlib.ExitStack) -> None:
    """Nothing is imported for this: each wrapper goes in when the program has imported its module."""

    def wrap(name: str, wrapper: Callable[[Any], Any]) -> None:
        after_import(private.module_of(name), lambda: changes.enter_context(private.replaced(name, wrapper)))

    private.never_compile(_launch)
    wrap("print_tensor", _printing)
    wrap("triton_launcher", _triton_launches)
    wrap("run_inductor_kernel", _inductor_launches)
    wrap("call_compiled_graph", _graph_calls)
    wrap("inductor_empty_on_cpu", _allocations)
    wrap("inductor_empty_on_gpu", _allocations)
