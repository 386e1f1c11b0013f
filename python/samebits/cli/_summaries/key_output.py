"""The order of keys, and their look in the output."""

import re
import unicodedata
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import Vector, from_numpy, nulled, to_mask, to_numpy
from samebits.cli._errors import quoted
from samebits.cli._input.request import Keys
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
    return by_row(printed_times(texts, keys.type) if keys.type.is_time else texts, keys)


def by_row(texts: list[str], keys: Keys) -> list[str]:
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
        look = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text).rstrip(".\0") or text).casefold()
        if (twin := seen.setdefault(" ".join(look.replace("_", " ").split()), text)) != text:
            return f"column {quoted(key.name)}: {quoted(twin)} and {quoted(text)} look alike but stay apart"
    return None
