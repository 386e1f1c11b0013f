"""Sums, means and extremes on the CPU, beside NumPy's."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from bench.harness import cpu
from bench.harness.arrays import SPECIAL, WIDE, Array, Shape, filled_in, make_array, make_keys, make_values
from bench.harness.cases import Case, Cases
from bench.scatter.cpu import everyday_scatter

import samebits

Axis = int | tuple[int, ...] | None
View = tuple[Shape, str, Axis]

OPERATIONS = ("sum", "mean", "max", "argmax")
FEW_VIEWS: list[View] = [
    ((-1,), "dense", None),
    ((-1, -1), "cropped", 0),
    ((-1, -1), "transposed", 0),
    ((-1, 16, 14, 14), "dense", (0, 2, 3)),
    ((-1, 3), "dense", 1),
    ((-1, 100), "dense", 1),
    ((10, -1), "dense", 0),
]
VIEWS: list[View] = [
    *FEW_VIEWS,
    *[((-1, -1), layout, None) for layout in ("cropped", "transposed")],
    *[((-1, -1), layout, 1) for layout in ("cropped", "transposed")],
    *[((-1, -1, -1), layout, 1) for layout in ("cropped", "transposed")],
    ((-1, 64, 7, 7), "dense", (0, 2, 3)),
    ((-1, 3, 56, 56), "dense", (0, 2, 3)),
    *[((-1, width), "dense", 1) for width in (10, 33, 511)],
    *[((-1, width), "dense", 0) for width in (3, 33, 511)],
    ((-1, 3), "transposed", 1),
]


def whole_sum(dtype: type, count: int) -> Case:
    x = make_values("normal", dtype, count)
    ours, timer = partial(samebits.sum, x), cpu.with_reading([x], {"torch.sum": torch.from_numpy(x).sum})

    def is_correct() -> object:
        return ours() == dtype(math.fsum(x.data))

    return Case(f"sum, {x.dtype}", ours, {"np.sum": partial(np.sum, x)}, is_correct, timer, elements=count)


def cpu_whole() -> Cases:
    """2^24 floats, on all cores and on one."""
    for dtype in cpu.FLOATS:
        case = whole_sum(dtype, cpu.LONG)
        yield cpu.faster_by(1.5, case)
        samebits.set_num_threads(1)
        yield cpu.faster_by(1, replace(case, name=f"{case.name}, one thread"))
        samebits.set_num_threads(cpu.CORES)


def _over_axes(find: Callable[..., Array], x: Array, axis: tuple[int, ...]) -> Array:
    """NumPy finds positions along one axis only."""
    moved = np.moveaxis(x, axis, range(-len(axis), 0))
    return find(moved.reshape(*moved.shape[: -len(axis)], -1), -1)


def everyday_reduction(words: str, operation: str, x: Array, axis: Axis, skip_nan: bool = False) -> Case:
    name = f"{operation}, {words} over {axis}{', skip_nan' if skip_nan else ''}"
    peer_name = f"nan{operation}" if skip_nan else operation
    peer = getattr(np, peer_name)
    if operation.startswith("arg") and isinstance(axis, tuple):
        peer = partial(_over_axes, peer)
    ours = partial(getattr(samebits, operation), x, axis, skip_nan=skip_nan)

    def nearly() -> Any:
        found = peer(cpu.widened(x), axis)
        # Where all is NaN, NumPy's extremes are NaN and ours are the identity.
        if skip_nan and operation in ("min", "max"):
            return np.where(np.isnan(found), np.inf if operation == "min" else -np.inf, found)
        return found

    return cpu.everyday_case(name, x, ours, {f"np.{peer_name}": partial(peer, x, axis)}, nearly)


def on_view(operation: str, kind: str, dtype: type, view: View, count: int, skip_nan: bool = False) -> Case:
    shape, layout, axis = view
    x = make_array(kind, dtype, filled_in(shape, count), layout)
    return everyday_reduction(f"{kind} {x.dtype}, {layout} {x.shape}", operation, x, axis, skip_nan)


def cpu_views() -> Cases:
    """sum, mean, max and argmax of views over any axes, on one thread."""
    for count, dtype, view, operation in product(cpu.everyday_sizes(), cpu.FLOATS, VIEWS, OPERATIONS):
        yield cpu.at_most(2, on_view(operation, "normal", dtype, view, count))


def cpu_special_values() -> Cases:
    """Views that hold NaN and infinities, beside clean data, on one thread."""
    for count, dtype, view, operation in product(cpu.everyday_sizes(), cpu.FLOATS, FEW_VIEWS, OPERATIONS):
        clean = on_view(operation, "normal", dtype, view, count).ours
        for kind in SPECIAL:
            yield cpu.at_most(2, on_view(operation, kind, dtype, view, count), {"clean data": clean})
            if operation in ("sum", "max") and "NaN" in kind:
                yield cpu.at_most(1, on_view(operation, kind, dtype, view, count, skip_nan=True))


def cpu_wide_spread() -> Cases:
    """Sums, by axis and by key, of values with a wide spread of exponents, on one thread."""
    for count, dtype, kind in product(cpu.everyday_sizes(), cpu.FLOATS, WIDE):
        yield from (cpu.at_most(8, on_view("sum", kind, dtype, view, count)) for view in FEW_VIEWS)
        values = make_values(kind, dtype, count)
        for bins in 100, count // 16, count:
            name, keys = f"scatter, {kind} {values.dtype}, {bins} bins", make_keys("uniform", bins, count)
            yield cpu.at_most(8, everyday_scatter(name, "sum", values, keys, bins, "uniform"))
