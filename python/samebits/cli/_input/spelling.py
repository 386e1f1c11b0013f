"""Numbers as people write them, and advice on text that is none."""

import re
import shlex
import unicodedata
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import first_uncastable, from_texts, nulled, respelled, text_bytes, to_mask
from samebits.cli._errors import quoted, shortened
from samebits.cli._input.amounts import DIGITS_AMID, MINUS_SIGNS, read_surround
from samebits.cli._input.request import CellError, Dialect

_THOUSANDS_MARKS = {" ": " \u00a0\u2009\u202f", "'": "'\u2019", ",": ",", ".": "."}
_SPECIAL_VALUE = re.compile(rf"[-+{MINUS_SIGNS}]?(inf(inity)?|nan(\(\w*\))?)", re.IGNORECASE)
_MARKED_DIGITS = re.compile(r"[\d.,'\u2019\s]+([eE][-+\u2212]?\d+)?")
# East Asian keyboards type each ASCII character in a wide form too.
_TO_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


@dataclass(frozen=True)
class Parsed:
    """Each array has a null where the cell is missing."""

    # With their sign and marks: -1.234,5
    digits: pa.Array
    # The decimal mark that they were read with.
    mark: str
    # As Arrow and Decimal read them: -1234.5
    texts: pa.Array
    floats: pa.Array
    # Empty or null where a cell names no currency. None if no cell needed a closer look.
    currencies: pa.Array | None = None


def parse_numbers(cells: pa.Array, dialect: Dialect, name: str = "") -> Parsed:
    """Unless the dialect has a decimal mark, it is a point if that reads every cell, and else a comma."""
    if dialect.decimal != "," and not dialect.missing and (floats := _floats(cells)) is not None:
        return Parsed(cells, ".", cells, floats)
    written = pc.utf8_trim_whitespace(cells)
    absent = from_texts(["", *(text.strip() for text in dialect.missing)]).cast(pa.string())
    digits = written = nulled(written, pc.is_in(written, absent))
    currencies, readings = None, {}
    for has_surrounds in (False, True):
        if has_surrounds:
            digits, currencies = _without_surrounds(written, name)
        for mark in dialect.decimal or ".,":
            readings[mark] = texts = _without_marks(digits, mark, dialect.thousands)
            if (floats := _floats(texts)) is not None:
                return Parsed(digits, mark, texts, floats, currencies)
    row, mark = max((first_uncastable(texts, pa.float64()), mark) for mark, texts in readings.items())
    text = written[row].as_py()
    raise CellError(row, f"{quoted(text)} is not a number; {_advice(text, mark)}")


def plain_spelling(text: str, mark: str, thousands: str | None = None) -> str | None:
    """The text as Decimal reads it, if it is a number with no currency or brackets."""
    texts = _without_marks(_with_hyphens(from_texts([text.strip()]).cast(pa.string())), mark, thousands)
    return None if _floats(texts) is None else str(texts[0].as_py())


def looks_like_number(cell: str) -> bool:
    """Whether any flags might make a number of it."""
    text = unicodedata.normalize("NFKC", cell).strip()
    parts = re.match(DIGITS_AMID, text)
    if parts is None:
        return bool(_SPECIAL_VALUE.fullmatch(text))
    pattern = f"{parts['before']}0{parts['after'].lstrip('.,')}"
    return bool(_MARKED_DIGITS.fullmatch(parts["digits"]) and read_surround(pattern))


def _floats(texts: pa.Array) -> pa.Array | None:
    try:
        texts[:64].cast(pa.float64())  # Arrow is slow to fail on many cells.
        return texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _with_hyphens(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, f"[{MINUS_SIGNS}]", "-")


def _without_surrounds(texts: pa.Array, name: str) -> tuple[pa.Array, pa.Array]:
    """Turns ($4.50) into -4.50 and $. Any other text stays as it is."""
    if not text_bytes(texts).isascii():
        texts = _with_hyphens(texts)
        if to_mask(pc.match_substring_regex(texts, r"[\x{FF01}-\x{FF5E}]")).any():
            texts = respelled(texts, lambda text: text.translate(_TO_NARROW))
    before, digits, after = pc.extract_regex(texts, DIGITS_AMID).flatten()
    nothing, zero = from_texts(["", "0"]).cast(pa.string())
    # A column has few distinct patterns, so Python can afford to read each.
    patterns = pc.binary_join_element_wise(before, after, zero).dictionary_encode()
    surrounds = [read_surround(pattern, name) for pattern in patterns.dictionary.to_pylist()]

    def by_row(part: int) -> pa.Array:
        parts = from_texts([each[part] if each else "?" for each in surrounds]).cast(pa.string())
        return nulled(parts, pc.match_substring(parts, "?")).take(patterns.indices)

    return pc.coalesce(pc.binary_join_element_wise(by_row(0), digits, nothing), texts), by_row(1)


def _without_marks(texts: pa.Array, decimal: str, thousands: str | None) -> pa.Array:
    data = text_bytes(texts)
    for kind, marks in _THOUSANDS_MARKS.items():
        if kind != decimal and thousands in (None, kind) and any(mark.encode() in data for mark in marks):
            # Only marks that stand between groups of digits go: 1,5 is not fifteen. India has groups of two.
            group = "{2,3}" if kind == "," else "{3}"
            grouped = rf"^[-+]?[1-9]\d{{0,2}}([{marks}]\d{group})*[{marks}]\d{{3}}([{decimal}]\d*)?$"
            plain = pc.replace_substring_regex(texts, f"[{marks}]", "")
            texts = pc.if_else(pc.match_substring_regex(texts, grouped), plain, texts)
    if decimal == ",":
        # A point that is left must fail: beside decimal commas, 1.5 is a slip.
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
    return texts


def _advice(text: str, mark: str) -> str:
    if looks_like_number(text) and text.isascii():
        return f'its marks do not fit the rest of the column, which is read with "{mark}" as the decimal mark'
    # Text with a digit probably holds an amount, which skipping would lose. #DIV/0! does not.
    if re.search(r"\d", text) and not text.startswith("#"):
        return "remove any unit or other text from it, and write it with the digits 0 to 9"
    flag = "--missing=" if text.startswith("-") and text != "-" else "--missing "
    return f"add {flag}{shlex.quote(shortened(text, 60))} to skip it"
