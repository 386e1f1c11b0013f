import copy
import os
import subprocess
import sys
import threading
import warnings

import numpy as np
import oracle
import pytest
from backends import Backend
from generators import hard_values
from oracle import FLOATS, assert_same_bits
from switch_support import deterministic_flag, exact, gradient, never_waiting, seven, telling, torch
from torch.utils.checkpoint import checkpoint

import samebits

F = torch.nn.functional


def three_forms(name, *args, **options):
    def arguments(v, i):
        return 0, i, v, *args

    return [
        lambda z, v, i: getattr(z, name)(*arguments(v, i), **options),
        lambda z, v, i: getattr(z, name + "_")(*arguments(v, i), **options),
        lambda z, v, i: getattr(torch, name)(z, *arguments(v, i), **options, out=z.new_empty(0)),
        lambda z, v, i: getattr(torch, name)(z, *arguments(v, i), **options, out=z),
    ]


def bags(table, i, **options):
    return F.embedding_bag(i, table.view(-1, 1), torch.arange(len(i), device=i.device), **options)


def one_bag(v, i, **options):
    return F.embedding_bag(torch.arange(3, device=i.device), v.view(3, 1), i[:1], **options)


# Each gives 7.
SUMS = {
    "scatter_add": [
        *three_forms("scatter_add"),
        lambda z, v, i: gradient(lambda x: x.gather(0, i), z, v),
        lambda z, v, i: z.expand(1, 2).scatter_add(0, i[:, None].expand(3, 2), v[:, None].expand(3, 2))[0, 1],
    ],
    "scatter_reduce": [
        *three_forms("scatter_reduce", "sum"),
        *three_forms("scatter", reduce="add"),
        lambda z, v, i: 4 * z.scatter_reduce(0, i, v, "mean"),
        lambda z, v, i: (z + 5).scatter_reduce(0, i, v, "sum", include_self=False),
        lambda z, v, i: (z + 2**24).scatter(0, i[:1].expand(8), 1.0, reduce="add") - 2**24 - 1,
    ],
    "index_add": [
        *three_forms("index_add"),
        lambda z, v, i: z.index_add(0, i.int(), v, alpha=2) / 2,
        lambda z, v, i: (z * 1j).index_add(0, i, (v * 1j).conj()).imag.neg(),
        lambda z, v, i: gradient(lambda x: x.index_select(0, i), z, v),
        lambda z, v, i: gradient(lambda x: x.repeat_interleave(i[:1] + 3, output_size=3), z, v),
    ],
    "index_reduce": [
        lambda z, v, i, form=form: 4 * form(z, v, i) for form in three_forms("index_reduce", "mean")
    ],
    "index_put": [
        lambda z, v, i: z.index_put((i - 1,), v, accumulate=True),
        lambda z, v, i: z.view(1, 1).index_put_((i, i - 1), v, accumulate=True),
        lambda z, v, i: gradient(lambda x: x[i], z, v),
        lambda z, v, i: gradient(lambda x: x.view(1, 1, 1)[i, :, i], z, v),
    ],
    "put": [
        lambda z, v, i: z.put(i - 1, v, accumulate=True),
        lambda z, v, i: z.put_(i, v, accumulate=True),
        lambda z, v, i: gradient(lambda x: x.take(i), z, v),
    ],
    "embedding_backward": [lambda z, v, i: gradient(lambda x: F.embedding(i, x.view(1, 1)), z, v)],
    "embedding_bag": [
        lambda z, v, i: one_bag(v, i, mode="sum"),
        lambda z, v, i: one_bag(v, i, mode="sum", per_sample_weights=i + 2.0) / 2,
        lambda z, v, i: one_bag(3 * v, i, mode="mean"),
    ],
    "embedding_bag_backward": [
        lambda z, v, i, mode=mode: gradient(lambda x: bags(x, i, mode=mode), z, v)
        for mode in ("sum", "mean", "max")
    ],
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SUMS)
def test_every_form_is_exact_and_never_waits_with_or_without_the_flag(name, device):
    for number, form in enumerate(SUMS[name]):
        inputs = [telling(device) for _ in range(2)]
        with exact(strict=True) as report, never_waiting(device):
            results = [form(*inputs[0])]
            with deterministic_flag():
                results.append(form(*inputs[1]))
        assert [result.item() for result in results] == [7, 7], number
        assert report.replaced[name] == 2, number


def test_bincount_and_histc_are_exact(device):
    _, values, index = telling(device)
    ones = torch.ones(4097, dtype=torch.float32 if device == "cuda" else torch.bfloat16, device=device)
    with exact(strict=True) as report, deterministic_flag():
        assert torch.bincount(index + 1, values).tolist() == [0, 7]
        with never_waiting(device):
            counts = torch.histc(ones[1:], 2, 0, 1)
        assert counts.tolist() == [0, 4096]
    assert report.replaced == {"bincount": 1, "histc": 1}


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_hard_values_give_the_oracles_bits(device, dtype):
    tensors, random = Backend("torch", device), np.random.default_rng(1)
    old, rows = hard_values(random, dtype, (4, 5)), hard_values(random, dtype, (200, 5))
    keys = random.integers(4, size=200)
    base, source, index = map(tensors.put, (old, rows, keys))
    stacked = np.concatenate([old, rows]), np.concatenate([np.arange(4), keys]), 4
    each = index[:, None].expand(200, 5)
    with exact(strict=True):
        for sums in (
            base.index_add(0, index, source),
            base.scatter_add(0, each, source),
            base.T.scatter_add(1, each.T.contiguous(), source.T).T.contiguous(),
            base.index_put((index - 4,), source, accumulate=True),
        ):
            assert_same_bits(tensors.get(sums), oracle.scatter(*stacked))
        means = base.scatter_reduce(0, each, source, "mean")
    assert_same_bits(tensors.get(means), oracle.scatter(*stacked, "mean"))


def test_integers_wrap_as_in_pytorch(device):
    values = torch.tensor([100, 100, 100], dtype=torch.int8, device=device)
    with exact(strict=True):
        assert values[:1].index_add(0, telling(device)[2], values).item() == 400 - 512


@pytest.mark.filterwarnings("ignore")
def test_bad_calls_get_pytorchs_errors_and_are_not_counted():
    zero, values, index = telling()
    calls = [
        lambda: zero.index_add(0, index + 1, values),
        lambda: zero.index_add(0, index - 1, values),
        lambda: zero.index_add(1, index, values),
        lambda: zero.index_add(0, index, values.double()),
        lambda: zero.index_add(0, index[:2], values),
        lambda: torch.index_add(zero, 0, index, values, out=zero.double()),
        lambda: values.index_add_(0, index, values),
        lambda: zero.expand(3).index_add_(0, index, values),
        lambda: zero.scatter_add(0, index - 1, values),
        lambda: zero.scatter_add(0, index.float(), values),
        lambda: zero.scatter_reduce(0, index + 1, values, "amax", include_self=False),
        lambda: zero.scatter_reduce(0, index, values, "median"),
        lambda: zero.index_reduce(0, index + 1, values, "mean", include_self=False),
        lambda: zero.index_put((index - 2,), values, accumulate=True),
        lambda: zero.view(1, 1).index_put((index, index + 1), values, accumulate=True),
        lambda: zero.index_put((index,), values[:2], accumulate=True),
        lambda: zero.put(index + 1, values, accumulate=True),
        lambda: torch.bincount(index - 1, values),
        lambda: torch.histc(values, 2, 1, 0),
        lambda: F.embedding_bag(index + 3, values.view(3, 1), index[:1]),
    ]

    def errors():
        for call in calls:
            with pytest.raises((RuntimeError, IndexError)) as caught:
                call()
            yield caught.type, str(caught.value)

    expected = list(errors())
    with exact(strict=True) as report:
        assert list(errors()) == expected
    assert not report.replaced and zero.item() == 0


@pytest.mark.cuda
def test_a_bad_index_fails_an_assertion_on_the_gpu():
    program = """if True:
        import torch, samebits.torch
        samebits.torch.enable()
        x = torch.ones(3, device="cuda")
        torch.zeros(2, device="cuda").index_add_(0, x.long() * 2, x)
        print("queued", flush=True)
        torch.cuda.synchronize()"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "queued" in ended.stdout and "device-side assert" in ended.stderr


def test_blocks_nest_and_leave_no_trace():
    def state():
        return torch._C._dispatch_dump("aten::index_add"), torch._ops.OpOverload.__call__, dict(os.environ)

    with exact():
        pass
    before = state()
    with warnings.catch_warnings(action="error"), exact() as outer:
        inner = samebits.torch.enable()
        assert seven() == 7
        samebits.torch.disable()
        assert seven() == 7
        with pytest.raises(RuntimeError, match="no enable"):
            samebits.torch.disable()
    with pytest.raises(KeyError), exact():
        raise KeyError
    assert seven() == 0 and state() == before
    assert (outer.replaced, inner.replaced) == ({"index_add": 2}, {"index_add": 1})


def test_other_threads_follow_the_switch():
    totals = []
    with exact() as report:
        threads = [
            threading.Thread(target=lambda: totals.extend(seven() for _ in range(50))) for _ in range(4)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert totals == [7] * 200 and report.replaced == {"index_add": 200}


def test_a_pytorch_that_is_too_old_is_named(monkeypatch):
    monkeypatch.delattr(torch.library, "get_kernel")
    with pytest.raises(RuntimeError, match=r"needs PyTorch 2\.9"):
        samebits.torch.enable()


@pytest.mark.filterwarnings("ignore")
def test_derivatives_of_every_kind_are_exact(device):
    zero, values, index = telling(device)

    def add(v):
        return zero.index_add(0, index, v)

    def read(x):
        return (x[index] * values).sum()

    with exact(strict=True):
        x, v = zero.clone().requires_grad_(), torch.ones_like(values, requires_grad=True)
        (first,) = torch.autograd.grad(add(v), v, x, create_graph=True)
        assert torch.autograd.grad(first, x, values)[0].item() == 7
        with torch.autograd.forward_ad.dual_level():
            dual = add(torch.autograd.forward_ad.make_dual(v.detach(), values))
            assert torch.autograd.forward_ad.unpack_dual(dual).tangent.item() == 7
        assert torch.func.jvp(add, (values,), (values,))[1].item() == 7
        assert torch.func.grad(read)(zero).item() == 7
        assert torch.func.vmap(add)(values.expand(2, 3)).tolist() == [[7], [7]]
        assert torch.func.vmap(torch.func.grad(read))(zero.expand(2, 1)).tolist() == [[7], [7]]
        for reentrant in False, True:
            x.grad = None
            checkpoint(read, x, use_reentrant=reentrant).backward()
            assert x.grad.item() == 7
        with torch.autocast(device, torch.bfloat16):
            assert add(values).item() == add(values.bfloat16().float()).item() == 7
        with torch.inference_mode():
            assert add(values).item() == 7


def test_modes_and_subclasses_still_see_pytorchs_operators():
    from torch.fx.experimental.proxy_tensor import make_fx

    class Marked(torch.Tensor):
        pass

    zero, values, index = telling()
    with exact(strict=True):
        marked = zero.as_subclass(Marked).index_add(0, index, values)
        assert type(marked) is Marked and marked.item() == 7
        graph = make_fx(lambda v: zero.index_add(0, index, v))(values)
        assert "aten.index_add" in graph.code and graph(values).item() == 7
        with torch.device("meta"):
            assert zero.index_add(0, index, values).item() == 7


def test_distributed_data_parallel_gets_exact_gradients(device):
    _, values, index = telling(device)
    table = torch.nn.Embedding(1, 1, device=device)
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        with exact(strict=True):
            torch.nn.parallel.DistributedDataParallel(table)(index).backward(values[:, None])
    finally:
        torch.distributed.destroy_process_group()
    assert table.weight.grad.item() == 7


@pytest.mark.cuda
@pytest.mark.parametrize("rows", [3, 300_000])
def test_a_cuda_graph_replays_exact_sums(rows):
    values = torch.zeros(rows, 32, device="cuda")
    index, graph = torch.randint(1000, (rows,), device="cuda"), torch.cuda.CUDAGraph()
    with exact(strict=True), torch.cuda.graph(graph):
        result = values.new_zeros(1000, 32).index_add_(0, index, values)
    for _ in range(2):
        values.normal_(), index.random_(1000)
        graph.replay()
        assert torch.equal(result, samebits.scatter(values, index, 1000))


def test_training_does_not_depend_on_the_order_of_the_edges(device):
    torch.manual_seed(0)
    features, edges = torch.randn(50, 8, device=device), torch.randint(50, (2, 2000), device=device)
    first = torch.nn.Linear(8, 8, device=device)

    def train(senders, receivers):
        layer = copy.deepcopy(first)
        optimizer = torch.optim.SGD(layer.parameters(), lr=1e-4)
        for _ in range(10):
            optimizer.zero_grad()
            features.index_add(0, receivers, layer(features)[senders]).square().mean().backward()
            optimizer.step()
        return layer.weight

    assert not torch.equal(train(*edges), train(*edges.flip(1)))
    with exact(strict=True):
        assert torch.equal(train(*edges), train(*edges.flip(1)))
