"""Triton kernels that may vary. They are launched without an operator, so the switch can only name them."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from samebits import _torch_private as private
from samebits.torch._switch import tally

# As in "atom.global.gpu.acq_rel.add.noftz.v2.f16".
_FLOAT_ATOMIC = re.compile(r"\b(atom|red|cp\.reduce)\.[\w.:]*\badd\b[\w.:]*\.b?f(16|32|64)")
ADDS = "This Triton kernel adds floats with atomics. Start the program with `samebits run`."
_IS_TUNED = "Timings choose among this Triton kernel's configs. Start the program with `samebits run`."


def _watching_launches(before_launch: Callable[..., Any]) -> Callable[..., Any]:
    def launch_metadata(self: Any, *args: Any) -> Any:
        if not hasattr(self, "samebits_adds"):
            self.samebits_adds = bool(_FLOAT_ATOMIC.search(self.asm.get("ptx", "")))
        if self.samebits_adds:
            tally.note_remaining(self.name, ADDS)
        return before_launch(self, *args)

    private.never_compile(launch_metadata)
    return launch_metadata


def _watching_tuners(tune: Callable[..., Any]) -> Callable[..., Any]:
    def run(self: Any, *args: Any, **options: Any) -> Any:
        if len(self.configs) > 1:
            tally.note_remaining(self.base_fn.__name__, _IS_TUNED)
        return tune(self, *args, **options)

    private.never_compile(run)
    return run


@contextlib.contextmanager
def watched() -> Iterator[None]:
    with contextlib.ExitStack() as changes:
        if not tally.command_sees_kernels():
            changes.enter_context(private.replaced("before_triton_launch", _watching_launches))
            changes.enter_context(private.replaced("run_triton_tuner", _watching_tuners))
        yield
