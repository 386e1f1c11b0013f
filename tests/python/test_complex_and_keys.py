"""Complex values, group_by's kinds of key, and histograms of times."""

import datetime

import numpy as np
import oracle
import product_oracle
import pytest
from oracle import assert_same_bits

import samebits


def complex_numbers(dtype):
    rng = np.random.default_rng(1)
    return (
        (rng.normal(size=(6, 5)) + 1j * rng.normal(size=(6, 5))) * 10.0 ** rng.integers(-9, 9, (6, 5))
    ).astype(dtype)


def assert_parts(actual, x, reduce):
    assert actual.dtype == x.dtype
    assert_same_bits(actual.real, reduce(x.real))
    assert_same_bits(actual.imag, reduce(x.imag))


def test_complex_parts_are_reduced_apart(library):
    module, x = library.module, complex_numbers(np.complex64)

    def put(array):
        if library.name == "numpy":
            return array
        return module.from_numpy(array).to(library.device) if library.name == "torch" else library.put(array)

    def get(array):
        return array.cpu().numpy() if library.name == "torch" else library.get(array)

    index, each = np.array([2, 0, 2, 2, 1, 0]), np.arange(30).reshape(6, 5) % 3
    weights = np.linspace(1, 2, 30, dtype=np.float32).reshape(6, 5)
    assert_parts(get(samebits.sum(put(x))), x, lambda part: oracle.reduce_axes(part, "sum", [0, 1]))
    assert_parts(get(samebits.mean(put(x).T, 0)), x, lambda part: oracle.reduce_axes(part, "mean", [1]))
    assert_parts(
        get(samebits.mean(put(x), -1, weights=put(weights))),
        x,
        lambda part: product_oracle.reduce_axes(part, "mean", [1], weights),
    )
    assert_parts(get(samebits.scatter(put(x), put(index))), x, lambda part: oracle.scatter(part, index, 3))
    assert_parts(
        get(samebits.scatter(put(x), put(each), axis=-1, weights=put(weights))),
        x,
        lambda part: product_oracle.scatter(part, each, 3, "sum", weights, axis=1),
    )
    grouped = samebits.group_by(put(index), put(x), reduce="mean")[1]
    assert_parts(get(grouped), x, lambda part: oracle.scatter(part, index, 3, "mean"))


def test_complex_options():
    assert samebits.sum([1e100 + 1j, 3, -1e100]) == 3 + 1j
    assert samebits.sum(np.complex64([2**24, 1 + 1j]), dtype=np.complex128) == 2**24 + 1 + 1j
    assert samebits.sum(np.ones((2, 3), complex), 1, keepdims=True).shape == (2, 1)
    out = np.full(2, 1j)
    assert samebits.scatter([1 + 1j, 2], [1, 1], out=out, accumulate=True) is out
    assert out.tolist() == [1j, 3 + 2j]
    with pytest.raises(TypeError, match="need complex64 or complex128"):
        samebits.sum([1j], dtype=float)
    with pytest.raises(TypeError, match="out must be"):
        samebits.scatter([1j], [0], out=np.zeros((1, 2)))
    with pytest.raises(TypeError, match="complex128"):
        samebits.scatter([1j], [0], reduce="max")
    with pytest.raises(ValueError, match="axis 1 is outside"):
        samebits.sum([1j], 1)


@pytest.mark.parametrize("dtype", oracle.FLOATS)
def test_float_keys_compare_by_value(backend, dtype):
    keys = np.array([np.nan, -0.0, 2.5, -np.nan, 0.0, -np.inf, np.inf, 2.5]).astype(dtype)
    distinct, counts = backend.group_by(keys)
    assert_same_bits(distinct, np.array([-np.inf, 0.0, 2.5, np.inf, np.nan]).astype(dtype))
    assert counts.tolist() == [1, 2, 2, 1, 2]


def test_compound_keys_and_several_reductions(backend):
    rng = np.random.default_rng(2)
    columns = rng.integers(-2, 2, 200) * 10**15, rng.integers(0, 3, 200) / 2, rng.random(200) < 0.5
    x = np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200))
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    distinct = sorted(set(rows))
    index = np.array([distinct.index(row) for row in rows])
    keys, (counts, stds, highest) = backend.group_by(
        tuple(map(backend.put, columns)),
        x,
        reduce=["count", "std", "max"],
        ddof=1,
        dtype=np.float32,
        skip_nan=True,
    )
    assert [key.dtype for key in keys] == [column.dtype for column in columns]
    assert list(zip(*(key.tolist() for key in keys), strict=True)) == distinct
    size, options = len(distinct), {"skip_nan": True, "dtype": np.float32}
    assert_same_bits(counts, oracle.scatter(x, index, size, "count", skip_nan=True))
    assert_same_bits(stds, product_oracle.scatter(x, index, size, "std", ddof=1, **options))
    assert_same_bits(highest, oracle.scatter(x, index, size, "max", **options))


def test_group_by_weights(backend):
    keys, x, weights = np.array([7, -1, 7]), np.array([1.0, 5.0, 2.0]), np.array([3, 2, 1])
    results = backend.group_by(keys, x, reduce=("sum", "mean", "count"), weights=weights)[1]
    assert [result.tolist() for result in results] == [[10, 5], [5, 1.25], [1, 2]]
    with pytest.raises(ValueError, match="ddof applies to var and std"):
        backend.group_by(keys, x, reduce=["sum"], ddof=1)
    with pytest.raises(ValueError, match="an array of keys has shape"):
        samebits.group_by(([1, 2], [1]))


def test_dates_and_durations_as_keys():
    days = np.array(["2024-03-01", "NaT", "1969-12-31", "2024-03-01"], "M8[D]")
    keys, counts = samebits.group_by(days)
    assert (keys.dtype, keys.astype(str).tolist()) == (days.dtype, ["1969-12-31", "2024-03-01", "NaT"])
    assert counts.tolist() == [1, 2, 1]
    assert samebits.group_by(np.array([5, -5, 5], "m8[s]"))[0].tolist() == [
        datetime.timedelta(seconds=seconds) for seconds in (-5, 5)
    ]


def test_zoned_dates_are_instants():
    pandas = pytest.importorskip("pandas")
    times = pandas.Series(pandas.to_datetime(["2024-01-01 12:00+02:00"] * 2))
    assert samebits.group_by(times)[0] == np.datetime64("2024-01-01T10:00")


def test_histograms_of_times():
    hours = np.datetime64("2024-01-30T00") + np.arange(0, 200, 7)
    months = np.array(["2024-01", "2024-02", "2024-03"], "M8[M]")
    counts, edges = samebits.histogram(np.r_[hours, np.datetime64("NaT")], months)
    assert_same_bits(counts, np.histogram(hours, months)[0])
    assert_same_bits(edges, months)
    counts, edges = samebits.histogram(np.array([0, 3, 4, 10], "m8[s]"), 3, weights=[1.0, 2, 4, 8])
    assert (counts.tolist(), edges.view(np.int64).tolist()) == ([3, 4, 8], [0, 4, 7, 10])
    assert samebits.histogram(hours, 2, ("2024-01-30", "2024-02-01"))[0].tolist() == [4, 3]
    with pytest.raises(TypeError, match="holds dates, so bins must too"):
        samebits.histogram(hours, [0, 1])
