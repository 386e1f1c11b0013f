import bisect

import numpy as np
import oracle
import pytest
from generators import hard_values, randoms
from hypothesis import given
from hypothesis import strategies as st
from oracle import FLOATS, assert_same_bits

import samebits

DATA_TYPES = ["float16", "float32", "float64", "uint8", "int32", "int64"]
LIMIT_TYPES = [float, int, np.float32, np.float64]


def around(edges, dtype):
    """Every edge, with its neighbours in the data's type."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        at = edges.astype(dtype)
        return np.concatenate(
            [np.nextafter(at, dtype.type(-np.inf)), at, np.nextafter(at, dtype.type(np.inf))]
        )
    at = np.floor(edges).astype(np.int64)
    return np.concatenate([at - 1, at, at + 1]).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def by_edges(x, edges):
    """NumPy's binary search. Its guess for even bins can miss by two in float16, or for narrow limits."""
    return np.histogram(x.astype(np.result_type(x, edges)), edges)[0]


def assert_all_same_bits(actual, expected):
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        (assert_all_same_bits if isinstance(theirs, list) else assert_same_bits)(ours, theirs)


@pytest.mark.parametrize("limit_type", LIMIT_TYPES)
@pytest.mark.parametrize("dtype", DATA_TYPES)
@given(random=randoms, bins=st.sampled_from([1, 2, 7, 100, 1000]))
def test_even_bins_match_numpy_at_every_edge(backend, dtype, limit_type, random, bins):
    low = random.uniform(-100, 100)
    limits = limit_type(low), limit_type(low + 10 ** random.uniform(-2, 3))
    try:
        edges = np.histogram_bin_edges(np.zeros(0, dtype), bins, limits)
    except ValueError:
        edges = None
    # NumPy 2.0 returns edges that repeat, where later ones refuse.
    if edges is None or (edges[:-1] == edges[1:]).any():
        with pytest.raises(ValueError, match="use fewer bins"):
            backend.histogram(np.zeros(0, dtype), bins, limits)
        return
    x = around(edges, dtype)
    assert_all_same_bits(backend.histogram(x, bins, limits), (by_edges(x, edges), edges))
    if dtype != "float16" and limit_type is not np.float32:
        assert_all_same_bits(backend.histogram(x, bins, limits), np.histogram(x, bins, limits))


@pytest.mark.parametrize("dtype", DATA_TYPES)
@given(random=randoms, bins=st.sampled_from([1, 3, 10, 49]))
def test_the_automatic_range_matches_numpy_at_every_edge(backend, dtype, random, bins):
    ends = np.array([random.uniform(0, 10), random.uniform(100, 250)]).astype(dtype)
    x = around(np.histogram_bin_edges(ends, bins), dtype).clip(*ends)
    assert_all_same_bits(backend.histogram(x, bins), np.histogram(x, bins))
    assert_all_same_bits(backend.histogram(x, bins, density=True), np.histogram(x, bins, density=True))
    assert_all_same_bits(backend.histogramdd(x, bins), np.histogramdd(x, bins))


@pytest.mark.parametrize(
    "edges",
    [
        [0, 1, 4],
        [0.1, 0.1, 0.3, 7.0, 7.0],
        [-np.inf, 0.0, 50.0],
        np.arange(20),
        np.arange(0, 40, 2)[::2],
        np.linspace(0.1, 99.7, 58),
        np.geomspace(0.01, 200, 30, dtype=np.float32),
    ],
)
@pytest.mark.parametrize("dtype", DATA_TYPES)
def test_listed_edges_match_numpy_at_every_edge(backend, dtype, edges):
    x = around(np.array(edges).clip(-200), dtype)
    expected = np.histogram(x, edges)
    assert_all_same_bits(backend.histogram(x, np.array(edges)), expected)
    assert_all_same_bits(backend.get(samebits.histogram(backend.put(x), edges)), expected)


@pytest.mark.parametrize(
    ("x", "bins", "limits"),
    [
        (np.zeros(0), 3, None),
        (np.zeros(0, np.float32), 3, None),
        (np.full(3, 5, np.int8), 4, None),
        (np.full(3, 2.5, np.float32), 4, None),
        (np.array([-128, 127], np.int8), 5, None),
        (np.array([1.0, np.nan, np.inf, -np.inf]), 2, (0, 2)),
        (np.array([1.0, 1.4]), 2, (1, 1)),
        (np.arange(24.0).reshape(2, 3, 4), np.int32(5), None),
        (np.array([2**53, 2**53 + 1, 2**53 + 2]), [2**53, 2**53 + 1, 2**53 + 2], None),
        (np.array([0, 2**64 - 1], np.uint64), 3, None),
        (np.array([0, 5e-324, 1e-323, 2e-323]), [0, 1e-323, 2e-323], None),
    ],
)
def test_unusual_data_matches_numpy(backend, x, bins, limits):
    assert_all_same_bits(backend.histogram(x, bins, limits), np.histogram(x, bins, limits))


def test_bool_is_binned_as_uint8_and_bfloat16_as_float32(backend):
    for dtype, wider in (bool, np.uint8), (FLOATS[1], np.float32):
        x = np.array([0, 1, 0.3, 1, 0]).astype(dtype)
        assert_all_same_bits(backend.histogram(x, 1000), np.histogram(x.astype(wider), 1000))
        assert_all_same_bits(backend.histogram(x, 1000, (0, 1)), np.histogram(x.astype(wider), 1000, (0, 1)))


@pytest.mark.parametrize("estimator", ["auto", "fd", "sturges", "sqrt"])
def test_estimators_choose_numpys_bins(estimator):
    x = np.random.default_rng(0).standard_normal(500).astype(np.float32)
    assert_all_same_bits(samebits.histogram(x, estimator), np.histogram(x, estimator))


@given(random=randoms, dtype=st.sampled_from([*FLOATS, np.dtype(np.int8), np.dtype(np.uint16)]))
def test_weights_are_summed_exactly(backend, random, dtype):
    x, weights = random.integers(-1, 6, 80), hard_values(random, dtype, 80)
    for bins in 5, np.array([-0.5, 0.5, 1.5, 2.7, 3.5, 4.5]):
        sums, _ = backend.histogram(x, bins, (-0.5, 4.5), weights=weights)
        assert_same_bits(sums, oracle.scatter(weights, x, 5))
    sums, _ = backend.histogramdd(x, 5, [(-0.5, 4.5)], weights=weights)
    assert_same_bits(sums, oracle.scatter(weights, x, 5, dtype=np.float64))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("density", [False, True])
@pytest.mark.parametrize("limits", [None, [(0.1, 7.3), None, (2, 2)]])
@pytest.mark.parametrize("bins", [3, (7, 1, 4), (5, [0, 0.3, 4, 9], 2)])
def test_histogramdd_matches_numpy_at_every_edge(backend, dtype, density, limits, bins):
    random = np.random.default_rng(1)
    ends = np.array([[0.1] * 3, [9.7] * 3]).astype(dtype)
    edges = np.histogramdd(ends, bins, limits)[1]
    sample = np.stack([random.choice(around(along, dtype), 600) for along in edges], 1).clip(*ends)
    weights = random.integers(9, size=600).astype(float) if density else None
    expected = np.histogramdd(sample, bins, limits, density, weights)
    assert_all_same_bits(backend.histogramdd(sample, bins, limits, density, weights), expected)
    columns = [backend.put(column) for column in sample.T]
    assert_all_same_bits(backend.histogramdd(columns, bins, limits, density, weights), expected)


@pytest.mark.parametrize("bins", [4, (3, 5), [0, 1, 3, 9], np.array([0.0, 2, 9]), ([0, 4, 9], 3)])
@pytest.mark.parametrize("y_type", ["float32", "float64", "int16"])
def test_histogram2d_takes_bins_in_each_of_numpys_forms(backend, bins, y_type):
    x, y = np.random.default_rng(2).uniform(0, 9, (2, 300)).astype(np.float32)
    assert_all_same_bits(
        backend.histogram2d(x, y.astype(y_type), bins), np.histogram2d(x, y.astype(y_type), bins)
    )


UNEVEN_EDGES = {
    "geometric": np.geomspace(1e-30, 1e30, 300),
    "through zero": np.r_[-np.inf, np.sinh(np.linspace(-9, 20, 200)), np.inf],
    "crowded": np.r_[-1e9, 1 + 2.0**-50 * np.arange(40), [5] * 9, 1e300],
    "both zeros": np.array([-1, -5e-324, -0.0, 0.0, 5e-324, 1]),
    "infinite inside": np.array([-np.inf, -np.inf, 3, np.inf, np.inf]),
    "one bin": np.array([2, 7]),
    "nanoseconds": 1_700_000_000_000_000_000 + np.arange(100) ** 3,
    "all of int64": np.array([-(2**63), -(2**62) - 1, -1, 0, 9, 2**63 - 2, 2**63 - 1]),
    "all of uint64": np.uint64([1, 2**63 - 1, 2**63, 2**64 - 3, 2**64 - 2]),
}


# The CPU cuts the axis into more strips for more coordinates.
@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "int64", "uint64"])
@pytest.mark.parametrize("spacing", UNEVEN_EDGES)
def test_uneven_edges_of_any_spacing_compare_exactly(backend, spacing, dtype, copies):
    edges = UNEVEN_EDGES[spacing].tolist()
    if np.dtype(dtype).kind == "f":
        with np.errstate(over="ignore"):
            x = np.r_[around(np.array([*edges, 0.0, np.inf, -np.inf]), dtype), -0.0, np.nan, -np.nan].astype(
                dtype
            )
    else:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        near = [int(min(max(edge, least), most)) + step for edge in edges for step in (-1, 0, 1)]
        x = np.array([number for number in near if least <= number <= most], dtype)
    expected = [0] * (len(edges) - 1)
    for number in x.tolist():
        if edges[0] <= number <= edges[-1]:
            expected[min(bisect.bisect_right(edges, number), len(expected)) - 1] += copies
    assert backend.histogram(np.tile(x, copies), UNEVEN_EDGES[spacing])[0].tolist() == expected


# The CPU looks up a number that fills most of a batch only once. These lengths end within a batch.
@pytest.mark.parametrize("length", [63, 64, 1001, 5000])
@pytest.mark.parametrize("common", [0.0, -0.0, 2.0, -1e30, 9.97e36, np.inf, np.nan])
def test_uneven_bins_count_data_that_is_mostly_one_number(backend, common, length):
    random = np.random.default_rng(length)
    others = random.choice([-3.5, -1, -0.0, 0.0, 0.25, 2, 7, 8, np.nan], length)
    x = np.where(random.random(length) < 0.9, common, others)
    edges = np.array([-4, -1, 0, 0.5, 2, 7])
    assert backend.histogram(x, edges)[0].tolist() == np.histogram(x, edges)[0].tolist()
