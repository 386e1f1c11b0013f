"""Parquet and .npy files."""

import datetime
import gzip
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.usefixtures("any_batch_size")


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        (pa.array([127, None, 127, 1], pa.int8()), 255),
        (pa.array([2**53, None, 1, 0]), 2**53 + 1),
        (pa.array([2**63, None, 1, 0], pa.uint64()), 2**63 + 1),
        (pa.array([2.0**24, None, 1, 0], pa.float32()), 2.0**24 + 1),
        (pa.array([True, None, True, False]), 2),
        (pa.array([Decimal("0.1"), None, Decimal("0.2"), Decimal("0.3")]), 0.6),
        (pa.array(["0.1", "", " 0.2", "0.3"]).dictionary_encode(), 0.6),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_sums_each_type(cli, parquet, cells, total):
    parquet(v=cells)
    assert repr(cli.json("sum t.parquet")) == repr({"count": 3, "missing": 1, "sum": total})


@pytest.mark.parametrize(
    "cells",
    [pa.array([0.1, None, 0.2], pa.float32()), pa.array([Decimal("0.100"), None, Decimal("0.200")])],
    ids=["float32", "decimal"],
)
def test_money(cli, parquet, cells):
    parquet(v=cells)
    assert cli.json("sum t.parquet --places 2", parse_float=str)["sum"] == "0.30"


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (pa.array([10, 9, None, 10]), [(None, 1), (9, 1), (10, 2)]),
        (pa.array([float("nan"), 2.5, -1e30, 10]), [(-1e30, 1), (2.5, 1), (10, 1), ("nan", 1)]),
        (pa.array(["007", None, "", "7"]), [("", 2), ("007", 1), ("7", 1)]),
        (pa.DictionaryArray.from_arrays([1, 1], ["unused", "a"]), [("a", 2)]),
        (pa.array([datetime.date(2024, 2, 1)]), [("2024-02-01", 1)]),
        (pa.array([True, False]), [("false", 1), ("true", 1)]),
        (pa.array([Decimal("1.10")]), [("1.10", 1)]),
        (pa.nulls(2), [("", 2)]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_groups_by_each_type(cli, parquet, cells, groups):
    parquet(k=cells)
    assert cli.groups("t.parquet --key k") == groups


def test_missing_is_compared_in_the_columns_own_type(cli, parquet):
    parquet(f=pa.array([-999.9, 1], pa.float32()), i=[2**53 + 1, 2**53])
    assert cli.json("sum t.parquet --column f --missing -999.9")["sum"] == 1
    assert cli.json(f"sum t.parquet --column i --missing {2**53 + 1} --missing 0.5")["sum"] == 2**53


def test_integers_beside_floats_are_summed_exactly_in_any_order(cli, parquet, write):
    parquet(v=[1, 2])
    write("v\n0.5\n")
    assert cli.json("sum t.parquet t.csv")["sum"] == cli.json("sum t.csv t.parquet")["sum"] == 3.5
    parquet(v=[-(2**53), 2**53 + 1])
    assert cli.json("sum t.parquet t.csv")["sum"] == 1.5


def test_a_total_never_wraps(cli, parquet):
    parquet(v=[2**62, 2**62])
    assert cli.text("sum t.parquet --format csv").endswith(f",{2**63}\n")
    assert cli.json("sum t.parquet --dtype float64")["sum"] == 2.0**63


def test_columns_that_share_a_name_are_chosen_by_number(cli):
    pq.write_table(pa.table([[1], [2], [3]], names=["v", "w", "v"]), "t.parquet")
    assert "columns 1 and 3" in cli.error("sum t.parquet --column v")
    assert cli.groups("t.parquet --key 3 --key 2 --column 1") == [([3, 2], 1, 1)]


def test_refuses_what_is_not_a_number_or_a_key(cli, parquet, write):
    parquet(nested=[[1]], day=[datetime.date(2024, 2, 1)], raw=[b"\xff"])
    assert "is not a key" in cli.error("groupby t.parquet --key nested")
    assert "is not a number" in cli.error("sum t.parquet --column day")
    assert 'row 1, column "raw": this key is not UTF-8' in cli.error("groupby t.parquet --key raw")
    write(Path("t.parquet").read_bytes()[:-20], "cut.parquet")
    assert "cut.parquet: damaged or cut short" in cli.error("sum cut.parquet")


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", ">i2", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_matrix(cli, dtype, order):
    np.save("t.npy", np.arange(15).reshape(5, 3).astype(dtype, order=order))
    assert cli.json("sum t.npy --column 2")["sum"] == 1 + 4 + 7 + 10 + 13
    assert cli.json("sum t.npy") == {"count": 15, "missing": 0, "sum": 105}


def test_npy_records(cli):
    np.save("t.npy", np.array([("é", 1.5), ("b", 2), ("é", 4)], [("k", "U3"), ("v", "f4")]))
    assert cli.groups("t.npy --key k --column v") == [("b", 1, 2), ("é", 2, 5.5)]


@pytest.mark.parametrize(("array", "total"), [(np.zeros(0), 0), (np.float64(2), 2), (np.ones((2, 3, 4)), 24)])
def test_npy_of_any_shape(cli, array, total):
    np.save("t.npy", array)
    assert cli.json("sum t.npy")["sum"] == total


@pytest.mark.parametrize("array", [np.array([{}]), np.array([1j]), np.ones((2, 2, 2))], ids=str)
def test_npy_that_has_no_such_column_of_numbers(cli, array):
    np.save("t.npy", array)
    assert "t.npy" in cli.error("sum t.npy --column 1")


def test_npy_cut_short(cli, write):
    np.save("t.npy", np.ones(100))
    write(Path("t.npy").read_bytes()[:-8], "t.npy")
    assert "not a whole .npy array" in cli.error("sum t.npy")


@pytest.mark.parametrize("name", ["t.npy", "t.parquet"])
def test_piped_or_compressed(cli, parquet, write, name):
    np.save("t.npy", np.arange(5))
    parquet(v=range(5))
    data = Path(name).read_bytes()
    write(gzip.compress(data), "packed")
    assert cli.json("sum - packed", data)["sum"] == 20
