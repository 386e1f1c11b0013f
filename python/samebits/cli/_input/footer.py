"""The end of a text file, where reports put totals and notes that are no part of the table."""

import re

from samebits.cli._errors import UserError, quoted
from samebits.cli._input.chunks import TAIL_BYTES, Chunk, Syntax
from samebits.cli._input.columns import folded

_TOTALS_LABEL = re.compile(
    r"((grand|sub) ?)?(totals?|totaal|totale|totalt|sum|summe|somme|suma|summa|gesamt(summe|ergebnis)?)"
    r"( général| general)?:?|итого:?|合計|总计|합계"
)


def without_footer(name: str, last: Chunk, syntax: Syntax, footer_rows: int | None) -> Chunk:
    """Leaves out that many rows that are not blank. If the user gave no number, refuses a likely footer."""
    rows = [(first, cells) for first, _, cells in syntax.records(last.text()) if not syntax.is_blank(cells)]
    if footer_rows is None:
        _refuse_footer(name, last, rows)
    if not footer_rows:
        return last
    if footer_rows > len(rows):
        raise UserError(
            f"{name}: cannot --skip-footer {footer_rows}, as fewer rows follow the header "
            f"within the last {TAIL_BYTES >> 10} KiB"
        )
    footer = last.without_lines(rows[-footer_rows][0])
    return Chunk(last.data[: len(last.data) - len(footer.data)], last.first_line, is_last=True)


def _refuse_footer(name: str, last: Chunk, rows: list[tuple[int, list[str]]]) -> None:
    """A row of totals would double every sum without a word. Notes may follow it."""
    for count, (first, cells) in enumerate(reversed(rows), start=1):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if len(filled) > 1 and _TOTALS_LABEL.fullmatch(folded(filled[0])):
            raise UserError(
                f"{name}, line {last.first_line + first}: {quoted(filled[0])} looks like a row of totals; "
                f"add --skip-footer {count} to leave it out, or --skip-footer 0 to count it"
            )
        if len(filled) > 1:
            return
