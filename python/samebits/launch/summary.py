"""What a command tells its user at the end."""

from dataclasses import dataclass

from samebits._terminal import tell
from samebits.launch.report import Finding, table


@dataclass(frozen=True)
class Summary:
    findings: list[Finding]
    notes: list[str]
    # To exit with. -N means death by signal N.
    status: int

    def show(self) -> None:
        lines = table(self.findings).split("\n") if self.findings else []
        for line in (*lines, *self.notes):
            tell(line)
