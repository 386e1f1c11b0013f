"""Kernels that libraries compile while a program runs."""

import importlib.util
import sys

import pytest
from launching import PROGRAMS, samebits, text_at

LIBRARIES = {
    "triton": ["triton", "triton_in_a_graph", "triton_under_the_profiler", "inductor"],
    "torch": ["extension"],
    "cupy": ["cupy_kernel", "cupy_add_at"],
    "numba_cuda": ["numba"],
    "warp": ["warp"],
    "jax": ["jax", "jax_in_a_loop"],
}


@pytest.mark.usefixtures("architecture")
@pytest.mark.parametrize(
    ("library", "case"), [(name, case) for name in LIBRARIES for case in LIBRARIES[name]]
)
def test_a_librarys_scatter_is_exact(library, case):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    command = [sys.executable, PROGRAMS / "frameworks.py", case]
    outcome = samebits(
        "run", "--strict", "--", *command, variables={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    )
    assert (outcome.out.split()[-1:], outcome.status) == (["right"], 0), outcome.err
    assert "exact" in {one["result"] for one in outcome.report["kernels"] + outcome.report["operators"]}


@pytest.mark.usefixtures("architecture")
def test_check_names_the_line_of_a_triton_kernel():
    pytest.importorskip("triton")
    outcome = samebits("check", "--", sys.executable, PROGRAMS / "frameworks.py", "triton_without_an_atomic")
    assert (outcome.status, outcome.results("scatter")) == (1, ["lost updates"])
    assert "tl.store" in text_at(outcome.of("scatter")[0])
