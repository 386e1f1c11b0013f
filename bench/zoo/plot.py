"""plot PICTURE OUTCOMES.jsonl... draws the time of a step of the zoo, and what repeats."""

import statistics
import sys
from pathlib import Path

from bench.zoo.programs import PROGRAMS
from bench.zoo.results import load, ratios
from matplotlib.figure import Figure

MODES = {
    "default": ("PyTorch's default", "0.45"),
    "flag": ("PyTorch's deterministic flag", "#c8553d"),
    "switch": ("samebits.torch.exact()", "#0b6e4f"),
    "run": ("samebits run", "#1f5fa8"),
}
MARKS = {"repeats": "●", "varies": "○", "fails": "✕", "ran": "?"}
WORDS = {"ran": "not compared"}
WIDTH = 0.27
# A taller bar is cut here, and labelled.
TALLEST = 2.5


def main() -> None:
    results = load(map(Path, sys.argv[2:]))
    modes = [mode for mode in MODES if mode in results]
    places = {name: place for place, name in enumerate(PROGRAMS)}
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    times, verdicts = figure.subplots(2, sharex=True, height_ratios=(3, 1))

    timed = [mode for mode in modes if mode != "default" and ratios(results, mode)]
    for number, mode in enumerate(timed):
        (label, colour), found = MODES[mode], ratios(results, mode)
        bars = times.bar(
            [places[name] + (number - (len(timed) - 1) / 2) * WIDTH for name in found],
            [min(ratio, TALLEST) for ratio in found.values()],
            WIDTH,
            color=colour,
            label=f"{label}: {statistics.geometric_mean(found.values()):.2f} on average",
        )
        times.bar_label(bars, [f"{ratio:.1f}" if ratio > TALLEST else "" for ratio in found.values()], size=8)
    times.axhline(1, color=MODES["default"][1], linewidth=0.8)
    times.set(ylabel="a step's time, over the default's", ylim=(0, 1.1 * TALLEST))
    times.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(timed), frameon=False)

    labels = []
    for line, mode in enumerate(modes):
        label, colour = MODES[mode]
        for name, outcome in results[mode].items():
            verdicts.text(places[name], line, MARKS[outcome.verdict], color=colour, ha="center", va="center")
        labels.append(f"{label}: {sum(each.verdict == 'repeats' for each in results[mode].values())}")
    seen = {outcome.verdict for mode in modes for outcome in results[mode].values()}
    key = (f"{mark} {WORDS.get(verdict, verdict)}" for verdict, mark in MARKS.items() if verdict in seen)
    verdicts.set_title("    ".join(key), size=9)
    verdicts.set_yticks(range(len(modes)), labels)
    verdicts.set_xticks(range(len(places)), places, rotation=50, ha="right", rotation_mode="anchor", size=8.5)
    verdicts.set(xlim=(-0.7, len(places) - 0.3), ylim=(len(modes) - 0.5, -0.5))
    verdicts.tick_params(length=0)
    verdicts.spines[:].set_visible(False)
    figure.savefig(sys.argv[1], dpi=110)


if __name__ == "__main__":
    main()
