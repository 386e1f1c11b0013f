"""Finds the rows of a text file that hold the sum of rows above them, and would count those twice."""

import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import Vector, to_mask, to_numpy
from samebits.cli._errors import UserError, quoted
from samebits.cli._input.footer import footer_advice, is_bare, words_in
from samebits.cli._input.numbers import Numbers
from samebits.cli._input.request import CellError, Dialect, TextRows
from samebits.cli._input.spelling import parse_numbers

# A report may round its rows and its total apart.
_REPORTS_ROUNDING = 0.005
# These sums are rough, and no result uses them.
_SUMS_ROUNDING = 1e-12
# After so many labels that do not add up, the word is taken to be part of the data.
_MOST_MISFITS = 100
_MOST_NESTED = 1000
_NEVER_A_NAME = re.compile(r"(?i)\W*(sub|grand)\W?total")

# A row of a piece, and its label.
_Row = tuple[TextRows, int, str]


class TotalRows:
    """A row is left out if both its label and its arithmetic say that it is a total. If only one of them
    does, or if that would lose a row, the file is refused."""

    def __init__(self, column_names: list[str], dialect: Dialect) -> None:
        self._names, self._dialect = column_names, dialect
        # For each column, the sum of the rows of data so far and then how many of them are not zero.
        self._sums: Vector | None = None
        # The same at the start of the file and at each total, from where a later total may have been taken.
        self._starts: list[Vector] = []
        self._first: _Row | None = None
        self._latest: _Row | None = None
        self._found = self._misfits = 0
        self._is_sure = self._has_rows_below = False
        self._odd: tuple[_Row, Vector] | None = None

    @property
    def wants_labels(self) -> bool:
        return self._misfits < _MOST_MISFITS

    def watch(self, rows: TextRows, numbers: list[Numbers]) -> list[int]:
        """The rows of this piece to leave out."""
        columns = [_floats(each.parsed.floats, each.present) for each in numbers if each.parsed]
        is_first, chosen = self._sums is None, len(columns)
        if len(rows.labels) == rows.count > _MOST_MISFITS:
            self._misfits = _MOST_MISFITS
        # In a short file, the other columns can show a total that has no number in the chosen ones.
        has_number = any(not rows.labels or each[rows.labels[-1][0]] for each in columns)
        if is_first and rows.is_last and not has_number:
            columns += self._other_columns(rows)
        table = np.array(columns).reshape(len(columns), rows.count)
        if self._sums is None:
            self._sums = np.zeros((2, len(columns)))
            self._starts.append(self._sums)
        before, left_out, start = self._sums, [], 0
        for row, label in rows.labels:
            if not self.wants_labels:
                break
            self._take(table[:, start:row])
            start = row
            if self._adds_up(table[:, row], (rows, row, label), 2 if len(columns) == chosen else 3):
                left_out.append(row)
                start = row + 1
        self._take(table[:, start:])
        if rows.is_last and rows.labels and self.wants_labels and self._dialect.skip_footer is None:
            self._refuse_last(rows, left_out, has_numbers=bool(columns))
        if (is_first or rows.is_last) and not self._found:
            for column, (total, count) in zip(table[: chosen or None], before.T, strict=False):
                _refuse_unlabelled(rows, column, total, count)
        return left_out

    def finish(self) -> str | None:
        """What to tell the user of the rows that were left out."""
        if self._odd and self._sums is not None and self.wants_labels:
            row, values = self._odd
            holds_the_rest = (values != 0) & np.isclose(2 * values, self._sums[0], _SUMS_ROUNDING, 0)
            if self._found or _NEVER_A_NAME.match(row[2]) or (holds_the_rest & (self._sums[1] > 2)).any():
                raise _refusal(row, "looks like a row of totals")
        if self._first is None or self._latest is None:
            return None
        if self._has_rows_below or not self._is_sure:
            raise _refusal(self._latest, "holds the sum of rows above, so it may be a row of totals")
        rows, first, label = self._first
        more = f", and so are {self._found - 1:,} more like it" if self._found > 1 else ""
        return f"{rows.place(first)}: {quoted(label)} holds the sum of rows above, so it is left out{more}"

    def _take(self, data: Vector) -> None:
        with np.errstate(all="ignore"):
            counts = [np.count_nonzero(column != 0) for column in data]
            self._sums = self._sums + np.array([data.sum(axis=1), counts])
        self._has_rows_below |= any(counts)

    def _adds_up(self, values: Vector, row: _Row, least_rows: int) -> bool:
        bare = is_bare(row[2], self._names)
        with np.errstate(all="ignore"):
            sums, counts = (self._sums - np.array(self._starts)).swapaxes(0, 1)
            errors = np.where(values != 0, np.abs(sums / values - 1), np.inf)
        is_all_zero = self._found and not values.any() and not sums[-1].any()
        # A lone label proves nothing by repeating the one number above it.
        is_lone = not self._found and len(row[0].labels) == 1
        if not ((errors <= _REPORTS_ROUNDING) & (counts > is_lone)).any() and not is_all_zero:
            self._misfits += 1
            self._odd = self._odd or ((row, values) if bare else None)
            return False
        is_exact = (errors <= 1e3 * _SUMS_ROUNDING) & (counts >= least_rows)
        is_telling = [bare or self._found > 0 or _digits(value) >= 4 for value in values]
        self._is_sure |= bool((is_exact & is_telling).any())
        self._first, self._latest = self._first or row, row
        self._found += 1
        self._starts = [self._starts[0], *self._starts[1:][-_MOST_NESTED:], np.asarray(self._sums)]
        self._has_rows_below = False
        return True

    def _refuse_last(self, rows: TextRows, left_out: list[int], *, has_numbers: bool) -> None:
        row, label = rows.labels[-1]
        if row == rows.count - 1 and row not in left_out and (is_bare(label, self._names) or not has_numbers):
            # A column may say of every row whether it is a total.
            is_common = sum(text == label for _, text in rows.labels) > 1
            if not is_common or words_in(rows.cells(row))[0] == label:
                raise _refusal((rows, row, label), "looks like a row of totals")

    def _other_columns(self, rows: TextRows) -> list[Vector]:
        columns = []
        for cells in rows.others:
            with suppress(CellError, pa.ArrowInvalid):
                floats = parse_numbers(cells.cast(pa.string()), self._dialect).floats
                columns.append(_floats(floats, to_mask(floats.is_valid())))
        return columns


def _floats(floats: pa.Array, present: Vector | None) -> Vector:
    values = to_numpy(floats, np.float64)
    return values if present is None else np.where(present, values, 0)


def _digits(value: float) -> int:
    return len(f"{abs(value):.11e}".split("e")[0].replace(".", "").rstrip("0")) if math.isfinite(value) else 0


def _refuse_unlabelled(rows: TextRows, column: Vector, total: float, count: int) -> None:
    """1, 2, 3, 6 happens by chance. So a sum must have several digits, or its row must look different."""
    with np.errstate(all="ignore"):
        above = np.cumsum(np.append(total, column))[:-1]
        is_sum = (np.abs(above - column) < _SUMS_ROUNDING * np.abs(column)) & (np.abs(column) < 1e11)
    for row in np.flatnonzero(is_sum)[-_MOST_MISFITS:].tolist():
        terms, digits = count + np.count_nonzero(column[:row]), _digits(column[row])
        if terms < 2 or column[row] in column[:row]:
            continue
        cells, earlier = rows.cells(row), [rows.cells(at) for at in range(max(row - 10, 0), row)]
        has_gap = any(
            not own.strip() and all(each[at].strip() for each in earlier) for at, own in enumerate(cells)
        )
        has_gap &= bool(earlier)
        words = words_in(cells)
        is_named = bool(words) and not any(words[0] in words_in(each) for each in earlier)
        if rows.is_last and row == rows.count - 1:
            is_telling = digits + terms >= 5 if is_named else digits >= (4 if terms == 2 else 3)
        else:
            stands_out = bool(terms >= 3 and abs(column[row]) > np.abs(column[:row]).max(initial=0))
            is_telling, has_gap = stands_out and is_named and digits >= 4, stands_out and has_gap
        if is_telling or has_gap:
            label = words[0] if words else ""
            raise _refusal(
                (rows, row, label), "holds the sum of the rows above, so it may be a row of totals"
            )


def _refusal(suspect: _Row, problem: str) -> UserError:
    rows, row, label = suspect
    advice = "remove it, and any rows below it that are not data; or add --skip-footer 0 to count every row"
    if rows.is_last and row == rows.count - 1:
        advice = footer_advice(rows.cut_off + 1)
    return UserError(f"{rows.place(row)}: {quoted(label) if label else 'this row'} {problem}; {advice}")
