"""The backward pass of memory-efficient attention, for few heads and long sequences.

Under the deterministic flag PyTorch gives each head of each sequence one block, which may leave most of a GPU
idle. Given the forward pass's results, the queries are independent. So they are cut into parts that count as
sequences of their own, and the parts' gradients of the keys and values are added in a fixed order.
"""

from typing import Any

from torch import Tensor

from samebits.torch._kernels.engine import require
from samebits.torch._kernels.replacements import Replacement, never

_MOST_BLOCKS = 256
_SHORTEST_PART = 128
# PyTorch pads each row of the log-sum-exp to a multiple of this.
_ALIGNMENT = 32
# For each part's copies of the keys and the values, and of their gradients.
_MOST_BYTES = 256 * 2**20


def _part_count(query: Tensor, key: Tensor, value: Tensor) -> int:
    batch, heads, length, _ = query.shape
    most = min(
        _MOST_BLOCKS // (batch * heads),
        length // _SHORTEST_PART,
        _MOST_BYTES // (2 * (key.nbytes + value.nbytes)),
    )
    return next((count for count in range(most, 1, -1) if length % (count * _ALIGNMENT) == 0), 1)


def _backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    out: Tensor,
    logsumexp: Tensor,
    seed: Tensor,
    offset: Tensor,
    dropout: float,
    wanted: list[bool],
    is_causal: bool = False,
    *,
    scale: float | None = None,
    original: Any,
) -> tuple[Tensor | None, ...]:
    """The tensors are batch x heads x positions x width."""
    require(not (dropout or is_causal or (wanted[3] and bias is not None)), "positions matter")
    require(grad is not None and query.dim() == 4 and query.numel() * key.numel() > 0, "there is no work")
    batch, _, length, _ = query.shape
    parts = _part_count(query, key, value)
    require(parts > 1 and logsumexp.shape == query.shape[:3], "the queries do not divide")
    require(
        bias is None or batch == 1 or bias.stride(0) == length * bias.stride(2), "the bias would be copied"
    )

    def cut(x: Tensor) -> Tensor:
        return x.transpose(1, 2).unflatten(1, (parts, -1)).flatten(0, 1).transpose(1, 2)

    def repeated(x: Tensor) -> Tensor:
        return x.transpose(1, 2).unsqueeze(1).expand(-1, parts, -1, -1, -1).flatten(0, 1).transpose(1, 2)

    def by_part(x: Tensor) -> Tensor:
        return x.transpose(1, 2).unflatten(0, (batch, parts))

    inputs = cut(query), repeated(key), repeated(value), None if bias is None else cut(bias)
    forward = cut(out), cut(logsumexp).contiguous(), seed, offset
    found = original(cut(grad), *inputs, *forward, dropout, [True, True, True, False], False, scale=scale)
    to_key, to_value = (by_part(x).sum(1).transpose(1, 2) for x in found[1:3])
    return by_part(found[0]).flatten(1, 2).transpose(1, 2), to_key, to_value, None


REPLACEMENTS = (
    Replacement(
        "attention_backward",
        {"_scaled_dot_product_efficient_attention_backward": _backward},
        never,
        dispatch_keys=("CUDA",),
        takes_original=True,
    ),
)
