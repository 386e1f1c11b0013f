"""Decimals as integers, for --places and for the bins of bincount. None is ever rounded."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import (
    Mask,
    Vector,
    first_uncastable,
    from_numpy,
    nulled,
    rows_where,
    to_mask,
    to_numpy,
)
from samebits.cli._decimals import EXACT, Decimals, Values
from samebits.cli._errors import counted, quoted
from samebits.cli._input.request import CellError, Column
from samebits.cli._input.spelling import Parsed

LARGEST_INDEX = (1 << 22) - 1
# Two decimals of up to this many digits are never the same float64.
DISTINCT_DIGITS = 15
_MOST_DECIMAL_DIGITS = 76


def scaled_texts(cells: pa.Array, parsed: Parsed, present: Mask | None, column: Column) -> Vector:
    """The decimals times 10^places, exactly."""
    texts, values = parsed.texts, to_numpy(parsed.floats, np.float64)
    scale = 10.0**column.places
    lengths = to_numpy(pc.binary_length(texts), np.int32)
    with np.errstate(all="ignore"):
        nearest = np.rint(values * scale)
        # A short decimal that has the same float64 as nearest / scale is that very number.
        proven = (nearest / scale == values) & (np.abs(nearest) < 10.0**DISTINCT_DIGITS)
        proven &= lengths <= DISTINCT_DIGITS
        if (values == 0).any():
            proven &= ~((values == 0) & to_mask(pc.match_substring(texts, "-")))  # 1e-999 is not zero.
        integers = nearest.astype(np.int64)
    for row in rows_where(~proven, present):
        exact = EXACT.scaleb(EXACT.create_decimal(texts[row].as_py()), column.places)
        if problem := _problem_as_integer(exact, column):
            raise CellError(row, f"{quoted(str(cells[row].as_py()).strip())} {problem}")
        integers[row] = int(exact)
    if column.read_as == "index":
        for row in rows_where((integers < 0) | (integers > LARGEST_INDEX), present):
            raise CellError(row, f"{integers[row]} is outside 0..{LARGEST_INDEX}; use groupby for such keys")
    return integers


def scaled_decimals(cells: pa.Array, decimals: Decimals, present: Mask | None, column: Column) -> Values:
    """Integers like those that text gives, if all fit int64, and otherwise decimals."""
    if decimals.places > column.places:
        kept = cells if present is None else nulled(cells, from_numpy(~present))
        target = pa.decimal256(_MOST_DECIMAL_DIGITS, column.places)
        try:
            decimals = Decimals.from_arrow(kept.cast(target))
        except pa.ArrowInvalid:
            row = first_uncastable(kept, target)
            raise CellError(
                row, f"{quoted(format(cells[row].as_py(), 'f'))} {_too_many_places(column)}"
            ) from None
    integers, fits = decimals.as_int64()
    factor = 10 ** (column.places - decimals.places)
    largest = np.iinfo(np.int64).max // factor
    if largest == 0 or rows_where(~fits | (integers > largest) | (integers < -largest), present):
        return decimals
    return np.asarray(integers * factor)


def _problem_as_integer(scaled: Decimal, column: Column) -> str | None:
    if scaled.is_nan():
        return "has no decimal value; add --skip-nan to skip it"
    if not -(1 << 63) <= scaled < 1 << 63:
        return "does not fit a 64-bit integer" + (f" with --places {column.places}" if column.places else "")
    if scaled == int(scaled):
        return None
    if column.read_as == "index":
        return "is not a whole number; use histogram for such values"
    return _too_many_places(column)


def _too_many_places(column: Column) -> str:
    return f"has more than {counted(column.places, 'decimal place')}; raise --places, or leave it out"
