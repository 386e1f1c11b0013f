"""One measured case, as every benchmark program prints it: a line of JSON."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Record:
    row: str
    case: str
    keys: str
    bins: int
    elements: int
    ours_ms: float
    peers_ms: dict[str, float]
    correct: bool
    # The time that the bar allows. Cases that are only reported have neither.
    limit_ms: float | None = None
    bar: str = ""
    # For calls timed in a loop: the host's part of our time, and our launches.
    host_ms: float | None = None
    launches: int | None = None

    @property
    def share_of_limit(self) -> float | None:
        return None if self.limit_ms is None else self.ours_ms / self.limit_ms

    @property
    def misses(self) -> bool:
        return self.limit_ms is not None and self.ours_ms > self.limit_ms

    def print(self) -> None:
        print(json.dumps(asdict(self)), flush=True)


def save(path: Path, machine: dict[str, object], records: list[Record]) -> None:
    listed = ",\n".join(json.dumps(asdict(record)) for record in records)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"machine": {json.dumps(machine)}, "records": [\n{listed}\n]}}\n')


def load(path: Path) -> tuple[dict[str, object], list[Record]]:
    saved = json.loads(path.read_text())
    return saved["machine"], [Record(**record) for record in saved["records"]]
