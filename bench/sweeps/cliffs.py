"""Seeded random jobs, which look for cliffs in speed. A case's name starts with its seed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np
from bench.accumulator.cpu import everyday_batch
from bench.group_by.cpu import everyday_groups
from bench.harness import cpu
from bench.harness.arrays import (
    KINDS,
    LAYOUTS,
    ORDINARY,
    Array,
    Shape,
    filled_in,
    make_array,
    make_keys,
    sparse_keys,
)
from bench.harness.cases import SHAPES, Case, Cases
from bench.harness.records import within
from bench.histogram.cpu import everyday_histogram
from bench.scatter.cpu import everyday_scatter, scatter_into
from bench.sum.cpu import everyday_reduction

import samebits
from samebits._typing import Reduction

_TYPES = 4 * ["float32", "float64"] + ["float16", "bool", "uint8", "int16", "int32", "int64", "int64"]
_EXTENTS = (2, 3, 4, 7, 10, 16, 24, 33, 64, 100, 256, 511, 1024)


class Dice(Random):
    """The choices that make one job, and the words for them."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.count = int(10 ** self.uniform(5, 7))

    def shape(self, rank: int) -> Shape:
        while True:
            shape = [-1, *(self.choice((-1, *_EXTENTS)) for _ in range(rank - 1))]
            if abs(np.prod(shape)) <= self.count:
                self.shuffle(shape)
                return filled_in(tuple(shape), self.count)

    def array(self, shape: Shape, kinds: dict[str, Any] = KINDS) -> tuple[Array, str]:
        dtype = np.dtype(self.choice(_TYPES))
        kind = self.choice(list(kinds if dtype.kind == "f" else ORDINARY))
        layout = self.choice(["dense", *LAYOUTS])
        return make_array(kind, dtype, shape, layout), f"{kind} {dtype}, {layout} {shape}"

    def keys(self, length: int, most_bins: float) -> tuple[Array, int, str]:
        bins, shape = int(most_bins ** self.random()), self.choice(SHAPES)
        return make_keys(shape, bins, length).astype(self.choice(["int32", "int64", "int64"])), bins, shape

    def batch(self) -> tuple[Array, Array, int, str, str]:
        width = self.choice((1, 1, 1, self.choice(_EXTENTS)))
        values, words = self.array((self.count // width, width) if width > 1 else (self.count,))
        keys, bins, shape = self.keys(len(values), min(30 * self.count, 2e7) / width)
        return values, keys, bins, shape, f"{words} into {bins} bins"


def reduction(dice: Dice) -> Case:
    x, words = dice.array(dice.shape(dice.choice((1, 2, 2, 2, 3, 3, 4))))
    operation = dice.choice(("sum", "sum", "mean", "max", "min", "argmax", "argmin"))
    axes = tuple(sorted(dice.sample(range(x.ndim), dice.choice((1, dice.randint(1, x.ndim))))))
    axis = None if len(axes) == x.ndim else axes[0] if len(axes) == 1 else axes
    # NumPy refuses to find a position among NaN alone.
    skip_nan = x.dtype.kind == "f" and not operation.startswith("arg") and dice.random() < 0.25
    return everyday_reduction(words, operation, x, axis, skip_nan)


def scatter(dice: Dice) -> Case:
    values, keys, bins, shape, words = dice.batch()
    operations: tuple[Reduction, ...] = ("sum", "sum", "mean", "max", "min")
    operation = dice.choice(operations)
    return everyday_scatter(f"scatter {operation}, {words}", operation, values, keys, bins, shape)


def accumulation(dice: Dice) -> Case:
    values, keys, bins, shape, words = dice.batch()
    if dice.random() < 0.4:
        return everyday_batch(f"Accumulator, {words}", values, keys, bins, shape)
    layout = dice.choice(("dense", "dense", "transposed", "every other"))
    out = np.zeros((bins, *values.shape[1:]), values.dtype if values.dtype.kind == "f" else np.int64)
    return scatter_into(f"accumulate, {words}, {layout} out", values, keys, LAYOUTS[layout](out), shape)


def counts(dice: Dice) -> Case:
    keys, bins, shape = dice.keys(dice.count, min(30 * dice.count, 2e7))
    keys = keys.astype(dice.choice((keys.dtype, np.min_scalar_type(bins))))
    layout = dice.choice(("dense", "dense", "reversed", "every other"))
    name, keys = f"bincount, {layout} {keys.dtype} {keys.shape} into {bins} bins", LAYOUTS[layout](keys)
    peer = partial(np.bincount, keys)
    return cpu.everyday_case(name, keys, partial(samebits.bincount, keys), {"np.bincount": peer}, peer, shape)


def histogram(dice: Dice) -> Case:
    shape = dice.shape(dice.choice((1, 1, 2, 3)))
    x, words = dice.array(shape)
    while x.dtype in (np.bool_, np.float16):
        x, words = dice.array(shape)
    weights, weight_words = dice.array(shape) if dice.random() < 0.4 else (None, "")
    weights = weights if weights is not None and weights.dtype.kind == "f" else None
    count = int(10 ** dice.uniform(0.5, 4.5))
    spacing = dice.choice(("even", "even", "uneven"))
    bins = count if spacing == "even" else np.sinh(np.linspace(-3, 5, count + 1))
    name = (
        f"histogram, {words}, {count} {spacing} bins{'' if weights is None else f', weights {weight_words}'}"
    )
    return everyday_histogram(name, x, bins, (-4, 100), weights)


def groups(dice: Dice) -> Case:
    keys, bins, shape = dice.keys(dice.count, 10 * dice.count)
    spacings: dict[str, Callable[[Array], Array]] = {
        "close": lambda close: close,
        "sparse": sparse_keys,
        "evenly spaced": lambda close: close.astype(np.int64) * 86_400_000,
        "clustered": lambda close: (close.astype(np.int64) % 7 << 48) + close,
    }
    spacing = dice.choice(list(spacings))
    values = make_array("normal", np.float64, keys.shape) if dice.random() < 0.5 else None
    name = f"group_by {'count' if values is None else 'sum'}, {len(keys)} of {bins} {spacing} keys"
    return everyday_groups(name, spacings[spacing](keys), values, shape)


def cpu_cliffs() -> Cases:
    """600 random jobs, over operation, type, layout, size, keys and values, on one thread."""
    cpu.use_one_thread()
    makers = 5 * [reduction] + 3 * [scatter] + 2 * [accumulation] + [counts, histogram, groups]
    for seed in range(600):
        dice = Dice(seed)
        case = dice.choice(makers)(dice)
        yield replace(case, name=f"{seed}: {case.name}", bar=within(8))
