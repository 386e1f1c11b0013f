"""Moves NumPy arrays into each library and back, so that one test serves them all."""

import numpy as np
import pytest

import samebits
from samebits import _core, _devices


def import_library(name, device):
    module = pytest.importorskip(name)
    if device == "cuda" and name == "torch" and not module.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    if device == "cuda" and name == "jax" and module.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return module


class Backend:
    def __init__(self, name, device):
        self.name, self.device, self.module = name, device, import_library(name, device)

    def put(self, x):
        x, module = np.array(x), self.module
        if self.name == "torch":
            bits = module.from_numpy(x.reshape(-1).view(f"i{x.itemsize}")).to(self.device)
            return bits.view(getattr(module, x.dtype.name)).reshape(x.shape)
        if self.name == "jax":
            with module.enable_x64(True):
                return module.device_put(x, module.devices(self.device)[0])
        return module.asarray(x) if self.name == "cupy" else _devices.to_device(x, self.device)

    def get(self, x):
        """Also checks that `x` is this library's kind of array, on this device."""
        if isinstance(x, tuple | list):
            return type(x)(map(self.get, x))
        module = self.module
        if self.name == "torch":
            assert type(x) is module.Tensor and x.device.type == self.device
            bits = x.reshape(-1).view(getattr(module, f"int{8 * x.element_size()}")).cpu().numpy()
            return bits.view(str(x.dtype).removeprefix("torch.")).reshape(x.shape)
        if self.name == "jax":
            assert isinstance(x, module.Array) and x.devices() == {module.devices(self.device)[0]}
            return np.asarray(x)
        if self.name == "cupy":
            assert type(x) is module.ndarray
            return x.get()
        assert isinstance(x, _core.DeviceArray if self.device == "cuda" else np.ndarray | np.generic)
        return np.asarray(_devices.to_host(x))

    def __getattr__(self, function):
        """A samebits function whose NumPy arguments and results pass through this library."""

        def place(x):
            return self.put(x) if isinstance(x, np.ndarray) else x

        def call(*args, **options):
            options = {name: place(value) for name, value in options.items()}
            return self.get(getattr(samebits, function)(*map(place, args), **options))

        return call


def host(x):
    return _devices.to_host(x)


def all_reduced(parties):
    layout = np.max([party.layout() for party in parties], axis=0)
    combine = {"sum": np.sum, "max": np.max}[parties[0].state_reduction]
    combined = parties[0].copy()
    combined.set_state(combine([host(party.state(layout)) for party in parties], axis=0), layout)
    return combined
