"""Gives each distinct key, or combination of keys, a bin's number."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import Vector, from_numpy, to_numpy
from samebits.cli._input.request import Keys
from samebits.cli._key_types import KeyType


class _Numbering:
    """Numbers values in the order of their first appearance."""

    def __init__(self, kind: pa.DataType) -> None:
        self.known = pa.nulls(0, kind)

    def number(self, arrays: Sequence[pa.Array]) -> Vector:
        # Arrow keeps no hash table between calls, so the known values go first and keep their numbers.
        encoded = pa.concat_arrays([self.known, *arrays]).dictionary_encode()
        numbers = to_numpy(encoded.indices, np.int32)[len(self.known) :]
        self.known = encoded.dictionary
        return numbers


class GroupNumbering:
    """A call costs time for every known group, so give it at least as many rows."""

    def __init__(self, key_types: Sequence[KeyType]) -> None:
        self._types = key_types
        self._texts = [_Numbering(pa.large_string()) for _ in key_types]
        # Each numbers the pairs of (the group by the keys so far, the next key).
        self._pairs = [_Numbering(pa.int64()) for _ in key_types[1:]]

    def __len__(self) -> int:
        return len((self._pairs or self._texts)[-1].known)

    def number(self, batches: Sequence[Sequence[Keys]]) -> Vector:
        """The group of every row of these batches."""
        groups = self._number_key(0, batches)
        for key, pairs in enumerate(self._pairs, start=1):
            groups = pairs.number(
                [from_numpy(groups.astype(np.int64) << 32 | self._number_key(key, batches))]
            )
        return groups

    def _number_key(self, key: int, batches: Sequence[Sequence[Keys]]) -> Vector:
        parts = [batch[key] for batch in batches]
        numbers = self._texts[key].number([part.texts for part in parts])
        by_part = np.split(numbers, np.cumsum([len(part.texts) for part in parts[:-1]], dtype=np.int64))
        return np.concatenate([own.take(part.codes) for own, part in zip(by_part, parts, strict=True)])

    def keys(self) -> list[Keys]:
        """The keys of every group."""
        groups = np.arange(len(self))
        codes = []
        for pairs in reversed(self._pairs):
            packed = to_numpy(pairs.known, np.int64)[groups]
            codes.append(packed & 0xFFFFFFFF)
            groups = packed >> 32
        return [
            Keys(own, texts.known, key_type)
            for own, texts, key_type in zip([groups, *codes[::-1]], self._texts, self._types, strict=True)
        ]
