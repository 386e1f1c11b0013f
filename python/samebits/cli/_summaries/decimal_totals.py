"""Sums and extremes of decimals, which may be wider than any accumulator's values."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._decimals import WORD_BITS, Decimals
from samebits.cli._output.report import Value
from samebits.cli._reductions import DecimalOperation, Reduction
from samebits.cli._summaries.unrounded import FLOAT_UNIT_BITS, rounded_once, unrounded_sums

# How two totals combine, and what an empty bin holds.
_OPERATIONS: dict[DecimalOperation, tuple[np.ufunc, float]] = {
    "sum": (np.add, 0),
    "min": (np.minimum, math.inf),
    "max": (np.maximum, -math.inf),
}

Floats = samebits.Accumulator | samebits.Histogram


class DecimalTotals:
    """For each operation and bin, one of Python's integers, which stands for itself over 10^places."""

    def __init__(self, operations: Iterable[DecimalOperation], size: int, places: int, device: str) -> None:
        self.places = places
        self._size = size
        self._device = device
        self._integers = {each: np.full(size, _OPERATIONS[each][1], object) for each in operations}
        # Sums wait here, a word at a time, by (places, the word's position, its type).
        self._word_sums: dict[tuple[int, int, str], samebits.Accumulator] = {}

    def resize(self, size: int) -> None:
        for operation, integers in self._integers.items():
            more = np.full(max(size - self._size, 0), _OPERATIONS[operation][1], object)
            self._integers[operation] = np.concatenate([integers[:size], more])
        for accumulator in self._word_sums.values():
            accumulator._resize(size)
        self._size = size

    def add(self, values: Decimals, bins: Vector | None) -> None:
        for operation in self._integers:
            if operation == "sum":
                self._add_words(values, bins)
            elif len(values):
                self._add_extremes(operation, values, np.zeros(len(values), int) if bins is None else bins)

    def _add_words(self, values: Decimals, bins: Vector | None) -> None:
        for position, words in enumerate(values.word_columns()):
            key = (values.places, position, words.dtype.name)
            if key not in self._word_sums:
                self._word_sums[key] = samebits.Accumulator(
                    self._size, dtype=words.dtype, device=self._device
                )
            self._word_sums[key].add(words, bins)

    def _add_extremes(self, operation: DecimalOperation, values: Decimals, bins: Vector) -> None:
        # From the highest word down, only the rows that tie for the lead in their bin stay in.
        rows = np.arange(len(values))
        for words in reversed(values.word_columns()):
            best = samebits.scatter(words[rows], bins[rows], self._size, reduce=operation)
            rows = rows[words[rows] == best[bins[rows]]]
        filled, first = np.unique(bins[rows], return_index=True)
        self.take(operation, values[rows[first]].integers(), values.places, filled)

    def take(self, operation: DecimalOperation, integers: Vector, places: int, bins: Vector | slice) -> None:
        """Joins totals with that many places to these bins, which must be distinct."""
        if places > self.places:
            self._integers = {
                each: own * 10 ** (places - self.places) for each, own in self._integers.items()
            }
            self.places = places
        own = self._integers[operation]
        own[bins] = _OPERATIONS[operation][0](own[bins], integers * 10 ** (self.places - places))

    def merge(self, other: "DecimalTotals", bins: Vector | slice) -> None:
        for operation in self._integers:
            self.take(operation, other.integers(operation), other.places, bins)

    def integers(self, operation: DecimalOperation) -> Vector:
        while self._word_sums:
            (places, position, _), accumulator = self._word_sums.popitem()
            self.take("sum", unrounded_sums(accumulator)[0] << position * WORD_BITS, places, slice(None))
        return self._integers[operation]

    def result(
        self, reduction: Reduction, counts: list[int], dtype: str | None, floats: Floats | None
    ) -> list[Value]:
        """`floats` holds the same reduction of the values that were floats, if any file had them.
        The minimum or maximum of an empty bin is arbitrary."""
        integers, unit = self.integers(reduction.decimal_operation), 10**self.places
        if reduction.picks_a_value and floats is not None:
            combine = _OPERATIONS[reduction.decimal_operation][0]
            return list(combine((integers / unit).astype(np.float64), floats.to("cpu").result()).tolist())
        if reduction.picks_a_value or not (reduction.is_quotient or dtype or floats is not None):
            return [Decimal(f"{each}e-{self.places}") if type(each) is int else None for each in integers]
        specials = np.zeros(self._size)
        if floats is not None:
            sums, specials = unrounded_sums(floats)
            integers, unit = (integers << FLOAT_UNIT_BITS) + sums * unit, unit << FLOAT_UNIT_BITS
        return [
            special
            or rounded_once(total, unit * count if reduction.is_quotient else unit, dtype or "float64")
            for total, count, special in zip(integers, counts, specials.tolist(), strict=True)
        ]

    def state(self) -> dict[str, Any]:
        """The integers are text, since many readers of JSON would round them."""
        totals = {
            operation: [str(each) if type(each) is int else None for each in self.integers(operation)]
            for operation in list(self._integers)
        }
        return {"places": self.places, "totals": totals}

    def load(self, state: dict[str, Any]) -> None:
        for operation in list(self._integers):
            empty = _OPERATIONS[operation][1]
            integers = np.array(
                [empty if text is None else int(text) for text in state["totals"][operation]], object
            )
            if len(integers) != self._size:
                raise ValueError("the decimals do not match the accumulators")
            self.take(operation, integers, int(state["places"]), slice(None))
