"""Exact sums for each bin, of floats, integers and decimals alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

import samebits
from samebits import ExactArray
from samebits.cli._arrow import Vector, padded
from samebits.cli._values import Values

# Far more than any float or decimal gives, and few enough to compute with.
_MOST_BITS, MOST_PLACES = 2148, 160

Totals = samebits.Accumulator | samebits.Histogram


@dataclass
class Bins:
    """Rows find their bins by coordinates if there are edges, and otherwise by an index, or have only one."""

    size: int
    device: str = "cpu"
    edges: Sequence[Vector] = ()

    def add(
        self,
        totals: Totals | None,
        positions: Sequence[Vector],
        values: Vector | None = None,
        weights: Vector | None = None,
    ) -> Totals:
        """Adds values, or else counts rows, in `totals` or else in new ones."""
        if self.edges:
            histogram = totals if isinstance(totals, samebits.Histogram) else None
            histogram = histogram or samebits.Histogram(*self.edges, device=self.device)
            histogram.fill(*positions, weights=values)
            return histogram
        if not isinstance(totals, samebits.Accumulator):
            reduce: Literal["count", "sum"] = "count" if values is None else "sum"
            dtype, weight_dtype = (None if each is None else each.dtype for each in (values, weights))
            totals = samebits.Accumulator(
                self.size,
                dtype=dtype or "int64",
                reduce=reduce,
                device=self.device,
                weight_dtype=weight_dtype,
            )
        if totals.shape[0] < self.size:
            totals._resize(self.size)
        totals.add(values, *positions, weights=weights)
        return totals


class Sums:
    """Each kind of term has an accumulator of its own. Their exact totals are joined when they are needed."""

    def __init__(self, bins: Bins, places: int) -> None:
        self._bins = bins
        self._joined = ExactArray(np.zeros(0, object), np.zeros(0), places=places)
        # By the terms' shift, places and types.
        self._waiting: dict[tuple[int, int, str], Totals] = {}

    def add(self, positions: Sequence[Vector], values: Values, factors: Values | None = None) -> None:
        if factors is not None and len(values.terms) + len(factors.terms) > 2:
            # An infinity times each term of a number would give NaN, so it meets only the number's sign.
            finite = np.isfinite(values.terms[0]) & np.isfinite(factors.terms[0])
            if not finite.all():
                self.add(
                    [each[~finite] for each in positions], values[~finite].signs(), factors[~finite].signs()
                )
                positions, values, factors = (
                    [each[finite] for each in positions],
                    values[finite],
                    factors[finite],
                )
        places = values.places + (0 if factors is None else factors.places)
        for term, shift in values.shifted_terms():
            for factor, more in [(None, 0)] if factors is None else factors.shifted_terms():
                key = (shift + more, places, f"{term.dtype} {None if factor is None else factor.dtype}")
                self._waiting[key] = self._bins.add(self._waiting.get(key), positions, term, factor)

    def take(self, more: ExactArray, bins: Vector | None = None) -> None:
        """Number i joins bins[i], by default bin i."""
        own, more, size = self._joined, _shortened(more), self._bins.size
        exponent, places = min(own.exponent, more.exponent), max(own.places, more.places)

        def scaled(array: ExactArray) -> Vector:
            factor = 10 ** (places - array.places) << (array.exponent - exponent)
            return array.integers if factor == 1 else array.integers * factor

        bins = np.arange(len(more.integers)) if bins is None else bins
        integers, specials = padded(scaled(own), size, 0), padded(own.specials, size, 0)
        np.add.at(integers, bins, scaled(more))
        with np.errstate(invalid="ignore"):
            np.add.at(specials, bins, more.specials)
        integers[specials != 0] = 0
        self._joined = ExactArray(integers, specials, exponent, places)

    def exact(self) -> ExactArray:
        while self._waiting:
            (shift, places, _), totals = self._waiting.popitem()
            if sums := totals.exact().sums:
                self.take(replace(sums, exponent=sums.exponent + shift, places=places))
        if len(self._joined.integers) < self._bins.size:
            self.take(ExactArray(np.zeros(0, object), np.zeros(0)))
        return self._joined

    def state(self) -> dict[str, Any]:
        """The integers are hexadecimal text, since many readers of JSON would round them."""
        sums = _shortened(self.exact())
        pairs = zip(sums.integers, sums.specials.tolist(), strict=True)
        texts = [str(special) if special else hex(integer) for integer, special in pairs]
        return {"bits": -sums.exponent, "places": sums.places, "totals": texts}

    def load(self, state: dict[str, Any]) -> None:
        texts, bits, places = state["totals"], int(state["bits"]), int(state["places"])
        specials = np.array([0.0 if "x" in text else float(text) for text in texts])
        if len(texts) != self._bins.size or not (0 <= bits <= _MOST_BITS and 0 <= places <= MOST_PLACES):
            raise ValueError("the sums do not match the bins")
        if specials[np.isfinite(specials)].any():
            raise ValueError("a sum is not hexadecimal")
        integers = np.array([int(text, 16) if "x" in text else 0 for text in texts], object)
        self.take(ExactArray(integers, specials, -bits, places))


def _shortened(array: ExactArray) -> ExactArray:
    """In one line, with the exponent as near 0 as it can be, so that equal sums have one spelling."""
    integers, exponent = array.integers.ravel(), array.exponent
    if exponent < 0:
        every = np.bitwise_or.reduce(integers, initial=1 << -exponent)
        spare = (every & -every).bit_length() - 1
        integers, exponent = integers >> spare, exponent + spare
    return ExactArray(integers, array.specials.ravel(), exponent, array.places)
