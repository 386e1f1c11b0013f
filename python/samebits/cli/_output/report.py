"""A command's result, apart from how it is shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from samebits.cli._arrow import Vector

Value = str | int | float | Decimal | None


@dataclass(frozen=True)
class Field:
    """A column of the result."""

    name: str
    values: Sequence[Value]
    is_text: bool = False


@dataclass(frozen=True)
class Records:
    """A JSON list of objects, kept by member, since there may be millions."""

    members: dict[str, Iterable[Any]]


@dataclass(frozen=True)
class Axis:
    label: str
    edges: Vector
    log: bool = False
    # Each bin stands for one whole number.
    whole: bool = False


@dataclass(frozen=True)
class BinChart:
    axes: list[Axis]
    heights: Vector
    label: str


@dataclass(frozen=True)
class BarChart:
    keys: list[Field]
    panels: list[Field]


@dataclass(frozen=True)
class Report:
    # For JSON, for CSV, and for the terminal.
    document: dict[str, Any]
    fields: list[Field]
    shown: list[Field]
    bars: Field | None = None
    footer: str = ""
    chart: BinChart | BarChart | None = None
    warnings: Sequence[str] = ()


def spelled(value: Value) -> str:
    """A float in the shortest form that reads back the same, and money with all its places."""
    if isinstance(value, Decimal):
        return format(value, "f")
    return "" if value is None else str(value)


def decimals(integers: Vector, places: int) -> list[Value]:
    """Each integer over 10^places."""
    return [Decimal(f"{each}e-{places}") for each in integers] if places else list(integers)


def as_floats(values: Sequence[Value]) -> Vector:
    """For drawing only."""
    try:
        return np.array(values, np.float64)
    except OverflowError:  # Unlike an int, a Decimal becomes infinite.
        return np.array([value and Decimal(value) for value in values], np.float64)


def edge_labels(edges: Vector) -> list[str]:
    """As few digits as place each edge within a hundredth of the narrower bin beside it."""
    widths = np.diff(edges)
    slack = np.minimum(np.append(widths, np.inf), np.append(np.inf, widths)) / 100
    for digits in range(4, 18):
        rounded = [float(f"{edge:.{digits}g}") for edge in edges.tolist()]
        if (np.abs(rounded - edges) <= slack).all():
            break
    # An even split can leave 1e-17 where zero is meant.
    shown = np.where(np.abs(edges) < slack * 1e-9, 0.0, rounded) if edges[0] < 0 else np.array(rounded)
    return [repr(edge).removesuffix(".0") for edge in shown.tolist()]
