"""Writing to a terminal, where text from users must stay text."""

import sys
import unicodedata

# Controls, line breaks, undecodable bytes, and the marks that reverse the direction of what follows.
_HIDDEN_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_HIDDEN_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def tell(message: str) -> None:
    """A standard error that is closed or full must neither cost the result nor end up in it."""
    if sys.stderr is not None:
        try:
            print(f"samebits: {visible(message)}", file=sys.stderr)
        except OSError:
            # Otherwise Python tries the message again as it exits, and fails with status 120.
            sys.stderr = None


def visible(text: str) -> str:
    """The text with everything that a terminal would obey written as an escape."""
    if text.isprintable():
        return text
    return "".join(ascii(letter)[1:-1] if _is_hidden(letter) else letter for letter in text)


def _is_hidden(letter: str) -> bool:
    return (
        unicodedata.category(letter) in _HIDDEN_CATEGORIES
        or unicodedata.bidirectional(letter) in _HIDDEN_DIRECTIONS
        or letter in "\ufffe\uffff"
    )
