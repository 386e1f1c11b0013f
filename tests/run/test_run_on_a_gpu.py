"""Plain CUDA programs under `samebits run`. Each checks its own results against integer arithmetic."""

import subprocess

import pytest
from launching import ADDS, ADDS_OF_SM_90, HAZARDS, samebits, text_at

LAUNCHES = [
    *("many_streams", "two_streams_with_one_target", "many_threads", "after_a_reset"),
    *(
        "first_launch_in_a_capture",
        "beside_a_capture",
        "graph_that_allocates",
        "graph_by_hand",
        "child_graph",
    ),
    *(
        "updated_graph",
        "loop_in_a_graph",
        "in_clusters",
        "cooperative",
        "many_registers",
        "dependent_launch",
        "dependent_launch_in_a_graph",
    ),
]
NEED_SM_90 = {
    *ADDS_OF_SM_90,
    "adds_in_bulk",
    "in_clusters",
    "dependent_launch",
    "dependent_launch_in_a_graph",
}


@pytest.fixture
def run(program, architecture):
    def run(name, case, *options):
        if architecture < 90 and case in NEED_SM_90:
            pytest.skip("this GPU is too old")
        return samebits("run", *options, "--", program(name), case)

    return run


def test_a_plain_vector_sum_is_wrong_as_it_is(program):
    assert subprocess.check_output([program("adds"), "vector_sum"], text=True).endswith("wrong\n")


@pytest.mark.parametrize("case", ADDS + ADDS_OF_SM_90)
def test_every_kind_of_add_is_exact(run, case):
    outcome = run("adds", case, "--strict")
    assert (outcome.out, outcome.status, outcome.results(case)) == ("right\n", 0, ["exact"]), outcome.err


@pytest.mark.parametrize("case", LAUNCHES)
def test_every_way_to_launch_is_exact(run, case):
    outcome = run("launches", case, "--strict")
    assert (outcome.out, outcome.status) == ("right\n", 0), outcome.err
    assert {one["result"] for one in outcome.report["kernels"]} == {"exact"}


def test_a_program_that_calls_the_driver_itself_is_exact(nvcc, architecture):
    outcome = samebits(
        "run", "--strict", "--", nvcc("driver_api", f"-arch=sm_{architecture}", "-lcuda"), "two_contexts"
    )
    assert (outcome.out, outcome.results("scatter")) == ("right\n", ["exact"]), outcome.err


@pytest.mark.parametrize(
    "flags",
    [
        ("-arch=sm_{0}",),
        ("-arch=compute_75",),
        ("-gencode=arch=compute_{0},code=sm_{0}", "-lineinfo"),
        ("-arch=sm_{0}", "-G"),
        ("-arch=sm_{0}", "-rdc=true", "-lineinfo"),
        ("-arch=sm_{0}", "--default-stream=per-thread", "--use_fast_math"),
    ],
    ids=" ".join,
)
def test_every_build_with_ptx_is_exact(nvcc, architecture, flags):
    binary = nvcc("adds", *(flag.format(architecture) for flag in flags))
    cases = ["floats", "in_a_function", "with_variables", "shared_bins"]
    outcome = samebits("run", "--strict", "--", binary, *cases)
    assert (outcome.out, outcome.status) == ("right\n" * len(cases), 0), outcome.err


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        *HAZARDS.items(),
        *(
            (case, "reads or overwrites")
            for case in (
                "same_arguments",
                "overlapping_arguments",
                "same_loaded_pointers",
                "hidden_in_a_warp",
            )
        ),
    ],
)
def test_a_kernel_that_needs_its_adds_at_once_stays_right_and_is_named(run, case, reason):
    outcome = run("hazards", case)
    assert (outcome.out, outcome.results(case)) == ("right\n", ["may vary"]), outcome.err
    assert reason in outcome.of(case)[0]["reason"]
    assert text_at(outcome.of(case)[0])


@pytest.mark.parametrize("case", ["last_block", "overlapping_arguments"])
def test_strict_stops_such_a_kernel(run, case):
    outcome = run("hazards", case, "--strict")
    assert outcome.out.startswith("cudaError")
    assert outcome.status != 0


@pytest.mark.whole_gpu
def test_a_full_shadow_loses_no_term(run):
    outcome = run("launches", "full_shadow")
    assert (outcome.out, outcome.results("full_shadow")) == ("right\n", ["may vary"]), outcome.err
    assert "more GPU memory" in outcome.of("full_shadow")[0]["reason"]


@pytest.mark.whole_gpu
def test_shadows_make_way_for_the_programs_own_memory(run):
    assert run("launches", "all_the_memory", "--strict").out == "right\n"
