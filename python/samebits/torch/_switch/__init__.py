"""The switch: PyTorch's own operators repeat, in a program that is not edited."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch

from samebits import _core
from samebits import _torch_private as private
from samebits.launch.report import RECORDS
from samebits.launch.site.samebits_imports import after_import
from samebits.torch._kernels.vision import detection
from samebits.torch._ranks import adoption
from samebits.torch._switch import (
    backward,
    children,
    compiler,
    detours,
    dispatcher,
    foreign,
    options,
    tally,
    triton_kernels,
)
from samebits.torch._switch.report import Report

__all__ = ["Report", "disable", "enable", "exact"]

_Change = Callable[[], AbstractContextManager[Any]]

_lock = threading.RLock()
# What is in force while the switch is on, each with the name of what goes unexamined without it.
_changes: list[tuple[str, _Change]] = []
_undo = contextlib.ExitStack()
_undo_for_children = contextlib.ExitStack()
# The reports that `enable` opened, so that `disable` cannot end a `with` block.
_enabled: list[Report] = []


@contextlib.contextmanager
def _if_possible(subject: str) -> Iterator[None]:
    """A private name that this PyTorch lacks disables only what needs it."""
    try:
        yield
    except private.MissingError as error:
        tally.note_gap(subject, str(error))


def _make(subject: str, change: _Change) -> None:
    with _if_possible(subject):
        _undo.enter_context(change())


def _while_on(subject: str, change: _Change) -> None:
    with _lock:
        _changes.append((subject, change))
        if tally.is_on():
            _make(subject, change)


def _after_import(module: str, subject: str, step: Callable[[], None]) -> None:
    """torchvision and PyTorch's compiler each take a second to import, so the switch never imports them."""

    def take_step() -> None:
        with _lock, _if_possible(subject):
            step()

    after_import(module, take_step)


def _while_on_after_import(name: str, subject: str, change: _Change) -> None:
    """For a change to the module that has this private name."""
    _after_import(private.module_of(name), subject, functools.partial(_while_on, subject, change))


def _follow_torchvision() -> None:
    # A torchvision that could not load its library runs no kernel.
    if private.has_kernel("torchvision::roi_align"):
        dispatcher.install(detection.REPLACEMENTS)
        _while_on("roi_align", functools.partial(detours.closed, detours.IN_TORCHVISION))


@functools.cache
def _install_kernels() -> None:
    dispatcher.install(dispatcher.REPLACEMENTS)


@functools.cache
def _install_the_rest() -> None:
    with _if_possible("backward"):
        backward.follow_the_switch(_switched_on)
    _while_on("attention", options.attention_held)
    _while_on("interpolate", functools.partial(detours.closed, detours.IN_TORCH))
    _while_on("other operators", foreign.operators_watched)
    _while_on("cuda_graph", foreign.graphs_watched)
    if torch.distributed.is_available():
        _while_on("DistributedDataParallel", adoption.models_adopted)
    _after_import("torchvision.ops", "torchvision", _follow_torchvision)
    _after_import(private.module_of("drop_compiled_code"), "torch.compile", compiler.guard_compiled_code)
    _after_import(private.module_of("compile_fx"), "torch.compile", compiler.rewrite_scatters)
    _while_on_after_import("inductor_config", "torch.compile", options.inductors_flag_restored)
    _while_on_after_import("call_package", "aot_package", foreign.packages_watched)
    _while_on_after_import("before_triton_launch", "Triton", triton_kernels.watched)


def _turn_on() -> None:
    """The flag comes on after the gates and goes off before them, so it refuses no other thread's call."""
    _install_kernels()
    _core.open_gates()
    _undo.callback(_core.close_gates)
    _undo.enter_context(options.held())
    for subject, change in _changes:
        _make(subject, change)
    _install_the_rest()


def _tell_children() -> None:
    _undo_for_children.close()
    if tally.is_on():
        _undo_for_children.enter_context(children.following(inherit))


def _open(report: Report) -> Report:
    if not hasattr(torch.library, "get_kernel"):
        raise RuntimeError(
            f"the switch needs PyTorch 2.9 or later, and this is {torch.__version__}; "
            "upgrade, or call the functions of samebits.torch"
        )
    with _lock:
        report._doubts.update(tally.gaps)
        report._start()
        tally.reports += (report,)
        try:
            if len(tally.reports) == 1:
                _turn_on()
            _tell_children()
            with contextlib.suppress(private.MissingError):
                backward.note_start(report)
        except BaseException:
            _close(report)
            raise
    return report


def _close(report: Report) -> None:
    with _lock:
        if tally.reports == (report,):
            _undo.close()
        tally.reports = tuple(each for each in tally.reports if each is not report)
        report._stop()
        _tell_children()
        with contextlib.suppress(private.MissingError):
            backward.note_end(report)


# A compiled function may turn the switch.
private.never_compile(_open)
private.never_compile(_close)


@contextlib.contextmanager
def _switched_on(report: Report) -> Iterator[Report]:
    _open(report)
    try:
        yield report
    finally:
        _close(report)


@contextlib.contextmanager
def exact(strict: bool = False, allow: Iterable[str] = ()) -> Iterator[Report]:
    """Make PyTorch repeat, in every thread and in child processes, for the length of a `with` block.

    The report counts the operators that were made exact, and those that may still vary. The first call of
    one that may vary warns, or with `strict` raises RuntimeError, unless `allow` names it. Blocks may nest.

    >>> with samebits.torch.exact() as report:
    ...     torch.zeros(1).index_add(0, torch.tensor([0, 0, 0]), torch.tensor([3e9, 7, -3e9]))
    tensor([7.])
    >>> dict(report.replaced)
    {'index_add': 1}
    """
    with _switched_on(Report(strict, allow)) as report:
        yield report


def enable(strict: bool = False, allow: Iterable[str] = ()) -> Report:
    """Turn the switch on as `exact` does, until the matching `disable`."""
    report = _open(Report(strict, allow))
    _enabled.append(report)
    return report


def disable() -> None:
    """Undo the latest `enable`. The switch stays on while an earlier one, or a `with` block, holds it."""
    if not _enabled:
        raise RuntimeError("disable() has no enable() to undo")
    _close(_enabled.pop())


def inherit(strict: bool, allow: Iterable[str]) -> None:
    """Turns the switch on for good, in a process whose parent had it on or that `samebits run` started."""
    report = Report(strict, allow)
    if RECORDS in os.environ and tally.recorded is None:
        children.record_for_command(report)
    _open(report)
