"""Backward passes that run on the other side of the switch from their forward pass."""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from samebits import _torch_private as private
from samebits.torch._switch import tally
from samebits.torch._switch.options import flag_lifted
from samebits.torch._switch.report import Report

_LATE = (
    "This backward pass ran after the block of its forward pass had ended. The switch came back on for it, "
    "but cannot always tell that it should, and gradients may then vary. Call backward inside the block."
)
_EARLY = "Its forward pass ran with the switch off. Run both passes with the switch on."


class _Thread(threading.local):
    """Each thread numbers its own nodes."""

    def __init__(self) -> None:
        # Where each open report began, and then the nodes that were made under each of the latest.
        self.starts: dict[Report, int] = {}
        self.spans: collections.deque[tuple[range, Report]] = collections.deque(maxlen=8)
        # To walk a whole graph takes time, so that ends with the first pass after a turn that finds nothing.
        self.walks = False


_thread = _Thread()


def note_start(report: Report) -> None:
    _thread.starts[report], _thread.walks = private.next_node_number(), True


def note_end(report: Report) -> None:
    end = private.next_node_number()
    if (start := _thread.starts.pop(report, end)) < end:
        _thread.spans.append((range(start, end), report))
        _thread.walks = True


def _nodes(outputs: Sequence[Any]) -> Iterator[Any]:
    """An output is a tensor, or an edge of the graph."""
    pending: list[Any] = [x.grad_fn if hasattr(x, "grad_fn") else getattr(x, "node", None) for x in outputs]
    seen: set[Any] = {None}
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            if _thread.walks:
                pending += [earlier for earlier, _ in node.next_functions]
    _thread.walks = False


def _ended_report(outputs: Sequence[Any]) -> Report | None:
    for node in _nodes(outputs) if _thread.spans else ():
        number = private.number_of(node)
        for numbers, report in _thread.spans:
            if number in numbers:
                return report
    return None


def follow_the_switch(switched_on: Callable[[Report], contextlib.AbstractContextManager[Any]]) -> None:
    """For the rest of the process."""

    def wrap(run: Callable[..., Any]) -> Callable[..., Any]:
        def run_backward(outputs: Sequence[Any], *args: Any, **options: Any) -> Any:
            tally.backward_thread = threading.get_ident()
            if tally.is_on():
                if not any(map(private.needs_flag_off, _nodes(outputs))):
                    return run(outputs, *args, **options)
                tally.note_remaining("compiled_backward", _EARLY)
                with flag_lifted():
                    return run(outputs, *args, **options)
            report = _ended_report(outputs)
            if report is None:
                return run(outputs, *args, **options)
            before = report.replaced
            with switched_on(report):
                result = run(outputs, *args, **options)
            if (report.replaced - before).keys() - report._allowed and "backward" not in report._allowed:
                tally.warn(_LATE)
            return result

        private.never_compile(run_backward, nor_its_calls=False)
        return run_backward

    private.replace("run_backward", wrap)
