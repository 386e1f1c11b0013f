"""Tables with bars, and shaded grids, for people."""

import shutil
import sys
from collections.abc import Iterator

import numpy as np
from rich.cells import cell_len

from samebits._terminal import visible
from samebits.cli._arrow import Vector
from samebits.cli._output.report import BinChart, Field, Report, as_floats, edge_labels, spelled

_LONGEST_BAR = 50
_SHORTEST_BAR = 10
# One long key should not push every other row off the screen.
_WIDEST_PADDING = 48


def table_lines(report: Report) -> Iterator[str]:
    if isinstance(report.chart, BinChart) and len(report.chart.axes) == 2:
        yield from _grid_lines(report.chart)
    else:
        yield from _column_lines(report)
    if report.footer:
        yield ""
        yield report.footer


def _has_blocks() -> bool:
    return (sys.stdout.encoding or "utf").lower().startswith("utf")


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _aligned(field: Field) -> list[str]:
    texts = [visible(field.name), *(visible(spelled(value)) for value in field.values)]
    widths = list(map(_width, texts))
    widest = min(max(widths), _WIDEST_PADDING)
    pairs = ((text, " " * (widest - width)) for text, width in zip(texts, widths, strict=True))
    return [text + padding if field.is_text else padding + text for text, padding in pairs]


def _column_lines(report: Report) -> Iterator[str]:
    columns = [_aligned(field) for field in report.shown]
    if report.bars is not None:
        used = sum(_width(column[0]) + 2 for column in columns)
        room = min(max(shutil.get_terminal_size().columns - used, _SHORTEST_BAR), _LONGEST_BAR)
        columns.append(["", *_bars(as_floats(report.bars.values), room)])
    return ("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _fractions(values: Vector) -> Vector:
    """Each value over the largest magnitude. NaN and the infinities are not drawn."""
    finite = np.where(np.isfinite(values), values, 0.0)
    fractions: Vector = finite / (np.abs(finite).max(initial=0.0) or 1.0)
    return fractions


def _bars(values: Vector, room: int) -> Iterator[str]:
    full, parts = ("█", " ▏▎▍▌▋▊▉") if _has_blocks() else ("#", " ...::::")
    fractions = _fractions(values)
    low, high = fractions.min(initial=0.0), fractions.max(initial=0.0)
    lengths = fractions * room / ((high - low) or 1.0)
    zero = -round(lengths.min(initial=0.0))
    axis = "|" if low < 0 else ""
    for length in lengths.tolist():
        if length < 0:
            yield (full * round(-length)).rjust(zero) + axis
        else:
            eighths = max(round(length * 8), int(length > 0))
            yield " " * zero + axis + full * (eighths // 8) + parts[eighths % 8]


def _grid_lines(chart: BinChart) -> Iterator[str]:
    """The first column runs across and the second up, as in the plot."""
    shades = " ·░▒▓█" if _has_blocks() else " .:+*#"
    across, up = chart.axes
    across_labels, up_labels = edge_labels(across.edges), edge_labels(up.edges)
    margin = max(map(len, up_labels))
    repeat = min(max((shutil.get_terminal_size().columns - margin - 2) // len(chart.heights), 1), 4)
    levels = np.ceil(np.abs(_fractions(chart.heights)) * (len(shades) - 1)).astype(int)
    yield f"{visible(up.label)}, up to {up_labels[-1]}"
    for row in reversed(range(levels.shape[1])):
        cells = (
            (shades[level] if np.isfinite(height) else "?") * repeat
            for level, height in zip(levels[:, row], chart.heights[:, row], strict=True)
        )
        yield f"{up_labels[row]:>{margin}} |{''.join(cells)}".rstrip()
    width = repeat * len(levels)
    yield f"{'':{margin}} +{'-' * width}"
    ends = f"{across_labels[0]} {across_labels[-1]:>{max(width - len(across_labels[0]) - 1, 0)}}"
    yield f"{'':{margin}}  {ends}  {visible(across.label)}"
    largest = np.abs(chart.heights[np.isfinite(chart.heights)]).max(initial=0.0)
    yield f"{shades[1:]} show the {visible(chart.label)} in fifths of {largest:.6g}; --format csv lists it"
