"""Finds the lines that called an operator, and for a backward pass those of the forward pass."""

import os
import sys
import sysconfig
from types import FrameType
from typing import Any

import torch

from samebits import _torch_private as private

Line = tuple[str, int]
# The innermost line of the user's, and the innermost of a library within it.
Place = tuple[Line | None, Line | None]
NOWHERE: Place = (None, None)

_USER, _LIBRARY, _PLUMBING, _ENGINE = range(4)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_TORCH = os.path.dirname(torch.__file__) + os.sep
_ENGINE_FILES = (torch.autograd.__file__, torch.autograd.graph.__file__)
_authors: dict[str, int] = {}

# Autograd numbers its nodes as it makes them. This holds the place of each of the latest, at its number.
_NODES_KEPT = 2**18
_nodes: dict[int, tuple[int, Place]] = {}


def _author(frame: FrameType) -> int:
    file = frame.f_code.co_filename
    if file in _ENGINE_FILES:
        return _ENGINE
    # Libraries generate modules in temporary files, under their own names.
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    home = file if package == "__main__" else getattr(sys.modules.get(package), "__file__", None) or file
    is_generated = file.startswith("<") and not (package == "__main__" and file in ("<string>", "<stdin>"))
    if is_generated or package in ("triton", "samebits") or home.startswith(_TORCH):
        return _PLUMBING
    if "site-packages" in home or "dist-packages" in home:
        return _LIBRARY
    return _PLUMBING if home.startswith(_STANDARD_LIBRARY) else _USER


def caller(is_backward: bool = False) -> Place:
    """In a backward pass, only what the pass itself has called counts."""
    frame: FrameType | None = sys._getframe(1)
    library = None
    while frame is not None:
        file = frame.f_code.co_filename
        author = _authors.get(file)
        if author is None:
            author = _authors[file] = _author(frame)
        if author == _USER:
            return (file, frame.f_lineno), library
        if author == _LIBRARY and library is None:
            library = file, frame.f_lineno
        elif author == _ENGINE and is_backward:
            break
        frame = frame.f_back
    return None, library


class NodeWatcher:
    """Autograd makes an operator's node just before the tracer sees it. Each thread counts its own."""

    def __init__(self) -> None:
        self._next = private.next_node_number()

    def look(self, place: Place | None = None) -> None:
        if (next_number := private.next_node_number()) != self._next:
            place = place or caller()
            for number in range(self._next, next_number):
                _nodes[number % _NODES_KEPT] = number, place
            self._next = next_number


def forward_place(node: Any) -> Place:
    number = private.number_of(node)
    kept, place = _nodes.get(number % _NODES_KEPT, (None, NOWHERE))
    return place if kept == number else NOWHERE


def text_of(line: Line | None) -> str | None:
    return line and f"{line[0]}:{line[1]}"
