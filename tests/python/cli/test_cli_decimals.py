"""Parquet's decimals are exact at any precision. The expected values come from fractions."""

import random
import shutil
from decimal import Decimal
from fractions import Fraction
from itertools import permutations
from pathlib import Path

import pyarrow as pa
import pytest

from samebits.cli._summaries import groups

pytestmark = pytest.mark.usefixtures("any_batch_size")

FIXTURES = Path(__file__).parent / "version_1"
EVERY_REDUCTION = "--key k --column v --reduce sum,mean,min,max"


def decimals(texts, precision=38, scale=2, bits=128):
    if not hasattr(pa, f"decimal{bits}"):
        pytest.skip(f"this pyarrow has no decimal{bits}")
    values = [None if text == "null" else Decimal(text) for text in texts.split()]
    return pa.array(values, getattr(pa, f"decimal{bits}")(precision, scale))


def result(cli, line):
    return cli.text(f"{line} --format csv").strip().split(",")[-1]


@pytest.mark.parametrize(
    ("texts", "precision", "scale", "line", "expected"),
    [
        ("90071992547409.93 -90071992547409.92", 18, 2, "sum", "0.01"),
        ("90071992547409.93 -90071992547409.92", 18, 2, "mean", "0.005"),
        ("12.000000000000000001 0.5", 38, 18, "sum", "12.500000000000000001"),
        ("12.000000000000000001 0.5 1 2", 38, 18, "sum --places 18", "15.500000000000000001"),
        ("1 2 12.5 null 3", 38, 2, "sum --places 18", "18.500000000000000000"),
        ("1 2 100000000000000000000.5", 38, 10, "sum --places 1", "100000000000000000003.5"),
        (f"{'9' * 18} " * 20, 18, 0, "sum", str(20 * (10**18 - 1))),
        (f"{'9' * 18} " * 20, 18, 0, "sum --places 0", str(20 * (10**18 - 1))),
        ("", 10, 2, "sum", "0.00"),
        ("null", 10, 2, "mean", "nan"),
        # Just above a tie in float32, by less than float64 can hold.
        ("16777217 0.000000000000000001", 38, 18, "sum --dtype float32", "16777218.0"),
        ("16777219 -0.000000000000000001", 38, 18, "sum --dtype float32", "16777218.0"),
        ("70000", 10, 0, "sum --dtype float16", "inf"),
        ("9007199254740993 9007199254740992", 20, 0, "sum --missing 9007199254740992", "9007199254740993"),
        (
            "-1.5 2 3",
            38,
            20,
            "sum --missing -1.50 --missing 2.000000000000000000001 --missing 1e99",
            "5." + "0" * 20,
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_is_exact(cli, parquet, device, texts, precision, scale, line, expected):
    parquet(v=decimals(texts, precision, scale))
    assert result(cli, f"{line} t.parquet --device {device}") == expected


def test_places_never_round_a_decimal(cli, parquet):
    parquet(v=decimals("1.25 2 3 1.255", scale=3))
    assert 'row 4, column "v": "1.255" has more than 2 decimal places' in cli.error(
        "sum t.parquet --places 2"
    )
    assert result(cli, "sum t.parquet --places 2 --missing 1.255") == "6.25"


def random_rows(dice, precision, scale):
    """Few distinct values of every length, so that extremes tie in their high words and in all."""
    base = dice.randrange(10**precision // 2)
    pool = [dice.randrange(10 ** dice.randrange(precision + 1)) for _ in range(6)] + [
        base,
        base + 1,
        10**precision - 1,
    ]
    return [
        (dice.randrange(4), Decimal(f"{dice.choice('+-')}{dice.choice(pool)}e-{scale}")) for _ in range(24)
    ]


def expected_groups(rows):
    by_key = {key: [Fraction(value) for own, value in rows if own == key] for key, _ in rows}
    return [
        (key, len(own), sum(own), Fraction(repr(float(sum(own) / len(own)))), min(own), max(own))
        for key, own in sorted(by_key.items())
    ]


def found_groups(cli, line):
    return [tuple(group.values()) for group in cli.json(line, parse_float=Fraction)["groups"]]


@pytest.mark.parametrize(
    ("bits", "precision", "scale"),
    [
        (32, 9, 3),
        (64, 18, 18),
        (128, 18, 2),
        (128, 19, 0),
        (128, 38, 30),
        (256, 5, 1),
        (256, 76, 0),
        (256, 76, 70),
    ],
)
def test_every_reduction_at_every_width(cli, parquet, monkeypatch, device, bits, precision, scale):
    monkeypatch.setattr(groups, "_LEAST_ROWS_PER_ADD", 1)
    rows = random_rows(random.Random(precision), precision, scale)
    texts = " ".join(str(value) for _, value in rows)
    parquet(k=[key for key, _ in rows] + [9], v=decimals(f"{texts} null", precision, scale, bits))
    expected = [*expected_groups(rows), (9, 0, 0, "nan", None, None)]
    assert found_groups(cli, f"groupby t.parquet {EVERY_REDUCTION} --device {device}") == expected


@pytest.fixture
def mixed_rows(parquet):
    """Files a, b and c have decimals of three scales, and d has integers."""
    dice, all_rows = random.Random(5), []
    for name, (precision, scale) in {"a": (76, 0), "b": (76, 76), "c": (12, 2), "d": (18, 0)}.items():
        rows = [(key + (name == "d"), value) for key, value in random_rows(dice, precision, scale)]
        cells = decimals(" ".join(str(value) for _, value in rows), precision, scale, 256)
        parquet(name, k=[key for key, _ in rows], v=cells.cast(pa.int64()) if name == "d" else cells)
        all_rows += rows
    return all_rows


@pytest.mark.parametrize("order", ["a b c d", "d c b a"])
def test_scales_and_integers_mix_in_files_and_in_shards(cli, mixed_rows, order):
    expected = expected_groups(mixed_rows)
    assert found_groups(cli, f"groupby {order} {EVERY_REDUCTION} --save whole") == expected
    for name in order.split():
        cli.text(f"groupby {name} {EVERY_REDUCTION} --save {name}.part")
    assert found_groups(cli, f"merge {order.replace(' ', '.part ')}.part --save all") == expected
    assert Path("all").read_bytes() == Path("whole").read_bytes()


@pytest.mark.parametrize("job", ["bincount", "histogram --range 0 4 --bins 5"])
def test_weights(cli, mixed_rows, device, job):
    expected = [total for _, _, total, *_ in expected_groups(mixed_rows)]
    line = f"{job} --column k --weights v --device {device}"
    assert cli.json(f"{line} a b c d", parse_float=Fraction)["sums"] == expected
    cli.text(f"{line} d --save one")
    cli.text(f"{line} a b c --save other")
    assert cli.json("merge one other", parse_float=Fraction)["sums"] == expected


def test_weights_in_a_grid_and_outside_it(cli, parquet):
    parquet(x=[0, 2, 2, 3, None, float("nan")], y=[1, 0, 2, 0, 0, 0], v=decimals("0.1 0.2 0.4 8 16 32"))
    found = cli.json(
        "histogram t.parquet --column x --column y --bins 2 --range 0 2 --weights v", parse_float=str
    )
    assert (found["sums"], found["outside"]) == ([["0.00", "0.10"], ["0.20", "0.40"]], 2)


def test_a_histograms_money_has_no_limit_on_its_totals(cli, write):
    write(f"x,y,v\n0,1,{2**62}\n0,1,{2**62}\n0,1,1\n9,0,5\n")
    line = "histogram t.csv --column x --column y --bins 1 --bins 2 --range 0 1 --weights v --places 0"
    assert cli.json(line)["sums"] == [[0, 2**63 + 1]]


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("sum --column v", "3.51"),
        ("mean --column v", "0.8775"),
        ("groupby --key k --column v --reduce min", "-90071992547409.92"),
        ("histogram --column k --range 0 1 --bins 1 --weights v", "3.51"),
    ],
)
def test_decimals_beside_floats_are_rounded_once(cli, parquet, write, job, expected):
    parquet("a", k=[1, 1], v=decimals("90071992547409.93 -90071992547409.92"))
    parquet("b", k=[1], v=[0.5])
    parquet("c", k=[1], v=[3])
    for name in "abc":
        cli.text(f"{job} {name} --save {name}.part")
    for order in permutations("abc"):
        assert result(cli, f"{job} {' '.join(order)}") == expected
        assert result(cli, "merge " + " ".join(f"{name}.part" for name in order)) == expected


@pytest.mark.parametrize("special", ["inf", "-inf", "nan"])
def test_a_special_value_beside_decimals_stays(cli, parquet, special):
    parquet(v=decimals("1"))
    assert cli.json("sum t.parquet -", f"v\n{special}\n".encode())["sum"] == special


def test_signed_beside_unsigned_integers_are_exact(cli, parquet):
    parquet("a", v=pa.array([2**64 - 1], pa.uint64()))
    parquet("b", v=[-2])
    parquet("c", v=pa.nulls(2))
    assert result(cli, "sum a b c") == str(2**64 - 3)


def test_a_decimal_is_binned_on_its_own_side_of_an_edge(cli, parquet):
    tiny = "0" * 20 + "1"
    parquet(v=decimals(f"0.1 0.0{'9' * 21} 0.1{'9' * 21} 0.2 0.3 0.3{tiny}", scale=25))
    found = cli.json("histogram t.parquet --range 0.1 0.3 --bins 2")
    assert (found["edges"], found["counts"], found["outside"]) == ([0.1, 0.2, 0.3], [2, 2], 2)
    assert cli.json("histogram t.parquet --bins 2")["counts"] == [3, 3]


def test_version_1_merges_with_decimals(cli, parquet):
    shutil.copy(FIXTURES / "sum.part", "old")
    parquet(v=decimals("-0.6"))
    cli.text("sum t.parquet --save new")
    assert cli.json("merge old new")["sum"] == float(sum(map(Fraction, [0.1, 0.2, 0.3, "-0.6"])))
