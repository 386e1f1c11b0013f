"""Turns a column's cells into the numbers that a command asked for."""

import math
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import Mask, Vector, first_uncastable, from_numpy, nulled, to_mask, to_numpy
from samebits.cli._decimals import EXACT, Decimals, Values
from samebits.cli._errors import counted, quoted
from samebits.cli._input.markers import marked_decimals, marked_texts, marked_values, rounded_markers
from samebits.cli._input.request import CellError, Column, Dialect
from samebits.cli._input.spelling import Parsed, parse_numbers

LARGEST_INDEX = (1 << 22) - 1
# Two decimals of up to this many digits are never the same float64.
_DISTINCT_DIGITS = 15
_MOST_DECIMAL_DIGITS = 76


@dataclass(frozen=True)
class Numbers:
    values: Values
    # None if no cell is missing. A missing cell's value is arbitrary.
    present: Mask | None
    # A row, and what may surprise the user about it.
    warning: tuple[int, str] | None = None
    # These two are for cells of text. Each currency has the first row that names it, in their order.
    parsed: Parsed | None = None
    currencies: dict[str, int] = field(default_factory=dict)


def read_numbers(cells: pa.Array, column: Column, dialect: Dialect) -> Numbers:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_boolean(cells.type) or pa.types.is_null(cells.type):
        cells = cells.cast(pa.uint8())
    if pa.types.is_decimal(cells.type):
        return _from_decimals(cells, column, dialect)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _from_binary(cells, column, dialect)
    return _from_text(_as_text(cells), column, dialect)


def _from_binary(cells: pa.Array, column: Column, dialect: Dialect) -> Numbers:
    values = to_numpy(cells, _numpy_type(cells.type))
    present = _present(cells, marked_values(values, dialect))
    warning = _kept_neighbour(values, present, dialect)
    if column.read_as == "value" and values.dtype.kind != "f" and column.value_type.places is not None:
        return Numbers(Decimals.from_integers(values), present)
    if not column.wants_integers:
        return Numbers(_widened(values, present, column.value_type.binary or "float64"), present, warning)
    texts = (cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells).cast(pa.string())
    return Numbers(_scaled(cells, Parsed(texts, texts.cast(pa.float64())), present, column), present, warning)


def _from_decimals(cells: pa.Array, column: Column, dialect: Dialect) -> Numbers:
    decimals = Decimals.from_arrow(cells)
    present = _present(cells, marked_decimals(decimals, dialect))
    if column.read_as == "value":
        return Numbers(decimals, present)
    if column.read_as == "scaled":
        return Numbers(_rescaled(cells, decimals, present, column), present)
    texts = cells.cast(pa.string())
    parsed = Parsed(texts, texts.cast(pa.float64()))
    if column.read_as == "index":
        return Numbers(_scaled(cells, parsed, present, column), present)
    return Numbers(_on_their_side(parsed, present, column), present)


def _rescaled(cells: pa.Array, decimals: Decimals, present: Mask | None, column: Column) -> Values:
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
    if largest == 0 or _rows(~fits | (integers > largest) | (integers < -largest), present):
        return decimals
    return np.asarray(integers * factor)


def _on_their_side(parsed: Parsed, present: Mask | None, column: Column) -> Vector:
    """The nearest floats, except that a decimal which only rounds to an edge of a bin moves off it again.
    An edge stands for the decimal that it is printed as."""
    floats = to_numpy(parsed.floats, np.float64).copy()
    if column.edges is None or len(column.edges) == 0:
        return floats
    is_long = to_numpy(pc.binary_length(parsed.texts), np.int32) > _DISTINCT_DIGITS
    for row in _rows(is_long & np.isin(floats, column.edges), present):
        edge = float(floats[row])
        side = Decimal(parsed.texts[row].as_py()).compare(Decimal(repr(edge)))
        if side:
            floats[row] = math.nextafter(edge, math.inf * int(side))
    return floats


def _from_text(cells: pa.Array, column: Column, dialect: Dialect) -> Numbers:
    parsed = parse_numbers(cells, dialect)
    floats = to_numpy(parsed.floats, np.float64)
    marked = marked_texts(parsed.texts, floats, dialect, exactly=column.wants_integers)
    present = _present(parsed.floats, marked)
    currencies = _currencies(parsed, present)
    if column.wants_integers:
        return Numbers(_scaled(cells, parsed, present, column), present, None, parsed, currencies)
    warning = _check_large_values(parsed.texts, floats, present, column)
    return Numbers(floats, present, warning, parsed, currencies)


def _as_text(cells: pa.Array) -> pa.Array:
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        raise CellError(first_uncastable(cells, pa.string()), "this is not UTF-8 text") from None


def _numpy_type(kind: pa.DataType) -> str:
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    return f"{letter}{kind.byte_width}"


def _present(cells: pa.Array, marked: list[Mask]) -> Mask | None:
    absent = [to_mask(cells.is_null()), *marked] if cells.null_count else marked
    return ~np.logical_or.reduce(absent) if absent else None


def _rows(where: Mask, present: Mask | None) -> list[int]:
    rows: list[int] = np.flatnonzero(where if present is None else where & present).tolist()
    return rows


def _currencies(parsed: Parsed, present: Mask | None) -> dict[str, int]:
    if parsed.currencies is None:
        return {}
    named = parsed.currencies if present is None else nulled(parsed.currencies, from_numpy(~present))
    return {each.as_py(): pc.index(named, each).as_py() for each in named.unique() if each.as_py()}


def _kept_neighbour(values: Vector, present: Mask | None, dialect: Dialect) -> tuple[int, str] | None:
    """The program that wrote the file may have rounded the marker to the column's type."""
    for marker, is_neighbour in rounded_markers(values, dialect).items():
        for row in _rows(is_neighbour, present):
            stored = repr(float(values[row])).removesuffix(".0")
            return row, (
                f"{stored} is kept, though it is the nearest {values.dtype} to --missing {marker}; "
                f"add --missing {stored} to skip it"
            )
    return None


def _widened(values: Vector, present: Mask | None, dtype: str) -> Vector:
    if values.dtype.kind != "f" and values.itemsize == 8 and dtype == "float64":
        for row in _rows((values > 1 << 53) | (values < -(1 << 53)), present):
            if float(values[row]) != int(values[row]):
                raise CellError(row, f"{values[row]} is needed as a float64 here, which cannot hold it")
    return values.astype(dtype, copy=False)


def _check_large_values(
    texts: pa.Array, values: Vector, present: Mask | None, column: Column
) -> tuple[int, str] | None:
    """Refuses a number that overflowed, and warns of a whole number that was rounded."""
    if len(values) == 0 or (values.min() > -(2.0**53) and values.max() < 2.0**53):
        return None
    has_digit = to_mask(pc.match_substring_regex(texts, r"\d"))
    for row in _rows(np.isinf(values) & has_digit, present):
        raise CellError(row, f"{quoted(texts[row].as_py())} is too large for float64")
    for row in _rows(to_mask(pc.match_substring_regex(texts, r"^[-+]?\d{16,19}$")), present):
        if int(text := texts[row].as_py()) != float(values[row]):
            advice = "" if column.read_as == "coordinate" else "; --places 0 sums whole numbers exactly"
            return row, f"{text} is read as the nearest float64{advice}"
    return None


def _scaled(cells: pa.Array, parsed: Parsed, present: Mask | None, column: Column) -> Vector:
    """The decimals times 10^places, exactly."""
    texts, values = parsed.texts, to_numpy(parsed.floats, np.float64)
    scale = 10.0**column.places
    lengths = to_numpy(pc.binary_length(texts), np.int32)
    with np.errstate(all="ignore"):
        nearest = np.rint(values * scale)
        # A short decimal that has the same float64 as nearest / scale is that very number.
        proven = (nearest / scale == values) & (np.abs(nearest) < 10.0**_DISTINCT_DIGITS)
        proven &= lengths <= _DISTINCT_DIGITS
        if (values == 0).any():
            proven &= ~((values == 0) & to_mask(pc.match_substring(texts, "-")))  # 1e-999 is not zero.
        integers = nearest.astype(np.int64)
    for row in _rows(~proven, present):
        exact = EXACT.scaleb(EXACT.create_decimal(texts[row].as_py()), column.places)
        if problem := _problem_as_integer(exact, column):
            raise CellError(row, f"{quoted(str(cells[row].as_py()).strip())} {problem}")
        integers[row] = int(exact)
    if column.read_as == "index":
        for row in _rows((integers < 0) | (integers > LARGEST_INDEX), present):
            raise CellError(row, f"{integers[row]} is outside 0..{LARGEST_INDEX}; use groupby for such keys")
    return integers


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
