"""Threads, scratch and devices."""

from typing import Any

import numpy as np

from samebits import _core
from samebits._core import DeviceArray
from samebits._host_arrays import as_numpy
from samebits._typing import Array, Device


def set_num_threads(n: int) -> None:
    """Set how many threads a call on the CPU may use. No result depends on it.

    0 restores the default: SAMEBITS_NUM_THREADS if it is set, and otherwise the cores that this process may
    run on, or fewer if its container's CPU limit says so.

    >>> samebits.set_num_threads(1)
    >>> samebits.get_num_threads()
    1
    >>> samebits.set_num_threads(0)
    """
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """Return how many threads a call on the CPU may use."""
    return _core.get_num_threads()


def set_scratch_limit(nbytes: int | None) -> None:
    """Set the most temporary memory that one call may take, on any device. None removes the limit.

    A call then takes more passes, or raises MemoryError. No result depends on it.

    >>> samebits.set_scratch_limit(64 << 20)
    >>> samebits.set_scratch_limit(None)
    """
    _core.set_scratch_limit(nbytes)


def _device_name(device: Device) -> str:
    library = type(device).__module__.partition(".")[0]
    if library == "cupy":
        return f"cuda:{device.id}"
    if library in ("jax", "jaxlib") and hasattr(device, "platform"):
        return f"cuda:{device.local_hardware_id}" if device.platform == "gpu" else str(device.platform)
    return f"cuda:{device}" if type(device) is int else str(device)


def device_number(device: Device) -> int:
    """-1 for "cpu", the current GPU for "cuda", and N for "cuda:N". An array's own `device` will do too."""
    name = _device_name(device)
    kind, _, number = name.partition(":")
    if name in ("cpu", "cpu:0"):
        return -1
    if name == "cuda":
        return _core.current_cuda_device()
    if kind == "cuda" and number.isdecimal():
        return int(number)
    raise ValueError(f"device is {device!r}, but must be 'cpu', 'cuda' or 'cuda:N', or an array's own device")


def devices() -> list[str]:
    """The CPU and each usable GPU. This starts the CUDA driver, if there is one."""
    return ["cpu", *(f"cuda:{number}" for number in range(_core.cuda_device_count()))]


def description(device: str) -> str:
    """The GPU's model, or the CPU's instruction set."""
    return _core.describe_device(device_number(device))


def to_device(x: Array, device: str) -> Array:
    """A host array as a NumPy array for "cpu", or copied to a DeviceArray, which every function accepts."""
    array, number = as_numpy(x, "x"), device_number(device)
    return array if number < 0 else _core.to_device(np.require(array, requirements=["C", "A"]), number)


def to_host(x: Array) -> Any:
    """A DeviceArray copied to a NumPy array or scalar. Anything else is returned as it is."""
    return x.to_host() if isinstance(x, DeviceArray) else x
