"""Whether a column's decimal mark is a point or a comma, which 1.250 and 1,250 leave open."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import text_bytes, to_mask
from samebits.cli._errors import UserError, quoted
from samebits.cli._input.numbers import Numbers

_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_FIRST_ROWS = 64


class LateCommaError(UserError):
    """Earlier rows were read with a decimal point, which a later row has ruled out."""


class DecimalMark:
    """Watches one column of one file. Until a cell settles the mark, it is taken to be a point."""

    def __init__(self, mark: str | None, delimiter: str | None, thousands: str | None) -> None:
        """`delimiter` is None in a text file of one column."""
        self.mark = mark
        self._delimiter = delimiter
        self._either_way = "^$" if thousands else _EITHER_WAY
        self._first_doubt: Callable[[], str] | None = None
        self._has_comma = self._has_currency = self._has_whole_number = self._has_final_zero = False

    def watch(self, numbers: Numbers, place: Callable[[int], str]) -> None:
        if self.mark or numbers.parsed is None:
            return
        digits = numbers.parsed.digits
        data = text_bytes(digits)
        if numbers.parsed.mark == ",":
            self.mark = ","
            if self._first_doubt:
                raise LateCommaError(self._first_doubt())
            return
        self._has_currency |= bool(numbers.currencies)
        if b"." in data or b"," in data:
            # One 1.25, 0.250 or 1,234.5 settles it.
            for cells in (digits[:_FIRST_ROWS], digits):
                is_open = to_mask(pc.match_substring_regex(cells, self._either_way))
                if (to_mask(pc.match_substring_regex(cells, "[.,]")) & ~is_open).any():
                    self.mark = "."
                    return
            if is_open.any() and self._first_doubt is None:
                row = int(is_open.argmax())
                self._first_doubt = partial(_doubt, partial(place, row), digits[row].as_py())
            self._has_comma |= _has(digits, ",")
            self._has_final_zero = self._has_final_zero or _has(digits, r"\.\d\d0$")
        if self._delimiter != "," and not self._has_whole_number:
            self._has_whole_number = _has(digits, r"^[-+]?[1-9]\d*$")

    def finish(self) -> None:
        # A program that writes decimals gives 1.25 and 980, or 1.250 and 980.000, and never a mixture.
        is_uneven = self._has_whole_number and self._has_final_zero
        # Semicolons stand in for commas where the comma is the decimal mark.
        may_group = self._delimiter == ";" or self._has_currency or is_uneven
        if self._first_doubt and not self.mark and (self._has_comma or may_group):
            raise UserError(self._first_doubt())


def _has(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _doubt(place: Callable[[], str], text: str) -> str:
    own, other = (",", ".") if "," in text else (".", ",")
    return (
        f'{place()}: {quoted(text)} has two readings; add --decimal "{own}" to read it as '
        f'{text.replace(own, ".")}, or --decimal "{other}" to read it as {text.replace(own, "")}'
    )
