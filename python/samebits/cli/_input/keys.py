"""Turns a column's cells into keys, each spelled as its KeyType says."""

import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import first_uncastable, from_texts, to_mask, to_numpy
from samebits.cli._input.request import CellError, Keys
from samebits.cli._key_types import KeyType

_UUID_BYTES = 16


def read_keys(cells: pa.Array, key_type: KeyType) -> Keys:
    if not pa.types.is_dictionary(cells.type):
        cells = _hashable(cells).dictionary_encode()
    # A null may be in the indices, or in the dictionary.
    indices = cells.indices.cast(pa.int32())
    codes, missing = to_numpy(indices, np.int32), from_texts([""])
    if indices.null_count:
        codes = np.where(to_mask(indices.is_valid()), codes, len(cells.dictionary))
    try:
        texts = _spelled(cells.dictionary, key_type)
    except pa.ArrowInvalid:
        code = first_uncastable(cells.dictionary, pa.large_string())
        raise CellError(int(np.argmax(codes == code)), "this key is not UTF-8 text") from None
    if texts.null_count:
        texts = pc.coalesce(texts, missing[0])
    return Keys(codes, pa.concat_arrays([texts, missing]) if indices.null_count else texts, key_type)


def _hashable(cells: pa.Array) -> pa.Array:
    if pa.types.is_float16(cells.type):
        return cells.cast(pa.float32())
    if pa.types.is_decimal(cells.type) and cells.type.byte_width < 16:
        return cells.cast(pa.decimal128(cells.type.precision, cells.type.scale))
    if pa.types.is_temporal(cells.type):
        return cells.view(pa.int32() if cells.type.byte_width == 4 else pa.int64())
    return cells


def _spelled(values: pa.Array, key_type: KeyType) -> pa.Array:
    kind = values.type
    if (
        pa.types.is_fixed_size_binary(kind)
        and not pa.types.is_decimal(kind)
        and kind.byte_width == _UUID_BYTES
    ):
        return from_texts([_uuid_or_text(value, key_type) for value in values.to_pylist()])
    texts = values.cast(pa.large_string())
    if pa.types.is_floating(kind):
        return pc.replace_substring_regex(texts, "^-(0|nan)$", r"\1")
    if pa.types.is_decimal(kind) and to_mask(pc.match_substring(texts, "E")).any():
        return from_texts(["" if value is None else format(value, "f") for value in values.to_pylist()])
    return texts


def _uuid_or_text(value: bytes | None, key_type: KeyType) -> str:
    """Many programs store a UUID as 16 bytes without saying so."""
    if value is None:
        return ""
    text = value.decode(errors="surrogateescape")
    is_text = key_type.kind != "uuid" and text.rstrip("\0").isprintable() and any(value)
    return text if is_text else str(uuid.UUID(bytes=value))
