"""var, std, norm, dot and weights, against the oracle."""

import math
import os

import ml_dtypes
import numpy as np
import product_oracle as oracle
import pytest
from generators import numbers, pick, random_types
from oracle import FLOATS, assert_same_bits
from product_oracle import check

import samebits
from samebits import _core

ROUNDS = int(os.environ.get("SAMEBITS_TEST_EXAMPLES", "20"))
REDUCTIONS = ["sum", "mean", "var", "std", "norm"]
BFLOAT16 = ml_dtypes.bfloat16


@pytest.fixture(params=["automatic", "segments", "private_bins", "partition", "direct", "panels"])
def method(request):
    """The strategies that products tell apart, on either device."""
    _core.force_strategy(request.param)
    return request.param


def random_scatter(backend, rng):
    reduce, (value_type, weight_type) = pick(rng, ["sum", *REDUCTIONS]), random_types(rng)
    shape = [pick(rng, [1, 1, 2]), pick(rng, [0, 1, 7, 40, 90]), pick(rng, [1, 1, 3, 4, 8])]
    size, per_element = pick(rng, [1, 3, 30]), rng.random() < 0.2
    options = {"skip_nan": rng.random() < 0.3, "dtype": pick(rng, [None, None, None, *FLOATS])}
    source = values = numbers(rng, value_type, shape)
    extra = {}
    if shape[1] and rng.random() < 0.4:
        extra["gather"] = rng.integers(0, shape[1], 50)
        values = source[:, extra["gather"]]
    index = rng.integers(0, size, values.shape if per_element else values.shape[1])
    if reduce in ("sum", "mean"):
        options["weights"] = numbers(
            rng, weight_type, pick(rng, [values.shape, values.shape[1:2], values.shape[1:2]])
        )
    elif reduce != "norm":
        options["ddof"] = pick(rng, [0, 1, 2])
    keys = index
    if not per_element and rng.random() < 0.3:
        keys = samebits.Groups(backend.put(index), size)
    elif rng.random() < 0.3:
        index[index == 0] = -1
        extra["on_bad_index"] = "drop"
    old = None
    if reduce == "sum" and rng.random() < 0.4:
        out_type = options["dtype"] or oracle.result_type(reduce, value_type, weight_type)
        old = numbers(rng, out_type, (shape[0], size, shape[2]))
        extra |= {"out": old.copy(), "accumulate": True}
    check(
        lambda: backend.scatter(source, keys, size, reduce=reduce, axis=1, **options, **extra),
        lambda: oracle.scatter(values, index, size, reduce, axis=1, old=old, **options),
    )


def test_random_scatters(backend, method):
    for seed in range(8 * ROUNDS):
        random_scatter(backend, np.random.default_rng([seed, *method.encode()]))


def test_random_views_and_axes(library, method):
    if library.name == "jax" and method != "automatic":
        pytest.skip("JAX has no views")
    for seed in range(3 * ROUNDS if library.name != "jax" else 4):
        rng = np.random.default_rng([seed, *method.encode()])
        reduce, types = pick(rng, REDUCTIONS), random_types(rng)
        if library.name == "cupy" and BFLOAT16 in types:
            continue
        shape = [pick(rng, [2, 5, 9]) for _ in range(rng.integers(1, 4))]
        order, cut = (
            rng.permutation(len(shape)).tolist(),
            tuple(slice(0, None, pick(rng, [1, 1, 2])) for _ in shape),
        )

        def view(x, order=order, cut=cut):
            return (x.permute(order) if hasattr(x, "permute") else x.transpose(order))[cut]

        x, w = (numbers(rng, dtype, shape) for dtype in types)
        axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.6)
        ours, weights = view(library.put(x)), view(library.put(w))
        dtype = oracle.result_type(reduce, *types[: 2 if reduce in ("sum", "mean") else 1])
        calls = {
            "sum": lambda: samebits.dot(ours, weights, axis=axes, dtype=dtype),  # noqa: B023
            "mean": lambda: samebits.mean(ours, axes, weights=weights, dtype=dtype),  # noqa: B023
        }
        call = calls.get(reduce, lambda: getattr(samebits, reduce)(ours, axes, dtype=dtype))  # noqa: B023
        check(
            lambda: library.get(call()),  # noqa: B023
            lambda: oracle.reduce_axes(view(x), reduce, axes, view(w) if reduce in calls else None),  # noqa: B023
        )


def long_data(kind, dtype, shape):
    rng = np.random.default_rng(5)
    x = rng.normal(size=shape)
    if kind == "constant":
        x[...] = 0.1
    elif kind == "offset":
        x += 300
    elif kind == "cancelling":
        x[shape[0] // 2 : shape[0] // 2 * 2] = -x[: shape[0] // 2]
        x[shape[0] // 2 * 2 :] = 0
    elif kind == "special":
        x.flat[x.size // 3] = np.inf
    return x.astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, BFLOAT16])
@pytest.mark.parametrize("kind", ["normal", "constant", "offset", "cancelling", "special"])
def test_long_lines(backend, dtype, kind):
    x = long_data(kind, dtype, (17_003,))
    assert_same_bits(backend.std(x, ddof=1), oracle.reduce_axes(x, "std", [0], ddof=1))
    assert_same_bits(backend.norm(x, dtype=np.float64), oracle.reduce_axes(x, "norm", [0], dtype=np.float64))
    assert_same_bits(backend.dot(x, abs(x)), oracle.reduce_axes(x, "sum", [0], abs(x)))
    assert_same_bits(backend.mean(x, weights=abs(x)), oracle.reduce_axes(x, "mean", [0], abs(x)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["normal", "constant", "cancelling"])
@pytest.mark.parametrize("width", [1, 4])
def test_a_hot_key_among_cold_ones(backend, dtype, kind, width):
    x = long_data(kind, dtype, (3600, width))
    index = np.tile(np.r_[np.zeros(1300, int), np.ones(300, int), np.arange(200)], 2)
    weights = np.full(len(x), 0.3, dtype)
    expected = oracle.scatter(x, index, 200, "sum", weights), oracle.scatter(x, index, 200, "var")
    for keys in (index, samebits.Groups(backend.put(index))):
        assert_same_bits(backend.scatter(x, keys, weights=weights), expected[0])
        assert_same_bits(backend.scatter(x, keys, reduce="var"), expected[1])


@pytest.mark.parametrize("kind", ["normal", "constant"])
@pytest.mark.parametrize("shape", [(3, 5000), (5000, 5), (40, 300)])
def test_long_axes(backend, kind, shape):
    x = long_data(kind, np.float32, shape)
    axis = int(np.argmax(shape))
    assert_same_bits(backend.var(x, axis), oracle.reduce_axes(x, "var", [axis]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["normal", "constant"])
def test_many_copies_have_the_variance_of_one(backend, dtype, kind):
    """Long enough for every thread, and for a GPU's shared memory."""
    samebits.set_num_threads(3)
    x = long_data(kind, dtype, (2200,))
    index = np.arange(len(x)) % 50
    copies, table = np.tile(x, 500), x.reshape(2, 1100)
    assert_same_bits(backend.var(copies), oracle.reduce_axes(x, "var", [0]))
    assert_same_bits(backend.var(np.tile(table, (300, 1)), 0), oracle.reduce_axes(table, "var", [0]))
    expected = oracle.scatter(x, index, 50, "var")
    for name in ("automatic", "segments", "partition", "direct"):
        _core.force_strategy(name)
        assert_same_bits(backend.scatter(copies, np.tile(index, 500), reduce="var"), expected)


@pytest.mark.parametrize("mean", [0, 30, 3000, 100_000])
@pytest.mark.parametrize(("shape", "axis"), [((12, 700), 1), ((40, 6, 20), 1)])
def test_float32_spreads_as_the_mean_grows(backend, mean, shape, axis):
    """Plain sums of squares settle the first of these, and are far off for the last."""
    x = (mean + np.random.default_rng(mean).standard_normal(shape)).astype(np.float32)
    assert_same_bits(backend.var(x, axis), oracle.reduce_axes(x, "var", [axis]))
    assert_same_bits(backend.std(x, axis, ddof=1), oracle.reduce_axes(x, "std", [axis], ddof=1))
    samebits.set_num_threads(3)
    line = x.ravel()
    assert_same_bits(backend.var(np.tile(line, 200)), oracle.reduce_axes(line, "var", [0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mean", [0, 100_000])
def test_threads_share_a_hot_key_of_wide_rows_as_one_thread_adds_it_in_a_table(dtype, mean):
    rng = np.random.default_rng(mean)
    rows = (mean + rng.standard_normal((500, 70))).astype(dtype)
    rows[:, 3], rows[::50, 5] = 0.1, np.nan
    # Key 2 is hot, key 9 is empty, and some of the gathered rows do not exist.
    index = np.where(rng.random(6000) < 0.8, 2, rng.integers(9, size=6000))
    options = {"gather": rng.integers(510, size=6000), "on_bad_index": "drop"}
    weights = rng.standard_normal(6000).astype(dtype)
    jobs = [{"reduce": "mean"}, {"reduce": "std"}, {"reduce": "mean", "weights": weights}]
    for keys in index, samebits.Groups(index, 10):
        for job in *jobs, *({**job, "skip_nan": True} for job in jobs):
            results = []
            for threads, strategy in (1, "private_bins"), (4, "panels"), (4, "private_bins"):
                samebits.set_num_threads(threads)
                _core.force_strategy(strategy)
                results.append(samebits.scatter(rows, keys, 10, **options, **job))
            assert_same_bits(results[1], results[0])
            assert_same_bits(results[2], results[0])


def test_a_long_float32_norm_just_past_a_tie(backend):
    x = np.zeros(1000, np.float32)
    x[:4] = 1, 2.0**-12, 2.0**-12, 2.0**-24
    assert backend.norm(x) == 1
    x[-1] = 2.0**-100
    assert backend.norm(x) == 1 + 2.0**-23


def test_products_neither_overflow_nor_underflow(backend, method):
    big, tiny = 1.5 * 2.0**1023, 2.0**-1074
    assert backend.dot(np.array([big, 3, -big]), np.array([big, 2, big])) == 6
    assert backend.dot(np.full(3, 2.0**-538), np.full(3, 2.0**-538)) == tiny
    assert backend.norm(np.array([3 * tiny, 4 * tiny])) == 5 * tiny
    assert backend.std(np.array([big, -big])) == big
    assert backend.var(np.array([big, -big])) == math.inf
    assert backend.mean(np.array([big, big / 2]), weights=np.array([tiny, tiny])) == 0.75 * big
    assert_same_bits(backend.dot(np.array([-tiny]), np.array([tiny])), np.float64(-0.0))
    assert_same_bits(backend.mean(np.array([-tiny, 0]), weights=np.array([tiny, big])), np.float64(-0.0))
    assert np.isnan(backend.dot(np.array([0.0]), np.array([np.inf])))
    assert np.isnan(backend.mean(np.array([1.0, 2]), weights=np.array([1.0, -1])))
    assert backend.mean(np.array([np.inf, 2]), weights=np.array([1.0, -3])) == -np.inf


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_roots_beside_a_tie(backend, method, dtype):
    # 1 + e + e^2 / 4 is the square of the tie between 1 and its neighbour.
    eps, tiny = float(np.finfo(dtype).eps), 2.0**-1074
    parts = [math.sqrt(eps)] if np.finfo(dtype).nmant % 2 == 0 else [math.sqrt(eps / 2)] * 2
    on_tie = [1.0, *parts, eps / 2]
    assert backend.norm(np.array(on_tie), dtype=dtype) == 1
    assert backend.norm(np.array([*on_tie, tiny]), dtype=dtype) == 1 + eps
    assert backend.std(np.array([-eps, 2.0]), dtype=dtype) == 1
    assert backend.std(np.array([-math.nextafter(eps, 1), 2.0]), dtype=dtype) == 1 + eps


def test_a_large_mean_with_a_tiny_spread(backend, method):
    assert backend.var(2.0**52 + np.array([0, 1, 2]), ddof=1) == 1
    assert backend.var(np.array([2**64 - 1, 2**64 - 3], np.uint64)) == 1
    assert backend.dot(np.array([2**62, 1 - 2**62]), np.array([2**62, 2**62])) == 2**62


def test_fill_and_empty_bins(backend, method):
    x, index = np.array([3.0, 4.0]), np.array([1, 1])
    assert backend.scatter(x, index, 2, reduce="norm").tolist() == [0, 5]
    assert backend.scatter(x, index, 2, reduce="std", fill=-1).tolist() == [-1, 0.5]
    assert backend.scatter(x, index, 2, weights=x, fill=-1).tolist() == [-1, 25]
    assert np.isnan(backend.var(np.empty(0))) and backend.dot(np.empty(0), np.empty(0)) == 0


def test_weights_may_lack_axes(backend):
    x, w = np.arange(24.0).reshape(2, 3, 4), np.array([1.0, 2, 5])
    assert_same_bits(backend.mean(x, 1, weights=w), np.average(x, 1, w))
    heads = np.arange(6.0).reshape(2, 3, 1)
    assert_same_bits(backend.scatter(x, np.array([0, 0]), weights=heads), (x * heads).sum(0, keepdims=True))


def test_a_scratch_limit_takes_more_passes(backend):
    x = long_data("normal", np.float32, (40_000,))
    index = np.arange(len(x)) % 2000
    unlimited = backend.scatter(x, index, reduce="std")
    samebits.set_scratch_limit(100_000)
    assert_same_bits(backend.scatter(x, index, 2000, reduce="std"), unlimited)
    samebits.set_scratch_limit(1000)
    with pytest.raises(MemoryError):
        backend.scatter(x, index, 2000, reduce="std")


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, r"weights has shape \(2,\), but must have shape \(3,\)", {"weights": np.ones(2)}),
        (ValueError, r"weights has shape \(1,\)", {"weights": np.ones(1)}),
        (ValueError, "weights apply to sum and mean, not to max", {"reduce": "max"}),
        (ValueError, "ddof applies to var and std", {"ddof": 1}),
        (ValueError, "ddof is -1", {"reduce": "var", "weights": None, "ddof": -1}),
        (
            ValueError,
            "accumulate cannot be combined with weighted mean",
            {"reduce": "mean", "accumulate": True},
        ),
        (IndexError, r"index\[1\] is 2", {"index": np.array([0, 2, 5])}),
        (IndexError, r"gather\[2\] is 3", {"gather": np.array([0, 1, 3])}),
        (
            OverflowError,
            "bin 1 does not fit int64",
            {"weights": np.array([1, 2**62, 2**62]), "dtype": np.int64},
        ),
    ],
)
def test_bad_input_writes_nothing(backend, method, error, message, options):
    out = backend.put(np.full(2, 7, options.get("dtype", float)))
    given = {"index": np.array([0, 1, 1]), "weights": np.ones(3)} | options
    with pytest.raises(error, match=message):
        backend.scatter(np.array([1, 2, 3]), out=out, **given)
    assert backend.get(out).tolist() == [7, 7]


def test_dot_is_never_a_matrix_product():
    with pytest.raises(ValueError, match="never a matrix product"):
        samebits.dot(np.eye(2), np.eye(2))
    with pytest.raises(ValueError, match=r"b has shape \(3,\), but must have shape \(2,\)"):
        samebits.dot([1, 2], [1, 2, 3])


@pytest.mark.cuda
def test_weights_must_be_on_the_values_device():
    with pytest.raises(ValueError, match="weights is on cpu"):
        samebits.mean(_core.to_device(np.ones(2), 0), weights=np.ones(2))


@pytest.mark.parametrize(
    "name", ["Lew", "Lottery", "Mavro", "Michelso", *(f"NumAcc{n}" for n in range(1, 5))]
)
def test_nist_standard_deviations(backend, data_dir, name):
    lines = (data_dir / "nist" / f"{name}.dat").read_text().splitlines()
    rule = max(number for number, line in enumerate(lines) if line.startswith("-----"))
    x = np.array([float(line) for line in lines[rule + 1 :] if line.strip()])
    certified = next(line for line in lines if line.startswith("Sample Standard Deviation")).split(":")[-1]
    result = backend.std(x, ddof=1)
    assert_same_bits(result, oracle.reduce_axes(x, "std", [0], ddof=1))
    assert result == pytest.approx(float(certified.split()[0]), rel=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint8])
@pytest.mark.parametrize(("reduce", "shape"), [("var", (5,)), ("std", (5, 3)), ("var", (40_000,))])
def test_accumulators_merge_save_and_all_reduce(backend, dtype, reduce, shape):
    rng = np.random.default_rng(len(shape))
    parts = [numbers(rng, dtype, (20, *shape[1:])) for _ in range(4)]
    keys = [rng.integers(0, 4, 20) for _ in parts]
    totals = [
        samebits.Accumulator(shape, dtype=dtype, reduce=reduce, ddof=1, device=backend.device)
        for _ in range(3)
    ]
    for number, (values, index) in enumerate(zip(parts, keys, strict=True)):
        for total in (totals[number % 2], totals[2]):
            total.add(values, index, skip_nan=True)
    with pytest.raises(IndexError):
        totals[2].add(parts[0], np.r_[keys[0][1:], -1])
    merged = samebits.Accumulator.from_bytes((totals[0] + totals[1]).to_bytes())
    assert merged.to_bytes() == totals[2].to_bytes()
    assert merged.ddof == 1
    expected = oracle.scatter(np.concatenate(parts), np.concatenate(keys), 5, reduce, ddof=1, skip_nan=True)
    assert_same_bits(merged.result()[:5], expected)
    assert_same_bits(backend.get(totals[2].result())[:5], expected)

    layout = np.maximum(totals[0].layout(), totals[1].layout())
    totals[0].set_state(sum(backend.get(total.state(layout)) for total in totals[:2]), layout)
    assert totals[0].to_bytes() == merged.to_bytes()


def test_accumulators_of_different_ddof_do_not_merge():
    one, other = (samebits.Accumulator(1, dtype=float, reduce="var", ddof=ddof) for ddof in (0, 1))
    with pytest.raises(ValueError, match="ddof differ: 0 and 1"):
        one += other
    with pytest.raises(ValueError, match="ddof"):
        one.state(np.maximum(one.layout(), other.layout()))
    with pytest.raises(ValueError, match="ddof applies to var and std"):
        samebits.Accumulator(1, dtype=float, ddof=1)
