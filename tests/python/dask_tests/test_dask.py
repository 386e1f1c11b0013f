"""samebits.dask gives the bits of one call, for any chunking."""

import numpy as np
import oracle
import pytest
from generators import hard_values
from oracle import assert_same_bits

import samebits

da = pytest.importorskip("dask.array")
dask, lazy = pytest.importorskip("dask"), samebits.dask

TYPES = [np.dtype(name) for name in ("bfloat16", "f8", "i2")]
X = np.arange(24.0).reshape(6, 4)
KEYS = np.array([2, 0, 5, 2, 2, 1])


@pytest.fixture
def random():
    return np.random.default_rng(5)


def cut(random, x):
    """In chunks of any length, zero included."""
    ends = [[0, *np.sort(random.integers(0, length + 1, random.integers(3))), length] for length in x.shape]
    return da.from_array(x, chunks=tuple(tuple(np.diff(along).tolist()) for along in ends))


def check(result, expected):
    expected = np.asarray(expected)
    assert result.dtype == expected.dtype
    assert all(np.isnan(a) or a == b for a, b in zip(result.shape, expected.shape, strict=True))
    assert_same_bits(result.compute(scheduler="synchronous"), expected)


def never_computed(x):
    def fail(chunk):
        raise AssertionError("a chunk was computed")

    return da.from_array(x, chunks=2).map_blocks(fail, meta=x)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_reductions_have_the_oracles_bits(random, reduce, dtype):
    for axes in (0, 1, 2), (0,), (2,), (0, 2), ():
        x, skip_nan = hard_values(random, dtype, (7, 3, 5)), bool(random.integers(2))
        expected = oracle.reduce_axes(x, reduce, axes, skip_nan)
        check(getattr(lazy, reduce)(cut(random, x), axes, skip_nan=skip_nan), expected)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "min", "max"])
def test_options_are_the_plain_functions(random, name):
    spread = np.ldexp(random.standard_normal((9, 4)), random.integers(-30, 30, (9, 4))) + 1e6
    cases = [
        (spread, {}),
        (spread, {"axis": -2, "dtype": "f4", "keepdims": True}),
        (spread, {"axis": 1, "keepdims": True}),
        (np.where(spread > 1e6, np.nan, spread), {"axis": 1, "skip_nan": True, "dtype": "f4"}),
        (np.zeros((0, 3), "i8"), {"axis": 0, "dtype": "f2"}),
        (np.zeros((4, 0)), {"axis": 0}),
        (np.array(2.5), {}),
    ]
    extra = {"ddof": 1} if name in ("var", "std") else {}
    for x, options in cases:
        expected = getattr(samebits, name)(x, **options, **extra)
        for chunks in 2, -1, tuple((0, length) for length in x.shape):
            check(getattr(lazy, name)(da.from_array(x, chunks=chunks), **options, **extra), expected)


def test_a_deep_tree_rounds_once_and_only_the_last_total_must_fit():
    assert lazy.sum(da.from_array(np.repeat([1e100, 1, -1e100], 70), chunks=1)).compute() == 70
    large = da.from_array(np.repeat([2**62, -(2**62)], 9), chunks=3)
    assert lazy.sum(large).compute() == 0
    with pytest.raises(OverflowError, match="does not fit int64"):
        lazy.sum(abs(large)).compute()
    assert lazy.histogram(large * 0, 1, weights=large)[0].compute() == 0
    with pytest.raises(OverflowError, match="does not fit int64"):
        lazy.histogram(large * 0, 1, weights=abs(large))[0].compute()


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("reduce", ["sum", "mean", "count", "min", "max"])
def test_scatters_have_the_oracles_bits(random, reduce, dtype):
    for axis, index_shape in (0, 12), (1, 3), (1, (12, 3)):
        values, index = hard_values(random, dtype, (12, 3)), random.integers(-1, 6, index_shape)
        result = lazy.scatter(
            cut(random, values), cut(random, index), 5, reduce=reduce, axis=axis, on_bad_index="drop"
        )
        check(result, oracle.scatter(values, index, 5, reduce, axis))


@pytest.mark.parametrize("reduce", ["sum", "mean", "count", "min", "max", "var", "std"])
def test_empty_bins_and_a_size_from_the_index_are_the_plain_functions(random, reduce):
    with_nan = np.where(X % 5 == 0, np.nan, X)
    for values, options in [
        (X, {}),
        (with_nan, {"fill": -7, "skip_nan": True, "size": 8}),
        (X.astype("i8"), {"dtype": "f2", "size": 7}),
    ]:
        expected = samebits.scatter(values, KEYS, reduce=reduce, **options)
        check(lazy.scatter(da.from_array(values, chunks=(2, 3)), KEYS, reduce=reduce, **options), expected)


def test_bincount_reaches_the_largest_key(random):
    keys, weights = random.integers(0, 40, 60, "u1"), hard_values(random, np.dtype("f4"), (60,))
    for minlength in 0, 10, 50:
        check(lazy.bincount(cut(random, keys), minlength=minlength), np.bincount(keys, minlength=minlength))
    expected = oracle.scatter(weights, keys, int(keys.max()) + 1, dtype="f8")
    check(lazy.bincount(cut(random, keys), cut(random, weights)), expected)
    check(lazy.bincount(cut(random, keys[:0])), np.zeros(0, "i8"))
    check(lazy.bincount(cut(random, keys > 9), dtype="f4"), np.bincount(keys > 9).astype("f4"))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize("density", [False, True])
def test_histograms_are_the_plain_functions(random, dtype, density):
    a = (9 * random.standard_normal((20, 3))).astype(dtype)
    spread = np.ldexp(random.standard_normal(a.shape, "f4"), random.integers(-20, 20, a.shape))
    for bins, limits, weights in [
        (7, None, None),
        (7, None, spread),
        (5, (-3.3, 8), random.integers(-(2**56), 2**56, a.shape)),
        ([-np.inf, -2, 0, 0, 1, 1], None, spread),
        (np.int64([-4, 1, 2**60 + 1]), None, None),
    ]:
        chunked_weights = None if weights is None else cut(random, weights)
        results = lazy.histogram(cut(random, a), bins, limits, density, chunked_weights)
        for result, expected in zip(
            results, samebits.histogram(a, bins, limits, density, weights), strict=True
        ):
            check(result, expected)


def test_a_range_comes_from_no_data_or_one_value_but_not_from_nan():
    for a in np.zeros(0), np.array(3.0):
        for result, expected in zip(lazy.histogram(da.from_array(a), 2), np.histogram(a, 2), strict=True):
            check(result, expected)
    with pytest.raises(ValueError, match="not finite"):
        lazy.histogram(da.from_array([1, 2, np.nan], chunks=2))[0].compute()


def test_chunks_of_unknown_length_work():
    x = da.arange(20, chunks=6)
    odd, expected = x[x % 2 == 1], np.arange(1, 20, 2)
    check(lazy.mean(odd), 10.0)
    check(lazy.bincount(odd % 3, odd), np.bincount(expected % 3, expected).astype("i8"))
    check(lazy.histogram(odd, 3, weights=odd)[0], np.histogram(expected, 3, weights=expected)[0])
    with pytest.raises(IndexError, match=r"an element of index is \d+, outside 0\.\.17"):
        lazy.scatter(odd, odd, 18).compute()


def test_results_that_differ_only_in_an_option_do_not_share_tasks():
    x = da.from_array(X, chunks=2)
    calls = [
        lambda module, x: module.sum(x, 0),
        lambda module, x: module.sum(x, 0, dtype="f2", keepdims=True),
        lambda module, x: module.max(x, 0),
        lambda module, x: module.scatter(x, KEYS, 6),
        lambda module, x: module.scatter(x, KEYS[::-1], 6, fill=1),
        lambda module, x: module.histogram(x, 3)[0],
        lambda module, x: module.histogram(x, 3, (0, 9))[0],
        lambda module, x: module.histogram(x, 3, (0, 9), True)[0],
    ]
    for result, call in zip(dask.compute(*(call(lazy, x) for call in calls)), calls, strict=True):
        assert_same_bits(result, call(samebits, X))


def test_building_a_result_computes_nothing():
    x, keys = never_computed(X), never_computed(KEYS)
    results = [lazy.var(x, 0), lazy.scatter(x, keys), lazy.bincount(keys), *lazy.histogram(x, weights=x)]
    assert all(isinstance(result, da.Array) for result in results)


def test_a_bad_key_is_placed_in_the_whole_index():
    values, keys = da.from_array(X, chunks=2), np.array([0, 0, 0, 0, 0, 9])
    with pytest.raises(IndexError, match=r"index\[5\] is 9, outside 0\.\.2; raise size"):
        lazy.scatter(values, keys, 3).compute()
    with pytest.raises(IndexError, match=r"index\[5, 3\] is -1, which is negative"):
        lazy.scatter(values, -(X == 23).astype("i4"), 3, axis=1).compute()
    with pytest.raises(ValueError, match=r"x\[5\] is -9, but bincount"):
        lazy.bincount(da.from_array(-keys, chunks=2)).compute()


def test_masked_entries_are_refused():
    masked = da.ma.masked_greater(da.from_array(X, chunks=2), 20)
    for result in (
        lazy.sum(masked),
        lazy.sum(masked, 0),
        lazy.scatter(masked, KEYS),
        lazy.histogram(masked)[0],
    ):
        with pytest.raises(ValueError, match="masked"):
            result.compute()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, keys: lazy.sum(x, 2), ValueError, "axis"),
        (lambda x, keys: lazy.sum(x, dtype="i4"), TypeError, "cannot be stored as int32"),
        (lambda x, keys: lazy.sum(x.astype("M8[s]")), TypeError, "x has type datetime64"),
        (lambda x, keys: lazy.scatter(x, keys[1:]), ValueError, r"index has shape \(5,\).*\(6,\)"),
        (lambda x, keys: lazy.scatter(x, x[:, 0]), TypeError, "index .*float64"),
        (lambda x, keys: lazy.scatter(x, keys, -1), ValueError, "size is -1"),
        (lambda x, keys: lazy.scatter(x, keys, keys.max()), TypeError, "size .*must be an integer"),
        (lambda x, keys: lazy.scatter(x, keys, reduce="argmax"), ValueError, "argmax"),
        (lambda x, keys: lazy.scatter(x, x.astype(int)), ValueError, "size is needed"),
        (lambda x, keys: lazy.bincount(keys[None]), ValueError, "must be 1-D"),
        (lambda x, keys: lazy.bincount(keys, x), ValueError, r"weights has shape \(6, 4\)"),
        (lambda x, keys: lazy.histogram(x, "auto"), TypeError, "needs all the data in memory"),
        (lambda x, keys: lazy.histogram(x, 3, (x.min(), x.max())), TypeError, "range is lazy"),
        (lambda x, keys: lazy.histogram(x, [2, 1]), ValueError, "must increase"),
        (lambda x, keys: lazy.histogram(x, weights=keys), ValueError, r"weights has shape \(6,\)"),
    ],
)
def test_a_bad_argument_is_named_before_anything_is_computed(call, error, message):
    with pytest.raises(error, match=message):
        call(never_computed(X), never_computed(KEYS))


def test_chunks_that_are_not_numpys_are_refused():
    sparse = pytest.importorskip("scipy.sparse")
    with pytest.raises(TypeError, match="csr_array, but they must be NumPy arrays"):
        lazy.sum(da.from_array(X).map_blocks(sparse.csr_array))
