"""Keys that files store with a type compare by value."""

import shutil
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from samebits.cli._input.keys import read_keys
from samebits.cli._input.numbers import read_numbers
from samebits.cli._input.request import Column, Dialect
from samebits.cli._key_types import KeyType

pytestmark = pytest.mark.usefixtures("any_batch_size")

FIXTURES = Path(__file__).parent / "version_1"
NOON = datetime(2024, 1, 2, 12, 0, 0, 500_000, UTC)
LAST_DAY = datetime(9999, 12, 31)
NAN = float("nan")


def instants(unit, zone=None):
    return pa.array([NOON], pa.timestamp(unit, zone))


def decimals(texts, scale):
    return pa.array(map(Decimal, texts.split()), pa.decimal128(38, scale))


MIXTURES = {
    "int64 and float64": ([12025550123, None], [12025550123.0, 2.5], [(None, 1), (2.5, 1), (12025550123, 2)]),
    "large": ([2**60, 2**53 + 1], [2.0**60, 2.0**53], [(2**53, 1), (2**53 + 1, 1), (2**60, 2)]),
    "unsigned": (pa.array([2**64 - 1, 2**63], "u8"), [2.0**63], [(2**63, 2), (2**64 - 1, 1)]),
    "zeros and NaNs": ([0], [-0.0, 0.0, NAN, -NAN, float("inf")], [(0, 3), ("inf", 1), ("nan", 2)]),
    "float32 and float64": (
        pa.array([0.1, 2.0**40], "f4"),
        [0.1, float(np.float32(0.1)), 2.0**40],
        [(0.1, 1), (float(np.float32(0.1)), 2), (2**40, 2)],
    ),
    "scales": (
        decimals("1.5 10", 1),
        decimals("1.5 9 -2", 3),
        [("-2.000", 1), ("1.500", 2), ("9.000", 1), ("10.000", 1)],
    ),
    "small decimals": (decimals("0 1e-10", 10), [0], [("0.0000000000", 2), ("0.0000000001", 1)]),
    "decimal and float": (decimals("0.1 7 1e-7", 8), [0.1, 7.0, 1e-7], [(1e-7, 2), (0.1, 2), (7, 2)]),
    "boolean and integer": ([True, False], [1], [(0, 1), (1, 2)]),
    "units": (instants("ms"), instants("us"), [("2024-01-02 12:00:00.500000", 2)]),
    "zones": (instants("ms", "Asia/Tokyo"), instants("ms", "-05:00"), [("2024-01-02 12:00:00.500Z", 2)]),
    "one zone": (
        instants("ms", "-03:30"),
        instants("us", "-03:30"),
        [("2024-01-02 08:30:00.500000-0330", 2)],
    ),
    "beyond nanoseconds": (
        pa.array([LAST_DAY], pa.timestamp("ms")),
        pa.array([-1], pa.timestamp("ns")),
        [("1969-12-31 23:59:59.999999999", 1), ("9999-12-31 00:00:00.000000000", 1)],
    ),
    "date and midnight": (
        [LAST_DAY.date()],
        pa.array([LAST_DAY], pa.timestamp("ms")),
        [("9999-12-31 00:00:00.000", 2)],
    ),
    "times of day": (pa.array([time(9)], pa.time32("ms")), [time(9)], [("09:00:00.000000", 2)]),
    "durations": (
        pa.array([2, 2000], pa.duration("s")),
        pa.array([2000], pa.duration("ms")),
        [("00:00:02.000", 2), ("00:33:20.000", 1)],
    ),
    "no type": (pa.nulls(1), [10, 9], [(None, 1), (9, 1), (10, 1)]),
    "text and float": (["12025550123", "x"], [12025550123.0], [("12025550123", 2), ("x", 1)]),
    "text and instant": (
        ["2024-01-02T13:00:00.5+01:00", "2024-01-02 12:00:00.50Z", ""],
        instants("ms", "UTC"),
        [("", 1), ("2024-01-02 12:00:00.500Z", 3)],
    ),
    "text and date": (["2024-01-02"], [date(2024, 1, 2)], [("2024-01-02", 2)]),
}


def merged_groups(cli, files):
    return [tuple(group.values()) for group in cli.json(f"merge {files}")["groups"]]


@pytest.mark.parametrize("mixture", MIXTURES)
def test_equal_keys_are_one_group_in_files_and_in_shards(cli, parquet, mixture):
    one, other, expected = MIXTURES[mixture]
    for name, cells in (("a", one), ("b", other)):
        parquet(name, k=cells)
        cli.text(f"groupby {name} --key k --save {name}.part")
    assert cli.groups("a b --key k") == cli.groups("b a --key k --save whole") == expected
    assert merged_groups(cli, "b.part a.part") == merged_groups(cli, "a.part b.part --save all") == expected
    assert merged_groups(cli, "all") == expected
    assert Path("all").read_bytes() == Path("whole").read_bytes()


def test_each_of_several_keys_has_its_own_type(cli, parquet):
    parquet("a", n=[1, 2], t=pa.array([NOON, NOON], pa.timestamp("ms")), v=[1, 2])
    parquet("b", n=[2.0], t=instants("us"), v=[4])
    noon = "2024-01-02 12:00:00.500000"
    assert cli.groups("a b --key n --key t --column v") == [([1, noon], 1, 1), ([2, noon], 2, 6)]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_two_zeros_are_one_key(cli, dtype):
    np.save("t.npy", np.array([-0.0, 0.0, -0.0], dtype))
    assert cli.text("groupby t.npy --key 1 --format csv").splitlines()[1:] == ["0,3"]


def test_instants_are_in_order_of_time_when_the_clocks_go_back(cli, parquet):
    first = datetime(2024, 11, 3, 5, 30, tzinfo=UTC)
    parquet(k=pa.array([first + timedelta(minutes=40), first], pa.timestamp("ms", "America/New_York")))
    expected = [("2024-11-03 01:30:00.000-0400", 1), ("2024-11-03 01:10:00.000-0500", 1)]
    assert cli.groups("t.parquet --key k --save a") == merged_groups(cli, "a") == expected


def test_sparks_times_do_not_wrap(cli):
    table = pa.table({"k": [LAST_DAY, None, datetime(1, 1, 1), datetime(1960, 1, 1, microsecond=7)]})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True)
    keys = [key for key, _ in cli.groups("t.parquet --key k")]
    assert keys == [
        "",
        "0001-01-01 00:00:00.000000000",
        "1960-01-01 00:00:00.000007000",
        "9999-12-31 00:00:00.000000000",
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [(instants("ms"), instants("ms", "UTC")), ([5], pa.array([5], pa.duration("s")))],
    ids=["local and absolute", "number and duration"],
)
def test_keys_that_cannot_be_compared_are_refused(cli, parquet, one, other):
    parquet("a", k=one)
    parquet("b", k=other)
    assert "cannot be compared" in cli.error("groupby a b --key k --save c")
    assert not Path("c").exists()


def test_text_stays_as_written_beside_numbers_with_a_warning(cli, parquet):
    parquet(k=[7])
    status, table, warning = cli.run("groupby t.parquet - --key k --format csv", b"k\n007\n7\n")
    assert (status, table.split()) == (0, ["k,count", '"007",1', '"7",2'])
    assert "compared as text" in warning


@pytest.mark.parametrize("labelled", [True, False])
def test_a_uuid_is_a_key(cli, parquet, labelled):
    if labelled and not hasattr(pa, "uuid"):
        pytest.skip("this pyarrow cannot write the UUID type")
    one, nil, letters = (
        uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6"),
        uuid.UUID(int=0),
        b"sixteen letters.",
    )
    parquet(k=pa.array([one.bytes, None, nil.bytes, letters], pa.uuid() if labelled else pa.binary(16)))
    expected = [
        ("", 1),
        (str(nil), 1),
        (str(one), 2),
        (str(uuid.UUID(bytes=letters)) if labelled else letters.decode(), 1),
    ]
    found = cli.json("groupby t.parquet - --key k", f"k\n{one}\n".encode())["groups"]
    assert [tuple(group.values()) for group in found] == sorted(expected)


@pytest.mark.skipif(not hasattr(pa, "json_"), reason="this pyarrow has no such types")
def test_a_wrapped_type_is_read_as_what_it_wraps(cli, parquet):
    parquet(j=pa.array(['"a"', '"a"'], pa.json_()), b=pa.array([2, 0], pa.bool8()))
    assert cli.groups("t.parquet --key j --column b") == [('"a"', 2, 1)]


def test_a_null_inside_a_dictionary_is_missing():
    cells = pa.DictionaryArray.from_arrays(pa.array([0, 1, None, 0], pa.int8()), [5, None])
    keys = read_keys(cells, KeyType("integer"))
    assert keys.texts.take(keys.codes).to_pylist() == ["5", "", "", "5"]
    numbers = read_numbers(cells, Column("v"), Dialect())
    assert numbers.values[numbers.present].integers().tolist() == [5, 5]


# Each was saved by `groupby --key k` from these cells, with no word of their type, and must never be
# written again.
VERSION_1 = {
    "float64": ([0.0, -0.0, 12025550123.0], [12025550123], [(0, 2), (12025550123, 2)]),
    "float32": (pa.array([0.1], "f4"), pa.array([0.1], "f4"), [(0.1, 2)]),
    "decimal": (decimals("10 9", 2), decimals("9", 3), [("9.000", 2), ("10.000", 1)]),
    "instant": (instants("ms", "Asia/Tokyo"), instants("us", "UTC"), [("2024-01-02 12:00:00.500000Z", 2)]),
}


@pytest.mark.parametrize("name", VERSION_1)
def test_keys_saved_without_a_type_merge_by_value(cli, parquet, name):
    _, cells, expected = VERSION_1[name]
    shutil.copy(FIXTURES / f"{name}_keys.part", "old")
    parquet(k=cells)
    cli.text("groupby t.parquet --key k --save new")
    assert merged_groups(cli, "old new") == merged_groups(cli, "new old") == expected


@pytest.mark.parametrize(
    ("frequency", "earlier", "later"),
    [("M", "2023-12", "2024-01"), ("Q", "2023Q4", "2024Q1"), ("D", "1969-12-31", "2024-02-29")],
)
def test_a_pandas_period_is_a_key_as_pandas_prints_it(cli, frequency, earlier, later):
    pandas = pytest.importorskip("pandas")
    periods = pandas.PeriodIndex([later, earlier, None, later], freq=frequency)
    pandas.DataFrame({"k": periods}).to_parquet("t.parquet")
    assert cli.groups("t.parquet --key k") == [("", 1), (earlier, 1), (later, 2)]
    assert "pandas.period" in cli.error("sum t.parquet --column k")


def test_integers_that_stand_for_something_unknown_are_refused(cli):
    field = pa.field("k", pa.int64(), metadata={"ARROW:extension:name": "shop.code"})
    pq.write_table(pa.table([[648]], pa.schema([field])), "t.parquet")
    assert "shop.code" in cli.error("groupby t.parquet --key k")
    assert "shop.code" in cli.error("sum t.parquet")


def test_an_interval_is_a_duration(cli, parquet):
    """DuckDB wrote the file, from the intervals 1 month, 36 hours, 1 day 12 hours, 1.5 seconds and null."""
    shutil.copy(FIXTURES.with_name("intervals.parquet"), "a")
    parquet("b", k=[timedelta(seconds=1.5)])
    expected = [("", 1), ("00:00:01.500", 1), ("1 day 12:00:00.000", 2), ("1 month 00:00:00.000", 1)]
    assert cli.groups("a --key k --save part") == merged_groups(cli, "part") == expected
    assert cli.groups("a b --key k")[1] == ("00:00:01.500000", 2)
    assert "an interval" in cli.error("sum a")
