"""A count and the job's reductions, for each of some bins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._decimals import Decimals, Values, ValueType
from samebits.cli._output.report import Value
from samebits.cli._reductions import REDUCTIONS, Operation, Reduction
from samebits.cli._summaries.decimal_totals import DecimalTotals
from samebits.cli._summaries.products import ProductTotals
from samebits.cli._summaries.summary import Job, State
from samebits.cli._summaries.unrounded import unrounded_sums


class Reducer:
    """Floats, or else integers, go to accumulators, and decimals to totals of their own. Integers that meet
    another type become decimals, which hold them exactly, so only floats ever stay beside decimals."""

    def __init__(self, job: Job, value_type: ValueType, size: int, device: str) -> None:
        self._job = job
        self._device = device
        self._reductions = {
            name: REDUCTIONS[name] for name in job.reductions if not REDUCTIONS[name].multiplies(job.weighted)
        }
        multiplies = len(self._reductions) < len(job.reductions)
        self._products = ProductTotals(size, job.places or 0, device) if multiplies else None
        self._counts = samebits.Accumulator(size, dtype="int64", reduce="count", device=device)
        self._binary_type = value_type.binary
        self._accumulators = self._empty_accumulators()
        self._decimals = None if value_type.places is None else self._empty_decimals(value_type.places)

    @property
    def size(self) -> int:
        return int(self._counts.shape[0])

    @property
    def value_type(self) -> ValueType:
        return ValueType(self._binary_type, self._decimals.places if self._decimals else None)

    @property
    def _holds_integers(self) -> bool:
        return self._binary_type not in (None, "float64")

    def _operation(self, reduction: Reduction) -> Operation:
        """Under --places, the integers stand for decimals."""
        return reduction.operation if self._job.places is None else reduction.decimal_operation

    def _empty_accumulators(self) -> dict[Operation, samebits.Accumulator]:
        operations = map(self._operation, self._reductions.values()) if self._binary_type else ()
        return {
            each: samebits.Accumulator(self.size, dtype=self._binary_type, reduce=each, device=self._device)
            for each in operations
        }

    def _empty_decimals(self, places: int) -> DecimalTotals:
        operations = (reduction.decimal_operation for reduction in self._reductions.values())
        return DecimalTotals(operations, self.size, places, self._device)

    def grow(self, size: int) -> None:
        if size > self.size:
            self._resize(size)

    def _resize(self, size: int) -> None:
        for accumulator in (self._counts, *self._accumulators.values()):
            accumulator._resize(size)
        if self._decimals:
            self._decimals.resize(size)
        if self._products:
            self._products.resize(size)

    def add(self, values: Values | None, bins: Vector | None, weights: Values | None = None) -> None:
        """With one bin, `bins` may be None."""
        if self._products and values is not None:
            self._products.add(values, values if weights is None else weights, bins)
        if isinstance(values, Decimals) or (values is not None and self._binary_type is None):
            decimals = (
                values
                if isinstance(values, Decimals)
                else Decimals.from_integers(values, self._job.places or 0)
            )
            self._decimal_totals().add(decimals, bins)
            values = decimals.words[:, 0]
        else:
            for accumulator in self._accumulators.values():
                accumulator.add(values, bins)
        self._counts.add(values if bins is None else None, bins)

    def _decimal_totals(self) -> DecimalTotals:
        """Any integers become decimals."""
        if self._holds_integers:
            self._decimals = self._integers_as_decimals()
            self._binary_type, self._accumulators = None, {}
        self._decimals = self._decimals or self._empty_decimals(0)
        return self._decimals

    def _integers_as_decimals(self) -> DecimalTotals:
        decimals = self._empty_decimals(self._job.places or 0)
        filled = np.flatnonzero(self._counts.to("cpu").result())
        # A sum and a mean share one total.
        for operation, reduction in {
            each.decimal_operation: each for each in self._reductions.values()
        }.items():
            totals = self._accumulators[self._operation(reduction)].to("cpu")
            integers = (
                totals.result().astype(object) if reduction.picks_a_value else unrounded_sums(totals)[0]
            )
            decimals.take(operation, integers[filled], decimals.places, filled)
        return decimals

    def merge(self, other: "Reducer", bins: Vector | None = None) -> None:
        """The other's bin i joins bins[i], by default bin i."""
        bins = np.arange(other.size) if bins is None else bins
        self.grow(int(bins.max(initial=-1)) + 1)
        if other._binary_type != self._binary_type:
            for reducer in (self, other):
                if reducer._holds_integers:
                    reducer._decimal_totals()
        if other._binary_type and not self._binary_type:
            self._binary_type = other._binary_type
            self._accumulators = self._empty_accumulators()
        if np.bincount(bins).max(initial=0) <= 1:
            self._merge_into_distinct(other, bins)
            return
        # Accumulators merge into distinct bins only, so the repeats take turns. Those that are not due go
        # to spare bins, which are then cut off.
        size, waiting = self.size, np.arange(other.size)
        while len(waiting):
            first = np.unique(bins[waiting], return_index=True)[1]
            targets = size + np.arange(other.size)
            targets[waiting[first]] = bins[waiting[first]]
            self._resize(size + other.size)
            self._merge_into_distinct(other, targets)
            self._resize(size)
            waiting = np.delete(waiting, first)

    def _merge_into_distinct(self, other: "Reducer", bins: Vector) -> None:
        if self._products and other._products:
            self._products.merge(other._products, bins)
        if other._decimals:
            self._decimal_totals().merge(other._decimals, bins)
        for operation, accumulator in other._accumulators.items():
            self._accumulators[operation]._merge_into_bins(accumulator.to("cpu"), bins)
        self._counts._merge_into_bins(other._counts.to("cpu"), bins)

    def results(self, order: Vector | None = None) -> dict[str, list[Value]]:
        counts = self._counts.to("cpu").result().tolist()
        is_scaled = self._holds_integers and self._job.places is not None
        decimals = self._integers_as_decimals() if is_scaled else self._decimals
        results: dict[str, list[Value]] = {"count": counts}
        for name in self._job.reductions:
            reduction = REDUCTIONS[name]
            if self._products and name not in self._reductions:
                results[name] = self._products.result(reduction, counts, self._job.ddof, self._job.dtype)
                continue
            binary = None if is_scaled else self._accumulators.get(reduction.operation)
            dtype = None if reduction.picks_a_value else self._job.dtype
            if decimals:
                values = decimals.result(reduction, counts, dtype, binary)
            else:
                values = self._accumulators[reduction.operation].to("cpu").result(dtype=dtype).tolist()
            if reduction.picks_a_value:
                values = [value if count else None for value, count in zip(values, counts, strict=True)]
            results[name] = values
        if order is None:
            return results
        return {name: np.array(values, object)[order].tolist() for name, values in results.items()}

    def state(self) -> State:
        details: dict[str, Any] = {"value_type": self._binary_type}
        if self._decimals:
            details["decimals"] = self._decimals.state()
        if self._products:
            details["products"] = self._products.state()
        return details, [each.to_bytes() for each in (self._counts, *self._accumulators.values())]

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], sections: Sequence[bytes]) -> "Reducer":
        reducer = cls(job, ValueType(details["value_type"]), 0, "cpu")
        loaded = [samebits.Accumulator.from_bytes(section) for section in sections]
        for empty, full in zip((reducer._counts, *reducer._accumulators.values()), loaded, strict=True):
            if (full.reduce, full.dtype, full.shape) != (empty.reduce, empty.dtype, loaded[0].shape[:1]):
                raise ValueError("an accumulator does not match the description")
        reducer._counts = loaded[0]
        reducer._accumulators = dict(zip(reducer._accumulators, loaded[1:], strict=True))
        if "decimals" in details or (job.reductions and not reducer._binary_type):
            reducer._decimals = reducer._empty_decimals(0)
            reducer._decimals.load(details["decimals"])
        if reducer._products:
            reducer._products.resize(reducer.size)
            reducer._products.load(details["products"])
        return reducer
