"""Failures that are the user's to fix, and the quoting of their text in messages."""

_LONGEST_QUOTATION = 60


class UserError(Exception):
    """Ends the command with this message and no traceback."""


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def quoted(text: str) -> str:
    return f'"{shortened(text, _LONGEST_QUOTATION)}"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
