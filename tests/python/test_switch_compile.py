"""Inductor emits atomics of its own, so compiled code must follow the switch by another way."""

import pytest
from switch_support import TELLING, exact, gradient, torch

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
    with exact() as report:
        *results, _, rows = torch.compile(sums, fullgraph=True)(
            values * 0, table, values, (values * 0).long()
        )
        rows.backward(values[:, None])
    assert [each[0].item() for each in (*results, table.grad)] == [7] * 6
    assert report.remaining == {"scatter_reduce": 1}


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
