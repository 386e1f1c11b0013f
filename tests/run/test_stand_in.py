"""The stand-in between a program and a mock driver."""

import concurrent.futures
import os
import subprocess
import sys

import pytest
from launching import HERE, text_at

from samebits.launch import kernels

SETTLE = "launch samebits_settle"


@pytest.fixture
def ptx(nvcc):
    return nvcc("tiny", "-ptx", "-arch=sm_90", "-lineinfo")


def test_a_rewritten_kernel_is_settled_on_its_stream(mock, ptx):
    outcome = mock("run", ptx, "add@7", "add@7", "copy@7")
    assert mock.log() == ["launch copy of add on 7", f"{SETTLE} on 7"] * 2 + ["launch copy on 7"]
    assert [(one["name"], one["calls"], one["result"]) for one in outcome.report["kernels"]] == [
        ("add", 2, "exact")
    ]


def test_streams_with_the_same_targets_run_at_once_and_settle_in_order(mock, ptx):
    mock("run", ptx, "add@7", "add@8")
    assert mock.log()[2:] == ["launch copy of add on 8", "8 waits for 7", f"{SETTLE} on 8"]


@pytest.mark.parametrize(
    "flags",
    [
        ("-fatbin", "-arch=sm_90", "-lineinfo"),
        ("-fatbin", "-arch=compute_90", "-lineinfo", "-Xfatbin=-compress-all", "--compress-mode=speed"),
        ("-fatbin", "-arch=compute_90", "-lineinfo", "--no-compress"),
        ("-fatbin", "-gencode=arch=compute_90,code=sm_90", "-lineinfo", "-Xfatbin=-compress-all"),
        ("-cubin", "-arch=sm_90", "-lineinfo"),
    ],
    ids=" ".join,
)
def test_ptx_and_its_lines_are_found_in_every_kind_of_image(mock, nvcc, flags):
    (finding,) = mock("run", nvcc("tiny", *flags), "add").of("add")
    assert finding["result"] == "exact"
    assert "atomicAdd" in text_at(finding)


@pytest.mark.parametrize(
    "flags",
    [
        ("-cubin", "-arch=sm_90"),
        ("-fatbin", "-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_80,code=compute_80"),
    ],
)
def test_a_kernel_without_its_own_ptx_is_named_with_how_to_rebuild_it(mock, nvcc, flags):
    (finding,) = mock("run", nvcc("tiny", *flags), "add").of("add")
    assert (finding["result"], mock.log()) == ("not examined", ["launch add on 5"])
    assert "-lineinfo" in finding["reason"]


def test_ptx_that_cannot_be_parsed_runs_as_it_was(mock, ptx, tmp_path):
    (tmp_path / "image").write_text(ptx.read_text() + "\n.novelty 1;\n")
    (finding,) = mock("run", tmp_path / "image", "add").of("add")
    assert (finding["result"], mock.log()) == ("not examined", ["launch add on 5"])
    assert ".novelty" in finding["reason"]


@pytest.mark.parametrize(
    ("setting", "value", "reason"),
    [
        ("MOCK_REFUSES_COPIES", "1", "not be loaded"),
        ("MOCK_IS_FULL", "1", "not be launched"),
        ("MOCK_DRIVER", "12020", "12.5"),
    ],
)
def test_a_kernel_runs_as_it_was_if_the_driver_cannot_serve(mock, ptx, setting, value, reason):
    outcome = mock("run", ptx, "add", **{setting: value})
    (finding,) = outcome.report["kernels"]
    assert (outcome.out, mock.log()) == ("add 0\n", ["launch add on 5"])
    assert finding["result"] != "exact"
    assert reason in finding["reason"]
    assert mock("run --strict", ptx, "add", **{setting: value}).status == 1


def test_strict_refuses_a_launch_before_it_writes(mock, ptx):
    outcome = mock("run --strict", ptx, "copy", "ticket")
    assert (outcome.out, outcome.status, mock.log()) == ("copy 0\nticket 800\n", 1, ["launch copy on 5"])
    assert "tiny.cu" in outcome.err.split("\n")[0]


def test_processes_share_the_cache_and_survive_its_damage(mock, ptx, tmp_path):
    def results(_=None):
        return mock("run", ptx, "add", SAMEBITS_CACHE_DIR=str(tmp_path / "cache")).results("add")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert list(pool.map(results, range(3))) == [["exact"]] * 3
    (entry,) = (tmp_path / "cache").iterdir()
    whole, written = entry.read_bytes(), entry.stat().st_mtime_ns
    assert (results(), entry.stat().st_mtime_ns) == (["exact"], written)
    entry.write_bytes(whole.replace(b"samebits_shadow", b"samebits_shadoW"))
    assert (results(), entry.read_bytes()) == (["exact"], whole)


def test_check_says_nothing_good_of_a_program_that_it_did_not_see(mock, nvcc, ptx):
    for outcome, cause in (
        (mock("check", ptx), "ran no kernel"),
        (mock("check", nvcc("tiny", "-cubin", "-arch=sm_90"), "add"), "could be examined"),
        (mock("check", "/no/such/image"), "exit status 1"),
    ):
        assert outcome.status == 2
        assert cause in outcome.err
        assert "No lost update" not in outcome.err


def test_the_stand_in_works_without_the_command(mock, mock_driver, ptx, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(kernels.STAND_IN)
    (tmp_path / "libsamebits_real_cuda.so").symlink_to(mock_driver / "libcuda.so.1")
    variables = {**mock.variables, "SAMEBITS_KERNELS": "strict", "LD_LIBRARY_PATH": str(tmp_path)}
    command = [sys.executable, HERE / "mock_program.py", ptx, "add", "ticket"]
    assert (
        subprocess.check_output(command, env={**os.environ, **variables}, text=True) == "add 0\nticket 800\n"
    )
    assert mock.log() == ["launch copy of add on 5", f"{SETTLE} on 5"]
