"""The reports that are open, and the counting into them."""

import threading

from samebits.torch._switch.report import Report
from samebits.torch._switch.rows import Row

# Oldest first. The switch is on while there is one.
reports: list[Report] = []
_lock = threading.Lock()


def is_on() -> bool:
    return bool(reports)


def note_replaced(name: str) -> None:
    with _lock:
        for report in reports:
            report.replaced[name] += 1


def note_remaining(row: Row) -> None:
    with _lock:
        for report in reports:
            report._advice[row.name] = row.advice
            report.remaining[row.name] += 1
        is_strict = any(report._strict for report in reports)
    if is_strict:
        raise RuntimeError(f"{row.name} may vary from run to run, and the switch is strict. {row.advice}")
