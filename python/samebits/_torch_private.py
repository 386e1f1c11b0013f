"""Every name that samebits takes from PyTorch's private API. python/bindings/torch_abi.hpp has those of C++.

Each is an attribute of this module, and is looked up on its first use, so nothing is imported early.
"""

import contextlib
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any

PATHS = {
    # Streams and memory.
    "current_stream": "torch._C:_cuda_getCurrentRawStream",
    "current_device": "torch._C:_cuda_getDevice",
    "allocate": "torch._C:_cuda_cudaCachingAllocator_raw_alloc",
    "deallocate": "torch._C:_cuda_cudaCachingAllocator_raw_delete",
    # Options.
    "set_flag": "torch._C:_set_deterministic_algorithms",
    "set_cudnn_benchmark": "torch._C:_set_cudnn_benchmark",
    "set_cudnn_deterministic": "torch._C:_set_cudnn_deterministic",
    "choose_attention": "torch.nn.attention:_sdpa_kernel",
    # The deterministic flag's detours, and the direct ways.
    "linear_detour": "torch._decomp.decompositions:_upsample_linear_vec",
    "cubic_detour": "torch._decomp.decompositions:upsample_bicubic2d_vec",
    "padding_detour": "torch._decomp.decompositions:_replication_pad",
    "pooling_detour": "torch._decomp.decompositions:max_pool3d_with_indices",
    "roi_align_detour": "torchvision.ops.roi_align:_roi_align",
}


class MissingError(RuntimeError):
    """This PyTorch lacks one of the names."""


def _place(name: str) -> tuple[Any, str]:
    """The module or class that holds the name, and its attribute there."""
    module, _, path = PATHS[name].partition(":")
    outer, _, attribute = path.rpartition(".")
    try:
        owner = pkgutil.resolve_name(f"{module}:{outer}")
        getattr(owner, attribute)
    except (ImportError, AttributeError) as error:
        raise MissingError(f"this PyTorch has no {module}.{path}") from error
    return owner, attribute


def __getattr__(name: str) -> Any:
    if name not in PATHS:
        raise AttributeError(name)
    return globals().setdefault(name, getattr(*_place(name)))


@contextlib.contextmanager
def replaced(name: str, replace: Callable[[Any], Any]) -> Iterator[None]:
    """Puts replace(PyTorch's own) in its place. This module goes on giving PyTorch's own."""
    __getattr__(name)
    owner, attribute = _place(name)
    before = getattr(owner, attribute)
    setattr(owner, attribute, replace(before))
    try:
        yield
    finally:
        setattr(owner, attribute, before)
