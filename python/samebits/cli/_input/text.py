"""CSV, TSV and aligned columns. pyarrow splits the cells, and every cell arrives as text."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial, reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from samebits.cli._arrow import from_numpy, from_texts, to_mask
from samebits.cli._errors import UserError, counted, quoted
from samebits.cli._input.chunks import ENCODING_ADVICE, Chunk, TextStream, single_spaced
from samebits.cli._input.columns import described, label
from samebits.cli._input.footer import Footer
from samebits.cli._input.header import read_header
from samebits.cli._input.request import Column, Dialect, Piece
from samebits.cli._input.sources import Source
from samebits.cli._input.spelling import advice_on_marks, looks_like_number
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
        self.warning = self._header.warning
        self.types = [pa.string()] * len(columns)

    def key_type(self, column: int) -> KeyType:
        return KeyType()

    def pieces(self) -> Iterator[Callable[[], Piece]]:
        return (partial(self._parse, chunk) for chunk in self._chunks)

    def _parse(self, chunk: Chunk) -> Piece:
        chunk = single_spaced(chunk, self._syntax)
        last_rows = []
        if chunk.is_last and self._dialect.skip_footer != 0:
            footer = Footer(self._name, chunk, self._syntax, self._header.names)
            if self._dialect.skip_footer is None:
                footer.refuse_labelled(reads_numbers=not all(self._is_key))
            else:
                chunk = footer.left_out(self._dialect.skip_footer)
            last_rows = footer.last_rows()
        chosen = self._header.chosen
        types = dict.fromkeys(chosen, _KEY_TYPE)
        types |= {at: pa.string() for at, is_key in zip(chosen, self._is_key, strict=True) if not is_key}
        if not chunk.data:
            return Piece([pa.nulls(0, pa.string())] * len(chosen), partial(self._place, chunk))
        try:
            cells = self._split(chunk, types)
            if self._may_have_blank_rows(chunk, cells[chosen[0]]):
                cells = self._without_blank_rows(chunk)
        except pa.ArrowInvalid:
            cells = self._split(self._without_odd_blank_rows(chunk), types)
        columns = [
            _tidy_keys(cells[at]) if is_key else cells[at]
            for at, is_key in zip(chosen, self._is_key, strict=True)
        ]
        self._refuse_repeated_header(chunk, columns)
        return Piece(columns, partial(self._place, chunk), last_rows)

    def _refuse_repeated_header(self, chunk: Chunk, columns: list[pa.Array]) -> None:
        """Files that were joined end to end would gain a group that is named like its column."""
        if self._dialect.header is not None or not self._is_key[0]:
            return
        if pc.index(columns[0].dictionary, self._first_name).as_py() < 0:
            return
        for first, _, cells in self._syntax.records(chunk.text()):
            if [cell.strip() for cell in cells] == self._header.names:
                raise UserError(
                    f"{self._name}, line {chunk.first_line + first} repeats line {self._header.line}; name "
                    "files one by one instead of joining them, or add --header to count it as a row, "
                    "or --no-header if both lines hold data"
                )

    def _split(self, chunk: Chunk, types: dict[int, pa.DataType]) -> dict[int, pa.Array]:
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

    def _without_blank_rows(self, chunk: Chunk) -> dict[int, pa.Array]:
        cells = self._split(chunk, dict.fromkeys(range(self._width), pa.string()))
        lengths = (pc.binary_length(pc.ascii_trim(each, self._syntax.padding)) for each in cells.values())
        filled = reduce(pc.or_kleene, (length.cast(pa.bool_()) for length in lengths))
        keep = from_numpy(to_mask(filled))
        return {position: cells[position].filter(keep) for position in self._header.chosen}

    def _without_odd_blank_rows(self, chunk: Chunk) -> Chunk:
        """Looks again after pyarrow has failed. Blank rows may have any width; all else is an error."""
        lines = bytes(chunk.data).splitlines(keepends=True)
        records = list(self._syntax.records(chunk.text()))
        widths = [len(cells) for _, _, cells in records if not self._syntax.is_blank(cells)]
        row = 0
        for first, after, cells in records:
            if self._syntax.is_blank(cells):
                lines[first:after] = [b"\n"] * (after - first)
                continue
            if len(cells) != self._width:
                ends_table = chunk.is_last and len(cells) < self._width and self._width not in widths[row:]
                raise self._ragged(chunk.first_line + first, cells, len(widths) - row if ends_table else 0)
            self._check_encoding(chunk.first_line + first, cells)
            row += 1
        return Chunk(b"".join(lines), chunk.first_line)

    def _check_encoding(self, line: int, cells: list[str]) -> None:
        for position in self._header.chosen:
            if _UNDECODED.search(cells[position]):
                raise UserError(
                    f"{self._name}, line {line}, {described(self._header.names, position)}: "
                    f"this is not {self._dialect.encoding} text; {ENCODING_ADVICE}"
                )

    def _ragged(self, line: int, cells: list[str], rows_to_end: int) -> UserError:
        advice = [self._header.advice] if self._header.advice else []
        row = self._syntax.delimiter.join(cells)
        if self._width == 1 and looks_like_number(row) and (flags := advice_on_marks(row, self._dialect)):
            advice = [f"if {quoted(row)} is one number, {flags}"]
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

    def _place(self, chunk: Chunk, row: int, column: int) -> str:
        """pyarrow counts rows, which differ from lines after a blank row or a quoted line break."""
        records = self._syntax.records(chunk.text())
        kept = (
            record for record in records if self._keeps_blank_rows or not self._syntax.is_blank(record[2])
        )
        first, _, cells = next(islice(kept, row, None))
        position = self._header.chosen[column]
        line = chunk.first_line + first + len(re.findall(r"\r\n?|\n", ",".join(cells[:position])))
        return f"{self._name}, line {line}, {described(self._header.names, position)}"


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
