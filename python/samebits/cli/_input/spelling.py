"""Numbers as people write them, and advice on text that is none."""

import re
import shlex
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import first_uncastable, from_texts, nulled, to_mask
from samebits.cli._errors import quoted, shortened
from samebits.cli._input.amounts import DIGITS_AMID, MINUS_SIGNS, read_surround
from samebits.cli._input.request import CellError, Dialect

_THOUSANDS_MARKS = {" ": " \u00a0\u2009\u202f", "'": "'\u2019", ",": ",", ".": "."}
_SPECIAL_VALUE = re.compile(rf"[-+{MINUS_SIGNS}]?(inf(inity)?|nan(\(\w*\))?)", re.IGNORECASE)
_MARKED_DIGITS = re.compile(r"[\d.,'\u2019\s]+([eE][-+\u2212]?\d+)?")


@dataclass(frozen=True)
class Parsed:
    """Each array has a null where the cell is missing."""

    # As Arrow and Decimal read them: -1234.5
    texts: pa.Array
    floats: pa.Array
    # Empty or null where a cell names no currency. None if no cell needed a closer look.
    currencies: pa.Array | None = None


def parse_numbers(cells: pa.Array, dialect: Dialect) -> Parsed:
    if dialect.decimal == "." and not dialect.thousands and not dialect.missing:
        with suppress(pa.ArrowInvalid):
            return Parsed(cells, cells.cast(pa.float64()))
    written = pc.utf8_trim_whitespace(cells)
    absent = from_texts(["", *(text.strip() for text in dialect.missing)]).cast(pa.string())
    written = nulled(written, pc.is_in(written, absent))
    texts = _without_marks(written, dialect)
    with suppress(pa.ArrowInvalid):
        return Parsed(texts, texts.cast(pa.float64()))
    bare, currencies = _without_surrounds(written)
    texts = _without_marks(bare, dialect)
    try:
        return Parsed(texts, texts.cast(pa.float64()), currencies)
    except pa.ArrowInvalid:
        row = first_uncastable(texts, pa.float64())
        text = written[row].as_py()
        advice = advice_on_marks(text, dialect) or _other_advice(text)
        raise CellError(row, f"{quoted(text)} is not a number; {advice}") from None


def plain_spelling(text: str, dialect: Dialect) -> str | None:
    """The text as Decimal reads it, if it is a number with no currency or brackets."""
    texts = _without_marks(_with_hyphens(from_texts([text.strip()])), dialect)
    try:
        texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return str(texts[0].as_py())


def looks_like_number(cell: str) -> bool:
    """Whether any flags might make a number of it."""
    text = unicodedata.normalize("NFKC", cell).strip()
    parts = re.match(DIGITS_AMID, text)
    if parts is None:
        return bool(_SPECIAL_VALUE.fullmatch(text))
    pattern = f"{parts['before']}0{parts['after'].lstrip('.,')}"
    return bool(_MARKED_DIGITS.fullmatch(parts["digits"]) and read_surround(pattern))


def _with_hyphens(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, f"[{MINUS_SIGNS}]", "-")


def _without_surrounds(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Turns ($4.50) into -4.50 and $. Any other text stays as it is."""
    if not to_mask(pc.string_is_ascii(texts.drop_null())).all():
        texts = _with_hyphens(texts)
    before, digits, after = pc.extract_regex(texts, DIGITS_AMID).flatten()
    nothing, zero = from_texts(["", "0"]).cast(pa.string())
    # A column has few distinct patterns, so Python can afford to read each.
    patterns = pc.binary_join_element_wise(before, after, zero).dictionary_encode()
    surrounds = [read_surround(pattern) for pattern in patterns.dictionary.to_pylist()]

    def by_row(part: int) -> pa.Array:
        parts = from_texts([each[part] if each else "?" for each in surrounds]).cast(pa.string())
        return nulled(parts, pc.match_substring(parts, "?")).take(patterns.indices)

    return pc.coalesce(pc.binary_join_element_wise(by_row(0), digits, nothing), texts), by_row(1)


def _without_marks(texts: pa.Array, dialect: Dialect) -> pa.Array:
    if dialect.thousands:
        marks = f"[{_THOUSANDS_MARKS[dialect.thousands]}]"
        # Only marks that stand between groups of digits go: 1,5 is not fifteen.
        grouped = rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{2,3}})*{marks}\d{{3}}([{dialect.decimal}]\d*)?$"
        plain = pc.replace_substring_regex(texts, marks, "")
        texts = pc.if_else(pc.match_substring_regex(texts, grouped), plain, texts)
    if dialect.decimal != ".":
        # A point that is left must fail: beside decimal commas, 1.234 is not a little more than one.
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), dialect.decimal, ".")
    return texts


def advice_on_marks(text: str, dialect: Dialect) -> str | None:
    """The flags that would make a number of the text, if any would."""
    bare = _without_surrounds(from_texts([text.strip()]).cast(pa.string()))[0][0].as_py()
    readings: dict[str, str] = {}
    for decimal, thousands in [(".", None), (",", None), *((d, t) for d in ".," for t in ",. '" if t != d)]:
        plain = plain_spelling(bare, replace(dialect, decimal=decimal, thousands=thousands))
        flags = [f'--decimal "{decimal}"'] if decimal != dialect.decimal else []
        flags += [f'--thousands "{thousands}"'] if thousands else []
        if plain and flags:
            readings.setdefault(plain, " ".join(flags))
    choices = ", or ".join(f"{flags} to read it as {plain}" for plain, flags in readings.items())
    return f"add {choices}" if choices else None


def _other_advice(text: str) -> str:
    # Text with a digit probably holds an amount, which skipping would lose. #DIV/0! does not.
    if re.search(r"\d", text) and not text.startswith("#"):
        if not text.isascii() and looks_like_number(text):
            return "write it with the digits 0 to 9 and plain marks"
        return "remove any unit or other text from it"
    flag = "--missing=" if text.startswith("-") and text != "-" else "--missing "
    return f"add {flag}{shlex.quote(shortened(text, 60))} to skip it"
