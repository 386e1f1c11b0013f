"""Accumulators that multiply, for weights or a variance, and the exact totals of every kind."""

import math
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import product_oracle
import pytest
from backends import all_reduced, host
from generators import numbers, pick, random_types
from oracle import assert_same_bits, round_once
from product_oracle import check

import samebits
from samebits import Accumulator, ExactArray, ExactTotals, Histogram, _core


@pytest.mark.parametrize("seed", range(60))
def test_weighted_batches_give_the_oracles_bits_and_the_same_bytes(backend, seed):
    rng = np.random.default_rng(seed)
    (value_type, weight_type), reduce = random_types(rng), pick(rng, ["sum", "mean"])
    # Tables of many bins keep only the limbs that the data uses.
    row, bins, skip_nan = pick(rng, [(), (), (3,)]), pick(rng, [5, 30_000]), rng.random() < 0.3
    values, index = numbers(rng, value_type, (40, *row)), rng.integers(0, 4, 40)
    weights = numbers(rng, weight_type, pick(rng, [(40,), values.shape]))
    whole = Accumulator((bins, *row), dtype=value_type, reduce=reduce, weight_dtype=weight_type)
    parts = [whole.to(backend.device) for _ in range(2)]
    whole.add(values, index, weights=weights, skip_nan=skip_nan)
    for part, share in zip(parts, np.split(rng.permutation(40), [rng.integers(41)]), strict=True):
        batch, keys, factors = (backend.put(each[share]) for each in (values, index, weights))
        part.add(batch, keys, weights=factors, skip_nan=skip_nan)

    merged = pickle.loads(pickle.dumps(sum(parts)))
    assert merged.to_bytes() == all_reduced(parts).to_bytes() == whole.to_bytes()
    check(
        lambda: backend.get(merged.result())[:5],
        lambda: product_oracle.scatter(values, index, 5, reduce, weights, skip_nan=skip_nan),
    )


@pytest.mark.parametrize("seed", range(48))
def test_a_long_batch_gives_the_bytes_of_short_ones_and_the_bits_of_scatter(device, seed):
    """On a CPU, long batches go through each thread's own table, and are sorted first if bins are many."""
    rng = np.random.default_rng(seed)
    (value_type, weight_type), reduce = random_types(rng), pick(rng, ["var", "std", "sum", "mean"])
    row, length = pick(rng, [(), (), (2,)]), 24_000
    bins = [1, 700, 70_000][seed % 3]
    values = numbers(rng, value_type, (2 * length, *row))[:: pick(rng, [1, -2])][:length]
    weights = numbers(rng, weight_type, (length,)) if reduce in ("sum", "mean") else None
    index = np.where(rng.random(length) < pick(rng, [0, 0.9]), 0, rng.integers(-1, bins, length))
    options = {"skip_nan": rng.random() < 0.3, "on_bad_index": "drop"}
    weight_dtype = None if weights is None else weight_type
    short = Accumulator((bins, *row), dtype=value_type, reduce=reduce, weight_dtype=weight_dtype)
    long = short.to(device)
    for share in np.split(np.arange(length), 12):
        short.add(values[share], index[share], weights=None if weights is None else weights[share], **options)
    long.add(values[:7], index[:7], weights=None if weights is None else weights[:7], **options)
    long.add(values[7:], index[7:], weights=None if weights is None else weights[7:], **options)

    assert long.to_bytes() == short.to_bytes()
    expected = samebits.scatter(values, index, bins, reduce=reduce, weights=weights, dtype="f8", **options)
    assert_same_bits(host(long.result(dtype="f8")), expected)


@pytest.mark.parametrize(("bins", "scratch"), [(3, None), (200_000, None), (200_000, 2 << 20)])
def test_threads_share_a_long_batch_and_a_bad_index_anywhere_adds_nothing(bins, scratch):
    rng = np.random.default_rng(bins)
    values, index = rng.standard_normal(600_000, np.float32), rng.integers(0, bins, 600_000)
    index[::2] = 1
    expected = samebits.scatter(values, index, bins, reduce="var")
    totals = Accumulator(bins, dtype=np.float32, reduce="var")
    samebits.set_num_threads(3)
    samebits.set_scratch_limit(scratch)
    totals.add(values, index)
    index[-2:] = bins
    with pytest.raises(IndexError, match=rf"index\[599998\] is {bins}"):
        totals.add(values, index)
    assert_same_bits(totals.result(), expected)


@pytest.mark.parametrize("strategy", _core.strategy_names(), indirect=True)
def test_one_bin_takes_weights_in_the_shape_of_its_values(device, strategy):
    total = Accumulator(1, dtype=np.float32, weight_dtype=np.int16, device=device)
    total.add(np.float32([[4097, 16785408], [2, 3]]).T, weights=np.int16([[4097, 10], [-1, 100]]))
    total.add([], weights=[])
    assert host(total.result()).tolist() == [321]


def test_mistakes_with_weights_are_named():
    plain, weighted = (Accumulator(2, dtype=float, weight_dtype=each) for each in (None, float))
    before = weighted.to_bytes()
    for call, error, message in [
        (lambda: plain.add([1.0], [0], weights=[1.0]), ValueError, "takes no weights"),
        (lambda: weighted.add([1.0], [0]), ValueError, "each batch needs weights"),
        (lambda: weighted.add([1.0], [0], weights=[1]), TypeError, "weights is int64, but"),
        (lambda: weighted.add([1.0], [0], weights=[1.0, 2.0]), ValueError, "weights has shape"),
        (lambda: weighted.add([1.0, 2.0], [0, 2], weights=[1.0, 2.0]), IndexError, "is 2"),
        (lambda: weighted + plain, ValueError, "weights differ: float64 and none"),
        (lambda: plain.state(np.maximum(plain.layout(), weighted.layout())), ValueError, "weights"),
        (lambda: Accumulator(2, dtype=float, reduce="var", weight_dtype=float), ValueError, "sum and mean"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert weighted.to_bytes() == before


def test_a_state_with_a_negative_variance_is_refused(device):
    totals, less = (Accumulator(1, dtype=np.int8, reduce="var", device=device) for _ in range(2))
    totals.add(np.int8([5, 5, 5]))
    less.add(np.int8([8]))
    layout = np.maximum(totals.layout(), less.layout())
    nothing = Accumulator(1, dtype=np.int8, reduce="var").state(layout)
    with pytest.raises(ValueError, match="too small for its sum"):
        totals.set_state(host(totals.state(layout)) - host(less.state(layout)) + nothing, layout)
    assert host(totals.result()).tolist() == [0]


@pytest.mark.parametrize("seed", range(30))
def test_exact_totals_are_those_of_fractions_and_round_as_the_accumulator_does(device, seed):
    rng = np.random.default_rng(seed)
    dtype = random_types(rng)[0]
    values, index = numbers(rng, dtype, (30, 2)), rng.integers(0, 3, 30)
    totals = Accumulator((4, 2), dtype=dtype, reduce="std", ddof=1, device=device)
    totals.add(values, index)
    exact = totals.exact()
    for key, column in np.ndindex(4, 2):
        own = product_oracle.python_numbers(values[index == key, column])
        assert exact.counts[key, column] == len(own)
        if all(map(math.isfinite, own)):
            assert exact.sums.fractions()[key, column] == sum(map(Fraction, own))
            assert exact.squares.fractions()[key, column] == sum(Fraction(x) ** 2 for x in own)
    assert_same_bits(exact.result("std", ddof=1), host(totals.result(dtype="f8")))
    for reduce in ("sum", "mean"):
        expected = samebits.scatter(values, index, 4, reduce=reduce, dtype="f4")
        assert_same_bits(exact.result(reduce, dtype="f4"), expected)


def test_exact_totals_of_weights_and_histograms(device):
    mean = Accumulator(1, dtype=float, reduce="mean", weight_dtype=int, device=device)
    mean.add([2.0**80, 0.5], weights=[1, 2])
    exact = mean.exact()
    assert (exact.sums.fractions().tolist(), exact.weights.fractions().tolist()) == ([2**80 + 1], [3])
    assert exact.result("mean").tolist() == [(2**80 + 1) / 3]

    grid = Histogram([0, 1, 2], [0, 1], device=device)
    grid.fill([1.5, 9], [0.5, 0.5])
    assert (grid.exact().counts.tolist(), grid.exact().sums) == ([[0], [1]], None)
    grid.fill([1.5, 0.5], [0.5, 0.5], weights=[2.0**60, -math.inf])
    assert grid.exact().sums.fractions().tolist() == [[-math.inf], [2**60 + 1]]
    assert grid.exact(outside=True).squares.fractions()[:, 0].tolist() == [math.inf, 2**120 + 1, 0, 1, 0]


def integers(*given, **fields):
    return ExactArray(np.array(given, object), np.zeros(len(given)), **fields)


@pytest.mark.parametrize("places", [1, 18, 76])
def test_scaled_integers_are_divided_before_the_one_rounding(places):
    scaled = [10**places + step for step in (1, 2, 4)]
    sums, squares = (integers(sum(x**power for x in scaled), places=power * places) for power in (1, 2))
    totals = ExactTotals(np.array([3]), sums, squares)
    unit = Fraction(1, 10**places)
    for reduce, exact in [("sum", 3 + 7 * unit), ("mean", 1 + 7 * unit / 3), ("var", 14 * unit**2 / 9)]:
        assert totals.result(reduce).tolist() == [round_once(exact, np.dtype("f8"))]


def test_totals_that_cannot_be_rounded_are_refused():
    totals = ExactTotals(np.array([2]), integers(10), integers(50))
    assert totals.result("var").tolist() == [0]
    for changes, error, message in [
        ({"squares": integers(49)}, ValueError, "too small for its sum"),
        ({"squares": None}, ValueError, "needs the squares"),
        ({"squares": integers(50, 50)}, ValueError, "must hold 1 numbers"),
        ({"counts": np.array([-2])}, ValueError, "none is negative"),
        ({"sums": integers(10, places=1)}, ValueError, "twice as many places"),
        ({"sums": integers(1, exponent=-5000)}, ValueError, "exponent"),
        ({"sums": integers(2**5000)}, OverflowError, "too large"),
    ]:
        with pytest.raises(error, match=message):
            replace(totals, **changes).result("var")
    with pytest.raises(ValueError, match="keeps no totals"):
        Accumulator(1, dtype=float, reduce="max").exact()
