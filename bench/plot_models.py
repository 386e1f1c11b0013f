"""plot_models.py RESULTS.json PICTURE draws each model under the switch, beside PyTorch's two modes."""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from records import load

# What tells a row's models from their namesakes.
ROWS = {"M1": "", "M2": "\nsmall graph", "M3": "\ncompiled", "M4": "", "M5": ""}
BARS = {
    "default": ("PyTorch's default", "0.7"),
    "deterministic mode": ("its deterministic mode", "#c8553d"),
    "ours": ("samebits.torch.exact()", "#0b6e4f"),
}
WIDTH = 0.27


def main() -> None:
    machine, records = load(Path(sys.argv[1]))
    models = [record for record in records if record.row in ROWS and not record.case.endswith("flag on")]
    if not models:
        sys.exit(f"{sys.argv[1]} has no model; run scripts/bench {' '.join(ROWS)}")
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    panel = figure.subplots()
    for number, (name, (label, colour)) in enumerate(BARS.items()):
        times = [{"ours": model.ours_ms, **model.peers_ms}.get(name, 0) for model in models]
        ratios = [time / model.peers_ms["default"] for time, model in zip(times, models, strict=True)]
        places = [place + (number - 1) * WIDTH for place in range(len(models))]
        bars = panel.bar(places, ratios, WIDTH, label=label, color=colour)
        if name != "default":
            panel.bar_label(bars, [f"{ratio:.2f}" if ratio else "fails" for ratio in ratios], fontsize=7.5)
    panel.set_xticks(range(len(models)), [model.case + ROWS[model.row] for model in models])
    panel.set(
        ylabel="time, over the default's", title=f"A training step on an {machine['gpu']}; lower is faster"
    )
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False)
    figure.savefig(sys.argv[2], dpi=110)


if __name__ == "__main__":
    main()
