"""Cuts delimited text into chunks of whole records, so that threads can parse them apart.

Quotes are checked here, because pyarrow lets an unclosed one swallow the rows after it.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

import numpy as np

from samebits.cli._arrow import Vector
from samebits.cli._errors import UserError

CHUNK_BYTES = 2 << 20
LONGEST_RECORD = 32 << 20
# The last chunk holds at least this much of the text's end, where a footer may be.
TAIL_BYTES = 1 << 16
ENCODING_ADVICE = "name the file's encoding, such as --encoding cp1252 or --encoding utf-16"

_LINE_END = re.compile(rb"\r\n?|\n")
_QUOTE = ord('"')
_QUOTE_ADVICE = 'close it, write a quote inside a cell as "", or add --no-quotes'


@dataclass(frozen=True)
class Syntax:
    # A space stands for any run of spaces and tabs.
    delimiter: str
    quotes: bool

    @property
    def padding(self) -> str:
        """What an empty cell may hold. A spreadsheet that took a semicolon file for a comma file pads
        its rows with commas."""
        return " \t," if self.delimiter == ";" else " \t"

    def is_blank(self, cells: list[str]) -> bool:
        return not "".join(cells).strip(self.padding)

    def is_comment(self, cells: list[str]) -> bool:
        """For a row that is narrower than the table. Text that was copied from Markdown has fences."""
        return len(cells) == 1 and cells[0].startswith(("#", "```"))

    def records(self, text: str) -> Iterator[tuple[int, int, list[str]]]:
        """Each record's first line, the line after its last (both from 0), and its cells. Slow."""
        csv.field_size_limit(2 * LONGEST_RECORD)
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
        )
        first = 0
        for cells in reader:
            yield first, reader.line_num, cells
            first = reader.line_num


@dataclass(frozen=True)
class Chunk:
    data: bytes | memoryview
    first_line: int
    is_last: bool = False

    def text(self) -> str:
        return str(self.data, "utf-8", "surrogateescape")

    def without_lines(self, count: int) -> "Chunk":
        if count == 0:
            return self
        end = next(islice(_LINE_END.finditer(self.data), count - 1, None), None)
        return Chunk(self.data[end.end() :] if end else b"", self.first_line + count, self.is_last)


def count_lines(data: bytes, end: int) -> int:
    """How many lines end in data[:end]."""
    view = np.frombuffer(data, np.uint8, end)
    feeds = view == ord("\n")
    lines = np.count_nonzero(feeds)
    if data.find(b"\r", 0, end) >= 0:
        returns = view == ord("\r")
        lines += np.count_nonzero(returns) - np.count_nonzero(returns[:-1] & feeds[1:])
    return int(lines)


class TextStream:
    """A file's text as UTF-8, with the number of the line that comes next."""

    def __init__(self, name: str, stream: BinaryIO, encoding: str) -> None:
        self.name = name
        self.line = 1
        self._stream = stream
        self._encoding = encoding
        is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        self._decoded = None if is_utf8 else io.TextIOWrapper(stream, encoding, newline="")
        self._ended = False
        self._pending = b""
        self._read_more()

    def peek(self, size: int) -> bytes:
        while len(self._pending) < size and not self._ended:
            self._read_more()
        return self._pending[:size]

    def skip_lines(self, count: int) -> None:
        while count and not (self._ended and not self._pending):
            end = len(self._pending) if self._ended else _after_last_line(self._pending, len(self._pending))
            lines = max(count_lines(self._pending, end), int(self._ended))
            skipped = min(count, lines)
            rest = Chunk(self._pending, 0).without_lines(skipped).data
            self._pending, self.line, count = bytes(rest), self.line + skipped, count - skipped
            if count and not self._ended:
                self._read_more()

    def chunks(self, syntax: Syntax) -> Iterator[Chunk]:
        """The rest of the text, less any empty lines at its end."""
        while self._pending or not self._ended:
            if self._ended:
                self._pending = self._pending.rstrip(b"\r\n") + b"\n"
            data = self._pending
            end = len(data) if self._ended else _after_last_line(data, max(len(data) - TAIL_BYTES, 0))
            padded = False
            if syntax.quotes and data.find(b'"', 0, end) >= 0:
                end, padded = self._outside_quotes(end, syntax)
            if not self._ended:
                end = _before_empty_lines(data, end)
            if end and data != b"\n":
                unpadded = _quoted_cell(syntax).sub(rb"\1", data[:end]) if padded else memoryview(data)[:end]
                yield Chunk(unpadded, self.line, is_last=self._ended and end == len(data))
            self.line += count_lines(data, end)
            self._pending = data[end:]
            if not self._ended:
                self._read_more()

    def _read_more(self) -> None:
        if len(self._pending) > LONGEST_RECORD:
            raise UserError(
                f"{self.name}, line {self.line}: the row is longer than {LONGEST_RECORD >> 20} MiB; "
                f"if a quote is open, {_QUOTE_ADVICE}"
            )
        # Doubling keeps the work on one long record linear.
        size = max(CHUNK_BYTES, len(self._pending))
        try:
            data = self._decoded.read(size).encode() if self._decoded else self._stream.read(size)
        except UnicodeError as error:
            raise UserError(f"{self.name} is not {self._encoding} text; {ENCODING_ADVICE}") from error
        self._pending += data
        # Joining or sorting files moves a byte-order mark to any row. One byte is much quicker to look for.
        if codecs.BOM_UTF8[-1:] in data:
            self._pending = self._pending.replace(codecs.BOM_UTF8, b"")
        self._ended = not data

    def _outside_quotes(self, end: int, syntax: Syntax) -> tuple[int, bool]:
        """Moves `end` back to the end of a record, and says whether spaces surround any quoted cell."""
        data = self._pending
        view = np.frombuffer(data, np.uint8, end)
        quotes = np.flatnonzero(view == _QUOTE)
        opening, closing = quotes[::2], quotes[1::2]
        borders = np.zeros(256, np.bool_)
        borders[list(b'\r\n"' + syntax.delimiter.encode())] = True
        # Position -1 holds a line's end, which suits a quote at position 0.
        regular = borders[view[opening - 1]].all() and borders[view[closing + 1]].all()
        fault = None
        if not regular or (self._ended and len(quotes) % 2):
            opening, closing, fault = self._quoted_cells(end, syntax)
        while (opened := np.searchsorted(opening, end)) > np.searchsorted(closing, end):
            end = _after_last_line(data, int(opening[opened - 1]) + 1)
        # The rows before a faulty quote go first: a mistake in them, such as a wrong header, may explain it.
        if fault and not data[:end].strip(b"\r\n"):
            line = self.line + count_lines(data, int(opening[-1]))
            before = Chunk(data[end : opening[-1]], line).text()
            column = max((len(cells) for _, _, cells in syntax.records(before)), default=1)
            raise UserError(f"{self.name}, line {line}, column {column}: this quote {fault}; {_QUOTE_ADVICE}")
        return end, not regular and syntax.delimiter != " "

    def _quoted_cells(self, end: int, syntax: Syntax) -> tuple[Vector, Vector, str | None]:
        """The slow way to find opening and closing quotes, for text with others too, as in 5" nails.
        It stops at a faulty cell, and says what is wrong with it."""
        data = self._pending
        opening, closing, fault = [], [], None
        for cell in _quoted_cell(syntax).finditer(data, 0, end):
            opening.append(cell.start(1))
            if cell[2] and data[cell.end()] in b"\r\n" + _delimiters(syntax):
                closing.append(cell.end(1) - 1)
            elif cell[2] or self._ended:
                fault = "is not closed at the end of its cell" if cell[2] else "is never closed"
                break
        return np.array(opening, np.int64), np.array(closing, np.int64), fault


def _delimiters(syntax: Syntax) -> bytes:
    return b" \t" if syntax.delimiter == " " else syntax.delimiter.encode()


def _quoted_cell(syntax: Syntax) -> re.Pattern[bytes]:
    """Group 1 is the cell without the spaces around it, and group 2 its closing quote if it has one."""
    spaces = b"" if syntax.delimiter == " " else b" *"
    at_start = rb"(?<![^\r\n" + re.escape(_delimiters(syntax)) + rb"])"
    return re.compile(at_start + spaces + rb'("[^"]*(?:""[^"]*)*("?))' + spaces)


def _after_last_line(data: bytes, end: int) -> int:
    """Where the last line that is surely whole in data[:end] ends. A final CR may be half of a CRLF."""
    feed = data.rfind(b"\n", 0, end) + 1
    return max(feed, data.rfind(b"\r", feed, max(end - 1, 0)) + 1)


def _before_empty_lines(data: bytes, end: int) -> int:
    """Moves `end` back over empty lines, since only what follows shows whether they end the file."""
    while end and data[end - 1] in b"\r\n":
        end -= 1
    line_end = _LINE_END.match(data, end) if end else None
    return line_end.end() if line_end else 0


def single_spaced(chunk: Chunk, syntax: Syntax) -> Chunk:
    """Leaves one space between the cells of aligned columns, and none at the ends of lines."""
    if syntax.delimiter != " " or not chunk.data:
        return chunk
    view = np.frombuffer(chunk.data, np.uint8)
    blank = (view == ord(" ")) | (view == ord("\t"))
    if syntax.quotes and _QUOTE in view:
        for cell in _quoted_cell(syntax).finditer(chunk.data):
            blank[cell.start() : cell.end()] = False
    view = np.where(blank, np.uint8(ord(" ")), view)
    # A chunk ends with a line's end, so rolling puts one before its first byte.
    keep = ~(blank & np.roll(blank | (view == ord("\n")) | (view == ord("\r")), 1))
    view, blank = view[keep], blank[keep]
    keep = ~(blank & np.roll((view == ord("\n")) | (view == ord("\r")), -1))
    return Chunk(view[keep].tobytes(), chunk.first_line, chunk.is_last)
