"""bincount."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import samebits
from samebits.cli._decimals import ValueType
from samebits.cli._errors import counted
from samebits.cli._input.request import Batch
from samebits.cli._output.report import Axis, BinChart, Field, Report, as_floats
from samebits.cli._summaries.reducer import Reducer
from samebits.cli._summaries.summary import Job, State, Summary

# A longer table leaves out its empty bins.
_MOST_ROWS_IN_FULL = 64


class CountSummary(Summary):
    def __init__(self, job: Job, value_type: ValueType, size: int, device: str) -> None:
        super().__init__(job)
        self._reducer = Reducer(job, value_type, size, device)

    def _add(self, batch: Batch) -> None:
        bins = batch.positions[0]
        if len(bins) and not self.job.bytes:
            self._reducer.grow(int(samebits.max(bins)) + 1)
        self._reducer.add(batch.values, bins)

    def _merge(self, other: "CountSummary") -> None:
        self._reducer.merge(other._reducer)

    def report(self) -> Report:
        results = self._reducer.results()
        counts = results["count"]
        bins = range(len(counts))
        listed = [at for at in bins if counts[at] or len(bins) <= _MOST_ROWS_IN_FULL]
        shown = [Field(self.names[0], listed)]
        if self.job.bytes:
            shown.append(Field("", [chr(at) if at < 128 else "" for at in listed], is_text=True))
        shown += [Field(name, [values[at] for at in listed]) for name, values in results.items()]
        axis = Axis(self.names[0], np.arange(max(len(bins), 1) + 1) - 0.5, whole=True)
        heights = as_floats(results.get("sum", counts) or [0])
        return Report(
            self._totals() | {f"{name}s": values for name, values in results.items()},
            [Field("value", bins), *(Field(name, values) for name, values in results.items())],
            shown=shown,
            bars=shown[-1],
            footer=counted(self.count, "byte") if self.job.bytes else self._footer(),
            chart=BinChart([axis], heights, f"sum of {self.names[-1]}" if self.job.reductions else "count"),
        )

    def state(self) -> State:
        return self._reducer.state()

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], sections: Sequence[bytes]) -> "CountSummary":
        summary = cls(job, ValueType(), 0, "cpu")
        summary._reducer = Reducer.restore(job, details, sections)
        return summary
