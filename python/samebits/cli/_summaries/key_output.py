"""The order of keys, their look in the output, and their form in a saved file."""

import re
from dataclasses import asdict
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import Vector, from_numpy, from_texts, nulled, to_mask, to_numpy
from samebits.cli._errors import quoted
from samebits.cli._input.columns import folded
from samebits.cli._input.request import Keys
from samebits.cli._key_types import KeyType
from samebits.cli._output.report import Field, Value
from samebits.cli._summaries.time_keys import printed_times

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def ranks(keys: Keys) -> Vector:
    """Each row's place: missing first, then by value, or else by UTF-8 bytes."""
    texts = keys.texts
    is_filled = to_numpy(pc.binary_length(texts), np.int64) > 0
    are_integers = to_mask(pc.match_substring_regex(texts, f"^({_PLAIN_INTEGER.pattern})?$")).all()
    if are_integers:
        try:
            values = to_numpy(nulled(texts, from_numpy(~is_filled)).cast(pa.int64()), np.int64)
            order = np.lexsort((values, is_filled))
        except pa.ArrowInvalid:
            order = _order_as_decimals(texts)
    elif keys.type.is_number or keys.type.kind == "decimal":
        order = _order_as_decimals(texts)
    else:
        order = to_numpy(pc.sort_indices(texts), np.int64)
    places: Vector = np.argsort(order)[keys.codes]
    return places


def _order_as_decimals(texts: pa.Array) -> Vector:
    places = [(Decimal({"": "-inf", "nan": "inf"}.get(text, text)), text) for text in texts.to_pylist()]
    return np.array(sorted(range(len(places)), key=places.__getitem__), np.int64)


def printed(keys: Keys) -> list[str]:
    """Each row's key as people read it."""
    texts = keys.texts.to_pylist()
    return _by_row(printed_times(texts, keys.type) if keys.type.is_time else texts, keys)


def _by_row(texts: list[str], keys: Keys) -> list[str]:
    # Groups that share a key share its string too.
    rows: list[str] = np.array(texts, object)[keys.codes].tolist()
    return rows


def as_number(text: str) -> Value:
    if not text:
        return None
    if _PLAIN_INTEGER.fullmatch(text):
        return int(text)
    nearest = float(text)
    # Only a decimal that met floats in another file has more digits than its float.
    is_float = "e" in text or repr(nearest) == text or Decimal(repr(nearest)) == Decimal(text)
    return nearest if is_float else Decimal(text)


def look_alikes(key: Field) -> str | None:
    """Keys stay as written, so a slip in typing one makes a second group that a long table hides."""
    seen: dict[str, str] = {}
    for text in dict.fromkeys(map(str, key.values)):
        if (twin := seen.setdefault(folded(_INVISIBLE.sub("", text).rstrip(".\0") or text), text)) != text:
            return f"column {quoted(key.name)}: {quoted(twin)} and {quoted(text)} look alike but stay apart"
    return None


def saved_keys(keys: list[Keys]) -> dict[str, Any]:
    details = {"keys": list(map(printed, keys)), "numeric_keys": [each.type.is_number for each in keys]}
    types = list(map(_saved_type, keys))
    return details | {"key_types": types} if any(types) else details


def _saved_type(keys: Keys) -> dict[str, Any] | None:
    if keys.type.kind in ("text", "uuid", "integer", "unknown number"):
        return None
    return asdict(keys.type) | ({"ticks": _by_row(keys.texts.to_pylist(), keys)} if keys.type.is_time else {})


def restored_keys(details: dict[str, Any]) -> list[Keys]:
    keys = []
    types = details.get("key_types", [None] * len(details["keys"]))
    for texts, is_number, saved in zip(details["keys"], details["numeric_keys"], types, strict=True):
        if saved:
            key_type = KeyType(saved["kind"], saved["places"], saved["zone"])
            texts = saved["ticks"] if key_type.is_time else texts
        elif is_number:
            are_integers = all(map(_PLAIN_INTEGER.fullmatch, filter(None, texts)))
            key_type = KeyType("integer" if are_integers else "unknown number")
        else:
            key_type = KeyType()
        keys.append(Keys(np.arange(len(texts)), from_texts(texts), key_type))
    return keys
