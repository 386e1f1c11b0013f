"""The rewriter on real compilers' PTX, through a mock driver. ptxas assembles what it writes."""

import re
import subprocess
import sys

import pytest
from launching import ADDS, ADDS_OF_SM_90, HAZARDS, text_at

SM_90 = ("-arch=sm_90", "-lineinfo")


def kernels_in(ptx):
    return re.findall(r"\.entry (\w+)", ptx.read_text())


def test_every_kind_of_add_is_rewritten(mock, nvcc):
    ptx = nvcc("adds", "-ptx", *SM_90)
    outcome = mock("run --strict", ptx, *kernels_in(ptx))
    for kernel in ADDS + ADDS_OF_SM_90:
        assert outcome.results(kernel) == ["exact"]
        assert re.search("atomicAdd|SCATTER|red.global|atomic_ref|term.w", text_at(outcome.of(kernel)[0]))
    assert mock.assembled() == len(kernels_in(ptx))
    assert outcome.status == 0


def test_an_old_gpu_gets_code_that_it_can_run(mock, nvcc):
    ptx = nvcc("adds", "-ptx", "-arch=sm_75")
    kernels = ["floats", "pooled_doubles", "half_pairs", "shared_bins"]
    outcome = mock("run", ptx, *kernels, MOCK_ARCHITECTURE="75", MOCK_DRIVER="12050")
    assert [outcome.results(kernel) for kernel in kernels] == [["exact"]] * 4
    assert mock.assembled(75) == 4


def test_a_kernel_that_needs_its_adds_at_once_runs_as_it_was(mock, nvcc):
    outcome = mock("run", nvcc("hazards", "-ptx", *SM_90), *HAZARDS)
    for kernel, reason in HAZARDS.items():
        assert outcome.results(kernel) == ["may vary"]
        assert reason in outcome.of(kernel)[0]["reason"]
        assert text_at(outcome.of(kernel)[0])
    assert mock.log() == [f"launch {kernel} on 5" for kernel in HAZARDS]


def test_a_mask_of_lanes_may_not_be_kept_across_an_add(mock, nvcc):
    outcome = mock("run", nvcc("tiny", "-ptx", *SM_90), "keeps_a_mask", "renews_a_mask")
    assert (outcome.results("keeps_a_mask"), outcome.results("renews_a_mask")) == (["may vary"], ["exact"])
    assert "__syncwarp" in text_at(outcome.of("keeps_a_mask")[0])


def test_each_launch_is_judged_by_its_arguments(mock, nvcc):
    outcome = mock("run", nvcc("hazards", "-ptx", *SM_90), "same_arguments", "same_arguments@5@same")
    assert outcome.results("same_arguments") == ["may vary", "exact"]
    assert mock.log()[0] == "launch copy of same_arguments on 5"
    assert mock.log()[-1] == "launch same_arguments on 5"
    assert mock.assembled() == 1


def test_check_watches_every_update_without_an_atomic(mock, nvcc):
    ptx = nvcc("races", "-ptx", *SM_90)
    mock("check", ptx, *kernels_in(ptx))
    watched = {line.split()[3] for line in mock.log() if line.startswith("launch copy of")}
    assert set(kernels_in(ptx)) - watched == {"integer_atomics"}
    assert mock.assembled() == len(watched)


def test_the_analysis_of_a_register_that_feeds_itself_ends(mock, tmp_path):
    (tmp_path / "image").write_text(
        """.version 8.5 .target sm_90 .address_size 64
        .entry mask(.param .u64 total) {
          .reg .b64 bits, address;
          or.b64 bits, bits, 1;
          add.s64 bits, bits, 1;
          ld.param.u64 address, [total];
          red.global.add.f32 [address], 0f3F800000;
        }"""
    )
    assert mock("run", tmp_path / "image", "mask").results("mask") == ["exact"]


TRITON_KERNEL = """
import sys, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def scatter(terms, keys, totals, length):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.atomic_add(totals + tl.load(keys + tl.program_id(0)) * 1024 + at, tl.load(terms + at), at < length)

for kind in sys.argv[1:]:
    signature = {"terms": f"*{kind}", "keys": "*i32", "totals": f"*{kind}", "length": "i32"}
    aligned = {(at,): [["tt.divisibility", 16]] for at in range(4)}
    source = triton.compiler.ASTSource(scatter, signature, attrs=aligned)
    made = triton.compile(source, GPUTarget("cuda", 90, 32), {"ptx_version": 85}).asm
    open(f"{kind}.ptx", "w").write(made["ptx"])
    open(f"{kind}.cubin", "wb").write(made["cubin"])
"""


def test_tritons_adds_are_rewritten(mock, tmp_path_factory, monkeypatch):
    pytest.importorskip("triton")
    folder = tmp_path_factory.mktemp("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(folder))
    (folder / "kernel.py").write_text(TRITON_KERNEL)
    subprocess.run([sys.executable, "kernel.py", "fp32", "fp16"], cwd=folder, check=True)
    for image in ("fp32.ptx", "fp16.cubin"):
        (finding,) = mock("run", folder / image, "scatter").of("scatter")
        assert (finding["result"], text_at(finding).split("(")[0]) == ("exact", "    tl.atomic_add")
    assert mock.assembled("90a") == 2


def test_a_value_that_passes_through_shared_memory_is_watched_by_notes(mock, nvcc):
    mock("check", nvcc("races", "-ptx", *SM_90), "written_back", "one_warp")
    assert sorted("%gridid" in copy.read_text() for copy in mock.folder.glob("*.ptx")) == [False, True]
