"""groupby."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from samebits.cli._arrow import Vector
from samebits.cli._errors import counted
from samebits.cli._input.request import Batch, Keys
from samebits.cli._key_types import KeyType
from samebits.cli._output.report import BarChart, Field, Records, Report
from samebits.cli._summaries import key_output
from samebits.cli._summaries.common_keys import in_common_type
from samebits.cli._summaries.numbering import GroupNumbering
from samebits.cli._summaries.reducer import Job, Reducer
from samebits.cli._summaries.summary import Summary
from samebits.cli._summaries.sums import Bins

_LEAST_ROWS_PER_ADD = 1 << 18
# More groups than this come from identifiers, whose letter case is meant.
_MOST_GROUPS_COMPARED = 10_000


@dataclass(frozen=True)
class _Groups:
    """The groups of all the files whose keys have the same types."""

    numbering: GroupNumbering
    reducer: Reducer


class GroupSummary(Summary):
    """Keys of different types are compared only at the end, when there is one of each to convert."""

    def __init__(self, job: Job, device: str = "cpu") -> None:
        super().__init__(job, Bins(0))
        self._device = device
        self._by_types: dict[tuple[KeyType, ...], _Groups] = {}
        self._waiting: list[Batch] = []
        self._waiting_rows = 0
        self._warnings: list[str] = []

    def _groups_of(self, keys: Sequence[Keys]) -> _Groups:
        types = tuple(key.type for key in keys)
        if types not in self._by_types:
            self._by_types[types] = _Groups(GroupNumbering(types), Reducer(self.job, Bins(0, self._device)))
        return self._by_types[types]

    def take(self, keys: list[Keys], reducer: Reducer) -> None:
        """Row i of the keys has bin i of the reducer."""
        groups = self._groups_of(keys)
        groups.reducer.merge(reducer, groups.numbering.number([keys]))

    def _add(self, batch: Batch) -> None:
        if self._waiting and self._groups_of(batch.keys) is not self._groups_of(self._waiting[0].keys):
            self._add_waiting()
        self._waiting.append(batch)
        self._waiting_rows += batch.rows
        # Numbering visits every group, which this many rows pay for.
        if self._waiting_rows >= max(_LEAST_ROWS_PER_ADD, 2 * len(self._groups_of(batch.keys).numbering)):
            self._add_waiting()

    def _add_waiting(self) -> None:
        batches, self._waiting, self._waiting_rows = self._waiting, [], 0
        if not batches:
            return
        groups = self._groups_of(batches[0].keys)
        numbers = groups.numbering.number([batch.keys for batch in batches])
        groups.reducer.grow(len(groups.numbering))
        for batch, bins in zip(
            batches, np.split(numbers, np.cumsum([each.rows for each in batches])), strict=False
        ):
            kept = bins if batch.complete is None else bins[batch.complete]
            groups.reducer.add(len(kept), [kept], batch.values, batch.weights)

    def difference(self, other: "GroupSummary") -> str | None:
        counts = {len(types) for types in [*self._by_types, *other._by_types]}
        return None if len(counts) == 1 else "how often --key was given"

    def _merge(self, other: "GroupSummary") -> None:
        for groups in other._by_types.values():
            self.take(groups.numbering.keys(), groups.reducer)

    def _all_groups(self) -> _Groups:
        self._add_waiting()
        parts = list(self._by_types.values())
        # A saved result that names no type may spell one number in two ways.
        if len(parts) == 1 and KeyType("unknown number") not in next(iter(self._by_types)):
            return parts[0]
        columns = []
        for name, keys in zip(
            self.names, zip(*(part.numbering.keys() for part in parts), strict=True), strict=False
        ):
            converted, warning = in_common_type(name, keys)
            columns.append(converted)
            if warning and warning not in self._warnings:
                self._warnings.append(warning)
        self._by_types, self._device = {}, "cpu"
        for keys, part in zip(zip(*columns, strict=True), parts, strict=True):
            self.take(list(keys), part.reducer)
        return next(iter(self._by_types.values()))

    def _sorted(self) -> tuple[Reducer, Vector, list[Keys]]:
        """The totals, their bins in the order of the keys, and the keys in that order."""
        groups = self._all_groups()
        keys = groups.numbering.keys()
        order = np.lexsort([key_output.ranks(key) for key in reversed(keys)])
        return groups.reducer, order, [replace(key, codes=key.codes[order]) for key in keys]

    def report(self) -> Report:
        reducer, order, sorted_keys = self._sorted()
        keys, labels, warnings = [], [], list(self._warnings)
        for name, key in zip(self.names, sorted_keys, strict=False):
            texts, is_text = key_output.printed(key), not key.type.is_number
            keys.append(Field(name, texts if is_text else list(map(key_output.as_number, texts)), is_text))
            labels.append(Field(name, [text or "(missing)" for text in texts], is_text))
            if key.type.kind == "text" and len(order) <= _MOST_GROUPS_COMPARED:
                warnings += filter(None, [key_output.look_alikes(keys[-1])])
        measures = [
            Field(name, np.array(values, object)[order].tolist())
            for name, values in reducer.results().items()
        ]
        key_values = keys[0].values if len(keys) == 1 else zip(*(key.values for key in keys), strict=True)
        records = Records({"key": key_values} | {each.name: each.values for each in measures})
        panels = [Field(f"{each.name} of {self.names[-1]}", each.values) for each in measures[1:]] or measures
        groups = counted(len(order), "group")
        has_column = len(self.names) > len(keys)
        return Report(
            self._totals() | {"groups": records},
            [*keys, *measures],
            shown=[*labels, *measures],
            bars=panels[0],
            footer=self._footer(groups) if has_column else f"{counted(self.count, 'row')}, {groups}",
            chart=BarChart(labels, panels),
            warnings=warnings,
        )

    def state(self) -> dict[str, Any]:
        # Sorted, so that the order of the rows leaves no trace in the file.
        reducer, order, keys = self._sorted()
        in_order = Reducer(self.job, Bins(len(order)))
        in_order.merge(reducer, np.argsort(order))
        saved = [asdict(key.type) | {"texts": key_output.by_row(key.texts.to_pylist(), key)} for key in keys]
        return in_order.state() | {"keys": saved}
