"""Puts the rows' kernels into PyTorch's dispatcher, below autograd, and takes them out again."""

import contextlib
import functools
import importlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from samebits.torch._switch import embeddings, histograms, indexing, scatters, tally, unreplaced, vision
from samebits.torch._switch.engine import REFUSALS
from samebits.torch._switch.options import REFUSAL, flag_lifted
from samebits.torch._switch.rows import Kernel, Row

ROWS = (*scatters.ROWS, *indexing.ROWS, *embeddings.ROWS, *histograms.ROWS, *vision.ROWS, *unreplaced.ROWS)


def never_compile(function: Callable[..., Any]) -> None:
    """Dynamo would trace a kernel that runs at a graph break. Unlike a wrapper, this costs a call nothing."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _kernel(row: Row, exact: Kernel | None, original: Any) -> Kernel:
    def kernel(keys: Any, /, *args: Any, **options: Any) -> Any:
        if exact is not None:
            try:
                if row.takes_original:
                    result = exact(*args, **options, original=functools.partial(original.call_boxed, keys))
                else:
                    result = exact(*args, **options)
            except REFUSALS:
                result = None
            if result is not None:
                tally.note_replaced(row.name)
                return result
        was_refused = False
        try:
            result = original.call_boxed(keys, *args, **options)
        except RuntimeError as error:
            if REFUSAL not in str(error):
                raise
            was_refused = True
        if was_refused:
            with flag_lifted():
                result = original.call_boxed(keys, *args, **options)
        # Only now, so that a call which is wrong gets PyTorch's error, and is not counted.
        if (was_refused or not row.heeds_flag or args[0].is_cpu) and row.varies(*args, **options):
            tally.note_remaining(row)
        return result

    never_compile(kernel)
    return kernel


def _has_kernel(name: str, key: str) -> bool:
    return bool(
        torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, key)
    )


@functools.cache
def _load_torchvision() -> None:
    """A program may import it only after it has turned the switch on. One that fails to load runs nothing."""
    with contextlib.suppress(ImportError, OSError, RuntimeError):
        importlib.import_module("torchvision")


def _add(row: Row, library: Any) -> None:
    for overload, exact in row.overloads.items():
        name = f"{row.namespace}::{overload}"
        for key in row.dispatch_keys:
            if _has_kernel(name, key):
                kernel = _kernel(row, exact, torch.library.get_kernel(name, key))
                library.impl(overload, kernel, key, with_keyset=True, allow_override=True)


@contextlib.contextmanager
def kernels_replaced() -> Iterator[None]:
    _load_torchvision()
    libraries = {name: torch.library.Library(name, "IMPL") for name in {row.namespace for row in ROWS}}
    registered_before = set(torch.library._impls)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for row in ROWS:
                _add(row, libraries[row.namespace])
        yield
    finally:
        for library in libraries.values():
            shared = library._op_impls & registered_before
            library._destroy()
            # That also forgot the Python kernels that ours stood over, though they are back in force.
            torch.library._impls.update(shared)
