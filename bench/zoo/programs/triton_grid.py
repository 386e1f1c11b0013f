"""A field on a grid of features, whose backward pass is a Triton kernel with atomic adds."""

from typing import Any

import torch
import triton
import triton.language as tl
from bench.zoo.programs.training import Training, descend, size
from torch import Tensor, nn
from torch.nn.functional import mse_loss

FEATURES = 32
POINTS_PER_BLOCK = 64


@triton.jit  # type: ignore[untyped-decorator]
def add_rows(table, cells, rows, count, width: tl.constexpr, block: tl.constexpr):  # type: ignore[no-untyped-def]
    point = tl.program_id(0) * block + tl.arange(0, block)[:, None]
    column = tl.arange(0, width)[None, :]
    cell = tl.load(cells + point, point < count)
    row = tl.load(rows + point * width + column, point < count)
    tl.atomic_add(table + cell * width + column, row, point < count)


class LookUp(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, table: Tensor, cells: Tensor) -> Tensor:
        context.save_for_backward(table, cells)
        return table[cells]

    @staticmethod
    def backward(context: Any, rows: Tensor) -> tuple[Tensor, None]:
        table, cells = context.saved_tensors
        gradient = torch.zeros_like(table)
        blocks = triton.cdiv(len(cells), POINTS_PER_BLOCK)
        add_rows[(blocks,)](gradient, cells, rows.contiguous(), len(cells), FEATURES, POINTS_PER_BLOCK)
        return gradient, None


def triton_kernel() -> Training:
    side = size(256, 4)
    points = torch.rand(size(2**20, 100), 2)
    cells = (points * side).long().mul(torch.tensor([side, 1])).sum(1)
    colours = (20 * points @ torch.randn(2, 3)).sin()
    grid = nn.Embedding(side * side, FEATURES)
    shade = nn.Sequential(
        nn.Linear(FEATURES, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 3)
    )
    return descend(
        nn.ModuleList([grid, shade]), lambda: mse_loss(shade(LookUp.apply(grid.weight, cells)), colours)
    )
