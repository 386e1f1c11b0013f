"""How each array library shares its memory, names its stream, lends scratch and makes a result.

The bindings read plain NumPy arrays and tensors themselves and call `export_array` for everything else. No
library is imported here: whoever holds one of its arrays has imported it already.
"""

import functools
import importlib
import sys
from typing import Any, NamedTuple, SupportsInt

import samebits
from samebits import _torch_private as private
from samebits._dtypes import NAMES, UnsupportedTypeError, is_supported, numpy_dtype
from samebits._host_arrays import as_numpy, as_numpy_out
from samebits._lossless import refuse_lost_meaning
from samebits._typing import Array, DType

# What a call does with an array, as `role` in import_array.hpp numbers it.
INDEX, CONSTANT, VALUES, OUT = range(4)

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

    def begin_call(self, device: int) -> int | None:
        """The stream on a GPU, or None if it is hidden. The call then uses the default one, and waits."""
        return None

    def lend(self, size: int, device: int, stream: int) -> SupportsInt | None:
        """Scratch for work on the stream, as its address. None leaves that to the library's own pool."""
        return None

    def take_back(self, loan: Any) -> None:
        pass

    def note_write(self, x: Array) -> None:
        pass

    def has_64_bits(self) -> bool:
        return True

    def empty(self, shape: tuple[int, ...], type_number: int, device: int) -> tuple[Array, int] | None:
        """A dense array and its address, or None to leave the allocation to the bindings."""
        return None

    def finish(self, result: Array) -> Array:
        return result


def refuse_tangent(torch: Any, x: Array, name: str) -> None:
    """PyTorch would take the derivative of the result to be zero, without a word."""
    if private.is_in_forward_mode(torch) and torch.autograd.forward_ad.unpack_dual(x).tangent is not None:
        raise NotImplementedError(f"{name} has a forward-mode tangent, but samebits has only reverse mode")


class _Torch(Library):
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._dtypes = [getattr(torch, name) for name in NAMES]
        self._supported = frozenset(self._dtypes)
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._device = functools.cache(lambda n: torch.device("cpu") if n < 0 else torch.device("cuda", n))
        self._pre_dispatch = torch.DispatchKey.PreDispatch
        samebits._core.recognize_tensors(torch, self)

    def export(self, x: Array, name: str, role: int) -> object:
        torch = self._torch
        if x.dtype not in self._supported:
            raise UnsupportedTypeError(name, x.dtype)
        if x.layout is not torch.strided or x.is_nested:
            raise TypeError(f"{name} is a sparse or nested tensor, but must be dense")
        if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise TypeError(f"{name} is a {type(x).__name__}, but must be a plain tensor")
        if not (x.is_cuda or x.is_cpu):
            raise ValueError(f"{name} is on {x.device}, but must be on the CPU or a CUDA GPU")
        if x.requires_grad and role in (VALUES, OUT) and torch.is_grad_enabled():
            raise ValueError(
                f"{name} requires grad, and this call would lose its gradient; "
                f"pass {name}.detach(), or use samebits.torch, which has gradients for "
                "sum, mean, index_add, scatter_reduce and bincount"
            )
        if role in (VALUES, OUT):
            refuse_tangent(torch, x, name)
        # DLPack would drop the sign of a lazily negated view.
        if x.is_neg():
            if role == OUT:
                raise ValueError(f"{name} is a lazily negated view, which cannot be written to")
            x = x.resolve_neg()
        return self._to_dlpack(x)

    def _is_tracing(self) -> bool:
        if private.is_jit_tracing():
            return True
        if not (private.dispatch_mode_count() or private.includes_key(self._pre_dispatch)):
            return False
        proxies = importlib.import_module("torch.fx.experimental.proxy_tensor")
        keys = private.ModeKey
        return any((proxies.get_proxy_mode(), *map(private.dispatch_mode, (keys.FAKE, keys.FUNCTIONAL))))

    def begin_call(self, device: int) -> int | None:
        if self._is_tracing():
            raise RuntimeError(
                "PyTorch is tracing, and its graph would leave this call out; "
                "use the operators of samebits.torch, which it can record"
            )
        # What PyTorch's own compiled code calls; torch.cuda.current_stream costs as much as a kernel launch.
        return None if device < 0 else int(private.current_stream(device))

    def lend(self, size: int, device: int, stream: int) -> int:
        if private.current_device() != device:
            return int(self._torch.cuda.caching_allocator_alloc(size, device, stream))
        return int(private.allocate(size, stream))

    def take_back(self, loan: int) -> None:
        private.deallocate(loan)

    def note_write(self, x: Array) -> None:
        self._torch.autograd.graph.increment_version(x)

    def empty(self, shape: tuple[int, ...], type_number: int, device: int) -> tuple[Array, int]:
        result = self._torch.empty(shape, dtype=self._dtypes[type_number], device=self._device(device))
        return result, result.data_ptr()


class _CuPy(Library):
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def export(self, x: Array, name: str, role: int) -> object:
        if not is_supported(x.dtype) or not x.dtype.isnative:
            raise UnsupportedTypeError(name, x.dtype)
        # DLPack counts strides in elements, so it cannot describe every view.
        return Memory(x.data.ptr, x.dtype, x.shape, x.strides, x.device.id)

    def begin_call(self, device: int) -> int:
        return int(self._cupy.cuda.get_current_stream(device).ptr)

    def lend(self, size: int, device: int, stream: int) -> Any:
        cuda = self._cupy.cuda
        current = cuda.get_current_stream(device)
        # CuPy's pool would hand the memory out again while a graph that uses it lives on.
        if current.ptr != stream or (stream > _DLPACK_DEFAULT_STREAM and current.is_capturing()):
            return None
        with cuda.Device(device):
            return cuda.alloc(size)

    def empty(self, shape: tuple[int, ...], type_number: int, device: int) -> tuple[Array, int]:
        with self._cupy.cuda.Device(device):
            result = self._cupy.empty(shape, numpy_dtype(type_number))
        return result, result.data.ptr


class _Jax(Library):
    def __init__(self, jax: Any) -> None:
        self._jax = jax
        # It left jax.experimental in 0.8.
        self._enable_x64 = (
            jax if hasattr(jax, "enable_x64") else importlib.import_module("jax.experimental")
        ).enable_x64

    def export(self, x: Array, name: str, role: int) -> object:
        if isinstance(x, self._jax.core.Tracer):
            raise TypeError(
                f"{name} is being traced by JAX, which cannot see this call; use samebits.jax, or make it "
                f"outside jit, grad and vmap, or in jax.pure_callback on jax.lax.stop_gradient({name})"
            )
        if role == OUT:
            raise ValueError(f"{name} is a JAX array, and those are read-only")
        if not is_supported(x.dtype):
            raise UnsupportedTypeError(name, x.dtype)
        if len(x.devices()) > 1:
            raise ValueError(
                f"{name} is spread over {len(x.devices())} devices, but must be on one; use samebits.jax"
            )
        return super().export(x, name, role)

    def has_64_bits(self) -> bool:
        return bool(self._jax.config.jax_enable_x64)

    def finish(self, result: Array) -> Array:
        jax = self._jax
        # Without x64, JAX would narrow a 64-bit result: a second rounding, or a wrap.
        with self._enable_x64(True), jax.ensure_compile_time_eval():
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
            library = _libraries.get(module_name) or _libraries.setdefault(
                module_name, adapter(sys.modules[module_name])
            )
            return _library_by_type.setdefault(type(x), library)
    if not hasattr(x, "__dlpack__") or type(x).__module__.startswith(("numpy", "pyarrow")):
        return None
    return None if hasattr(x, "__array__") and x.__dlpack_device__()[0] not in _DLPACK_GPUS else _ANY_DLPACK


def export_array(x: Array, name: str, role: int) -> tuple[Library | None, object]:
    try:
        if library := library_of(x):
            if library is _ANY_DLPACK:
                refuse_lost_meaning(x, name)
            return library, library.export(x, name, role)
        return None, as_numpy_out(x, name) if role == OUT else as_numpy(x, name)
    except UnsupportedTypeError as error:
        if role != INDEX:
            raise
        raise TypeError(
            f"{name} has type {error.type_name}, but must hold integers; "
            f"number them first, as numpy.unique({name}, return_inverse=True) does"
        ) from None


def empty_caches() -> None:
    """Called when a GPU has too little memory for totals or for a result."""
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()
