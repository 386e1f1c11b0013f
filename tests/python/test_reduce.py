import numpy as np
import oracle
import pytest
from generators import hard_values, randoms
from hypothesis import given
from hypothesis import strategies as st
from oracle import FLOATS, TYPES, assert_same_bits

import samebits

shapes = st.lists(st.integers(0, 6), max_size=3).map(tuple)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@given(random=randoms, shape=shapes, skip_nan=st.booleans(), whole=st.booleans())
def test_every_reduction_matches_the_oracle(backend, dtype, random, shape, skip_nan, whole):
    x = hard_values(random, dtype, shape)
    axes = tuple(a - x.ndim * random.integers(2) for a in range(x.ndim) if whole or random.integers(2))
    for name in "sum", "mean", "min", "max", "argmin", "argmax":
        function, axis = getattr(backend, name), None if whole else axes
        try:
            expected = oracle.reduce_axes(x, name, axes, skip_nan)
        except OverflowError:
            with pytest.raises(OverflowError):
                function(np.asarray(x), axis)
        else:
            assert_same_bits(function(np.asarray(x), axis, skip_nan=skip_nan), expected)


@pytest.mark.parametrize("out", FLOATS, ids=str)
@given(random=randoms, dtype=st.sampled_from(TYPES), name=st.sampled_from(["sum", "mean"]))
def test_dtype_sets_the_one_rounding(backend, out, random, dtype, name):
    x = hard_values(random, dtype, 50)
    assert_same_bits(getattr(backend, name)(x, dtype=out), oracle.reduce_axes(x, name, [0], dtype=out))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@given(random=randoms, length=st.integers(0, 300))
def test_add_sum_sums_the_rounded_pairs(backend, dtype, random, length):
    a, b = hard_values(random, dtype, length), hard_values(random, dtype, length)
    with np.errstate(all="ignore"):
        pairs = a + b
    target = backend.put(a)
    total = samebits.add_sum(target, backend.put(b), out=target)
    assert_same_bits(backend.get(total), oracle.reduce_axes(pairs, "sum", [0]))
    np.testing.assert_array_equal(backend.get(target).astype(float), pairs.astype(float))


def test_keepdims_leaves_a_one_for_each_reduced_axis(backend):
    x = np.arange(24).reshape(2, 3, 4)
    for axis in None, 1, (0, -1), ():
        assert_same_bits(backend.sum(x, axis, keepdims=True), x.sum(axis, keepdims=True))


def test_a_whole_numpy_array_gives_a_scalar():
    assert type(samebits.sum(np.ones(3, np.float32))) is np.float32
    assert type(samebits.argmax([1, 2])) is np.int64


@pytest.mark.parametrize("dtype", [np.float32, "float32", "f4", np.dtype("float32")])
def test_dtype_may_be_spelled_in_any_of_numpys_ways(dtype):
    assert_same_bits(samebits.sum([0.5, 1.0], dtype=dtype), np.float32(1.5))
