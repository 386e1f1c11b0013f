"""`samebits run`: runs a command so that it repeats, and reports what may still vary."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from samebits.launch import children, kernels, process
from samebits.launch.report import RECORDS, Finding, merged, recorded
from samebits.launch.summary import Summary

_LIMITS = (
    "Only GPU kernels and PyTorch's operators were watched. Seeds and the order of data are yours to fix."
)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """GPUs count into files there, and the driver maps only files that live in memory."""
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="samebits-", dir=memory, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def environment(folder: Path, strict: bool = False) -> dict[str, str]:
    """The variables that put a command and its children under `run`. They record into the empty `folder`."""
    (folder / "operators").touch()
    return {
        RECORDS: str(folder / "operators"),
        **kernels.environment(folder, "strict" if strict else "run"),
        **children.after_torch(os.environ, children.SWITCH, strict=strict, allow=[]),
    }


def run(command: Sequence[str], strict: bool) -> Summary:
    with scratch_folder() as folder:
        status = process.run(command, environment(folder, strict))
        launched, quiet_launches = kernels.counted(folder)
        has_refused = kernels.has_refused(folder)
        findings = merged([*launched, *recorded(folder / "operators"), *_unseen()])
    others = "1 other launch" if quiet_launches == 1 else f"{quiet_launches:,} other launches"
    notes = [f"{others} had no atomic that depends on order."] if quiet_launches else []
    if not findings and not quiet_launches:
        notes.append("No GPU kernel ran, and no PyTorch operator needed to be made exact.")
    # A kernel that is refused in a child, or while it runs, need not fail the command.
    if strict and status == 0 and (has_refused or any(finding.result == "may vary" for finding in launched)):
        status = 1
    return Summary(findings, [*notes, _LIMITS], status)


def _unseen() -> list[Finding]:
    if kernels.real_driver() is None or (cause := kernels.why_unseen()) is None:
        return []
    return [Finding("kernels", "every kernel", 0, "not examined", reason=f"{cause}.")]
