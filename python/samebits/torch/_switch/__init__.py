"""The switch: PyTorch's own operators, with exact sums, for a program that is not edited."""

import contextlib
import threading
from collections.abc import Iterator

import torch

from samebits.torch._switch import tally
from samebits.torch._switch.report import Report

__all__ = ["Report", "disable", "enable", "exact"]

_lock = threading.Lock()
# What to undo when the last report closes.
_changes = contextlib.ExitStack()
# Those that `enable` opened, so that `disable` cannot end a `with` block.
_enabled: list[Report] = []


def _open(strict: bool) -> Report:
    if not hasattr(torch.library, "get_kernel"):
        raise RuntimeError(
            f"the switch needs PyTorch 2.9 or later, and this is {torch.__version__}; "
            "upgrade, or call the functions of samebits.torch"
        )
    # Importing PyTorch's compiler takes a second, which programs without the switch are spared.
    from samebits.torch._switch import compiler, detours, dispatcher, options

    report = Report(strict)
    with _lock:
        if not tally.reports:
            compiler.follow_the_switch()
            with contextlib.ExitStack() as changes:
                changes.enter_context(dispatcher.kernels_replaced())
                changes.enter_context(detours.closed(detours.IN_TORCH | detours.IN_TORCHVISION))
                changes.enter_context(options.held())
                _changes.push(changes.pop_all())
        tally.reports.append(report)
    return report


def _close(report: Report) -> None:
    with _lock:
        tally.reports.remove(report)
        if not tally.reports:
            _changes.close()


@contextlib.contextmanager
def exact(strict: bool = False) -> Iterator[Report]:
    """Make PyTorch's scatters exact, in every thread, for the length of a `with` block.

    The report counts the operators that were replaced, and those known to vary that still ran. With
    `strict`, the first of the latter raises RuntimeError. Blocks may nest.

    >>> with samebits.torch.exact() as report:
    ...     torch.zeros(1).index_add(0, torch.tensor([0, 0, 0]), torch.tensor([3e9, 7, -3e9]))
    tensor([7.])
    >>> dict(report.replaced)
    {'index_add': 1}
    """
    report = _open(strict)
    try:
        yield report
    finally:
        _close(report)


def enable(strict: bool = False) -> Report:
    """Turn the switch on as `exact` does, until the matching `disable`."""
    report = _open(strict)
    _enabled.append(report)
    return report


def disable() -> None:
    """Undo the latest `enable`. The switch stays on while an earlier one, or a `with` block, holds it."""
    if not _enabled:
        raise RuntimeError("disable() has no enable() to undo")
    _close(_enabled.pop())
