"""Find which programs of the zoo repeat in separate processes, and what a step takes, in each mode.

The modes are PyTorch's default, its deterministic flag, the switch with strict=True, `samebits run`, and the
tracer that `samebits diff --plain` puts into each of its runs.

Programs start side by side. While one is timed, its modes take turns and every other process is paused.
"""

import argparse
import contextlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from bench.harness.cases import Cases
from bench.zoo.processes import MODES, Worker, WorkerError, alone
from bench.zoo.programs import PROGRAMS
from bench.zoo.results import Outcome, Results, arranged, records, summary

STEPS = 3
# A mode's turn has as many steps as fit in this time, and at least two.
TURN_MILLISECONDS = 60

# A mode, and which of its runs.
Seat = tuple[str, int]


class Team:
    """A worker for each run of each mode. They train one program at a time, together."""

    def __init__(self, options: argparse.Namespace, caches: Path) -> None:
        self._options, self._caches = options, caches
        self._workers: dict[Seat, Worker] = {}
        self._outcomes: dict[str, Outcome] = {}

    def compare(self, program: str) -> list[Outcome]:
        self._outcomes = {mode: Outcome(program, mode) for mode in self._options.modes}
        self._fill_seats(program)
        tuning: list[Seat] = []

        def start(seat: Seat, worker: Worker) -> None:
            if worker.ask("start", program)["tunes"] and self._options.rounds:
                tuning.append(seat)
            else:
                self._train(seat, worker)

        self._together(start, self._workers)
        # cudnn.benchmark would choose poor kernels if other work disturbed its trials.
        for seat in tuning:
            with alone([self._workers[seat]]):
                self._together(self._train, [seat])
        if self._options.rounds:
            with alone(self._workers.values()):
                self._time()
        self._together(self._clear, self._workers)
        for (mode, _), worker in self._workers.items():
            outcome = self._outcomes[mode]
            outcome.warnings = sorted({*outcome.warnings, *worker.warnings})
            worker.warnings.clear()
            if not self._options.reuse:
                worker.close()
        return list(self._outcomes.values())

    def close(self) -> None:
        self._together(lambda _, worker: worker.close(), self._workers)

    def _fill_seats(self, program: str) -> None:
        options = self._options
        for mode, run in ((mode, run) for mode in options.modes for run in range(options.runs)):
            if (mode, run) not in self._workers or not self._workers[mode, run].is_alive:
                name = f"{program}-{mode}-{run}"
                cache = self._caches / (f"{mode}-{run}" if options.reuse else name)
                self._workers[mode, run] = Worker(mode, cache, options.into / name, options.patience)

    def _together(self, action: Callable[[Seat, Worker], None], seats: Iterable[Seat]) -> None:
        def attempt(seat: Seat) -> None:
            try:
                action(seat, self._workers[seat])
            except WorkerError as error:
                outcome = self._outcomes[seat[0]]
                outcome.error = outcome.error or str(error)

        with ThreadPoolExecutor(len(self._workers) + 1) as pool:
            list(pool.map(attempt, seats))

    def _train(self, seat: Seat, worker: Worker) -> None:
        outcome = self._outcomes[seat[0]]
        outcome.first_loss = worker.ask("train", STEPS)["losses"][0]
        weighed = worker.ask("weigh")
        outcome.weights.append(weighed["weights"])
        outcome.peak_bytes = weighed["peak_bytes"]

    def _clear(self, seat: Seat, worker: Worker) -> None:
        try:
            worker.ask("clear")
        except WorkerError:
            # A failure has ended the process, or spoilt its CUDA context.
            worker.close()
            raise

    def _time(self) -> None:
        steps = 0

        def take_turn(seat: Seat, worker: Worker) -> None:
            nonlocal steps
            # This step is not counted. It outlasts what paused workers had queued.
            steps = steps or max(2, int(TURN_MILLISECONDS / worker.ask("train", 1)["milliseconds"][0]))
            self._outcomes[seat[0]].milliseconds += worker.ask("train", steps)["milliseconds"]

        for _ in range(self._options.rounds):
            for mode, outcome in self._outcomes.items():
                if not outcome.error:
                    self._together(take_turn, [(mode, 0)])


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("programs", nargs="+", choices=["zoo", *PROGRAMS], metavar="PROGRAM", help="zoo means all of them")
    add("--modes", nargs="+", choices=MODES, default=MODES)
    add("--runs", type=int, default=2, help="processes to compare in each mode (%(default)s)")
    add("--rounds", type=int, default=5, help="timed turns of each mode; 0 times nothing (%(default)s)")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at once (%(default)s)")
    add("--reuse", action="store_true", help="a process goes on to another program, which saves its imports")
    add("--caches", type=Path, help="keep the compilers' caches here, to time again without compiling")
    add("--patience", type=float, default=300, help="seconds until a silent process fails (%(default)s)")
    add("--into", type=Path, default=Path("build/zoo"), help="for outcomes.jsonl and logs (%(default)s)")
    return parser.parse_args(words)


def describe(outcomes: list[Outcome], seconds: float) -> Iterator[str]:
    cells = (
        f"{each.mode} {each.verdict:7}" + (f" {each.time:6.1f} ms" if each.time else "") for each in outcomes
    )
    yield f"{outcomes[0].program:19}" + " | ".join(cells) + f" | took {seconds:.0f} s"
    for outcome in outcomes:
        if outcome.error:
            yield f"  {outcome.mode}: {outcome.error[:400]}"
        yield from (
            f"  {outcome.mode} warns: {text[:400]}" for text in outcome.warnings if "samebits" in text
        )


def compare(options: argparse.Namespace) -> Results:
    waiting = iter(list(PROGRAMS) if "zoo" in options.programs else options.programs)
    options.into.mkdir(parents=True, exist_ok=True)
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory() as cold, open(options.into / "outcomes.jsonl", "w", 1) as saved:

        def work(_: int) -> None:
            with contextlib.closing(Team(options, (options.caches or Path(cold)).absolute())) as team:
                for program in waiting:
                    began = time.monotonic()
                    found = team.compare(program)
                    outcomes.extend(found)
                    saved.write("".join(json.dumps(asdict(outcome)) + "\n" for outcome in found))
                    sys.stderr.write("\n".join(describe(found, time.monotonic() - began)) + "\n")

        teams = max(1, options.jobs // (len(options.modes) * options.runs))
        with ThreadPoolExecutor(teams) as pool:
            list(pool.map(work, range(teams)))
    results = arranged(outcomes)
    for mode in results:
        print(summary(results, mode), file=sys.stderr)
    return results


def modes() -> Cases:
    """31 training programs in every mode: which of them repeat, and what a step takes."""
    return records(compare(parse_arguments(["zoo"])))


if __name__ == "__main__":
    compare(parse_arguments(sys.argv[1:]))
