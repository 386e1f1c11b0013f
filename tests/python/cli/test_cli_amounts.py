"""Numbers in text: money, marks that could mean two things, and markers of missing values."""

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
        "\u0664",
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


@pytest.mark.parametrize(
    ("cells", "delimiter", "total"),
    [
        ("12,50|3,25", ";", "15.75"),
        ('"1,300.25"|2', ",", "1302.25"),
        ('"12,50"|"3,25"', ",", "15.75"),
        ("1,250|0,5", ";", "1.75"),
        ("1,250|0.5", ";", "1250.5"),
        ("1.250|" + "0|" * 300 + "0,5", ";", "1250.5"),
        ("1,250|" + "0|" * 300 + "0,5", "\t", "1.75"),
        ("0,250|1,250", ";", "1.5"),
        ("1.234.567|1.000", ";", "1235567"),
        ("12,34,567|1,000", ";", "1235567"),
        ("1 234,5|1\u00a0000", ";", "2234.5"),
        ("1'234.5|1", ";", "1235.5"),
        ("($1,234.50)|$1", ";", "-1233.5"),
        ("1,5e3|\uff14", ";", "1504"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_marks_with_only_one_reading_need_no_flag(cli, column, cells, delimiter, total):
    column(cells, delimiter)
    assert cli.json(SUM)["sum"] == cli.json(f"{SUM} --places 3")["sum"] == float(total)


@pytest.mark.parametrize(("cells", "delimiter"), [("1,250", ";"), ('"1,250"|7', ","), ("1,250|12,400", "\t")])
def test_a_comma_with_two_readings_stays_a_question(cli, column, cells, delimiter):
    column(cells, delimiter)
    assert 'line 2, column "v": "1,250" has two readings' in cli.error(SUM)


@pytest.mark.parametrize("cells", ["1,5|1.5", "1.5|1,5", "1,234.5|1.234,5", "1,25,0"])
def test_marks_that_contradict_each_other_are_refused(cli, column, cells):
    column(cells)
    assert "is not a number; its marks do not fit" in cli.error(SUM)


def test_each_column_and_file_has_its_own_mark(cli, write, column):
    write("w;v\n0.5;1,5\n")
    column("2.5", name="u.csv")
    assert cli.json(f"{SUM} --weights w")["sum"] == 0.75
    assert cli.json(f"{SUM} u.csv")["sum"] == 4


@pytest.mark.parametrize(
    ("cell", "flags", "total"), [("$1,204.50", "--thousands ,", 2409), ("12,50 €", "--decimal ,", 25)]
)
def test_a_comma_in_a_file_of_one_column_is_a_mark(cli, write, cell, flags, total):
    write(f"v\n{cell}\n{cell}\n")
    assert cli.json(SUM)["sum"] == cli.json(f"{SUM} {flags}")["sum"] == total


@pytest.mark.parametrize("digits", [17, 19, 21, 40, 300])
def test_long_whole_numbers_lose_no_digit(cli, write, digits):
    large = 10 ** (digits - 1) + 7
    write(f"k,v\n2,{large + 1}\n2,-{large}\n")
    for job, last in [
        ("sum", "1.0"),
        ("sum --places 0", "1"),
        ("mean", "0.5"),
        ("sum --weights k", "2.0"),
        ("groupby --key k", "1.0"),
    ]:
        assert cli.run(f"{job} t.csv --column v --format csv")[1].endswith(f",{last}\n")
    write(f"v\n{large}\n{large + 2}\n")
    assert cli.run("var t.csv --format csv")[1].endswith(",1.0\n")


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
    assert 'or --decimal ","' in message


def test_either_flag_settles_a_point(cli, column):
    column("1.250|980|12.400")
    assert cli.json(f"{SUM} --decimal .")["sum"] == 993.65
    for flags in ("--decimal ,", "--thousands .", "--decimal , --thousands ."):
        assert cli.json(f"{SUM} {flags}")["sum"] == 14630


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
