"""Brings a key that files or shards hold in different types to one type, so that it compares by value."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa

from samebits.cli._arrow import from_texts
from samebits.cli._errors import UserError, quoted
from samebits.cli._input.request import Keys
from samebits.cli._key_types import KeyType
from samebits.cli._summaries.time_keys import parsed_times, printed_times, ticks_in

_BOOLEANS = {"false": "0", "true": "1"}
_NUMBER = re.compile(r"[-+]?[0-9]+\.?[0-9]*([eE][-+]?[0-9]{1,3})?")
# Arrow prints all of a decimal's places, and a small one with an exponent.
_PRINTED_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*)?(E-[0-9]{1,2})?")
_LARGEST_INTEGER = 1 << 64


class _Texts(NamedTuple):
    """The distinct keys of one part. A missing key is empty in every type."""

    texts: list[str]
    type: KeyType


def in_common_type(name: str, keys: Sequence[Keys]) -> tuple[list[Keys], str | None]:
    """The same keys in one type, which does not depend on their order, and perhaps a warning."""
    parts = [_Texts(each.texts.to_pylist(), each.type) for each in keys]
    stored = {part.type for part in _telling(parts) if part.type.family != "text"}
    families = sorted({key_type.family for key_type in stored})
    if len(families) > 1:
        raise UserError(
            f"column {quoted(name)} holds {families[0]} in one file and {families[1]} in another, "
            "which cannot be compared; store it in one type"
        )
    parts = [_recognised(part, stored) for part in parts]
    typed = [part for part in _telling(parts) if part.type.family != "text"]
    written = [part for part in _telling(parts) if part.type.family == "text"]
    common = _common_type({part.type for part in typed})
    texts = [part.texts if part.type.family == "text" else _converted(part, common) for part in parts]
    warning = None
    if typed and written:
        # Text stays as written, so the other keys become text too.
        texts = [
            own if part.type.family == "text" else _as_text(own, common)
            for own, part in zip(texts, parts, strict=True)
        ]
        if common.is_time or _has_equal_numbers(texts):
            warning = (
                f"column {quoted(name)} holds text in one file and {common.family} in another, so its keys "
                "are compared as text, and equal ones that are written differently stay apart"
            )
        common = KeyType()
    return [
        replace(each, texts=from_texts(own), type=common) for each, own in zip(keys, texts, strict=True)
    ], warning


def _telling(parts: list[_Texts]) -> list[_Texts]:
    """Keys that are all missing say nothing about their type."""
    return [part for part in parts if any(part.texts)] or parts


def _common_type(types: set[KeyType]) -> KeyType:
    if len(types) <= 1:
        return next(iter(types), KeyType())
    kinds, zones = {each.kind for each in types}, {each.zone for each in types}
    places = max(each.places for each in types)
    if next(iter(types)).is_time:
        kind = "timestamp" if "timestamp" in kinds else min(kinds)
        return KeyType(kind, places, zones.pop() if len(zones) == 1 else "UTC")
    if kinds <= {"boolean", "integer", "decimal"}:
        return KeyType("decimal", places) if "decimal" in kinds else KeyType("integer")
    return KeyType("unknown number" if kinds == {"integer", "unknown number"} else "number")


def _recognised(part: _Texts, stored: set[KeyType]) -> _Texts:
    """Text files, and saved results that name no type, may hold what the other files store with one."""
    like = _common_type(stored)
    filled = [text for text in part.texts if text]
    if part.type.kind == "text" and like.is_time:
        return _Texts(*parsed_times(part.texts, like) or part)
    if part.type.kind == "text" and like.kind == "decimal" and filled:
        values = [Decimal(text) for text in filled if _PRINTED_DECIMAL.fullmatch(text)]
        exponents = {value.as_tuple().exponent for value in values}
        if len(values) == len(filled) and len(exponents) == 1:
            texts = [text and format(Decimal(text), "f") for text in part.texts]
            return _Texts(texts, KeyType("decimal", -int(exponents.pop())))
    if part.type.kind == "unknown number" and KeyType("float32") in stored:
        printed = _through_float32(part.texts, pa.float32())
        if all(
            not text or _number(text) == _number(own) for text, own in zip(part.texts, printed, strict=True)
        ):
            return _Texts(printed, KeyType("float32"))
    return part


def _converted(part: _Texts, common: KeyType) -> list[str]:
    texts = part.texts
    if not any(texts):
        return texts
    if common.is_time:
        factor = ticks_in(part.type, common)
        return [text and str(int(text) * factor) for text in texts]
    if common.kind in ("boolean", "float32", "float64"):
        return texts
    if part.type.kind == "float32":
        texts = _through_float32(texts, pa.float64())
    texts = [_BOOLEANS.get(text, text) for text in texts]
    if common.kind == "decimal":
        return [text and format(Decimal(text), f".{common.places}f") for text in texts]
    return [text and _number(text) for text in texts]


def _through_float32(texts: list[str], printed_as: pa.DataType) -> list[str]:
    floats = from_texts(["0" if text in ("", "-0") else text for text in texts]).cast(pa.float32())
    printed = floats.cast(printed_as).cast(pa.string()).to_pylist()
    return [text and own for text, own in zip(texts, printed, strict=True)]


def _number(text: str) -> str:
    """One spelling for each value. A float stands for its shortest decimal, unless an integer type could
    hold it: then it stands for that very integer."""
    nearest = float(text)
    is_float = "e" in text or not Decimal(text).is_finite()
    if is_float and not (nearest.is_integer() and abs(nearest) <= _LARGEST_INTEGER):
        return repr(nearest)
    value = Decimal(nearest) if is_float else Decimal(text)
    if abs(nearest) <= _LARGEST_INTEGER and value == int(value):
        return str(int(value))
    if value == Decimal(repr(nearest)):
        return repr(nearest)
    plain = format(value, "f")
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def _as_text(texts: list[str], key_type: KeyType) -> list[str]:
    if key_type.is_time:
        return printed_times(texts, key_type)
    return [text and _number(text) for text in texts] if key_type.is_number else texts


def _has_equal_numbers(parts: list[list[str]]) -> bool:
    numbers = {text for texts in parts for text in texts if _NUMBER.fullmatch(text)}
    return len(set(map(Decimal, numbers))) < len(numbers)
