"""The end of a text file, where reports put totals and notes that are no part of the table."""

from samebits.cli._errors import UserError, quoted
from samebits.cli._input.chunks import TAIL_BYTES, Chunk, Syntax
from samebits.cli._input.labels import Label, read_label
from samebits.cli._input.request import LastRow
from samebits.cli._input.spelling import looks_like_number

_ROWS_EXAMINED = 10


class Footer:
    """The rows of a file's last chunk that are not blank."""

    def __init__(self, name: str, last: Chunk, syntax: Syntax) -> None:
        self._name = name
        self._last = last
        records = syntax.records(last.text())
        self._rows = [(first, cells) for first, _, cells in records if not syntax.is_blank(cells)]

    def left_out(self, count: int) -> Chunk:
        """The chunk without that many rows."""
        if count > len(self._rows):
            raise UserError(
                f"{self._name}: cannot --skip-footer {count}, as fewer rows follow the header "
                f"within the last {TAIL_BYTES >> 10} KiB"
            )
        data, footer = self._last.data, self._last.without_lines(self._rows[-count][0])
        self._rows = self._rows[:-count]
        return Chunk(data[: len(data) - len(footer.data)], self._last.first_line, is_last=True)

    def refuse_labelled(self, *, reads_numbers: bool) -> None:
        """A row of totals would double every sum without a word. Statistics and notes may surround it.
        Where numbers are read, they decide about a label that may be a name."""
        suspects = []
        for count, (first, cells) in enumerate(reversed(self._rows), start=1):
            if sum(1 for cell in cells if cell.strip()) == 1:
                continue
            text = _label_of(cells)
            label = read_label(text)
            if label is Label.TOTAL_OR_NAME and not reads_numbers and any(map(looks_like_number, cells)):
                label = Label.TOTAL
            if label in (Label.NAME, Label.TOTAL_OR_NAME) or (
                label is not Label.TOTAL and self._recurs(text)
            ):
                break
            suspects.append((label, count, first, text))
        if len(suspects) > 1 or (suspects and suspects[0][0] is not Label.STATISTIC_OR_NAME):
            label, count, first, text = suspects[-1]
            raise UserError(
                f"{self._name}, line {self._last.first_line + first}: {quoted(text)} looks like a row of "
                f"{'totals' if label is Label.TOTAL else 'statistics'}; {footer_advice(count)}"
            )

    def last_rows(self) -> list[LastRow]:
        """From the last upwards."""
        labels = [_label_of(cells) for _, cells in self._rows[::-1][:_ROWS_EXAMINED]]
        return [
            LastRow(
                mentions_total=read_label(text) in (Label.TOTAL, Label.TOTAL_OR_NAME),
                lacks_label=not text and any(labels),
            )
            for text in labels
        ]

    def _recurs(self, text: str) -> bool:
        """Among Good, Average and Poor, the last Average is data like the others."""
        return sum(text in map(str.strip, cells) for _, cells in self._rows) > 1


def footer_advice(rows: int, already_left_out: int = 0) -> str:
    if already_left_out:
        return f"--skip-footer {rows + already_left_out} would leave it out"
    left_out = "it out" if rows == 1 else f"out the last {rows} rows"
    return f"add --skip-footer {rows} to leave {left_out}, or --skip-footer 0 to count it"


def _label_of(cells: list[str]) -> str:
    """The first cell with a word in it."""
    words = (cell.strip() for cell in cells if any(map(str.isalpha, cell)) and not looks_like_number(cell))
    return next(words, "")
