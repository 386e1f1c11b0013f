"""What `samebits diff` says of a difference: where, why, and what to do."""

import linecache
import os

from samebits.launch.trace_comparison import Cause, Difference
from samebits.launch.trace_format import Site

_UNDER_RUN = "Run the command under `samebits run`, which mends most such kernels."
_BEYOND_RUN = "`samebits run` has not mended it. Its report on this command says why, and what to do."
_SEED = "Call torch.manual_seed before this line, in every process, and seed any torch.Generator of your own."
_OTHER_SEEDS = (
    "Seed Python's `random` and NumPy's generators, in loader workers too. Sort sets and lists of files, "
    "and keep the clock out of the data."
)


def _short(line: str | None) -> str:
    """Without the current folder, or that of the installed packages."""
    if line is None:
        return "unknown"
    return line.rpartition("-packages" + os.sep)[2].removeprefix(os.getcwd() + os.sep)


def _with_source(line: str | None) -> str:
    file, _, number = (line or ":0").rpartition(":")
    return f"{_short(line)}  {linecache.getline(file, int(number)).strip()[:100]}".rstrip()


def _name(site: Site) -> str:
    name = f"{site.operator}, in the {'backward' if site.is_backward else 'forward'} pass"
    return f"{name}, under torch.compile" if site.is_compiled else name


def _cause_and_remedy(difference: Difference, site: Site, is_plain: bool) -> tuple[str, str]:
    mend = _UNDER_RUN if is_plain else _BEYOND_RUN
    if difference.cause is Cause.KERNEL:
        return "Equal inputs gave different outputs.", mend
    if difference.cause is Cause.GENERATOR:
        return "Different data came in: PyTorch's random generator was in another state.", _SEED
    if difference.cause is Cause.ARGUMENT:
        return "Different data came in: a Python number among the arguments.", _OTHER_SEEDS
    if difference.cause is Cause.RANKS:
        return (
            "Different data came in from other ranks, or from their sum.",
            "Sum gradients with samebits.torch.mean_hook or Gradients, and others with its all_reduce.",
        )
    if difference.writer is None:
        return "Different data came in from outside PyTorch: NumPy, a file or a loader.", _OTHER_SEEDS
    if difference.writer.is_compiled:
        return "Different data came in from a kernel that torch.compile made.", mend
    return (
        "Different data came in: an outside kernel, a CUDA graph or NumPy changed an input.",
        f"Look at what touches that tensor between the two lines. If it is a GPU kernel: {mend}",
    )


def _paths(difference: Difference) -> list[tuple[str, str]]:
    rows = []
    for run, site in (("first run", difference.first), ("second run", difference.second)):
        rows += [(run, _name(site)), ("", _with_source(site.line))] if site else [(run, "no more operators")]
    return [
        *rows,
        ("cause", "The runs took different paths, though every result until here was equal."),
        ("remedy", f"{_OTHER_SEEDS} Look too for a file that the first run left, such as a checkpoint."),
    ]


def _results(difference: Difference, is_plain: bool) -> list[tuple[str, str]]:
    site = difference.second
    assert site is not None
    lines = {"line": site.line, "library": site.library, "forward": site.forward}
    if difference.cause is Cause.KERNEL and not site.is_compiled:
        lines["atomic"] = site.atomic
    if difference.writer is not None:
        lines["written at"] = difference.writer.line
    cause, remedy = _cause_and_remedy(difference, site, is_plain)
    rows = [(label, _with_source(line)) for label, line in lines.items() if line]
    return [("operator", _name(site)), *rows, ("cause", cause), ("remedy", remedy)]


def _table(heading: str, rows: list[tuple[str, str]]) -> list[str]:
    width = max(len(label) for label, _ in rows)
    return [heading, *(f"  {label:{width}}  {text}" for label, text in rows)]


def describe(difference: Difference, is_plain: bool) -> list[str]:
    rows = _paths(difference) if difference.cause is Cause.PATH else _results(difference, is_plain)
    return _table(f"The runs first differ at operator {difference.earlier + 1:,} of {difference.who}.", rows)


def describe_uninitialised(site: Site) -> list[str]:
    rows = [
        ("line", _with_source(site.line)),
        ("cause", "This number depends on memory from torch.empty or the like, which nothing had written."),
        ("remedy", "Make that tensor with torch.zeros, or write all of it before it is used."),
    ]
    return _table("The command reads uninitialised memory.", rows)
