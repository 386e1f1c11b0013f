"""The end of a text file, where reports put totals and notes that are no part of the table."""

from collections import Counter
from functools import cached_property

from samebits.cli._arguments import MOST_FOOTER_ROWS
from samebits.cli._errors import UserError, quoted
from samebits.cli._input.chunks import TAIL_BYTES, Chunk, Syntax
from samebits.cli._input.labels import Label, read_label
from samebits.cli._input.request import LastRow
from samebits.cli._input.spelling import looks_like_number

_ROWS_EXAMINED = 10
# Labels stand near the start of a row.
_MOST_LABELS = 4


class Footer:
    """The rows of a file's last chunk that are not blank."""

    def __init__(self, name: str, last: Chunk, syntax: Syntax, column_names: list[str]) -> None:
        self._column_names = column_names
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
        suspects: list[tuple[Label, int, int, str]] = []
        for count, (first, cells) in enumerate(reversed(self._rows), start=1):
            if sum(1 for cell in cells if cell.strip()) == 1:
                continue
            label, text = self._label(cells)
            if label is Label.TOTAL_OR_NAME and not reads_numbers and any(map(looks_like_number, cells)):
                label = Label.TOTAL
            if label is Label.NAME:
                break
            if len(suspects) == MOST_FOOTER_ROWS:  # So many are the table itself.
                return
            suspects.append((label, count, first, text))
        # One label that may be a name proves nothing, but two together do.
        if len(suspects) > 1 or (suspects and suspects[0][0] <= Label.STATISTIC):
            label, count, first, text = suspects[-1]
            is_total = label in (Label.TOTAL, Label.TOTAL_OR_NAME)
            raise UserError(
                f"{self._name}, line {self._last.first_line + first}: {quoted(text)} looks like a row of "
                f"{'totals' if is_total else 'statistics'}; {footer_advice(count)}"
            )

    def last_rows(self) -> list[LastRow]:
        """From the last upwards."""
        rows = [cells for _, cells in self._rows[::-1][:_ROWS_EXAMINED]]
        have_words = any(map(_words, rows))
        return [
            LastRow(
                mentions_total=self._label(cells)[0] in (Label.TOTAL, Label.TOTAL_OR_NAME),
                lacks_label=have_words and not _words(cells),
            )
            for cells in rows
        ]

    def _label(self, cells: list[str]) -> tuple[Label, str]:
        """The row's surest label. A cell after its first word may be a remark, so it counts only if sure."""
        labels = []
        for position, text in enumerate(_words(cells)[:_MOST_LABELS]):
            label = read_label(text, self._column_names)
            if label is Label.NAME or (position > 0 and label > Label.STATISTIC):
                continue
            # Among Good, Average and Poor, the last Average is data like the others.
            if (position == 0 and label is Label.TOTAL) or self._occurrences[text] == 1:
                labels.append((label, text))
        return min(labels, default=(Label.NAME, ""))

    @cached_property
    def _occurrences(self) -> Counter[str]:
        """In how many rows each text stands."""
        return Counter(text for _, cells in self._rows for text in set(map(str.strip, cells)))


def footer_advice(rows: int, already_left_out: int = 0) -> str:
    if already_left_out:
        return f"--skip-footer {rows + already_left_out} would leave it out"
    left_out = "it out" if rows == 1 else f"out the last {rows} rows"
    return f"add --skip-footer {rows} to leave {left_out}, or --skip-footer 0 to count it"


def _words(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if any(map(str.isalpha, cell)) and not looks_like_number(cell)]
