"""What may vary is named, once, at the user's line."""

import inspect
import warnings

import pytest
from switch_support import exact, seven, telling, torch

from samebits.torch._kernels import scatters
from samebits.torch._kernels.engine import Declined

pytestmark = pytest.mark.filterwarnings("error:.*may vary")


@torch.library.custom_op("theirs::add_one", mutates_args=("x",))
def add_one(x: torch.Tensor) -> None:
    x += 1


# As torch-scatter's are, this one is written above the dispatcher's back ends.
_library = torch.library.Library("theirs", "FRAGMENT")
_library.define("total(Tensor[] parts) -> Tensor")
_library.impl("total", sum, "CompositeImplicitAutograd")


def this_line():
    return inspect.currentframe().f_back.f_lineno


def test_an_operator_from_outside_warns_once_with_the_users_line(device):
    x = torch.zeros(1, device=device)
    with warnings.catch_warnings(record=True, action="always") as seen, exact() as report, exact():
        _, line = add_one(x), this_line()
        add_one(x)
        torch.ops.theirs.total([x])
        seven()
    add_one(x)
    assert x.item() == 3 and report.remaining == {"theirs::add_one": 2, "theirs::total": 1}
    assert [(each.filename, each.lineno) for each in seen] == [(__file__, line), (__file__, line + 2)]
    assert "allow=['theirs::add_one']" in str(seen[0].message)
    assert [row.split()[:6] for row in str(report).splitlines()[:4]] == [
        ["operator", "calls", "result"],
        ["theirs::add_one", "2", "may", "vary", "at", f"{__file__}:{line}."],
        ["theirs::total", "1", "may", "vary", "at", f"{__file__}:{line + 2}."],
        ["index_add", "1", "exact"],
    ]


def test_strict_raises_before_the_call_and_allow_lets_it_run_in_silence():
    x = torch.zeros(1)
    with exact(strict=True):
        with (
            pytest.raises(RuntimeError, match=r"theirs::add_one may vary .* at .*test_switch_report"),
            exact(),
        ):
            add_one(x)
        assert x.item() == 0
        with exact(allow=["theirs::add_one"]) as report:
            add_one(x)
    assert x.item() == 1 and report.remaining == {"theirs::add_one": 1}
    with pytest.raises(TypeError, match="must hold names"), exact(allow=[add_one]):
        pass


@pytest.mark.cuda
def test_under_samebits_run_an_operator_on_a_gpu_is_the_commands_to_examine(monkeypatch):
    monkeypatch.setenv("SAMEBITS_KERNELS", "run")
    with exact(strict=True) as report:
        add_one(torch.zeros(1, device="cuda"))
    assert not report.remaining


def test_an_empty_report_is_no_all_clear():
    with exact() as report:
        pass
    assert "No operator was replaced" in str(report) and "cannot see" in str(report)


def declining(*_, **__):
    raise Declined(ValueError, "for this test")


def test_a_sum_that_is_left_to_pytorch_warns_and_under_strict_writes_nothing(monkeypatch, device):
    monkeypatch.setattr(scatters, "scatter", declining)
    zero, values, index = telling(device)
    with pytest.raises(RuntimeError, match="index_add may vary"), exact(strict=True):
        zero.index_add_(0, index, values.abs(), alpha=2)
    assert zero.item() == 0
    with exact(), pytest.warns(UserWarning, match="index_add may vary") as seen:
        _, line = zero.index_add_(0, index, values.abs(), alpha=2), this_line()
    assert zero.item() > 0 and (seen[0].filename, seen[0].lineno) == (__file__, line)


def test_a_sum_in_a_backward_pass_is_named_at_the_call_of_backward(monkeypatch, device):
    monkeypatch.setattr("samebits.torch._kernels.indexing.scatter", declining)
    zero, values, index = telling(device)
    with exact(), pytest.warns(UserWarning, match="put may vary") as seen:
        _, line = zero.requires_grad_().take(index).backward(values), this_line()
    assert (seen[0].filename, seen[0].lineno) == (__file__, line)


@pytest.mark.parametrize("error", [TypeError, ValueError, IndexError])
def test_a_bug_in_one_of_our_kernels_is_raised(monkeypatch, error):
    def broken(*_):
        raise error("our bug")

    monkeypatch.setattr("samebits._core.update_in_kernel", broken)
    zero, values, index = telling()
    with exact(), pytest.raises(error, match="our bug"):
        zero.index_add(0, index, values, alpha=2)


@pytest.mark.parametrize("steps_after", [0, 1])
def test_a_backward_pass_after_the_block_is_exact_and_warns(device, steps_after):
    zero, values, index = telling(device)
    with exact() as report:
        result = zero.requires_grad_()[index]
    result = result * 1 if steps_after else result
    with pytest.warns(UserWarning, match="Call backward inside the block") as seen:
        _, line = result.backward(values), this_line()
    assert zero.grad.item() == 7 and report.replaced == {"index_put": 1} and seen[0].lineno == line
    assert seven() == 0 and not torch.are_deterministic_algorithms_enabled()


@pytest.mark.filterwarnings("error")
def test_other_backward_passes_after_a_block_are_left_alone():
    zero, values, index = telling()
    with exact(strict=True) as report:
        without_a_sum = zero.requires_grad_() * 0
    zero[index].backward(values)
    without_a_sum.backward()
    assert zero.grad.item() == 0 and not report.replaced


@pytest.mark.cuda
def test_a_cuda_graph_that_was_captured_with_the_switch_off_warns():
    x, outside, inside = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(outside):
        x += 1
    with exact():
        with torch.cuda.graph(inside):
            x += 1
        inside.replay()
        with pytest.warns(UserWarning, match="cuda_graph may vary"):
            outside.replay()
    assert x.item() == 2


def test_an_operator_from_outside_that_the_flag_refuses_still_runs():
    @torch.library.custom_op("theirs::refusing", mutates_args=("x",))
    def refusing(x: torch.Tensor) -> None:
        torch._prims_common.alert_not_deterministic("refusing")
        x += 1

    x = torch.zeros(1)
    with exact(strict=True, allow=["theirs::refusing"]):
        refusing(x)
        assert torch.are_deterministic_algorithms_enabled()
    assert x.item() == 1


@pytest.mark.cuda
def test_a_triton_kernel_warns_if_it_adds_floats_or_is_tuned():
    import triton_kernels_that_vary as kernels

    floats, counts = torch.zeros(1, device="cuda"), torch.zeros(1, dtype=torch.int32, device="cuda")
    with exact(strict=True):
        kernels.add_one[(3,)](counts)
        with pytest.raises(RuntimeError, match=r"add_one may vary .* at .*test_switch_report.*atomics"):
            kernels.add_one[(3,)](floats)
    assert (counts.item(), floats.item()) == (3, 0)
    with exact(), pytest.warns(UserWarning, match="set_one may vary.*Timings choose"):
        kernels.set_one[(1,)](floats)
    with exact(), pytest.warns(UserWarning, match="add_one may vary.*atomics"):
        torch.compile(lambda x: kernels.add_one[(3,)](x), fullgraph=True)(floats)
    assert floats.item() == 4
