"""Finds the columns that the user named among those that a file has."""

import re
import unicodedata
from collections.abc import Sequence

from samebits.cli._errors import UserError, counted, quoted
from samebits.cli._input.request import Column

_MOST_NAMES_LISTED = 25


class NoSuchColumnError(UserError):
    """The header may be on another line, so a text reader can add advice."""


def folded(name: str) -> str:
    """The same for unit_price, Unit Price and unitPrice. NumPy starts a header with a #."""
    return re.sub(r"^# |[\s_]|(?<=\w)-", "", unicodedata.normalize("NFKC", name).casefold())


def number_in(selector: str | None) -> int | None:
    is_number = selector is not None and selector.isascii() and selector.isdigit() and len(selector) < 10
    return int(selector or 0) if is_number else None


def find_column(place: str, column: Column, names: Sequence[str]) -> int:
    """The column's position. An exact name comes first, then one in another case, then a number."""
    selector = column.selector
    if selector is None:
        named = [position for position, name in enumerate(names) if name]
        if len(names) == 1 or len(named) == 1:
            return named[0] if named else 0
        raise NoSuchColumnError(f"{place}: choose a column with {column.flag}; {_listed(names)}")
    matches = [position for position, name in enumerate(names) if name == selector] or [
        position for position, name in enumerate(names) if name and folded(name) == folded(selector)
    ]
    if len(matches) > 1:
        numbers = " and ".join(str(position + 1) for position in matches)
        raise UserError(
            f"{place}: columns {numbers} are each named {quoted(selector)}; "
            f"choose one by number, as in {column.flag} {matches[0] + 1}"
        )
    if matches:
        return matches[0]
    number = number_in(selector)
    if number is not None and 1 <= number <= len(names):
        return number - 1
    wanted = quoted(selector) if number is None else f"{number} (columns are numbered from 1)"
    raise NoSuchColumnError(f"{place}: there is no column {wanted}; {_listed(names)}")


def label(names: Sequence[str], position: int) -> str:
    return names[position] or f"column {position + 1}"


def described(names: Sequence[str], position: int) -> str:
    return f"column {quoted(names[position]) if names[position] else position + 1}"


def _listed(names: Sequence[str]) -> str:
    if not any(names):
        return f"it has {counted(len(names), 'column')} without names"
    named = [quoted(name) for name in names if name]
    shown = ", ".join(named[:_MOST_NAMES_LISTED]) + (", ..." if len(named) > _MOST_NAMES_LISTED else "")
    return f"it has {shown}" + (f" and {len(names) - len(named)} without a name" if "" in names else "")
