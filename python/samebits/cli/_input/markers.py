"""The numbers that --missing names. Each matches its own value in any spelling, and no neighbour of it."""

from decimal import Context, Decimal
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import Mask, Vector, from_numpy, from_texts, to_mask
from samebits.cli._input.request import Dialect
from samebits.cli._input.spelling import plain_spelling
from samebits.cli._values import EXACT


@cache
def _markers(dialect: Dialect) -> list[Decimal]:
    markers = []
    for text in dialect.missing:
        # Beside decimal commas, the flag's -999.999 is still not a million.
        own = "." if "." in text and not dialect.thousands else dialect.decimal or "."
        spellings = (plain_spelling(text, mark) for mark in (own, ".", ","))
        markers += [EXACT.create_decimal(plain) for plain in spellings if plain][:1]
    return markers + [Decimal("nan")] * dialect.skip_nan


def marked_texts(texts: pa.Array, floats: Vector, dialect: Dialect, *, exactly: bool) -> list[Mask]:
    """For each marker, the rows that it matches. Unless the texts are read `exactly`, -999.9 also matches
    its float64 printed at length, -999.89999999999998."""
    masks = []
    for marker in _markers(dialect):
        if marker.is_nan():
            masks.append(np.isnan(floats))
            continue
        nearest = np.float64(marker)
        matches = floats == nearest
        near = texts.filter(from_numpy(matches))
        is_float = not exactly and _is_printed(nearest, marker)
        equal = [
            text
            for text in near.drop_null().unique().to_pylist()
            if (value := EXACT.create_decimal(text)) == marker or (is_float and _is_printed(nearest, value))
        ]
        matches[matches] = to_mask(pc.is_in(near, from_texts(equal).cast(near.type)))
        masks.append(matches)
    return masks


def marked_values(values: Vector, dialect: Dialect) -> list[Mask]:
    """For each marker that the values' type can hold, the rows that it matches."""
    masks = []
    for marker in _markers(dialect):
        if values.dtype.kind != "f":
            if marker.is_finite() and marker.copy_abs() < 1 << 64 and marker == int(marker):
                masks.append(values == int(marker))
        elif marker.is_nan():
            masks.append(np.isnan(values))
        elif _is_printed(nearest := _nearest(marker, values), marker):
            masks.append(values == nearest)
    return masks


def rounded_markers(values: Vector, dialect: Dialect) -> dict[Decimal, Mask]:
    """The markers that the values' float type cannot hold, each with the rows that hold its rounding."""
    markers = [marker for marker in _markers(dialect) if marker.is_finite() and values.dtype.kind == "f"]
    nearest = {marker: _nearest(marker, values) for marker in markers}
    return {marker: values == near for marker, near in nearest.items() if not _is_printed(near, marker)}


def _nearest(marker: Decimal, values: Vector) -> np.floating:
    with np.errstate(over="ignore"):
        nearest: np.floating = values.dtype.type(float(marker))
    return nearest


def _is_printed(value: np.floating, decimal: Decimal) -> bool:
    """Whether the float, printed with as many digits as the decimal has, gives that decimal."""
    digits = len(EXACT.normalize(decimal).as_tuple().digits)
    return decimal in (
        Context(prec=max(digits, 1)).create_decimal(Decimal(float(value))),
        Decimal(str(value)),
    )
