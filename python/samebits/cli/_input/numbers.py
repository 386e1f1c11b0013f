"""Turns a column's cells into the numbers that a command asked for."""

import math
from dataclasses import dataclass, field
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
from samebits.cli._decimals import Decimals, Values
from samebits.cli._errors import quoted
from samebits.cli._input.markers import marked_decimals, marked_texts, marked_values, rounded_markers
from samebits.cli._input.request import CellError, Column, Dialect
from samebits.cli._input.scaling import DISTINCT_DIGITS, scaled_decimals, scaled_texts
from samebits.cli._input.spelling import Parsed, parse_numbers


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
    return Numbers(
        scaled_texts(cells, Parsed(texts, texts.cast(pa.float64())), present, column), present, warning
    )


def _from_decimals(cells: pa.Array, column: Column, dialect: Dialect) -> Numbers:
    decimals = Decimals.from_arrow(cells)
    present = _present(cells, marked_decimals(decimals, dialect))
    if column.read_as == "value":
        return Numbers(decimals, present)
    if column.read_as == "scaled":
        return Numbers(scaled_decimals(cells, decimals, present, column), present)
    texts = cells.cast(pa.string())
    parsed = Parsed(texts, texts.cast(pa.float64()))
    if column.read_as == "index":
        return Numbers(scaled_texts(cells, parsed, present, column), present)
    return Numbers(_on_their_side(parsed, present, column), present)


def _on_their_side(parsed: Parsed, present: Mask | None, column: Column) -> Vector:
    """The nearest floats, except that a decimal which only rounds to an edge of a bin moves off it again.
    An edge stands for the decimal that it is printed as."""
    floats = to_numpy(parsed.floats, np.float64).copy()
    if column.edges is None or len(column.edges) == 0:
        return floats
    is_long = to_numpy(pc.binary_length(parsed.texts), np.int32) > DISTINCT_DIGITS
    for row in rows_where(is_long & np.isin(floats, column.edges), present):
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
        return Numbers(scaled_texts(cells, parsed, present, column), present, None, parsed, currencies)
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


def _currencies(parsed: Parsed, present: Mask | None) -> dict[str, int]:
    if parsed.currencies is None:
        return {}
    named = parsed.currencies if present is None else nulled(parsed.currencies, from_numpy(~present))
    return {each.as_py(): pc.index(named, each).as_py() for each in named.unique() if each.as_py()}


def _kept_neighbour(values: Vector, present: Mask | None, dialect: Dialect) -> tuple[int, str] | None:
    """The program that wrote the file may have rounded the marker to the column's type."""
    for marker, is_neighbour in rounded_markers(values, dialect).items():
        for row in rows_where(is_neighbour, present):
            stored = repr(float(values[row])).removesuffix(".0")
            return row, (
                f"{stored} is kept, though it is the nearest {values.dtype} to --missing {marker}; "
                f"add --missing {stored} to skip it"
            )
    return None


def _widened(values: Vector, present: Mask | None, dtype: str) -> Vector:
    if values.dtype.kind != "f" and values.itemsize == 8 and dtype == "float64":
        for row in rows_where((values > 1 << 53) | (values < -(1 << 53)), present):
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
    for row in rows_where(np.isinf(values) & has_digit, present):
        raise CellError(row, f"{quoted(texts[row].as_py())} is too large for float64")
    for row in rows_where(to_mask(pc.match_substring_regex(texts, r"^[-+]?\d{16,19}$")), present):
        if int(text := texts[row].as_py()) != float(values[row]):
            advice = "" if column.read_as == "coordinate" else "; --places 0 sums whole numbers exactly"
            return row, f"{text} is read as the nearest float64{advice}"
    return None
