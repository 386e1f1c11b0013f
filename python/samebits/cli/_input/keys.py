"""Turns a column's cells into keys."""

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import first_uncastable, from_texts, to_mask, to_numpy
from samebits.cli._input.request import CellError, Keys


def read_keys(cells: pa.Array) -> Keys:
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    if not pa.types.is_dictionary(cells.type):
        cells = (cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells).dictionary_encode()
    codes = to_numpy(cells.indices, np.int32)
    try:
        texts = cells.dictionary.cast(pa.large_string())
    except pa.ArrowInvalid:
        code = first_uncastable(cells.dictionary, pa.large_string())
        raise CellError(int(np.argmax(codes == code)), "this key is not UTF-8 text") from None
    if cells.null_count:
        codes = np.where(to_mask(cells.is_valid()), codes, len(texts))
        texts = pa.concat_arrays([texts, from_texts([""])])
    return Keys(codes, texts)
