"""Finds a row of totals by its number, where its label leaves doubt."""

import math

import numpy as np

from samebits.cli._arrow import Vector, to_numpy
from samebits.cli._input.footer import footer_advice
from samebits.cli._input.numbers import Numbers
from samebits.cli._input.request import LastRow, Piece

# A report may round its rows and its total apart.
_REPORTS_ROUNDING = 0.005
_SUMS_ROUNDING = 1e-13
# Above this, that rounding could hide a difference of 1.
_LARGEST_UNLABELLED = 1e12


class TotalCheck:
    """Watches one column of a text file. Its sums are rough, and no result uses them."""

    def __init__(self, column: int, rows_left_out: int) -> None:
        self._column = column
        self._rows_left_out = rows_left_out
        self._count, self._sum, self._largest = 0, 0.0, 0.0

    def watch(self, numbers: Numbers, piece: Piece) -> str | None:
        """What to tell the user, if one of the last rows holds the sum of those above it."""
        if numbers.parsed is None:
            return None
        floats = to_numpy(numbers.parsed.floats, np.float64)
        first = max(len(floats) - len(piece.last_rows), 0)
        self._take(floats[:first] if numbers.present is None else floats[:first][numbers.present[:first]])
        for row in range(first, len(floats)):
            if numbers.present is not None and not numbers.present[row]:
                continue
            rows = len(floats) - row
            if self._is_total(float(floats[row]), piece.last_rows[rows - 1], is_last=rows == 1):
                return (
                    f"{piece.place(row, self._column)}: this is the sum of the rows above, so it looks like "
                    f"a row of totals; {footer_advice(rows, self._rows_left_out)}"
                )
            self._take(floats[row : row + 1])
        return None

    def _take(self, values: Vector) -> None:
        if len(values):
            with np.errstate(all="ignore"):
                self._sum += float(values.sum())
            self._largest = max(self._largest, float(values.max()), -float(values.min()))
            self._count += len(values)

    def _is_total(self, value: float, row: LastRow, *, is_last: bool) -> bool:
        if value == 0 or not math.isfinite(value):
            return False
        if row.mentions_total:
            return self._count >= 2 and math.isclose(value, self._sum, rel_tol=_REPORTS_ROUNDING)
        # 1, 2, 3 and 6 happens by chance, but hardly with three digits.
        is_telling = row.lacks_label or float(f"{value:.2g}") != value
        stands_out = is_last and self._count >= 3 and self._largest < abs(value) < _LARGEST_UNLABELLED
        return is_telling and stands_out and math.isclose(value, self._sum, rel_tol=_SUMS_ROUNDING)
