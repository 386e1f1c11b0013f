"""Turns a column's cells into the numbers that a command asked for."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arguments import MOST_BINS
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
from samebits.cli._errors import counted, quoted
from samebits.cli._input.markers import marked_texts, marked_values, rounded_markers
from samebits.cli._input.request import CellError, Column, Dialect
from samebits.cli._input.spelling import Parsed, parse_numbers
from samebits.cli._values import EXACT, Values

# Two decimals of up to this many digits are never the same float64.
_DISTINCT_DIGITS = 15
# From here up, float64 lacks some whole numbers.
_LARGE = 2.0**53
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


def read_numbers(cells: pa.Array, column: Column, dialect: Dialect, name: str = "") -> Numbers:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_boolean(cells.type) or pa.types.is_null(cells.type):
        cells = cells.cast(pa.uint8())
    if pa.types.is_decimal(cells.type):
        numbers = _from_decimals(cells, column, dialect)
    elif pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        numbers = _from_binary(cells, column, dialect)
    else:
        numbers = _from_text(cells, column, dialect, name)
    if column.read_as != "index":
        return numbers
    values = numbers.values
    bins = values.terms[0] if len(values.terms) == 1 else values.integers()
    for row in rows_where((bins < 0) | (bins >= MOST_BINS), numbers.present):
        raise CellError(row, f"{bins[row]} is outside 0..{MOST_BINS - 1}; use groupby for such keys")
    return replace(numbers, values=Values([values.terms[-1].astype(np.int64)]))


def _from_binary(cells: pa.Array, column: Column, dialect: Dialect) -> Numbers:
    kind = "f" if pa.types.is_floating(cells.type) else "i" if pa.types.is_signed_integer(cells.type) else "u"
    stored = to_numpy(cells, f"{kind}{cells.type.byte_width}")
    present = _present(cells, marked_values(stored, dialect))
    values = Values([stored])
    if column.read_as == "coordinate":
        floats = stored.astype(np.float64, copy=False)
        is_wide = kind != "f" and stored.itemsize == 8
        values = _beside_edges(floats, _left_over(stored, floats), column) if is_wide else Values([floats])
    elif kind == "f" and column.places is not None:
        texts = (cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells).cast(pa.string())
        values = _scaled(cells, texts, to_numpy(texts.cast(pa.float64()), np.float64), present, column)
    return Numbers(values, present, _kept_neighbour(stored, present, dialect))


def _from_decimals(cells: pa.Array, column: Column, dialect: Dialect) -> Numbers:
    if not dialect.missing and column.read_as != "coordinate":
        present = _present(cells, [])
    else:
        texts = cells.cast(pa.string())
        floats = to_numpy(texts.cast(pa.float64()), np.float64)
        present = _present(cells, marked_texts(texts, floats, dialect, exactly=True))
    if column.read_as == "coordinate":
        # An edge stands for the decimal that it is printed as.
        is_long = to_numpy(pc.binary_length(texts), np.int32) > _DISTINCT_DIGITS
        sides = np.zeros(len(cells))
        for row in rows_where(is_long & np.isin(floats, column.edges), present):
            sides[row] = cells[row].as_py().compare(Decimal(repr(float(floats[row]))))
        return Numbers(_beside_edges(floats, sides, column), present)
    if column.places is not None and cells.type.scale > column.places:
        kept = cells if present is None else nulled(cells, from_numpy(~present))
        target = pa.decimal256(_MOST_DECIMAL_DIGITS, column.places)
        try:
            cells = kept.cast(target)
        except pa.ArrowInvalid:
            row = first_uncastable(kept, target)
            raise CellError(row, f"{quoted(format(cells[row].as_py(), 'f'))} {_too_fine(column)}") from None
    return Numbers(Values.of_decimals(cells), present)


def _from_text(cells: pa.Array, column: Column, dialect: Dialect, name: str) -> Numbers:
    try:
        cells = cells.cast(pa.string())
    except pa.ArrowInvalid:
        raise CellError(first_uncastable(cells, pa.string()), "this is not UTF-8 text") from None
    parsed = parse_numbers(cells, dialect, name)
    texts, floats = parsed.texts, to_numpy(parsed.floats, np.float64)
    marked = marked_texts(
        texts, floats, replace(dialect, decimal=parsed.mark), exactly=column.places is not None
    )
    present = _present(parsed.floats, marked)
    values, warning = Values([floats]), None
    if len(floats) and not (floats.min() > -_LARGE and floats.max() < _LARGE):
        for row in rows_where(np.isinf(floats) & to_mask(pc.match_substring_regex(texts, r"\d")), present):
            raise CellError(row, f"{quoted(texts[row].as_py())} is too large for float64")
        is_large = (np.abs(floats) >= _LARGE) & to_mask(pc.match_substring_regex(texts, r"^[-+]?[\d.]+$"))
        if column.read_as == "coordinate":
            rest = _rest_of_large(
                texts, floats, rows_where(is_large & np.isin(floats, column.edges), present)
            )
            values = _beside_edges(floats, rest[0], column) if rest else values
        elif column.places is None and (rest := _rest_of_large(texts, floats, rows_where(is_large, present))):
            values, row = Values([floats, *rest]), int(np.flatnonzero(rest[0])[0])
            advice = "--places N prints a sum in full"
            warning = row, f"{quoted(texts[row].as_py())} has more digits than a float64 result; {advice}"
    if column.places is not None:
        values = _scaled(cells, texts, floats, present, column)
    currencies = {}
    if parsed.currencies is not None:
        named = parsed.currencies if present is None else nulled(parsed.currencies, from_numpy(~present))
        currencies = {each.as_py(): pc.index(named, each).as_py() for each in named.unique() if each.as_py()}
    return Numbers(values, present, warning, parsed, currencies)


def _present(cells: pa.Array, marked: list[Mask]) -> Mask | None:
    absent = [to_mask(cells.is_null()), *marked] if cells.null_count else marked
    return ~np.logical_or.reduce(absent) if absent else None


def _left_over(integers: Vector, floats: Vector) -> Vector:
    """64-bit integers less their nearest floats. Each step is exact."""
    return np.asarray((integers >> 32 << 32).astype(np.float64) - floats + (integers & 0xFFFFFFFF))


def _rest_of_large(texts: pa.Array, floats: Vector, rows: list[int]) -> list[Vector]:
    """The terms that the nearest floats of these rows need, so that no digit before the point is lost."""
    large = texts.take(from_numpy(np.array(rows, np.int64)))
    found: list[Vector] | None = None
    with suppress(pa.ArrowInvalid):
        large[:1].cast(pa.int64())  # Arrow is slow to fail on many cells.
        found = [_left_over(to_numpy(large.cast(pa.int64()), np.int64), floats[rows])]
    if found is None:
        found = list(np.array(list(zip_longest(*map(_terms_after_first, large.to_pylist()), fillvalue=0.0))))
    terms = np.zeros((len(found), len(floats)))
    terms[:, rows] = found
    return [term for term in terms if term.any()]


def _terms_after_first(text: str) -> list[float]:
    rest, terms = EXACT.create_decimal(text), [float(text)]
    while abs(terms[-1]) >= _LARGE:
        rest = EXACT.subtract(rest, Decimal(terms[-1]))
        terms.append(float(rest))
    return terms[1:]


def _beside_edges(floats: Vector, rest: Vector, column: Column) -> Values:
    """A number that only rounds to an edge of a bin moves off it again, to the side that `rest` says."""
    rows = np.flatnonzero(rest)
    rows = rows[np.isin(floats[rows], column.edges)]
    moved = floats.copy()
    moved[rows] = np.nextafter(floats[rows], np.copysign(np.inf, rest[rows]))
    return Values([moved])


def _scaled(cells: pa.Array, texts: pa.Array, floats: Vector, present: Mask | None, column: Column) -> Values:
    """The decimals times 10^places, as integers. None is rounded."""
    places = column.places or 0
    with np.errstate(all="ignore"):
        nearest = np.rint(floats * 10.0**places)
        # A short decimal that has the same float64 as nearest / 10^places is that very number.
        proven = (nearest / 10.0**places == floats) & (np.abs(nearest) < 10.0**_DISTINCT_DIGITS)
        proven &= to_numpy(pc.binary_length(texts), np.int32) <= _DISTINCT_DIGITS
        if (floats == 0).any():
            proven &= ~((floats == 0) & to_mask(pc.match_substring(texts, "-")))  # 1e-999 is not zero.
        integers = nearest.astype(np.int64)
    for row in rows_where(~proven, present):
        exact = EXACT.scaleb(EXACT.create_decimal(texts[row].as_py()), places)
        if not exact.is_finite() or exact != int(exact):
            flag = "--skip-nan" if exact.is_nan() else f"--missing {texts[row]}"
            problem = (
                _too_fine(column) if exact.is_finite() else f"has no decimal value; add {flag} to skip it"
            )
            raise CellError(row, f"{quoted(str(cells[row].as_py()).strip())} {problem}")
        if not -(1 << 63) <= exact < 1 << 63:
            integers = integers.astype(object, copy=False)
        integers[row] = int(exact)
    return (
        Values.of_integers(integers.tolist(), places)
        if integers.dtype == object
        else Values([integers], places)
    )


def _too_fine(column: Column) -> str:
    if column.read_as == "index":
        return "is not a whole number; use histogram for such values"
    return f"has more than {counted(column.places or 0, 'decimal place')}; raise --places, or leave it out"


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
