"""PyTorch's own samples give the same values, strides, gradients and errors under the switch."""

import functools
import warnings

import pytest
from switch_support import exact, outcome, torch
from torch.utils._pytree import tree_leaves, tree_map_only

pytestmark = pytest.mark.filterwarnings("ignore")

# PyTorch's name for each family of samples, and the operator that it must bring to the switch.
FAMILIES = {
    "scatter_add": "scatter_add",
    # Only some releases have samples of it that reduce.
    "scatter": "",
    "scatter_reduce": "scatter_reduce",
    "index_add": "index_add",
    "index_reduce": "index_reduce",
    "index_put": "index_put",
    "put": "put",
    "bincount": "bincount",
    "histc": "histc",
    "gather": "scatter_add",
    "index_select": "index_add",
    "__getitem__": "index_put",
    "take": "put",
    "repeat_interleave": "index_add",
    "nn.functional.embedding": "embedding_backward",
    "nn.functional.embedding_bag": "embedding_bag_backward",
    "nn.functional.grid_sample": "grid_sample_backward",
    "grid_sampler_2d": "grid_sample_backward",
    "nn.functional.interpolate": "interpolate_backward",
    "_upsample_bilinear2d_aa": "interpolate_backward",
    "nn.functional.adaptive_avg_pool1d": "adaptive_avg_pool_backward",
    "nn.functional.adaptive_avg_pool2d": "adaptive_avg_pool_backward",
    "nn.functional.adaptive_avg_pool3d": "adaptive_avg_pool_backward",
    "nn.functional.adaptive_max_pool2d": "adaptive_max_pool_backward",
    "nn.functional.adaptive_max_pool3d": "adaptive_max_pool_backward",
    "nn.functional.fractional_max_pool2d": "fractional_max_pool_backward",
    "nn.functional.fractional_max_pool3d": "fractional_max_pool_backward",
    "nn.functional.avg_pool3d": "avg_pool3d_backward",
    "nn.functional.max_pool3d": "max_pool3d_backward",
    "nn.functional.pad": "reflection_pad_backward replication_pad_backward",
    "nn.functional.max_unpool2d": "max_unpool",
    "nn.functional.max_unpool3d": "max_unpool",
    "nn.functional.nll_loss": "nll_loss2d",
    "index_copy": "",
    "cumprod": "",
    "nn.functional.ctc_loss": "",
}
UNTOUCHED_VARIANTS = ("nearest", "nearest-exact", "circular", "constant")
# Some families have thousands. One type takes up to the first number of them, and the others the second.
MOST_SAMPLES = {"cpu": (150, 12), "cuda": (400, 60)}


@functools.cache
def variants(family):
    pytest.importorskip("expecttest")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from torch.testing._internal.common_methods_invocations import op_db
    # Importing it forbids setting flags outside a `with` block.
    torch.backends.flags_frozen.__globals__["__allow_nonbracketed_mutation_flag"] = True
    found = [op for op in op_db if op.name == family and op.variant_test_name not in UNTOUCHED_VARIANTS]
    # The other samples of unpooling write different values to one place.
    return [op for op in found if "unpool" not in family or op.variant_test_name == "grad"]


def arguments(sample, widened=False):
    """Fresh copies with the same strides, since some operators change their inputs."""

    def copy(x):
        dtype = torch.float32 if widened and x.is_floating_point() else x.dtype
        if 0 in x.stride():
            return x.detach().to(dtype).requires_grad_(x.requires_grad)
        made = torch.empty_strided(x.shape, x.stride(), dtype=dtype, device=x.device)
        return made.copy_(x.detach()).requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, copy, ((sample.input, *sample.args), sample.kwargs))


def tensors_in(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def results_and_gradients(op, sample, widened=False):
    args, options = arguments(sample, widened)
    results = tensors_in(op(*args, **options))
    inputs = [x for x in tensors_in((args, options)) if x.requires_grad]
    first = results[0]
    if not first.requires_grad:
        return results
    weights = (torch.arange(first.numel(), device=first.device) % 7 - 2).view(first.shape).to(first.dtype)
    gradients = tensors_in(torch.autograd.grad(first, inputs, weights, allow_unused=True))
    return [*results, *(each.to_dense() for each in gradients)]


def other_forms(op, sample):
    results = []
    with torch.no_grad():
        if op.inplace_variant is not None and not sample.broadcasts_input:
            args, options = arguments(sample)
            version = args[0]._version
            assert op.inplace_variant(*args, **options) is args[0]
            results += [args[0], torch.tensor(args[0]._version - version)]
        if op.supports_out:
            args, options = arguments(sample)
            out = op(*args, **options)
            for each in out.new_empty(0), out.new_zeros(*out.shape, 2)[..., 0]:
                assert op(*args, **options, out=each) is each
                results.append(each)
    return results


def noting(note):
    return lambda text: f"{text}\n{note}"


def layout(x):
    return [stride for stride, length in zip(x.stride(), x.shape, strict=True) if length > 1 and x.numel()]


def samples_of(op, device, dtype):
    if not op.supports_dtype(dtype, device):
        return []
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes(device)
    torch.manual_seed(0)
    samples = list(op.sample_inputs(device, dtype, requires_grad=has_gradient))
    most = MOST_SAMPLES[device][dtype != torch.float64]
    return [samples[at] for at in torch.randperm(len(samples))[:most]]


@pytest.mark.parametrize("family", FAMILIES)
def test_samples_agree(family, device):
    dtypes = torch.float64, torch.float32, torch.complex128, torch.int64
    cases = [
        (op, each) for op in variants(family) for dtype in dtypes for each in samples_of(op, device, dtype)
    ]
    runs = [(run, op, sample) for op, sample in cases for run in (results_and_gradients, other_forms)]
    expected = [outcome(*run) for run in runs]
    with exact() as report:
        found = [outcome(*run) for run in runs]
    for ours, theirs, (_, op, sample) in zip(found, expected, runs, strict=True):
        note = f"{op.variant_test_name} {sample.summary()}"
        if isinstance(theirs, tuple) or isinstance(ours, tuple):
            assert ours == theirs, note
            continue
        for a, b in zip(ours, theirs, strict=True):
            tolerance = 2e-4 if a.dtype == torch.float32 else 1e-11
            close = {"rtol": tolerance, "atol": tolerance, "equal_nan": True}
            torch.testing.assert_close(a, b, **close, msg=noting(note))
            assert layout(a) == layout(b), note
    assert set(FAMILIES[family].split()) <= set(report.replaced)
    assert not report.remaining


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"bincount", "histc", "cumprod"}))
def test_16_bit_samples_agree_with_float32(family, device):
    """PyTorch's own 16-bit sums are too rough to compare with."""
    ops = [op for op in variants(family) if op.variant_test_name != "prod"]
    dtypes = torch.float16, torch.bfloat16
    cases = [(op, each) for op in ops for dtype in dtypes for each in samples_of(op, device, dtype)]
    if not cases:
        pytest.skip("PyTorch has no 16-bit samples")
    expected = [results_and_gradients(*case, widened=True) for case in cases]
    with exact():
        found = [results_and_gradients(*case) for case in cases]
    for ours, theirs, (_, sample) in zip(found, expected, cases, strict=True):
        # PyTorch's forward pass has the coordinates in 16 bits, and fractional pooling its random numbers.
        first = 1 if "grid_sample" in family else len(ours) if "fractional" in family else 0
        for a, b in zip(ours[first:], theirs[first:], strict=True):
            if b.numel() and b.is_floating_point():
                scale = float(b.detach().nan_to_num(0, 0, 0).abs().max()) + 1
                close = {"rtol": 0, "atol": scale / 32, "equal_nan": True}
                torch.testing.assert_close(a.float(), b, **close, msg=noting(sample.summary()))


def test_errors_agree(device):
    def call(op, sample):
        op(sample.input, *sample.args, **sample.kwargs)

    ops = [op for family in FAMILIES for op in variants(family) if op.error_inputs_func]
    cases = [(op, each.sample_input) for op in ops for each in op.error_inputs(device)]
    expected = [outcome(call, *case) for case in cases]
    assert sum(each is not None for each in expected) > 40
    with exact():
        assert [outcome(call, *case) for case in cases] == expected


# For CTC, gradcheck falls back on its slow way, which takes minutes.
@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"bincount", "histc", "nn.functional.ctc_loss"}))
def test_first_and_second_derivatives_pass_gradcheck(family, device):
    for op in variants(family):
        samples = [each for each in samples_of(op, device, torch.float64) if not each.kwargs.get("sparse")]
        for sample in samples[:3]:
            args, options = arguments(sample)
            if options.get("max_norm") or options.get("scale_grad_by_freq") or "padding_idx" in options:
                continue

            def function(x, op=op, args=args, options=options):
                return tensors_in(op(x, *args[1:], **options))[0]

            for check in torch.autograd.gradcheck, torch.autograd.gradgradcheck:
                run = functools.partial(check, function, args[:1], fast_mode=True, raise_exception=False)
                holds_in_pytorch = outcome(functools.partial(run, nondet_tol=1e-10)) is True
                with exact():
                    assert not holds_in_pytorch or run(nondet_tol=0)
