"""Reads the chosen columns of many files in batches, on several threads and in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._decimals import ValueType
from samebits.cli._errors import UserError
from samebits.cli._input.binary import NumpyTable
from samebits.cli._input.checks import ColumnChecks
from samebits.cli._input.keys import read_keys
from samebits.cli._input.numbers import Numbers, read_numbers
from samebits.cli._input.request import Batch, CellError, Column, Dialect, Piece, Table
from samebits.cli._input.sources import Source
from samebits.cli._input.text import TextTable
from samebits.cli._input.threads import results_in_order
from samebits.cli._key_types import KeyType

# One thread reads and cuts the text, and it cannot feed more than these.
_MOST_THREADS = 8


class Reader:
    def __init__(
        self, sources: Sequence[Source], dialect: Dialect, columns: Sequence[Column], warnings: dict[str, str]
    ) -> None:
        """`warnings` receives the first of each kind, since a thousand shards may share a fault."""
        self._sources = sources
        self._dialect = dialect
        self._warnings = warnings
        self.columns = list(columns)
        self._checks = [
            ColumnChecks(which, dialect, warnings)
            for which, column in enumerate(columns)
            if column.read_as != "key"
        ]
        # Known once the first file has been opened.
        self.names: list[str] = []
        types, key_types = zip(*map(self._types, sources), strict=True)
        self.key_types: list[KeyType] = key_types[0]
        # Of the last column, if its values are added.
        self.value_type = ValueType()
        for which, column in enumerate(columns):
            if column.read_as in ("value", "scaled"):
                is_scaled = column.read_as == "scaled"
                self.value_type = (
                    ValueType("int64") if is_scaled else ValueType.of([own[which] for own in types])
                )
                self.columns[which] = replace(column, value_type=self.value_type)

    @property
    def currencies(self) -> list[str | None]:
        """Of each column of numbers, once it has been read."""
        return [checks.currency for checks in self._checks]

    def keep_to_sides_of(self, edges: Sequence[Vector]) -> None:
        """From now on, no rounding of a decimal coordinate moves it across one of its axis's edges."""
        for axis, along in enumerate(edges):
            self.columns[axis] = replace(self.columns[axis], edges=along)

    def batches(self) -> Iterator[Batch]:
        """In the files' order, so that the first of several faulty cells is the one reported."""
        threads = min(samebits.get_num_threads(), _MOST_THREADS)
        for source in self._sources:
            with source.blamed(), ExitStack() as cleanup:
                table = self._open(source, cleanup)
                self.names = self.names or table.names
                if table.warning:
                    self._warnings.setdefault("header", table.warning)
                yield from self._checked_batches(table, threads)

    def _checked_batches(self, table: Table, threads: int) -> Iterator[Batch]:
        for checks in self._checks:
            checks.start_file(table)
        tasks = (partial(self._convert, table, load) for load in _with_failure_last(table.pieces()))
        with closing(results_in_order(tasks, threads)) as results:
            for batch, numbers, piece in results:
                for checks, own in zip(self._checks, numbers, strict=True):
                    checks.watch(own, piece)
                yield batch
        for checks in self._checks:
            checks.finish_file()

    def _types(self, source: Source) -> tuple[list[pa.DataType], list[KeyType]]:
        """Those of all the columns, and those of the keys."""
        keys = [which for which, column in enumerate(self.columns) if column.read_as == "key"]
        if source.kind == "text":
            return [pa.string()] * len(self.columns), [KeyType()] * len(keys)
        with source.blamed(), ExitStack() as cleanup:
            table = self._open(source, cleanup)
            return table.types, list(map(table.key_type, keys))

    def _open(self, source: Source, cleanup: ExitStack) -> Table:
        if source.kind == "parquet":
            from samebits.cli._input.parquet import ParquetTable  # Slow to load, and text does not need it

            return ParquetTable(source, self.columns, cleanup)
        if source.kind == "npy":
            return NumpyTable(source, self.columns)
        return TextTable(source, self._dialect, self.columns, cleanup)

    def _convert(self, table: Table, load: Callable[[], Piece]) -> tuple[Batch, list[Numbers], Piece]:
        piece = load()
        keys = []
        numbers: list[Numbers] = []
        for which, (column, cells) in enumerate(zip(self.columns, piece.cells, strict=True)):
            try:
                if column.read_as == "key":
                    keys.append(read_keys(cells, table.key_type(which)))
                else:
                    numbers.append(read_numbers(cells, column, self._dialect))
            except CellError as error:
                raise UserError(f"{piece.place(error.row, which)}: {error}") from None
        masks = [each.present for each in numbers if each.present is not None]
        complete = np.logical_and.reduce(masks) if masks else None
        kept = [each.values if complete is None else each.values[complete] for each in numbers]
        added = sum(column.read_as in ("value", "scaled") for column in self.columns)
        values = kept.pop() if added else None
        weights = kept.pop() if added > 1 else None
        batch = Batch(len(piece.cells[0]), keys, cast(list[Vector], kept), values, complete, weights)
        return batch, numbers, piece


def _with_failure_last(loads: Iterator[Callable[[], Piece]]) -> Iterator[Callable[[], Piece]]:
    """A fault that is met while reading ahead waits its turn behind the pieces before it."""
    try:
        yield from loads
    except UserError as error:
        yield partial(_raise, error)


def _raise(error: UserError) -> Piece:
    raise error
