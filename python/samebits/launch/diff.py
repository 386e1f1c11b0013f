"""`samebits diff`: runs a PyTorch program twice, and names the first place where the runs differ.

The runs never overlap, since they would compete for the GPU's memory, for ports and for files.
"""

import contextlib
import math
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from samebits._terminal import tell
from samebits.launch import children, diff_runs, process, run, trace_format
from samebits.launch.diff_wording import describe, describe_uninitialised
from samebits.launch.report import RECORDS, recorded
from samebits.launch.summary import FAILED, FOUND, Summary
from samebits.launch.trace_comparison import Comparison, traces

# Most differences show in the first steps, so a long program's beginning is compared before the whole of it.
FIRST_LOOK_SECONDS = 120.0
MOST_TRACE_BYTES = 2**31
# After a difference shows, the other processes get this long to write down what led to it.
_GRACE_SECONDS = 1.0
# A cache that the first run had filled would hide a compiler that chooses its kernels by their times.
_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
_LIMITS = "Only what passes through PyTorch was compared. A rare race may spare two runs, and strike a third."


def diff(command: Sequence[str], plain: bool) -> int:
    try:
        with (
            _interruptible(),
            tempfile.TemporaryDirectory(prefix="samebits-", ignore_cleanup_errors=True) as folder,
        ):
            source = diff_runs.SameInput(Path(folder) / "input")
            summary = _Runs(command, plain, source, Path(folder) / "beginning", FIRST_LOOK_SECONDS).compare()
            if summary is None:
                tell("No difference has shown in the beginning, so the whole command now runs twice.")
                shutil.rmtree(Path(folder) / "beginning", ignore_errors=True)
                summary = _Runs(command, plain, source, Path(folder) / "whole", math.inf).compare()
    except KeyboardInterrupt:
        summary = Summary([], ["interrupted, so the comparison is incomplete"], FAILED)
    assert summary is not None
    summary.show()
    return summary.status


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """The command is then stopped and the traces are removed, as after Ctrl-C."""
    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _failed(*notes: str) -> Summary:
    return Summary([], list(notes), FAILED)


def _nans(folder: Path) -> list[trace_format.Site]:
    sites = trace_format.read_sites(folder)
    return [sites[int(number)] for number in (folder / trace_format.NANS).read_text().split()]


class _Runs:
    """Two runs. The first is stopped `seconds` after its first operator, or when its traces are too large."""

    def __init__(
        self,
        command: Sequence[str],
        is_plain: bool,
        source: diff_runs.SameInput,
        folder: Path,
        seconds: float,
    ) -> None:
        self._command, self._is_plain, self._source, self._seconds = command, is_plain, source, seconds
        self._first, self._second = folder / "first", folder / "second"
        folder.mkdir()
        self._most_bytes = min(MOST_TRACE_BYTES, shutil.disk_usage(folder).free // 3)
        self._deadline: float | None = None
        self._is_full = False
        self._untraced: list[str] = []

    def compare(self) -> Summary | None:
        """None if the time was up before any difference showed."""
        status = self._run(self._first, self._has_recorded_enough)
        if status:
            return _failed(
                f"{process.failure(self._command, status)} in the first run, so nothing was compared"
            )
        if not traces(self._first):
            return _failed(
                *self._untraced, f"nothing was compared, since {self._command[0]} ran no PyTorch operator"
            )
        is_cut = status is None
        comparison = Comparison(self._first, self._second, is_cut)

        def has_compared_enough() -> bool:
            comparison.advance()
            if comparison.first_difference() is None:
                return is_cut and comparison.is_exhausted
            time.sleep(_GRACE_SECONDS if len(traces(self._second)) > 1 else 0)
            return True

        status = self._run(self._second, has_compared_enough)
        is_finished = status == 0 and not is_cut
        if is_finished:
            comparison.finish()
        else:
            comparison.advance()
        if difference := comparison.first_difference(is_finished):
            return Summary([], describe(difference, self._is_plain), FOUND)
        equal = f"The runs were equal for {comparison.operators:,} operators"
        if status:
            return _failed(f"{equal}, and then {process.failure(self._command, status)} in the second run.")
        if self._is_full:
            return _failed(f"{equal}. Their trace could hold no more, so give the command fewer steps.")
        return None if is_cut else self._without_difference(comparison, equal)

    def _without_difference(self, comparison: Comparison, equal: str) -> Summary:
        gaps = self._untraced + [
            f"The last operators of {who} were lost, since it ended by os._exit or a signal."
            for who in comparison.unfinished()
        ]
        if gaps:
            return _failed(f"{equal}, but that is not all of them.", *gaps)
        if nans := _nans(self._first):
            tell("The command read a NaN. A third run shows whether that came from uninitialised memory.")
            third = self._first.with_name("third")
            if status := self._run(third, lambda: False, fills_with_nan=False):
                return _failed(f"{equal}, but {process.failure(self._command, status)} in the third run.")
            if cured := [site for site in nans if site not in _nans(third)]:
                return Summary([], describe_uninitialised(cured[0]), FOUND)
        return Summary(
            [], [f"No difference was seen in the {comparison.operators:,} operators of each run.", _LIMITS], 0
        )

    def _has_recorded_enough(self) -> bool:
        written = sum(path.stat().st_size for path in traces(self._first))
        if written and self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        self._is_full = written > self._most_bytes
        return self._is_full or (self._deadline is not None and time.monotonic() > self._deadline)

    def _run(self, folder: Path, is_enough: Callable[[], bool], fills_with_nan: bool = True) -> int | None:
        folder.mkdir()
        for name in (trace_format.SITES, trace_format.NANS):
            (folder / name).touch()
        with run.scratch_folder() as scratch:
            variables = {RECORDS: str(scratch / "operators")} if self._is_plain else run.environment(scratch)
            Path(variables[RECORDS]).touch()
            variables |= {name: str(folder / name.lower()) for name in _CACHES}
            variables |= children.after_torch(
                {**os.environ, **variables}, children.TRACE, folder=str(folder), fills_with_nan=fills_with_nan
            )
            status = diff_runs.watch(self._command, variables, self._source, is_enough)
            # sitecustomize.py reports there a Python in which samebits could not start.
            findings = recorded(Path(variables[RECORDS]))
        self._untraced = [each.reason or "" for each in findings if (each.name, each.calls) == ("torch", 0)]
        return status
