"""The switch in other processes: those that a program starts, and those under `samebits run`."""

import atexit
import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from multiprocessing.context import ForkServerProcess
from typing import Any
from unittest import mock

from samebits import _core
from samebits.launch.children import SWITCH, after_torch
from samebits.launch.report import Finding, record
from samebits.torch._switch import tally
from samebits.torch._switch.options import environment
from samebits.torch._switch.report import Report


class _CallOnArrival:
    """Unpickling it makes a call."""

    def __init__(self, function: Callable[..., None], *args: object) -> None:
        self._call = function, args

    def __reduce__(self) -> Any:
        return self._call


@contextlib.contextmanager
def following(inherit: Callable[..., None]) -> Iterator[None]:
    """Children take the settings of the reports that are open now. One that is forked has them already."""
    strict = tally.is_strict()
    allow = sorted({name for report in tally.reports for name in report._allowed})
    start_process = ForkServerProcess.start

    def start(self: Any) -> None:
        # Its environment is the server's, which may be older than the switch.
        self.samebits_switch = _CallOnArrival(inherit, strict, allow)
        start_process(self)

    with (
        environment(after_torch(os.environ, SWITCH, strict=strict, allow=allow)),
        mock.patch.object(ForkServerProcess, "start", start),
    ):
        yield


class _Recorder:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._lock = threading.RLock()
        self._sent: dict[Finding, int] = {}

    def _counts(self) -> dict[Finding, int]:
        return {replace(finding, calls=0): finding.calls for finding in self._report._findings()}

    def send(self) -> None:
        with self._lock:
            for finding, calls in self._counts().items():
                if self._sent.get(finding) != calls:
                    record(replace(finding, calls=calls - self._sent.get(finding, 0)))
                    self._sent[finding] = calls

    def forget_parents_calls(self) -> None:
        self._lock, self._sent = threading.RLock(), self._counts()


def record_for_command(report: Report) -> None:
    """A new finding goes at once, since a process may end by a signal. Its further calls go later."""
    recorder = _Recorder(report)
    tally.recorded = report, recorder.send
    _core.announce_first_calls(recorder.send)
    atexit.register(recorder.send)
    os.register_at_fork(after_in_child=recorder.forget_parents_calls)
