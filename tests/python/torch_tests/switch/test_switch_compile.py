"""Inductor emits atomics of its own, so compiled code must follow the switch by another way."""

import zipfile

import pytest
from switch_support import TELLING, exact, gradient, telling, torch

F = torch.nn.functional

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _fresh_caches(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    torch._dynamo.reset()
    # Probing the compiler for vector instructions takes longer than these tests do.
    with torch._inductor.config.patch({"cpp.vec_isa_ok": False, "compile_threads": 1}):
        yield


def messages(x, senders, receivers):
    rows = x.index_select(0, senders)
    return torch.zeros_like(x).scatter_add(0, receivers[:, None].expand_as(rows), rows)


def telling_graph(device):
    """Nodes 0, 1 and 2 send to node 0, and node 3 to nodes 1, 2 and 3."""
    x = torch.tensor([*TELLING, 0], device=device)[:, None].repeat(1, 4)
    return x, *torch.tensor([[0, 1, 2, 3, 3, 3], [0, 0, 0, 1, 2, 3]], device=device)


@pytest.mark.parametrize("dynamic", [False, True])
def test_both_passes_are_exact_and_fetch_their_own_rows(device, dynamic):
    x, *edges = telling_graph(device)
    compiled = torch.compile(messages, fullgraph=True, dynamic=dynamic)
    with (
        exact(strict=True) as report,
        torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as seen,
    ):
        assert compiled(x, *edges)[0].tolist() == [7] * 4
        assert gradient(lambda x: compiled(x, *edges), x, x.roll(1, 0))[3].tolist() == [7] * 4
    assert report.replaced == {"scatter_add": 2, "index_put": 1}
    assert "samebits::_sum_slices" in {event.name for event in seen.events()}


def test_code_compiled_on_one_side_of_the_switch_never_runs_on_the_other(device):
    x, *edges = telling_graph(device)
    compiled = torch.compile(messages, fullgraph=True)
    for _ in range(2):
        for _ in range(2):
            assert compiled(x, *edges)[0].tolist() != [7] * 4
            with exact() as report:
                assert compiled(x, *edges)[0].tolist() == [7] * 4
            assert report.replaced == {"scatter_add": 1}
        # The second round finds both in the caches on disk.
        torch._dynamo.reset()


def test_every_operator_that_inductor_would_lower_reaches_the_switch(device):
    def sums(zero, table, values, index):
        return (
            zero.index_add(0, index, values),
            zero.scatter_add(0, index, values),
            zero.scatter_reduce(0, index, values, "sum"),
            zero.index_put((index,), values, accumulate=True),
            zero.put(index, values, accumulate=True),
            zero.scatter_reduce(0, index, values, "prod"),
            F.embedding(index, table),
        )

    values = torch.tensor(TELLING, device=device)
    table = values.new_zeros(1, 1, requires_grad=True)
    with exact(strict=True):
        *results, _, rows = torch.compile(sums, fullgraph=True)(
            values * 0, table, values, (values * 0).long()
        )
        rows.backward(values[:, None])
    assert [each[0].item() for each in (*results, table.grad)] == [7] * 6


def test_operators_that_inductor_would_decompose_are_exact(device):
    def forward(line, pixel, scores, target):
        padded, pooled = F.pad(line, (1, 1), "reflect"), F.adaptive_avg_pool2d(pixel, (1, 3))
        return padded, pooled, F.nll_loss(scores, target, reduction="sum")

    _, values, index = telling(device)
    line, pixel = (values.new_zeros(shape, requires_grad=True) for shape in [(1, 1, 3), (1, 1, 1, 1)])
    with exact(strict=True) as report:
        *images, loss = torch.compile(forward, fullgraph=True)(
            line, pixel, -values.view(3, 1, 1, 1), index.view(3, 1, 1)
        )
        torch.autograd.backward(images, [values[[0, 0, 1, 0, 2]].view(1, 1, 5), values.view(1, 1, 1, 3)])
    assert [line.grad[0, 0, 1].item(), pixel.grad.item(), loss.item()] == [7] * 3
    assert set(report.replaced) == {"reflection_pad_backward", "adaptive_avg_pool_backward", "nll_loss2d"}


class Sums(torch.nn.Module):
    def forward(self, zero, values, index):
        bag = F.embedding_bag(torch.arange(3, device=index.device), values.view(3, 1), index[:1], mode="sum")
        return torch.cat([zero.index_add(0, index, values), zero.scatter_add(0, index, values), bag[0]])


def test_a_wrapper_in_cpp_reaches_the_switch(device):
    with exact(strict=True):
        assert torch.compile(Sums(), options={"cpp_wrapper": True})(*telling(device)).tolist() == [7] * 3


def test_a_package_that_is_compiled_under_the_switch_is_exact_there_and_runs_without_it(device, tmp_path):
    inputs = telling(device)
    with exact(strict=True):
        exported = torch.export.export(Sums(), inputs)
        path = torch._inductor.aoti_compile_and_package(exported, package_path=str(tmp_path / "sums.pt2"))
        package = torch._inductor.aoti_load_package(path)
        assert package(*inputs).tolist() == [7] * 3
    assert len(package(*inputs)) == 3
    with zipfile.ZipFile(path) as archive:
        assert not any(b"samebits::" in archive.read(name) for name in archive.namelist())

    package.get_metadata = dict
    with exact(), pytest.warns(UserWarning, match="aot_package may vary.*compiled with the switch off"):
        package(*inputs)


def test_a_backward_pass_that_was_compiled_with_the_switch_off_runs_and_warns():
    x = torch.ones(3, requires_grad=True)
    loss = torch.compile(torch.square, backend="aot_eager")(x).sum()
    with exact(), pytest.warns(UserWarning, match="compiled_backward may vary"):
        loss.backward()
    assert x.grad.tolist() == [2] * 3


def test_the_closed_detours_break_no_graph():
    def forward(x):
        return F.interpolate(x, (5, 5), mode="bilinear") + F.interpolate(x, (5, 5), mode="bicubic")

    # The flag sends every device but the CPU the long way round.
    x = torch.ones(1, 1, 2, 2, device="meta", requires_grad=True)
    with exact():
        result = torch.compile(forward, fullgraph=True, backend="eager")(x)
    steps = [node.name() for node, _ in result.grad_fn.next_functions]
    assert steps == ["UpsampleBilinear2DBackward0", "UpsampleBicubic2DBackward0"]


@pytest.mark.cuda
def test_compiled_scans_repeat():
    x = 1 + torch.randn(10**6, device="cuda") / 1000
    scans = torch.compile(
        lambda x: torch.stack([x.cumsum(0), x.cumprod(0), x.logcumsumexp(0)]), fullgraph=True
    )
    with exact(strict=True):
        assert all(torch.equal(scans(x), scans(x)) for _ in range(10))


@pytest.mark.cuda
def test_flex_attention_warns_of_a_learned_bias():
    from torch.nn.attention.flex_attention import flex_attention

    query, bias = (
        torch.randn(1, 2, 128, 16, device="cuda"),
        torch.zeros(128, device="cuda", requires_grad=True),
    )
    with exact(), pytest.warns(UserWarning, match="flex_attention may vary"):
        torch.compile(flex_attention)(query, query, query, lambda score, b, h, q, k: score + bias[k])


def test_a_scatter_at_a_graph_break_is_exact_too():
    @torch.compile(backend="eager")
    def count(index, values):
        return torch.bincount(index, values)

    with exact(strict=True):
        assert count(torch.zeros(3, dtype=torch.int64), torch.tensor(TELLING)).item() == 7


def test_the_callers_own_pass_still_runs():
    graphs, (x, *edges) = [], telling_graph("cpu")
    with exact(), torch._inductor.config.patch(joint_custom_post_pass=graphs.append):
        assert torch.compile(messages, fullgraph=True)(x, *edges)[0].tolist() == [7] * 4
    assert len(graphs) == 1


@pytest.mark.cuda
@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiled_image_operators_repeat(mode):
    def loss(image, grid):
        image = F.interpolate(F.pad(image, (1, 2, 1, 2), "reflect"), scale_factor=1.7, mode="bilinear")
        image = F.interpolate(image, (9, 11), mode="bicubic", antialias=True)
        return F.grid_sample(image, grid, align_corners=False).square().sum()

    image = torch.randn(2, 4, 20, 20, device="cuda").contiguous(memory_format=torch.channels_last)
    grid, one = torch.rand(2, 99, 99, 2, device="cuda") * 2 - 1, image.new_ones(())
    compiled = torch.compile(loss, fullgraph=True, mode=mode)
    with exact(strict=True):
        found = [gradient(lambda x: compiled(x, grid), image, one).clone() for _ in range(5)]
    assert all(torch.equal(each, found[0]) for each in found)
    torch.testing.assert_close(found[0], gradient(lambda x: loss(x, grid), image, one), rtol=1e-3, atol=1e-3)


def test_a_compiled_function_may_turn_the_switch_and_leaves_inductors_options_as_they_were():
    @torch.compile(backend="eager")
    def total(zero, values, index):
        with exact(strict=True):
            return torch.compile(torch.neg, backend="eager")(zero.index_add(0, index, values))

    assert total(*telling()).item() == -7
    with exact():
        torch.compile(torch.sin, backend="eager")(torch.ones(1))
    assert not getattr(torch._inductor.config, "deterministic", False)
