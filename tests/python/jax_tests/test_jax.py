"""samebits.jax gives the oracle's bits, under JAX's signatures and its rules for indices."""

import inspect

import numpy as np
import oracle
import pytest
from generators import hard_values
from oracle import assert_same_bits

import samebits

jax = pytest.importorskip("jax")
jnp, exact = jax.numpy, samebits.jax

IDS = np.int32([2, -1, 0, 5, 2, -7, 4, 2, 99])
# Small whole numbers, which JAX's own functions also add exactly.
ROWS = np.arange(18, dtype="f4").reshape(9, 2) % 7 - 3


def namesake(name):
    return getattr(jax.ops if name.startswith("segment") else jnp, name)


@pytest.mark.parametrize("name", exact.__all__)
def test_the_signature_begins_with_jaxs(name):
    ours, theirs = (
        [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]
        for function in (getattr(exact, name), namesake(name))
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize("dtype", [*oracle.FLOATS, np.dtype("i1"), np.dtype("u8")], ids=str)
def test_segments_and_axes_have_the_oracles_bits(jax_device, dtype):
    random, is_float = np.random.default_rng(1), dtype in oracle.FLOATS
    by_key = ["sum", "min", "max"] if is_float else ["min", "max"]

    @jax.jit
    def results(values, ids):
        segments = [getattr(exact, f"segment_{reduce}")(values, ids, 11) for reduce in by_key]
        return *segments, exact.mean(values, (0, 2)), exact.sum(values, 0, "float64")

    for _ in range(8):
        values, ids = hard_values(random, dtype, (60, 3, 2)), random.integers(-2, 13, 60)
        expected = [oracle.scatter(values, ids, 11, reduce) for reduce in by_key]
        mean_type = "f4" if dtype == "i1" else None
        expected.append(oracle.reduce_axes(values, "mean", (0, 2), dtype=mean_type))
        expected.append(oracle.reduce_axes(values, "sum", (0,), dtype="f8"))
        with jax.enable_x64(True):
            for actual, wanted in zip(results(values, ids), expected, strict=True):
                assert actual.devices() == {jax_device}
                assert_same_bits(actual, wanted)


@pytest.mark.parametrize(("rows", "width", "bins"), [(300_000, 1, 20_000), (40_000, 3, 9), (5000, 96, 700)])
def test_calls_that_need_scratch_agree_with_the_plain_function(jax_device, rows, width, bins):
    random = np.random.default_rng(2)
    values = np.ldexp(random.standard_normal((rows, width), "f4"), random.integers(-20, 20, (rows, width)))
    ids = random.integers(-1, bins + 1, rows, "i4")

    # XLA's own kernels write the inputs and read the results, in memory that the scratch also uses.
    def step(sign, _):
        return -sign, sign * exact.segment_sum(sign * values_on_device, jnp.asarray(ids), bins) + 0.0

    values_on_device = jnp.asarray(values)
    expected = samebits.scatter(values, ids, bins, on_bad_index="drop")
    for totals in np.asarray(jax.lax.scan(step, jnp.float32(1), length=6)[1]):
        np.testing.assert_array_equal(totals, expected)


AS_JAX_DOES = [
    ("segment_sum", (ROWS, IDS, 5), {}),
    ("segment_sum", (ROWS, IDS), {}),
    ("segment_sum", (ROWS, IDS, 5), {"mode": "clip"}),
    ("segment_sum", (ROWS.astype("i2"), IDS.astype("i1"), 300), {"indices_are_sorted": False}),
    ("segment_sum", (ROWS, IDS.astype("u1"), 5), {"mode": jax.lax.GatherScatterMode.CLIP}),
    ("segment_sum", (np.float32(2), IDS, 5), {}),
    ("segment_sum", (ROWS, np.stack([IDS, IDS[::-1]]), 5), {}),
    ("segment_sum", (ROWS[:0], IDS[:0], 3), {}),
    ("segment_sum", (ROWS, IDS, 0), {}),
    ("segment_min", (ROWS.astype("i4"), IDS, 5), {}),
    ("segment_max", (ROWS, IDS, 5), {"mode": "drop"}),
    ("segment_max", (ROWS > 0, IDS, 5), {}),
    ("bincount", (IDS,), {}),
    ("bincount", (IDS[IDS < 0],), {}),
    ("bincount", (IDS > 0, None, 4), {}),
    ("bincount", (IDS, ROWS[:, 0].astype("f2"), 9), {"length": 5}),
    ("take", (ROWS, IDS), {}),
    ("take", (ROWS.astype("i4"), IDS.reshape(3, 3), -1), {"fill_value": 8}),
    ("sum", (ROWS > 0,), {}),
    ("sum", (ROWS.astype("u1"), [0]), {"keepdims": True}),
    ("sum", (ROWS.astype("i1"), 1), {"promote_integers": False}),
    ("sum", (ROWS.astype("i1"), 0), {"initial": 1000, "where": ROWS > 0}),
    ("sum", (ROWS, ()), {}),
    ("sum", (ROWS[:0], 0), {"initial": 2.5}),
    ("sum", (3.0,), {}),
    ("mean", (ROWS[:8].astype("i4"), 0), {"keepdims": True}),
    ("mean", (ROWS, 1), {"where": np.array([True, False])}),
]


@pytest.mark.parametrize(("name", "arguments", "options"), AS_JAX_DOES)
def test_results_that_need_no_rounding_are_jaxs(jax_device, name, arguments, options):
    assert_same_bits(getattr(exact, name)(*arguments, **options), namesake(name)(*arguments, **options))


def test_initial_and_where_join_the_one_rounding(jax_device):
    x, chosen = np.float32([1e8, 3, np.nan, -1e8]), np.array([True, True, False, True])
    assert exact.sum(x[:2], initial=-1e8) == 3
    assert exact.sum(x, where=chosen) == 3
    assert exact.mean(x, where=chosen) == 1
    assert np.isnan(exact.mean(x, where=~chosen)) and np.isnan(exact.mean(x, where=False))


def test_the_size_may_come_from_constant_ids_under_jit(jax_device):
    assert jax.jit(lambda rows: exact.segment_sum(rows, IDS))(ROWS).shape == (100, 2)


def test_an_integer_total_that_does_not_fit_is_an_error(jax_device):
    large, ids = np.int32([2**30, 2**30, -5]), np.zeros(3, "i4")
    assert exact.segment_sum(large, ids, 1).tolist() == [2**31 - 5]
    for call in lambda x: exact.segment_sum(x, ids, 1), exact.sum:
        with pytest.raises(Exception, match="bin 0 does not fit int32"):
            jax.jit(call)(abs(large)).block_until_ready()
    assert exact.sum(large) == 2**31 - 5


def test_the_scratch_limit_holds_in_compiled_code(jax_device):
    samebits.set_scratch_limit(0)
    with pytest.raises(Exception, match=r"samebits: .*scratch"):
        exact.segment_sum(jnp.ones(200_000), jnp.arange(200_000), 200_000).block_until_ready()


def test_compiled_code_makes_no_call_to_python(jax_device):
    text = jax.jit(lambda rows: exact.segment_sum(rows, IDS, 5)).lower(ROWS).compile().as_text()
    assert "samebits_scatter" in text and "callback" not in text.split("ENTRY")[1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: exact.segment_sum(ROWS, IDS[:4], 5), ValueError, r"segment_ids has shape \(4,\).*\(9,\)"),
        (lambda: exact.segment_sum(ROWS, ROWS[:, 0], 5), TypeError, "segment_ids has type float32"),
        (lambda: exact.segment_sum(ROWS * 1j, IDS, 5), TypeError, "data has type complex64"),
        (lambda: exact.segment_sum(ROWS > 0, IDS, 5), TypeError, "data has type bool"),
        (lambda: exact.segment_sum([1.0], IDS, 5), TypeError, "data is a list"),
        (lambda: exact.segment_sum(ROWS, IDS, -1), ValueError, "num_segments is -1"),
        (lambda: exact.segment_sum(ROWS, IDS, 2.5), TypeError, "num_segments is 2.5"),
        (lambda: exact.segment_sum(ROWS, IDS, 5, mode="wrap"), ValueError, "mode is 'wrap'"),
        (lambda: jax.jit(exact.segment_max)(ROWS, IDS), TypeError, "give a static num_segments"),
        (lambda: jax.jit(exact.segment_max)(ROWS, IDS, 5), TypeError, "make it a static argument"),
        (lambda: jax.jit(exact.bincount)(IDS), TypeError, "give a static length"),
        (lambda: exact.bincount(IDS[None]), ValueError, "must be 1-D"),
        (lambda: exact.bincount(IDS, ROWS), ValueError, r"weights has shape \(9, 2\)"),
        (lambda: exact.take(ROWS, IDS, mode="raise"), ValueError, "mode is 'raise'"),
        (lambda: exact.take(ROWS, IDS, 2), ValueError, "axis 2 is out of bounds"),
        (lambda: exact.sum(ROWS, dtype="int32"), TypeError, "cannot be stored as int32"),
        (lambda: exact.sum(ROWS, "devices"), TypeError, "all_gather"),
        (lambda: exact.sum(ROWS, initial=ROWS), ValueError, "must be a scalar"),
        (lambda: exact.sum(np.ma.masked_less(ROWS, 0)), ValueError, "masked"),
        (lambda: exact.mean(ROWS, where=ROWS), TypeError, "where has type float32"),
        (lambda: exact.mean(ROWS, out=ROWS), NotImplementedError, "out is not supported"),
    ],
)
def test_a_bad_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
