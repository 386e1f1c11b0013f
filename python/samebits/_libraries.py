"""How each array library shares its memory, names its stream and makes a result.

The bindings read plain NumPy arrays themselves and call `export_array` for everything else. No library is
imported here: whoever holds one of its arrays has imported it already.
"""

import functools
import sys
from typing import Any, NamedTuple

from samebits._dtypes import NAMES, is_supported, numpy_dtype, unsupported
from samebits._host_arrays import as_numpy, as_numpy_out
from samebits._typing import Array, DType

# What a call does with an array, as `role` in import_array.hpp numbers it.
KEYS, VALUES, OUT = range(3)

_DLPACK_GPUS = (2, 13)  # CUDA, and CUDA managed memory
_DLPACK_DEFAULT_STREAM = 1


class Memory(NamedTuple):
    address: int
    dtype: DType
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]
    device: int


class Library:
    """Any producer of DLPack. Results are NumPy arrays on the host, and DeviceArrays on a GPU."""

    def export(self, x: Array, name: str, role: int) -> object:
        """A DLPack capsule or a Memory, ready for work on this library's stream."""
        stream = _DLPACK_DEFAULT_STREAM if x.__dlpack_device__()[0] in _DLPACK_GPUS else None
        try:
            return x.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            return x.__dlpack__(stream=stream)

    def stream(self, device: int) -> int | None:
        """None if the library hides its stream. The call then uses the default one, and waits for it."""
        return None

    def has_64_bits(self) -> bool:
        return True

    def empty(self, shape: tuple[int, ...], type_number: int, device: int) -> tuple[Array, int] | None:
        """A dense array and its address, or None to leave the allocation to the bindings."""
        return None

    def finish(self, result: Array) -> Array:
        return result


def refuse_tangent(torch: Any, x: Array, name: str) -> None:
    """PyTorch would take the derivative of the result to be zero, without a word."""
    forward = torch.autograd.forward_ad
    if forward._current_level >= 0 and forward.unpack_dual(x).tangent is not None:
        raise NotImplementedError(f"{name} has a forward-mode tangent, but samebits has only reverse mode")


class _Torch(Library):
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._dtypes = [getattr(torch, name) for name in NAMES]
        self._supported = frozenset(self._dtypes)
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._device = functools.cache(lambda n: torch.device("cpu") if n < 0 else torch.device("cuda", n))

    def export(self, x: Array, name: str, role: int) -> object:
        torch = self._torch
        if x.dtype not in self._supported:
            raise unsupported(name, x.dtype)
        if x.layout is not torch.strided or x.is_nested:
            raise TypeError(f"{name} is a sparse or nested tensor, but must be dense")
        if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise TypeError(f"{name} is a {type(x).__name__}, but must be a plain tensor")
        if not (x.is_cuda or x.is_cpu):
            raise ValueError(f"{name} is on {x.device}, but must be on the CPU or a CUDA GPU")
        if x.requires_grad and role != KEYS and torch.is_grad_enabled():
            raise ValueError(
                f"{name} requires grad, and this call would lose its gradient; "
                f"use samebits.torch, or pass {name}.detach()"
            )
        if role != KEYS:
            refuse_tangent(torch, x, name)
        # DLPack would drop the sign of a lazily negated view.
        if x.is_neg():
            if role == OUT:
                raise ValueError(f"{name} is a lazily negated view, which cannot be written to")
            x = x.resolve_neg()
        if role == OUT:
            torch.autograd.graph.increment_version(x)
        return self._to_dlpack(x)

    def stream(self, device: int) -> int:
        # What PyTorch's own compiled code calls; torch.cuda.current_stream costs as much as a kernel launch.
        return int(self._torch._C._cuda_getCurrentRawStream(device))

    def empty(self, shape: tuple[int, ...], type_number: int, device: int) -> tuple[Array, int]:
        result = self._torch.empty(shape, dtype=self._dtypes[type_number], device=self._device(device))
        return result, result.data_ptr()


class _CuPy(Library):
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def export(self, x: Array, name: str, role: int) -> object:
        if not is_supported(x.dtype) or not x.dtype.isnative:
            raise unsupported(name, x.dtype)
        # DLPack counts strides in elements, so it cannot describe every view.
        return Memory(x.data.ptr, x.dtype, x.shape, x.strides, x.device.id)

    def stream(self, device: int) -> int:
        return int(self._cupy.cuda.get_current_stream(device).ptr)

    def empty(self, shape: tuple[int, ...], type_number: int, device: int) -> tuple[Array, int]:
        with self._cupy.cuda.Device(device):
            result = self._cupy.empty(shape, numpy_dtype(type_number))
        return result, result.data.ptr


class _Jax(Library):
    def __init__(self, jax: Any) -> None:
        self._jax = jax

    def export(self, x: Array, name: str, role: int) -> object:
        if isinstance(x, self._jax.core.Tracer):
            raise TypeError(
                f"{name} is being traced by JAX; call samebits outside jit, or in jax.pure_callback"
            )
        if role == OUT:
            raise ValueError(f"{name} is a JAX array, and those are read-only")
        if not is_supported(x.dtype):
            raise unsupported(name, x.dtype)
        if len(x.devices()) > 1:
            raise ValueError(f"{name} is spread over {len(x.devices())} devices, but must be on one")
        return super().export(x, name, role)

    def has_64_bits(self) -> bool:
        return bool(self._jax.config.jax_enable_x64)

    def finish(self, result: Array) -> Array:
        jax = self._jax
        # Without x64, JAX would narrow a 64-bit result: a second rounding, or a wrap.
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            if result.device == "cpu":
                return jax.device_put(result, jax.local_devices(backend="cpu")[0])
            # JAX gets a copy, since our memory is freed in the order of a stream that is not JAX's.
            return jax.device_put(jax.dlpack.from_dlpack(result), may_alias=False).block_until_ready()


_ANY_DLPACK = Library()
_KNOWN = (("torch", "Tensor", _Torch), ("cupy", "ndarray", _CuPy), ("jax", "Array", _Jax))
_libraries: dict[str, Library] = {}
_library_by_type: dict[type, Library] = {}


def library_of(x: Array) -> Library | None:
    """None for what NumPy converts."""
    if library := _library_by_type.get(type(x)):
        return library
    for module_name, class_name, adapter in _KNOWN:
        if isinstance(x, getattr(sys.modules.get(module_name), class_name, ())):
            library = _libraries.setdefault(module_name, adapter(sys.modules[module_name]))
            return _library_by_type.setdefault(type(x), library)
    if not hasattr(x, "__dlpack__") or type(x).__module__.startswith(("numpy", "pyarrow")):
        return None
    return None if hasattr(x, "__array__") and x.__dlpack_device__()[0] not in _DLPACK_GPUS else _ANY_DLPACK


def export_array(x: Array, name: str, role: int) -> tuple[Library | None, object]:
    if library := library_of(x):
        return library, library.export(x, name, role)
    return None, as_numpy_out(x, name) if role == OUT else as_numpy(x, name)
