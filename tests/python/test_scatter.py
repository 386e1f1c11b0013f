import numpy as np
import oracle
import pytest
from generators import hard_values, randoms
from hypothesis import given
from hypothesis import strategies as st
from oracle import BITWISE, FLOATS, INTEGERS, REDUCTIONS, TYPES, assert_same_bits

import samebits
from samebits import _core


def reductions_for(dtype):
    return [name for name in REDUCTIONS if dtype not in FLOATS or name not in BITWISE]


def check_scatter(backend, values, index, size, **options):
    try:
        expected = oracle.scatter(values, index, size, **options)
    except OverflowError:
        with pytest.raises(OverflowError):
            backend.scatter(values, index, size, on_bad_index="drop", **options)
    else:
        assert_same_bits(backend.scatter(values, index, size, on_bad_index="drop", **options), expected)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@given(
    random=randoms,
    shape=st.sampled_from([(0,), (1,), (70,), (9, 3), (2, 5, 3), (4, 0)]),
    size=st.integers(0, 6),
    index_type=st.sampled_from(INTEGERS),
    each_element=st.booleans(),
    skip_nan=st.booleans(),
)
def test_every_reduction_matches_the_oracle(
    backend, dtype, random, shape, size, index_type, each_element, skip_nan
):
    values, axis = hard_values(random, dtype, shape), int(random.integers(-len(shape), len(shape)))
    index = random.integers(-1, size + 1, shape if each_element else shape[axis]).astype(index_type)
    for reduce in reductions_for(dtype):
        check_scatter(backend, values, index, size, reduce=reduce, axis=axis, skip_nan=skip_nan)


@pytest.mark.parametrize("dtype", [np.dtype(np.int64), *FLOATS[1:]], ids=str)
def test_a_few_values_in_many_bins_match_the_oracle(backend, dtype):
    random = np.random.default_rng(0)
    values, index = hard_values(random, dtype, (12,)), random.choice([1, 77, 998], 12)
    for reduce in reductions_for(dtype):
        check_scatter(backend, values, index, 1000, reduce=reduce)


@pytest.mark.parametrize("dtype", [np.dtype(np.int32), *FLOATS[1:]], ids=str)
@pytest.mark.parametrize(("size", "width"), [(1, ()), (200, ()), (70_000, ()), (50, (8,))])
def test_order_threads_and_strategy_change_no_bit(backend, dtype, size, width):
    random = np.random.default_rng(size)
    length = 10_000 if width else 150_000
    values = hard_values(random, dtype, (length, *width))
    index = (size ** random.random(length)).astype(np.int64) - 1
    for reduce in "sum", "max":
        _core.force_strategy("automatic")
        expected = samebits.scatter(values, index, size, reduce=reduce)
        # The oracle is too slow for every bin, so it checks one.
        one_bin = values[index == index[0]][:, 0] if width else values[index == index[0]]
        if len(one_bin) < 20_000:
            assert_same_bits(expected[index[0]].flat[0], oracle.reduce_axes(one_bin, reduce, [0]))
        for threads, strategy in enumerate(_core.strategy_names(), 1):
            samebits.set_num_threads(threads)
            _core.force_strategy(strategy)
            order = random.permutation(length)
            assert_same_bits(backend.scatter(values[order], index[order], size, reduce=reduce), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize("hot_share", [0, 0.95])
def test_wide_rows_agree_with_their_elements(backend, dtype, threads, hot_share):
    """With a gather that is dropped in places, and an index for each element as the reference."""
    samebits.set_num_threads(threads)
    random = np.random.default_rng(threads)
    values, gather = hard_values(random, np.dtype(dtype), (2, 300, 150)), random.integers(-5, 300, size=2000)
    index = np.where(random.random(2000) < hot_share, 3, random.integers(500, size=2000))
    rows = values[:, gather[gather >= 0]]
    each = np.broadcast_to(index[gather >= 0, None], rows.shape).copy()
    for reduce in "sum", "mean":
        options = {"reduce": reduce, "axis": 1, "on_bad_index": "drop"}
        expected = samebits.scatter(rows, each, 500, **options)
        assert_same_bits(backend.scatter(values, index, 500, gather=gather, **options), expected)
        assert_same_bits(
            samebits.scatter(values, samebits.Groups(index, 500), gather=gather, **options), expected
        )


@given(random=randoms, dtype=st.sampled_from(FLOATS), axis=st.integers(0, 1), length=st.integers(0, 30))
def test_gather_picks_the_slices(backend, random, dtype, axis, length):
    values = hard_values(random, dtype, (5, 5))
    gather, index = random.integers(5, size=length), random.integers(3, size=length)
    for reduce in reductions_for(dtype):
        expected = oracle.scatter(values.take(gather, axis), index, 3, reduce, axis)
        assert_same_bits(backend.scatter(values, index, 3, reduce=reduce, axis=axis, gather=gather), expected)


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
@given(random=randoms, dtype=st.sampled_from(FLOATS))
def test_accumulate_takes_the_old_value_as_one_more_element(backend, reduce, random, dtype):
    old, values = hard_values(random, dtype, 6), hard_values(random, dtype, 8)
    index = random.integers(6, size=8)
    expected = oracle.scatter(np.concatenate([old, values]), np.concatenate([np.arange(6), index]), 6, reduce)
    expected = np.where(np.isin(np.arange(6), index), expected, old)
    assert_same_bits(backend.scatter(values, index, reduce=reduce, out=old, accumulate=True), expected)


def test_out_is_overwritten_and_returned(backend):
    out = backend.put(np.full(3, 7.0))
    assert samebits.scatter(backend.put(np.float32([1, 2])), backend.put([1, 1]), out=out) is out
    assert backend.get(out).tolist() == [0, 3, 0]


def test_size_defaults_to_the_largest_index_plus_one(backend):
    assert backend.scatter(np.ones(3), np.array([4, -1, 0]), on_bad_index="drop").tolist() == [1, 0, 0, 0, 1]
    assert samebits.scatter([], []).shape == (0,)


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("f4", -1.5), ("f8", np.float32(2)), ("i8", 2**63 - 1), ("u8", 2**64 - 1), ("?", True)],
)
def test_fill_goes_to_empty_bins_only(backend, dtype, fill):
    result = backend.scatter(np.zeros(1, dtype), np.array([1]), 2, reduce="max", fill=fill)
    assert_same_bits(result, np.array([fill, 0], dtype))


@pytest.mark.parametrize("key_type", [np.dtype(bool), *INTEGERS], ids=str)
@given(
    random=randoms, length=st.sampled_from([0, 1, 40, 20_000]), minlength=st.sampled_from([0, 3, 100, 300])
)
def test_bincount_counts_as_numpy_does(backend, key_type, random, length, minlength):
    keys = random.integers(random.integers(1, 128), size=length).astype(key_type)
    expected = np.bincount(keys.astype(np.int64), minlength=minlength)
    assert_same_bits(backend.bincount(keys, minlength=minlength), expected)


@given(random=randoms, dtype=st.sampled_from([*FLOATS, np.dtype(np.int8), np.dtype(np.uint32)]))
def test_bincount_sums_weights_exactly(backend, random, dtype):
    keys, weights = random.integers(5, size=60), hard_values(random, dtype, 60)
    expected = oracle.scatter(weights, keys, 5, dtype=np.float64 if dtype in FLOATS else None)
    assert_same_bits(backend.bincount(keys, weights, 5), expected)
    assert_same_bits(
        backend.bincount(keys, weights, 5, dtype="f4"), oracle.scatter(weights, keys, 5, dtype="f4")
    )


@pytest.mark.parametrize("key_type", INTEGERS, ids=str)
@given(random=randoms, length=st.integers(0, 40), width=st.sampled_from([(), (2,)]))
def test_group_by_sorts_sparse_keys(backend, key_type, random, length, width):
    limits = np.iinfo(key_type)
    pool = np.array(
        [limits.min, limits.max, 0, *random.integers(limits.max, size=4, dtype=key_type)], key_type
    )
    keys, values = random.choice(pool, length), hard_values(random, np.dtype("f4"), (length, *width))
    distinct, ranks, counts = np.unique(keys, return_inverse=True, return_counts=True)
    assert_same_bits(backend.group_by(keys)[1], counts)
    for reduce in "sum", "mean", "argmin":
        found, results = backend.group_by(keys, values, reduce=reduce)
        assert_same_bits(found, distinct)
        assert_same_bits(results, oracle.scatter(values, ranks, len(distinct), reduce))
