"""The sums in embeddings: a bag's rows on the way forward, and a row's gradients on the way back."""

from typing import Any

import torch
from torch import Tensor

from samebits.torch._kernels.engine import (
    INDEX_TYPES,
    ROUNDED,
    Indices,
    Way,
    require,
    scatter,
    segments_of,
    weight_type,
)
from samebits.torch._kernels.replacements import Replacement, never, rounds

_SUM, _MEAN, _MAX = range(3)


def _counts(index: Tensor, size: int) -> Tensor:
    counts = index.new_empty(size, dtype=torch.int64)
    return scatter(counts, 0, index, index, Way.ALL_BINS, "count", Indices.DROP_BAD)


def _without_padding(table: Tensor, padding_idx: int) -> Tensor:
    if 0 <= padding_idx < len(table):
        table[padding_idx].zero_()
    return table


def _embedding_backward(
    grad_output: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> Tensor:
    require(grad_output.dtype in ROUNDED and indices.dtype in INDEX_TYPES, "the types do not fit")
    require(grad_output.dim() > 0 and num_weights >= 0, "the shapes do not fit")
    width = grad_output.shape[-1]
    require(grad_output.numel() == indices.numel() * width, "the shapes do not fit")
    table, rows = grad_output.new_empty(num_weights, width), grad_output.reshape(indices.numel(), width)
    scatter(table, 0, indices.reshape(-1), rows, Way.ALL_BINS, "mean" if scale_grad_by_freq else "sum")
    return _without_padding(table, padding_idx)


def _bags(indices: Tensor, offsets: Tensor, padding_idx: int) -> Tensor:
    """The bag of each index, or -1 for padding.

    With `include_last_offset`, an index past the last offset gets the number after the last bag's.
    """
    bags = segments_of(offsets, indices)
    return bags.masked_fill_(indices == padding_idx, -1) if padding_idx >= 0 else bags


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
) -> tuple[Tensor, ...]:
    require(_bag_sums(weight, indices, offsets, False, mode), "a maximum does not round")
    require(weight.dtype in ROUNDED and weight.dim() == 2 and indices.dim() == 1, "the arguments do not fit")
    # PyTorch's kernel checks the arguments and makes the three results that describe the bags, whose shapes
    # differ by device and release. One column's worth of any elements is enough for that.
    column = weight.as_strided((len(weight), 1), (1, 1)) if weight.is_contiguous() else weight[:, :1]
    options = scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset, padding_idx
    narrow, *description = original(column, indices, offsets, *options)

    result, bags = weight.new_empty(len(narrow), weight.shape[1]), _bags(indices, offsets, padding_idx)
    reduce: Any = "mean" if mode == _MEAN else "sum"
    scatter(result, 0, bags, weight, Way.ALL_BINS, reduce, Indices.DROP_BAD, indices, per_sample_weights)
    return result, *description


def _bag_sums(
    weight: Tensor, indices: Tensor, offsets: Tensor, _: bool = False, mode: int = _SUM, *__: Any
) -> bool:
    return mode != _MAX and rounds(weight)


def _of_each_index(grad: Tensor, bag_size: Tensor, mode: int) -> Tensor:
    """What a bag passes to each of its indices. A mean's share is rounded, in float32 or wider."""
    return grad.to(weight_type(grad)) / bag_size[: len(grad), None] if mode == _MEAN else grad


def _dense_backward(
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
) -> Tensor:
    require(grad.dtype in ROUNDED and grad.dim() == 2 and num_weights >= 0, "the arguments do not fit")
    table = grad.new_empty(num_weights, grad.shape[1])
    if mode == _MAX:
        winners = maximum_indices[: len(grad)].masked_fill(bag_size[: len(grad), None] == 0, -1)
        return _without_padding(
            scatter(table, 0, winners, grad, Way.ALL_BINS, "sum", Indices.DROP_BAD), padding_idx
        )
    reduce: Any = "mean" if scale_grad_by_freq else "sum"
    if scale_grad_by_freq and per_sample_weights is not None:
        frequencies = _counts(indices, num_weights).index_select(0, indices)
        reduce, per_sample_weights = "sum", per_sample_weights.double() / frequencies
    rows = _of_each_index(grad, bag_size, mode)
    scatter(table, 0, indices, rows, Way.ALL_BINS, reduce, Indices.DROP_BAD, offset2bag, per_sample_weights)
    return _without_padding(table, padding_idx)


# Where indices lie past the last offset, PyTorch's backward passes put them in the last bag, or read past the
# gradient's end. The next two leave them out, as the forward pass does.


def _backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Tensor:
    require(grad.dim() == 2 and indices.dim() == offsets.dim() == 1, "the arguments do not fit")
    has_last_offset = mode != _MAX and len(offsets) > len(grad) > 0
    require(has_last_offset or not sparse, "a sparse gradient has no sum yet")
    if has_last_offset or offset2bag.shape != indices.shape:
        offset2bag = _bags(indices, offsets, padding_idx)
    if has_last_offset and mode == _MEAN:
        bag_size = _counts(offset2bag, len(grad))
    if not sparse:
        options = num_weights, scale_grad_by_freq, mode, per_sample_weights, padding_idx
        return _dense_backward(grad, indices, offset2bag, bag_size, maximum_indices, *options)
    rows = _of_each_index(grad, bag_size, mode).index_select(0, offset2bag.clamp(0, len(grad) - 1))
    if per_sample_weights is not None:
        rows *= per_sample_weights[:, None]
    rows = rows.masked_fill_(offset2bag[:, None] == len(grad), 0).to(grad.dtype)
    return torch.ops.aten.embedding_backward(
        rows, indices, num_weights, padding_idx, scale_grad_by_freq, True
    )


def _weights_backward(
    grad: Tensor, weight: Tensor, indices: Tensor, offsets: Tensor, _: Tensor, *options: int, original: Any
) -> Tensor:
    require(
        grad.dim() == 2 and offsets.dim() == 1 and len(offsets) > len(grad) > 0, "there is no last offset"
    )
    bags = _bags(indices, offsets, -1).to(indices.dtype)
    result = original(grad, weight, indices, offsets, bags.clamp(max=len(grad) - 1), *options)
    return result.masked_fill_(bags == len(grad), 0)


def _is_dense(grad: Tensor, *args: Any) -> bool:
    return rounds(grad) and not args[8]


REPLACEMENTS = (
    Replacement("embedding_backward", {"embedding_dense_backward": _embedding_backward}),
    Replacement(
        "embedding_bag",
        dict.fromkeys(("_embedding_bag", "_embedding_bag_forward_only"), _bag),
        _bag_sums,
        takes_original=True,
    ),
    Replacement("embedding_bag_backward", {"_embedding_bag_backward": _backward}, _is_dense),
    Replacement("embedding_bag_backward", {"_embedding_bag_dense_backward": _dense_backward}),
    Replacement(
        "embedding_bag_backward",
        {"_embedding_bag_per_sample_weights_backward": _weights_backward},
        never,
        takes_original=True,
    ),
)
