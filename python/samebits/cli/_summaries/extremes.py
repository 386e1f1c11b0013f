"""The least or the greatest number of each bin."""

import math
from typing import Any, Literal

import numpy as np

import samebits
from samebits.cli._arrow import Vector, padded
from samebits.cli._output.report import Value, decimals
from samebits.cli._summaries.sums import MOST_PLACES, Bins
from samebits.cli._values import Values


class Extremes:
    """Floats are kept apart from integers and decimals, so that neither is rounded to the other."""

    def __init__(self, bins: Bins, reduce: Literal["min", "max"], places: int) -> None:
        self._bins, self._reduce, self._places = bins, reduce, places
        self._empty = math.inf if reduce == "min" else -math.inf
        self._floats: Vector | None = None
        # Python's integers, which stand for themselves over 10^places.
        self._integers: Vector = np.zeros(0, object)

    def add(self, bins: Vector, values: Values) -> None:
        if values.is_float:
            self.take_floats(values.terms[0], bins)
            return
        # From the highest word down, only the rows that tie for the lead in their bin stay in.
        rows = np.arange(len(values))
        for words in values.terms:
            best = samebits.scatter(words[rows], bins[rows], self._bins.size, reduce=self._reduce)
            rows = rows[words[rows] == best[bins[rows]]]
        winners = np.full(self._bins.size, -1)
        winners[bins[rows]] = rows
        filled = np.flatnonzero(winners >= 0)
        self.take_integers(values[winners[filled]].integers(), values.places, filled)

    def take_floats(self, floats: Vector, bins: Vector) -> None:
        self._floats = padded(
            np.zeros(0) if self._floats is None else self._floats, self._bins.size, self._empty
        )
        samebits.scatter(floats, bins, reduce=self._reduce, out=self._floats, accumulate=True)

    def take_integers(self, integers: Vector, places: int, bins: Vector) -> None:
        self._integers = padded(self._integers, self._bins.size, self._empty)
        if places > self._places:
            self._integers, self._places = self._integers * 10 ** (places - self._places), places
        combine = np.minimum if self._reduce == "min" else np.maximum
        combine.at(self._integers, bins, integers * 10 ** (self._places - places))

    def merge(self, other: "Extremes", bins: Vector) -> None:
        self.take_integers(other._integers, other._places, bins[: len(other._integers)])
        if other._floats is not None:
            self.take_floats(other._floats, bins[: len(other._floats)])

    def results(self, counts: Vector) -> list[Value]:
        integers = padded(self._integers, self._bins.size, self._empty)
        if self._floats is None:
            values = decimals(np.where(counts > 0, integers, 0), self._places)
        else:
            floats = padded(self._floats, self._bins.size, self._empty)
            both = np.stack([floats, (integers / 10**self._places).astype(np.float64)])
            values = (samebits.min if self._reduce == "min" else samebits.max)(both, axis=0).tolist()
        return [value if count else None for value, count in zip(values, counts.tolist(), strict=True)]

    def state(self) -> dict[str, Any]:
        size = self._bins.size
        floats = (
            None
            if self._floats is None
            else list(map(repr, padded(self._floats, size, self._empty).tolist()))
        )
        integers = [str(each) if type(each) is int else None for each in padded(self._integers, size, None)]
        return {"floats": floats, "places": self._places, "integers": integers}

    def load(self, state: dict[str, Any]) -> None:
        integers = np.array(
            [self._empty if text is None else int(text) for text in state["integers"]], object
        )
        if len(integers) != self._bins.size or not 0 <= state["places"] <= MOST_PLACES:
            raise ValueError("the extremes do not match the bins")
        bins = np.arange(self._bins.size)
        self.take_integers(integers, int(state["places"]), bins)
        if state["floats"] is not None:
            self.take_floats(np.array(state["floats"], np.float64), bins)
