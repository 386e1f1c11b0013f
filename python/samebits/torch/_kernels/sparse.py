"""Products of a sparse and a dense matrix, and the sums of a sparse tensor's repeated entries."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from samebits import _torch_private as private
from samebits.torch._kernels.engine import (
    ROUNDED,
    Way,
    are_few,
    joint_index,
    require,
    scatter,
    segments_of,
    weight_type,
)
from samebits.torch._kernels.indexing import put_at
from samebits.torch._kernels.replacements import Kernel, Replacement, deliver, rounds, writing

_COO = ("SparseCUDA", "SparseCPU")
_ANY_LAYOUT = ("SparseCsrCUDA", "SparseCsrCPU", *_COO)


def _is_dense(x: Tensor) -> bool:
    return x.layout is torch.strided


def _entries(x: Tensor) -> tuple[Tensor, Tensor]:
    """The indices and the values. An index may repeat."""
    coo = x if x.is_sparse else x.to_sparse_coo()
    return private.sparse_indices(coo), private.sparse_values(coo)


def _matrix_entries(x: Tensor) -> tuple[Sequence[Tensor], Tensor]:
    """The same. On a GPU, PyTorch's own conversion takes about as long as a product."""
    if x.dim() == 2 and x.layout is torch.sparse_csr:
        return (segments_of(x.crow_indices(), x.col_indices()), x.col_indices()), x.values()
    if x.dim() == 2 and x.layout is torch.sparse_csc:
        return (x.row_indices(), segments_of(x.ccol_indices(), x.row_indices())), x.values()
    return _entries(x)


def _add_rows(out: Tensor, way: Way, rows: Tensor, columns: Tensor, weights: Tensor, dense: Tensor) -> Tensor:
    """Row rows[e] of `out` takes row columns[e] of `dense`, times weights[e]."""
    if weights.is_complex():
        # The library's weights are real. To multiply by i only swaps the parts, and changes a sign.
        rows, columns = rows.repeat(2), torch.cat([columns, columns + len(dense)])
        turned = torch.complex(-dense.imag, dense.real)
        weights, dense = torch.cat([weights.real, weights.imag]), torch.cat([dense, turned])
    return scatter(out, 0, rows, dense.contiguous(), way, gather=columns, weights=weights)


def _check_factors(left: Tensor, right: Tensor, rank: int) -> None:
    require(_is_dense(left) != _is_dense(right), "one factor must be sparse")
    require(
        left.dtype == right.dtype and left.dtype in ROUNDED and left.device == right.device, "they differ"
    )
    fits = left.dim() == right.dim() == rank and left.shape[:-2] == right.shape[:-2]
    require(fits and left.shape[-1] == right.shape[-2], "the shapes do not fit")
    require((right if _is_dense(left) else left).dense_dim() == 0, "an entry must be one number")


def _product(
    start: Tensor | None, left: Tensor, right: Tensor, rank: int, beta: complex, alpha: complex
) -> Tensor:
    """beta * start + alpha * left @ right, for matrices or batches. Only the two scalings round first."""
    _check_factors(left, right, rank)
    is_transposed = _is_dense(left)
    indices, weights = _matrix_entries(right if is_transposed else left)
    result = weights.new_empty(*left.shape[:-1], right.shape[-1])
    way = Way.ALL_BINS
    if start is not None:
        fits = start.dim() <= rank and all(n in (1, m) for n, m in zip(start.shape[::-1], result.shape[::-1]))  # noqa: B905
        require(fits and _is_dense(start) and start.dtype == result.dtype, "self does not fit")
        require(start.device == result.device, "self is on another device")
    require(result.is_complex() or complex not in (type(alpha), type(beta)), "a factor is complex")
    if start is not None and beta != 0:
        way = Way.WITH_OLD
        result.copy_(start if beta == 1 else start * beta)
    rows, columns = indices[-2:]
    out, dense = result, right
    if is_transposed:
        rows, columns, out, dense = columns, rows, result.mT.contiguous(), left.mT
    if rank == 3:
        rows, columns = rows + indices[0] * out.shape[1], columns + indices[0] * dense.shape[1]
    weights = weights if alpha == 1 else weights * alpha
    _add_rows(out.flatten(0, -2), way, rows, columns, weights, dense.flatten(0, -2))
    return out.mT.contiguous() if is_transposed else result


def _addmm(self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: complex = 1, alpha: complex = 1) -> Tensor:
    return _product(self, mat1, mat2, 2, beta, alpha)


def _addmm_in_place(self: Tensor, mat1: Tensor, mat2: Tensor, **factors: complex) -> Tensor:
    result = _addmm(self, mat1, mat2, **factors)
    require(result.shape == self.shape, "self does not fit")
    return self.copy_(result)


def _addmv(self: Tensor, mat: Tensor, vec: Tensor, **factors: complex) -> Tensor:
    require(_is_dense(self) and _is_dense(vec) and vec.dim() == 1, "the shapes do not fit")
    return _addmm(self.unsqueeze(-1), mat, vec.unsqueeze(1), **factors).squeeze(1)


def _baddbmm(
    self: Tensor, batch1: Tensor, batch2: Tensor, *, beta: complex = 1, alpha: complex = 1
) -> Tensor:
    return _product(self, batch1, batch2, 3, beta, alpha)


def _bmm(self: Tensor, mat2: Tensor) -> Tensor:
    return _product(None, self, mat2, 3, 0, 1)


def _coalesced(indices: Tensor, values: Tensor, shape: Any) -> Tensor:
    return torch.sparse_coo_tensor(
        indices, values, shape, device=values.device, check_invariants=False, is_coalesced=True
    )


def _hspmm(mat1: Tensor, mat2: Tensor) -> Tensor:
    _check_factors(mat1, mat2, 2)
    require(mat1.is_sparse, "the first factor must be sparse")
    (rows, columns), weights = _entries(mat1)
    # This waits for a GPU, as PyTorch's kernel does.
    named, ranks = rows.unique(return_inverse=True)
    values = _add_rows(mat2.new_empty(len(named), mat2.shape[1]), Way.ALL_BINS, ranks, columns, weights, mat2)
    return _coalesced(named[None], values, (len(mat1), mat2.shape[1]))


def _mm_reduce(self: Tensor, other: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    require(reduce == "sum" and self.layout is torch.sparse_csr, "PyTorch's own kernel repeats")
    return _product(None, self, other, 2, 0, 1), self.crow_indices().new_empty(0)


def _coalesce(self: Tensor) -> Tensor:
    require(_may_repeat(self) and self.dtype in ROUNDED, "there is nothing to round")
    indices, values = _entries(self)
    lengths = self.shape[: len(indices)]
    axes = [(index, lengths[axis], math.prod(lengths[axis + 1 :])) for axis, index in enumerate(indices)]
    keys = joint_index(axes, indices.shape[1:], False) if axes else indices.new_zeros(len(values))
    # This waits for a GPU, as PyTorch's kernel does.
    named, ranks = keys.unique(return_inverse=True)
    totals = scatter(values.new_empty(len(named), *values.shape[1:]), 0, ranks, values, Way.ALL_BINS)
    kept = scatter(indices.new_empty(len(indices), len(named)), 1, ranks, indices, Way.WRITE)
    return _coalesced(kept, totals, self.shape)


def _may_repeat(x: Tensor) -> bool:
    return bool(x.is_sparse and rounds(x) and not x.is_coalesced() and len(private.sparse_values(x)) > 1)


def _add(self: Tensor, other: Tensor, *, alpha: complex = 1, out: Tensor, original: Any) -> Tensor:
    """`to_dense` and an optimizer's step with a sparse gradient both come here."""
    if self.is_sparse:
        # A GPU joins the two lists of entries. The CPU adds up some of them, and would round those.
        require(self.is_cpu and other.is_sparse and (_may_repeat(self) or _may_repeat(other)), "it is exact")
        return original(self.coalesce(), other.coalesce(), alpha=alpha, out=out)
    require(
        _may_repeat(other) and other.shape == self.shape and other.device == self.device, "it does not fit"
    )
    require(
        torch.promote_types(self.dtype, other.dtype) == out.dtype and out.dtype in ROUNDED, "the types differ"
    )
    indices, values = _entries(other.coalesce() if other.sparse_dim() == 0 else other)
    values = values.to(out.dtype)
    require(out.is_complex() or not isinstance(alpha, complex), "alpha is complex")
    result = out if out is self else self.to(out.dtype, copy=True)
    is_in_rows = len(indices) == 1 and result.is_contiguous() and not are_few(values, result)
    if alpha != 1 and is_in_rows and not out.is_complex():
        # As weights, the factor costs no copy of the values.
        weights = values.new_full((), alpha, dtype=weight_type(out)).expand(len(values))
        scatter(result, 0, indices[0], values, weights=weights)
    elif len(indices) == 0:
        result += _scaled(values, alpha)[0]
    else:
        put_at(result, dict(enumerate(indices)), _scaled(values, alpha), Way.WITH_OLD)
    return result if out is self else deliver(result, out)


def _scaled(values: Tensor, alpha: complex) -> Tensor:
    """In float64, which holds the product of two float32."""
    if alpha == 1:
        return values
    is_narrow = weight_type(values) == torch.float32 and not isinstance(alpha, complex)
    wide = values.to(torch.promote_types(values.dtype, torch.float64))
    return wide * (float(np.float32(alpha.real)) if is_narrow else alpha)


def _add_sums(self: Tensor, other: Tensor, **_: Any) -> bool:
    return _is_dense(self) and _may_repeat(other)


def _has_one_sparse_factor(*args: Any, **_: Any) -> bool:
    left, right = [x for x in args if isinstance(x, Tensor)][-2:]
    return rounds(left) and rounds(right) and _is_dense(left) != _is_dense(right)


def _reduces_by_adding(self: Tensor, other: Tensor, reduce: str) -> bool:
    return rounds(self) and rounds(other) and reduce == "sum"


# The other products, mm and mv among them, are written in terms of these.
_PRODUCTS: dict[str, Kernel] = {
    "addmm": _addmm,
    "addmm_": _addmm_in_place,
    "addmm.out": writing(_addmm, "out"),
    "addmv.out": writing(_addmv, "out"),
    "baddbmm.out": writing(_baddbmm, "out"),
    "bmm": _bmm,
    "bmm.out": writing(_bmm, "out"),
    "hspmm": _hspmm,
    "hspmm.out": writing(_hspmm, "out"),
}
_ADVICE = "This layout has no exact kernel. Multiply a sparse matrix by a dense one, into a dense result."

REPLACEMENTS = (
    Replacement("sparse_product", _PRODUCTS, _has_one_sparse_factor, _ADVICE, _ANY_LAYOUT),
    Replacement(
        "sparse_product",
        {"_sparse_mm_reduce_impl": _mm_reduce},
        _reduces_by_adding,
        _ADVICE,
        ("SparseCsrCPU",),
    ),
    Replacement("coalesce", {"_coalesce": _coalesce}, _may_repeat, dispatch_keys=_COO),
    Replacement(
        "sparse_add", {"add.out": _add}, _add_sums, "Call coalesce() first.", _COO, takes_original=True
    ),
)
