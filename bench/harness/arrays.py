"""The CPU's inputs: kinds of value, ways to lie in memory, and shapes of keys."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Values = Callable[[np.random.Generator, int], Array]

# What NetCDF files hold where a value is missing.
FILL = 9.97e36


def _mixed_with(special: float, share: float) -> Values:
    return lambda random, count: np.where(
        random.random(count) < share, special, random.standard_normal(count)
    )


ORDINARY: dict[str, Values] = {
    "normal": lambda random, count: random.standard_normal(count),
    "uniform": lambda random, count: random.random(count),
    "whole numbers": lambda random, count: np.floor(100 * random.random(count)),
    "lognormal": lambda random, count: random.lognormal(0, 2, count),
    "rising": lambda _, count: np.linspace(-1, 100, count),
    "90% zeros": _mixed_with(0, 0.9),
}
SPECIAL: dict[str, Values] = {
    "0.1% NaN": _mixed_with(np.nan, 0.001),
    "5% NaN": _mixed_with(np.nan, 0.05),
    "50% NaN": _mixed_with(np.nan, 0.5),
    "5% infinite": _mixed_with(np.inf, 0.05),
}
WIDE: dict[str, Values] = {
    "Gaussian tails": lambda random, count: np.exp(-0.5 * random.uniform(0, 36, count) ** 2),
    "p-values": lambda random, count: 10.0 ** -random.exponential(30, count),
    "1% fill values": _mixed_with(FILL, 0.01),
    "30% fill values": _mixed_with(FILL, 0.3),
}
KINDS = ORDINARY | SPECIAL | WIDE


@lru_cache(2)
def make_values(kind: str, dtype: Any, count: int) -> Array:
    """Integers are the values times 20, wrapped into their type, and a bool is whether one is above 1."""
    values = KINDS[kind](np.random.default_rng(1), count)
    if np.dtype(dtype).kind == "b":
        return values > 1
    if np.dtype(dtype).kind != "f":
        return (20 * values).astype(np.int64).astype(dtype)
    with np.errstate(over="ignore"):
        return values.astype(dtype, copy=False)


def _cropped(x: Array) -> Array:
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(2, 3)])[..., 2:-3]


def _first_axis_last(x: Array) -> Array:
    return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0)


# Each gives the same elements in another layout.
LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "dense": lambda x: x,
    "cropped": _cropped,
    "transposed": np.asfortranarray,
    "rolled": _first_axis_last,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "every other": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
}


def filled_in(shape: Shape, count: int) -> Shape:
    """Each -1 becomes the same length, so that there are about `count` elements."""
    free = shape.count(-1)
    length = max(1, round((count / abs(np.prod(shape))) ** (1 / free)))
    return tuple(length if extent == -1 else extent for extent in shape)


def make_array(kind: str, dtype: Any, shape: Shape, layout: str = "dense") -> Array:
    return LAYOUTS[layout](make_values(kind, dtype, int(np.prod(shape))).reshape(shape))


@lru_cache(3)
def make_keys(shape: str, bins: int, count: int) -> Array:
    random = np.random.default_rng(2)
    if shape == "equal":
        return np.full(count, bins // 3)
    if shape == "uniform":
        return random.integers(bins, size=count)
    if shape == "sorted":
        return np.repeat(np.arange(bins), random.multinomial(count, np.full(bins, 1 / bins)))
    zipf = 1 / np.arange(1, bins + 1)
    keys = np.repeat(random.permutation(bins), random.multinomial(count, zipf / zipf.sum()))
    random.shuffle(keys)
    return keys


def sparse_keys(keys: Array) -> Array:
    """As many distinct keys, anywhere in int64."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)).view(np.int64)
