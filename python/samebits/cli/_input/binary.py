"""What files with typed columns share, and .npy files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import Vector, from_numpy, from_texts
from samebits.cli._errors import UserError
from samebits.cli._input.columns import described, find_column, label
from samebits.cli._input.request import Column, Piece
from samebits.cli._input.sources import Source
from samebits.cli._input.totals import TotalRows
from samebits.cli._key_types import KeyType

BATCH_ROWS = 1 << 17
_MAPPED_BYTES = 16 << 20


class TypedTable:
    types: list[pa.DataType]
    # Numbers that are stored as text are read as those of a CSV file are.
    delimiter: str | None = ","
    totals: TotalRows | None = None

    def __init__(self, source: Source, names: list[str], columns: Sequence[Column]) -> None:
        self._source = source
        self._all_names = names
        self._chosen = [find_column(source.name, column, names) for column in columns]
        self.names = [label(names, position) for position in self._chosen]

    def key_type(self, column: int) -> KeyType:
        return KeyType.of(self.types[column])

    def _pieces(self, batches: Iterator[list[pa.Array]], rows: int) -> Iterator[Callable[[], Piece]]:
        first_row = 1
        if rows == 0:
            batches = iter([[pa.nulls(0, kind) for kind in self.types]])
        for cells in batches:
            yield partial(Piece, cells, partial(self._place, first_row))
            first_row += len(cells[0])
            self._source.advance((self._source.size or 0) * len(cells[0]) // max(rows, 1))

    def _place(self, first_row: int, row: int, column: int) -> str:
        return (
            f"{self._source.name}, row {first_row + row}, {described(self._all_names, self._chosen[column])}"
        )

    def _refuse(self, position: int, kind: object, wanted: str) -> UserError:
        return UserError(
            f"{self._source.name}, {described(self._all_names, position)}: {kind} is not {wanted}"
        )


class NumpyTable(TypedTable):
    """A matrix's columns or a record's fields. With no column chosen, every element of the array."""

    def __init__(self, source: Source, columns: Sequence[Column]) -> None:
        self._source = source
        array = self._map()
        self._fields = array.dtype.names
        self._is_matrix = array.ndim == 2 and not self._fields and all(each.selector for each in columns)
        if array.ndim > 2 and not self._fields and any(column.selector for column in columns):
            raise UserError(
                f"{source.name} has {array.ndim} axes, so no columns; leave out {columns[0].flag}"
            )
        names = list(self._fields or [""] * (array.shape[1] if self._is_matrix else 1))
        super().__init__(source, names, columns)
        self._rows = len(array) if self._is_matrix else array.size
        self._row_bytes = array.nbytes // max(self._rows, 1)
        for position in self._chosen:
            kind = array.dtype[position] if self._fields else array.dtype
            if kind.kind not in "biufUS" or (kind.kind == "f" and kind.itemsize > 8):
                raise self._refuse(position, kind, "a type that samebits reads")
        self.types = [cells.type for cells in self._read(0, 0)]

    def pieces(self) -> Iterator[Callable[[], Piece]]:
        step = max(1, min(BATCH_ROWS, _MAPPED_BYTES // max(self._row_bytes, 1)))
        batches = (self._read(start, start + step) for start in range(0, self._rows, step))
        return self._pieces(batches, self._rows)

    def _map(self) -> Vector:
        try:
            array: Vector = np.lib.format.open_memmap(self._source.path, mode="r")
        except Exception as error:  # A damaged header fails in many ways, since NumPy evaluates it.
            raise UserError(f"{self._source.name}: not a whole .npy array of numbers ({error})") from error
        return array

    def _read(self, start: int, stop: int) -> list[pa.Array]:
        # A mapping for each batch: one for the whole file would keep every page that it touched.
        array = self._map()
        if self._is_matrix:
            return [_to_arrow(array[start:stop, position]) for position in self._chosen]
        rows = array.ravel(order="K")[start:stop]
        return [_to_arrow(rows[self._fields[at]] if self._fields else rows) for at in self._chosen]


def _to_arrow(values: Vector) -> pa.Array:
    if values.dtype.kind == "U":
        return from_texts(values.tolist())
    if values.dtype.kind == "S":
        return from_texts([text.decode("latin-1") for text in values.tolist()])
    return from_numpy(np.array(values, values.dtype.newbyteorder("=")))
