"""Puts our kernels into PyTorch's dispatcher, below autograd, once and for good.

Other threads read the dispatcher's tables without a lock, so to take a kernel out again could crash them.
Over each of PyTorch's kernels stands a gate in C++ (torch_gates.cpp), which calls ours only while the switch
is on. For a PyTorch whose C++ is not known, ours stands there itself.
"""

import contextlib
import copy
import functools
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from samebits import _core
from samebits import _torch_private as private
from samebits.torch._kernels import (
    attention,
    ctc,
    embeddings,
    histograms,
    indexing,
    ordered,
    scatters,
    sparse,
)
from samebits.torch._kernels.engine import Declined
from samebits.torch._kernels.replacements import Kernel, Replacement, never, rounds
from samebits.torch._kernels.vision import losses, sampling, separable, winners
from samebits.torch._switch import report, tally
from samebits.torch._switch.options import despite_flag, is_refusal

_MODULES = (
    scatters,
    indexing,
    embeddings,
    histograms,
    ordered,
    ctc,
    attention,
    sparse,
    sampling,
    separable,
    winners,
    losses,
)
REPLACEMENTS: tuple[Replacement, ...] = (
    *(replacement for module in _MODULES for replacement in module.REPLACEMENTS),
    # The flag refuses this only because it cannot fill the new memory.
    Replacement("resize", {"resize_": None}, never, dispatch_keys=("QuantizedCPU",)),
)
# No tensor has this key, so a kernel that is registered for it runs only when a gate calls it.
_SPARE_KEY = "TESTING_ONLY_GenericMode"

# A library takes its kernels out when it is collected.
_libraries: list[Any] = []


def _library(namespace: str, kind: str = "IMPL") -> Any:
    _libraries.append(torch.library.Library(namespace, kind))
    return _libraries[-1]


@contextlib.contextmanager
def _overriding_in_silence() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        yield


@functools.cache
def has_gates() -> bool:
    first, last = private.KNOWN_LAYOUTS
    try:
        if not first <= tuple(map(int, torch.__version__.split(".")[:2])) <= last:
            raise RuntimeError(f"PyTorch {torch.__version__} is newer than this samebits")
        _core.load_torch(str(Path(torch.__file__).parent / "lib"))
    except RuntimeError as error:
        tally.warn(f"The switch works, but each operator that it replaces costs a call into Python: {error}.")
        return False
    # PyTorch warns of the first kernel that overrides another. From C++ no filter could catch that.
    library = _library("samebits", "FRAGMENT")
    library.define("_overridden() -> ()")
    with _overriding_in_silence():
        for _ in range(2):
            library.impl("_overridden", lambda: None, _SPARE_KEY, allow_override=True)
    return True


def _copies(args: Any, options: Any) -> Any:
    """Tensors that shared memory share their copy of it."""

    def detached(x: Any) -> Any:
        if isinstance(x, list | tuple):
            return type(x)(map(detached, x))
        return x.detach() if isinstance(x, Tensor) else x

    return copy.deepcopy((detached(args), {name: detached(x) for name, x in options.items()}))


def _leave_to_pytorch(replacement: Replacement, original: Kernel, args: Any, options: Any) -> Any:
    if not replacement.sums(*args, **options):
        try:
            return original(*args, **options)
        except RuntimeError as error:
            if not is_refusal(error):
                raise
        if not rounds(args[0]):
            return despite_flag(original, *args, **options)
    # A call that is wrong must get PyTorch's error and not be counted. So a strict switch tries it on copies.
    if tally.is_strict() and not tally.is_allowed(replacement.name):
        args, options = _copies(args, options)
    result = despite_flag(original, *args, **options)
    tally.note_remaining(replacement.name, replacement.advice)
    return result


def _kernel(replacement: Replacement, exact: Kernel | None, originals: dict[Any, Any]) -> Kernel:
    # For each set of dispatch keys: PyTorch's kernel, and the keywords that ours takes. Kernels may keep
    # these.
    by_keys: dict[int, tuple[Kernel, dict[str, Kernel]]] = {}

    def find_original(keys: Any) -> tuple[Kernel, dict[str, Kernel]]:
        found = next(found for key, found in originals.items() if keys.has(key))
        original = functools.partial(found.call_boxed, keys)
        extra: dict[str, Kernel] = (
            {"original": functools.partial(despite_flag, original)} if replacement.takes_original else {}
        )
        return by_keys.setdefault(keys.raw_repr(), (original, extra))

    def kernel(keys: Any, /, *args: Any, **options: Any) -> Any:
        original, extra = by_keys.get(keys.raw_repr()) or find_original(keys)
        if not tally.reports:
            # The switch may come on meanwhile.
            return despite_flag(original, *args, **options)
        # What the program has put above the dispatcher has seen the call, and must not see its steps.
        with private.without_torch_function(), private.without_autocast():
            if exact is not None:
                try:
                    result = exact(*args, **options, **extra)
                except Declined:
                    pass
                else:
                    if replacement.sums(*args, **options):
                        tally.note_replaced(replacement.name)
                    return result
            return _leave_to_pytorch(replacement, original, args, options)

    private.never_compile(kernel)
    return kernel


def overload_named(namespace: str, overload: str) -> Any:
    name, _, form = overload.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), name), form or "default")


def _keys_of(replacement: Replacement, overload: str) -> list[str]:
    name = f"{replacement.namespace}::{overload}"
    return [
        key
        for key in replacement.dispatch_keys
        if private.has_kernel(name) and private.has_kernel_for(name, key)
    ]


def _add(replacement: Replacement, overload: str, exact: Kernel | None, library: Any) -> None:
    name, keys = f"{replacement.namespace}::{overload}", _keys_of(replacement, overload)
    originals = {key: torch.library.get_kernel(name, key) for key in map(private.parse_key, keys)}
    kernel = _kernel(replacement, exact, originals)
    for key in [_SPARE_KEY] if has_gates() and keys else keys:
        library.impl(overload, kernel, key, with_keyset=True, allow_override=True)
    if has_gates() and keys:
        arguments = len(private.schema_of(overload_named(replacement.namespace, overload)).arguments)
        in_python = torch.library.get_kernel(name, private.parse_key(_SPARE_KEY))
        for key, original in originals.items():
            gate = _core.add_gate(replacement.namespace, overload, int(key), arguments, original, in_python)
            report.gate_names[gate] = replacement.name


def _has_floats(*args: Any, **_: Any) -> bool:
    return any(isinstance(x, Tensor) and rounds(x) for x in args)


def _successors(replacement: Replacement, missing: list[str]) -> Replacement:
    """A later release may have renamed an overload, so any other of that operator's may be it."""
    found = set()
    for name in {overload.partition(".")[0] for overload in missing}:
        operator = getattr(getattr(torch.ops, replacement.namespace), name, None)
        found |= {
            f"{name}.{form}".removesuffix(".default") for form in (operator.overloads() if operator else ())
        }
    unknown = found - {overload for each in (replacement, *REPLACEMENTS) for overload in each.overloads}
    advice = "This form is newer than samebits. Upgrade samebits."
    return replace(replacement, overloads=dict.fromkeys(sorted(unknown)), sums=_has_floats, advice=advice)


def _is_missing(replacement: Replacement, overload: str) -> bool:
    if overload in replacement.optional or _keys_of(replacement, overload):
        return False
    # A build for the CPU alone has the operators, but none of their kernels for a GPU.
    return "CPU" in replacement.dispatch_keys or not private.has_kernel(
        f"{replacement.namespace}::{overload}"
    )


def install(replacements: Iterable[Replacement]) -> None:
    has_gates()
    for replacement in replacements:
        missing = [overload for overload in replacement.overloads if _is_missing(replacement, overload)]
        library = _library(replacement.namespace)
        with _overriding_in_silence():
            for each in replacement, _successors(replacement, missing):
                for overload, exact in each.overloads.items():
                    _add(each, overload, exact, library)
        for overload in missing:
            tally.note_gap(f"{replacement.namespace}::{overload}", "this PyTorch has no kernel of that name")
