"""Calls at the edges of what PyTorch takes: views, overlaps, narrow types and very long axes."""

import functools
import math
import random

import pytest
from switch_support import exact, gradient, outcome, telling, torch

from samebits.torch._kernels.vision import tables

F = torch.nn.functional
partial = functools.partial

pytestmark = pytest.mark.filterwarnings("ignore")


def test_forward_mode_passes_through_every_kind_of_kernel(device):
    torch.manual_seed(0)
    x = torch.randn(2, 3, 4, 5, dtype=torch.float64, device=device)
    target, weight = torch.randint(3, (2, 4, 5), device=device), x.new_tensor([1, 2, 3])
    keys = target.flatten()
    for function in (
        lambda x: F.cross_entropy(x, target),
        lambda x: F.cross_entropy(x, target, weight, reduction="sum"),
        lambda x: x * torch.bincount(keys, keys.double())[0] + keys.double().histc(3)[0],
        lambda x: x.flatten().put(keys, x.flatten()[:40], accumulate=True),
        torch.func.grad(lambda x: F.interpolate(x, (7, 3), mode="bicubic").square().sum()),
    ):
        expected = torch.func.jvp(function, (x,), (x.sin(),))
        with exact(strict=True):
            torch.testing.assert_close(torch.func.jvp(function, (x,), (x.sin(),)), expected)


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_a_call_that_fails_gets_pytorchs_error_and_writes_nothing(reduce, include_self):
    good, bad = torch.tensor([0, 1, 1]), torch.tensor([0, 1, 3])
    options = {"reduce": reduce, "include_self": include_self}
    for call in (
        lambda x: x.scatter_reduce_(0, good, x, **options),
        lambda x: x[:2].scatter_reduce_(0, good[:2], x[1:], **options),
        lambda x: x.index_reduce_(0, good, x, **options),
        lambda x: torch.scatter_reduce(x + 1, 0, good, x, **options, out=x),
        lambda x: torch.scatter_reduce(x + 1, 0, good, x.double(), **options, out=x),
    ):
        x = torch.tensor([1.0, 2, 3])
        expected = outcome(call, x.clone())
        with exact(strict=True):
            assert outcome(call, x) == expected and expected[0] is RuntimeError
        assert x.tolist() == [1, 2, 3]
    with exact(strict=True), pytest.raises(RuntimeError, match="index 3 is out of bounds"):
        x.scatter_reduce_(0, bad, x + 1, **options)
    assert x.tolist() == [1, 2, 3]


VIEWS = {
    "whole": lambda x: x,
    "cropped": lambda x: x[1:, 2:7, :3],
    "strided": lambda x: x[::2, ::3],
    "permuted": lambda x: x.permute(2, 0, 1),
    "overlapping": lambda x: x.flatten()[:20].unfold(0, 6, 2).unfold(1, 3, 1),
}


@pytest.mark.parametrize("count", [2, 300])
@pytest.mark.parametrize("view", VIEWS)
def test_sums_into_a_view_reach_the_memory_that_it_shows(device, view, count):
    torch.manual_seed(0)
    base = torch.randint(100, (6, 9, 8), device=device).float()
    places = VIEWS[view](torch.arange(base.numel(), device=device).view(base.shape))
    i, j, k = (torch.randint(-n, n, (count,), device=device) for n in places.shape)
    flat, each = (
        torch.randint(places.numel(), (count,), device=device),
        torch.randint(3, (1, count, 2), device=device),
    )
    for update, named in [
        (lambda x, v: x.index_put_((i, j, k), v, True), places[i, j, k]),
        (lambda x, v: x.index_put_((i, j), v, True), places[i, j]),
        (lambda x, v: torch.ops.aten.index_put_(x, [i, None, k], v, True), places[i, :, k]),
        (lambda x, v: torch.ops.aten.index_put_(x, [None, j], v, True), places[:, j]),
        (lambda x, v: x.put_(flat, v, True), places.take(flat)),
        (lambda x, v: x.index_add_(2, k % 3, v), places[:, :, k % 3]),
        (lambda x, v: x.scatter_add_(1, each, v), places.gather(1, each)),
    ]:
        values, found = torch.randint(100, named.shape, device=device).float(), base.clone()
        with exact(strict=True):
            update(VIEWS[view](found), values)
        assert torch.equal(found.flatten(), base.flatten().index_add(0, named.flatten(), values.flatten()))


def test_values_may_lie_between_the_elements_of_the_view(device):
    x = torch.ones(3, 4, device=device)
    index = torch.tensor([0, 0, 2], device=device)
    with exact(strict=True):
        x[:, :2].index_put_((index, index // 2), x[:, 3], accumulate=True)
    assert x[:, :2].tolist() == [[3, 1], [1, 1], [1, 2]]


def largest_allocation(function):
    """In bytes, by PyTorch's allocators."""
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as seen:
        function()
    return max(
        [0, *(max(each.self_cpu_memory_usage, each.self_device_memory_usage) for each in seen.events())]
    )


def test_a_few_updates_of_a_cropped_tensor_copy_none_of_it(device):
    x, index = torch.zeros(1000, 2000, device=device)[1:, 3:], torch.arange(100, device=device)
    ones = x.new_ones(100)

    def update():
        x.index_put_((index, index), ones, accumulate=True).put_(index, ones, accumulate=True)
        x.scatter_add_(0, index[None], ones[None])

    with exact(strict=True):
        assert largest_allocation(update) < x.numel()
    assert x.sum() == 300


def test_a_bags_products_are_exact_in_both_passes(device):
    # 4097^2 is 16785409, which float32 lacks.
    rows, weights = (
        torch.tensor([[4097.0], [16785408]], device=device),
        torch.tensor([4097.0, -1], device=device),
    )
    both, first = torch.arange(2, device=device), torch.zeros(2, dtype=torch.int64, device=device)
    bag = partial(F.embedding_bag, mode="sum", per_sample_weights=weights)
    with exact(strict=True):
        assert bag(both, rows, first[:1]).item() == 1
        assert gradient(lambda table: bag(first, table, both), rows, rows)[0].item() == 1


def test_a_weighted_bag_stores_no_products(device):
    table, indices = torch.ones(10, 256, device=device), torch.zeros(20_000, dtype=torch.int64, device=device)
    bag = partial(F.embedding_bag, indices, offsets=indices[:1], mode="sum", per_sample_weights=indices + 1.0)
    with exact(strict=True):
        assert largest_allocation(lambda: gradient(bag, table, table[:1])) < len(indices) * 256


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_indices_past_the_last_offset_are_left_out_of_both_passes(device, dtype, sparse):
    table = torch.tensor([[1], [10], [100], [1000]], dtype=dtype, device=device, requires_grad=True)
    weights = torch.ones(4, dtype=dtype, device=device, requires_grad=True)
    indices, offsets = torch.arange(4, device=device), torch.tensor([0, 1, 3], device=device)
    for options, totals, gradients in [
        ({"mode": "sum"}, [1, 110], [[1, 1, 1, 0]]),
        ({"mode": "mean"}, [1, 55], [[1, 0.5, 0.5, 0]]),
        ({"mode": "mean", "padding_idx": 1}, [1, 100], [[1, 0, 1, 0]]),
        ({"mode": "sum", "per_sample_weights": weights}, [1, 110], [[1, 1, 1, 0], [1, 10, 100, 0]]),
    ]:
        with exact(strict=True):
            bags = F.embedding_bag(
                indices, table, offsets, include_last_offset=True, sparse=sparse, **options
            )
            found = torch.autograd.grad(bags.sum(), [table, weights][: len(gradients)])
        assert bags.flatten().tolist() == totals
        assert [each.to_dense().flatten().tolist() for each in found] == gradients


def test_the_2d_loss_rounds_once(device):
    scores, target = torch.full((3, 1, 1, 1), -0.1, dtype=torch.float64, device=device), telling(device)[2]
    weighed = -torch.tensor([[4097.0, 0], [0, -16785408]], device=device).view(2, 2, 1, 1)
    classes, weight = torch.arange(2, device=device).view(2, 1, 1), torch.tensor([4097.0, 1], device=device)
    with exact(strict=True):
        assert F.nll_loss(scores, target.view(3, 1, 1)).item() == 0.1
        assert F.nll_loss(weighed, classes, weight, reduction="sum").item() == 1
        assert F.nll_loss(weighed, classes, weight) == weight.new_tensor(1 / 4098)
        assert F.nll_loss(scores, target.view(3, 1, 1), ignore_index=0).isnan()


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(torch.float16, 1), (torch.bfloat16, 1), (torch.float32, 1e35), (torch.float64, 1e305)],
    ids=str,
)
def test_histc_finds_the_bin_where_pytorchs_steps_would_overflow(device, dtype, scale):
    if device == "cuda" and dtype.itemsize == 2:
        pytest.skip("PyTorch has no 16-bit histc on a GPU")
    x = (torch.tensor([5, 705, 995], dtype=torch.float64, device=device) * scale).to(dtype)
    with exact(strict=True):
        assert x.histc(100, 0, 1000 * scale).nonzero().flatten().tolist() == [0, 70, 99]
        assert x.histc(200, -1000 * scale, 1000 * scale).nonzero().flatten().tolist() == [100, 170, 199]
        assert x[2:].histc(5).tolist() == [0, 0, 1, 0, 0]


def test_a_backward_pass_that_pytorch_refuses_is_refused_alike(device):
    aten, x = torch.ops.aten, torch.ones(1, 2, 4, 4, 4, device=device)
    calls = [
        lambda: gradient(lambda x: F.adaptive_max_pool2d(x, 0), x[0], x[:0]),
        lambda: gradient(lambda x: F.adaptive_avg_pool2d(x, 0), x[0], x[:0]),
        lambda: gradient(lambda x: F.adaptive_max_pool3d(x, (0, 1, 1)), x, x[:0]),
        lambda: aten.avg_pool3d_backward(x, x, [2], [2], [0], False, True, None),
        lambda: aten.avg_pool3d_backward(x, x, [1], [1], [0], False, True, 0),
        lambda: aten.reflection_pad1d_backward(x[0, 0, 0, :1, :3], x[0, 0, 0, :1, :1], [1]),
        lambda: aten.upsample_bilinear2d_backward(x[0], [4, 4], [2, 4, 0, 4], False),
    ]
    expected = [outcome(call) for call in calls]
    with exact(strict=True):
        found = [outcome(call) for call in calls]
    assert [each if isinstance(each, tuple) else None for each in found] == [
        each if isinstance(each, tuple) else None for each in expected
    ]
    assert sum(isinstance(each, tuple) for each in expected) >= 5


def test_max_pools_agree_with_pytorch_for_random_windows(device):
    dice = random.Random(0)
    for _ in range(150):
        rank = dice.choice((2, 3))
        lengths = [dice.randint(5, 12) for _ in range(rank)]
        x = torch.randn(2, 2, *lengths, dtype=torch.float64, device=device)
        samples = torch.rand(2, 2, rank).to(x)
        sizes, width = [dice.randint(1, n - 3) for n in lengths], dice.randint(1, 3)
        pools = [
            partial(
                getattr(F, f"adaptive_max_pool{rank}d"), output_size=[dice.randint(1, 14) for _ in lengths]
            ),
            partial(
                getattr(F, f"fractional_max_pool{rank}d"),
                kernel_size=width,
                output_size=sizes,
                _random_samples=samples,
            ),
            partial(
                F.max_pool3d,
                kernel_size=width,
                stride=dice.randint(1, 3),
                dilation=dice.randint(1, 2),
                ceil_mode=True,
            ),
        ]
        for pool in pools[:rank]:
            grad = torch.randint_like(pool(x), 100)
            expected = gradient(pool, x, grad)
            with exact(strict=True):
                assert torch.equal(gradient(pool, x, grad), expected), pool


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("align_corners", [False, True])
def test_a_wide_antialiasing_filter_has_the_forward_passs_weights(device, mode, align_corners):
    resize = partial(F.interpolate, size=(1, 7), mode=mode, antialias=True, align_corners=align_corners)
    weights = resize(torch.eye(200, device=device).view(1, 200, 1, 200)).view(200, 7)
    with exact(strict=True):
        found = gradient(resize, weights.new_zeros(1, 7, 1, 200), torch.eye(7, device=device))
    assert torch.equal(found.view(7, 200).T, weights)


def test_a_resize_takes_memory_in_proportion_to_its_length(device):
    x = torch.zeros(1, 1, 1, 20_000, device=device)
    resize = partial(F.interpolate, size=(1, 200 if device == "cuda" else 8), mode="bilinear", antialias=True)
    with exact(strict=True):
        assert largest_allocation(lambda: resize(x.requires_grad_()).sum().backward()) < 20 * x.nbytes


def test_the_tables_that_are_kept_are_few(device, monkeypatch):
    monkeypatch.setattr(tables, "MOST_BYTES", 2**20)
    before = torch.cuda.memory_allocated() if device == "cuda" else 0
    with exact(strict=True):
        for length in range(10_000, 10_020):
            F.interpolate(
                torch.zeros(1, 1, length, device=device, requires_grad=True), 9000, mode="linear"
            ).sum().backward()
    kept = [x for table in tables._kept.values() for x in table]
    assert 0 < sum(x.nbytes for x in kept) <= 2**20 and all(isinstance(x, torch.Tensor) for x in kept)
    assert device == "cpu" or torch.cuda.memory_allocated() - before <= 2**21


@pytest.mark.parametrize(
    "function",
    [
        partial(F.pad, pad=(100, 3, 0, 90), mode="replicate"),
        partial(F.interpolate, size=(128, 256), mode="bilinear"),
        partial(F.adaptive_avg_pool2d, output_size=(150, 101)),
    ],
)
def test_a_pixel_that_very_many_read_gets_their_exact_sum(device, function):
    torch.manual_seed(0)
    x = torch.eye(4, device=device).view(1, 4, 2, 2)
    weights = function(x).view(4, -1)
    grad = torch.randn_like(weights[0]) * torch.exp2(torch.randint_like(weights[0], 40))
    with exact(strict=True):
        found = gradient(function, x[:, :1], grad).flatten()
    # A product of two float32 is exact in float64, and fsum rounds their sum once.
    expected = [math.fsum((line.double() * grad.double()).tolist()) for line in weights]
    assert torch.equal(found, found.new_tensor(expected))
