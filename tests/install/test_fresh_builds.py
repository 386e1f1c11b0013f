"""The install routes that each build the library afresh. `scripts/test packages` runs them."""

import shutil
import sys

import pytest
from routes import ROOT, check_main_job, run, run_manual_examples


@pytest.fixture
def tools(tmp_path):
    """The bin folder of a clean virtual environment."""
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv/bin"


@pytest.mark.parametrize("cuda", ["OFF", "ON"])
def test_wheel_built_from_the_sdist(tools, tmp_path, cuda):
    if cuda == "ON" and not shutil.which("nvcc"):
        pytest.skip("no nvcc")
    run(tools / "pip", "install", "build")
    run(tools / "python", "-m", "build", "--outdir", tmp_path / "dist", ROOT, SAMEBITS_CUDA=cuda)
    run(tools / "pip", "install", *(tmp_path / "dist").glob("*.whl"))
    check_main_job(tools, tmp_path)


def test_pip_installs_from_git(tools, tmp_path):
    run(tools / "pip", "install", f"git+{ROOT.as_uri()}", SAMEBITS_CUDA="OFF")
    check_main_job(tools, tmp_path)


def test_library_works_as_a_subdirectory_of_a_fast_math_project(tmp_path):
    run_manual_examples(tmp_path, CHECKOUT=ROOT, SAMEBITS_CUDA="OFF", CMAKE_CXX_FLAGS="-O1 -ffast-math")
