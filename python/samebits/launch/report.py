"""What ran, and whether it repeats. The commands and the PyTorch switch share this report.

Every process under a command appends its findings to one file, a line of JSON each. Lines that differ only in
their counts add up, so a process can report a finding at once and its further calls later.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from samebits._terminal import visible

Kind = Literal["kernels", "operators"]
Result = Literal["lost updates", "may vary", "not examined", "exact"]

# The variable that names the file.
RECORDS = "SAMEBITS_RECORDS"
_WORST_FIRST: tuple[Result, ...] = ("lost updates", "may vary", "not examined", "exact")
_LONGEST_NAME = 48


@dataclass(frozen=True)
class Finding:
    kind: Kind
    name: str
    calls: int
    result: Result
    # As "file:number".
    line: str | None = None
    # Why, and what to do about it.
    reason: str | None = None
    lost: int = 0


def record(finding: Finding) -> None:
    """Pass a finding to the command that started this process, if one did."""
    if path := os.environ.get(RECORDS):
        # One write to a file that is open for appending cannot interleave with another process's.
        try:
            with open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb", buffering=0) as file:
                file.write(json.dumps(asdict(finding)).encode() + b"\n")
        except FileNotFoundError:
            pass  # This process has outlived the command.


def recorded(path: Path) -> list[Finding]:
    """A last line without its end is from a process that is still running, and is left out."""
    return merged(Finding(**json.loads(line)) for line in path.read_text(errors="replace").split("\n")[:-1])


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Add up the counts of equal findings, and put the worst first."""
    totals: dict[Finding, tuple[int, int]] = {}
    for finding in findings:
        key = replace(finding, calls=0, lost=0)
        calls, lost = totals.get(key, (0, 0))
        totals[key] = (calls + finding.calls, lost + finding.lost)
    return sorted(
        (replace(key, calls=calls, lost=lost) for key, (calls, lost) in totals.items()),
        key=lambda finding: (_WORST_FIRST.index(finding.result), finding.name, finding.line or ""),
    )


def as_json(findings: Iterable[Finding]) -> str:
    report: dict[str, list[dict[str, object]]] = {"kernels": [], "operators": []}
    for finding in findings:
        entry = asdict(finding)
        if finding.result != "lost updates":
            del entry["lost"]
        report[entry.pop("kind")].append(entry)
    return json.dumps(report, indent=2) + "\n"


def table(findings: Iterable[Finding], heading: str = "name") -> str:
    rows = [(heading, "calls", "result")]
    rows += [(_short_name(finding), f"{finding.calls:,}", _verdict(finding)) for finding in findings]
    width = max(len(name) for name, _, _ in rows)
    return "\n".join(f"{name:{width}}  {calls:>7}  {verdict}" for name, calls, verdict in rows)


def _short_name(finding: Finding) -> str:
    name = visible(finding.name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."


def _verdict(finding: Finding) -> str:
    verdict: str = finding.result
    if finding.lost:
        verdict = "1 update was lost" if finding.lost == 1 else f"{finding.lost:,} updates were lost"
    if finding.line:
        verdict += f" at {finding.line}"
    return visible(f"{verdict}. {finding.reason}" if finding.reason else verdict)
