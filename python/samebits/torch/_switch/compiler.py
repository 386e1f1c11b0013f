"""Makes torch.compile follow the switch: Inductor would otherwise emit atomics of its own, unseen."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from samebits import _torch_private as private
from samebits.torch._switch import tally, triton_kernels
from samebits.torch._switch.foreign import PACKAGE_MARK


def _guard_on_switch(was_on: bool) -> Any:
    def samebits_switch(builder: Any, guard: Any) -> None:
        code = [f"samebits_switch_is_on() == {was_on}"]
        builder.add_python_lambda_leaf_guard_to_root(code, code, {"samebits_switch_is_on": tally.is_on})

    return private.GlobalStateSource().make_guard(samebits_switch)


def guard_compiled_code() -> None:
    """From now on, compiled code runs only on the side of the switch on which it was compiled."""

    def guarding(call_compiler: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call_compiler)
        def call_compiler_for_switch(graph: Any, *args: Any, **options: Any) -> Any:
            graph.guards.add(_guard_on_switch(tally.is_on()))
            return call_compiler(graph, *args, **options)

        return call_compiler_for_switch

    # What was compiled so far has no such guard.
    private.drop_compiled_code()
    _guard_on_switch(False)
    private.replace("call_compiler", guarding)


def _if_known(config: object, option: str) -> dict[str, object]:
    """Turns on an option that PyTorch 2.9 lacks."""
    return {option: True} if hasattr(config, option) else {}


def _note_flex_attention(node: Any) -> None:
    """Its backward pass adds with atomics into a tensor that the score's function reads."""
    read = [x.meta.get("example_value") for x in node.args[7] if isinstance(x, torch.fx.Node)]
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in read):
        advice = "Its score_mod reads a tensor that requires grad. Start the program with `samebits run`."
        tally.note_remaining("flex_attention", advice)


def _note_triton_kernel(node: Any) -> None:
    """It has no PTX yet, so its source must do."""
    kernel = private.triton_kernels_in_graphs.get_kernel(node.kwargs["kernel_idx"])
    kernel = kernel if hasattr(kernel, "src") else kernel.fn
    if "atomic_add" in kernel.src:
        tally.note_remaining(kernel.__name__, triton_kernels.ADDS)


def _note_atomics(model: Any) -> None:
    """Those that Inductor keeps even under the switch."""
    notes = {"flex_attention": _note_flex_attention, "triton_kernel_wrapper_mutation": _note_triton_kernel}
    graphs = [module.graph for module in model.modules() if hasattr(module, "graph")]
    for node in (node for graph in graphs for node in graph.nodes):
        if getattr(node.target, "namespace", None) == "higher_order" and node.target.name() in notes:
            notes[node.target.name()](node)


@contextlib.contextmanager
def _inductor_set_up(patches: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Gives the caller's own options for Inductor, with ours."""
    from samebits.torch._switch.graph_pass import DISPATCHED, ExactScatters

    config, autograd_config = private.inductor_config, private.autograd_config
    # The joint graph holds both passes, and the identity of a pass is part of every cache's key.
    earlier = patches.get("joint_custom_post_pass", config.joint_custom_post_pass)
    ours: dict[str, Any] = {"joint_custom_post_pass": ExactScatters(earlier)}
    # Otherwise timings choose how a reduction is split, and so two processes may round differently.
    ours |= _if_known(config, "deterministic")
    if "aot_inductor.package" in patches:
        metadata = patches.get("aot_inductor.metadata", config.aot_inductor.metadata)
        ours["aot_inductor.metadata"] = {**metadata, PACKAGE_MARK: "on"}
    with (
        # The backward pass must be compiled now to see those options.
        autograd_config.patch(_if_known(autograd_config, "force_non_lazy_backward_lowering")),
        config.patch(ours),
        mock.patch.dict(private.direct_calls),
    ):
        # A wrapper in C++ calls the operators in this table past the dispatcher.
        for operator in DISPATCHED:
            private.direct_calls.pop(str(operator), None)
        yield {name: value for name, value in patches.items() if name not in ours}


def rewrite_scatters() -> None:
    """Wraps Inductor's entry, for the rest of the process."""

    def rewriting(compile_fx: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(compile_fx)
        def compile_exactly(model: Any, *args: Any, **options: Any) -> Any:
            if not tally.is_on():
                return compile_fx(model, *args, **options)
            with contextlib.ExitStack() as changes:
                try:
                    from samebits.torch._switch.graph_pass import without_decomposed_sums

                    patches = changes.enter_context(_inductor_set_up(options.get("config_patches") or {}))
                    decompositions = without_decomposed_sums(options.get("decompositions"))
                    # With options of the caller's, it calls itself again.
                    if not patches and not tally.command_sees_kernels():
                        _note_atomics(model)
                except private.MissingError as error:
                    tally.note_gap("torch.compile", str(error))
                else:
                    options |= {"config_patches": patches, "decompositions": decompositions}
                return compile_fx(model, *args, **options)

        return compile_exactly

    private.replace("compile_fx", rewriting)
