"""What a command wants from its files, how they are written, and what it gets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import Mask, Vector
from samebits.cli._decimals import Values, ValueType
from samebits.cli._key_types import KeyType


@dataclass(frozen=True)
class Dialect:
    delimiter: str | None = None
    quotes: bool = True
    encoding: str = "utf-8"
    # None means that the user did not say, so a first line that does not look like a header is refused.
    skip: int | None = None
    header: bool | None = None
    # Likewise, None refuses a last row that looks like one of totals.
    skip_footer: int | None = None
    decimal: str = "."
    thousands: str | None = None
    # Unless the user named one of those two marks, a column of values like 1.250 may be refused.
    names_marks: bool = False
    missing: tuple[str, ...] = ()
    skip_nan: bool = False


@dataclass(frozen=True)
class Column:
    # A name or a number from 1. None asks for a file's only column.
    selector: str | None
    flag: str = "--column"
    # "key", "index" (a bin's number), "coordinate" (a float64 to put in a bin), "value" (to be added in
    # `value_type`) or "scaled" (to be added as an integer, after `places` decimal shifts).
    read_as: str = "value"
    places: int = 0
    # Known once the files have been opened.
    value_type: ValueType = ValueType()  # noqa: RUF009 (it is frozen)
    # For a coordinate: the edges across which rounding must not move it.
    edges: Vector | None = None

    @property
    def wants_integers(self) -> bool:
        return self.read_as in ("scaled", "index")


@dataclass(frozen=True)
class Keys:
    """Row i's key is texts[codes[i]]. A missing key is the empty text."""

    codes: Vector
    texts: pa.Array
    type: KeyType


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
class LastRow:
    """What the words in one of a text file's last rows say of it."""

    mentions_total: bool
    # The rows near it have one.
    lacks_label: bool


@dataclass(frozen=True)
class Piece:
    """Some rows of the chosen columns, as the file holds them."""

    cells: list[pa.Array]
    # Names a row's place for a message, given the row and which of the chosen columns.
    place: Callable[[int, int], str]
    # If the piece ends a text file: its last rows, from the end upwards.
    last_rows: Sequence[LastRow] = ()


class Table(Protocol):
    # Of the chosen columns.
    names: list[str]
    types: list[pa.DataType]
    warning: str | None

    def key_type(self, column: int) -> KeyType: ...

    def pieces(self) -> Iterator[Callable[[], Piece]]:
        """Reads on. What is left to do for each piece may run on any thread."""
