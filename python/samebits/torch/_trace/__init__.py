"""The tracer that `samebits diff` starts in every Python process. launch/diff.py compares what it writes."""

import atexit
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from samebits import _torch_private as private
from samebits.torch._trace import kernels
from samebits.torch._trace.tracer import TRACERS, Tracer

# Undone as the process exits.
_changes = contextlib.ExitStack()


@contextlib.contextmanager
def _this_thread_traced(make_tracer: Callable[[], Tracer]) -> Iterator[None]:
    tracer = TRACERS[threading.get_ident()] = make_tracer()
    private.push_mode(tracer)
    # A backward pass then runs on the thread that asked for it, and so has its place in that thread's trace.
    torch.autograd.set_multithreading_enabled(False)
    try:
        yield
    finally:
        while private.dispatch_mode_count():
            private.pop_mode(None)
        TRACERS.pop(threading.get_ident(), None)
        tracer.close()


def _starting_traced(start: Callable[[threading.Thread], None], make_tracer: Callable[[], Tracer]) -> Any:
    @functools.wraps(start)
    def start_traced(thread: threading.Thread) -> None:
        run = thread.run

        def run_traced() -> None:
            with _this_thread_traced(make_tracer):
                run()

        thread.run = run_traced  # type: ignore[method-assign]
        start(thread)

    return start_traced


def _after_fork() -> None:
    for tracer in TRACERS.values():
        tracer.forget()


def _flush_all() -> None:
    for tracer in list(TRACERS.values()):
        tracer.flush()


def inherit(folder: str, fills_with_nan: bool) -> None:
    """Trace this process into `folder`, from now on. Called right after its `import torch`."""
    if TRACERS or not os.path.isdir(folder):
        return
    private.never_compile(Tracer.__torch_dispatch__)
    kernels.watch(_changes)
    make_tracer = functools.partial(Tracer, Path(folder), fills_with_nan)
    start = _starting_traced(threading.Thread.start, make_tracer)
    _changes.enter_context(mock.patch.object(threading.Thread, "start", start))
    os.register_at_fork(after_in_child=_after_fork)
    _changes.enter_context(_this_thread_traced(make_tracer))
    atexit.register(_changes.close)
    atexit.register(_flush_all)
