"""Makes torch.compile follow the switch: Inductor would otherwise emit atomics of its own, unseen."""

import contextlib
import functools
import importlib
from collections.abc import Iterator
from typing import Any

import torch
import torch._dynamo
from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.source import GlobalStateSource

from samebits.torch._switch import tally


def _guard_on_switch(was_on: bool) -> Any:
    def samebits_switch(builder: Any, guard: Any) -> None:
        code = [f"samebits_switch_is_on() == {was_on}"]
        builder.add_python_lambda_leaf_guard_to_root(code, code, {"samebits_switch_is_on": tally.is_on})

    return GlobalStateSource().make_guard(samebits_switch)


def _if_known(config: object, option: str) -> dict[str, object]:
    """Turns on an option that PyTorch 2.9 lacks."""
    return {option: True} if hasattr(config, option) else {}


@contextlib.contextmanager
def _inductor_rewrites_scatters() -> Iterator[None]:
    """Wraps Inductor's entry, which calls itself again once the caller's own options are in force."""
    from torch._functorch import config as autograd_config
    from torch._inductor import config

    from samebits.torch._switch.graph_pass import ExactScatters

    entry: Any = importlib.import_module("torch._inductor.compile_fx")
    compile_fx = entry.compile_fx

    @functools.wraps(compile_fx)
    def compile_exactly(*args: Any, **options: Any) -> Any:
        # The joint graph holds both passes, and the identity of a pass is part of every cache's key.
        settings: dict[str, object] = {"joint_custom_post_pass": ExactScatters(config.joint_custom_post_pass)}
        # Otherwise timings choose how a reduction is split, and so two processes may round differently. The
        # backward pass must be compiled now to see that option.
        with (
            config.patch(settings | _if_known(config, "deterministic")),
            autograd_config.patch(_if_known(autograd_config, "force_non_lazy_backward_lowering")),
        ):
            return compile_fx(*args, **options)

    entry.compile_fx = compile_exactly
    try:
        yield
    finally:
        entry.compile_fx = compile_fx


@functools.cache
def follow_the_switch() -> None:
    """From now on, compiled code runs only on the side of the switch on which it was compiled."""
    call_compiler = OutputGraph.call_user_compiler

    @functools.wraps(call_compiler)
    def call_compiler_for_switch(graph: Any, *args: Any, **options: Any) -> Any:
        is_on = tally.is_on()
        graph.guards.add(_guard_on_switch(is_on))
        with _inductor_rewrites_scatters() if is_on else contextlib.nullcontext():
            return call_compiler(graph, *args, **options)

    OutputGraph.call_user_compiler = call_compiler_for_switch
    # What was compiled so far has no such guard.
    torch._dynamo.reset_code_caches()
