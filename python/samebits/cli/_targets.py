"""The files that --save and --plot write."""

import os
import signal
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations

from samebits import _core
from samebits.cli import _saved
from samebits.cli._errors import UserError


def check_targets(arguments: Namespace) -> None:
    """Fails before the long read, and never lets a result replace its own data."""
    targets = [path for path in (arguments.save, arguments.plot) if path is not None]
    for path in targets:
        folder = os.path.dirname(path) or "."
        if not os.path.isdir(folder):
            raise UserError(f"cannot write {path}: there is no folder {folder}")
        if not path or (os.path.exists(path) and not os.path.isfile(path)):
            raise UserError(f'cannot write "{path}": name an ordinary file')
    if any(os.path.realpath(one) == os.path.realpath(other) for one, other in combinations(targets, 2)):
        raise UserError("--save and --plot name the same file")
    # `--save *.csv` makes the first of the user's tables the target.
    if arguments.save and os.path.exists(arguments.save) and not _saved.may_replace(arguments.save):
        raise UserError(f"{arguments.save} is not a saved result, so --save will not replace it")
    if arguments.plot and os.path.realpath(arguments.plot) in map(os.path.realpath, arguments.files):
        raise UserError(f"{arguments.plot} is an input, so --plot will not replace it")


def write_target(path: str, data: bytes) -> None:
    try:
        with _termination_postponed():
            _core.replace_file(path, data)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _termination_postponed() -> Iterator[None]:
    """A process that ended between writing and renaming would leave its temporary file."""
    with ExitStack() as postponed, ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                usual = signal.signal(number, lambda came, _: postponed.callback(signal.raise_signal, came))
                handlers.callback(signal.signal, number, usual)
        yield
