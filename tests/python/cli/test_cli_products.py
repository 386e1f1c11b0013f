"""var, std and --weights."""

import csv
import math
import statistics
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest


def rides(*names):
    with open("rides.csv") as file:
        return [[row[name] for name in names] for row in csv.DictReader(file) if row[names[-1]]]


def test_var_and_std(cli, device):
    minutes = [float(text) for (text,) in rides("minutes")]
    assert cli.json(f"var rides.csv --column minutes --device {device}")["var"] == statistics.pvariance(
        minutes
    )
    assert cli.json(f"std rides.csv --column minutes --ddof 1 --device {device}")["std"] == statistics.stdev(
        minutes
    )


def test_weighted_sums_and_means_by_key(cli, device):
    rows = rides("station", "km", "minutes")
    for station, count, total, mean in cli.groups(
        f"rides.csv --key station --column km --weights minutes --reduce sum,mean --device {device}"
    ):
        pairs = [(Fraction(float(x)), Fraction(float(w))) for key, x, w in rows if key == station and x]
        exact = sum(x * w for x, w in pairs)
        assert (count, total, mean) == (
            len(pairs),
            float(exact),
            float(exact / sum(w for _, w in pairs)),
        )


def test_places_keep_products_exact(cli, write):
    write("price,quantity\n0.10,3\n0.20,0.5\n7,\n")
    result = cli.json("sum t.csv --column price --weights quantity --places 2", parse_float=Decimal)
    assert result == {"count": 2, "missing": 1, "sum": Decimal("0.4")}
    write("x\n10000000.1\n10000000.2\n10000000.3\n")
    assert cli.json("std t.csv --places 1 --ddof 1")["std"] == 0.1


def test_wide_integers_and_decimals(cli, parquet):
    prices = [Decimal("-12345678901234567890123.45"), Decimal("0.01"), Decimal("-0.07")]
    counts = [2**63 - 1, -3, 5]
    parquet(price=pa.array(prices, pa.decimal128(30, 2)), n=counts, w=[0.0, math.inf, 1.0])
    total = cli.json("sum t.parquet --column price --weights n", parse_float=Fraction)["sum"]
    assert total == sum(Fraction(x) * n for x, n in zip(prices, counts, strict=True))
    assert cli.json("var t.parquet --column price")["var"] == float(
        statistics.pvariance(map(Fraction, prices))
    )
    assert cli.text("sum t.parquet --column n --weights w --format csv").endswith("-inf\n")


def test_shards_merge(cli, write, tmp_path, any_batch_size):
    write("k,x\na,1e15\nb,2\na,1000000000000002\n", "one.csv")
    write("k,x\nc,nan\na,1000000000000004\n", "two.csv")
    job = "--key k --column x --reduce sum,var,std,max --ddof 1"
    for name in ("one", "two"):
        cli.text(f"groupby {name}.csv {job} --save {name}.part")
    whole = cli.text(f"groupby one.csv two.csv {job} --format csv --save whole.part")
    assert cli.text("merge two.part one.part --format csv --save merged.part") == whole
    assert (tmp_path / "merged.part").read_bytes() == (tmp_path / "whole.part").read_bytes()
    assert cli.groups(f"one.csv two.csv {job}")[0][3:5] == (4, 2)
    cli.text("groupby two.csv --key k --column x --reduce sum,var,std,max --save two.part")
    assert "--ddof (1 and 0)" in cli.error("merge one.part two.part")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("var rides.csv --column km --ddof -1", "not a whole number"),
        ("groupby rides.csv --key station --column km --ddof 1", "--ddof applies to"),
        ("groupby rides.csv --key station --column km --reduce var --weights km", "--weights applies to"),
        ("groupby rides.csv --key station --weights km", "--weights applies to"),
        ("mean rides.csv --column km --weights nothing", "nothing"),
    ],
)
def test_bad_flags(cli, line, message):
    assert message in cli.error(line)
