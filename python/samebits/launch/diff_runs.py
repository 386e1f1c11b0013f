"""Starts, watches and stops the runs of `samebits diff`, and gives each the same standard input."""

import contextlib
import os
import signal
import stat
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from samebits.launch import process

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_END = 5


class SameInput:
    """A file is rewound for each run. What a pipe gives is kept in `spool`, and given again."""

    def __init__(self, spool: Path) -> None:
        self._spool = spool
        self._reading = threading.Lock()
        self._start: int | None = None
        self._is_pipe = False
        with contextlib.suppress(OSError):
            mode = os.fstat(0).st_mode
            self._is_pipe = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
            self._start = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(mode) else None
        spool.touch()

    @contextlib.contextmanager
    def streams(self) -> Iterator[dict[str, int]]:
        if self._start is not None:
            os.lseek(0, self._start, os.SEEK_SET)
        if not self._is_pipe:
            yield {}
            return
        read_end, write_end = os.pipe()
        threading.Thread(target=self._feed, args=(write_end,), daemon=True).start()
        try:
            yield {"stdin": read_end}
        finally:
            os.close(read_end)

    def _feed(self, write_end: int) -> None:
        with contextlib.suppress(OSError), open(write_end, "wb") as pipe, open(self._spool, "rb") as kept:
            while piece := kept.read1() or self._read_on(kept.read1):
                pipe.write(piece)
                pipe.flush()

    def _read_on(self, read_kept: Callable[[], bytes]) -> bytes:
        # The feeder of an earlier run may still be waiting here, and then keeps what it gets.
        with self._reading:
            if piece := read_kept():
                return piece
            with open(self._spool, "ab") as spool:
                spool.write(os.read(0, 2**16))
            return read_kept()


def _family(ancestor: int) -> list[int]:
    """The process and its descendants, oldest first."""
    children: dict[int, list[int]] = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(file.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(file.parent.name))
    family = [ancestor]
    for member in family:
        family += children.get(member, [])
    return family


def _is_running(number: int) -> bool:
    try:
        return Path(f"/proc/{number}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


def _stop(command: "subprocess.Popen[bytes]") -> None:
    """A shell passes no signal on, so each descendant gets its own."""
    family = _family(command.pid)
    for number in (signal.SIGTERM, signal.SIGKILL):
        for member in family:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(member, number)
        deadline = time.monotonic() + _SECONDS_TO_END
        while (family := list(filter(_is_running, family))) and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS / 10)
    command.wait()


def watch(
    command: Sequence[str], variables: Mapping[str, str], source: SameInput, is_enough: Callable[[], bool]
) -> int | None:
    """Run the command until it ends, or `is_enough`. Gives its exit status, or None if it was stopped."""
    with source.streams() as streams:
        running = process.start(command, variables, **streams)
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return running.wait(_SECONDS_BETWEEN_LOOKS)
            if is_enough():
                return None
    finally:
        if running.poll() is None:
            _stop(running)
