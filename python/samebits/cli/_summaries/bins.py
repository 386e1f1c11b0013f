"""histogram."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._input.request import Batch
from samebits.cli._output.report import Axis, BinChart, Field, Report, Value, as_floats, edge_labels
from samebits.cli._summaries.summary import Job, Summary


class BinSummary(Summary):
    def __init__(self, job: Job, histograms: list[samebits.Histogram]) -> None:
        """The histograms are one for the counts and, if there are weights, one for their sums."""
        super().__init__(job)
        self._histograms = histograms
        self._edges = list(histograms[0].edges)

    def _add(self, batch: Batch) -> None:
        coordinates = batch.numbers[: len(self._edges)]
        self._histograms[0].fill(*coordinates)
        if self.job.reductions and batch.count:
            self._histograms[1].fill(*coordinates, weights=batch.numbers[-1])

    def difference(self, other: "BinSummary") -> str | None:
        if [edges.tolist() for edges in self._edges] == [edges.tolist() for edges in other._edges]:
            return None
        return "their bins; give every shard the same --range and --bins"

    def _merge(self, other: "BinSummary") -> None:
        self._histograms = [own + more for own, more in zip(self._histograms, other._histograms, strict=True)]

    def report(self) -> Report:
        counts = self._histograms[0].to("cpu").result()
        results: dict[str, list[Value]] = {"count": counts.ravel().tolist()}
        if self.job.reductions:
            results["sum"] = self._sums()
        outside = self.count - int(samebits.sum(counts))
        edges = [each.tolist() for each in self._edges]
        document = self._totals() | {"outside": outside, "edges": edges[0] if len(edges) == 1 else edges}
        for name, values in results.items():
            document[f"{name}s"] = np.array(values, object).reshape(counts.shape).tolist()

        measures = [Field(name, values) for name, values in results.items()]
        chart = BinChart(
            [Axis(name, each, self.job.log) for name, each in zip(self.names, self._edges, strict=False)],
            as_floats(measures[-1].values).reshape(counts.shape),
            f"sum of {self.names[-1]}" if self.job.reductions else "count",
        )
        return Report(
            document,
            [*self._bounds(counts.shape), *measures],
            shown=[Field(self.names[0], _intervals(self._edges[0]), is_text=True), *measures],
            bars=measures[-1],
            footer=self._footer(f"{outside:,} in no bin"),
            chart=chart,
        )

    def _sums(self) -> list[Value]:
        sums = self._histograms[1].to("cpu").result(dtype=self.job.dtype or "float64").ravel()
        if self.job.places is None:
            return list(sums.tolist())
        if (np.abs(sums) >= 2.0**53).any():
            raise OverflowError
        return self.job.decimals(sums)

    def _bounds(self, shape: tuple[int, ...]) -> list[Field]:
        prefixes = [""] if len(shape) == 1 else ["x_", "y_"]
        return [
            Field(prefix + side, edges[bins.ravel() + offset].tolist())
            for prefix, edges, bins in zip(prefixes, self._edges, np.indices(shape), strict=True)
            for offset, side in enumerate(("low", "high"))
        ]

    def state(self) -> tuple[dict[str, Any], list[bytes]]:
        return {}, [histogram.to_bytes() for histogram in self._histograms]

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], states: Sequence[bytes]) -> "BinSummary":
        del details
        if len(states) != 1 + len(job.reductions):
            raise ValueError("the histograms do not match the description")
        return cls(job, [samebits.Histogram.from_bytes(state) for state in states])


def _intervals(edges: Vector) -> list[str]:
    labels = edge_labels(edges)
    width = max(map(len, labels))
    intervals = [f"[{labels[at]:>{width}}, {labels[at + 1]:>{width}})" for at in range(len(labels) - 1)]
    intervals[-1] = intervals[-1][:-1] + "]"
    return intervals
