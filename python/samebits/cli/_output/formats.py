"""Prints a report in the format that --format names."""

import io
import json
import math
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from samebits.cli._errors import visible
from samebits.cli._output.report import Report, Value, spelled
from samebits.cli._output.terminal import table_lines

# Text that a spreadsheet would run as a formula. A signed number is harmless.
_FORMULA = re.compile(r"(?![-+][0-9]*\.?[0-9]*\Z)(\s*[-+=@]|[\t\r])")


def print_report(report: Report, form: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if form == "table" else "utf-8", errors="backslashreplace")
    if form == "json":
        print(_json(report.document))
        return
    lines = table_lines(report) if form == "table" else _csv_lines(report)
    if form == "csv" and sys.stdout.isatty():
        lines = map(visible, lines)
    sys.stdout.writelines(f"{line}\n" for line in lines)


def _json(value: Any) -> str:
    """The json module has no way to write a Decimal as a number, or NaN as "nan"."""
    if isinstance(value, dict):
        return "{" + ", ".join([f'"{name}": {_json(member)}' for name, member in value.items()]) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if type(value) in (int, float, Decimal):
        return spelled(value) if math.isfinite(value) else f'"{value}"'
    return json.dumps(value)


def _csv_lines(report: Report) -> Iterator[str]:
    yield ",".join(_csv_text(field.name) for field in report.fields)
    columns = [map(_csv_text if field.is_text else spelled, field.values) for field in report.fields]
    yield from map(",".join, zip(*columns, strict=True))


def _csv_text(value: Value) -> str:
    text = spelled(value)
    if _FORMULA.match(text):
        text = f"'{text}"
    # Spreadsheets also split at semicolons and tabs, and a quoted 007 can be imported as text.
    needs_quotes = re.search(r'[",;\t\r\n]|\A[\s0-9+.-]', text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
