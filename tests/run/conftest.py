import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from launching import HERE, PROGRAMS, built, samebits

from samebits.launch import kernels


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def nvcc(shared_folder):
    """Builds a file of programs/ with some flags."""
    if shutil.which("nvcc") is None or not kernels.STAND_IN.exists():
        pytest.skip("no nvcc, or a build without CUDA")
    return lambda name, *flags: built(shared_folder, "nvcc", PROGRAMS / f"{name}.cu", *flags)


@pytest.fixture(scope="session")
def architecture():
    if shutil.which("nvidia-smi") is None or kernels.why_unseen() is not None:
        pytest.skip("no GPU, or a build without CUDA")
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    return int(subprocess.check_output(query, text=True).split()[0].replace(".", ""))


@pytest.fixture(scope="session")
def program(architecture, nvcc):
    return lambda name: nvcc(name, f"-arch=sm_{architecture}", "-lineinfo")


@pytest.fixture(scope="session")
def mock_driver(nvcc, shared_folder):
    """The folder that holds it."""
    headers = Path(shutil.which("nvcc")).resolve().parents[1] / "include"
    flags = ("-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic", f"-I{headers}")
    library = built(shared_folder, "g++", HERE / "mock_driver.cpp", *flags)
    folder = shared_folder / f"mock{os.getpid()}"
    folder.mkdir()
    (folder / "libcuda.so.1").symlink_to(library)
    return folder


class Mock:
    """Runs mock_program.py under a command, on the mock driver. Settings are those of mock_driver.cpp."""

    def __init__(self, driver, folder):
        self.folder = folder
        self.variables = {"LD_LIBRARY_PATH": str(driver), "MOCK_FOLDER": str(folder)}

    def __call__(self, command, image, *launches, **settings):
        program = [sys.executable, HERE / "mock_program.py", image, *launches]
        return samebits(*command.split(), "--", *program, variables={**self.variables, **settings})

    def log(self):
        return (self.folder / "log").read_text().splitlines()

    def assembled(self, architecture=90):
        """Assembles every rewritten kernel, and counts them."""
        assemble = functools.partial(subprocess.run, check=True)
        copies = list(self.folder.glob("*.ptx"))
        for copy in copies:
            assemble(["ptxas", f"-arch=sm_{architecture}", "-O0", copy, "-o", copy.with_suffix(".cubin")])
        return len(copies)


@pytest.fixture
def mock(mock_driver, tmp_path):
    return Mock(mock_driver, tmp_path)
