"""A progress bar on standard error, for a terminal and once the work has lasted a moment."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

QUIET_SECONDS = 0.7


class Progress:
    def __init__(self) -> None:
        is_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._due = time.monotonic() + QUIET_SECONDS if is_terminal else float("inf")
        self._bar: rich.progress.Progress | None = None
        self.start("reading", None)

    def start(self, activity: str, total_bytes: int | None) -> None:
        self._activity, self._total, self._done = activity, total_bytes, 0
        self.close()

    def advance(self, size: int) -> None:
        self._done += size
        if self._bar is None and time.monotonic() >= self._due:
            self._bar = self._show()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._done)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = None

    def _show(self) -> "rich.progress.Progress":
        from rich import console, progress  # Short work should not pay for loading it

        bar = progress.Progress(
            progress.TextColumn(self._activity),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task("", total=self._total, completed=self._done)
        bar.start()
        bar.console.show_cursor()  # A process that is killed could not bring it back.
        return bar
