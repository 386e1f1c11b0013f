"""Whether the point in 1.250 is a decimal point, which only the whole column can show."""

from collections.abc import Callable
from functools import partial

import numpy as np

from samebits.cli._arrow import from_numpy, text_bytes, to_numpy
from samebits.cli._errors import UserError, quoted
from samebits.cli._input.numbers import Numbers
from samebits.cli._input.request import Piece

_GROUP_BYTES = len(".250")


class PointCheck:
    """Watches one column of a text file, for which the user named no marks."""

    def __init__(self, delimiter: str | None, column: int) -> None:
        """`delimiter` is None in a file of one column."""
        self._delimiter = delimiter
        self._column = column
        self._is_decimal = False
        self._first_doubt: Callable[[], UserError] | None = None
        self._has_currency = self._has_whole_number = self._has_final_zero = False

    def watch(self, numbers: Numbers, piece: Piece) -> None:
        if self._is_decimal or numbers.parsed is None:
            return
        self._has_currency |= bool(numbers.currencies)
        texts, floats = numbers.parsed.texts, to_numpy(numbers.parsed.floats, np.float64)
        if numbers.present is not None:
            texts, floats = texts.filter(from_numpy(numbers.present)), floats[numbers.present]
        data, ends = text_bytes(texts)
        long_enough = np.flatnonzero(np.diff(ends, prepend=0) > _GROUP_BYTES)
        rows = long_enough[data[ends[long_enough] - _GROUP_BYTES] == ord(".")]
        sizes = np.abs(floats[rows])
        has_exponent = np.maximum(data[ends[rows] - 2], data[ends[rows] - 3]) > ord("9")
        # One 1.25, 0.250 or 1234.567 settles it.
        if (
            len(rows) < np.count_nonzero(data == ord("."))
            or ((sizes < 1) | (sizes >= 1000) | has_exponent).any()
        ):
            self._is_decimal = True
            return
        self._has_whole_number |= bool(np.count_nonzero(np.isfinite(floats) & (floats != 0)) > len(rows))
        self._has_final_zero |= bool((data[ends[rows] - 1] == ord("0")).any())
        if len(rows) and self._first_doubt is None:
            row = rows[0] if numbers.present is None else np.flatnonzero(numbers.present)[rows[0]]
            self._first_doubt = partial(self._doubt, piece, int(row), texts[int(rows[0])].as_py())

    def finish(self) -> None:
        # A program that writes decimals gives 1.25 and 980, or 1.250 and 980.000, and never a mixture.
        is_uneven = self._has_whole_number and self._has_final_zero
        # Semicolons stand in for commas where the comma is the decimal mark.
        is_likely = self._delimiter == ";" or self._has_currency or (is_uneven and self._delimiter != ",")
        if self._first_doubt and is_likely and not self._is_decimal:
            raise self._first_doubt()

    def _doubt(self, piece: Piece, row: int, plain: str) -> UserError:
        return UserError(
            f"{piece.place(row, self._column)}: the point in {quoted(plain)} could also mark thousands; "
            f'add --decimal "." to read it as {plain}, '
            f'or --decimal "," --thousands "." to read it as {plain.replace(".", "")}'
        )
