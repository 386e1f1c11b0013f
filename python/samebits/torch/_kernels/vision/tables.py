"""An axis's taps, listed by the input that they read. The latest tables are kept, in PyTorch's memory."""

import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from samebits.torch._kernels.engine import require, weight_type
from samebits.torch._kernels.vision.axes import Axis

MOST_BYTES = 48 * 2**20
_MOST_TABLES = 256

# As `tap_table` in images.hpp: starts, sources and weights.
Table = list[Tensor]

_lock = threading.Lock()
# The one that was used last comes last.
_kept: OrderedDict[tuple[object, ...], Table] = OrderedDict()


def _make(axis: Axis, length: int, like: Tensor) -> Table:
    inputs, outputs, weights = axis.taps(like)
    inputs, outputs, weights = torch.broadcast_tensors(
        inputs.int(), outputs.int(), like.new_ones(()) if weights is None else weights
    )
    require(inputs.numel() < 2**31, "an axis has too many taps")
    keys, order = inputs.masked_fill(weights == 0, length).reshape(-1).sort(stable=True)
    starts = torch.searchsorted(
        keys, torch.arange(length + 1, dtype=keys.dtype, device=keys.device), out_int32=True
    )
    return [starts, *(x.reshape(-1).index_select(0, order) for x in (outputs, weights))]


def _bytes(table: Table) -> int:
    return sum(x.nbytes for x in table)


def _outside_graph_pools(table: Table) -> Table:
    """torch.compile may be sending this thread's allocations to a graph's pool, where nothing may last."""

    def allocate(stream: torch.cuda.Stream) -> Table:
        with torch.cuda.stream(stream):
            return [torch.empty_like(x) for x in table]

    with ThreadPoolExecutor(1) as other_thread:
        copies = other_thread.submit(allocate, torch.cuda.current_stream(table[0].device)).result()
    return [copy.copy_(x) for copy, x in zip(copies, table, strict=True)]


def table_of(axis: Axis, length: int, grad: Tensor, stream: int) -> Table:
    """For an axis of `length` inputs, and for work on the device of `grad`."""
    key = type(axis), axis, grad.dtype, grad.get_device(), stream
    # A graph would outlive the tables that are kept, so it makes its own. Stream 0 cannot be captured.
    is_captured = stream != 0 and torch.cuda.is_current_stream_capturing()
    with _lock:
        if not is_captured and (table := _kept.get(key)):
            _kept.move_to_end(key)
            return table
    table = _make(axis, length, grad.new_empty(0, dtype=weight_type(grad)))
    if is_captured or _bytes(table) > MOST_BYTES:
        return table
    kept = _outside_graph_pools(table) if grad.is_cuda else table
    with _lock:
        _kept[key] = kept
        spare = MOST_BYTES - sum(map(_bytes, _kept.values()))
        while spare < 0 or len(_kept) > _MOST_TABLES:
            spare += _bytes(_kept.popitem(last=False)[1])
    return table
