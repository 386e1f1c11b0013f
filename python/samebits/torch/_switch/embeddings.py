"""The sums in embeddings: a bag's rows on the way forward, and a row's gradients on the way back."""

from typing import Any

import torch
from torch import Tensor

from samebits.torch._switch.engine import INDEX_TYPES, ROUNDED, Indices, product, scatter
from samebits.torch._switch.rows import DETERMINISTIC_FLAG, Row, rounds

_SUM, _MEAN, _MAX = range(3)


def _table_gradient(
    values: Tensor, index: Tensor, rows: int, padding_idx: int, by_frequency: bool, **options: Any
) -> Tensor:
    table = values.new_empty(rows, values.shape[1], dtype=options.pop("dtype", None))
    scatter(table, 0, index, values, "mean" if by_frequency else "sum", accumulate=False, **options)
    if 0 <= padding_idx < rows:
        table[padding_idx].zero_()
    return table


def _embedding_backward(
    grad_output: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> Tensor | None:
    if grad_output.dtype not in ROUNDED or indices.dtype not in INDEX_TYPES:
        return None
    if grad_output.numel() != indices.numel() * grad_output.shape[-1]:
        return None
    rows = grad_output.reshape(indices.numel(), grad_output.shape[-1])
    return _table_gradient(rows, indices.reshape(-1), num_weights, padding_idx, scale_grad_by_freq)


def _bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
    *,
    original: Any,
) -> tuple[Tensor, ...] | None:
    if mode == _MAX or weight.dtype not in ROUNDED or weight.dim() != 2 or indices.dim() != 1:
        return None
    if weight.numel() == 0:
        return None
    # PyTorch's kernel checks the arguments and makes the three results that describe the bags, whose shapes
    # differ by device and release. One column's worth of any elements is enough for that.
    column = weight.as_strided((len(weight), 1), (1, 1)) if weight.is_contiguous() else weight[:, :1]
    options = scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset, padding_idx
    narrow, *description = original(column, indices, offsets, *options)

    positions = torch.arange(len(indices), dtype=offsets.dtype, device=offsets.device)
    bags = torch.searchsorted(offsets[1:].contiguous(), positions, right=True)
    if padding_idx >= 0:
        bags.masked_fill_(indices == padding_idx, -1)
    values, gather = weight, indices
    if per_sample_weights is not None:
        values, gather = product(weight.index_select(0, indices), per_sample_weights.unsqueeze(1)), None
    result = weight.new_empty(len(narrow), weight.shape[1])
    scatter(result, 0, bags, values, "mean" if mode == _MEAN else "sum", False, Indices.DROP_BAD, gather)
    return result, *description


def _bag_backward(
    grad: Tensor,
    indices: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Tensor | None:
    if grad.dtype not in ROUNDED or grad.dim() != 2:
        return None
    table = num_weights, padding_idx
    if mode == _MAX:
        winners = maximum_indices[: len(grad)].masked_fill(bag_size[: len(grad), None] == 0, -1)
        return _table_gradient(grad, winners, *table, False, indices=Indices.DROP_BAD)
    values, gather = grad, offset2bag
    if mode == _MEAN:
        values = (grad.float() if grad.element_size() == 2 else grad) / bag_size[: len(grad), None]
    if per_sample_weights is not None:
        values, gather = product(values.index_select(0, offset2bag), per_sample_weights.unsqueeze(1)), None
    options = {"gather": gather, "dtype": grad.dtype, "indices": Indices.DROP_BAD}
    return _table_gradient(values, indices, *table, scale_grad_by_freq, **options)


def _never(*_: object, **__: object) -> bool:
    """PyTorch adds a bag's rows in order, and a maximum does not round."""
    return False


_ADVICE = f"This type or layout has no exact kernel. Try {DETERMINISTIC_FLAG}."

ROWS = (
    Row("embedding_backward", {"embedding_dense_backward": _embedding_backward}, _ADVICE, rounds),
    Row(
        "embedding_bag",
        {"_embedding_bag": _bag, "_embedding_bag_forward_only": _bag},
        _ADVICE,
        _never,
        takes_original=True,
    ),
    Row("embedding_bag_backward", {"_embedding_bag_dense_backward": _bag_backward}, _ADVICE, rounds),
)
