"""Numbers in text: money, marks that could mean two things, and markers of missing values."""

from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("any_batch_size")

SUM = "sum t.csv --column v"


@pytest.fixture
def column(write):
    def write_column(cells, delimiter=";", name="t.csv"):
        write(f"k{delimiter}v\n" + "".join(f"a{delimiter}{cell}\n" for cell in cells.split("|")), name)

    return write_column


@pytest.mark.parametrize(
    ("cells", "flags", "total"),
    [
        ("$12.50|$7.25|-$3.00", "", "16.75"),
        ("$12.50| 7.25 |$-3.00|", "", "16.75"),
        ("20.00|(4.50)", "", "15.50"),
        ("£20|(£4.50)|£(1)|£ ( .50 )", "", "14.00"),
        ("20.00|4.50-|\N{MINUS SIGN}2.|\N{EN DASH}1", "", "12.50"),
        ("1.204,50\u00a0€|-4,25 €|(0,25) EUR", "--decimal , --thousands .", "1200.00"),
        ("USD 1,000.10|-US$0.20", "--thousands ,", "999.90"),
        ("CHF 1'000.05|CHF -0.05", '--thousands "\'"', "1000.00"),
        ("Rs.500|Rs. 0.50", "", "500.50"),
        ("¥100|\N{FULLWIDTH YEN SIGN}50", "", "150.00"),
        ("$1|n/a|($200)|€0", "--missing n/a --missing -200 --missing 0", "1.00"),
    ],
)
def test_money_is_read_as_written(cli, column, cells, flags, total):
    column(cells)
    assert cli.json(f"{SUM} {flags} --places 2", parse_float=str)["sum"] == total
    assert cli.json(f"{SUM} {flags}")["sum"] == float(total)


@pytest.mark.parametrize(
    "cell",
    [
        "(-4)",
        "-(4)",
        "(4",
        "-$-4",
        "$4€",
        "$4k",
        "4 M$",
        "4 KGS",
        "4 CR",
        "4%",
        "12.-",
        "3-4",
        "about 4",
        "\uff14",
    ],
)
def test_an_amount_that_cannot_be_read_is_never_advised_away(cli, column, cell):
    column(f"$1|{cell}")
    message = cli.error(SUM)
    assert f'line 3, column "v": "{cell}" is not a number' in message
    assert "--missing" not in message


@pytest.mark.parametrize("cell", ["#DIV/0!", "$ -", "--", "-"])
def test_the_advice_on_a_cell_without_an_amount_can_be_followed(cli, column, cell):
    column(f"$1|{cell}")
    flag = cli.error(SUM).split("; add ")[1].removesuffix(" to skip it\n")
    assert cli.json(f"{SUM} {flag}") == {"count": 1, "missing": 1, "sum": 1}


def test_the_advice_on_marks_sees_through_the_currency(cli, column):
    column("($1,234.50)")
    assert 'add --thousands "," to read it as -1234.50' in cli.error(SUM)


@pytest.mark.parametrize(
    ("cell", "flags", "total"), [("$1,204.50", '--thousands ","', 2409), ("12,50 €", '--decimal ","', 25)]
)
def test_a_comma_in_a_file_of_one_column_may_be_a_mark(cli, write, cell, flags, total):
    write(f"v\n{cell}\n{cell}\n")
    message = cli.error(SUM)
    assert (f"add {flags}" in message, "--skip" in message) == (True, False)
    assert cli.json(f"{SUM} {flags}")["sum"] == total


@pytest.mark.parametrize("other", ["€2", "C$2", "2 USD", "2¢"])
@pytest.mark.parametrize("job", ["sum", "groupby --key k", "histogram"])
def test_currencies_are_not_mixed(cli, column, job, other):
    column(f"$1|3|{other}")
    assert 'line 4, column "v": this amount is in' in cli.error(f"{job} t.csv --column v")
    column("$1")
    column(other, name="u.csv")
    assert "an earlier one in $" in cli.error(f"{job} t.csv u.csv --column v")


def test_shards_remember_their_currency(cli):
    for name, cell in {"plain": "1", "dollars": "$2", "euros": "€4"}.items():
        cli.text(f"sum --save {name}", f"v\n{cell}\n".encode())
    assert cli.json("merge plain dollars --save both")["sum"] == 3
    assert "their currency ($ and €)" in cli.error("merge both euros")
    assert [Path(name).read_bytes()[8] for name in ("plain", "dollars")] == [1, 2]


@pytest.mark.parametrize("job", ["sum", "sum --places 3", "mean", "histogram", "groupby --key k"])
@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [
        ("1.250|980|12.400", ";"),
        ("1.250|980|12.400", "\t"),
        ("-1.255||2.375", ";"),
        ("1.250 €|980 €", ","),
        ("(1.250)|" + "7|" * 300, ";"),
    ],
    ids=["semicolons", "tabs", "all alike", "money", "long"],
)
def test_a_point_that_may_mark_thousands_is_refused(cli, column, job, cells, delimiter):
    column(cells, delimiter)
    message = cli.error(f"{job} t.csv --column v")
    assert 'line 2, column "v"' in message
    assert 'add --decimal "."' in message
    assert '--decimal "," --thousands "."' in message


def test_either_flag_settles_a_point(cli, column):
    column("1.250|980|12.400")
    assert cli.json(f"{SUM} --decimal .")["sum"] == 993.65
    assert cli.json(f"{SUM} --decimal , --thousands .")["sum"] == 14630


@pytest.mark.parametrize(
    ("cells", "delimiter", "total"),
    [
        ("1.250|" + "0|" * 300 + "2.5", ";", 3.75),
        ("1.250|0.250", ";", 1.5),
        ("1.250|1000.250", ";", 1001.5),
        ("1.5e1|2", ";", 17),
        ("1.250|980", ",", 981.25),
        ("1.250|2.500", "\t", 3.75),
        ("1.125|2", "\t", 3.125),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_the_rest_of_the_file_can_settle_a_point(cli, column, cells, delimiter, total):
    column(cells, delimiter)
    assert cli.json(SUM)["sum"] == total


@pytest.mark.parametrize(
    ("marker", "same", "neighbour", "flags"),
    [
        (2**53, "9.007199254740992e15", 2**53 + 1, "--places 0"),
        (2**53 + 1, f"{2**53 + 1}.0", 2**53, "--places 0"),
        (2**53 + 1, f"{2**53 + 1}.0", 2**53, ""),
        (2**53, f"{2**53}.00", 2**53 + 1, ""),
        ("0.1", "0.10", "0.10000000000000001", "--places 17"),
        ("-999.9", "-9.998999999999999773e+02", "-999.90000000000000001", ""),
        ("0", "-0.0", "1e-999", ""),
    ],
)
def test_a_marker_matches_its_own_value_only(cli, column, marker, same, neighbour, flags):
    column(f"{same}|{same}|{neighbour}")
    status, table, _ = cli.run(f"{SUM} --missing {marker} {flags} --format csv")
    assert (status, table.splitlines()[1].split(",")[:2]) == (0, ["1", "2"])


def test_a_marker_in_brackets_is_no_negative_number(cli, column):
    column("(1)|-1")
    assert cli.json(f"{SUM} --missing '(1)'") == {"count": 1, "missing": 1, "sum": -1}


@pytest.mark.parametrize(
    ("dtype", "marker", "value"), [("f8", 2**53 + 1, 2**53), ("f4", 2**24 + 1, 2**24), ("f4", 1e-50, 0)]
)
def test_a_marker_that_the_type_cannot_hold_gets_a_warning(cli, dtype, marker, value):
    np.save("t.npy", np.array([value], dtype))
    status, table, warning = cli.run(f"sum t.npy --missing {marker} --format csv")
    assert (status, table.splitlines()[1]) == (0, f"1,0,{float(value)}")
    assert f"add --missing {value} to skip it" in warning
    assert cli.json(f"sum t.npy --missing {value}")["missing"] == 1
