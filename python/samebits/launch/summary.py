"""What a command tells its user at the end."""

import os
from dataclasses import dataclass, replace

from samebits._terminal import tell
from samebits.launch.report import Finding, table

# The exit statuses of `check` and `diff`.
FOUND = 1
FAILED = 2


@dataclass(frozen=True)
class Summary:
    findings: list[Finding]
    notes: list[str]
    # To exit with. -N means death by signal N.
    status: int

    def show(self) -> None:
        lines = table(map(_with_short_path, self.findings)).split("\n") if self.findings else []
        for line in (*lines, *self.notes):
            tell(line)


def _with_short_path(finding: Finding) -> Finding:
    here = os.environ.get("PWD")
    return replace(finding, line=finding.line.removeprefix(f"{here}/")) if finding.line and here else finding
