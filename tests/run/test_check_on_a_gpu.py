"""Plain CUDA programs under `samebits check`."""

import pytest
from launching import HERE, built, samebits, text_at

EXAMPLES = HERE.parents[1] / "examples" / "plain"

COUNTING = ["one_warp", "bytes", "shorts", "longs", "floats", "between_blocks", "in_shared_memory", "vectors"]
CORRECT = [
    "own_element",
    "own_byte",
    "with_barriers",
    "tree_sum",
    "with_a_lock",
    "same_flag",
    "reversed_in_place",
    "integer_atomics",
]


@pytest.mark.parametrize("case", COUNTING)
def test_the_updates_that_are_missing_from_the_bins_are_counted(program, case):
    outcome = samebits("check", "--", program("races"), case)
    (finding,) = outcome.of(case)
    assert (outcome.status, finding["result"]) == (1, "lost updates")
    assert finding["lost"] > 0
    # An update that overwrites several others is counted once.
    missing = int(outcome.out.split()[1])
    assert finding["lost"] == missing or (case == "between_blocks" and finding["lost"] < missing)
    assert any(part in text_at(finding) for part in ("HISTOGRAM", "++", "bin = "))


@pytest.mark.parametrize("flags", [("-G",), ()])
def test_other_builds_are_checked_too(nvcc, architecture, flags):
    outcome = samebits("check", "--", nvcc("races", f"-arch=sm_{architecture}", *flags), "one_warp", *CORRECT)
    assert [(one["name"], one.get("lost")) for one in outcome.report["kernels"]] == [("one_warp", 22)]
    assert (outcome.of("one_warp")[0]["line"] is None) == (not flags)


def test_an_update_that_passes_through_shared_memory_is_watched(program):
    (finding,) = samebits("check", "--", program("races"), "written_back").of("written_back")
    assert finding["result"] == "lost updates"
    assert "bins[threadIdx.x] = own" in text_at(finding)


def test_a_conditional_store_loses_updates(program):
    (finding,) = samebits("check", "--", program("races"), "running_maximum").of("running_maximum")
    assert (finding["result"], finding["lost"]) == ("lost updates", 31)


@pytest.mark.parametrize("case", CORRECT)
def test_a_correct_kernel_is_quiet(program, case):
    outcome = samebits("check", "--", program("races"), case)
    assert (outcome.out.split()[-1], outcome.report["kernels"], outcome.status) == ("right", [], 0), (
        outcome.err
    )


@pytest.mark.parametrize(("case", "remedy"), [("float_atomics", "would mend"), ("tickets", "cannot mend")])
def test_an_atomic_that_depends_on_order_is_listed(program, case, remedy):
    outcome = samebits("check", "--", program("races"), case)
    (finding,) = outcome.of(case)
    assert (outcome.status, finding["result"]) == (1, "may vary")
    assert remedy in finding["reason"]
    assert "atomicAdd" in text_at(finding)


def test_atomics_in_a_graph_are_listed(program):
    outcome = samebits("check", "--", program("launches"), "first_launch_in_a_capture")
    assert [(one["result"], one["calls"]) for one in outcome.of("scatter")] == [("may vary", 6)]


def test_the_tutorials_programs(nvcc, architecture, shared_folder):
    flags = (f"-arch=sm_{architecture}", "-lineinfo")
    histogram, total = (
        built(shared_folder, "nvcc", EXAMPLES / name, *flags) for name in ("histogram.cu", "sum.cu")
    )
    outcome = samebits("check", "--", histogram)
    (finding,) = outcome.of("count")
    assert outcome.out == f"counted {32 - finding['lost']} of 32\n"
    assert text_at(finding).endswith("++;")
    assert samebits("check", "--", histogram, "atomic").status == 0
    # The terms' own roundings cancel, and 3 * 2^24 * (2^25 - 1) rounds to 3 * 2^49.
    assert samebits("run", "--", total).out == f"total {3 * 2**49:.8e}\n"
