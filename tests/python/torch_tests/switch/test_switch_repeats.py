"""Operators that vary without the switch repeat under it, and agree with PyTorch's serial kernels."""

import functools
import math
import re

import pytest
from switch_support import exact, torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from samebits.torch._kernels import attention as attention_kernels
from samebits.torch._kernels import ctc, indexing, ordered, scatters

F = torch.nn.functional
partial = functools.partial

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error:.*may vary")


def normal(*shape):
    return torch.randn(shape)


def keys(*shape, below=50):
    return torch.randint(below, shape)


def both_passes(function, *inputs):
    inputs = [x.requires_grad_() for x in inputs]
    result = function(*inputs)
    return result, *torch.autograd.grad(result, inputs, torch.randn_like(result))


def on_images(function, rank, *args, **options):
    lengths = [(4000,), (64, 64), (16, 16, 16)][rank - 1]
    return lambda: both_passes(lambda x: function(x, *args, **options), normal(2, 4, *lengths))


def convolution(function, rank):
    lengths = [(1024,), (32, 32), (12, 12, 12)][rank - 1]
    return lambda: both_passes(function, normal(4, 32, *lengths), normal(32, 32, *[3] * rank))


def unpool(rank):
    pool, undo = getattr(F, f"max_pool{rank}d"), getattr(F, f"max_unpool{rank}d")

    def function(x):
        values, indices = pool(x, 3, 1, return_indices=True)
        return undo(values * torch.rand_like(values), indices, 3, 1)

    return on_images(function, rank)


def sparse(*batch):
    return normal(*batch, 300, 300).where(torch.rand(300, 300) < 0.3, 0)


def attention(dtype):
    return lambda: both_passes(
        F.scaled_dot_product_attention, *(normal(1, 2, 1024, 32).to(dtype) for _ in "qkv")
    )


def ctc_loss():
    loss = partial(
        F.ctc_loss, targets=keys(4, 60, below=4) + 1, input_lengths=[250] * 4, target_lengths=[60, 50, 9, 0]
    )
    return both_passes(lambda x: loss(x.log_softmax(2)), normal(250, 4, 5))


def recurrent(kind):
    network = kind(32, 64, 2, bidirectional=True, dropout=0.0)
    return torch.autograd.grad(network(normal(20, 16, 32))[0].square().sum(), list(network.parameters()))


def with_index(name, *options, **more):
    index = keys(100_000)
    return getattr(normal(50), name)(0, index, 1 + normal(100_000) / 100, *options, **more)


def on_gpu(function):
    """PyTorch has no such kernel for the CPU."""
    return lambda: function() if torch.get_default_device().type == "cuda" else ()


# By the names in the description of torch.use_deterministic_algorithms, less the "torch.".
LISTED = {
    **{f"nn.Conv{rank}d": convolution(getattr(F, f"conv{rank}d"), rank) for rank in (1, 2, 3)},
    **{
        f"nn.ConvTranspose{rank}d": convolution(getattr(F, f"conv_transpose{rank}d"), rank)
        for rank in (1, 2, 3)
    },
    **{f"nn.ReplicationPad{rank}d": on_images(F.pad, rank, (9, 9) * rank, "replicate") for rank in (1, 2, 3)},
    **{f"nn.ReflectionPad{rank}d": on_images(F.pad, rank, (9, 9) * rank, "reflect") for rank in (1, 2, 3)},
    **{f"nn.MaxUnpool{rank}d": unpool(rank) for rank in (1, 2, 3)},
    **{
        f"nn.AdaptiveAvgPool{rank}d": on_images(getattr(F, f"adaptive_avg_pool{rank}d"), rank, 11)
        for rank in (2, 3)
    },
    **{
        f"nn.FractionalMaxPool{rank}d": on_images(getattr(F, f"fractional_max_pool{rank}d"), rank, 4, 11)
        for rank in (2, 3)
    },
    "nn.AdaptiveMaxPool2d": on_images(F.adaptive_max_pool2d, 2, 99),
    "nn.AvgPool3d": on_images(F.avg_pool3d, 3, 3, 2),
    "nn.MaxPool3d": on_images(F.max_pool3d, 3, 3, 1),
    "nn.functional.interpolate": lambda: [
        *on_images(F.interpolate, 1, 9000, mode="linear")(),
        *on_images(F.interpolate, 2, 99, mode="bilinear")(),
        *on_images(F.interpolate, 2, 99, mode="bicubic")(),
        *on_images(F.interpolate, 2, 9, mode="bicubic", antialias=True)(),
        *on_images(F.interpolate, 3, 25, mode="trilinear")(),
    ],
    "nn.functional.grid_sample": lambda: both_passes(F.grid_sample, normal(2, 3, 9, 9), normal(2, 99, 99, 2)),
    "nn.NLLLoss": lambda: both_passes(
        lambda x: F.nll_loss(x, keys(8, 99, 99, below=3)), normal(8, 3, 99, 99)
    ),
    "nn.CTCLoss": ctc_loss,
    "nn.Embedding": lambda: both_passes(partial(F.embedding, keys(10_000)), normal(50, 8)),
    "nn.EmbeddingBag": lambda: both_passes(
        partial(F.embedding_bag, keys(5000, 3), mode="max"), normal(50, 8)
    ),
    "Tensor.__getitem__": lambda: both_passes(lambda x: x[keys(10**5), keys(10**5)], normal(50, 50)),
    "Tensor.index_put": lambda: [
        normal(50).index_put((keys(10**5),), normal(10**5), each) for each in (False, True)
    ],
    "Tensor.put_": lambda: [normal(50).put_(keys(10**5), normal(10**5), each) for each in (False, True)],
    "Tensor.index_copy": partial(with_index, "index_copy"),
    "Tensor.scatter": partial(with_index, "scatter"),
    "Tensor.scatter_add_": partial(with_index, "scatter_add_"),
    "Tensor.scatter_reduce": lambda: [with_index("scatter_reduce", each) for each in ("sum", "mean", "prod")],
    "Tensor.index_reduce": lambda: [with_index("index_reduce", each) for each in ("mean", "prod", "amax")],
    "index_add": partial(with_index, "index_add"),
    "gather": lambda: both_passes(lambda x: x.gather(0, keys(10**5)), normal(50)),
    "index_select": lambda: both_passes(lambda x: x.index_select(0, keys(10**5)), normal(50)),
    "repeat_interleave": lambda: both_passes(lambda x: x.repeat_interleave(keys(50, below=999)), normal(50)),
    "histc": lambda: normal(10**5).histc(),
    "bincount": lambda: keys(10**5).bincount(normal(10**5)),
    "cumsum": lambda: normal(10**6).cumsum(0),
    "median": lambda: [*keys(8, 5000, below=3).float().median(1), *keys(8, 5000, below=3).nanmedian(1)],
    "kthvalue": lambda: keys(8, 5000, below=3).float().kthvalue(2000, 1),
    "mm": lambda: [
        sparse().to_sparse(layout=each) @ normal(300, 9) for each in (torch.sparse_coo, torch.sparse_csc)
    ],
    "addmm": lambda: torch.addmm(normal(300, 9), sparse().to_sparse_csr(), normal(300, 9)),
    "sparse.mm": lambda: both_passes(partial(torch.sparse.mm, sparse().to_sparse()), normal(300, 9)),
    "sparse.addmm": lambda: torch.sparse.addmm(normal(300, 9), sparse().to_sparse(), normal(300, 9)),
    "mv": lambda: [
        sparse().to_sparse(layout=each).mv(normal(300)) for each in (torch.sparse_coo, torch.sparse_csr)
    ],
    "addmv": lambda: torch.addmv(normal(300), sparse().to_sparse_csr(), normal(300)),
    "bmm": lambda: sparse(2).to_sparse().bmm(normal(2, 300, 9)),
    "baddbmm": on_gpu(lambda: torch.baddbmm(normal(2, 300, 9), sparse(2).to_sparse_csr(), normal(2, 300, 9))),
    "hspmm": lambda: torch.hspmm(sparse().to_sparse(), normal(300, 9)).to_dense(),
    "Tensor.resize_": lambda: (
        torch.quantize_per_tensor(normal(9).cpu(), 0.1, 0, torch.qint8).resize_(4).int_repr()
    ),
}
# These vary too.
UNLISTED = {
    "cumprod": lambda: (1 + normal(10**5) / 1000).cumprod(0),
    "logcumsumexp": lambda: normal(10**6).logcumsumexp(0),
    "multinomial": lambda: [torch.rand(10**5).multinomial(10**4, each) for each in (False, True)],
    "attention, float32": attention(torch.float32),
    "attention, bfloat16": on_gpu(attention(torch.bfloat16)),
    "LSTM": partial(recurrent, torch.nn.LSTM),
    "GRU": partial(recurrent, torch.nn.GRU),
    "AdaptiveMaxPool3d": on_images(F.adaptive_max_pool3d, 3, 25),
    "integer products": lambda: keys(50).index_reduce(0, keys(999), keys(999, below=3), "prod"),
}


def test_every_operator_on_pytorchs_list_has_a_case():
    lists = re.findall(r"^\s*\* .*?(?=^\s*\* |\n\n)", torch.use_deterministic_algorithms.__doc__, re.M | re.S)
    named = set(re.findall(r":(?:class|func):`torch\.([\w.]+)`", "".join(lists)))
    assert len(named) > 35 and named <= LISTED.keys()


@pytest.mark.parametrize("name", LISTED | UNLISTED)
def test_it_runs_under_strict_and_repeats(name, device):
    def run():
        torch.manual_seed(0)
        with torch.device(device):
            return (LISTED | UNLISTED)[name]()

    with exact(strict=True):
        first = run()
        for _ in range(4 if device == "cuda" else 1):
            torch.testing.assert_close(run(), first, rtol=0, atol=0)


def test_the_last_of_many_writes_wins_on_several_threads(device):
    index, values = keys(2 * 10**6, below=50_000).to(device), torch.arange(2.0 * 10**6, device=device)
    expected = values.new_zeros(50_000).scatter_reduce(0, index, values, "amax")
    threads = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        with exact(strict=True):
            zeros = torch.zeros_like(expected)
            for found in (
                zeros.index_put((index,), values),
                zeros.index_copy(0, index, values),
                zeros.put(index, values),
            ):
                assert torch.equal(found, expected)
    finally:
        torch.set_num_threads(threads)


# The switch uses the kernels below only on a GPU. Here they are called on either device.


@pytest.fixture
def _as_on_a_gpu(monkeypatch):
    for module in scatters, indexing:
        monkeypatch.setattr(module, "races", lambda _: True)


def kernel(module, overload):
    return next(each.overloads[overload] for each in module.REPLACEMENTS if overload in each.overloads)


@pytest.mark.usefixtures("_as_on_a_gpu")
@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.bfloat16, torch.float32, torch.int64, torch.complex128], ids=str
)
@pytest.mark.parametrize(("count", "size"), [(5, 3), (200, 40), (200, 5000)])
def test_writes_agree_with_a_serial_loop(device, dtype, count, size):
    torch.manual_seed(0)
    base, values = (
        keys(2, length, 4, below=2 if dtype == torch.bool else 99).to(dtype) for length in (size, count)
    )
    slices, each = (
        keys(count, below=min(size, 60)) * (size // 60 or 1),
        keys(2, count, 4, below=min(size, 60)),
    )
    by_slice, by_element = base.clone(), base.clone()
    for at in range(count):
        by_slice[:, slices[at]] = values[:, at]
        by_element.scatter_(1, each[:, at : at + 1], values[:, at : at + 1])
    base, values, slices, each = (x.to(device) for x in (base, values, slices, each))
    write, put = kernel(scatters, "scatter.src"), kernel(indexing, "_index_put_impl_")
    assert torch.equal(write(base, 1, each, values).cpu(), by_element)
    assert torch.equal(put(base.clone(), [None, slices - size], values).cpu(), by_slice)
    both = [torch.arange(2, device=device)[:, None], slices]
    assert torch.equal(put(base.clone(), both, values).cpu(), by_slice)
    with exact(strict=True):
        assert torch.equal(base.scatter(1, each, values).cpu(), by_element)
        base[:, slices] = values
    assert torch.equal(base.cpu(), by_slice)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.float32, torch.int64], ids=str)
def test_numbers_and_tensors_go_through_several_indices_as_on_the_cpu(device, dtype):
    torch.manual_seed(0)
    base, rows, columns = keys(3, 5, 6, 2).to(dtype), keys(4, 1, below=10) - 5, keys(7, below=12) - 6

    def results(x, i, j):
        for index in (i % 3,), (..., i, j, slice(None)), (i % 3, i, j), (slice(None), i[0], j.int()):
            for value in 1, x[0, 0, 0, 0], x[0, 0, 1]:
                written = x.clone()
                written[index] = value
                yield written.cpu()
        yield torch.ops.aten.index_put(x, [None, i, j], x[:, :4, :1], True).cpu()

    expected = list(results(base, rows, columns))
    with exact(strict=True):
        found = list(results(*(x.to(device) for x in (base, rows, columns))))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.usefixtures("_as_on_a_gpu")
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_integer_sums_wrap(device, dtype):
    values, index = keys(3, 500, below=torch.iinfo(dtype).max).to(dtype), keys(500, below=4)
    expected = values[:, :4].index_add(1, index, values)
    values, index = values.to(device), index.to(device)
    assert torch.equal(kernel(scatters, "index_add")(values[:, :4], 1, index, values).cpu(), expected)
    with exact(strict=True):
        assert torch.equal(values[:, :4].contiguous().index_add(1, index, values).cpu(), expected)


@pytest.mark.usefixtures("_as_on_a_gpu")
@pytest.mark.parametrize("include_self", [False, True])
def test_products_agree_with_the_cpus(device, include_self):
    base, values = normal(3, 9).double(), normal(3, 40).double()
    for name, overload, index in [
        ("index_reduce",) * 2 + (keys(40, below=7),),
        ("scatter_reduce", "scatter_reduce.two", keys(2, 40, below=7)),
    ]:
        expected = getattr(base, name)(1, index, values, "prod", include_self=include_self)
        given = base.to(device), 1, index.to(device), values.to(device), "prod"
        torch.testing.assert_close(
            kernel(scatters, overload)(*given, include_self=include_self).cpu(), expected
        )


@pytest.mark.parametrize("length", [257, 1024, 1025, 300_000])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_scans_of_one_line_agree_with_the_cpus(device, dtype, length):
    x = 1 + torch.randn(1, length, dtype=dtype) / 100
    for overload, expected in ("cumprod", x.cumprod(1)), ("_logcumsumexp", x.logcumsumexp(1)):
        torch.testing.assert_close(kernel(ordered, overload)(x.to(device), -1).cpu(), expected)


@pytest.mark.parametrize("name", ["median", "nanmedian"])
def test_the_medians_index_is_the_cpus(device, name):
    x = keys(6, 40, below=4).float()
    x[0, 7] = x[1, 3:20] = math.nan
    for dim, keepdim in (1, False), (0, True):
        outs = {"values": x.new_empty(0).to(device), "indices": keys(0).to(device)}
        found = kernel(ordered, f"{name}.dim_values")(x.to(device), dim, keepdim, **outs)
        expected = tuple(getattr(x, name)(dim, keepdim))
        torch.testing.assert_close(found, expected, equal_nan=True, check_device=False)


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("lengths", [[6, 3, 0, 5], [0, 0, 0, 0]])
def test_the_gradient_of_ctc_agrees_with_the_cpus(device, is_padded, lengths):
    torch.manual_seed(0)
    # The last input is too short for its target.
    log_probs, inputs, grad = normal(20, 4, 5).double().log_softmax(2), [20, 11, 7, 3], normal(4).double()
    targets = keys(4, 8, below=4) if is_padded else keys(sum(lengths), below=4)

    def backward(function, *tensors):
        log_probs, targets, grad = tensors
        forward = torch.ops.aten._ctc_loss(log_probs, targets, inputs, lengths, 4, True)
        return function(grad, log_probs, targets, inputs, lengths, *forward, 4, True).cpu()

    found = backward(kernel(ctc, "_ctc_loss_backward"), *(x.to(device) for x in (log_probs, targets, grad)))
    torch.testing.assert_close(found, backward(torch.ops.aten._ctc_loss_backward, log_probs, targets, grad))


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("batch", "heads", "queries"), [(1, 1, 4096), (3, 2, 768), (2, 4, 1000), (9, 8, 512)]
)
def test_attention_with_few_heads_agrees_with_pytorchs_and_repeats(dtype, batch, heads, queries):
    def gradients(options):
        torch.manual_seed(0)
        query, key, value = (normal(batch, n, heads, 32).to("cuda", dtype) for n in (queries, 200, 200))
        attend = partial(F.scaled_dot_product_attention, scale=0.3, **options)
        with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
            return both_passes(
                attend, query.transpose(1, 2), key.transpose(1, 2).contiguous(), value.transpose(1, 2)
            )

    masks = [
        (torch.rand(*shape, 200) < 0.9).cuda() for shape in [(batch, 1, queries), (batch, 1, 1), (queries,)]
    ]
    tolerance = 1e-4 if dtype == torch.float32 else 0.1
    for options in {}, {"is_causal": True}, {"dropout_p": 0.5}, *({"attn_mask": mask} for mask in masks):
        expected = gradients(options)
        with exact(strict=True):
            found = gradients(options)
            torch.testing.assert_close(gradients(options), found, rtol=0, atol=0)
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)
        assert all(x.transpose(1, 2).is_contiguous() for x in found)


@pytest.mark.parametrize("batch", [1, 3])
def test_attention_in_parts_has_the_gradients_of_the_whole(batch):
    """PyTorch has that kernel only for a GPU, so the formula stands in for it."""
    batches = []

    def by_formula(grad, query, key, value, bias, out, logsumexp, *_, scale):
        batches.append(len(query))
        chances = (scale * query @ key.mT + bias - logsumexp[..., None]).exp()
        slopes = scale * chances * (grad @ value.mT - (grad * out).sum(3, keepdim=True))
        return slopes @ key, slopes.mT @ query, chances.mT @ grad

    grad, *inputs = (normal(batch, 2, length, 4).double() for length in (512, 512, 9, 9))
    bias = normal(batch, 1, 512, 9).double().expand(-1, 2, -1, -1)
    scores = 0.3 * inputs[0] @ inputs[1].mT + bias
    given = (
        grad,
        *inputs,
        bias,
        scores.softmax(3) @ inputs[2],
        scores.logsumexp(3),
        None,
        None,
        0,
        [True] * 3 + [False],
    )
    (backward,) = attention_kernels.REPLACEMENTS[0].overloads.values()
    torch.testing.assert_close(
        backward(*given, scale=0.3, original=by_formula)[:3], by_formula(*given, scale=0.3)
    )
    assert batches == [4 * batch, batch]
