import triton
import triton.language as tl

from samebits.triton import atomic_add, offset


@triton.jit
def add_block(cells, index, values, count, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    # What the mask leaves out would spoil cell 0.
    keys = tl.load(index + i, mask=i < count, other=0)
    atomic_add(cells, keys, tl.load(values + i, mask=i < count, other=float("nan")), mask=i < count)


@triton.jit
def add_in_every_shape(cells, inside):
    """For cells of shape (4, 8)."""
    rows, columns = tl.arange(0, 4)[:, None], tl.arange(0, 8)[None, :]
    atomic_add(cells, 8 * rows + columns, columns, mask=rows != 2)
    atomic_add(cells, 31, 0.5)
    atomic_add(cells, 16, tl.full([64], 0.25, tl.float32))
    atomic_add(
        cells, tl.program_id(0) + 17, tl.sum(tl.full([4], 2.0, tl.float64)), mask=tl.program_id(0) == 1
    )
    edge = 33 * tl.arange(0, 2) - 1
    tl.store(inside + tl.arange(0, 2), atomic_add(cells, edge, float("nan")))


@triton.jit
def add_along_rows(cells, rows):
    """For cells with rows of 2."""
    for _ in range(rows):
        atomic_add(cells, tl.arange(0, 2), 1.0, sem="acq_rel", scope="sys")
        cells = offset(cells, 2)
