"""Files that earlier releases wrote with --save. They stand for the ones that users keep, so they must never
be written again."""

import json
import shutil
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

HERE = Path(__file__).parent

# Each file in printed.json was saved by one of these jobs, from the inputs of write_inputs.
JOBS = {
    "floats-sum": "sum floats.csv --column v --missing 1e300",
    "floats-mean-float16": "mean floats.csv --column w --dtype float16",
    "floats-std": "std floats.csv --column w --ddof 1",
    "floats-weighted-sum": "sum floats.csv --column v --weights w",
    "floats-everything": "groupby floats.csv --key k --column v --reduce sum,mean,var,std,min,max",
    "floats-extremes": "groupby floats.csv --key k --key x --column v --reduce min,max",
    "floats-weighted": "groupby floats.csv --key k --column v --weights w --reduce sum,mean,max",
    "floats-counted": "groupby floats.csv --key k --column v --reduce count",
    "floats-grid": "histogram floats.csv --column x --column w --bins 2 --range 0 4 --weights v",
    "floats-log": "histogram floats.csv --column w --log --range 0.1 10 --bins 2",
    "floats-bincount": "bincount floats.csv --column x --weights v --minlength 6",
    "bytes": "bincount floats.csv --bytes",
    "money-everything": "groupby money.csv --key k --column v --places 2 --reduce sum,mean,var,min,max",
    "money-weighted": "sum money.csv --column v --weights x --places 2",
    "money-histogram": "histogram money.csv --column x --range 0 4 --bins 2 --weights v --places 2",
    "integers": "groupby typed.parquet --key k --column signed --reduce sum,mean,std,min,max",
    "unsigned": "groupby typed.parquet --key k --column unsigned --reduce mean,max",
    "integers-histogram": "histogram typed.parquet --column x --range 0 4 --bins 2 --weights x",
    "wide": "groupby typed.parquet --key k --column v --reduce sum,mean,var,min,max",
    "wide-with-places": "sum typed.parquet --column v --places 12",
    "wide-histogram": "histogram typed.parquet --column x --range 0 4 --bins 2 --weights v",
    "mixed": "groupby typed.parquet floats.csv --key k --column v --reduce sum,mean,std,min,max",
    "mixed-weighted": "mean typed.parquet money.csv --column v --weights x",
    "mixed-histogram": "histogram typed.parquet money.csv --column x --range 0 4 --bins 2 --weights v",
    "typed-keys": "groupby typed.parquet --key day --key instant --key clock --key flag --key v --key x",
    "no-rows": "groupby empty.csv --key k --column v --reduce sum,var,min",
    "no-rows-histogram": "histogram empty.csv --column x --range 0 1 --bins 1 --weights v",
}


def write_inputs():
    Path("empty.csv").write_text("k,x,v\n")
    Path("money.csv").write_text("k,x,v\na,1,€0.10\na,3,€0.20\nb,2,-€7.25\nc,1,\n")
    rows = "a,1,2,1e300\na,3,0.5,0.1\na,0,3,5e-324\nb,1,1,-0.0\nb,2,2,0\nc,4,1,inf\nd,4,1,nan\ne,0,1,\n"
    Path("floats.csv").write_text(f"k,x,w,v\n{rows}")
    wide = [Decimal("-12345678901234567890123.45"), Decimal("0.0000000001"), Decimal(7), None]
    columns = {
        "k": ["a", "b", "b", "f"],
        "x": [1, 3, 4, None],
        "signed": [-(2**60), 2**53 + 1, 5, None],
        "unsigned": pa.array([2**64 - 1, 2**63, 1, None], pa.uint64()),
        "v": pa.array(wide, pa.decimal128(38, 10)),
        "day": [date(2024, 2, 29), date(1960, 1, 1), None, date(2024, 2, 29)],
        "instant": pa.array([datetime(2024, 1, 2, 3, tzinfo=UTC)] * 4, pa.timestamp("ms", "+09:00")),
        "clock": [time(9, 30)] * 4,
        "flag": [True, False, None, True],
    }
    pq.write_table(pa.table(columns), "typed.parquet")


# What the release that saved each file printed for it.
PRINTED = json.loads((HERE / "printed.json").read_text())


@pytest.mark.parametrize("name", PRINTED)
def test_an_old_file_opens_whole_and_merges_with_a_new_one(cli, name):
    shutil.copy(HERE / name, "old")
    assert cli.json("merge old --save migrated") == PRINTED[name]

    write_inputs()
    job = JOBS[Path(name).stem]
    assert cli.json(f"{job} --save new") == PRINTED[name]
    assert Path("new").read_bytes()[8] == Path("migrated").read_bytes()[8] == 3
    files = " ".join(word for word in job.split() if word.endswith((".csv", ".parquet")))
    assert cli.json("merge old new") == cli.json("merge migrated new") == cli.json(f"{job} {files}")
