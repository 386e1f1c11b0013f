"""The arguments of `run`, `check` and `diff`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from samebits._terminal import tell

COMMANDS = {
    "run": "run a CUDA or PyTorch program so that it repeats",
    "check": "find a CUDA program's lost updates, and atomics that depend on order",
    "diff": "run a PyTorch program twice, and name the first line that differs",
}


def main(argv: Sequence[str]) -> int:
    """`argv` starts with the name of one of the commands."""
    try:
        arguments = _parse(argv[0], argv[1:])
    except SystemExit as usage:
        return int(usage.code or 0)
    # Imported late, so that --help is quick.
    from samebits.launch import check, process, report, run
    from samebits.launch.summary import FAILED

    try:
        if argv[0] == "diff":
            from samebits.launch import diff

            return diff.diff(arguments.command, arguments.plain)
        if argv[0] == "run":
            summary = run.run(arguments.command, arguments.strict)
        else:
            summary = check.check(arguments.command)
    except process.CannotStart as error:
        tell(str(error))
        return error.status if argv[0] == "run" else FAILED
    summary.show()
    if arguments.report is not None:
        try:
            arguments.report.write_text(report.as_json(summary.findings))
        except OSError as error:
            tell(f"cannot write {arguments.report}: {error.strerror}")
            return process.end_like(summary.status or FAILED)
    return process.end_like(summary.status)


def _parse(name: str, words: Sequence[str]) -> argparse.Namespace:
    options = {"run": "[--strict] [--report FILE]", "check": "[--report FILE]", "diff": "[--plain]"}
    parser = argparse.ArgumentParser(
        prog=f"samebits {name}",
        usage=f"samebits {name} {options[name]} -- COMMAND...",
        description=f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.",
        allow_abbrev=False,
    )
    if name == "run":
        parser.add_argument("--strict", action="store_true", help="stop before anything that may vary")
    if name == "diff":
        parser.add_argument("--plain", action="store_true", help="run it as it is, not under samebits run")
    else:
        parser.add_argument("--report", type=_writable, metavar="FILE", help="also write the report as JSON")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a program and its arguments")
    arguments = parser.parse_args(words)
    if arguments.command[:1] == ["--"]:
        del arguments.command[0]
    if not arguments.command:
        parser.error("give a command after --")
    return arguments


def _writable(name: str) -> Path:
    """A mistake here would otherwise show only when the command has ended, perhaps days later."""
    path = Path(name)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {name!r}")
    return path
