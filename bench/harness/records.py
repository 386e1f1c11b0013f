"""A measured case, the bar that it is held to, and the file that keeps a run's results."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

# Milliseconds, by name.
Times = dict[str, float]
# From the peers' times, the most that we may take, if anything, and that rule in words.
Bar = Callable[[Times], tuple[float | None, str]]


def within(factor: float, *peers: str, plus_us: float = 0) -> Callable[[Times], tuple[float, str]]:
    """A multiple of the time of the fastest of these peers, or of all if none is named."""

    def bar(times: Times) -> tuple[float, str]:
        fastest = min(peers or times, key=times.__getitem__)
        words = f"{factor:.3g} x {fastest}" + (f" + {plus_us:,} us" if plus_us else "")
        return factor * times[fastest] + plus_us / 1000, words

    return bar


@dataclass(frozen=True)
class Record:
    case: str
    ours_ms: float
    peers_ms: Times
    correct: bool
    keys: str = ""
    bins: int = 0
    elements: int = 0
    # For calls timed in a loop: the host's part of our time, and our launches.
    host_ms: float | None = None
    launches: int | None = None
    # The time that the bar allows. Cases that are only reported have neither.
    limit_ms: float | None = None
    bar: str = ""
    benchmark: str = ""

    @property
    def share_of_limit(self) -> float:
        return 0 if self.limit_ms is None else self.ours_ms / self.limit_ms

    def held_to(self, bar: Bar | None, *notes: str) -> "Record":
        limit, words = bar(self.peers_ms) if bar else (None, "")
        return replace(self, limit_ms=limit, bar="; ".join(filter(None, (words, *notes))))

    def as_json(self) -> str:
        return json.dumps(asdict(self))


def save(path: Path, machine: dict[str, object], records: list[Record]) -> None:
    listed = ",\n".join(record.as_json() for record in records)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"machine": {json.dumps(machine)}, "records": [\n{listed}\n]}}\n')


def load(path: Path) -> tuple[dict[str, object], list[Record]]:
    saved = json.loads(path.read_text())
    return saved["machine"], [Record(**record) for record in saved["records"]]
