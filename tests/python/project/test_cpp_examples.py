"""Each C++ and CUDA example in the manual compiles by itself. tests/install runs those of the library."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples_in(language):
    return [
        pytest.param(page.stem, code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
    ]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(("page", "code"), examples_in("cpp"))
def test_cpp(page, code, tmp_path):
    (source := tmp_path / "example.cpp").write_text(code)
    if page != "atomics":
        run("g++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/include", source)
        return
    run("g++", "-std=c++17", "-fopenmp", f"-I{ROOT}/include", source, "-o", tmp_path / "example")
    assert run(tmp_path / "example").splitlines() == re.findall(r"printf.*// (.*)", code)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
@pytest.mark.parametrize(("page", "code"), examples_in("cuda"))
def test_cuda(page, code, tmp_path):
    if "<ATen/" in code:
        # It takes long to compile, and test_torch_extension.py does that.
        assert code == (ROOT / "examples/atomics/torch_extension.cu").read_text()
        return
    (source := tmp_path / "example.cu").write_text(code)
    run("nvcc", "-std=c++17", "-ptx", f"-I{ROOT}/include", source, "-o", tmp_path / "example.ptx")


def test_the_plain_cuda_recipe_is_the_example_that_is_run():
    assert (ROOT / "examples/atomics/scatter_add.cu").read_text() in (ROOT / "docs/atomics.md").read_text()
