"""What Accumulator and Histogram share: merging, moving, saving, and the state for an all-reduce."""

import os
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from samebits._devices import device_number
from samebits._typing import Array

_LAYOUT_LENGTH = 16


def _layout_numbers(layout: Array) -> list[int]:
    # Every library's tolist reads from a GPU too.
    numbers = np.asarray(layout.tolist() if hasattr(layout, "tolist") else layout)
    if numbers.dtype != np.int64 or numbers.shape != (_LAYOUT_LENGTH,):
        raise ValueError(
            f"layout is {numbers.dtype} of shape {numbers.shape}, but must be the maximum of "
            f"every party's layout(): {_LAYOUT_LENGTH} int64"
        )
    return [int(number) for number in numbers]


class Totals:
    """Exact totals. Threads may share one, and whatever raises leaves it as it was."""

    __slots__ = ("__weakref__", "_totals")
    _core_type: ClassVar[Any]
    _totals: Any

    @classmethod
    def _around(cls, totals: Any) -> Self:
        made = cls.__new__(cls)
        made._totals = totals
        return made

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the result."""
        return tuple(self._totals.shape())

    @property
    def device(self) -> str:
        """Where the totals are: "cpu" or "cuda:N"."""
        return str(self._totals.device())

    @property
    def nbytes(self) -> int:
        """The memory that the bins take now."""
        return int(self._totals.nbytes())

    def __sizeof__(self) -> int:
        # Dask decides by this what to keep in memory.
        return super().__sizeof__() + self.nbytes

    def to(self, device: str) -> Self:
        """Return an independent copy on a device: "cpu", "cuda" or "cuda:N"."""
        return self._around(self._totals.to(device_number(device)))

    def copy(self) -> Self:
        """Return an independent copy."""
        return self.to(self.device)

    def __iadd__(self, other: Self) -> Self:
        if not isinstance(other, Totals):
            return NotImplemented
        if other._core_type is not self._core_type:
            raise ValueError("cannot merge a Histogram and an Accumulator")
        self._totals.merge(other._totals)
        return self

    def __add__(self, other: Self) -> Self:
        return self.copy().__iadd__(other)

    def __radd__(self, other: Literal[0]) -> Self:
        # The built-in sum starts from 0.
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    def to_bytes(self) -> bytes:
        """Return what `save` writes. Equal totals give equal bytes, on every device."""
        return bytes(self._totals.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes, *, device: str = "cpu") -> Self:
        """Undo `to_bytes`. Data that is cut, damaged or from a newer format raises ValueError."""
        whole = data if isinstance(data, bytes) else memoryview(data).tobytes()
        return cls._around(cls._core_type.from_bytes(whole, device_number(device)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the exact totals beside `path` and rename, so that a failure leaves the old file whole."""
        self._totals.save(os.fspath(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str = "cpu") -> Self:
        """Undo `save`. A file that is cut, damaged or from a newer format raises ValueError."""
        return cls._around(cls._core_type.load(os.fspath(path), device_number(device)))

    def __getstate__(self) -> tuple[bytes, str]:
        return self.to_bytes(), self.device

    def __setstate__(self, state: tuple[bytes, str]) -> None:
        self._totals = self.from_bytes(state[0], device=state[1])._totals

    def layout(self) -> NDArray[np.int64]:
        """Return what the parties to an all-reduce must agree on, by taking its element-wise maximum."""
        return np.array(self._totals.layout(), dtype=np.int64)

    @property
    def state_reduction(self) -> Literal["sum", "max"]:
        """How states combine: "max" for an accumulator of min or max, and otherwise "sum"."""
        return "max" if self._totals.state_reduction() == "max" else "sum"

    def state(self, layout: Array) -> Array:
        """Return the totals as a new int64 array on this device, for a plain integer all-reduce.

        `layout` is the maximum of every party's `layout()`. If their accumulators differ in shape, edges,
        type or operation, this raises ValueError for all of them.

        >>> a, b = samebits.Accumulator(1, dtype="float64"), samebits.Accumulator(1, dtype="float64")
        >>> a.add([1e100, 3.0])
        >>> b.add([-1e100])
        >>> layout = np.maximum(a.layout(), b.layout())
        >>> a.set_state(a.state(layout) + b.state(layout), layout)
        >>> a.result()
        array([3.])
        """
        return self._totals.state(_layout_numbers(layout))

    def set_state(self, state: Array, layout: Array) -> None:
        """Replace the totals with a state, or a reduction of states, that was made with `layout`."""
        self._totals.set_state(state, _layout_numbers(layout))
