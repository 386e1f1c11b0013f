"""groupby."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from samebits.cli._arrow import Vector
from samebits.cli._decimals import ValueType, joined, layout
from samebits.cli._errors import counted
from samebits.cli._input.request import Batch, Keys
from samebits.cli._key_types import KeyType
from samebits.cli._output.report import BarChart, Field, Records, Report
from samebits.cli._summaries import key_output
from samebits.cli._summaries.common_keys import in_common_type
from samebits.cli._summaries.numbering import GroupNumbering
from samebits.cli._summaries.reducer import Reducer
from samebits.cli._summaries.summary import Job, State, Summary

_LEAST_ROWS_PER_ADD = 1 << 18
# More groups than this come from identifiers, whose letter case is meant.
_MOST_GROUPS_COMPARED = 10_000


@dataclass(frozen=True)
class _Groups:
    """The groups of all the files whose keys have the same types."""

    numbering: GroupNumbering
    reducer: Reducer

    def take(self, keys: list[Keys], reducer: Reducer) -> None:
        self.reducer.merge(reducer, self.numbering.number([keys]))


class GroupSummary(Summary):
    """Keys of different types are compared only at the end, when there is one of each to convert."""

    def __init__(self, job: Job, value_type: ValueType, key_types: Sequence[KeyType], device: str) -> None:
        """`key_types` are those of any one file."""
        super().__init__(job)
        self._value_type = value_type
        self._device = device
        self._key_count = len(key_types)
        self._by_types: dict[tuple[KeyType, ...], _Groups] = {}
        self._groups_of(key_types, value_type)
        self._waiting: list[Batch] = []
        self._waiting_rows = 0
        self._warnings: list[str] = []

    def _groups_of(self, key_types: Sequence[KeyType], value_type: ValueType) -> _Groups:
        types = tuple(key_types)
        if types not in self._by_types:
            self._by_types[types] = _Groups(
                GroupNumbering(types), Reducer(self.job, value_type, 0, self._device)
            )
        return self._by_types[types]

    def _add(self, batch: Batch) -> None:
        if self._waiting and _layout(batch) != _layout(self._waiting[0]):
            self._add_waiting()
        self._waiting.append(batch)
        self._waiting_rows += batch.rows
        # Numbering and adding both visit every group, which this many rows pay for.
        known = sum(len(groups.numbering) for groups in self._by_types.values())
        if self._waiting_rows >= max(_LEAST_ROWS_PER_ADD, 2 * known):
            self._add_waiting()

    def _add_waiting(self) -> None:
        batches, self._waiting, self._waiting_rows = self._waiting, [], 0
        if not batches:
            return
        groups = self._groups_of([key.type for key in batches[0].keys], self._value_type)
        bins = groups.numbering.number([batch.keys for batch in batches])
        groups.reducer.grow(len(groups.numbering))
        if any(batch.complete is not None for batch in batches):
            masks = [np.ones(each.rows, bool) if each.complete is None else each.complete for each in batches]
            bins = bins[np.concatenate(masks)]
        values = [batch.values for batch in batches if batch.values is not None]
        weights = [batch.weights for batch in batches if batch.weights is not None]
        groups.reducer.add(
            joined(values) if self.job.reductions else None, bins, joined(weights) if weights else None
        )

    def difference(self, other: "GroupSummary") -> str | None:
        return None if self._key_count == other._key_count else "how often --key was given"

    def _merge(self, other: "GroupSummary") -> None:
        for types, groups in other._by_types.items():
            self._groups_of(types, groups.reducer.value_type).take(groups.numbering.keys(), groups.reducer)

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
        united = self._groups_of([column[0].type for column in columns], parts[0].reducer.value_type)
        for at, part in enumerate(parts):
            united.take([column[at] for column in columns], part.reducer)
        return united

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
        measures = [Field(name, values) for name, values in reducer.results(order).items()]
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

    def state(self) -> State:
        # Sorted, so that the order of the rows leaves no trace in the file.
        reducer, order, keys = self._sorted()
        in_order = Reducer(self.job, reducer.value_type, len(order), "cpu")
        in_order.merge(reducer, np.argsort(order))
        details, sections = in_order.state()
        return details | key_output.saved_keys(keys), sections

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], sections: Sequence[bytes]) -> "GroupSummary":
        reducer, keys = Reducer.restore(job, details, sections), key_output.restored_keys(details)
        types = [key.type for key in keys]
        summary = cls(job, reducer.value_type, types, "cpu")
        summary._groups_of(types, reducer.value_type).take(keys, reducer)
        return summary


def _layout(batch: Batch) -> object:
    return [key.type for key in batch.keys], [
        layout(each) for each in (batch.values, batch.weights) if each is not None
    ]
