"""Reads the chosen columns of many files in batches, on several threads and in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial

import numpy as np

import samebits
from samebits.cli._errors import UserError
from samebits.cli._input.binary import NumpyTable
from samebits.cli._input.keys import read_keys
from samebits.cli._input.marks import DecimalMark, LateCommaError
from samebits.cli._input.numbers import Numbers, read_numbers
from samebits.cli._input.request import Batch, Column, Dialect, Keys, Piece, Table
from samebits.cli._input.sources import Source
from samebits.cli._input.text import TextTable
from samebits.cli._input.threads import results_in_order

# One thread reads and cuts the text, and it cannot feed more than these.
_MOST_THREADS = 8


class Reader:
    def __init__(
        self, sources: Sequence[Source], dialect: Dialect, columns: Sequence[Column], warnings: dict[str, str]
    ) -> None:
        """The keys come first among the columns. `warnings` receives the first of each kind, since a thousand
        shards may share a fault."""
        self._sources, self._dialect, self._warnings = sources, dialect, warnings
        self.columns = list(columns)
        self._keys = sum(column.read_as == "key" for column in columns)
        # The files and columns whose decimal comma showed late, which a second reading then knows.
        self._commas: set[tuple[Source, int]] = set()
        # These are known once the files have been read.
        self.names: list[str] = []
        self.currencies: list[str | None] = [None] * (len(columns) - self._keys)

    def batches(self) -> Iterator[Batch]:
        """In the files' order, so that the first of several faulty cells is the one reported. Each file gives
        at least one, which shows its types. After a LateCommaError, the files can be read again."""
        for source in self._sources:
            with source.blamed(), ExitStack() as cleanup:
                table = self._open(source, cleanup)
                self.names = self.names or table.names
                yield from self._batches_of(source, table)

    def _open(self, source: Source, cleanup: ExitStack) -> Table:
        if source.kind == "parquet":
            from samebits.cli._input.parquet import ParquetTable  # Slow to load, and text does not need it

            return ParquetTable(source, self.columns, cleanup)
        if source.kind == "npy":
            return NumpyTable(source, self.columns)
        return TextTable(source, self._dialect, self.columns, cleanup)

    def _batches_of(self, source: Source, table: Table) -> Iterator[Batch]:
        marks = {
            which: DecimalMark(
                "," if (source, which) in self._commas else self._dialect.decimal,
                table.delimiter,
                self._dialect.thousands,
            )
            for which in range(self._keys, len(self.columns))
        }

        def numbers_in(piece: Piece, which: int) -> Numbers:
            dialect = replace(self._dialect, decimal=marks[which].mark)
            with piece.blamed(which):
                return read_numbers(piece.cells[which], self.columns[which], dialect, table.names[which])

        def convert(load: Callable[[], Piece]) -> tuple[Piece, list[Keys], dict[int, Numbers]]:
            piece, keys, numbers = load(), [], {}
            for which in range(self._keys):
                with piece.blamed(which):
                    keys.append(read_keys(piece.cells[which], table.key_type(which)))
            for which in marks:
                with suppress(UserError):  # An earlier piece may yet settle the mark.
                    numbers[which] = numbers_in(piece, which)
            return piece, keys, numbers

        tasks = (partial(convert, load) for load in _with_failure_last(table.pieces()))
        with closing(results_in_order(tasks, min(samebits.get_num_threads(), _MOST_THREADS))) as results:
            for piece, keys, guessed in results:
                numbers = []
                for which, mark in marks.items():
                    own = guessed.get(which)
                    if own is None or (own.parsed and mark.mark not in (None, own.parsed.mark)):
                        own = numbers_in(piece, which)
                    self._watch(source, piece, which, own, mark)
                    numbers.append(own)
                left_out = table.totals.watch(piece.text, numbers) if table.totals and piece.text else []
                yield self._batch(len(piece.cells[0]), keys, numbers, left_out)
        for mark in marks.values():
            mark.finish()
        if table.totals and (note := table.totals.finish()):
            self._warnings.setdefault("total", note)

    def _watch(self, source: Source, piece: Piece, which: int, numbers: Numbers, mark: DecimalMark) -> None:
        """For what no single piece shows."""
        try:
            mark.watch(numbers, lambda row: piece.place(row, which))
        except LateCommaError:
            self._commas.add((source, which))
            raise
        if numbers.warning and "number" not in self._warnings:
            self._warnings["number"] = f"{piece.place(numbers.warning[0], which)}: {numbers.warning[1]}"
        for currency, row in numbers.currencies.items():
            earlier = self.currencies[which - self._keys] = self.currencies[which - self._keys] or currency
            if currency != earlier:
                raise UserError(
                    f"{piece.place(row, which)}: this amount is in {currency} and an earlier one in "
                    f"{earlier}; convert them to one currency, or give each its own run"
                )

    def _batch(self, rows: int, keys: list[Keys], numbers: list[Numbers], left_out: list[int]) -> Batch:
        masks = [each.present for each in numbers if each.present is not None]
        is_data = np.ones(rows, np.bool_)
        is_data[left_out] = False
        complete = np.logical_and.reduce([is_data, *masks]) if masks or left_out else None
        kept = [each.values if complete is None else each.values[complete] for each in numbers]
        if left_out and complete is not None:
            keys, complete = [each.only(is_data) for each in keys], complete[is_data]
        added = sum(column.read_as == "value" for column in self.columns)
        values = kept.pop() if added else None
        weights = kept.pop() if added > 1 else None
        return Batch(rows - len(left_out), keys, [each.terms[0] for each in kept], values, complete, weights)


def _with_failure_last(loads: Iterator[Callable[[], Piece]]) -> Iterator[Callable[[], Piece]]:
    """A fault that is met while reading ahead waits its turn behind the pieces before it."""
    try:
        yield from loads
    except UserError as error:
        yield partial(_raise, error)


def _raise(error: UserError) -> Piece:
    raise error
