"""Runs the user's command as if nothing stood between it and the shell."""

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from types import FrameType

_PASSED_ON = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGXCPU,
    signal.SIGWINCH,
}
# From Linux's headers.
_SI_KERNEL = 0x80
_PR_SET_PDEATHSIG = 1


class CannotStart(Exception):
    """The command is missing, or is not a program. `status` is what a shell would exit with."""

    def __init__(self, command: str, error: OSError) -> None:
        is_missing = isinstance(error, FileNotFoundError)
        super().__init__(f"cannot start {command}: {'no such command' if is_missing else error.strerror}")
        self.status = 127 if is_missing else 126


def start(command: Sequence[str], variables: Mapping[str, str], **streams: int) -> "subprocess.Popen[bytes]":
    """`variables` go on top of this process's. `streams` are Popen's `stdin`, `stdout` and `stderr`."""
    prctl = ctypes.CDLL(None).prctl

    def die_with_parent() -> None:
        # SIGKILL cannot be caught and passed on.
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))

    try:
        return subprocess.Popen(  # type: ignore[call-overload, no-any-return]
            command, env={**os.environ, **variables}, close_fds=False, preexec_fn=die_with_parent, **streams
        )
    except OSError as error:
        raise CannotStart(command[0], error) from error


def run(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Wait for the command, and pass it the signals that we get. A status of -N means death by signal N."""
    # The command inherits what is ignored, as under nohup. It may set a handler, so those go on too.
    with _caught({number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN}) as pending:
        process = start(command, variables)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON | {signal.SIGCHLD})
        try:
            while process.poll() is None:
                while pending:
                    process.send_signal(pending.pop(0))
                sent = signal.sigtimedwait(_PASSED_ON | {signal.SIGCHLD}, 0.1)
                if sent is not None and sent.si_signo in _PASSED_ON and not _reached_the_command(sent):
                    process.send_signal(sent.si_signo)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return process.returncode


def _reached_the_command(sent: signal.struct_siginfo) -> bool:
    """A terminal signals the whole foreground group, but tells only the session's leader that it hung up."""
    is_for_leader = sent.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid()
    return sent.si_code == _SI_KERNEL and not is_for_leader


@contextlib.contextmanager
def _caught(signals: set[signal.Signals]) -> Iterator[list[int]]:
    """Collect the signals that come while this thread is not waiting for them."""
    pending: list[int] = []

    def note(number: int, _: FrameType | None) -> None:
        pending.append(number)

    handlers = {number: signal.signal(number, note) for number in signals}
    try:
        yield pending
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def failure(command: Sequence[str], status: int) -> str:
    if status < 0:
        return f"{command[0]} was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"{command[0]} failed with exit status {status}"


def end_like(status: int) -> int:
    """Die by the command's signal, if it did, so that the shell sees the same end."""
    if status < 0:
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        # Our core dump would overwrite the command's.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), -status)
    return status if status >= 0 else 128 - status
