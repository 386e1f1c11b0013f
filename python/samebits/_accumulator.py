"""Totals that outlive a call."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from samebits import _core, _plottable
from samebits._accumulator_base import Totals
from samebits._accumulator_exact import ExactTotals, exact_totals
from samebits._devices import device_number
from samebits._edges import in_default_float_mode
from samebits._typing import Array, DType, OnBadIndex


class Accumulator(Totals):
    """The exact sum, mean, count, min, max, var or std of what each bin has taken, over any batches.

    `size` is the number of bins, or a shape whose further axes make each bin a row. `dtype` is the type of
    the values. However the data is split, ordered, merged or saved, the result has the bits of one `scatter`.
    Var and std divide by the count less `ddof`. With a `weight_dtype`, a sum or a mean is weighted, and every
    batch has weights of that type.

    >>> total = samebits.Accumulator(2, dtype=np.float64)
    >>> total.add([1e100, 0.5], [0, 1])
    >>> total.add([3.0, -1e100], [0, 0])
    >>> (total + total).result()
    array([6., 1.])
    """

    __slots__ = ()
    _core_type = _core.Accumulator

    def __init__(
        self,
        size: int | tuple[int, ...],
        *,
        dtype: DType,
        reduce: Literal["sum", "mean", "count", "min", "max", "var", "std"] = "sum",
        device: str = "cpu",
        ddof: int = 0,
        weight_dtype: DType = None,
    ) -> None:
        shape = size if isinstance(size, tuple | list) else (size,)
        self._totals = _core.make_accumulator(shape, dtype, reduce, device_number(device), ddof, weight_dtype)

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._totals.dtype()

    @property
    def weight_dtype(self) -> DType:
        """The type of the weights, or None if it takes none."""
        return self._totals.weight_dtype()

    @property
    def reduce(self) -> str:
        """The operation's name."""
        return str(self._totals.reduce())

    @property
    def ddof(self) -> int:
        """What var and std take from the count before they divide by it."""
        return int(self._totals.ddof())

    def add(
        self,
        values: Array | None,
        index: Array | None = None,
        *,
        weights: Array | None = None,
        skip_nan: bool = False,
        on_bad_index: OnBadIndex = "raise",
    ) -> None:
        """Add a batch, as `scatter` would along the first axis. A batch that raises adds nothing.

        The values must have the accumulator's type; a count takes any type, or None. With one bin, no index
        is needed. There is a weight for each slice, or for each value. Host arrays may feed an accumulator
        on a GPU.
        """
        if values is None:
            if index is None or self.reduce != "count":
                raise ValueError("values is None, which only a count with an index allows")
            values = index
        self._totals.add(values, index, weights, bool(skip_nan), on_bad_index)

    def result(self, *, dtype: DType = None) -> Array:
        """Return the bins so far, rounded once to `dtype`. Min and max keep the values' type.

        On the CPU it is a NumPy array. On a GPU it stays there, for any library's `from_dlpack`.
        """
        return self._totals.result(dtype)

    def exact(self) -> ExactTotals:
        """Return the totals before any rounding, on the host. Min and max have none.

        >>> total = samebits.Accumulator(1, dtype=np.float64)
        >>> total.add([2.0**60, 0.25])
        >>> total.exact().sums.fractions()
        array([Fraction(4611686018427387905, 4)], dtype=object)
        """
        return exact_totals(self._totals.exact(), self.shape)

    def _result_into(self, out: Array) -> None:
        """Round to the type of `out`, which may be one that NumPy lacks."""
        self._totals.result_into(out)

    def _resize(self, size: int) -> None:
        """Grow or cut the first axis."""
        self._totals.resize(size)

    def __repr__(self) -> str:
        size = self.shape[0] if len(self.shape) == 1 else self.shape
        operation = f"reduce={self.reduce!r}" + (f", ddof={self.ddof}" if self.ddof else "")
        operation += "" if self.weight_dtype is None else f", weight_dtype='{self.weight_dtype}'"
        return f"Accumulator({size}, dtype='{self.dtype}', {operation}, device={self.device!r})"


@in_default_float_mode
def _float64_edges(edges: Array) -> NDArray[np.float64]:
    given = _core.to_numpy(edges, "edges")
    if given.ndim != 1:
        raise ValueError(
            f"edges has shape {given.shape}, but must be 1-D; "
            "for even bins, pass numpy.linspace(low, high, bins + 1)"
        )
    wide = np.ascontiguousarray(given, dtype=np.float64)
    if given.dtype.kind in "iu" and (np.abs(wide) >= 2**53).any():
        raise ValueError(
            "integer edges must be below 2^53 in size, as they are kept as float64; subtract an offset"
        )
    return wide


class Histogram(Totals):
    """Counts, or exact sums of weights, between fixed edges: one array of them for each axis.

    Bins are half-open and the last is closed, as in NumPy. What falls outside them is kept too.

    >>> masses = samebits.Histogram([0, 1, 4])
    >>> masses.fill([0.5, 2, 4, 9, np.nan])
    >>> masses.result()
    array([1, 2])
    >>> below, above, nan = masses.result(outside=True)[-3:]
    >>> int(below), int(above), int(nan)
    (0, 1, 1)
    """

    __slots__ = ()
    _core_type = _core.Histogram

    def __init__(self, *edges: Array, device: str = "cpu") -> None:
        self._totals = _core.make_histogram([_float64_edges(along) for along in edges], device_number(device))

    @property
    def edges(self) -> tuple[NDArray[Any], ...]:
        """The edges of each axis, as float64."""
        return tuple(np.array(along) for along in self._totals.edges())

    @property
    def weighted(self) -> bool:
        """Whether any batch had weights. The elements of the others then weigh 1."""
        return bool(self._totals.weighted())

    def fill(self, *coordinates: Array, weights: Array | None = None) -> None:
        """Add a batch: one array of coordinates for each axis. A batch that raises adds nothing.

        Types may differ from batch to batch. Host arrays may feed a histogram on a GPU.
        """
        self._totals.fill(coordinates, weights)

    def result(self, *, dtype: DType = None, outside: bool = False) -> Array:
        """Return the counts as int64, or the sums of weights rounded once to float64, or either as `dtype`.

        With `outside`, each axis has three more slots after its bins: below, above and NaN.
        """
        return self._totals.result(dtype, bool(outside), False)

    def squared_weights(self, *, dtype: DType = None, outside: bool = False) -> Array:
        """Return each bin's exact sum of squared weights, whose root is its error bar.

        Each square is rounded to float64, and their sum once, to float64 or `dtype`.

        >>> events = samebits.Histogram([0, 1])
        >>> events.fill([0.2, 0.7], weights=[3.0, 4.0])
        >>> events.result(), np.sqrt(events.squared_weights())
        (array([7.]), array([5.]))
        """
        return self._totals.result(dtype, bool(outside), True)

    def exact(self, *, outside: bool = False) -> ExactTotals:
        """Return the counts, or the sums of the weights and of their squares, before any rounding."""
        shape = tuple(bins + 3 * bool(outside) for bins in self.shape)
        return exact_totals(self._totals.exact(bool(outside)), shape)

    @property
    def kind(self) -> str:
        """UHI's name for a histogram whose bins hold totals."""
        return "COUNT"

    @property
    def axes(self) -> tuple[_plottable.PlottableAxis, ...]:
        """For each axis, a sequence of every bin's (lower, upper) edges, as UHI asks."""
        return tuple(map(_plottable.PlottableAxis, self.edges))

    def _for_plotting(self, squares: bool, flow: bool) -> NDArray[Any]:
        on_host = self if self.device == "cpu" else self.to("cpu")
        slots: NDArray[Any] = on_host._totals.result(np.float64, bool(flow), squares)
        return _plottable.with_flow(slots) if flow else slots

    def values(self, flow: bool = False) -> NDArray[np.float64]:
        """Return `result` as float64, on the host. `flow` adds what fell below and above, at either end."""
        return self._for_plotting(False, flow)

    def variances(self, flow: bool = False) -> NDArray[np.float64]:
        """Return `squared_weights` in the form of `values`."""
        return self._for_plotting(True, flow)

    def counts(self, flow: bool = False) -> NDArray[np.float64]:
        """Return UHI's effective counts: values squared over variances, or without weights `values`."""
        snapshot = self.to("cpu")
        values, variances = snapshot.values(flow), snapshot.variances(flow)
        if not snapshot.weighted:
            return values
        return np.divide(values**2, variances, out=np.zeros_like(values), where=variances != 0)

    def _to_boost_histogram_(self) -> Any:
        """What `boost_histogram.Histogram(h)` and `hist.Hist(h)` call."""
        # One copy, so that another thread's batch cannot come between the values and the variances.
        snapshot = self.to("cpu")
        counts_or_sums = _plottable.with_flow(snapshot.result(outside=True))
        variances = snapshot.variances(flow=True) if snapshot.weighted else None
        return _plottable.to_boost(self.edges, counts_or_sums, variances)

    def __repr__(self) -> str:
        return f"<Histogram of shape {self.shape}, {'' if self.weighted else 'un'}weighted, on {self.device}>"
