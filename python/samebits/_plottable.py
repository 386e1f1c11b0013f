"""A Histogram as other libraries read it: UHI's plottable protocol, and boost-histogram's conversion."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from samebits import _optional


@dataclass(frozen=True)
class Traits:
    circular: bool = False
    discrete: bool = False
    underflow: bool = True
    overflow: bool = True


@dataclass(frozen=True, eq=False)
class PlottableAxis:
    """The (lower, upper) edges of each bin."""

    edges: NDArray[np.float64]
    traits: ClassVar[Traits] = Traits()

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, index: int) -> tuple[float, float]:
        return float(self.edges[:-1][index]), float(self.edges[1:][index])

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return (self[index] for index in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlottableAxis) and np.array_equal(self.edges, other.edges)


def with_flow(slots: NDArray[Any]) -> NDArray[Any]:
    """From our order on each axis (bins, below, above, NaN) to theirs (below, bins, above)."""
    return slots[np.ix_(*([length - 3, *range(length - 3), length - 2] for length in slots.shape))]


def _boost_axis(boost: Any, edges: NDArray[np.float64]) -> Any:
    if not (edges[:-1] < edges[1:]).all():
        raise ValueError("an axis has the same edge twice, which boost-histogram does not allow")
    if np.isfinite(edges).all():
        even = boost.axis.Regular(len(edges) - 1, edges[0], edges[-1])
        # Its arithmetic is not NumPy's, and no edge may move.
        if np.array_equal(even.edges, edges):
            return even
    return boost.axis.Variable(edges)


def to_boost(edges: tuple[NDArray[Any], ...], values: NDArray[Any], variances: NDArray[Any] | None) -> Any:
    """`values` and `variances` include the flow bins."""
    boost = _optional.require("boost_histogram", "converting a Histogram")
    storage = boost.storage.Int64() if variances is None else boost.storage.Weight()
    converted = boost.Histogram(*(_boost_axis(boost, along) for along in edges), storage=storage)
    converted.view(flow=True)[...] = values if variances is None else np.stack([values, variances], axis=-1)
    return converted
