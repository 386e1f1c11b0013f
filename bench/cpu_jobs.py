"""Calls on everyday arrays, each beside what NumPy offers for the same job."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from cpu_harness import Array, Call, Case, agrees_with_other_strategies

import samebits
from samebits._typing import Reduction

Axis = int | tuple[int, ...] | None

_UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "mean": np.add, "max": np.maximum, "min": np.minimum}


def _is_close(ours: Array, nearly: Array) -> bool:
    """To a float64 result of NumPy's, whose own error grows with the largest total."""
    if ours.dtype.kind != "f":
        return np.array_equal(ours, nearly)
    slack = 1e-9 * np.max(np.abs(nearly), initial=1, where=np.isfinite(nearly))
    rounded = np.asarray(nearly).astype(ours.dtype)
    return np.allclose(ours, rounded, 4 * np.finfo(ours.dtype).eps, slack, equal_nan=True)


def _case(name: str, x: Array, ours: Call, peers: dict[str, Call], nearly: Call, keys: str = "none") -> Case:
    def is_correct() -> bool:
        return agrees_with_other_strategies(ours) and _is_close(ours(), nearly())

    return Case(name, keys, 0, x.size, [x], ours, peers, is_correct)


def _widened(x: Array) -> Array:
    return x.astype(np.float64) if x.dtype.kind == "f" else x


def _over_axes(find: Callable[..., Array], x: Array, axis: tuple[int, ...]) -> Array:
    """NumPy finds positions along one axis only."""
    moved = np.moveaxis(x, axis, range(-len(axis), 0))
    return find(moved.reshape(*moved.shape[: -len(axis)], -1), -1)


def reduction(name: str, operation: str, x: Array, axis: Axis, skip_nan: bool = False) -> Case:
    peer_name = f"nan{operation}" if skip_nan else operation
    peer = getattr(np, peer_name)
    if operation.startswith("arg") and isinstance(axis, tuple):
        peer = partial(_over_axes, peer)
    ours = partial(getattr(samebits, operation), x, axis, skip_nan=skip_nan)

    def nearly() -> Any:
        found = peer(_widened(x), axis)
        # Where all is NaN, NumPy's extremes are NaN and ours are the identity.
        if skip_nan and operation in ("min", "max"):
            return np.where(np.isnan(found), np.inf if operation == "min" else -np.inf, found)
        return found

    return _case(name, x, ours, {f"np.{peer_name}": partial(peer, x, axis)}, nearly)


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


def _limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def scatter(name: str, operation: Reduction, values: Array, keys: Array, bins: int, shape: str) -> Case:
    peers: dict[str, Call] = {
        f"np.{_UFUNCS[operation].__name__}.at": partial(_at, operation, values, keys, bins)
    }
    if operation == "sum" and values.ndim == 1 and values.dtype.kind == "f":
        peers["np.bincount"] = partial(np.bincount, keys, values, bins)
    ours = partial(samebits.scatter, values, keys, bins, reduce=operation)
    return _case(name, values, ours, peers, lambda: _at(operation, _widened(values), keys, bins), shape)


def scatter_into(name: str, values: Array, keys: Array, out: Array, shape: str = "uniform") -> Case:
    """Accumulates into `out`, which must hold zeros."""
    add = partial(samebits.scatter, values, keys, out=out, accumulate=True)

    def is_correct() -> bool:
        out[...] = 0
        return bool(add().tobytes() == samebits.scatter(values, keys, len(out), dtype=out.dtype).tobytes())

    peers: dict[str, Call] = {"np.add.at": partial(np.add.at, out, keys, values)}
    return Case(name, shape, len(out), values.size, [values], add, peers, is_correct)


def accumulator(name: str, values: Array, keys: Array, bins: int, shape: str = "uniform") -> Case:
    out = np.zeros((bins, *values.shape[1:]), values.dtype)
    make = partial(samebits.Accumulator, out.shape, dtype=values.dtype)

    def is_correct() -> bool:
        fresh = make()
        fresh.add(values, keys)
        return bool(fresh.result().tobytes() == samebits.scatter(values, keys, bins).tobytes())

    peers: dict[str, Call] = {"np.add.at": partial(np.add.at, out, keys, values)}
    return Case(
        name, shape, bins, values.size, [values], partial(make().add, values, keys), peers, is_correct
    )


def counts(name: str, keys: Array, shape: str) -> Case:
    peer = partial(np.bincount, keys)
    return _case(name, keys, partial(samebits.bincount, keys), {"np.bincount": peer}, peer, shape)


def histogram(name: str, x: Array, bins: Any, limits: Any, weights: Array | None = None) -> Case:
    def call(library: Any) -> Any:
        return library.histogram(x, bins, limits, weights=weights)[0]

    def nearly() -> Array:
        edges = np.histogram_bin_edges(x, bins, limits).astype(np.float64)
        inside = (x >= edges[0]) & (x <= edges[-1])
        slots = np.minimum(np.searchsorted(edges, x[inside], "right"), len(edges) - 1) - 1
        return np.bincount(slots, None if weights is None else weights[inside], len(edges) - 1)

    return _case(name, x, partial(call, samebits), {"np.histogram": partial(call, np)}, nearly)


def groups(name: str, keys: Array, values: Array | None, shape: str) -> Case:
    def peer() -> tuple[Array, Array]:
        if values is None:
            return np.unique(keys, return_counts=True)
        distinct, numbers = np.unique(keys, return_inverse=True)
        return distinct, np.bincount(numbers, values)

    ours = partial(samebits.group_by, keys, values)

    def is_correct() -> bool:
        return all(_is_close(found, nearly) for found, nearly in zip(ours(), peer(), strict=True))

    return Case(name, shape, 0, math.prod(keys.shape), [keys], ours, {"np.unique": peer}, is_correct)
