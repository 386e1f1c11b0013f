"""groupby."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samebits.cli._arrow import Vector, from_numpy, from_texts, nulled, to_mask, to_numpy
from samebits.cli._errors import counted, quoted
from samebits.cli._input.columns import folded
from samebits.cli._input.request import Batch, Keys
from samebits.cli._output.report import BarChart, Field, Records, Report, Value
from samebits.cli._summaries.numbering import GroupNumbering
from samebits.cli._summaries.summary import Job, Reducer, Summary

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_LEAST_ROWS_PER_ADD = 1 << 18
# More groups than this come from identifiers, whose letter case is meant.
_MOST_GROUPS_COMPARED = 10_000
_INT64_DIGITS = 18


class GroupSummary(Summary):
    def __init__(self, job: Job, numeric_keys: list[bool], device: str) -> None:
        super().__init__(job)
        # Whether the files stored each key as a number. Groups are told apart by their text either way.
        self._numeric_keys = numeric_keys
        self._numbering = GroupNumbering(len(numeric_keys))
        self._reducer = Reducer(job, 0, device)
        self._waiting: list[Batch] = []
        self._waiting_rows = 0

    def _add(self, batch: Batch) -> None:
        self._waiting.append(batch)
        self._waiting_rows += batch.rows
        # Numbering and adding both visit every group, which this many rows pay for.
        if self._waiting_rows >= max(_LEAST_ROWS_PER_ADD, 2 * len(self._numbering)):
            self._add_waiting()

    def _add_waiting(self) -> None:
        batches, self._waiting, self._waiting_rows = self._waiting, [], 0
        if not batches:
            return
        groups = self._numbering.number([batch.keys for batch in batches])
        self._reducer.grow(len(self._numbering))
        if any(batch.complete is not None for batch in batches):
            masks = [np.ones(each.rows, bool) if each.complete is None else each.complete for each in batches]
            groups = groups[np.concatenate(masks)]
        values = np.concatenate([batch.numbers[0] for batch in batches]) if self.job.reductions else None
        self._reducer.add(values, groups)

    def difference(self, other: "GroupSummary") -> str | None:
        return None if len(self._numeric_keys) == len(other._numeric_keys) else "how often --key was given"

    def _merge(self, other: "GroupSummary") -> None:
        self._numeric_keys = [all(pair) for pair in zip(self._numeric_keys, other._numeric_keys, strict=True)]
        self._take(other._numbering.keys(), other._reducer)

    def _take(self, keys: list[Keys], reducer: Reducer) -> None:
        groups = self._numbering.number([keys])
        self._reducer.grow(len(self._numbering))
        self._reducer.merge(reducer, groups)

    def _sorted_keys(self) -> tuple[Vector, list[list[str]]]:
        """The groups in order, and the texts of each key in that order."""
        self._add_waiting()
        keys = self._numbering.keys()
        ranks = [_ranks(key.texts, self._numeric_keys[at])[key.codes] for at, key in enumerate(keys)]
        order = np.lexsort(ranks[::-1])
        # Groups that share a key share its string too.
        return order, [np.array(key.texts.to_pylist(), object)[key.codes[order]].tolist() for key in keys]

    def report(self) -> Report:
        order, texts = self._sorted_keys()
        keys = [
            Field(name, list(map(_as_number, own)) if numeric else own, is_text=not numeric)
            for name, own, numeric in zip(self.names, texts, self._numeric_keys, strict=False)
        ]
        measures = [Field(name, values) for name, values in self._reducer.results(order).items()]
        key_values = keys[0].values if len(keys) == 1 else zip(*(key.values for key in keys), strict=True)
        records = Records({"key": key_values} | {each.name: each.values for each in measures})
        labels = [
            Field(key.name, [text or "(missing)" for text in own], key.is_text)
            for key, own in zip(keys, texts, strict=True)
        ]
        panels = [Field(f"{each.name} of {self.names[-1]}", each.values) for each in measures[1:]] or measures
        groups = counted(len(order), "group")
        compared = keys if len(order) <= _MOST_GROUPS_COMPARED else []
        has_column = len(self.names) > len(keys)
        return Report(
            self._totals() | {"groups": records},
            [*keys, *measures],
            shown=[*labels, *measures],
            bars=panels[0],
            footer=self._footer(groups) if has_column else f"{counted(self.count, 'row')}, {groups}",
            chart=BarChart(labels, panels),
            warnings=[warning for key in compared if key.is_text and (warning := _look_alikes(key))],
        )

    def state(self) -> tuple[dict[str, Any], list[bytes]]:
        # Sorted, so that the order of the rows leaves no trace in the file.
        order, texts = self._sorted_keys()
        in_order = Reducer(self.job, len(order), "cpu")
        in_order.merge(self._reducer, np.argsort(order))
        return {"keys": texts, "numeric_keys": self._numeric_keys}, in_order.states()

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], states: Sequence[bytes]) -> "GroupSummary":
        summary = cls(job, details["numeric_keys"], "cpu")
        keys = [Keys(np.arange(len(texts)), from_texts(texts)) for texts in details["keys"]]
        summary._take(keys, Reducer.from_states(job, states))
        return summary


def _look_alikes(key: Field) -> str | None:
    """Keys stay as written, so a slip in typing one makes a second group that a long table hides."""
    seen: dict[str, str] = {}
    for text in dict.fromkeys(map(str, key.values)):
        if (twin := seen.setdefault(folded(text.rstrip(".\0") or text), text)) != text:
            return f"column {quoted(key.name)}: {quoted(twin)} and {quoted(text)} look alike but stay apart"
    return None


def _as_number(text: str) -> Value:
    return None if not text else int(text) if _PLAIN_INTEGER.fullmatch(text) else float(text)


def _ranks(texts: pa.Array, numeric: bool) -> Vector:
    """Missing first, then by value, or else by UTF-8 bytes."""
    lengths = to_numpy(pc.binary_length(texts), np.int64)
    are_integers = to_mask(pc.match_substring_regex(texts, f"^({_PLAIN_INTEGER.pattern})?$")).all()
    if are_integers and lengths.max(initial=0) <= _INT64_DIGITS:
        values = to_numpy(nulled(texts, from_numpy(lengths == 0)).cast(pa.int64()), np.int64)
        order = np.lexsort((values, lengths > 0))
    elif are_integers or numeric:
        places = [(Decimal({"": "-inf", "nan": "inf"}.get(text, text)), text) for text in texts.to_pylist()]
        order = np.array(sorted(range(len(places)), key=places.__getitem__), np.int64)
    else:
        order = to_numpy(pc.sort_indices(texts), np.int64)
    return np.argsort(order)
