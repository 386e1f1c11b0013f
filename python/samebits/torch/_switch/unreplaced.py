"""Operators that are known to vary and have no exact kernel. The switch only counts them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from samebits.torch._switch.indexing import OVERWRITES
from samebits.torch._switch.rows import DETERMINISTIC_FLAG, Row, rounds

_USE_FLAG = f"Use {DETERMINISTIC_FLAG}."
_TRY_FLAG = f"It varies on a GPU. Try {DETERMINISTIC_FLAG}, or run it on the CPU."


def _on_gpu(name: str, overloads: str, advice: str, varies: Callable[..., bool] = rounds) -> Row:
    return Row(name, dict.fromkeys(overloads.split()), advice, varies, ("CUDA",))


def _cudnn_may_vary(*_: Any, **__: Any) -> bool:
    return not torch.backends.cudnn.deterministic


def _scan_varies(self: Tensor, dim: int, *, dtype: torch.dtype | None = None, out: Any = None) -> bool:
    """Only the scan of a single line is shared among blocks."""
    dtype = dtype or self.dtype
    return bool((dtype.is_floating_point or dtype.is_complex) and 1 < self.numel() == self.shape[dim])


def _writes_may_collide(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> bool:
    node = torch._C._current_autograd_node()
    is_permutation = node is not None and node.name().startswith(("TopkBackward", "SortBackward"))
    return index.dim() > 0 and index.shape[dim if index.dim() > 1 else 0] > 1 and not is_permutation


ROWS = (
    _on_gpu(
        "convolution_backward",
        "convolution_backward",
        "Set torch.backends.cudnn.deterministic = True.",
        _cudnn_may_vary,
    ),
    _on_gpu(
        "attention_backward",
        "_flash_attention_backward _efficient_attention_backward _cudnn_attention_backward",
        f"Use {DETERMINISTIC_FLAG}, or attention's math back end.",
    ),
    _on_gpu("ctc_loss_backward", "_ctc_loss_backward _ctc_loss_backward.Tensor", _TRY_FLAG),
    _on_gpu("cumsum", "cumsum cumsum_ cumsum.out", _USE_FLAG, _scan_varies),
    _on_gpu("scatter", "scatter.src scatter_.src scatter.src_out", OVERWRITES, _writes_may_collide),
    _on_gpu("index_copy", "index_copy index_copy_ index_copy.out", OVERWRITES, _writes_may_collide),
    Row(
        "sparse_product",
        dict.fromkeys(("addmm.out", "addmm", "addmm_", "addmv.out", "bmm", "bmm.out")),
        "cuSPARSE may add in any order. Write it with index_select and index_add.",
        dispatch_keys=("SparseCUDA", "SparseCsrCUDA"),
        heeds_flag=False,
    ),
)
