"""What a benchmark yields, and how that becomes records."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from bench.harness.records import Bar, Record, within
from bench.harness.timing import HOST, OURS, Call, Calls, Timer

# The shapes of keys that most benchmarks try. docs/performance.md defines them.
SHAPES = ("uniform", "skewed", "equal", "sorted")


@dataclass(frozen=True)
class Case:
    """It is measured before its benchmark goes on, so it may use what the benchmark has set up for it."""

    name: str
    ours: Call
    peers: Calls
    is_correct: Callable[[], object]
    timer: Timer
    bar: Bar | None = None
    keys: str = ""
    bins: int = 0
    elements: int = 0

    def measure(self) -> Record:
        peers = self.timer({OURS: self.ours, **self.peers})
        ours, host = peers.pop(OURS), peers.pop(HOST, None)
        record = Record(
            self.name, ours, peers, bool(self.is_correct()), self.keys, self.bins, self.elements, host
        )
        return record.held_to(self.bar)


@dataclass(frozen=True)
class Mean:
    """The geometric mean of the cases since the last one, which may be `factor` times the peers'."""

    name: str
    factor: float
    # By default, the fastest of each case.
    peer: str = ""

    def of(self, records: list[Record]) -> Record:
        ours = geometric_mean(each.ours_ms for each in records)
        peer = geometric_mean(
            each.peers_ms[self.peer] if self.peer else min(each.peers_ms.values()) for each in records
        )
        correct = all(each.correct for each in records)
        return Record(self.name, ours, {self.peer or "fastest": peer}, correct).held_to(within(self.factor))


# A benchmark that times whole processes, or steps within them, makes its own records.
Cases = Iterable[Case | Mean | Record]


def measured(cases: Cases, only: str = "") -> Iterator[Record]:
    """Of the cases whose name and keys, joined by a space, match the regular expression."""
    records: list[Record] = []
    for case in cases:
        if isinstance(case, Record):
            yield case
        elif isinstance(case, Case) and re.search(only, f"{case.name} {case.keys}"):
            records.append(case.measure())
            yield records[-1]
        elif isinstance(case, Mean) and not only:
            yield case.of(records)
            records.clear()
