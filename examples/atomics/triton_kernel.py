"""A scatter-add in Triton. One changed line makes it repeat for any order and launch shape."""

# mypy: allow-untyped-decorators, allow-untyped-defs, allow-incomplete-defs

from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from shuffled_runs import BINS, count_results

import samebits.triton


@triton.jit
def racy(totals, keys, values, n, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    key, value = tl.load(keys + i, mask=i < n), tl.load(values + i, mask=i < n)
    tl.atomic_add(totals + key, value, mask=i < n)


@triton.jit
def repeatable(totals, keys, values, n, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    key, value = tl.load(keys + i, mask=i < n), tl.load(values + i, mask=i < n)
    samebits.triton.atomic_add(totals, key, value, mask=i < n)


def launch(kernel: Any, totals: Any, keys: Any, values: Any, block: int) -> None:
    keys, values = torch.from_numpy(keys).cuda(), torch.from_numpy(values).cuda()
    kernel[(triton.cdiv(len(keys), block),)](totals, keys, values, len(keys), block)


def into_floats(keys: Any, values: Any, block: int) -> Any:
    totals = torch.zeros(BINS, device="cuda")
    launch(racy, totals, keys, values, block)
    return totals.cpu().numpy()


def into_cells(unit: float | None, keys: Any, values: Any, block: int) -> Any:
    cells = samebits.Cells(BINS, dtype="float32", device="cuda", unit=unit)
    launch(repeatable, cells.raw, keys, values, block)
    return cells.result().to_host()


if __name__ == "__main__":
    count_results("floats", into_floats)
    count_results("exact", partial(into_cells, None))
    count_results("fixed", partial(into_cells, 2**-32))
