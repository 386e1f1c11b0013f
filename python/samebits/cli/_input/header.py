"""Reads the top of a text file: its delimiter, its column names, and the mistakes made there."""

import re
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
_SAMPLE_ROWS = 100
_ROWS_COMPARED = 20
_MOST_ROWS_OF_WORDS = 5
_EXCEL_DELIMITER_LINE = re.compile(rb'"?sep=([ -~\t])"?[\r\n]', re.IGNORECASE)
_DATE_OR_TIME = re.compile(r"\d+([-/:]\d+)+([T ][-+:.\d]+Z?)?")
_USUAL_MARKERS = ("", "-", "na", "n/a", "#n/a", "null", r"\n")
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
    warning: str | None


def read_header(
    stream: TextStream, dialect: Dialect, columns: Sequence[Column]
) -> tuple[Header, Iterator[Chunk]]:
    """The header, and the chunks that follow it."""
    declared = _EXCEL_DELIMITER_LINE.match(stream.peek(8))
    stream.skip_lines(max(dialect.skip or 0, 1 if declared else 0))
    top = _Top(stream, dialect)
    delimiter = dialect.delimiter or (declared[1].decode() if declared else top.delimiter(columns))
    syntax = Syntax(delimiter, dialect.quotes)

    chunks = stream.chunks(syntax)
    for chunk in chunks:
        records = syntax.records(single_spaced(chunk, syntax).text())
        for first, after, cells in records:
            if syntax.is_blank(cells):
                continue
            header = _checked_header(top, syntax, chunk.first_line + first, cells, columns)
            return header, chain([chunk.without_lines(first if dialect.header is False else after)], chunks)
    after_skipping = f" after --skip {dialect.skip}" if dialect.skip else ""
    raise UserError(f"{stream.name} is empty{after_skipping}")


class _Top:
    """The first rows, split in any way that is worth a try."""

    def __init__(self, stream: TextStream, dialect: Dialect) -> None:
        self.name = stream.name
        self.dialect = dialect
        self._line = stream.line
        sample = stream.peek(_SAMPLE_BYTES)
        self._is_cut = len(sample) == _SAMPLE_BYTES
        self._text = Chunk(sample, stream.line).text()

    def rows(self, delimiter: str) -> list[tuple[int, list[str]]]:
        """The line and the cells of each row that is not blank."""
        syntax = Syntax(delimiter, self.dialect.quotes)
        records = syntax.records(self._text)
        filled = ((self._line + first, cells) for first, _, cells in records if not syntax.is_blank(cells))
        rows = list(islice(filled, _SAMPLE_ROWS))
        return rows[:-1] if self._is_cut and len(rows) > 1 else rows

    def delimiter(self, columns: Sequence[Column]) -> str:
        widths = {mark: [len(cells) for _, cells in self.rows(mark)] or [1] for mark in _DELIMITERS}
        # A comma that is the decimal mark separates cells only if it also separates names.
        if "," in (self.dialect.decimal, self.dialect.thousands) and (
            widths[","][0] == 1 or self.dialect.header is False
        ):
            del widths[","]
        even = [mark for mark, found in widths.items() if min(found) == max(found) > 1]
        even = [mark for mark in even if self._yields(mark, columns)] or even
        if len(even) > 1:
            first, second = (mark.replace("\t", "tab") for mark in even[:2])
            raise UserError(
                f'{self.name}: cells could be separated by "{first}" or by "{second}"; '
                f'say which, as in --delimiter "{second}"'
            )
        if even:
            return even[0]
        if any(found[0] > 1 for found in widths.values()):
            return max(widths, key=lambda mark: (widths[mark][0] > 1, widths[mark].count(widths[mark][0])))
        # One column, unless the first line is a title: then the rows will not fit it, which is reported.
        common = (mark for mark, found in widths.items() if 2 * found.count(1) <= len(found))
        return next(common, next(iter(widths)))

    def _yields(self, delimiter: str, columns: Sequence[Column]) -> bool:
        """Whether the delimiter cuts the first row into several names, with those that the user gave."""
        names = self.rows(delimiter)[0][1]
        wanted = {folded(each.selector) for each in columns if each.selector and not number_in(each.selector)}
        return _filled_width(names) > 1 and wanted <= set(map(folded, names))

    def line_naming(self, selector: str | None) -> int | None:
        wanted = folded(selector or "")
        marks = self.dialect.delimiter or _DELIMITERS
        rows = (row for mark in marks for row in self.rows(mark)[1:])
        return next((line for line, cells in rows if wanted and wanted in map(folded, cells)), None)

    def line_of_table(self, delimiter: str) -> int | None:
        """The first line that is as wide as the last rows are, if the first line is a narrower one."""
        rows = [(line, _filled_width(cells), len(cells)) for line, cells in self.rows(delimiter)]
        widest = max((filled for _, filled, _ in rows), default=0)
        if not rows or widest < 2 or (rows[0][1] > 1 and rows[0][2] >= rows[-1][2]):
            return None
        return next((line for line, filled, width in rows[1:] if filled > 1 and width == rows[-1][2]), None)

    def line_of_words(self, delimiter: str) -> int | None:
        """The last of a few rows that would be read as data, but have no number and head a column of them."""
        rows = self.rows(delimiter)[int(self.dialect.header is not False) :]
        absent = {"", "nan", "inf", "-inf", *map(folded, self.dialect.missing)}
        kinds = [
            {
                at: looks_like_number(cell.strip(' "'))
                for at, cell in enumerate(cells)
                if folded(cell) not in absent
            }
            for _, cells in rows[:_ROWS_COMPARED]
        ]
        start = next((row for row, is_number in enumerate(kinds) if any(is_number.values())), 0)
        if 0 < start <= _MOST_ROWS_OF_WORDS:
            for position in kinds[start - 1]:
                below = [is_number[position] for is_number in kinds[start:] if position in is_number]
                if len(below) > 1 and all(below):
                    return rows[start - 1][0]
            # A lone word above rows of many numbers is a title, wherever it stands.
            if start == 1 == len(kinds[0]) and self.dialect.header is False and sum(kinds[1].values()) > 1:
                return rows[0][0]
        return None

    def end_of_preface(self, delimiter: str) -> int | None:
        """The last of many lines of prose above a single column of numbers."""
        rows = self.rows(delimiter)
        prose = [row for row, (_, cells) in enumerate(rows) if not looks_like_number(delimiter.join(cells))]
        is_preface = len(prose) > _MOST_ROWS_OF_WORDS and prose[-1] == len(prose) - 1 < len(rows) - 1
        return rows[prose[-1]][0] if is_preface and len(rows[-1][1]) == 1 else None


def _filled_width(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell.strip()), default=0)


def _checked_header(
    top: _Top, syntax: Syntax, line: int, cells: list[str], columns: Sequence[Column]
) -> Header:
    dialect, place = top.dialect, f"{top.name}, line {line}"
    if _UNDECODED.search("".join(cells)):
        raise UserError(f"{place} is not {dialect.encoding} text; {ENCODING_ADVICE}")
    names = ["" if dialect.header is False else cell.strip() for cell in cells]
    table_line = top.line_of_table(syntax.delimiter)
    advice = f"if the table starts on line {table_line}, add --skip {table_line - 1}" if table_line else ""
    if preface := top.end_of_preface(syntax.delimiter):
        advice = f"if the numbers start below line {preface}, add --skip {preface} --no-header"

    chosen = []
    for column in columns:
        try:
            chosen.append(find_column(place, column, names))
        except NoSuchColumnError as error:
            raise UserError(f"{error}{_advice_on_absence(top, column, names, advice)}") from None
    by_position = any(
        folded(column.selector or "") != folded(names[position])
        for column, position in zip(columns, chosen, strict=True)
    )
    is_padded_title = len(names) > 1 and _filled_width(names) == 1 and table_line
    if is_padded_title and by_position and dialect.skip is None and dialect.header is None:
        raise UserError(
            f"{place}: {quoted(names[0])} looks like a title; {advice}, or else --header, "
            "or add --no-header if it is data"
        )
    for column, position in zip(columns, chosen, strict=True):
        value = _value_in_header(top, syntax, column, names, position) if dialect.header is None else None
        if value is not None:
            raise UserError(
                f"{place}: {quoted(value)} could be a value or a column's name; "
                "add --no-header if this line holds data, or --header if it holds names"
            )
    warning = None
    if dialect.skip is None and (words := top.line_of_words(syntax.delimiter) or preface):
        warning = (
            f"{top.name}, line {words} has words where the rows below have numbers; if it holds a title, "
            f"names or units, add --skip {words} --no-header and give columns by number, or else --skip 0"
        )
    return Header(syntax, names, line, chosen, advice, warning)


def _advice_on_absence(top: _Top, column: Column, names: list[str], advice: str) -> str:
    if number_in(column.selector) is None and (line := top.line_naming(column.selector)):
        return f"; if line {line} is the header, add --skip {line - 1}"
    if advice:
        return f"; {advice}"
    if len(names) == 1:
        return "; if these are several columns, add --delimiter with their separator, or --delimiter space"
    return ""


def _value_in_header(
    top: _Top, syntax: Syntax, column: Column, names: list[str], position: int
) -> str | None:
    """A name that may be data. Taking a row of data for the header would lose that row without a word."""
    number = number_in(column.selector)
    if column.selector is not None and not (number is not None and 1 <= number <= len(names)):
        return None
    name, markers = names[position], [text.strip() for text in top.dialect.missing]
    if column.read_as != "key":
        return name if looks_like_number(name) or name in markers or name.lower() in _USUAL_MARKERS else None
    below = (cells[position].strip() for _, cells in top.rows(syntax.delimiter)[1:] if position < len(cells))
    if _DATE_OR_TIME.fullmatch(name) or (name and name in below):
        return name
    return next((name for name in names if looks_like_number(name) or (name and name in markers)), None)
