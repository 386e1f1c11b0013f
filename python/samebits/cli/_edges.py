"""The edges of a histogram's bins, from the flags or from a first pass over the data."""

import math
from argparse import Namespace
from decimal import Context, Decimal, localcontext

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._errors import UserError
from samebits.cli._input.reader import Reader


def histogram_edges(arguments: Namespace, reader: Reader) -> list[Vector]:
    axes = max(len(arguments.column), 1)
    bins = (arguments.bins or [10]) * axes
    ranges = arguments.range * axes if arguments.range else _ranges_of_data(reader, axes, arguments.log)
    return [_edges(ranges[axis][0], ranges[axis][1], bins[axis], arguments.log) for axis in range(axes)]


def _ranges_of_data(reader: Reader, axes: int, log: bool) -> list[tuple[float, float]]:
    lows, highs = [math.inf] * axes, [-math.inf] * axes
    for batch in reader.batches():
        for axis, values in enumerate(batch.positions):
            usable = values[np.isfinite(values) & (values > 0) if log else np.isfinite(values)]
            if len(usable):
                lows[axis] = min(lows[axis], float(samebits.min(usable)))
                highs[axis] = max(highs[axis], float(samebits.max(usable)))
    # Adding zero makes -0 and 0 one edge, whichever came first.
    return [_widened(low + 0.0, high + 0.0, log) for low, high in zip(lows, highs, strict=True)]


def _widened(low: float, high: float, log: bool) -> tuple[float, float]:
    """NumPy's ranges for no values and for one value, and their like on a logarithmic axis."""
    if low > high:
        return (1.0, 10.0) if log else (0.0, 1.0)
    if low == high:
        return (low / 2, high * 2) if log else (low - 0.5, high + 0.5)
    return low, high


def _edges(low: float, high: float, bins: int, log: bool) -> Vector:
    if math.isfinite(high - low) and (low > 0 or not log):
        edges = _geometric(low, high, bins) if log else np.linspace(low, high, bins + 1)
        if (edges[:-1] < edges[1:]).all():
            return edges
    raise UserError(f"float64 cannot cut {low!r} to {high!r} into {bins} bins; change --range or --bins")


def _geometric(low: float, high: float, bins: int) -> Vector:
    """In decimal, because pow differs between machines, and shards must agree on their edges."""
    with localcontext(Context(prec=50)):
        edge = Decimal(repr(low))
        ratio = ((Decimal(repr(high)) / edge).ln() / bins).exp()
        edges = []
        for _ in range(bins):
            edges.append(float(edge))
            edge *= ratio
    return np.array([*edges, high])
