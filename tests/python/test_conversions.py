"""Nothing is rounded, and no meaning is dropped, on the way from a caller's object to the engine."""

import collections
import datetime
import itertools

import numpy as np
import pytest

import samebits

BIG = 2**53 + 1


def test_a_table_whose_columns_would_round_each_other_is_refused():
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    columns = {"ids": [BIG, 1 - BIG], "x": [0.5, 0.25]}
    frame = pandas.DataFrame(columns)
    unsigned = frame.assign(x=np.uint64([1, 2]))
    for table in frame, frame.convert_dtypes(), frame.assign(x=1j), unsigned, arrow.table(columns):
        with pytest.raises(ValueError, match=f"column 'ids' of x holds the integer {BIG}, which would be"):
            samebits.sum(table, 0)
    assert samebits.sum(frame.assign(ids=[2**60, -(2**53)]), 0).tolist() == [2**60 - 2**53, 0.75]


@pytest.mark.parametrize(
    "x",
    [
        [BIG, 0.5],
        [-BIG, 1j],
        [2**64 - 1, -1],
        [[1, 2.0], [3, BIG]],
        (np.array([BIG]), np.array([0.5])),
        [np.int64(BIG), np.float32(1)],
        collections.deque([BIG, 0.5]),
    ],
    ids=str,
)
def test_a_list_whose_items_would_round_each_other_is_refused(x):
    with pytest.raises(ValueError, match="would be rounded"):
        samebits.sum(x)


def test_every_argument_is_checked_and_large_integers_that_survive_are_kept():
    for call in (
        lambda: samebits.histogram([1], [0.5, BIG]),
        lambda: samebits.group_by([BIG, BIG - 1, 0.5]),
        lambda: samebits.mean([1.0, 2.0], weights=[BIG, 0.5]),
        lambda: samebits.Accumulator(1, dtype=float).add([BIG, 0.5]),
    ):
        with pytest.raises(ValueError, match="would be rounded"):
            call()
    assert samebits.sum([np.array([-(2**63), 2**62 + 2**10]), np.array([2.0**62, 0.5])]) == 1024.5


def test_a_dask_frame_is_checked_too():
    pandas, dask_frames = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    frame = pandas.DataFrame({"ids": [BIG, 1 - BIG], "x": [0.5, 0.25]})
    with pytest.raises(ValueError, match="would be rounded"):
        samebits.dask.sum(dask_frames.from_pandas(frame, 2), 0).compute()
    assert samebits.dask.sum(dask_frames.from_pandas(frame.assign(ids=1), 2), 0).compute().tolist() == [
        2,
        0.75,
    ]


@pytest.mark.parametrize("first", [2**53, 2**54, -(2**53) - 16, 2**63 - 17])
def test_floats_and_integers_just_past_what_float64_holds_compare_exactly(backend, first):
    integers = first + np.arange(16)
    floats = np.unique(integers.astype(float))
    for x, edges in (floats, integers[[1, 2, 2, 5, 9, 14]]), (integers, np.r_[-np.inf, floats]):
        bins = itertools.pairwise(edges.tolist())
        counts = [sum(low <= number < high for number in x.tolist()) for low, high in bins]
        counts[-1] += x.tolist().count(edges[-1].item())
        assert backend.histogram(x, edges)[0].tolist() == counts


@pytest.mark.parametrize("kind", ["dates", "zoned dates", "durations"])
def test_limits_and_edges_from_pandas_keep_their_nanoseconds(kind):
    pandas = pytest.importorskip("pandas")
    times = pandas.Series(np.array([1, 500, 1999], "m8[ns]"))
    if kind != "durations":
        times += pandas.Timestamp("2024-01-01", tz="Asia/Tokyo" if kind == "zoned dates" else None)
    assert samebits.histogram(times, 2, (times.min(), times.max()))[0].tolist() == [2, 1]
    assert samebits.histogram(times, list(times))[0].tolist() == [1, 2]


def test_limits_from_arrow_keep_their_nanoseconds():
    pytest.importorskip("pandas")
    times = pytest.importorskip("pyarrow").array(np.array([1, 500, 1999], "M8[ns]"))
    assert samebits.histogram(times, 2, (times[0], times[2]))[0].tolist() == [2, 1]


def test_times_in_different_units_never_wrap_into_one():
    far, fine = np.datetime64("3000-01-01"), np.datetime64(1, "ns")
    for call in (
        lambda: samebits.group_by([far, fine]),
        lambda: samebits.histogram(np.array([fine]), 2, (fine, far)),
        lambda: samebits.histogram(np.array([fine]), 2, ("1970-01-01T00:00:00.000000001", "3000-01-01")),
    ):
        with pytest.raises(OverflowError):
            call()


def test_dates_in_a_zone_need_edges_in_a_zone():
    pandas = pytest.importorskip("pandas")
    evenings = pandas.Series(pandas.date_range("2024-01-01 22:00", periods=2, tz="America/New_York"))
    days = pandas.date_range("2024-01-01", periods=3)
    for edges in days, list(days), [str(day) for day in days], list(days.date):
        with pytest.raises(TypeError, match="a has the time zone America/New_York, but bins has none"):
            samebits.histogram(evenings, edges)
    local_days = days.tz_localize("America/New_York")
    with pytest.raises(TypeError, match="bins has the time zone America/New_York, but a has none"):
        samebits.histogram(evenings.dt.tz_localize(None), local_days)
    counts, in_utc = samebits.histogram(evenings, local_days)
    assert counts.tolist() == [1, 1]
    for edges in in_utc, list(local_days.to_pydatetime()):
        assert samebits.histogram(evenings, edges)[0].tolist() == [1, 1]
    limits = datetime.date(2024, 1, 1), "2024-01-04"
    assert samebits.histogram(evenings.dt.tz_convert("UTC"), 3, limits)[0].tolist() == [0, 1, 1]


class Quantity(np.ndarray):
    """As astropy's and unyt's."""

    unit = "km"


class Wrapper:
    """As Pint's."""

    units = property(lambda self: "km")
    shape = (2,)

    def __array__(self, dtype=None, copy=None):
        return np.array([0.0, 1.0])


@pytest.mark.parametrize("km", [np.array([0.0, 1.0]).view(Quantity), Wrapper()], ids=["subclass", "wrapper"])
def test_an_array_with_a_unit_is_refused(km):
    metres = np.array([500.0, 700.0])
    for call in (
        lambda: samebits.histogram(km, [0, 1000]),
        lambda: samebits.histogram(metres, km),
        lambda: samebits.histogram(metres, 2, km),
        lambda: samebits.histogram(metres, "auto", km),
        lambda: samebits.histogram2d(metres, km),
        lambda: samebits.add_sum(metres, km),
        lambda: samebits.sum([metres, km]),
        lambda: samebits.group_by(km),
        lambda: samebits.Histogram(km),
    ):
        with pytest.raises(TypeError, match="has the unit km"):
            call()


def test_the_other_front_ends_refuse_a_unit_too():
    pytest.importorskip("jax")
    km = np.array([0.0, 1.0]).view(Quantity)
    lazy = pytest.importorskip("dask.array").from_array(km, asarray=False)
    for call in lambda: samebits.jax.sum(km), lambda: samebits.dask.sum(lazy):
        with pytest.raises(TypeError, match="has the unit km"):
            call()


def test_a_column_called_units_is_no_unit():
    assert samebits.sum(pytest.importorskip("pandas").DataFrame({"unit": [1], "units": [2]})) == 3


def test_a_period_in_arrow_is_not_taken_for_its_number():
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    months = arrow.array(pandas.Series(pandas.period_range("2024-01", periods=2, freq="M")))
    for keys in months, arrow.chunked_array([months]):
        with pytest.raises(TypeError, match=r"keys has Arrow's type pandas\.period"):
            samebits.group_by(keys)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("values", "options", "total"),
    [
        (np.int32([2**24 + 1, -(2**24)]), {"dtype": "float32", "initial": 0}, np.float32(1)),
        (np.int32([-(2**31), 2**31 - 1]), {"dtype": "float32", "initial": 0.5}, np.float32(-0.5)),
        (np.int16([2049, -2048]), {"dtype": "float16", "initial": 0}, np.float16(1)),
        (np.float32([-(2**24)]), {"initial": 2**24 + 1}, np.float32(1)),
        (np.float32([-(2**24)]), {"initial": 2.0**24 + 1}, np.float32(1)),
        (np.float16([-2048]), {"initial": np.float32(2049)}, np.float16(1)),
        (np.uint32([2**32 - 1]), {"dtype": "int32", "initial": -(2**31)}, np.int32(2**31 - 1)),
        (np.int32([-5]), {"dtype": "uint32", "initial": np.uint32(2**32 - 1)}, np.uint32(2**32 - 6)),
    ],
)
def test_jax_takes_initial_as_one_more_exact_term(values, options, total, compiled):
    jax = pytest.importorskip("jax")

    def summed(x):
        return samebits.jax.sum(x, **options)

    result = (jax.jit(summed) if compiled else summed)(values)
    assert (result.dtype, result.item()) == (total.dtype, total)


def test_jax_has_a_gradient_beside_an_initial_that_float32_lacks():
    jax = pytest.importorskip("jax")
    gradient = jax.jit(jax.grad(lambda x: samebits.jax.sum(x, initial=0.1)))(np.float32([1, 2]))
    assert gradient.dtype == np.float32 and gradient.tolist() == [1, 1]


def test_jax_sees_all_64_bits_of_a_numpy_array():
    jax = pytest.importorskip("jax")
    exact, floats, zeros = samebits.jax, np.array([2.0**24 + 1, -(2.0**24)]), np.zeros(2, int)
    for result, expected in (
        (exact.sum(floats), np.float32(1)),
        (exact.mean(floats, where=np.array(True)), np.float32(0.5)),
        (exact.sum(np.array([2**40 + 1, -(2**40)]), dtype="float32"), np.float32(1)),
        (jax.jit(lambda ids: exact.segment_sum(floats, ids, 1))(zeros), np.float32([1])),
        (exact.bincount(zeros, floats), np.float32([1])),
        (exact.bincount(np.array([2**32, 0]), length=1), np.int32([1])),
        (exact.segment_sum(np.float32([5, 7]), np.array([2**32, 0]), 1), np.float32([7])),
        (exact.take(np.float32([5]), np.array([2**32]), fill_value=-1), np.float32([-1])),
    ):
        assert (result.dtype, result.tolist()) == (expected.dtype, expected.tolist())
