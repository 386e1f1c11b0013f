"""Other libraries take a Histogram with its edges, values and variances."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import samebits

EDGES = [0.0, 1, 4, 10]
# Below, the three bins, and above. NaN is in none.
VALUES, VARIANCES = [0.25, 2, 7, 0, 5], [0.0625, 4, 25, 0, 25]


@pytest.fixture
def weighted(device):
    h = samebits.Histogram(EDGES, device=device)
    h.fill([0.5, 2, 3, -7, 11, np.nan], weights=[2.0, 3, 4, 0.25, 5, 100])
    return h


@pytest.fixture
def counted():
    h = samebits.Histogram(np.linspace(0, 4, 3), [0, 1, 2, np.inf])
    h.fill([1, 3, 3, -1, 9, np.nan], [0.5, 7, 7, 1.5, -1, 0.5])
    return h


def counted_with_flow():
    counts = np.zeros((4, 5))
    counts[[1, 2, 0, 3], [1, 3, 2, 0]] = 1, 2, 1, 1
    return counts


def test_values_variances_and_counts(weighted, counted):
    assert weighted.values(flow=True).tolist() == VALUES and weighted.values().tolist() == VALUES[1:-1]
    assert weighted.variances(flow=True).tolist() == VARIANCES
    assert weighted.counts().tolist() == [1, 49 / 25, 0]
    for method in counted.values, counted.variances, counted.counts:
        assert_array_equal(method(flow=True), counted_with_flow(), strict=True)


def test_an_axis_is_a_sequence_of_bins(counted):
    first, second = counted.axes
    assert list(first) == [(0, 2), (2, 4)] and len(second) == 3 and second[-1] == (2, np.inf)
    assert first == counted.axes[0] and first != second
    with pytest.raises(IndexError):
        first[2]


def test_it_follows_uhis_protocol(counted):
    protocols = pytest.importorskip("uhi.typing.plottable")
    assert isinstance(counted, protocols.PlottableHistogram) and counted.kind == "COUNT"
    assert isinstance(counted.axes[0].traits, protocols.PlottableTraits)


@pytest.mark.parametrize(("module", "name"), [("boost_histogram", "Histogram"), ("hist", "Hist")])
def test_boost_histogram_and_hist_convert_it(weighted, counted, module, name):
    library = pytest.importorskip(module)
    converted = getattr(library, name)(weighted)
    assert converted.axes[0].edges.tolist() == EDGES
    assert converted.values(flow=True).tolist() == VALUES
    assert converted.variances(flow=True).tolist() == VARIANCES
    converted = getattr(library, name)(counted)
    assert [type(axis) for axis in converted.axes] == [library.axis.Regular, library.axis.Variable]
    assert_array_equal(converted.values(flow=True), counted_with_flow())
    assert_array_equal(converted.variances(flow=True), counted_with_flow())


def test_conversion_moves_no_edge():
    boost = pytest.importorskip("boost_histogram")
    for bins in range(1, 30):
        edges = np.linspace(-0.3, 7.1, bins + 1)
        assert_array_equal(boost.Histogram(samebits.Histogram(edges)).axes[0].edges, edges)
    with pytest.raises(ValueError, match="same edge twice"):
        boost.Histogram(samebits.Histogram([0, 1, 1, 2]))


def test_uproot_saves_it(weighted, tmp_path):
    uproot = pytest.importorskip("uproot")
    plane = samebits.Histogram([0, 1, 2], EDGES)
    plane.fill([0.5, 1.5, 1.5], [5, 0.5, -1])
    with uproot.recreate(tmp_path / "saved.root") as file:
        file["line"], file["plane"] = weighted, plane
    with uproot.open(tmp_path / "saved.root") as file:
        assert file["line"].axis().edges().tolist() == EDGES
        assert file["line"].values(flow=True).tolist() == VALUES
        assert file["line"].variances(flow=True).tolist() == VARIANCES
        assert file["plane"].values().tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.filterwarnings("ignore")
def test_mplhep_draws_it(weighted):
    mplhep = pytest.importorskip("mplhep")
    from matplotlib.figure import Figure

    (drawn,) = mplhep.histplot(weighted, ax=Figure().subplots(), w2method="sqrt", flow="none")
    values, edges, _ = drawn.stairs.get_data()
    assert values.tolist() == VALUES[1:-1] and edges.tolist() == EDGES
    bars = drawn.errorbar.lines[2][0].get_segments()
    assert [bar[:, 1].tolist() for bar in bars[:2]] == [[0, 4], [2, 12]]
