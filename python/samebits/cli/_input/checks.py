"""Faults that no single cell shows. These checks see the pieces in the order of the files."""

from samebits.cli._errors import UserError
from samebits.cli._input.numbers import Numbers
from samebits.cli._input.points import PointCheck
from samebits.cli._input.request import Dialect, Piece, Table
from samebits.cli._input.text import TextTable
from samebits.cli._input.totals import TotalCheck


class ColumnChecks:
    """For one column of numbers, across all the files."""

    def __init__(self, column: int, dialect: Dialect, warnings: dict[str, str]) -> None:
        self._column = column
        self._dialect = dialect
        self._warnings = warnings
        self._points: PointCheck | None = None
        self._totals: TotalCheck | None = None
        # The one that the column's amounts name, if any does.
        self.currency: str | None = None

    def start_file(self, table: Table) -> None:
        self._points = self._totals = None
        if not isinstance(table, TextTable):
            return
        if not self._dialect.names_marks:
            self._points = PointCheck(table.delimiter, self._column)
        if self._dialect.skip_footer != 0:
            self._totals = TotalCheck(self._column, self._dialect.skip_footer or 0)

    def watch(self, numbers: Numbers, piece: Piece) -> None:
        if numbers.warning and "number" not in self._warnings:
            row, warning = numbers.warning
            self._warnings["number"] = f"{piece.place(row, self._column)}: {warning}"
        for currency, row in numbers.currencies.items():
            self.currency = self.currency or currency
            if currency != self.currency:
                raise UserError(
                    f"{piece.place(row, self._column)}: this amount is in {currency} and an earlier one in "
                    f"{self.currency}; convert them to one currency, or give each its own run"
                )
        if self._points:
            self._points.watch(numbers, piece)
        if self._totals and (total := self._totals.watch(numbers, piece)):
            if self._dialect.skip_footer is None:
                raise UserError(total)
            self._warnings.setdefault("total", total)

    def finish_file(self) -> None:
        if self._points:
            self._points.finish()
