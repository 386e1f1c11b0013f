"""The tests mirror the package, with those of arrays at the top. project/ tests the manual and the layers.

This folder is on the path, where a folder named torch, jax or dask would pass for a library that is not
installed. Those three therefore end in _tests.
"""

import os
from pathlib import Path

import pytest
from backends import Backend, import_library
from hypothesis import HealthCheck, settings

import samebits
from samebits import _core

# JAX would otherwise take most of the GPU's memory from the other libraries.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# For the tests of sharding.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
# XLA's code for the CPU is then compiled several times faster.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0" if _core.cuda_device_count() == 0 else ""
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("SAMEBITS_TEST_EXAMPLES", "20")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _on(device, *values):
    marks = [pytest.mark.cuda] if device == "cuda" else []
    return pytest.param((*values, device), marks=marks, id="-".join((*values, device)))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # The command's demo must lose updates, which threads that take turns never do.
        is_command = item.path.parent.name == "cli" and "test_demo" not in item.name
        if "backend" in item.fixturenames or is_command:
            item.add_marker("own_arrays")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and _core.cuda_device_count() == 0:
        pytest.skip("no GPU, or a build without CUDA")


@pytest.fixture(params=[_on("cpu"), _on("cuda")])
def device(request):
    return request.param[0]


@pytest.fixture
def backend(device):
    """NumPy on the CPU, and the package's own DeviceArray on a GPU."""
    return Backend("numpy", device)


@pytest.fixture(
    params=[
        _on("cpu", "numpy"),
        _on("cpu", "torch"),
        _on("cpu", "jax"),
        _on("cuda", "torch"),
        _on("cuda", "cupy"),
        _on("cuda", "jax"),
    ]
)
def library(request):
    return Backend(*request.param)


@pytest.fixture
def jax_device(device):
    """Makes the device JAX's default one."""
    jax = import_library("jax", device)
    with jax.default_device(jax.devices(device)[0]):
        yield jax.devices(device)[0]


@pytest.fixture(params=_core.strategy_names())
def strategy(request):
    _core.force_strategy(request.param)
    return request.param


@pytest.fixture(autouse=True)
def _restore_settings():
    yield
    _core.force_strategy("automatic")
    samebits.set_num_threads(0)
    samebits.set_scratch_limit(None)


@pytest.fixture
def data_dir():
    folder = Path(os.environ.get("SAMEBITS_DATA_DIR", Path(__file__).parents[3] / "shared" / "data"))
    if not (folder / "expected.json").exists():
        pytest.skip("the reference data is absent; set SAMEBITS_DATA_DIR")
    return folder
