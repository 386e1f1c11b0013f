"""The manual's PyTorch extension, whose cells take PyTorch's own 16-bit types."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

import samebits

EXAMPLE = Path(__file__).parents[3] / "examples/atomics/torch_extension.cu"
extensions = pytest.importorskip("torch.utils.cpp_extension")
pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")


def test_it_compiles_with_the_flags_that_pytorch_gives():
    folders = [f"-I{samebits.get_include()}", *(f"-isystem={path}" for path in extensions.include_paths())]
    flags = ["-std=c++20", "-cubin", "-o", "/dev/null", *extensions.COMMON_NVCC_FLAGS, *folders]
    done = subprocess.run(["nvcc", *flags, EXAMPLE], capture_output=True, text=True)
    assert done.returncode == 0 and "samebits" not in done.stderr, done.stderr


@pytest.mark.cuda
def test_it_adds_exactly_onto_the_old_values(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    runpy.run_path(str(EXAMPLE.with_suffix(".py")))
    assert capsys.readouterr().out == "[8.0, 1.0]\n" * 4
