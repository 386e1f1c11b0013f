"""CSV, TSV and aligned columns. pyarrow splits the cells, and every cell arrives as text."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from samebits.cli._arrow import from_numpy, from_texts, to_mask
from samebits.cli._errors import UserError, counted
from samebits.cli._input.chunks import ENCODING_ADVICE, Chunk, TextStream, single_spaced
from samebits.cli._input.columns import described, label
from samebits.cli._input.footer import TOTAL, without_footer
from samebits.cli._input.header import read_header
from samebits.cli._input.request import Column, Dialect, Piece, TextRows
from samebits.cli._input.sources import Source
from samebits.cli._input.spelling import looks_like_number
from samebits.cli._input.totals import TotalRows
from samebits.cli._key_types import KeyType

_KEY_TYPE = pa.dictionary(pa.int32(), pa.string())
_MOST_NOTES = 20
# Combining marks, and the letters of a Korean syllable.
_COMBINING = r"[\p{M}\x{1100}-\x{11FF}]"
_UNDECODED = re.compile("[\udc80-\udcff]")


class TextTable:
    def __init__(
        self, source: Source, dialect: Dialect, columns: Sequence[Column], cleanup: ExitStack
    ) -> None:
        self._name = source.name
        self._dialect = dialect
        stream = TextStream(source.name, source.open_text(cleanup), dialect.encoding)
        self._header, self._chunks = read_header(stream, dialect, columns)
        self._syntax = self._header.syntax
        self._is_key = [column.read_as == "key" for column in columns]
        self._width = len(self._header.names)
        # With one column, an empty line is an empty cell: a missing number, but no group.
        self._keeps_blank_rows = self._width == 1 and not any(self._is_key)
        filler = re.escape(f'{self._syntax.padding}{self._syntax.delimiter}"').encode()
        self._blank_line = re.compile(rb"(?<![^\r\n])[" + filler + rb"]+[\r\n]")
        self.names = [label(self._header.names, position) for position in self._header.chosen]
        self._first_name = from_texts(self.names).cast(pa.string())[0]
        self.delimiter = self._syntax.delimiter if self._width > 1 else None
        self.totals = None if dialect.skip_footer == 0 else TotalRows(self._header.names, dialect)

    def key_type(self, column: int) -> KeyType:
        return KeyType()

    def pieces(self) -> Iterator[Callable[[], Piece]]:
        return (partial(self._parse, chunk) for chunk in self._chunks)

    def _parse(self, chunk: Chunk) -> Piece:
        chunk, cut_off, chosen = single_spaced(chunk, self._syntax), 0, self._header.chosen
        if chunk.is_last and self.totals:
            chunk, cut_off = without_footer(
                self._name, chunk, self._syntax, self._header.names, self._dialect.skip_footer
            )
        has_labels = self.totals and self.totals.wants_labels and (chunk.is_last or _mentions_total(chunk))
        types = dict.fromkeys(range(self._width) if has_labels else (), pa.binary())
        types |= dict.fromkeys(chosen, _KEY_TYPE)
        types |= {at: pa.string() for at, is_key in zip(chosen, self._is_key, strict=True) if not is_key}
        try:
            cells = self._split(chunk, types)
            if self._may_repeat_header(cells[chosen[0]]):
                chunk = self._tidied(chunk)
                cells = self._split(chunk, types)
            elif self._may_have_blank_rows(chunk, cells[chosen[0]]):
                cells = self._without_blank_rows(chunk, types)
        except pa.ArrowInvalid:
            chunk = self._tidied(chunk)
            cells = self._split(chunk, types)
        columns = [
            _tidy_keys(cells[at]) if is_key else cells[at]
            for at, is_key in zip(chosen, self._is_key, strict=True)
        ]
        rows = cache(partial(self._rows, chunk))
        text = TextRows(
            len(columns[0]),
            chunk.is_last,
            cut_off,
            _labels(cells) if has_labels else [],
            [each for at, each in cells.items() if at not in chosen],
            lambda row: f"{self._name}, line {rows()[row][0]}",
            lambda row: rows()[row][1],
        )
        return Piece(columns, partial(self._place, rows), text)

    def _split(self, chunk: Chunk, types: dict[int, pa.DataType]) -> dict[int, pa.Array]:
        if not chunk.data:
            return {position: pa.nulls(0, kind) for position, kind in types.items()}
        table = pyarrow.csv.read_csv(
            pa.py_buffer(chunk.data),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(self._width)],
                use_threads=False,
                block_size=len(chunk.data) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._syntax.delimiter,
                quote_char='"' if self._syntax.quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=not self._keeps_blank_rows,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=[str(position) for position in types],
                column_types={str(position): kind for position, kind in types.items()},
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return {position: _whole(table[str(position)]) for position in types}

    def _may_have_blank_rows(self, chunk: Chunk, cells: pa.Array) -> bool:
        if self._keeps_blank_rows or len(cells) == 0:
            return False
        # Padding sorts before the first character of numbers and words.
        texts = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
        may_be_empty = cells.null_count or pc.min(texts).as_py() < "-"
        return bool(may_be_empty and self._blank_line.search(chunk.data))

    def _without_blank_rows(self, chunk: Chunk, types: dict[int, pa.DataType]) -> dict[int, pa.Array]:
        cells = self._split(chunk, dict.fromkeys(range(self._width), pa.string()))
        lengths = (pc.binary_length(pc.ascii_trim(each, self._syntax.padding)) for each in cells.values())
        filled = reduce(pc.or_kleene, (length.cast(pa.bool_()) for length in lengths))
        keep = from_numpy(to_mask(filled))
        return {position: cells[position].filter(keep) for position in types}

    def _may_repeat_header(self, cells: pa.Array) -> bool:
        texts = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
        return self._dialect.header is None and pc.index(texts, self._first_name).as_py() >= 0

    def _tidied(self, chunk: Chunk) -> Chunk:
        """The slow way. It empties the lines that are no rows, and finds out why pyarrow has failed."""
        lines = bytes(chunk.data).splitlines(keepends=True)
        records = list(self._syntax.records(chunk.text()))
        widths = [len(cells) for _, _, cells in records if not self._syntax.is_blank(cells)]
        row = 0
        for first, after, cells in records:
            line = chunk.first_line + first
            if self._syntax.is_blank(cells):
                lines[first:after] = [b"\n"] * (after - first)
                continue
            if self._repeats_header(line, cells) or (self._width > 1 and self._syntax.is_comment(cells)):
                lines[first:after] = [b"\n"] * (after - first)
            elif len(cells) != self._width:
                ends_table = chunk.is_last and len(cells) < self._width and self._width not in widths[row:]
                raise self._ragged(line, cells, len(widths) - row if ends_table else 0)
            else:
                self._check_encoding(line, cells)
            row += 1
        return replace(chunk, data=b"".join(lines))

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        """As in files that were joined end to end. It is no row if it has a word where a number must be."""
        if self._dialect.header is not None or [cell.strip() for cell in cells] != self._header.names:
            return False
        numbers = [name for name, is_key in zip(self.names, self._is_key, strict=True) if not is_key]
        if self._width > 1 and not all(map(looks_like_number, numbers)):
            return True
        raise UserError(
            f"{self._name}, line {line} repeats line {self._header.line}; name files one by one instead of "
            "joining them, or add --header to count it as a row, or --no-header if both lines hold data"
        )

    def _check_encoding(self, line: int, cells: list[str]) -> None:
        for position in self._header.chosen:
            if _UNDECODED.search(cells[position]):
                raise UserError(
                    f"{self._name}, line {line}, {described(self._header.names, position)}: "
                    f"this is not {self._dialect.encoding} text; {ENCODING_ADVICE}"
                )

    def _ragged(self, line: int, cells: list[str], rows_to_end: int) -> UserError:
        advice = [self._header.advice] if self._header.advice else []
        if 0 < rows_to_end <= _MOST_NOTES:
            rows = rows_to_end + (self._dialect.skip_footer or 0)
            advice.append(f"the file may be cut short; if the table ends above, add --skip-footer {rows}")
        if len(cells) > self._width:
            fallback = "quote any cell that holds the delimiter"
        else:
            fallback = "complete or remove the row"
        fallback += ", name another delimiter with --delimiter, or --skip any lines above the table"
        return UserError(
            f"{self._name}, line {line}, column {min(len(cells), self._width) + 1}: the row has "
            f"{counted(len(cells), 'cell')}, but line {self._header.line} has {self._width}; "
            f"{'; '.join(advice) or fallback}"
        )

    def _rows(self, chunk: Chunk) -> list[tuple[int, list[str]]]:
        """The line and the cells of each of pyarrow's rows, which leave out blank ones."""
        return [
            (chunk.first_line + first, cells or [""])
            for first, _, cells in self._syntax.records(chunk.text())
            if self._keeps_blank_rows or not self._syntax.is_blank(cells)
        ]

    def _place(self, rows: Callable[[], list[tuple[int, list[str]]]], row: int, column: int) -> str:
        line, cells = rows()[row]
        position = self._header.chosen[column]
        line += len(re.findall(r"\r\n?|\n", ",".join(cells[:position])))
        return f"{self._name}, line {line}, {described(self._header.names, position)}"


def _mentions_total(chunk: Chunk) -> bool:
    """Several times quicker than a search by Python, and it lets other threads run."""
    lower = np.frombuffer(chunk.data, np.uint8) | 0x20
    starts = np.flatnonzero((lower[:-4] == ord("t")) & (lower[4:] == ord("l")))
    for offset, letter in enumerate(b"ota", start=1):
        starts = starts[lower[starts + offset] == letter]
    return len(starts) > 0


def _labels(columns: dict[int, pa.Array]) -> list[tuple[int, str]]:
    labels: dict[int, str] = {}
    for position in sorted(columns, reverse=True):
        cells = columns[position].cast(pa.binary())
        rows = np.flatnonzero(to_mask(pc.match_substring_regex(cells, TOTAL)))
        texts = (each.decode(errors="replace").strip() for each in cells.take(from_numpy(rows)).to_pylist())
        labels.update(zip(rows.tolist(), texts, strict=True))
    return sorted(labels.items())


def _whole(column: pa.ChunkedArray) -> pa.Array:
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _tidy_keys(cells: pa.Array) -> pa.Array:
    """Keys that look the same are the same: without padding, and with accents joined to their letters."""
    encoded = cells.dictionary_encode()
    texts = pc.utf8_trim_whitespace(encoded.dictionary)
    if not to_mask(pc.string_is_ascii(texts)).all():
        apart = pc.match_substring_regex(texts, _COMBINING)
        joined = from_texts([unicodedata.normalize("NFC", text) for text in texts.filter(apart).to_pylist()])
        texts = pc.replace_with_mask(texts, apart, joined.cast(pa.string()))
    return pa.DictionaryArray.from_arrays(encoded.indices, texts, safe=False)
