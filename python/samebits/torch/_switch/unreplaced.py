"""Operators that are known to vary and have no exact kernel. The switch only counts them."""

from collections.abc import Callable

from samebits.torch._switch.rows import DETERMINISTIC_FLAG, Row, rounds

_USE_FLAG = f"Use {DETERMINISTIC_FLAG}."
_TRY_FLAG = f"It varies on a GPU. Try {DETERMINISTIC_FLAG}, or run it on the CPU."


def _on_gpu(name: str, overloads: str, advice: str, varies: Callable[..., bool] = rounds) -> Row:
    return Row(name, dict.fromkeys(overloads.split()), advice, varies, ("CUDA",))


ROWS = (
    _on_gpu("ctc_loss_backward", "_ctc_loss_backward _ctc_loss_backward.Tensor", _TRY_FLAG),
    _on_gpu("median", "median.dim_values nanmedian.dim_values", _TRY_FLAG),
    Row(
        "sparse_product",
        dict.fromkeys(("addmm.out", "addmm", "addmm_", "addmv.out", "bmm", "bmm.out")),
        "cuSPARSE may add in any order. Write it with index_select and index_add.",
        dispatch_keys=("SparseCUDA", "SparseCsrCUDA"),
        heeds_flag=False,
    ),
)
