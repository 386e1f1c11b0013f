"""Turns a column's cells into keys or numbers, and says what is wrong with a cell that is neither."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import Mask, Vector, first_uncastable, from_texts, nulled, to_mask, to_numpy
from samebits.cli._errors import counted, quoted, shortened
from samebits.cli._input.request import CellError, Column, Dialect, Keys

LARGEST_INDEX = (1 << 22) - 1
# Two decimals of up to this many digits are never the same float64.
_DISTINCT_DIGITS = 15
_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
_SPACES = " \u00a0\u202f"


@dataclass(frozen=True)
class Numbers:
    values: Vector
    # None if no cell is missing. A missing cell's value is arbitrary.
    present: Mask | None
    # The row of a whole number that float64 had to round.
    rounded_row: int | None = None


def read_keys(cells: pa.Array) -> Keys:
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    if not pa.types.is_dictionary(cells.type):
        cells = (_as_text(cells) if pa.types.is_decimal(cells.type) else cells).dictionary_encode()
    codes = to_numpy(cells.indices, np.int32)
    try:
        texts = cells.dictionary.cast(pa.large_string())
    except pa.ArrowInvalid:
        code = first_uncastable(cells.dictionary, pa.large_string())
        raise CellError(int(np.argmax(codes == code)), "this key is not UTF-8 text") from None
    if cells.null_count:
        codes = np.where(to_mask(cells.is_valid()), codes, len(texts))
        texts = pa.concat_arrays([texts, from_texts([""])])
    return Keys(codes, texts)


def read_numbers(cells: pa.Array, column: Column, dialect: Dialect) -> Numbers:
    if pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.uint8())
    wants_integers = column.read_as in ("scaled", "index")
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        values = to_numpy(cells, _numpy_type(cells.type))
        present = _present(cells, values, dialect)
        if not wants_integers:
            return Numbers(_widened(values, present, column.read_as), present)
        texts = (cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells).cast(pa.string())
        values = to_numpy(texts.cast(pa.float64()), np.float64)
    else:
        # A decimal column has its own spelling, whatever the text files have.
        spelling = Dialect() if pa.types.is_decimal(cells.type) else dialect
        cells = _as_text(cells)
        texts, floats = _parse(cells, spelling)
        values = to_numpy(floats, np.float64)
        present = _present(floats, values, dialect)
        if not wants_integers:
            return Numbers(values, present, _check_large_values(texts, values, present))
    return Numbers(_scaled(cells, texts, values, present, column), present)


def _as_text(cells: pa.Array) -> pa.Array:
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        raise CellError(first_uncastable(cells, pa.string()), "this is not UTF-8 text") from None


def _numpy_type(kind: pa.DataType) -> str:
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    return f"{letter}{kind.byte_width}"


def _parse(cells: pa.Array, dialect: Dialect) -> tuple[pa.Array, pa.Array]:
    """The cells in plain spelling, and as the nearest float64."""
    if dialect.decimal == "." and not dialect.thousands and not dialect.missing:
        with suppress(pa.ArrowInvalid):
            return cells, cells.cast(pa.float64())
    texts = pc.utf8_trim_whitespace(cells)
    absent = from_texts(["", *(text.strip() for text in dialect.missing)]).cast(pa.string())
    texts = _respelled(nulled(texts, pc.is_in(texts, absent)), dialect)
    with suppress(pa.ArrowInvalid):
        return texts, texts.cast(pa.float64())
    texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    try:
        return texts, texts.cast(pa.float64())
    except pa.ArrowInvalid:
        row = first_uncastable(texts, pa.float64())
        text = cells[row].as_py().strip()
        raise CellError(row, f"{quoted(text)} is not a number; {_advice(text, dialect)}") from None


def _respelled(texts: pa.Array, dialect: Dialect) -> pa.Array:
    if dialect.thousands:
        marks = f"[{_SPACES if dialect.thousands == ' ' else dialect.thousands}]"
        # Only marks that stand between groups of digits go: 1,5 is not fifteen.
        grouped = (
            rf"^[-+\x{{2212}}]?[1-9]\d{{0,2}}({marks}\d{{2,3}})*{marks}\d{{3}}([{dialect.decimal}]\d*)?$"
        )
        plain = pc.replace_substring_regex(texts, marks, "")
        texts = pc.if_else(pc.match_substring_regex(texts, grouped), plain, texts)
    if dialect.decimal != ".":
        # A point that is left must fail: beside decimal commas, 1.234 is not a little more than one.
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), dialect.decimal, ".")
    return texts


def _parsed_alone(text: str, dialect: Dialect) -> str | None:
    """The text's plain spelling, if it is a number."""
    texts = _respelled(from_texts([text.strip()]), dialect)
    try:
        texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return str(texts[0].as_py())


def _advice(text: str, dialect: Dialect) -> str:
    readings: dict[str, str] = {}
    for decimal, thousands in [(".", None), (",", None), *((d, t) for d in ".," for t in ",. '" if t != d)]:
        plain = _parsed_alone(text, replace(dialect, decimal=decimal, thousands=thousands))
        flags = [f'--decimal "{decimal}"'] if decimal != dialect.decimal else []
        flags += [f'--thousands "{thousands}"'] if thousands else []
        if plain and flags:
            readings.setdefault(plain, " ".join(flags))
    if readings:
        return "add " + ", or ".join(f"{flags} to read it as {plain}" for plain, flags in readings.items())
    skip = f"add --missing {shlex.quote(shortened(text, 60))} to skip it"
    if re.search(r"\d", text):
        return f"remove any unit, currency sign or brackets from the column, or {skip}"
    return skip


def _present(cells: pa.Array, values: Vector, dialect: Dialect) -> Mask | None:
    absent = [to_mask(cells.is_null())] if cells.null_count else []
    skips_nan = dialect.skip_nan
    for text in dialect.missing:
        plain = _parsed_alone(text, dialect) or _parsed_alone(text, Dialect())
        marker = _EXACT.create_decimal(plain) if plain else None
        if marker is None:
            continue
        if marker.is_nan():
            skips_nan = True
        elif values.dtype.kind == "f":
            with np.errstate(over="ignore"):
                nearest = values.dtype.type(float(marker))
            if np.isfinite(nearest) or marker.is_infinite():
                absent.append(values == nearest)
        elif marker.copy_abs() < 1 << 64 and marker == int(marker):
            absent.append(values == int(marker))
    if skips_nan and values.dtype.kind == "f":
        absent.append(np.isnan(values))
    return ~np.logical_or.reduce(absent) if absent else None


def _rows(where: Mask, present: Mask | None) -> list[int]:
    rows: list[int] = np.flatnonzero(where if present is None else where & present).tolist()
    return rows


def _widened(values: Vector, present: Mask | None, dtype: str) -> Vector:
    if values.dtype.kind != "f" and values.itemsize == 8 and dtype == "float64":
        for row in _rows((values > 1 << 53) | (values < -(1 << 53)), present):
            if float(values[row]) != int(values[row]):
                raise CellError(row, f"{values[row]} is needed as a float64 here, which cannot hold it")
    return values.astype(dtype, copy=False)


def _check_large_values(texts: pa.Array, values: Vector, present: Mask | None) -> int | None:
    """Refuses a number that overflowed, and finds the row of a whole number that was rounded."""
    if len(values) == 0 or (values.min() > -(2.0**53) and values.max() < 2.0**53):
        return None
    has_digit = to_mask(pc.match_substring_regex(texts, r"\d"))
    for row in _rows(np.isinf(values) & has_digit, present):
        raise CellError(row, f"{quoted(texts[row].as_py())} is too large for float64")
    is_whole = to_mask(pc.match_substring_regex(texts, r"^[-+]?\d{16,19}$"))
    rounded = (row for row in _rows(is_whole, present) if int(texts[row].as_py()) != float(values[row]))
    return next(rounded, None)


def _scaled(cells: pa.Array, texts: pa.Array, values: Vector, present: Mask | None, column: Column) -> Vector:
    """The decimals times 10^places, exactly."""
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
        exact = _EXACT.scaleb(_EXACT.create_decimal(texts[row].as_py()), column.places)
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
    return f"has more than {counted(column.places, 'decimal place')}; raise --places, or leave it out"
