"""Parquet files."""

import json
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from samebits.cli._arrow import from_numpy, nulled, respelled, to_numpy
from samebits.cli._input import binary
from samebits.cli._input.request import Column, Piece
from samebits.cli._input.sources import Source
from samebits.cli._key_types import SECONDS_IN_A_DAY, SECONDS_IN_A_MONTH, KeyType

_NANOSECONDS_IN_A_SECOND = 10**9
_SECONDS_IN_A_WRAP = 2**64 // _NANOSECONDS_IN_A_SECOND


class ParquetTable(binary.TypedTable):
    """The file's columns, and then any that the names of its folders give."""

    def __init__(self, source: Source, columns: Sequence[Column], cleanup: ExitStack) -> None:
        # An open file, because pyarrow would take a name such as s3://... for an address.
        self._stream = cleanup.enter_context(pa.OSFile(os.fsencode(source.path)))
        self._file = self._opened()
        schema = self._file.schema_arrow
        self._constants = [value for name, value in source.partition.items() if name not in schema.names]
        names = [*schema.names, *(name for name in source.partition if name not in schema.names)]
        self._width = len(schema)
        if self._width == 1:
            columns = [replace(column, selector=column.selector or names[0] or None) for column in columns]
        super().__init__(source, names, columns)
        fields = [*schema, *(pa.field("", value.type) for value in self._constants)]
        leaves = {leaf.path: leaf for leaf in map(self._file.schema.column, range(len(self._file.schema)))}
        self._leaves = [leaves.get(names[position]) for position in self._chosen]
        self.types = [_plain_type(fields[position].type) for position in self._chosen]
        # For each column whose stored values would mean nothing as keys, what turns one into text.
        self._spellings: dict[int, Callable[[Any], str]] = {}
        for which, (column, position, kind) in enumerate(zip(columns, self._chosen, self.types, strict=True)):
            extension, details = _extension(fields[position])
            is_interval, is_period = self._logical_type(which) == "INTERVAL", extension == "pandas.period"
            # An unknown type's integers may count anything.
            is_unknown = extension and not extension.startswith("arrow.") and pa.types.is_integer(kind)
            is_time = is_interval or is_period or pa.types.is_temporal(kind)
            if (
                pa.types.is_nested(kind)
                or (is_unknown and not is_period)
                or (is_time and column.read_as != "key")
            ):
                wanted = "a key" if column.read_as == "key" else "a number"
                raise self._refuse(position, "an interval" if is_interval else extension or kind, wanted)
            if is_interval or is_period:
                self._spellings[position] = (
                    _interval_ticks if is_interval else self._periods(position, details)
                )
                self.types[which] = pa.string()

    def _periods(self, position: int, details: bytes) -> Callable[[int], str]:
        """Only pandas knows what its ordinals stand for."""
        try:
            import pandas

            frequency = pandas.Period(ordinal=0, freq=json.loads(details)["freq"]).freq
        except (ImportError, LookupError, ValueError) as error:
            raise self._refuse(
                position, "a Period", f"read without a pandas that knows it ({error})"
            ) from None
        return lambda ordinal: str(pandas.Period(ordinal=ordinal, freq=frequency))

    def _logical_type(self, column: int) -> str | None:
        leaf = self._leaves[column]
        # pyarrow gives an interval's logical type as unknown.
        return leaf and ("INTERVAL" if leaf.converted_type == "INTERVAL" else leaf.logical_type.type)

    def _opened(self, int96_unit: str = "ns") -> pyarrow.parquet.ParquetFile:
        return pyarrow.parquet.ParquetFile(
            self._stream,
            pre_buffer=False,
            buffer_size=1 << 20,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
        )

    def key_type(self, column: int) -> KeyType:
        special = {"UUID": KeyType("uuid"), "INTERVAL": KeyType("duration", 3)}
        return special.get(self._logical_type(column) or "") or super().key_type(column)

    def pieces(self) -> Iterator[Callable[[], Piece]]:
        return self._pieces(self._batches(), self._file.metadata.num_rows)

    def _batches(self) -> Iterator[list[pa.Array]]:
        is_int96 = [leaf is not None and leaf.physical_type == "INT96" for leaf in self._leaves]
        if not any(is_int96):
            yield from self._read(self._file)
            return
        by_arrow = (self._file.metadata.created_by or "").startswith("parquet-cpp")
        for fine, coarse in zip(self._read(self._file), self._read(self._opened("s")), strict=True):
            yield [
                _ticks(*both, by_arrow=by_arrow) if flag else both[0]
                for flag, *both in zip(is_int96, fine, coarse, strict=True)
            ]

    def _read(self, file: pyarrow.parquet.ParquetFile) -> Iterator[list[pa.Array]]:
        names = list(dict.fromkeys(self._all_names[at] for at in self._chosen if at < self._width))
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(binary.BATCH_ROWS, [group], names):
                yield [self._column(batch, position) for position in self._chosen]

    def _column(self, batch: pa.RecordBatch, position: int) -> pa.Array:
        if position >= self._width:
            return pa.repeat(self._constants[position - self._width], batch.num_rows)
        name = self._all_names[position]
        # Columns that share a name are read together, in the file's order.
        cells = batch.column(batch.schema.get_all_field_indices(name)[self._all_names[:position].count(name)])
        plain = _plain_type(cells.type)
        cells = (cells.storage if isinstance(cells, pa.ExtensionArray) else cells).cast(plain)
        return respelled(cells, self._spellings[position]) if position in self._spellings else cells


def _extension(field: pa.Field) -> tuple[str, bytes]:
    """The name and the details of a type that a library has built on a stored one."""
    if isinstance(field.type, pa.BaseExtensionType):
        return field.type.extension_name, getattr(field.type, "__arrow_ext_serialize__", bytes)()
    notes = field.metadata or {}
    name = notes.get(b"ARROW:extension:name", b"").decode(errors="replace")
    return name, notes.get(b"ARROW:extension:metadata", b"")


def _interval_ticks(stored: bytes) -> str:
    months, days, milliseconds = struct.unpack("<3I", stored)
    return str(1000 * (months * SECONDS_IN_A_MONTH + days * SECONDS_IN_A_DAY) + milliseconds)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Without the wrappings that change no value."""
    if isinstance(kind, pa.BaseExtensionType):
        return pa.bool_() if kind.extension_name == "arrow.bool8" else _plain_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_date(kind):
        return pa.date32()
    return pa.large_binary() if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind) else kind


def _ticks(nanoseconds: pa.Array, seconds: pa.Array, *, by_arrow: bool) -> pa.Array:
    """Spark's INT96 times as decimals. In int64 nanoseconds, those outside 1678 to 2261 have wrapped."""
    wrapped, whole = to_numpy(nanoseconds, np.int64), to_numpy(seconds, np.int64)
    if by_arrow:
        # Older Arrow gave times before 1970 a negative time of day, which reads as 2^64 ns too late.
        unwrapped = wrapped // _NANOSECONDS_IN_A_SECOND
        is_late = (wrapped < 0) & (np.abs(whole - unwrapped - _SECONDS_IN_A_WRAP) <= 1)
        whole = np.where(is_late, unwrapped, whole)
    rest = wrapped - whole * _NANOSECONDS_IN_A_SECOND
    scale = from_numpy(np.array([_NANOSECONDS_IN_A_SECOND])).cast(pa.decimal256(19))[0]
    whole, rest = (from_numpy(part).cast(pa.decimal256(19)) for part in (whole, rest))
    return nulled(pc.add(pc.multiply(whole, scale), rest), seconds.is_null())
