"""Weights go to the axes that NumPy gives them, limits come early, and nothing valid is refused."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import samebits


@pytest.mark.parametrize("shape", [(2, 3, 2), (2, 3, 4), (2, 2, 2)])
@pytest.mark.parametrize("dtype", [float, complex])
def test_weights_have_the_reduced_axes_in_the_order_given(backend, shape, dtype):
    # Complex arrays on a GPU take the same path, and test_complex_and_keys.py runs it.
    calls = backend if dtype is float else samebits
    x = np.arange(np.prod(shape)).reshape(shape) ** 2 * dtype(1 + 2j if dtype is complex else 1)
    for axes in [*itertools.permutations(range(3), 2), *itertools.permutations(range(3)), (-1, 0)]:
        weights = np.arange(1.0, 1 + np.prod([shape[axis] for axis in axes]))
        # With a power of two for their total, NumPy rounds nothing either.
        weights[0] += 512 - weights.sum()
        weights = weights.reshape([shape[axis] for axis in axes])
        expected = np.average(x, axes, weights)
        assert (calls.mean(x, axes, weights=weights) == expected).all()
        if dtype is float:
            assert (backend.dot(x, weights, axis=axes) == 512 * expected).all()


def test_weights_in_another_order_than_the_axes_are_refused():
    with pytest.raises(ValueError, match=r"weights has shape \(2, 4\), but must have shape \(4, 2\)"):
        samebits.mean(np.ones((2, 3, 4)), (2, 0), weights=np.ones((2, 4)))


def test_the_parts_of_a_complex_number_are_no_axis():
    values, pairs = np.array([1 + 2j, 3 + 4j, 5j]), np.zeros((3, 2), int)
    for call in (
        lambda: samebits.scatter(values, pairs),
        lambda: samebits.scatter(values, [0, 0, 0], weights=pairs),
        lambda: samebits.mean(values, weights=pairs),
        lambda: samebits.group_by([0, 0, 0], values, weights=pairs),
    ):
        with pytest.raises(ValueError, match=r"has shape \(3, 2\), but the complex values have shape \(3,\)"):
            call()


DATES = np.array(["2024-01-01", "2024-06-01"], "M8[ns]")


@pytest.mark.parametrize(
    "call",
    [
        lambda: samebits.histogram(DATES, 2**40 + 1),
        lambda: samebits.histogram(DATES - DATES[0], np.int64(2**62)),
        lambda: samebits.histogram2d([0, 1], [0, 1], 2**36),
        lambda: samebits.histogramdd(np.eye(2), [2**39, [0, 1, 2, 3]], [(0, 1), None]),
        lambda: pytest.importorskip("samebits.dask").scatter([1.0], [0], 2**40 + 1),
        lambda: pytest.importorskip("samebits.dask").bincount([0], minlength=2**40 + 1),
        lambda: pytest.importorskip("samebits.jax").segment_sum(np.ones(1), np.zeros(1, int), 2**40 + 1),
    ],
)
def test_too_many_bins_are_refused_before_anything_is_made(call):
    with pytest.raises(ValueError, match=r"2\^40"):
        call()


def test_lazy_keys_are_refused_before_they_are_computed():
    def fail(block):
        raise AssertionError("it was computed")

    keys = pytest.importorskip("dask.array").zeros(2).map_blocks(fail, meta=np.zeros(0))
    with pytest.raises(TypeError, match="keys is lazy"):
        samebits.group_by(keys)


def test_many_even_edges_of_times_are_each_rounded_up():
    low, high, count = -(2**63) + 5, 2**63 - 9, 2**20 + 77
    edges = samebits.histogram(np.array([low, high]).view("m8[ns]"), count)[1].view(np.int64)
    for at in 0, 1, 2**20 - 1, 2**20, 2**20 + 1, count:
        assert 0 <= int(edges[at]) - (low + Fraction(high - low, count) * at) < 1


def test_an_arrays_own_device_names_where_totals_go(library):
    device = library.put(np.zeros(1)).device
    expected = "cpu" if library.device == "cpu" else "cuda:0"
    assert samebits.Cells(1, dtype="float32", device=device).device == expected
    assert samebits.Accumulator(1, dtype="float32", device=device).device == expected
    assert samebits.Histogram([0, 1]).to(device).device == expected


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float64])
def test_dask_weighs_bins_whose_integer_edges_float64_lacks(dtype):
    dask_arrays = pytest.importorskip("dask.array")
    random = np.random.default_rng(0)
    x, weights = (2**53 + random.integers(-2, 12, 200)).astype(dtype), random.normal(size=200)
    x[:2] = np.nan if dtype is np.float64 else 0
    edges = 2**53 + np.array([1, 2, 2, 5, 9])
    limits = itertools.pairwise([*edges[:-1].tolist(), int(edges[-1]) + 1])
    inside = [[low <= number < high for number in x.tolist()] for low, high in limits]
    result, _ = samebits.dask.histogram(dask_arrays.from_array(x, 64), edges, weights=weights)
    assert result.compute().tolist() == [float(sum(map(Fraction, weights[each]))) for each in inside]


@pytest.mark.parametrize("place", [0, 1])
def test_groups_may_be_a_column_of_a_compound_key(backend, place):
    columns = [backend.put(np.array([7, 7, 8]))]
    columns.insert(place, samebits.Groups(backend.put(np.array([2, 2, 0]))))
    keys, sums = backend.get(samebits.group_by(tuple(columns), backend.put(np.array([1.0, 2.0, 4.0]))))
    assert dict(zip(keys[place].tolist(), sums.tolist(), strict=True)) == {2: 3, 0: 4}


@pytest.mark.cuda
def test_a_scatter_with_groups_and_a_gather_can_be_captured():
    torch = pytest.importorskip("torch")
    rows = torch.ones(3, 8, device="cuda")
    senders, receivers = torch.tensor([[0, 2, 1], [1, 1, 0]], device="cuda")
    groups, graph = samebits.Groups(receivers), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = [
            samebits.scatter(rows, groups, gather=senders),
            samebits.scatter(rows, groups, gather=senders, weights=rows[:, 0].sign()),
            samebits.scatter(rows, receivers, 2, gather=senders),
        ]
    rows *= torch.tensor([[1], [10], [100]], device="cuda")
    graph.replay()
    assert [result[:, 0].tolist() for result in results] == [[10, 101]] * 3


def test_a_complex_array_without_axes_has_a_sum():
    assert samebits.sum(np.array(1 + 2j)) == 1 + 2j
