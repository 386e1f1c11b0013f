"""Folders of Parquet files."""

import os
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.usefixtures("any_batch_size")


def test_a_folders_name_is_a_column(cli, write):
    table = pa.table({"area": ["north", "a/b é", None, "north"], "year": [10, 9, 9, 9], "v": [1, 2, 4, 8]})
    pq.write_to_dataset(table, "sales", partition_cols=["area", "year"])
    write("", "sales/_SUCCESS")
    write("x", "sales/.part.crc")
    assert cli.groups("sales --key area --column v") == [("", 1, 4), ("a/b é", 1, 2), ("north", 2, 9)]
    assert cli.groups("sales/ --key YEAR") == [(9, 3), (10, 1)]
    assert cli.json("sum sales --column year")["sum"] == 37
    assert cli.json("sum sales -", b"v\n0.5\n")["sum"] == 15.5
    assert cli.json("histogram sales --column v --bins 2")["counts"] == [3, 1]


def test_each_file_keeps_its_own_types(cli, parquet):
    parquet("d/a.parquet", v=pa.array([Decimal("1.5")]))
    parquet("d/more/b.parquet", other=["x"], v=pa.array([Decimal("100.125")]))
    assert cli.json("sum d --column v", parse_float=str)["sum"] == "101.625"


def test_a_code_in_a_folders_name_keeps_its_zeros(cli, parquet):
    parquet("d/zip=007/a.parquet", v=[1])
    parquet("d/zip=7/a.parquet", v=[2, 2, 2, 2])
    parquet("d/a.parquet", v=[4])
    assert cli.groups("d --key zip") == [("", 1), ("007", 1), ("7", 4)]


def test_only_the_folders_inside_the_named_one_are_columns(cli, parquet):
    parquet("_year=1/area=north/a.parquet", v=[1])
    assert 'there is no column "_year"; it has "v", "area"' in cli.error("groupby _year=1 --key _year")


def test_a_fault_names_its_file(cli, parquet, write):
    parquet("d/k=1/a.parquet", v=["1"])
    parquet("d/k=2/a.parquet", v=["1", "x"])
    assert 'd/k=2/a.parquet, row 2, column "v"' in cli.error("sum d")
    write("v\n1\n", "d/more.csv")
    assert "d/more.csv is not Parquet" in cli.error("sum d")


def test_a_folder_whose_files_are_not_its_rows_is_refused(cli, parquet):
    os.makedirs("d/_temporary")
    assert "d holds no files" in cli.error("sum d")
    parquet("d/a.parquet", v=[1])
    os.mkdir("d/_delta_log")
    assert "Delta Lake" in cli.error("sum d")
