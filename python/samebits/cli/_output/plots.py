"""Pictures, as PNG or SVG."""

import io
import warnings
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from samebits.cli._arrow import Vector
from samebits.cli._errors import UserError, shortened, visible
from samebits.cli._output.report import Axis, BarChart, BinChart, as_floats, spelled

MOST_BARS = 40

_LONGEST_LABEL = 48
_COLOUR = "#2f6db5"
_STYLE: dict[Any, Any] = {
    # A key such as $5-$10 is not a formula.
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "samebits",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.limits": (-5, 9),
    "grid.color": "#e3e3e3",
}


def draw(chart: BinChart | BarChart, form: str, log_counts: bool) -> bytes:
    picture = io.BytesIO()
    # Matplotlib warns of letters that its font lacks, and of empty data.
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        figure = Figure(figsize=(8, 4.5), dpi=130, layout="constrained")
        try:
            if isinstance(chart, BarChart):
                _draw_bars(figure, chart, log_counts)
            elif len(chart.axes) == 1:
                _draw_steps(figure.add_subplot(), chart, log_counts)
            else:
                _draw_heat_map(figure, chart, log_counts)
            figure.savefig(picture, format=form, metadata={"Date": None} if form == "svg" else None)
        except (ValueError, OverflowError) as error:
            raise UserError(f"these values cannot be plotted ({error}); leave out --plot") from error
    return picture.getvalue()


def _label(text: str) -> str:
    return shortened(visible(text), _LONGEST_LABEL)


def _finite(values: Vector) -> Vector:
    return np.where(np.isfinite(values), values, np.nan)


def _plain_log_ticks(axis: Any) -> None:
    """Matplotlib writes logarithmic ticks as formulas, which are turned off."""
    low, high = sorted(axis.get_view_interval())
    plain = ticker.FuncFormatter(lambda value, _: f"{value:g}")
    axis.set_major_formatter(plain)
    axis.set_minor_formatter(plain if high < 10 * low else ticker.NullFormatter())


def _set_axis(plot: Axes, side: str, axis: Axis) -> None:
    plot.set(**{f"{side}scale": "log" if axis.log else "linear", f"{side}label": _label(axis.label)})
    plot.set(**{f"{side}lim": (axis.edges[0], axis.edges[-1])})
    drawn = plot.xaxis if side == "x" else plot.yaxis
    if axis.log:
        _plain_log_ticks(drawn)
    if axis.whole:
        drawn.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))


def _set_measure(plot: Axes, side: str, label: str, values: Vector, log: bool) -> None:
    drawn = plot.xaxis if side == "x" else plot.yaxis
    drawn.set_label_text(_label(label))
    drawn.grid(visible=True)
    if log and (values > 0).any():
        plot.set(**{f"{side}scale": "log"})
        _plain_log_ticks(drawn)
    elif label == "count":
        drawn.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _draw_steps(plot: Axes, chart: BinChart, log_counts: bool) -> None:
    edges, heights = chart.axes[0].edges, _finite(chart.heights)
    if len(heights) <= 100:
        plot.bar(edges[:-1], heights, np.diff(edges), align="edge", color=_COLOUR, ec="white", lw=0.6)
    else:
        # The outline keeps a bin that is narrower than a pixel in sight.
        plot.stairs(heights, edges, fill=True, color=_COLOUR, ec=_COLOUR, lw=0.6)
    _set_axis(plot, "x", chart.axes[0])
    _set_measure(plot, "y", chart.label, heights, log_counts)


def _draw_heat_map(figure: Figure, chart: BinChart, log_counts: bool) -> None:
    plot = figure.add_subplot()
    heights = _finite(chart.heights).T
    log = log_counts and (heights > 0).any()
    signed = not log and (heights < 0).any()
    mesh = plot.pcolormesh(
        *(axis.edges for axis in chart.axes),
        np.ma.masked_equal(heights, 0),
        norm=colors.LogNorm() if log else colors.CenteredNorm() if signed else colors.Normalize(vmin=0),
        cmap="coolwarm" if signed else "viridis",
        rasterized=True,
    )
    for side, axis in zip("xy", chart.axes, strict=True):
        _set_axis(plot, side, axis)
    scale = figure.colorbar(mesh, label=_label(chart.label))
    if log:
        _plain_log_ticks(scale.ax.yaxis)


def _draw_bars(figure: Figure, chart: BarChart, log_counts: bool) -> None:
    sizes = np.nan_to_num(np.abs(as_floats(chart.panels[0].values)))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_BARS])
    figure.set_size_inches(5 + 3 * len(chart.panels), max(1.2 + 0.26 * len(shown), 3))
    plots = figure.subplots(1, len(chart.panels), sharey=True, squeeze=False)[0]
    for plot, panel in zip(plots, chart.panels, strict=True):
        values = as_floats(panel.values)[shown]
        plot.barh(range(len(shown)), _finite(values), color=_COLOUR)
        for row in np.flatnonzero(~np.isfinite(values)):
            plot.text(0.01, row, spelled(panel.values[shown[row]]), transform=plot.get_yaxis_transform())
        _set_measure(plot, "x", panel.name, values, log_counts)
    labels = [_label(", ".join(spelled(key.values[row]) for key in chart.keys)) for row in shown]
    plots[0].set_yticks(range(len(shown)), labels)
    plots[0].set(ylabel=_label(", ".join(key.name for key in chart.keys)), ylim=(len(shown) - 0.4, -0.6))
    if len(shown) < len(sizes):
        figure.suptitle(
            f"The {len(shown)} largest of {len(sizes):,} groups, by {_label(chart.panels[0].name)}"
        )
