"""The answers, against fractions and NumPy."""

import csv
import random
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from samebits.cli._input import chunks
from samebits.cli._summaries import groups


def exact_sum(values):
    return sum(map(Fraction, values))


@pytest.fixture
def rides(cli, monkeypatch):
    """The sample's rows that have a fare, which the command reads in many batches."""
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 10_000)
    monkeypatch.setattr(chunks, "TAIL_BYTES", 100)
    monkeypatch.setattr(groups, "_LEAST_ROWS_PER_ADD", 300)
    return [row for row in csv.DictReader(Path("rides.csv").read_text().splitlines()) if row["fare"]]


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


@pytest.mark.parametrize(
    ("cells", "line", "result"),
    [
        ("0.1 0.2 0.3", "sum", "0.6"),
        ("1e100 3 -1e100", "sum", "3.0"),
        ("1.7e308 1.7e308 -1.7e308", "sum", "1.7e+308"),
        ("1.7e308 1.7e308", "sum", "inf"),
        ("1.7e308 1.7e308", "mean", "1.7e+308"),
        ("inf -inf", "sum", "nan"),
        ("", "mean", "nan"),
        (f"1 {2.0**-24} {2.0**-80}", "sum --dtype float32", repr(1 + 2.0**-23)),
        ("0.1 0.2", "sum --places 2", "0.30"),
        ("-0.05 -0.00 1.500 2e-2", "sum --places 2", "1.47"),
        ("0.00000001", "sum --places 8", "0.00000001"),
        ("0.1 0.2", "mean --places 1", "0.15"),
        ("92233720368547758.06 0.01", "sum --places 2", "92233720368547758.07"),
        ("9007199254740993 2", "sum --places 0", "9007199254740995"),
    ],
)
def test_is_exact(cli, write, device, cells, line, result):
    write("\n".join(["v", *cells.split()]))
    assert cli.text(f"{line} t.csv --device {device} --format csv").strip().split(",")[-1] == result


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1.005", "has more than 2 decimal places"),
        ("1.00000000000000000001", "has more than 2 decimal places"),
        ("1e-999", "has more than 2 decimal places"),
        ("1e999999999", "is too large for float64"),
        ("nan", "has no decimal value"),
    ],
)
def test_money_is_never_rounded(cli, write, cell, message):
    write(f"v\n1\n{cell}\n")
    assert f'line 3, column "v": "{cell}" {message}' in cli.error("sum t.csv --places 2")


def test_money_of_every_length(cli, write):
    dice = random.Random(3)
    amounts = [Decimal(dice.randrange(-(10**n), 10**n)).scaleb(-3) for n in range(1, 26) for _ in range(36)]
    write("k,v\n" + "".join(f"{key},{amount}\n" for key, amount in enumerate(amounts)))
    found = cli.json("groupby t.csv --key k --column v --places 3", parse_float=Decimal)["groups"]
    assert [group["sum"] for group in found] == amounts


def test_warns_of_a_whole_number_that_is_longer_than_the_result(cli, write):
    write("v\n9007199254740992\n9007199254740993\n")
    status, _, warning = cli.run("sum t.csv")
    assert status == 0
    assert 'line 3, column "v": "9007199254740993" has more digits than a float64 result' in warning


def test_groupby_two_keys_with_every_reduction(cli, rides, device):
    fares = defaultdict(list)
    for row in rides:
        fares[row["station"], row["bike"]].append(float(row["fare"]))
    expected = [
        (list(key), len(own), float(exact_sum(own)), float(exact_sum(own) / len(own)), min(own), max(own))
        for key, own in sorted(fares.items())
    ]
    flags = f"--key station --key bike --column fare --reduce sum,mean,count,min,max --device {device}"
    assert cli.groups(f"rides.csv {flags}") == expected


def test_groupby_many_groups_of_three_keys(cli, rides, device):
    expected = defaultdict(int)
    for row in rides:
        expected[row["km"], row["station"], row["hour"]] += int(row["fare"].replace(".", ""))
    found = cli.groups(
        f"rides.csv --key km --key station --key hour --column fare --places 2 --device {device}"
    )
    assert [(tuple(key), round(total * 100)) for key, count, total in found if count] == sorted(
        expected.items()
    )


@pytest.mark.parametrize(
    "keys",
    [
        ["", "-10", "-9", "0", "9", "10", "9" * 18],
        ["-0", "1", "10", "9"],
        ["", "-10", "-9", "0", "9", "10", "1" * 5000],
        ["010", "10", "9"],
        ["Z", "a", "\uffee", "😀"],
    ],
)
def test_keys_are_ordered_as_integers_or_else_as_bytes(cli, write, keys):
    write("k,v\n" + "".join(f"{key},1\n" for key in reversed(keys)))
    assert [key for key, _ in cli.groups("t.csv --key k")] == keys


def test_a_group_without_values_has_no_extremes(cli, write, device):
    write("k,v\na,\nb,-1\n")
    found = cli.groups(f"t.csv --key k --column v --reduce sum,mean,min,max --device {device}")
    assert found == [("a", 0, 0, "nan", None, None), ("b", 1, -1, -1, -1, -1)]


def test_a_column_can_be_both_key_and_value(cli, write):
    write("v\n2.0\n2\n2\n")
    assert cli.groups("t.csv --key v --column v") == [("2", 2, 4), ("2.0", 1, 2)]


def test_weighted_histogram_over_the_automatic_range(cli, rides, device):
    km, fares = column(rides, "km"), column(rides, "fare")
    counts, edges = np.histogram(km)
    bins = np.digitize(km, edges[1:-1])
    assert cli.json(f"histogram rides.csv --column km --weights fare --device {device}") == {
        "count": len(rides),
        "missing": 2000 - len(rides),
        "outside": 0,
        "edges": edges.tolist(),
        "counts": counts.tolist(),
        "sums": [float(exact_sum(fares[bins == at])) for at in range(10)],
    }


def test_histogram_of_two_columns(cli, rides, device):
    counts, *edges = np.histogram2d(column(rides, "hour"), column(rides, "fare"), (4, 3), ((6, 22), (-10, 5)))
    flags = "--column hour --bins 4 --range 6 22 --column fare --bins 3 --range -1e1 5"
    found = cli.json(f"histogram rides.csv {flags} --device {device}")
    assert (found["counts"], found["outside"]) == (counts.tolist(), len(rides) - counts.sum())
    assert found["edges"] == [each.tolist() for each in edges]


@pytest.mark.parametrize(
    ("cells", "flags", "edges", "counts", "outside"),
    [
        ("49 98", "--range 0 98", [0, 49, 98], [0, 2], 0),
        ("1 3 nan inf", "", [1, 2, 3], [1, 1], 2),
        ("5 5", "", [4.5, 5, 5.5], [0, 2], 0),
        ("", "", [0, 0.5, 1], [0, 0], 0),
        ("0.001 0.01 0.1 1 0 -1", "--log", [0.001, 0.01, 0.1, 1], [1, 1, 2], 2),
    ],
)
def test_histogram_edges(cli, write, device, cells, flags, edges, counts, outside):
    write("\n".join(["v", *cells.split()]))
    found = cli.json(f"histogram t.csv --bins {len(counts)} {flags} --device {device}")
    assert (found["edges"], found["counts"], found["outside"]) == (edges, counts, outside)


@pytest.mark.parametrize("command", ["histogram --range 0 2 --bins 2", "bincount"])
def test_weights_as_money(cli, write, device, command):
    write("x,w\n1,0.1\n1,0.2\n0,\n")
    found = cli.json(f"{command} t.csv --column x --weights w --places 2 --device {device}", parse_float=str)
    assert (found["sums"], found["missing"]) == (["0.00", "0.30"], 1)


def test_bincount_grows_with_its_values(cli, write, rides, device):
    write("v\n" + "".join(f"{value // 7}\n" for value in range(7000)))
    assert cli.json(f"bincount t.csv --device {device}")["counts"] == [7] * 1000
    assert cli.json(f"bincount t.csv --minlength 1002 --device {device}")["counts"] == [7] * 1000 + [0, 0]


@pytest.mark.parametrize(
    ("cell", "advice"), [("-1", "groupby"), (2**63 - 1, "groupby"), ("1.5", "histogram")]
)
def test_bincount_refuses_what_is_no_bin(cli, write, cell, advice):
    write(f"v\n2.0\n{cell}\n")
    message = cli.error("bincount t.csv")
    assert "line 3" in message
    assert f"use {advice}" in message


def test_bytes_are_counted_as_stored(cli, write, device):
    data = b"\x1f\x8b" + random.Random(1).randbytes(5000)
    write(data)
    found = cli.json(f"bincount --bytes t.csv - --device {device}", data)
    assert found["counts"] == [2 * data.count(byte) for byte in range(256)]


def test_demo(cli, device):
    results = cli.json(f"demo --size 200000 --runs 3 --threads 3 --device {device}")["results"]
    plain, atomics, ours = results
    generator = np.random.default_rng(1)
    keys = generator.integers(8, size=200_000, dtype=np.int32)
    # Multiples of 2^-24, so float64 adds them exactly.
    exact = generator.random(200_000, np.float32)[keys == 0].sum(dtype=np.float64)
    assert (ours["updates_lost"], ours["distinct_results"], ours["first_bin_sum"]) == (
        0,
        1,
        np.float32(exact),
    )
    assert (atomics["updates_lost"], atomics["first_bin_sum"]) == (0, pytest.approx(exact, rel=1e-3))
    # CPU threads need not overlap, but the threads of a warp always do.
    assert (device == "cuda") <= plain["updates_lost"] < 200_000


def test_demo_loses_nothing_on_one_thread(cli):
    plain, atomics, _ = cli.json("demo --size 1000 --threads 1 --device cpu")["results"]
    assert (plain["updates_lost"], plain["first_bin_sum"]) == (0, atomics["first_bin_sum"])
