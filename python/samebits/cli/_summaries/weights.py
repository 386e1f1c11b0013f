"""The sums of a histogram's weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._decimals import Decimals, Values, ValueType
from samebits.cli._output.report import Value
from samebits.cli._reductions import REDUCTIONS
from samebits.cli._summaries.decimal_totals import DecimalTotals
from samebits.cli._summaries.summary import Job, State
from samebits.cli._summaries.unrounded import FLOAT_UNIT_BITS, unrounded_sums


class WeightSums:
    """A Histogram adds floats and integers alike. Decimals have totals of their own, in row-major order."""

    def __init__(self, job: Job, value_type: ValueType, histogram: samebits.Histogram) -> None:
        self._job = job
        self._histogram = histogram
        self._edges = histogram.edges
        self._binary_type = value_type.binary
        self._decimals = None if value_type.places is None else self._empty_decimals(value_type.places)

    def _empty_decimals(self, places: int) -> DecimalTotals:
        return DecimalTotals(["sum"], math.prod(self._histogram.shape), places, self._histogram.device)

    def _decimal_totals(self) -> DecimalTotals:
        self._decimals = self._decimals or self._empty_decimals(self._job.places or 0)
        return self._decimals

    def add(self, coordinates: Sequence[Vector], weights: Values) -> None:
        if not isinstance(weights, Decimals):
            self._histogram.fill(*coordinates, weights=weights)
            return
        axes = list(zip(self._edges, coordinates, strict=True))
        inside = np.logical_and.reduce([(edges[0] <= along) & (along <= edges[-1]) for edges, along in axes])
        # Without the outer edges, a value on the last one stays in the last bin.
        indices = [np.searchsorted(edges[1:-1], along[inside], "right") for edges, along in axes]
        self._decimal_totals().add(weights[inside], np.ravel_multi_index(indices, self._histogram.shape))

    def merge(self, other: "WeightSums") -> None:
        self._histogram += other._histogram
        types = {each for each in (self._binary_type, other._binary_type) if each}
        self._binary_type = "float64" if "float64" in types else min(types, default=None)
        if other._decimals or types == {"int64", "uint64"}:
            self._decimal_totals().merge(other._decimals or self._empty_decimals(0), slice(None))

    def results(self, counts: list[int]) -> list[Value]:
        histogram = self._histogram.to("cpu")
        if self._decimals is None and self._job.places is None:
            return list(histogram.result(dtype=self._job.dtype or "float64").ravel().tolist())
        decimals, has_floats = self._empty_decimals(0), self._binary_type == "float64"
        if self._decimals:
            decimals.merge(self._decimals, slice(None))
        if not has_floats:
            integers = unrounded_sums(histogram)[0] >> FLOAT_UNIT_BITS
            decimals.take("sum", integers, self._job.places or 0, slice(None))
        return decimals.result(REDUCTIONS["sum"], counts, self._job.dtype, histogram if has_floats else None)

    def state(self) -> State:
        details: dict[str, Any] = {"value_type": self._binary_type}
        if self._decimals:
            details["decimals"] = self._decimals.state()
        return details, [self._histogram.to_bytes()]

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], section: bytes) -> "WeightSums":
        sums = cls(job, ValueType(details["value_type"]), samebits.Histogram.from_bytes(section))
        if "decimals" in details:
            sums._decimal_totals().load(details["decimals"])
        return sums
