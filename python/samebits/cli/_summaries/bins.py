"""histogram."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._input.request import Batch
from samebits.cli._output.report import Axis, BinChart, Field, Report, Value, as_floats, edge_labels
from samebits.cli._summaries.summary import Job, State, Summary
from samebits.cli._summaries.weights import WeightSums


class BinSummary(Summary):
    def __init__(self, job: Job, counts: samebits.Histogram, weights: WeightSums | None) -> None:
        super().__init__(job)
        self._counts = counts
        self._weights = weights
        self._edges = list(counts.edges)

    def _add(self, batch: Batch) -> None:
        self._counts.fill(*batch.positions)
        if self._weights and batch.values is not None and batch.count:
            self._weights.add(batch.positions, batch.values)

    def difference(self, other: "BinSummary") -> str | None:
        if [edges.tolist() for edges in self._edges] == [edges.tolist() for edges in other._edges]:
            return None
        return "their bins; give every shard the same --range and --bins"

    def _merge(self, other: "BinSummary") -> None:
        self._counts += other._counts
        if self._weights and other._weights:
            self._weights.merge(other._weights)

    def report(self) -> Report:
        counts = self._counts.to("cpu").result()
        results: dict[str, list[Value]] = {"count": counts.ravel().tolist()}
        if self._weights:
            results["sum"] = self._weights.results(counts.ravel().tolist())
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

    def _bounds(self, shape: tuple[int, ...]) -> list[Field]:
        prefixes = [""] if len(shape) == 1 else ["x_", "y_"]
        return [
            Field(prefix + side, edges[bins.ravel() + offset].tolist())
            for prefix, edges, bins in zip(prefixes, self._edges, np.indices(shape), strict=True)
            for offset, side in enumerate(("low", "high"))
        ]

    def state(self) -> State:
        details, sections = self._weights.state() if self._weights else ({"value_type": None}, [])
        return details, [self._counts.to_bytes(), *sections]

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], sections: Sequence[bytes]) -> "BinSummary":
        if len(sections) != 1 + len(job.reductions):
            raise ValueError("the histograms do not match the description")
        weights = WeightSums.restore(job, details, sections[1]) if job.reductions else None
        return cls(job, samebits.Histogram.from_bytes(sections[0]), weights)


def _intervals(edges: Vector) -> list[str]:
    labels = edge_labels(edges)
    width = max(map(len, labels))
    intervals = [f"[{labels[at]:>{width}}, {labels[at + 1]:>{width}})" for at in range(len(labels) - 1)]
    intervals[-1] = intervals[-1][:-1] + "]"
    return intervals
