"""What the chunks of a reduction or a scatter are added to."""

import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import samebits
from samebits._accumulator import Accumulator
from samebits._typing import Array, DType, OnBadIndex


@dataclass(frozen=True)
class Recipe:
    reduce: Any
    values_type: DType
    result_type: DType
    skip_nan: bool = False
    ddof: int = 0
    fill: float | None = None
    on_bad_index: OnBadIndex = "raise"

    @property
    def is_extreme(self) -> bool:
        return self.reduce in ("min", "max")

    @property
    def marks_empty_bins(self) -> bool:
        """An accumulator has no `fill`, and gives the identity of min or max in the values' type."""
        return self.fill is not None or (self.is_extreme and self.result_type != self.values_type)

    def accumulator(self, shape: tuple[int, ...]) -> Accumulator:
        return Accumulator(shape, dtype=self.values_type, reduce=self.reduce, ddof=self.ddof)


def _grown(totals: Accumulator, size: int) -> Accumulator:
    if totals.shape[0] < size:
        totals = totals.copy()
        totals._resize(size)
    return totals


@dataclass(frozen=True)
class Bins:
    """The totals of some chunks and, if empty bins must be told from the others, their counts."""

    recipe: Recipe
    accumulators: tuple[Accumulator, ...]

    @classmethod
    def of_chunk(cls, recipe: Recipe, shape: tuple[int, ...], values: Array, index: Array | None) -> Self:
        accumulators = [recipe.accumulator(shape)]
        if recipe.marks_empty_bins:
            accumulators.append(Accumulator(shape, dtype=recipe.values_type, reduce="count"))
        for totals in accumulators:
            totals.add(values, index, skip_nan=recipe.skip_nan, on_bad_index=recipe.on_bad_index)
        return cls(recipe, tuple(accumulators))

    def __add__(self, other: Self) -> "Bins":
        size = max(self.accumulators[0].shape[0], other.accumulators[0].shape[0])
        pairs = zip(self.accumulators, other.accumulators, strict=True)
        return Bins(self.recipe, tuple(_grown(a, size) + _grown(b, size) for a, b in pairs))

    def __sizeof__(self) -> int:
        return sum(map(sys.getsizeof, self.accumulators))

    def result(self) -> Array:
        recipe = self.recipe
        values = self.accumulators[0].result(dtype=None if recipe.is_extreme else recipe.result_type)
        if not recipe.marks_empty_bins:
            return values
        # The min or max of one value is that value, and the plain call knows what an empty bin gets.
        places = np.where(self.accumulators[1].result().ravel() > 0, np.arange(values.size), -1)
        return samebits.scatter(
            values.ravel(),
            places,
            values.size,
            reduce="min" if recipe.reduce == "min" else "max",
            fill=recipe.fill,
            dtype=recipe.result_type,
            on_bad_index="drop",
        ).reshape(values.shape)
