"""What sum, mean, var, std, histogram and bincount keep, and how each reports it."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._errors import counted
from samebits.cli._input.request import Batch
from samebits.cli._output.report import Axis, BinChart, Field, Report, as_floats, edge_labels
from samebits.cli._summaries.reducer import Job, Reducer
from samebits.cli._summaries.sums import Bins

# A longer table of a bincount leaves out its empty bins.
_MOST_ROWS_IN_FULL = 64


class Summary:
    def __init__(self, job: Job, bins: Bins) -> None:
        self.job = job
        self.reducer = Reducer(job, bins)
        # Keys or coordinates, and then the column that is summed.
        self.names: list[str] = []
        # Of each column of numbers: the one that its amounts name, or None.
        self.currencies: list[str | None] = []
        self.count = 0
        self.missing = 0

    def fill(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.count += batch.count
            self.missing += batch.rows - batch.count
            self._add(batch)

    def _add(self, batch: Batch) -> None:
        if self.job.command == "bincount" and batch.count and not self.job.bytes:
            self.reducer.grow(int(samebits.max(batch.positions[0])) + 1)
        self.reducer.add(batch.count, batch.positions, batch.values, batch.weights)

    def difference(self, other: Any) -> str | None:
        """Why a summary of the same job and columns cannot be merged, if it cannot."""
        is_same = self._edges() == other._edges()
        return None if is_same else "their bins; give every shard the same --range and --bins"

    def merge(self, other: "Summary") -> None:
        self.count += other.count
        self.missing += other.missing
        self.currencies = [own or more for own, more in zip_longest(self.currencies, other.currencies)]
        self._merge(other)

    def _merge(self, other: Any) -> None:
        self.reducer.merge(other.reducer)

    def state(self) -> dict[str, Any]:
        """Its members of a saved file."""
        return self.reducer.state() | {"edges": self._edges()}

    def report(self) -> Report:
        results = [Field(name, values) for name, values in self.reducer.results().items()]
        if self.job.command == "histogram":
            return self._histogram_report(results)
        if self.job.command == "bincount":
            return self._bincount_report(results)
        document = self._totals() | {self.job.command: results[-1].values[0]}
        fields = [Field(name, [value]) for name, value in document.items()]
        return Report(document, fields, shown=[Field("column", self.names[-1:], is_text=True), *fields])

    def _histogram_report(self, results: list[Field]) -> Report:
        edges = self.reducer.bins.edges
        shape = tuple(len(along) - 1 for along in edges)
        outside = self.count - int(samebits.sum(self.reducer.counts()))
        listed = self._edges()
        document = self._totals() | {"outside": outside, "edges": listed[0] if len(listed) == 1 else listed}
        for result in results:
            document[f"{result.name}s"] = np.array(result.values, object).reshape(shape).tolist()
        prefixes = [""] if len(shape) == 1 else ["x_", "y_"]
        bounds = [
            Field(prefix + side, along[bins.ravel() + offset].tolist())
            for prefix, along, bins in zip(prefixes, edges, np.indices(shape), strict=True)
            for offset, side in enumerate(("low", "high"))
        ]
        axes = [Axis(name, along, self.job.log) for name, along in zip(self.names, edges, strict=False)]
        return Report(
            document,
            [*bounds, *results],
            shown=[Field(self.names[0], _intervals(edges[0]), is_text=True), *results],
            bars=results[-1],
            footer=self._footer(f"{outside:,} in no bin"),
            chart=self._chart(axes, as_floats(results[-1].values).reshape(shape)),
        )

    def _bincount_report(self, results: list[Field]) -> Report:
        bins = range(self.reducer.bins.size)
        listed = [at for at in bins if results[0].values[at] or len(bins) <= _MOST_ROWS_IN_FULL]
        shown = [Field(self.names[0], listed)]
        if self.job.bytes:
            shown.append(Field("", [chr(at) if at < 128 else "" for at in listed], is_text=True))
        shown += [Field(result.name, [result.values[at] for at in listed]) for result in results]
        axis = Axis(self.names[0], np.arange(max(len(bins), 1) + 1) - 0.5, whole=True)
        return Report(
            self._totals() | {f"{result.name}s": result.values for result in results},
            [Field("value", bins), *results],
            shown=shown,
            bars=shown[-1],
            footer=counted(self.count, "byte") if self.job.bytes else self._footer(),
            chart=self._chart([axis], as_floats(results[-1].values or [0])),
        )

    def _chart(self, axes: list[Axis], heights: Vector) -> BinChart:
        return BinChart(axes, heights, f"sum of {self.names[-1]}" if self.job.reductions else "count")

    def _edges(self) -> list[list[float]]:
        return [along.tolist() for along in self.reducer.bins.edges]

    def _totals(self) -> dict[str, Any]:
        return {"count": self.count, "missing": self.missing}

    def _footer(self, *more: str) -> str:
        return ", ".join([counted(self.count, "value"), f"{self.missing:,} missing", *more])


def _intervals(edges: Vector) -> list[str]:
    labels = edge_labels(edges)
    width = max(map(len, labels))
    intervals = [f"[{labels[at]:>{width}}, {labels[at + 1]:>{width}})" for at in range(len(labels) - 1)]
    intervals[-1] = intervals[-1][:-1] + "]"
    return intervals
