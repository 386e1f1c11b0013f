"""Tables, CSV and plots."""

import csv
import io
from pathlib import Path
from xml.etree import ElementTree

import pytest

AWKWARD_KEYS = [
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    "-5",
    "007",
    "[bold]x",
    "$5-$10",
    r"$\frac$",
    "<b>&",
    "a\x1b[2J\nb",
]


@pytest.fixture
def awkward(write):
    text = io.StringIO()
    csv.writer(text).writerows([["=k", "v"], *([key, 1] for key in AWKWARD_KEYS)])
    write(text.getvalue())


def svg_texts(path="p.svg"):
    return {"".join(each.itertext()) for each in ElementTree.parse(path).iterfind(".//{*}text")}


def test_a_table_has_aligned_columns_and_bars(cli, write, monkeypatch):
    monkeypatch.setenv("COLUMNS", "36")
    write("city,v\n東京,8\nOslo,-4\n,2.5\nOslo,\n")
    assert cli.text("groupby t.csv --key city --column v").splitlines() == [
        "city       count   sum",
        "(missing)      1   2.5      |██▌",
        "Oslo           1  -4.0  ████|",
        "東京           1   8.0      |████████",
        "",
        "3 values, 1 missing, 3 groups",
    ]


def test_a_histogram_shows_its_closed_last_bin(cli):
    lines = cli.text("histogram --bins 2 --range 0 1", b"v\n0.5\n2\n").splitlines()
    assert [line.rstrip("█ ") for line in lines[1:3]] == ["[  0, 0.5)      0", "[0.5,   1]      1"]
    assert lines[-1] == "2 values, 0 missing, 1 in no bin"


def test_two_columns_are_a_grid_or_a_row_for_each_bin(cli, write):
    write("x,y\n0,0\n2,0\n2,0\n2,0\n2,0\n2,0\n0,4\n")
    line = "histogram t.csv --column x --column y --bins 2"
    assert cli.text(line).splitlines()[:3] == ["y, up to 4", "2 |····", "0 |····████"]
    assert cli.text(f"{line} --format csv").splitlines() == [
        "x_low,x_high,y_low,y_high,count",
        "0.0,1.0,0.0,2.0,1",
        "0.0,1.0,2.0,4.0,1",
        "1.0,2.0,0.0,2.0,5",
        "1.0,2.0,2.0,4.0,0",
    ]


def test_a_key_stays_text_in_the_terminal(cli, awkward):
    table = cli.text("groupby t.csv --key 1")
    assert "\x1b" not in table
    assert all(key in table for key in [*AWKWARD_KEYS[:-1], r"a\x1b[2J\nb"])
    assert r'"a\x1b[2J\nb" is not' in cli.error("sum - --column v", b'k,v\n1,"a\x1b[2J\nb"\n')


def test_a_key_stays_text_in_a_spreadsheet(cli, awkward):
    text = cli.text("groupby t.csv --key 1 --format csv")
    keys = {row[0] for row in csv.reader(io.StringIO(text))}
    assert keys == {"'=k", "'=1+1", "'@SUM(A1)", "'-2+3", *AWKWARD_KEYS[3:]}
    assert '\n"007",' in text


def test_a_key_stays_text_in_json_and_plots(cli, awkward):
    assert [key for key, _ in cli.groups("t.csv --key 1 --plot p.svg")] == sorted(AWKWARD_KEYS)
    assert svg_texts() >= {*AWKWARD_KEYS[:-1], r"a\x1b[2J\nb"}


@pytest.mark.parametrize(
    ("line", "labels"),
    [
        ("histogram --column km --log --weights fare --log-counts", {"km", "sum of fare", "10"}),
        ("histogram --column hour --column km", {"hour", "km", "count"}),
        ("bincount --bytes", {"byte", "count"}),
        ("groupby --key bike --column km --reduce sum,max", {"bike", "classic", "sum of km", "max of km"}),
        ("groupby --key minutes", {"minutes", "count"}),
    ],
)
def test_plots_have_labelled_axes(cli, line, labels):
    cli.text(f"{line} rides.csv --plot p.svg")
    assert svg_texts() >= labels


@pytest.mark.parametrize("rows", ["", "1,nan\n2,-inf\n3,-1\n"], ids=["no rows", "no finite sums"])
@pytest.mark.parametrize(
    "line",
    [
        "groupby --key x --column w",
        "bincount --column x --weights w",
        "histogram --column x --column x --weights w",
    ],
)
def test_plots_with_little_to_draw(cli, write, line, rows):
    write(f"x,w\n{rows}")
    cli.text(f"{line} t.csv --plot p.svg --log-counts")
    assert "sum of w" in svg_texts()


def test_many_names_are_cut_to_the_largest_but_a_series_is_whole(cli, write):
    write("name,year,v\n" + "".join(f"n{at},{1900 + at},{at}\n" for at in range(100)))
    cli.text("groupby t.csv --key name --column v --plot p.svg")
    assert {text for text in svg_texts() if text[1:].isdigit() and text[0] == "n"} == {
        f"n{at}" for at in range(60, 100)
    }
    assert "The 40 largest of 100 groups, by sum of v" in svg_texts()
    cli.text("groupby t.csv --key year --column v --plot p.svg")
    assert {"1900", "1999"} <= svg_texts()


def test_letters_that_the_font_lacks_are_not_lost_in_silence(cli, write):
    write("city\n東京\n")
    assert "font lacks some letters" in cli.run("groupby t.csv --key city --plot p.png")[2]
    cli.text("groupby t.csv --key city --plot p.svg")
    assert "東京" in svg_texts()


def test_a_merged_result_can_be_plotted_as_png(cli):
    cli.text("histogram rides.csv --column km --save a")
    cli.text("merge a --plot p.PNG")
    assert Path("p.PNG").read_bytes().startswith(b"\x89PNG")
