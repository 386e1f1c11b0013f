"""group_by on one thread, beside np.unique."""

from functools import partial
from itertools import product

import numpy as np
from bench.harness import cpu
from bench.harness.arrays import Array, make_keys, sparse_keys
from bench.harness.cases import Case, Cases

import samebits


def everyday_groups(name: str, keys: Array, values: Array | None, shape: str) -> Case:
    def peer() -> tuple[Array, Array]:
        if values is None:
            return np.unique(keys, return_counts=True)
        distinct, numbers = np.unique(keys, return_inverse=True)
        return distinct, np.bincount(numbers, values)

    def is_correct() -> bool:
        return all(cpu.is_close(found, nearly) for found, nearly in zip(ours(), peer(), strict=True))

    ours = partial(samebits.group_by, keys, values)
    return Case(name, ours, {"np.unique": peer}, is_correct, cpu.least_times, keys=shape, elements=keys.size)


def cpu_sparse_keys() -> Cases:
    """Counts of keys that lie anywhere in int64, on one thread."""
    for count in cpu.everyday_sizes():
        for shape, distinct in product(("uniform", "skewed"), (100, count // 100, count // 10, count)):
            keys = sparse_keys(make_keys(shape, distinct, count))
            yield cpu.at_most(2, everyday_groups(f"{count} of {distinct} keys", keys, None, shape))
        yield cpu.at_most(
            2, everyday_groups(f"{count} keys", sparse_keys(np.arange(count)), None, "distinct")
        )
