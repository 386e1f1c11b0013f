"""What the tracer must know of each operator, to record all that it computes and nothing by chance."""

import enum
from dataclasses import dataclass, field
from typing import Any

import torch

from samebits import _torch_private as private
from samebits.launch.trace_format import ROLES, number_of


class Kind(enum.Enum):
    # Views and questions about shapes. Loaders make some in an order that depends on timing.
    SILENT = enum.auto()
    # Its result is uninitialised memory.
    ALLOCATES = enum.auto()
    RESIZES = enum.auto()
    # It may return while another rank's data is still arriving, so its tensors cannot be read.
    COLLECTIVE = enum.auto()
    # From outside PyTorch. The operators that it calls are traced too.
    EXTENSION = enum.auto()
    COMPUTES = enum.auto()


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KINDS = {
    **dict.fromkeys(
        _names("empty empty_like empty_strided empty_permuted new_empty new_empty_strided"), Kind.ALLOCATES
    ),
    **dict.fromkeys(_names("resize_ resize_as_"), Kind.RESIZES),
    **dict.fromkeys(_names("_unsafe_view record_stream set_ _pin_memory _efficientzerotensor"), Kind.SILENT),
    # The view by which data from Python or NumPy comes in.
    "lift_fresh": Kind.COMPUTES,
}
_KINDS_BY_NAMESPACE = {
    **dict.fromkeys(_names("c10d _c10d_functional _c10d_functional_autograd symm_mem"), Kind.COLLECTIVE),
    **dict.fromkeys(_names("prim profiler inductor"), Kind.SILENT),
}

# These have further results, which only their backward passes read, and which may be partly unwritten.
_SOUND_RESULTS = {
    **dict.fromkeys(
        _names(
            """
            _scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu
            _scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention
            _flash_attention_forward _efficient_attention_forward _cudnn_attention_forward
            native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training cudnn_batch_norm
            _batch_norm_with_update _batch_norm_no_update _ctc_loss _embedding_bag _embedding_bag_forward_only
            nll_loss_forward nll_loss2d_forward log_sigmoid_forward multilabel_margin_loss_forward
            """
        ),
        1,
    ),
    **dict.fromkeys(_names("_cudnn_rnn mkldnn_rnn_layer"), 3),
    "_cudnn_init_dropout_state": 0,
}
_COPIES = _names("_to_copy clone copy_")
_GATHERS = _names("index index_select gather take embedding _embedding_bag _embedding_bag_forward_only")
_OVERWRITES = _names("copy_ fill_ zero_ normal_ uniform_ bernoulli_ random_ exponential_")


@dataclass
class Operator:
    name: str
    kind: Kind = Kind.COMPUTES
    # The position and name of each argument that it writes.
    written: tuple[tuple[int, str], ...] = ()
    # Whether it reads none of what it writes.
    overwrites: bool = False
    # Whether its first argument is a table.
    gathers: bool = False
    copies: bool = False
    draws: bool = False
    sound_results: int | None = None
    # The position of the argument that says which results are wanted.
    mask: int | None = None
    # For a Triton kernel.
    atomic: str | None = None
    step: int = field(init=False)

    def __post_init__(self) -> None:
        self.step = number_of(self.name) * ROLES


def describe(function: Any) -> Operator:
    if isinstance(function, private.HigherOrderOperator):
        # It takes functions, as `cond` does, and has no schema.
        return Operator(function.name())
    schema = private.schema_of(function)
    namespace, _, name = schema.name.partition("::")
    written = tuple(
        (position, argument.name)
        for position, argument in enumerate(schema.arguments)
        if argument.alias_info is not None and argument.alias_info.is_write
    )
    if namespace != "aten":
        kind = _KINDS_BY_NAMESPACE.get(
            namespace, Kind.COMPUTES if namespace == "samebits" else Kind.EXTENSION
        )
        return Operator(f"{namespace}.{name}", kind, written)

    gives_data = (
        bool(written)
        or any("Tensor" in str(result.type) for result in schema.returns)
        or torch.Tag.data_dependent_output in function.tags
    )
    is_silent = function.is_view or torch.Tag.inplace_view in function.tags or not gives_data
    masks = [
        at for at, each in enumerate(schema.arguments) if each.name in ("output_mask", "grad_input_mask")
    ]
    return Operator(
        name,
        _KINDS.get(name, Kind.SILENT if is_silent else Kind.COMPUTES),
        written,
        overwrites=name in _OVERWRITES or any(argument.is_out for argument in schema.arguments),
        gathers=name in _GATHERS,
        copies=name in _COPIES,
        draws=torch.Tag.nondeterministic_seeded in function.tags,
        sound_results=_SOUND_RESULTS.get(name),
        mask=masks[0] if masks else None,
    )
