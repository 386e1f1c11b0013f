"""What a command wants from its files, how they are written, and what it gets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import Mask, Vector, from_numpy
from samebits.cli._errors import UserError
from samebits.cli._key_types import KeyType
from samebits.cli._values import Values

if TYPE_CHECKING:
    from samebits.cli._input.totals import TotalRows


@dataclass(frozen=True)
class Dialect:
    delimiter: str | None = None
    quotes: bool = True
    encoding: str = "utf-8"
    # None leaves each of these to be worked out from the file.
    skip: int | None = None
    header: bool | None = None
    skip_footer: int | None = None
    decimal: str | None = None
    thousands: str | None = None
    missing: tuple[str, ...] = ()
    skip_nan: bool = False


@dataclass(frozen=True)
class Column:
    # A name or a number from 1. None asks for a file's only column.
    selector: str | None
    flag: str = "--column"
    # "key", "index" (a bin's number), "coordinate" (a float64 to put in a bin) or "value" (to be added).
    read_as: str = "value"
    # If set, each number is read as a decimal with up to this many places.
    places: int | None = None
    # For a coordinate: the edges across which rounding must not move it.
    edges: Vector | tuple[()] = ()


@dataclass(frozen=True)
class Keys:
    """Row i's key is texts[codes[i]]. A missing key is the empty text."""

    codes: Vector
    texts: pa.Array
    type: KeyType

    def only(self, rows: Mask) -> "Keys":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Keys(codes, self.texts.take(from_numpy(used)), self.type)


@dataclass(frozen=True)
class Batch:
    rows: int
    keys: list[Keys]
    # Indices or coordinates.
    positions: list[Vector]
    # Those that are added, if the command has any.
    values: Values | None
    # The rows that have all their numbers, or None if every row has. The numbers are only of those rows.
    complete: Mask | None
    # What the values are multiplied by.
    weights: Values | None = None

    @property
    def count(self) -> int:
        return self.rows if self.complete is None else int(np.count_nonzero(self.complete))


class CellError(Exception):
    """A cell that cannot be read. Whoever knows the file turns `row` into a place in it."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


@dataclass(frozen=True)
class TextRows:
    """What a piece of a text file shows of totals among its rows."""

    count: int
    is_last: bool
    # The rows of the file's end that were cut off below it.
    cut_off: int
    # The rows in which a cell has a word such as Total, each with that cell.
    labels: list[tuple[int, str]]
    # The columns that were not chosen, if they were read.
    others: list[pa.Array]
    # These are slow. They give a row's file and line, and all its cells.
    place: Callable[[int], str]
    cells: Callable[[int], list[str]]


@dataclass(frozen=True)
class Piece:
    """Some rows of the chosen columns, as the file holds them."""

    cells: list[pa.Array]
    # Names a row's place for a message, given the row and which of the chosen columns.
    place: Callable[[int, int], str]
    text: TextRows | None = None

    @contextmanager
    def blamed(self, column: int) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise UserError(f"{self.place(error.row, column)}: {error}") from None


class Table(Protocol):
    # Of the chosen columns.
    names: list[str]
    delimiter: str | None
    totals: "TotalRows | None"

    def key_type(self, column: int) -> KeyType: ...

    def pieces(self) -> Iterator[Callable[[], Piece]]:
        """Reads on, and gives at least one. What is left to do for each piece may run on any thread."""
