"""plot RESULTS.json PICTURE draws the throughput of scatter-add against the number of bins."""

import sys
from pathlib import Path
from typing import Any

from bench.harness.records import Record, load
from matplotlib.figure import Figure

LINES: dict[str, tuple[str, dict[str, Any]]] = {
    "read": ("only reading the input", {"color": "0.6", "linestyle": ":"}),
    "ours": ("samebits, exact", {"color": "#0b6e4f", "linewidth": 2.2, "marker": "o", "markersize": 3}),
    "atomicAdd": ("atomicAdd, inexact", {"color": "#c8553d", "marker": "s", "markersize": 3}),
}


def billions_a_second(record: Record, line: str) -> float:
    return record.elements / (record.ours_ms if line == "ours" else record.peers_ms[line]) / 1e6


def main() -> None:
    machine, records = load(Path(sys.argv[1]))
    sums = [each for each in records if each.benchmark == "sweeps/bins" and each.case.startswith("sum")]
    sums = sums or [each for each in records if each.benchmark in ("scatter/few_bins", "scatter/many_bins")]
    if not sums:
        sys.exit(f"{sys.argv[1]} has no sweep of the bin count; run scripts/bench sweeps/bins")
    shapes = list(dict.fromkeys(record.keys for record in sums))
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    panels = figure.subplots(1, len(shapes), sharey=True, squeeze=False)[0]
    for panel, shape in zip(panels, shapes, strict=True):
        shown = [record for record in sums if record.keys == shape]
        for line, (label, style) in LINES.items():
            speeds = [billions_a_second(record, line) for record in shown]
            panel.plot([record.bins for record in shown], speeds, label=label, **style)
        panel.set_xscale("log", base=2)
        panel.set(yscale="log", title=f"{shape} keys", xlabel="bins", xticks=[2**n for n in range(0, 25, 6)])
        panel.grid(alpha=0.25)
    panels[0].set_ylabel("billions of elements a second")
    panels[0].yaxis.set_major_formatter("{x:g}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"Scatter-add of {sums[0].elements:,} float32 on an {machine['gpu']}")
    figure.savefig(sys.argv[2], dpi=110)


if __name__ == "__main__":
    main()
