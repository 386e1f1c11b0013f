"""Pictures, as PNG or SVG."""

import io
import math
import re
import warnings
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from samebits._terminal import visible
from samebits.cli._arrow import Vector
from samebits.cli._errors import UserError, shortened
from samebits.cli._output.report import Axis, BarChart, BinChart, as_floats, spelled

MOST_BARS = 40
MOST_BARS_IN_SERIES = 2000

_LONGEST_LABEL = 48
_FONT_WARNING = "the plot's font lacks some letters, which show as boxes; an .svg uses the viewer's fonts"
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


def draw(chart: BinChart | BarChart, form: str, log_counts: bool) -> tuple[bytes, list[str]]:
    """The file's contents, and any warnings."""
    picture = io.BytesIO()
    # Matplotlib warns of letters that its font lacks, and of empty data.
    with mpl.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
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
    has_boxes = form == "png" and any(str(each.message).startswith("Glyph") for each in caught)
    return picture.getvalue(), [_FONT_WARNING] if has_boxes else []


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
    else:
        # Long numbers side by side need more room than Matplotlib allows.
        ticks = 5 if side == "x" else 8
        drawn.set_major_locator(ticker.MaxNLocator(ticks, integer=label == "count", steps=[1, 2, 5, 10]))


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


def _bars_to_show(chart: BarChart) -> Vector:
    """Years, hours and dates are a series, which would mislead with gaps. Of many names, the largest."""
    keys = chart.keys[0].values
    is_series = len(chart.keys) == 1 and all(re.match(r"-?\d|\(missing\)$", spelled(key)) for key in keys)
    if len(keys) <= (MOST_BARS_IN_SERIES if is_series else MOST_BARS):
        return np.arange(len(keys))
    sizes = np.nan_to_num(np.abs(as_floats(chart.panels[0].values)))
    return np.argsort(-sizes, kind="stable")[:MOST_BARS]


def _draw_bars(figure: Figure, chart: BarChart, log_counts: bool) -> None:
    groups, shown = len(chart.panels[0].values), _bars_to_show(chart)
    figure.set_size_inches(5 + 3 * len(chart.panels), max(1.2 + 0.26 * min(len(shown), MOST_BARS), 3))
    step = math.ceil(len(shown) / MOST_BARS) or 1
    plots = figure.subplots(1, len(chart.panels), sharey=True, squeeze=False)[0]
    for plot, panel in zip(plots, chart.panels, strict=True):
        values = as_floats(panel.values)[shown]
        plot.barh(range(len(shown)), _finite(values), 0.8 if step == 1 else 1, color=_COLOUR)
        for row in np.flatnonzero(~np.isfinite(values)):
            plot.text(0.01, row, spelled(panel.values[shown[row]]), transform=plot.get_yaxis_transform())
        _set_measure(plot, "x", panel.name, values, log_counts)
    labels = [_label(", ".join(spelled(key.values[row]) for key in chart.keys)) for row in shown[::step]]
    plots[0].set_yticks(range(0, len(shown), step), labels)
    plots[0].set(ylabel=_label(", ".join(key.name for key in chart.keys)), ylim=(len(shown) - 0.4, -0.6))
    if len(shown) < groups:
        figure.suptitle(f"The {len(shown)} largest of {groups:,} groups, by {_label(chart.panels[0].name)}")
