"""The `samebits` command. `main` is its only public name."""

import os
import sys
from collections.abc import Sequence

from samebits._terminal import tell
from samebits.cli._errors import UserError
from samebits.launch import commands as launch

__all__ = ["main"]

# A shell's statuses for SIGINT and SIGPIPE.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command with these arguments, by default the process's, and returns its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0] in launch.COMMANDS:
        return launch.main(words)
    if sys.stdout is None:
        return _fail("cannot write the result: standard output is closed")
    try:
        status = _run(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except OSError as error:  # Files report their own errors, so this one is standard output's.
        _discard_output()
        return _fail(f"cannot write the result: {error.strerror}")
    except MemoryError:
        return _fail("out of memory; use fewer bins or keys")
    except (UserError, RuntimeError) as error:  # The latter is a failure of the machine.
        return _fail(str(error))
    return status


def _run(words: list[str]) -> int:
    # Imported late, so that --help is quick and Ctrl-C is caught while pyarrow loads.
    from samebits.cli._arguments import parse_arguments

    try:
        arguments = parse_arguments(words)
    except SystemExit as usage:
        return int(usage.code or 0)
    from samebits.cli._commands import run

    run(arguments)
    return 0


def _fail(message: str) -> int:
    tell(message)
    return 1


def _discard_output() -> None:
    """Otherwise Python tries standard output again as it exits, and prints the failure."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
