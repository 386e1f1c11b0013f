import runpy
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest
from backends import Backend
from generators import hard_values
from oracle import FLOATS, assert_same_bits

import samebits

torch = pytest.importorskip("torch")
ours = samebits.torch

REDUCTIONS = ["sum", "mean", "amin", "amax"]


@pytest.fixture
def tensors(device):
    return Backend("torch", device)


@pytest.fixture
def make(tensors):
    """Distinct whole numbers, whose sums PyTorch gets right too, or with `below` an index."""
    random = np.random.default_rng(0)

    def make(*shape, below=None, dtype="float64"):
        count = int(np.prod(shape))
        if below:
            return tensors.put(random.integers(below, size=shape))
        values = tensors.put(random.choice(np.arange(-9999, 9999), count, False).reshape(shape).astype(dtype))
        return values.requires_grad_(values.is_floating_point())

    return make


def assert_like_pytorch(name, *args, **options):
    inputs = [x for x in args if isinstance(x, torch.Tensor) and x.requires_grad]
    found = []
    for module in ours, torch:
        result = getattr(module, name)(*args, **options)
        weights = torch.arange(result.numel(), device=result.device).view(result.shape).to(result.dtype)
        found.append((result, torch.autograd.grad(result, inputs, weights) if inputs else ()))
    torch.testing.assert_close(*found, rtol=1e-15, atol=0)


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_index_add_and_index_select_match_pytorch(make, dim, dtype):
    shape = [3, 3, 3]
    shape[dim] = 7
    base, source, index = make(3, 3, 3, dtype=dtype), make(*shape, dtype=dtype), make(7, below=3)
    assert_like_pytorch("index_add", base, dim, index, source)
    assert_like_pytorch("index_add", base.transpose(0, 2), dim, index.int(), source, alpha=-2)
    assert_like_pytorch("index_select", base, dim, index)
    assert_like_pytorch("index_select", base, dim, index[:0])


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["float64", "int32"])
def test_scatter_reduce_matches_pytorch(make, reduce, include_self, dtype):
    base, src = make(5, 4, dtype=dtype), make(6, 4, dtype=dtype)
    for dim, index, values in [
        (0, make(6, 4, below=4), src),
        (0, make(6, 1, below=4).expand(6, 4), src),
        (-1, make(3, 4, below=4), src[:3]),
        (0, make(0, 4, below=4), src[:0]),
        (0, make(4, 2, below=5), src[:4, :2]),
    ]:
        assert_like_pytorch("scatter_reduce", base, dim, index, values, reduce, include_self=include_self)
    # PyTorch has no backward pass for a src that is larger than the index.
    smaller = base.detach(), 0, make(4, 2, below=5), src.detach()
    assert_like_pytorch("scatter_reduce", *smaller, reduce, include_self=include_self)


def test_tensors_without_axes_match_pytorch(make):
    base, source, index = make(), make(), make(below=1)
    assert_like_pytorch("index_add", base, 0, index, source)
    assert_like_pytorch("index_select", base, 0, index)
    assert_like_pytorch("scatter_reduce", base, 0, index, source, "mean")


def test_bincount_and_histc_match_pytorch(make):
    keys = make(50, below=9)
    for weights in None, make(50, dtype="float32").detach(), make(50).detach(), make(50, dtype="int32"):
        assert_like_pytorch("bincount", keys, weights, minlength=12)
    for x in make(500, dtype="float32").detach(), keys.double(), keys.float() * 0 + 3, keys[:0].float():
        for options in {}, {"bins": 8, "min": 0, "max": 8}, {"bins": 7, "min": -3, "max": 4.0}:
            assert_like_pytorch("histc", x, **options)


@pytest.mark.parametrize("name", ["sum", "mean"])
def test_sum_and_mean_match_pytorch(make, name):
    x = make(2, 4, 8)
    for args in (), (1,), (-1, True), ((0, 2),), ([], True), (None, True):
        assert_like_pytorch(name, x, *args)
    assert_like_pytorch(name, make(), 0)
    assert_like_pytorch(name, make(4, dtype="float32"), dtype=torch.float64)
    assert_like_pytorch(name, make(4, dtype="int32"), dtype=torch.float64)
    assert_like_pytorch("sum", make(4, below=200).to(torch.uint8))


def test_sums_are_exact_to_the_second_order(device):
    values = torch.tensor([3e9, 7, -3e9], device=device, requires_grad=True)
    grad = values.new_ones((), requires_grad=True)
    assert (ours.sum(values).item(), ours.mean(3 * values).item()) == (7, 7)
    (first,) = torch.autograd.grad(ours.sum(values), values, grad, create_graph=True)
    assert torch.autograd.grad(first, grad, values)[0].item() == 7


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_both_passes_are_exact(tensors, dtype):
    random = np.random.default_rng(1)
    old, rows = hard_values(random, dtype, (4, 3)), hard_values(random, dtype, (200, 3))
    keys = random.integers(4, size=200)
    base, source, index = tensors.put(old).requires_grad_(), tensors.put(rows), tensors.put(keys)
    stacked = np.concatenate([old, rows]), np.concatenate([np.arange(4), keys]), 4

    assert_same_bits(tensors.get(ours.index_add(base, 0, index, source).detach()), oracle.scatter(*stacked))
    means = ours.scatter_reduce(base, 0, index[:, None].expand(200, 3), source, "mean")
    assert_same_bits(tensors.get(means.detach()), oracle.scatter(*stacked, "mean"))
    (gradient,) = torch.autograd.grad(ours.index_select(base, 0, index), base, source)
    assert_same_bits(tensors.get(gradient), oracle.scatter(rows, keys, 4))


def test_counts_do_not_saturate_in_bfloat16(device):
    ones = torch.ones(4096, dtype=torch.bfloat16, device=device, requires_grad=True)
    assert ours.histc(ones, 1).item() == 4096
    index = torch.zeros(4096, dtype=torch.int64, device=device)
    for reduce in "mean", "amax":
        result = ours.scatter_reduce(ones.new_zeros(1), 0, index, ones, reduce, include_self=False)
        assert torch.autograd.grad(result, ones)[0].unique().tolist() == [1 / 4096]


@pytest.mark.parametrize("value", [3e5, 3e7, 1e20, -3e38])
def test_histc_puts_equal_values_of_any_size_in_the_middle(device, value):
    assert ours.histc(torch.full((3,), value, device=device)).tolist() == [0] * 50 + [3] + [0] * 49


def test_histc_takes_bins_that_are_narrower_than_the_gaps_between_values(device):
    x = torch.tensor([2.0**24, 2**24 + 2, 2**24 + 4], device=device)
    assert ours.histc(x).nonzero().flatten().tolist() == [0, 50, 99]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_the_functions_and_the_switch_give_the_same_bits(device, dtype):
    if not hasattr(torch.library, "get_kernel"):
        pytest.skip("the switch needs PyTorch 2.9")
    torch.manual_seed(0)
    base, source = torch.randn(5, 8, device=device).to(dtype), torch.randn(200, 8, device=device).to(dtype)
    index = torch.randint(4, (200,), device=device)
    each = index[:, None].expand(200, 8)

    def results(module):
        yield module.index_add(base, 0, index, source, alpha=0.3)
        yield module.bincount(index, source[:, 0])
        for reduce in REDUCTIONS:
            yield from (
                module.scatter_reduce(base, 0, each, source, reduce, include_self=old)
                for old in (False, True)
            )

    with ours.exact(strict=True):
        switched = list(results(torch))
    torch.testing.assert_close(list(results(ours)), switched, rtol=0, atol=0)


def test_an_excluded_old_value_takes_no_share_of_the_gradient(device):
    base, src = (torch.zeros(2, device=device, requires_grad=True) for _ in range(2))
    index = torch.zeros(2, dtype=torch.int64, device=device)
    ours.scatter_reduce(base, 0, index, src, "amax", include_self=False).sum().backward()
    assert (base.grad.tolist(), src.grad.tolist()) == ([0, 1], [0.5, 0.5])


def operator_calls(make):
    base, src, rows, places = make(4, 2), make(5, 2), make(5, below=3), make(5, 2, below=3)
    yield "index_add", (base, 0, rows, src)
    yield "index_select", (base, 0, rows)
    for reduce in REDUCTIONS:
        for include_self in True, False:
            yield "scatter_reduce", (base, 0, places, src, reduce, include_self)
    yield "bincount", (rows, make(5), 2)
    yield "bincount", (rows, None, 0)
    yield "sum", (src, [0], False, torch.float64)
    yield "mean", (src, [0, 1], True, torch.float64)
    yield "histc", (src.detach(), 4, 0, 0)


def test_operators_pass_opcheck(make):
    for name, args in operator_calls(make):
        torch.library.opcheck(getattr(torch.ops.samebits, name).default, args)


def test_gradients_pass_gradcheck_to_the_second_order(make):
    for name, args in operator_calls(make):
        if any(isinstance(x, torch.Tensor) and x.requires_grad for x in args):
            operator = getattr(torch.ops.samebits, name)
            assert torch.autograd.gradcheck(operator, args, eps=1e-3)
            assert torch.autograd.gradgradcheck(operator, args, eps=1e-3)


def every_function(x, index):
    rows = ours.index_select(x, 0, index)
    added = ours.index_add(x, 0, index, rows, alpha=2)
    greatest = ours.scatter_reduce(x, 0, index[:, None].expand_as(rows), rows + 1, "amax", include_self=False)
    return (
        added + greatest * ours.mean(x) + ours.sum(x, 0),
        ours.bincount(index, rows[:, 0]),
        ours.histc(x, 4),
    )


def with_gradient(function, x, index):
    results = function(x, index)
    return results, torch.autograd.grad(results[0].sum() + results[1].sum(), x)


def test_compiled_code_gives_the_same_results(make, device):
    args = make(4, 2), make(9, below=4)
    # Inductor's C++ takes a minute to compile; aot_eager traces both passes just the same.
    backend = "inductor" if device == "cuda" else "aot_eager"
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = with_gradient(torch.compile(every_function, fullgraph=True, backend=backend), *args)
    torch.testing.assert_close(compiled, with_gradient(every_function, *args))


def test_deterministic_mode_accepts_every_function(make):
    args = make(4, 2), make(9, below=4)
    expected = with_gradient(every_function, *args)
    torch.use_deterministic_algorithms(True)
    try:
        torch.testing.assert_close(with_gradient(every_function, *args), expected, rtol=0, atol=0)
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.cuda
def test_index_add_can_be_captured():
    base, source = torch.ones(2, device="cuda"), torch.ones(3, device="cuda")
    index, graph = torch.tensor([1, 1, 0], device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = ours.index_add(base, 0, index, source)
    source.fill_(2)
    graph.replay()
    assert result.tolist() == [3, 5]


def test_a_forward_mode_tangent_is_refused_not_dropped(make):
    x, index = make(3).detach(), make(3, below=3)
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, x.clone())
        for call in (
            lambda: ours.index_add(x, 0, index, dual),
            lambda: ours.index_select(dual, 0, index),
            lambda: ours.scatter_reduce(dual, 0, index, x, "sum"),
            lambda: ours.bincount(index, dual),
            lambda: ours.sum(dual),
            lambda: samebits.sum(dual),
        ):
            with pytest.raises(NotImplementedError, match="forward-mode"):
                call()


def test_out_receives_the_result(make):
    base, source, index = make(3).detach(), make(5).detach(), make(5, below=3)
    expected = torch.index_add(base, 0, index, source)
    for out in base.new_empty(0), base:
        assert ours.index_add(base, 0, index, source, out=out) is out
        assert torch.equal(out, expected)


def test_bad_calls_name_their_cause(make):
    base, source, index = make(3), make(5), make(5, below=3)
    for error, message, call in [
        (IndexError, r"index\[0\] is \d, outside 0..2$", lambda: ours.index_add(base, 0, index + 3, source)),
        (IndexError, "is -", lambda: ours.scatter_reduce(base, 0, index - 3, source, "mean")),
        (IndexError, "dim is 1", lambda: ours.scatter_reduce(base, 1, index, source, "sum")),
        (ValueError, r"source has shape \(2,\)", lambda: ours.index_add(base, 0, index, source[:2])),
        (TypeError, "convert one", lambda: ours.index_add(base, 0, index, source.float())),
        (TypeError, "index is torch.bool", lambda: ours.index_select(base, 0, index > 0)),
        (ValueError, "reduce is 'prod'", lambda: ours.scatter_reduce(base, 0, index, source, "prod")),
        (ValueError, "must fit within", lambda: ours.scatter_reduce(base, 0, index, source[:2], "sum")),
        (ValueError, "requires grad", lambda: ours.index_select(base, 0, index, out=source.detach())),
        (IndexError, "dim is 1", lambda: ours.sum(base, 1)),
        (ValueError, "twice", lambda: ours.sum(base, (0, -1))),
        (TypeError, "floating-point dtype", lambda: ours.mean(index)),
        (TypeError, "must be a samebits.Accumulator", lambda: ours.all_reduce(base)),
        (ValueError, "reversed", lambda: ours.histc(base, 2, 1, 0)),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_the_graph_network_ends_with_the_same_weights_twice(device, tensors, monkeypatch, capsys):
    script = str(Path(__file__).parents[3] / "examples" / "python" / "graph_network.py")
    monkeypatch.setattr(sys, "argv", [script, "--device", device, "--nodes", "300", "--steps", "3"])
    runpy.run_path(script, run_name="__main__")
    runs = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [run[0] for run in runs] == ["PyTorch", "PyTorch", "samebits", "samebits"]
    assert runs[2][4] == runs[3][4]
    assert float(runs[2][6]) == pytest.approx(float(runs[0][6]), abs=1e-3)


@pytest.mark.cuda
def test_whole_sums_on_many_streams_and_in_a_graph_never_meet():
    """Each stream has a little scratch of its own, which a sum must leave zeroed."""
    lines = [torch.full((200_000,), float(number), device="cuda") for number in range(40)]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = ours.sum(lines[3])
    for _ in range(3):
        graph.replay()
        totals = []
        for line in lines:
            with torch.cuda.stream(torch.cuda.Stream()):
                ours.sum(line * torch.inf)
                totals.append((ours.sum(line), ours.mean(line.double())))
        torch.cuda.synchronize()
        assert [(total.item(), mean.item()) for total, mean in totals] == [
            (200_000 * n, n) for n in range(40)
        ]
        assert replayed.item() == 600_000
