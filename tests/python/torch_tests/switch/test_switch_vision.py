import functools
import math
from fractions import Fraction

import numpy as np
import pytest
from backends import Backend
from generators import hard_values
from oracle import FLOATS, assert_same_bits, round_once
from switch_support import TELLING, deterministic_flag, exact, gradient, never_waiting, torch

F = torch.nn.functional
partial = functools.partial


def sample(x, **options):
    rank = x.dim() - 2
    grid = torch.arange(len(x) * 4**rank * rank, device=x.device).mul(2.4).sin().mul(1.3).to(x.dtype)
    return F.grid_sample(x, grid.view(len(x), *[4] * rank, rank), **options)


def fractional(x):
    rank = x.dim() - 2
    pool = F.fractional_max_pool2d if rank == 2 else F.fractional_max_pool3d
    return pool(x, 2, 3, _random_samples=x.new_full((*x.shape[:2], rank), 0.3))


def unpool(x):
    pool, undo = (F.max_pool2d, F.max_unpool2d) if x.dim() == 4 else (F.max_pool3d, F.max_unpool3d)
    return undo(*pool(x, 2, return_indices=True), 2, output_size=x.shape[2:])


def pad(x, mode):
    return F.pad(x, (2, 3, -1, 1, 1, 0)[: 2 * (x.dim() - 2)], mode)


# With their numbers of spatial axes.
OPERATORS = {
    "linear": (1, partial(F.interpolate, scale_factor=2.3, mode="linear")),
    "bilinear": (2, partial(F.interpolate, size=(11, 4), mode="bilinear", align_corners=True)),
    "bicubic": (2, partial(F.interpolate, scale_factor=(0.7, 2.6), mode="bicubic")),
    "trilinear": (3, partial(F.interpolate, size=(9, 3, 8), mode="trilinear")),
    "bilinear-aa": (2, partial(F.interpolate, size=(2, 13), mode="bilinear", antialias=True)),
    "bicubic-aa": (2, partial(F.interpolate, size=(9, 3), mode="bicubic", antialias=True)),
    "adaptive-avg-2": (2, partial(F.adaptive_avg_pool2d, output_size=(4, 9))),
    "adaptive-avg-3": (3, partial(F.adaptive_avg_pool3d, output_size=(4, 9, 2))),
    "adaptive-max-2": (2, partial(F.adaptive_max_pool2d, output_size=(4, 9))),
    "adaptive-max-3": (3, partial(F.adaptive_max_pool3d, output_size=(4, 9, 2))),
    "avg-3": (3, partial(F.avg_pool3d, kernel_size=3, stride=2, padding=1, ceil_mode=True)),
    "max-3": (3, lambda x: torch._C._nn.max_pool3d_with_indices(x, 3, 1, 1)[0]),
    **{f"fractional-{rank}": (rank, fractional) for rank in (2, 3)},
    **{f"unpool-{rank}": (rank, unpool) for rank in (2, 3)},
    **{
        f"{mode}-{rank}": (rank, partial(pad, mode=mode))
        for mode in ("reflect", "replicate")
        for rank in (1, 2, 3)
    },
    "sample-2": (2, partial(sample, align_corners=False)),
    "sample-cudnn": (2, partial(sample, align_corners=True)),
    "sample-cubic": (2, partial(sample, mode="bicubic", padding_mode="reflection", align_corners=False)),
    "sample-3": (3, partial(sample, padding_mode="border", align_corners=False)),
}


def images(rank, device, batch=2, channels=5):
    torch.manual_seed(0)
    return torch.randn(batch, channels, *(6, 7, 5)[:rank], dtype=torch.float64, device=device)


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def both_passes(function, x, arrange=lambda grad: grad):
    x = x.detach().requires_grad_()
    result = function(x)
    grad = torch.arange(result.numel(), device=x.device).view(result.shape).to(x.dtype).sin()
    return result, torch.autograd.grad(result, x, arrange(grad))[0]


@pytest.mark.parametrize("name", OPERATORS)
def test_every_layout_agrees_with_pytorch_in_values_and_strides(name, device):
    rank, function = OPERATORS[name]
    x = images(rank, device)
    arrangements = [lambda each: each, channels_last, lambda each: each[:1, :1].expand_as(each)]
    for arrange_input in arrangements[:2]:
        for arrange_gradient in arrangements:
            expected = both_passes(function, arrange_input(x), arrange_gradient)
            with exact(strict=True) as report:
                found = both_passes(function, arrange_input(x), arrange_gradient)
            torch.testing.assert_close(found, expected, rtol=1e-12, atol=1e-12, check_stride=True)
            assert report.replaced


@pytest.mark.parametrize("name", OPERATORS)
def test_nothing_waits_and_the_flag_changes_no_bit(name, device):
    rank, function = OPERATORS[name]
    x = images(rank, device, 3, 2).float()
    with exact(strict=True), never_waiting(device):
        plain = both_passes(function, x)
        with deterministic_flag():
            flagged = both_passes(function, x)
    torch.testing.assert_close(flagged, plain, rtol=0, atol=0)


@pytest.mark.parametrize("name", OPERATORS)
def test_empty_batches_and_axes_of_one_agree_with_pytorch(name, device):
    rank, function = OPERATORS[name]
    for x in images(rank, device, batch=0), images(rank, device, 1, 1), images(rank, device)[..., :1]:
        try:
            expected = both_passes(function, x)
        except (RuntimeError, ValueError) as error:
            with exact(), pytest.raises(type(error)):
                both_passes(function, x)
        else:
            with exact(strict=True):
                torch.testing.assert_close(both_passes(function, x), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["bicubic", "sample-2", "adaptive-max-2", "reflect-2"])
def test_a_cuda_graph_replays_the_backward_pass(name):
    rank, function = OPERATORS[name]
    x, graph = images(rank, "cuda").float(), torch.cuda.CUDAGraph()
    with exact(strict=True):
        with torch.cuda.graph(graph):
            found = both_passes(function, x)
        graph.replay()
        torch.testing.assert_close(found, both_passes(function, x), rtol=0, atol=0)


def grid_of_zeros(x, rank):
    return x.new_zeros(1, *[1] * (rank - 1), 3, rank)


# Each reads one pixel three times, with the weight 1.
READ_THRICE = [
    *(
        (rank, partial(F.interpolate, size=(*[1] * (rank - 1), 3), mode=mode, align_corners=True))
        for rank, mode in [(1, "linear"), (2, "bilinear"), (2, "bicubic"), (3, "trilinear")]
    ),
    (2, partial(F.interpolate, size=(1, 3), mode="bilinear", antialias=True)),
    (2, partial(F.adaptive_avg_pool2d, output_size=(1, 3))),
    (3, partial(F.adaptive_avg_pool3d, output_size=(1, 1, 3))),
    (2, partial(F.adaptive_max_pool2d, output_size=(1, 3))),
    (3, partial(F.adaptive_max_pool3d, output_size=(1, 1, 3))),
    *((rank, partial(F.pad, pad=(1, 1, *[0, 0] * (rank - 1)), mode="replicate")) for rank in (1, 2, 3)),
    (2, lambda x: F.grid_sample(x, grid_of_zeros(x, 2), align_corners=True)),
    (2, lambda x: F.grid_sample(x, grid_of_zeros(x, 2), "bicubic", align_corners=False)),
    (3, lambda x: F.grid_sample(x, grid_of_zeros(x, 3), "nearest", align_corners=False)),
]


def test_sums_are_exact(device):
    values = torch.tensor(TELLING, device=device)
    peak = torch.tensor([0.0, 0, 1, 0, 0], device=device).view(1, 1, 1, 1, 5)
    with exact(strict=True):
        for number, (rank, function) in enumerate(READ_THRICE):
            assert gradient(function, values.new_zeros([1] * (rank + 2)), values).item() == 7, number
        for pool in F.max_pool3d, partial(F.avg_pool3d, divisor_override=1):
            assert gradient(lambda x, pool=pool: pool(x, (1, 1, 3), 1), peak, values).flatten()[2] == 7
        mirrored = gradient(lambda x: F.pad(x, (1, 1), "reflect"), values.view(1, 3), values[[0, 0, 1, 0, 2]])
        assert mirrored[0, 1] == 7
        target = torch.zeros(3, 1, 1, dtype=torch.int64, device=device)
        assert F.nll_loss(-values.view(3, 1, 1, 1), target, reduction="sum") == 7
        assert F.nll_loss(-3 * values.view(3, 1, 1, 1), target) == 7


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("operator", ["interpolate", "grid_sample"])
def test_products_with_the_forward_passs_weights_are_exact(device, dtype, operator):
    tensors, random = Backend("torch", device), np.random.default_rng(2)
    hard = hard_values(random, dtype, (40, 11))
    hard[~np.isfinite(hard.astype(np.float64))] = 1
    values = np.concatenate([hard, random.normal(size=(20, 11)).astype(dtype)])
    values[::3, 1:] = -values[::3, :-1]
    grad = tensors.put(values)
    wide = torch.promote_types(grad.dtype, torch.float32)
    # Sixteenths, so that no device rounds the coordinates in a way of its own.
    grid = torch.tensor([[(3 * at - 15) / 16, 0] for at in range(11)], device=device).view(1, 1, 11, 2)

    def forward(x):
        if operator == "interpolate":
            return F.interpolate(x, (1, 11), mode="bicubic")
        return F.grid_sample(x, grid.to(x.dtype), align_corners=False)

    weights = forward(torch.eye(4, dtype=wide, device=device).view(1, 4, 1, 4)).view(4, 11).tolist()
    with exact(strict=True):
        found = gradient(forward, grad.new_zeros(1, len(values), 1, 4), grad).view(-1, 4)
    totals = [
        [sum(Fraction(w) * Fraction(float(v)) for w, v in zip(line, row, strict=True)) for line in weights]
        for row in values
    ]
    assert_same_bits(
        tensors.get(found), np.array([[round_once(x, dtype) for x in row] for row in totals], dtype)
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_infinities_and_nan_reach_only_their_own_pixels(device, dtype):
    grad = torch.tensor([math.inf, 1, 2, math.inf, -math.inf], dtype=dtype, device=device)
    with exact(strict=True):
        found = gradient(lambda x: F.pad(x, (1, 1), "replicate"), grad.new_zeros(1, 3), grad)
    torch.testing.assert_close(found[0], grad.new_tensor([math.inf, 2, math.nan]), equal_nan=True)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("rank", "mode"), [(2, "bilinear"), (2, "nearest"), (2, "bicubic"), (3, "bilinear")])
def test_points_far_outside_or_nan_go_where_the_forward_pass_read(device, rank, mode, padding):
    x = images(rank, device, 1, 2)
    options = {"mode": mode, "padding_mode": padding, "align_corners": False}

    def gradients(first_coordinates):
        grid = x.new_full((1, *[1] * (rank - 1), len(first_coordinates), rank), 0.1)
        grid[..., 0] = x.new_tensor(first_coordinates)
        inputs = x.detach().requires_grad_(), grid.requires_grad_()
        return torch.autograd.grad(F.grid_sample(*inputs, **options).sum(), inputs)

    far = [0.3, -1, 1, 7.3, -1234.6, *([] if padding == "reflection" else [1e8, -1e8])]
    expected = gradients(far)
    with exact(strict=True):
        torch.testing.assert_close(gradients(far), expected)
        wild = gradients([0.3, math.nan, math.inf, -math.inf, 1e300, -3e9])
        alone = gradients([0.3])
    assert torch.equal(wild[1][..., 0, :], alone[1][..., 0, :])
    if padding == "zeros":
        assert torch.equal(wild[0], alone[0])
    elif mode != "bicubic":
        assert wild[0].sum().item() == pytest.approx(2 * 6)


def test_the_last_of_equal_indices_wins_an_unpooling(device):
    values = torch.arange(1.0, 10_001, device=device).view(1, 1, 100, 100)
    with exact(strict=True):
        found = F.max_unpool2d(values, values.long() % 2, 1).flatten()
    assert found[:3].tolist() == [10_000, 9_999, 0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(("ratio", "aligned"), [(2, False), (-1, False), (-1, True), (1, True)])
def test_roi_align_agrees_with_torchvision(device, dtype, ratio, aligned):
    ops, x = pytest.importorskip("torchvision").ops, images(2, device).to(dtype)
    boxes = x.new_tensor([[0, 1, 1.5, 9, 8], [1, -5, -4, 30, 21], [1, 3, 3, 3, 3], [0, 40, 40, 50, 50]])
    for rois in boxes, boxes[:0]:
        function = partial(ops.roi_align, boxes=rois, output_size=(2, 3), spatial_scale=0.5)
        function = partial(function, sampling_ratio=ratio, aligned=aligned)
        expected = both_passes(function, x)
        with exact(strict=True) as report:
            torch.testing.assert_close(both_passes(function, x), expected)
        assert report.replaced["roi_align_backward"] == bool(len(rois))


@pytest.mark.parametrize("has_mask", [False, True])
def test_deform_conv2d_agrees_with_torchvision(device, has_mask):
    ops, x = pytest.importorskip("torchvision").ops, images(2, device, 2, 6)
    shapes = (2, 3 * 12, 3, 5), (4, 3, 3, 2), (4,), (2, 3 * 6, 3, 5)
    inputs = [each.requires_grad_() for each in (x, *(x.new_empty(shape).normal_(0, 2) for shape in shapes))]

    def gradients():
        mask = inputs[4] if has_mask else None
        result = ops.deform_conv2d(*inputs[:4], stride=(2, 1), padding=(1, 0), dilation=(1, 2), mask=mask)
        return torch.autograd.grad(result.sin().sum(), inputs[: 4 + has_mask])

    expected = gradients()
    with exact(strict=True) as report:
        torch.testing.assert_close(gradients(), expected)
    assert report.replaced == {"deform_conv2d_backward": 1}


def test_roi_pool_agrees_with_torchvision(device):
    ops, x = pytest.importorskip("torchvision").ops, images(2, device)
    function = partial(
        ops.roi_pool, boxes=x.new_tensor([[0, 1, 1.5, 9, 8], [1, -5, -4, 3, 2]] * 2), output_size=(2, 3)
    )
    expected = both_passes(function, x)
    with exact(strict=True) as report:
        torch.testing.assert_close(both_passes(function, x), expected)
    assert report.replaced == {"roi_pool_backward": 1}


def test_torchvisions_sums_are_exact(device):
    ops, values = pytest.importorskip("torchvision").ops, torch.tensor(TELLING, device=device)
    pixel, boxes = values.new_zeros(1, 1, 1, 1), values.new_tensor([[0, 0, 0, 1, 1]] * 3)
    # Each of the three windows is moved onto the first pixel.
    offsets = values.new_tensor([[0, 0, 0], [0, -1, -2]]).view(1, 2, 1, 3)
    with exact(strict=True):
        assert gradient(lambda x: ops.roi_align(x, boxes, 1, sampling_ratio=1), pixel, values).item() == 7
        moved = gradient(lambda x: ops.deform_conv2d(x, offsets, pixel + 1), pixel.expand(1, 1, 1, 3), values)
    assert moved.flatten().tolist() == [7, 0, 0]


def grids_of_every_density(rank, lengths):
    """Spread out, partly outside, on the pixels' edges where sums tie, and crowded into a few places."""
    spread = torch.rand(2, *lengths, rank) * 2.6 - 1.3
    return spread, (spread * 8).round() / 8, spread / 100, spread.where(spread < 0, 0.3), spread * 9


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("rank", "mode"), [(2, "bilinear"), (2, "nearest"), (2, "bicubic"), (3, "bilinear")])
def test_a_few_channels_get_the_bits_that_many_do(device, rank, mode, padding, dtype):
    """Up to four channels go by lists of points, and more by the weighted scatter."""
    torch.manual_seed(0)
    tensors, random = Backend("torch", device), np.random.default_rng(3)
    lengths = {2: (16, 19), 3: (4, 8, 9)}[rank]
    values = random.normal(size=(2, 6, *lengths)).astype(dtype)
    values[:, 1] = hard_values(random, dtype, values[:, 1].shape)
    values[0, 2].flat[:3] = np.inf, -np.inf, np.nan
    grad = tensors.put(values)
    for grid in grids_of_every_density(rank, lengths):
        function = partial(
            F.grid_sample, grid=grid.to(grad), mode=mode, padding_mode=padding, align_corners=False
        )
        with exact(strict=True):
            many = tensors.get(gradient(function, grad, grad))
            for few in slice(0, 4), slice(1, 4), slice(2, 3):
                found = gradient(function, grad[:, few], grad[:, few])
                assert_same_bits(tensors.get(found), many[:, few])
