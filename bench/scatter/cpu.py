"""Scatters on the CPU, beside NumPy's."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from bench.harness import cpu
from bench.harness.arrays import Array, make_array, make_keys, make_values
from bench.harness.cases import Case, Cases
from bench.harness.timing import Call, Calls

import samebits
from samebits._typing import Reduction

ROW_WIDTH = 64
_UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "mean": np.add, "max": np.maximum, "min": np.minimum}


def _limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _at(operation: str, values: Array, keys: Array, bins: int) -> Array:
    """What a scatter is in NumPy."""
    shape = (bins, *values.shape[1:])
    if operation in ("sum", "mean"):
        out = np.zeros(shape, values.dtype if values.dtype.kind == "f" else np.int64)
    else:
        least, most = (-np.inf, np.inf) if values.dtype.kind == "f" else _limits(values.dtype)
        out = np.full(shape, least if operation == "max" else most, values.dtype)
    _UFUNCS[operation].at(out, keys, values)
    if operation != "mean":
        return out
    return out / np.bincount(keys, minlength=bins).reshape(-1, *[1] * (values.ndim - 1))


def _numpy_scatters(operation: str, values: Array, keys: Array, bins: int) -> Calls:
    peers: Calls = {f"np.{_UFUNCS[operation].__name__}.at": partial(_at, operation, values, keys, bins)}
    if operation == "sum" and values.ndim == 1 and values.dtype.kind == "f":
        peers["np.bincount"] = partial(np.bincount, keys, values, bins)
    return peers


def _index_add(values: Array, keys: Array, bins: int) -> Call:
    source, index = torch.from_numpy(values), torch.from_numpy(keys)
    return lambda: source.new_zeros((bins, *values.shape[1:])).index_add_(0, index, source)


def _scatter_add(name: str, values: Array, bins: int, shape: str) -> Case:
    keys = make_keys(shape, bins, len(values))
    ours, peers = partial(samebits.scatter, values, keys, bins), _numpy_scatters("sum", values, keys, bins)
    timer = cpu.with_reading([keys, values], {"torch index_add_": _index_add(values, keys, bins)})

    def is_correct() -> bool:
        return cpu.is_exact(ours, _index_add(cpu.widened(values), keys, bins)().numpy())

    return Case(f"{name}, {bins} bins", ours, peers, is_correct, timer, None, shape, bins, values.size)


def scalars(bins: int, shape: str, count: int) -> Case:
    return _scatter_add("scatter-add float64", make_values("normal", np.float64, count), bins, shape)


def rows(bins: int, shape: str, count: int) -> Case:
    values = make_array("normal", np.float32, (-(-count // ROW_WIDTH), ROW_WIDTH))
    return _scatter_add(f"rows of {ROW_WIDTH} float32", values, bins, shape)


def cpu_float64() -> Cases:
    """2^24 float64 into 256 to 2^22 bins, on all cores."""
    return cpu.for_each_shape(scalars, cpu.KEY_BINS, 1.2, 1, 0.8)


def cpu_rows() -> Cases:
    """Rows of 64 float32 into 256 and 2^16 rows, on all cores."""
    return cpu.for_each_shape(rows, cpu.KEY_BINS[:2], 10, 10)


def everyday_scatter(
    name: str, operation: Reduction, values: Array, keys: Array, bins: int, shape: str
) -> Case:
    ours = partial(samebits.scatter, values, keys, bins, reduce=operation)
    peers = _numpy_scatters(operation, values, keys, bins)
    return cpu.everyday_case(
        name, values, ours, peers, lambda: _at(operation, cpu.widened(values), keys, bins), shape
    )


def scatter_into(name: str, values: Array, keys: Array, out: Array, shape: str = "uniform") -> Case:
    add = partial(samebits.scatter, values, keys, out=out, accumulate=True)

    def is_correct() -> bool:
        out[...] = 0
        return bool(add().tobytes() == samebits.scatter(values, keys, len(out), dtype=out.dtype).tobytes())

    peers: Calls = {"np.add.at": partial(np.add.at, out, keys, values)}
    return Case(name, add, peers, is_correct, cpu.least_times, None, shape, len(out), values.size)


def cpu_in_place() -> Cases:
    """Adding into an array beside overwriting it, on one thread."""
    dtypes = (*cpu.FLOATS, np.int64)
    for count, dtype, width, per_bin in product(cpu.everyday_sizes(), dtypes, (1, 64), (1, 16, 1000)):
        values = make_array("normal", dtype, (count // width, width)[: 1 + (width > 1)])
        bins = max(1, len(values) // per_bin)
        keys = make_keys("uniform", bins, len(values))
        out = np.zeros((bins, *values.shape[1:]), dtype)
        case = scatter_into(f"accumulate, {values.dtype} {values.shape}, {bins} bins", values, keys, out)
        yield cpu.at_most(1.5, case, {"overwriting": partial(samebits.scatter, values, keys, out=out.copy())})
