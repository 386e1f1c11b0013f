"""The ways to time calls. A timer takes calls by name, and gives the milliseconds that each takes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

from bench.harness.records import Times

Call = Callable[[], Any]
Calls = dict[str, Call]
Timer = Callable[[Calls], Times]
Pick = Callable[[list[float]], float]

# The name of our call among its peers, and of the host's part of its time.
OURS, HOST = "ours", "host"


@dataclass(frozen=True)
class Stopwatch:
    """Its public methods are timers."""

    clock: Callable[[], float] = time.perf_counter
    # Waits for work that calls have only queued. It is given the last call's result.
    wait: Callable[[Any], object] = lambda _: None

    def singly(self, calls: Calls) -> Times:
        """The median of single calls, after a warm-up."""

        def time_of(call: Call) -> float:
            # However long it takes, the warm-up never counts: it may have compiled a kernel.
            self._loop(call)
            first = self._loop(call)[0]
            return median([first, *(self._loop(call)[0] for _ in range(min(20, int(10 / first) * 2)))])

        return {name: time_of(call) for name, call in calls.items()}

    def in_loops(self, calls: Calls) -> Times:
        """What a call costs among others like it: the median of five loops of a few milliseconds."""
        times = {}
        for name, call in calls.items():
            self._loop(call, 2)
            loops = [self._loop(call, 2)]
            # Only a peer is ever so slow, and one loop times it well enough.
            if loops[0][0] < 50:
                loops = [self._loop(call, min(100, 2 + int(4 / loops[0][0]))) for _ in range(5)]
            times[name], host = map(median, zip(*loops, strict=True))
            if name == OURS:
                times[HOST] = host
        return times

    def in_turns(
        self, calls: Calls, rounds: int, warm_ups: int = 1, repeats: int = 1, pick: Pick = median
    ) -> Times:
        """The calls take turns, so that a change in the machine's speed falls on all alike."""
        self._rounds(calls, warm_ups, dict.fromkeys(calls, repeats))
        times = self._rounds(calls, rounds, dict.fromkeys(calls, repeats))
        return {name: pick(times[name]) for name in calls}

    def in_turns_for(self, seconds: float, calls: Calls, pick: Pick = median) -> Times:
        """From 5 to 21 rounds, as fit in this time. A short call is repeated to fill a millisecond."""
        first = {name: self._loop(call)[0] for name, call in calls.items()}
        first |= {name: self._loop(call, 10)[0] for name, call in calls.items() if first[name] < 1}
        rounds = max(5, min(21, int(1000 * seconds / sum(first.values()))))
        times = self._rounds(calls, rounds, {name: max(1, int(1 / first[name])) for name in calls})
        return {name: pick(times[name]) for name in calls}

    def _rounds(self, calls: Calls, count: int, repeats: dict[str, int]) -> dict[str, list[float]]:
        rounds = [{name: self._loop(calls[name], repeats[name])[0] for name in calls} for _ in range(count)]
        return {name: [times[name] for times in rounds] for name in calls}

    def _loop(self, call: Call, repeats: int = 1) -> tuple[float, float]:
        """The milliseconds of each call, and the part of them that passed before the wait."""
        self.wait(None)
        start = self.clock()
        for _ in range(repeats - 1):
            call()
        result = call()
        queued = self.clock()
        self.wait(result)
        del result
        return 1000 * (self.clock() - start) / repeats, 1000 * (queued - start) / repeats


WALL = Stopwatch()
# For calls on one thread. Other programs affect its processor time less than they do the wall's.
THREAD = Stopwatch(time.thread_time)
