"""The words that label a row as worked out from others, and the end of a text file, where such rows stand."""

import re
from collections import Counter

from samebits.cli._errors import UserError, quoted
from samebits.cli._input.amounts import CURRENCY
from samebits.cli._input.chunks import TAIL_BYTES, Chunk, Syntax
from samebits.cli._input.spelling import looks_like_number

# A total with any other label is found by its arithmetic. Python and Arrow both read this pattern.
TOTAL = r"(?i)\b(sub)?total[est]?\b|^\W*(sum|gesamt)\b|summe\b"
_STATISTIC = re.compile(r"(?i)\W*(average|avg|mean|median|minimum|maximum|variance|std)\b")
# Max may be a person, so these count only beside another label.
_STATISTIC_OR_NAME = re.compile(r"(?i)\W*(min|max|count)\W*")
_IDLE_WORDS = {"grand", "sub", "of", "dev"}


def is_bare(label: str, column_names: list[str]) -> bool:
    """Whether a label has only one telling word, as "Grand total (EUR)" does. Total Wine may be a shop."""
    idle = _IDLE_WORDS.union(re.findall(r"[^\W\d_]+", " ".join(column_names).lower())) - {"total", "sum"}
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=\S)\s*[(\[].*[)\]]", "", label))
    return sum(word.lower() not in idle and not CURRENCY.fullmatch(word.upper()) for word in words) <= 1


def words_in(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if any(map(str.isalpha, cell)) and not looks_like_number(cell)]


def footer_advice(rows: int) -> str:
    left_out = "it out" if rows == 1 else f"out the last {rows} rows"
    return f"add --skip-footer {rows} to leave {left_out}, or --skip-footer 0 to count it"


def without_footer(
    name: str, last: Chunk, syntax: Syntax, column_names: list[str], count: int | None
) -> tuple[Chunk, int]:
    """A file's last chunk without `count` rows, or if that is None without any notes below a row of totals.
    Also gives their number. Blank rows do not count."""
    rows = [(first, cells) for first, _, cells in syntax.records(last.text()) if not syntax.is_blank(cells)]
    if count is None:
        count = _notes_below_total(name, last.first_line, rows, column_names)
    if count > len(rows):
        raise UserError(
            f"{name}: cannot --skip-footer {count}, as fewer rows follow the header "
            f"within the last {TAIL_BYTES >> 10} KiB"
        )
    end = len(last.data) - len(last.without_lines(rows[-count][0]).data) if count else len(last.data)
    return Chunk(last.data[:end], last.first_line, is_last=True), count


def _notes_below_total(
    name: str, line: int, rows: list[tuple[int, list[str]]], column_names: list[str]
) -> int:
    """Refuses last rows that hold statistics, since no sum can tell them from data."""
    notes = 0
    labels: list[tuple[int, int, str]] = []
    for count, (first, cells) in enumerate(reversed(rows), start=1):
        words = words_in(cells)
        if len(column_names) > 1 and len(words) == sum(bool(cell.strip()) for cell in cells) == 1:
            notes += not labels
            continue
        kinds = (re.compile(TOTAL).search, _STATISTIC.match, _STATISTIC_OR_NAME.fullmatch)
        label = next((word for word in words if any(kind(word) for kind in kinds)), None)
        if label is None:
            break
        labels.append((count, line + first, label))
    statistics = [label for _, _, label in labels if not re.search(TOTAL, label)]
    if statistics:
        # Among Good, Average and Poor, the last Average is data like the others.
        seen = Counter(cell.strip() for _, cells in rows for cell in cells)
        statistics = [label for label in statistics if seen[label] == 1]
    bare = [each for each in labels if is_bare(each[2], column_names) or each[2] in statistics]
    if statistics and (
        len(bare) > 1 or (_STATISTIC.match(statistics[0]) and is_bare(statistics[0], column_names))
    ):
        count, line, label = bare[-1]
        raise UserError(
            f"{name}, line {line}: {quoted(label)} looks like a row of statistics; {footer_advice(count)}"
        )
    return notes if labels and re.search(TOTAL, labels[0][2]) else 0
