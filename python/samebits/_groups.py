"""An index that is grouped once."""

from typing import Self

from samebits import _core
from samebits._typing import Array


class Groups(_core.Groups):
    """A 1-D index, checked and grouped once. It goes wherever an index does, and makes those calls faster.

    `size` is the number of groups, by default the largest index + 1. It keeps its own copy, on the index's
    device, so changing the index afterwards changes nothing. Calls that use it never wait on its account.

    >>> receivers = samebits.Groups([2, 0, 2], size=4)
    >>> samebits.scatter([1.0, 5.0, 3.0], receivers)
    array([5., 0., 4., 0.])
    """

    def __init__(self, index: Array, size: int | None = None) -> None:
        super().__init__(index, size, False)

    @classmethod
    def from_offsets(cls, offsets: Array) -> Self:
        """Group g has the slices from `offsets[g]` up to `offsets[g + 1]`, as in a CSR matrix.

        >>> samebits.scatter([1, 2, 3], samebits.Groups.from_offsets([0, 2, 2, 3]))
        array([3, 0, 3])
        """
        made = cls.__new__(cls)
        _core.Groups.__init__(made, offsets, None, True)
        return made

    @property
    def size(self) -> int:
        """The number of groups, which is a call's number of bins."""
        return self._size()

    @property
    def device(self) -> str:
        """Where it is: "cpu" or "cuda:N"."""
        return self._device()

    def __len__(self) -> int:
        """The length of the index."""
        return self._length()

    def __reduce__(self) -> tuple[type[Self], tuple[Array, int]]:
        return type(self), (self._index(), self.size)

    def __repr__(self) -> str:
        return f"<Groups of {len(self)} slices in {self.size} groups, on {self.device}>"
