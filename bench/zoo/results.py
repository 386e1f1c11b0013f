"""What the zoo's programs did in each mode, and how that compares with the bars."""

import json
import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench.harness.records import Record, within
from bench.zoo.programs import OWN_KERNELS

# The most that a step under the switch may take, as a geometric mean over the default's.
BAR = 1.05
# The most that any one step may take under the tracer of `samebits diff`.
DIFF_BAR = 5


@dataclass
class Outcome:
    program: str
    mode: str
    # A digest from each process.
    weights: list[str] = field(default_factory=list)
    first_loss: float = math.nan
    peak_bytes: int = 0
    # The times of steps that had the machine to themselves.
    milliseconds: list[float] = field(default_factory=list)
    error: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if self.error:
            return "fails"
        if len(self.weights) < 2:
            return "ran"
        return "repeats" if len(set(self.weights)) == 1 else "varies"

    @property
    def time(self) -> float | None:
        return statistics.median(self.milliseconds) if self.milliseconds else None


# By mode, and then by program.
Results = dict[str, dict[str, Outcome]]


def arranged(outcomes: Iterable[Outcome]) -> Results:
    """A later outcome replaces an earlier one, but keeps whichever of digests and times it lacks."""
    results: Results = {}
    for outcome in outcomes:
        earlier = results.setdefault(outcome.mode, {}).get(outcome.program)
        if earlier and not outcome.error:
            outcome.milliseconds = outcome.milliseconds or earlier.milliseconds
            outcome.weights = outcome.weights if len(outcome.weights) > 1 else earlier.weights
        results[outcome.mode][outcome.program] = outcome
    return results


def load(paths: Iterable[Path]) -> Results:
    return arranged(Outcome(**json.loads(line)) for path in paths for line in path.read_text().splitlines())


def ratios(results: Results, mode: str) -> dict[str, float]:
    """Each timed program's step, over the default's."""
    usual = {name: outcome.time for name, outcome in results.get("default", {}).items() if outcome.time}
    return {
        name: each.time / usual[name] for name, each in results[mode].items() if each.time and name in usual
    }


def summary(results: Results, mode: str) -> str:
    verdicts = [outcome.verdict for outcome in results[mode].values()]
    line = (
        f"{mode}: of {len(verdicts)}, {verdicts.count('repeats')} repeat and {verdicts.count('fails')} fail"
    )
    if times := ratios(results, mode):
        line += f"; a step takes {statistics.geometric_mean(times.values()):.3f} x default, over {len(times)}"
    return line


def _is_correct(outcome: Outcome, default: Outcome) -> bool:
    must_repeat = outcome.mode == "run" or outcome.program not in OWN_KERNELS
    if outcome.error or (must_repeat and outcome.verdict == "varies"):
        return False
    is_quiet = not any("samebits" in warning for warning in outcome.warnings)
    # Another attention kernel draws other dropout masks, so the losses are only close.
    return is_quiet and math.isclose(outcome.first_loss, default.first_loss, rel_tol=0.05)


def records(results: Results) -> Iterator[Record]:
    """For scripts/bench: each program under samebits, and each mode's geometric mean, as a time of 1 ms."""
    for mode in ("switch", "run"):
        if mode not in results or not (times := ratios(results, mode)):
            continue
        for name, outcome in results[mode].items():
            others = (results[peer][name] for peer in ("default", "flag") if peer in results)
            peers = {other.mode: other.time for other in others if other.time}
            is_correct = _is_correct(outcome, results["default"][name])
            yield Record(name, outcome.time or math.nan, peers, is_correct, mode)
        mean = statistics.geometric_mean(times.values())
        yield Record("geometric mean", mean, {"default": 1}, True, mode).held_to(within(BAR))
    for name, ratio in ratios(results, "diff").items() if "diff" in results else ():
        usual, traced = results["default"][name], results["diff"][name]
        assert usual.time is not None
        is_close = math.isclose(traced.first_loss, usual.first_loss, rel_tol=0.05)
        record = Record(name, ratio * usual.time, {"default": usual.time}, is_close, "diff")
        yield record.held_to(within(DIFF_BAR))
