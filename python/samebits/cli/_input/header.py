"""Reads the top of a text file: its delimiter, where its table starts, and its column names."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from samebits.cli._errors import UserError, quoted
from samebits.cli._input.chunks import ENCODING_ADVICE, Chunk, Syntax, TextStream, single_spaced
from samebits.cli._input.columns import NoSuchColumnError, find_column, folded, number_in
from samebits.cli._input.request import Column, Dialect
from samebits.cli._input.spelling import looks_like_number

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES = 1 << 16
_SAMPLE_ROWS = 200
_ROWS_COMPARED = 20
_EXCEL_DELIMITER_LINE = re.compile(rb'"?sep=([ -~\t])"?[\r\n]', re.IGNORECASE)
_DATE_OR_TIME = re.compile(r"\d+([-/:]\d+)+([T ][-+:.\d]+Z?)?")
_USUAL_MARKERS = ("", "-", "na", "n/a", "#n/a", "null", "none", r"\n")
_DELIMITER_ADVICE = "if these are several columns, add --delimiter with their separator, or --delimiter space"
_UNDECODED = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Header:
    syntax: Syntax
    # Empty texts if the file has no header.
    names: list[str]
    line: int
    chosen: list[int]
    # For when the rows do not fit the first line.
    advice: str


def read_header(
    stream: TextStream, dialect: Dialect, columns: Sequence[Column]
) -> tuple[Header, Iterator[Chunk]]:
    """The header, and the chunks that follow it."""
    declared = _EXCEL_DELIMITER_LINE.match(stream.peek(8))
    stream.skip_lines(max(dialect.skip or 0, 1 if declared else 0))
    delimiters = dialect.delimiter or (declared[1].decode() if declared else _DELIMITERS)
    top = _best_reading([_Top(stream, Syntax(each, dialect.quotes), dialect, columns) for each in delimiters])
    if top.start:
        stream.skip_lines(top.lines[top.start] - stream.line)
    first = _first_row(stream.chunks(top.syntax), top.syntax, keep=dialect.header is False)
    if first is None:
        raise UserError(f"{stream.name} is empty" + (f" after --skip {dialect.skip}" if dialect.skip else ""))
    line, cells, chunks = first
    header = top.checked_header(line, cells)
    if top.has_units(header) and (units := _first_row(chunks, top.syntax, keep=False)):
        chunks = units[2]
    return header, chunks


def _first_row(
    chunks: Iterator[Chunk], syntax: Syntax, *, keep: bool
) -> tuple[int, list[str], Iterator[Chunk]] | None:
    """Its line, its cells, and the chunks from it on or else after it."""
    for chunk in chunks:
        for first, after, cells in syntax.records(single_spaced(chunk, syntax).text()):
            if not syntax.is_blank(cells):
                return (
                    chunk.first_line + first,
                    cells,
                    chain([chunk.without_lines(first if keep else after)], chunks),
                )
    return None


class _Top:
    """The first rows that are not blank, as one delimiter splits them."""

    def __init__(
        self, stream: TextStream, syntax: Syntax, dialect: Dialect, columns: Sequence[Column]
    ) -> None:
        self.name, self.syntax, self.dialect, self.columns = stream.name, syntax, dialect, columns
        sample = stream.peek(_SAMPLE_BYTES)
        records = syntax.records(single_spaced(Chunk(sample + b"\n", 0), syntax).text())
        rows = list(islice((each for each in records if not syntax.is_blank(each[2])), _SAMPLE_ROWS))
        if len(sample) == _SAMPLE_BYTES and len(rows) > 1:
            del rows[-1]
        self.lines = [stream.line + first for first, _, _ in rows]
        self.rows = [[cell.strip(' \t"\u00a0') for cell in cells] for _, _, cells in rows]
        self.advice = ""
        names = {
            folded(each.selector) for each in columns if each.selector and number_in(each.selector) is None
        }
        naming = [at for at, row in enumerate(self.rows) if names and names <= set(map(folded, row))]
        self.has_names = bool(naming)
        # The number of the row that starts the table.
        self.start = 0
        if dialect.skip is None and self.rows:
            self.start = self._named_start(naming) if naming else self._unnamed_start()

    @property
    def widths(self) -> list[int]:
        return [len(row) for row in self.rows[self.start :] if not self.syntax.is_comment(row)] or [1]

    def _named_start(self, naming: list[int]) -> int:
        """The header's row, given the rows that hold the chosen names. It is 0 if data may stand above."""
        start = naming[0]
        for later in naming[1:]:
            # A title or a comment may hold the names too.
            is_title = _filled(self.rows[start]) == 1 < _filled(self.rows[later]) or self._is_comment(start)
            if is_title and "number" not in _shape(self.rows[later]):
                start = later
        # Sorting a file moves its header among the data. A preface may look like data too, but an empty line
        # sets it apart.
        stands_apart = self.lines[start] > self.lines[start - 1] + 1
        if not stands_apart and any(self._resembles_table(at, start) for at in range(start)):
            line = self.lines[start]
            self.advice = f"if line {line} is the header and no line above it is data, add --skip {line - 1}"
            return 0
        return start

    def _resembles_table(self, at: int, start: int) -> bool:
        """Whether a row above the header is shaped like the table, or has a number where the table does."""
        own, header = _shape(self.rows[at]), _shape(self.rows[start])
        if len(own) != len(header) or self._is_comment(at) or (len(own) > 1 and _is_lone_word(own)):
            return False
        below = {_shape(row) for row in self.rows[start + 1 :][:_ROWS_COMPARED]}
        has_amount = any(("number", "number") in zip(own, shape, strict=False) for shape in below)
        return has_amount or own in below or header in below

    def _unnamed_start(self) -> int:
        """The first row that is neither a comment nor a title."""
        prose = [at for at, row in enumerate(self.rows) if "word" in _shape(row)]
        if len(prose) > 5 and prose[-1] == len(prose) - 1 < len(self.rows) - 1:
            line = self.lines[prose[-1]]
            self.advice = f"if the numbers start below line {line}, add --skip {line} --no-header"
        last = len(self.rows) - 1
        return next((at for at in range(last) if not (self._is_comment(at) or self._is_title(at))), last)

    def _is_title(self, at: int) -> bool:
        """A title is one cell of text, which is narrower than the table, stands apart, or is above names."""
        own, below, *rest = map(_shape, self.rows[at:][:_ROWS_COMPARED])
        widths = Counter(len(row) for row in self.rows[::-1] if not self.syntax.is_comment(row))
        width = max(widths, key=widths.__getitem__, default=1)
        stands_apart = self.lines[at + 1] > self.lines[at] + 1
        is_above_names = "number" not in below and any("number" in shape for shape in rest)
        return width > 1 and _is_lone_word(own) and (len(own) < width or stands_apart or is_above_names)

    def _is_comment(self, at: int) -> bool:
        row = self.rows[at]
        return row[0].startswith("# ") or (row[0].startswith("#") and len(row) != len(self.rows[-1]))

    def checked_header(self, line: int, cells: list[str]) -> Header:
        place = f"{self.name}, line {line}"
        if _UNDECODED.search("".join(cells)):
            raise UserError(f"{place} is not {self.dialect.encoding} text; {ENCODING_ADVICE}")
        if self._may_be_aligned():
            raise UserError(
                f"{place}: spaces could separate columns or thousands; "
                'add --delimiter space, or --thousands " "'
            )
        names = ["" if self.dialect.header is False else cell.strip() for cell in cells]
        try:
            chosen = [find_column(place, column, names) for column in self.columns]
        except NoSuchColumnError as error:
            advice = self.advice or (_DELIMITER_ADVICE if len(names) == 1 else "")
            raise UserError(f"{error}; {advice}" if advice else str(error)) from None
        for column, position in zip(self.columns, chosen, strict=True):
            value = self._value_among(names, column, position) if self.dialect.header is None else None
            if value is not None:
                raise UserError(
                    f"{place}: {quoted(value)} could be a value or a column's name; "
                    "add --no-header if this line holds data, or --header if it holds names"
                )
        return Header(self.syntax, names, line, chosen, self.advice)

    def _may_be_aligned(self) -> bool:
        """Whether a file of one column, such as "a b" above "1 200", is as good a table of several."""
        rows = self.rows[self.start :]
        if self.dialect.delimiter or self.dialect.thousands or max(self.widths) > 1 or len(rows) < 2:
            return False
        words = {row[0].count(" ") + 1 for row in rows}
        return len(words) == 1 and all(
            re.fullmatch(r"-?\d{1,3}( \d{3})+([.,]\d*)?", row[0]) for row in rows[1:]
        )

    def _value_among(self, names: list[str], column: Column, position: int) -> str | None:
        """A name that may be data. Taking a row of data for the header would lose that row without a word."""
        number = number_in(column.selector)
        if column.selector is not None and not (number is not None and 1 <= number <= len(names)):
            return None
        name, markers = names[position], [text.strip() for text in self.dialect.missing]
        if column.read_as != "key":
            return (
                name if looks_like_number(name) or name in markers or name.lower() in _USUAL_MARKERS else None
            )
        below = [row for row in self.rows[self.start + 1 :] if position < len(row)]
        lacks_names = _filled(names) == 1 and any(_filled(row) > 1 for row in below)
        if (
            _DATE_OR_TIME.fullmatch(name)
            or lacks_names
            or (name and name in (row[position] for row in below))
        ):
            return name
        return next((name for name in names if looks_like_number(name) or (name and name in markers)), None)

    def has_units(self, header: Header) -> bool:
        """Whether the first row below the header holds only units. Other words above numbers are refused."""
        first = self.start + (self.dialect.header is not False)
        rows = [row for row in self.rows[first:][:_ROWS_COMPARED] if len(row) == len(header.names)]
        if self.dialect.skip is not None or len(rows) < 3 or rows[0] is not self.rows[first]:
            return False
        # No unit starts with a digit, or has one after a space.
        if any(looks_like_number(cell) or re.search(r"(^|\s)\W*\d|^#", cell) for cell in rows[0]):
            return False
        markers = {"", *(text.strip() for text in self.dialect.missing)}
        units = {at: cell for at, cell in enumerate(rows[0]) if cell not in markers}
        below = [[cell for cell in column if cell not in markers] for column in zip(*rows[1:], strict=True)]
        numeric = [
            at for at, cells in enumerate(below) if len(cells) > 1 and all(map(looks_like_number, cells))
        ]
        words = [units[at] for at in numeric if units.get(at, "").lower() not in _USUAL_MARKERS]
        # Every column of numbers has a unit, and no other column has. A dash is that of a pure number.
        fits = list(units) == numeric and (words or 0 < len(numeric) < len(below))
        is_missing = any(unit != "-" and unit.lower() in _USUAL_MARKERS for unit in units.values())
        if fits and not is_missing and len(below) > 1 and self.dialect.header is not False:
            return True
        if words and any(map(str.isalpha, words[0])):
            line = self.lines[first]
            raise UserError(
                f"{self.name}, line {line}: {quoted(words[0])} is not a number, as the cells below it are; "
                f"if this line holds names or units, add --skip {line} --no-header and give columns by "
                f"number, or else add --missing {shlex.quote(words[0])}"
            )
        return False

    def has_commas_only_in_numbers(self) -> bool:
        """They are then marks, if something else separates the cells or if some row has none."""
        rows = self.rows[self.start :]
        cells = [cell for row in rows for cell in row if "," in cell]
        if not cells or min(self.widths) < max(self.widths) or not all(map(looks_like_number, cells)):
            return False
        is_named = "," in (self.dialect.decimal, self.dialect.thousands)
        return self.widths[0] > 1 or is_named or any("," not in row[0] for row in rows)


def _best_reading(tops: list[_Top]) -> _Top:
    """The delimiter that finds the chosen names, and splits the most rows into the same number of cells."""
    tops = [top for top in tops if top.has_names] or tops
    others = [top for top in tops if top.syntax.delimiter != ","]
    if any(top.has_commas_only_in_numbers() for top in others):
        tops = others
    even = [top for top in tops if min(top.widths) == max(top.widths) > 1]
    even = [top for top in even if _filled(top.rows[top.start]) > 1] or even
    if len(even) > 1:
        first, second = (top.syntax.delimiter.replace("\t", "tab") for top in even[:2])
        raise UserError(
            f'{tops[0].name}: cells could be separated by "{first}" or by "{second}"; '
            f'say which, as in --delimiter "{second}"'
        )
    return max(even or tops, key=lambda top: (top.widths[0] > 1) * top.widths.count(top.widths[0]))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_lone_word(shape: tuple[str, ...]) -> bool:
    return list(filter(None, shape)) == ["word"]


def _shape(cells: list[str]) -> tuple[str, ...]:
    return tuple(cell and ("number" if looks_like_number(cell) else "word") for cell in cells)
