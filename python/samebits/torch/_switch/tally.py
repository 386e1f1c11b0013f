"""The reports that are open. What may vary is counted into them, and named to the user, from here."""

import os
import sys
import sysconfig
import warnings
from collections.abc import Callable
from types import FrameType

from samebits.launch.report import Finding
from samebits.torch._switch.report import Report, calls_in_python

_OURS_AND_PYTORCHS = ("samebits", "torch", "torchvision")
_LIBRARIES = (sysconfig.get_path("stdlib") + os.sep, "<frozen", "<eval_with_key")

# Oldest first. The switch is on while there is one. It is replaced and never changed, so readers need no
# lock.
reports: tuple[Report, ...] = ()
# Under `samebits run`: the report that goes to the command, and what is called when that has a new finding.
recorded: tuple[Report, Callable[[], None]] | None = None
# What this PyTorch keeps the switch from doing. Every report lists these.
gaps: dict[str, Finding] = {}
# The thread that last began a backward pass. A GPU's part of that runs on another, which has no Python
# frames.
backward_thread = 0


def is_on() -> bool:
    return bool(reports)


def command_sees_kernels() -> bool:
    """Whether `samebits run` or `check` looks into the GPU's kernels, and reports on them itself."""
    return "SAMEBITS_KERNELS" in os.environ


def is_allowed(name: str) -> bool:
    return any(name in report._allowed for report in reports)


def is_strict() -> bool:
    return any(report._strict for report in reports)


def _users_frame() -> FrameType | None:
    """The innermost frame outside all libraries, or failing that outside PyTorch and samebits."""
    in_library = None
    for innermost in sys._getframe(), sys._current_frames().get(backward_thread):
        frame = innermost
        while frame is not None:
            path = frame.f_code.co_filename
            if str(frame.f_globals.get("__name__")).partition(".")[0] in _OURS_AND_PYTORCHS:
                pass
            elif "site-packages" in path or "dist-packages" in path:
                in_library = in_library or frame
            elif not path.startswith(_LIBRARIES):
                return frame
            frame = frame.f_back
    return in_library


def _line_of(frame: FrameType | None) -> str | None:
    return None if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


def warn(message: str) -> None:
    """At the user's line. Python's filters then show it once for that line."""
    frame = _users_frame()
    if frame is None:
        return warnings.warn(message, stacklevel=1)
    names = frame.f_globals
    place = frame.f_code.co_filename, frame.f_lineno, str(names.get("__name__"))
    warnings.warn_explicit(message, UserWarning, *place, names.setdefault("__warningregistry__", {}))


def _enter(finding: Finding) -> bool:
    """Into the reports that lack it. Returns whether the user has yet to hear of it."""
    holders = [report for report in reports if finding.name in report._doubts]
    lacking = [report for report in reports if report._doubts.setdefault(finding.name, finding) is finding]
    if recorded is not None and recorded[0] in lacking:
        recorded[1]()
    # The command names its findings itself.
    by_program = [report for report in lacking if recorded is None or report is not recorded[0]]
    return bool(by_program) and all(recorded is not None and report is recorded[0] for report in holders)


def note_replaced(name: str) -> None:
    calls_in_python[name] += 1
    if recorded is not None and calls_in_python[name] == 1:
        recorded[1]()


def note_remaining(name: str, advice: str) -> None:
    """Counts a call that may vary. It warns of the first, or raises if the switch is strict."""
    is_new = is_raised = False
    for report in reports:
        report._doubtful_calls[name] += 1
        is_new |= name not in report._doubts
        is_raised |= report._strict
    if not (is_new or is_raised):
        return
    if is_new:
        is_new = _enter(Finding("operators", name, 0, "may vary", _line_of(_users_frame()), advice))
    if is_allowed(name):
        return
    remedy = f"{advice} To accept it, pass allow=[{name!r}] to the switch."
    if is_raised:
        line = _line_of(_users_frame())
        place = f" at {line}" if line else ""
        raise RuntimeError(f"{name} may vary from run to run{place}, and the switch is strict. {remedy}")
    if is_new:
        warn(f"{name} may vary from run to run. {remedy}")


def note_gap(name: str, reason: str) -> None:
    """Says that the switch cannot examine something in this PyTorch."""
    advice = f"{reason[0].upper()}{reason[1:]}. Upgrade samebits, or use a PyTorch that it knows."
    gaps[name] = Finding("operators", name, 0, "not examined", None, advice)
    if _enter(gaps[name]) and not is_allowed(name):
        warn(f"The switch cannot examine {name}, which may vary from run to run. {advice}")
