"""Exact sums, histograms and scatter: the same bits for any order, thread count and device.

Floats are added as wide integers and rounded once. Every function takes NumPy, PyTorch, CuPy or JAX arrays
without a copy, and returns the same kind of array on the same device.

>>> import samebits
>>> samebits.sum([1e100, 3.0, -1e100])
np.float64(3.0)
"""

import importlib as _importlib
import typing as _types

from samebits._accumulator import Accumulator, Histogram
from samebits._accumulator_exact import ExactArray, ExactTotals
from samebits._cells import Cells, get_include
from samebits._core import version as __version__
from samebits._devices import get_num_threads, set_num_threads, set_scratch_limit
from samebits._groups import Groups
from samebits._histogram import histogram, histogram2d, histogramdd
from samebits._reduce import add_sum, argmax, argmin, dot, max, mean, min, norm, std, sum, var
from samebits._scatter import bincount, group_by, scatter

__all__ = [
    "Accumulator",
    "Cells",
    "ExactArray",
    "ExactTotals",
    "Groups",
    "Histogram",
    "__version__",
    "add_sum",
    "argmax",
    "argmin",
    "bincount",
    "dot",
    "get_include",
    "get_num_threads",
    "group_by",
    "histogram",
    "histogram2d",
    "histogramdd",
    "max",
    "mean",
    "min",
    "norm",
    "scatter",
    "set_num_threads",
    "set_scratch_limit",
    "std",
    "sum",
    "var",
]

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not _types.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("dask", "jax", "numba", "torch", "triton"):
            return _importlib.import_module(f"samebits.{name}")
        raise AttributeError(f"module 'samebits' has no attribute {name!r}")
