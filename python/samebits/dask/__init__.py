"""Lazy forms of the calls on whole arrays, for Dask arrays of NumPy chunks.

Each chunk goes into an accumulator, a tree merges those, and the totals are rounded once. So a result has the
bits of the plain function on the whole array, for any chunking and any scheduler.
"""

from samebits import _optional

_optional.require("dask", "samebits.dask")

from samebits.dask._histogram import histogram  # noqa: E402
from samebits.dask._reduce import max, mean, min, std, sum, var  # noqa: E402
from samebits.dask._scatter import bincount, scatter  # noqa: E402

__all__ = ["bincount", "histogram", "max", "mean", "min", "scatter", "std", "sum", "var"]
