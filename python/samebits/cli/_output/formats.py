"""Prints a report in the format that --format names."""

import io
import json
import math
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice, repeat
from typing import Any

from samebits._terminal import visible
from samebits.cli._output.report import Records, Report, Value, spelled
from samebits.cli._output.terminal import table_lines

# Text that a spreadsheet would run as a formula. A signed number is harmless.
_FORMULA = re.compile(r"(?![-+][0-9]*\.?[0-9]*\Z)(\s*[-+=@]|[\t\r])")
# Spreadsheets also split at semicolons and tabs, and a quoted 007 can be imported as text.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A[\s0-9+.-]')
_PIECES_PER_WRITE = 1000


def print_report(report: Report, form: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if form == "table" else "utf-8", errors="backslashreplace")
    if form == "json":
        pieces = _json_pieces(report.document)
    else:
        lines = table_lines(report) if form == "table" else _csv_lines(report)
        pieces = (
            f"{line}\n" for line in (map(visible, lines) if form == "csv" and sys.stdout.isatty() else lines)
        )
    while block := "".join(islice(pieces, _PIECES_PER_WRITE)):
        sys.stdout.write(block)


def _json_pieces(document: dict[str, Any]) -> Iterator[str]:
    for position, (name, value) in enumerate(document.items()):
        yield f'{", " if position else "{"}"{name}": '
        if not isinstance(value, Records):
            yield _json(value)
            continue
        template = "%s{" + ", ".join(f'"{member}": %s' for member in value.members) + "}"
        columns = (map(_json, values) for values in value.members.values())
        yield "["
        yield from map(template.__mod__, zip(chain([""], repeat(", ")), *columns, strict=False))
        yield "]"
    yield "}\n"


def _json(value: Any) -> str:
    """The json module has no way to write a Decimal as a number, or NaN as "nan"."""
    kind = type(value)
    if kind is int or kind is float:
        return str(value) if kind is int or math.isfinite(value) else f'"{value}"'
    if kind is Decimal:
        return spelled(value)
    if kind is list or kind is tuple:
        return "[" + ", ".join(map(_json, value)) + "]"
    if kind is dict:
        return "{" + ", ".join([f'"{name}": {_json(member)}' for name, member in value.items()]) + "}"
    return json.dumps(value)


def _csv_lines(report: Report) -> Iterator[str]:
    yield ",".join(_csv_text(field.name) for field in report.fields)
    columns = [map(_csv_text if field.is_text else spelled, field.values) for field in report.fields]
    yield from map(",".join, zip(*columns, strict=True))


def _csv_text(value: Value) -> str:
    text = spelled(value)
    if _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
