"""Text files as people save them."""

import bz2
import csv
import gzip
import io
import lzma
import random
from collections import Counter

import pyarrow as pa
import pytest

from samebits.cli._input import chunks

pytestmark = pytest.mark.usefixtures("any_batch_size")

CLEAN = "city,amount\nZürich,1234.5\nOslo,-2\nZürich,0.25\n"
GROUPS = [("Oslo", 1, -2), ("Zürich", 2, 1234.75)]
BY_CITY = "t.csv --key city --column amount"
SEMICOLONS = CLEAN.replace(",", ";")

SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("5\n", "5\r").replace("2\n", "2\r\n"),
    "no final line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared delimiter": "sep=:\n" + CLEAN.replace(",", ":"),
    "empty lines": "\n\n" + CLEAN.replace("\n", "\n\n"),
    "empty cells": ",\n" + CLEAN.replace("\n", '\n,\n"",""\n , \n'),
    "blank rows of other widths": CLEAN.replace("\n", "\n  \n,,,\n"),
    "padded with commas": SEMICOLONS.replace("\n", ";,,\n") + ";;,,,\n",
    "padded evenly": SEMICOLONS.replace("\n", ";,,\n"),
    "accent apart": CLEAN.replace("ü", "u\u0308", 1),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "upper-case header": CLEAN.replace("city,amount", " CITY ,Amount"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces around quotes": 'city, "amount"\n "Zürich" , "1234.5"\nOslo,-2\n"Zürich", 0.25\n',
    "quoted line ends": 'city,"a\nb",amount\nZürich,"x\n\n""y"",\n",1234.5\nOslo,"\r\n",-2\nZürich,,0.25\n',
    "inch marks": 'city,part,amount\nZürich,5" nail,1234.5\nOslo,"a\nb",-2\nZürich,3",0.25\n',
    "other spellings": "city,amount\nZürich,+1.2345E3\nOslo,\N{MINUS SIGN}2.\nZürich,.25\n",
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": 'city,amount\nZürich,"1234,5"\nOslo,-2\nZürich,"0,25"\n',
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "both marks": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "narrow spaces": CLEAN.replace("1234", "1\u202f234"),
    "title": "Sales\n" + CLEAN,
    "padded title": "Sales;\n;\n" + SEMICOLONS,
    "title with a comma": "Sales, by city\r\n\r\n" + SEMICOLONS,
    "title and date": "Sales\nPrinted,2024-05-01\n\n" + CLEAN.replace("\n", ",\n"),
    "a preface with numbers": "Year,2024\nPage,1\n\n" + CLEAN,
    "comments": "# city,amount\n# 3 rows\n" + CLEAN,
    "units": CLEAN.replace("\n", "\n,EUR\n", 1),
    "joined": CLEAN.replace("Oslo", "city,amount\nOslo"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "lz4": pa.compress(CLEAN.encode(), "lz4", asbytes=True),
}

NEEDS_A_FLAG = {
    "latin": (CLEAN.encode("cp1252"), "--encoding cp1252"),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding utf-16"),
    "aligned": ('  city   amount\n"Zürich"\t1234.5 \n \nOslo -2\nZürich  0.25', "--delimiter space"),
    "literal quotes": (
        'city\tx\tamount\nZürich\t"a" b\t1234.5\nOslo\t"\t-2\nZürich\t\t0.25\n',
        "--no-quotes",
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_gives_the_clean_files_result(cli, write, form):
    write(SAVED_AS[form])
    assert cli.groups(BY_CITY) == GROUPS
    assert cli.json("sum t.csv --column amount") == {"count": 3, "missing": 0, "sum": 1232.75}


@pytest.mark.parametrize("form", NEEDS_A_FLAG)
def test_the_message_names_the_flag_that_settles_it(cli, write, form):
    content, flags = NEEDS_A_FLAG[form]
    write(content)
    assert flags in cli.error(f"groupby {BY_CITY}")
    assert cli.groups(f"{BY_CITY} {flags}") == GROUPS


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,,n/a ", 'line 8, column "v": "n/a" is not a number; add --missing n/a'),
        ('c,"1\n2",x', 'line 9, column "v": "x" is not a number'),
        ("c,,1e999", 'line 8, column "v": "1e999" is too large for float64'),
        ("c,,5 kg", 'line 8, column "v": "5 kg" is not a number; remove any unit'),
        ("c,1", "line 8, column 3: the row has 2 cells, but line 2 has 3"),
        ("c,,1,2", "line 8, column 4: the row has 4 cells, but line 2 has 3"),
        ('c,,"1', "line 8, column 3: this quote is never closed"),
        ('c,"x,1\nd,"y",2', "line 8, column 2: this quote is not closed at the end of its cell"),
    ],
)
def test_an_error_names_the_physical_line(cli, write, end, row, message):
    write(f'title\nk,note,v\na,"two\nlines",1\n\n,,\nb,,2\n{row}\ne,,3\n'.replace("\n", end))
    assert f"t.csv, {message}" in cli.error("groupby t.csv --skip 1 --key k --column v")


def test_lines_are_counted_far_into_a_file(cli, write):
    write("k,v\r\n" + 'a,1\r\n"b\r\n",2\r\n\r\n' * 40 + "c,?\r\n")
    assert 'line 162, column "v"' in cli.error("sum t.csv --column v")
    assert "line 162, column 2" in cli.error("sum t.csv --column 2 --skip 121 --no-header")


def test_an_open_quote_does_not_fill_the_memory(cli, write, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100)
    monkeypatch.setattr(chunks, "LONGEST_RECORD", 1 << 17)
    write('k,v\na,"1\n' + "b,2\n" * 100_000)
    assert "line 2: the row is longer than" in cli.error("sum t.csv --column v")


@pytest.mark.parametrize("seed", range(12))
def test_random_awkward_cells_are_read_as_written(cli, write, seed):
    dice = random.Random(seed)
    delimiter = dice.choice(",;\t")

    def cell():
        return "".join(dice.choices('ab"",;\t \n\ré', k=dice.randrange(6)))

    rows = [[cell(), f"<{cell()}>{row}", cell()] for row in range(40)]
    rows += rows[:5]
    text = io.StringIO()
    quoting = dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([["x", "k", "y"], *rows])
    write(text.getvalue())
    assert cli.groups("t.csv --key k") == sorted(Counter(row[1] for row in rows).items())


def test_no_row_vanishes(cli, write):
    write("k,v,other\n007,1,\n7,2,\n01.10,,\nNA,3,\n,4,\n,,x\n,,\nNaN,5,\n")
    assert cli.json("sum t.csv --column v") == {"count": 5, "missing": 2, "sum": 15}
    keys = ["", "007", "01.10", "7", "NA", "NaN"]
    assert cli.groups("t.csv --key k") == list(zip(keys, [2, 1, 1, 1, 1, 1], strict=True))
    assert cli.groups("t.csv --key k --column v")[2] == ("01.10", 0, 0)


def test_an_empty_line_amid_a_single_column_is_a_missing_cell(cli, write):
    write('v\n1\n\n""\n2\n\n\n')
    assert cli.json("sum t.csv") == {"count": 2, "missing": 2, "sum": 3}
    assert cli.groups("t.csv --key v") == [("1", 1), ("2", 1)]


def test_missing_matches_by_text_and_by_value(cli, write):
    write("k;v\na;-200\na;-200,0\na; NA\na;-2e2\nNA;1,5\na;nan\n")
    flags = "t.csv --column v --decimal , --missing NA --missing -200,00"
    assert cli.json(f"sum {flags}") == {"count": 2, "missing": 4, "sum": "nan"}
    assert cli.json(f"sum {flags} --skip-nan") == {"count": 1, "missing": 5, "sum": 1.5}
    assert cli.groups(f"{flags} --key k --missing NaN") == [("NA", 1, 1.5), ("a", 0, 0)]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("v,w,v\n1,2,3\n", "--column v", 'line 1: columns 1 and 3 are each named "v"'),
        ("Vv,vV\n1,2\n", "--column vv", "columns 1 and 2 are each named"),
        ("v,w\n1,2\n", "--column x", 'there is no column "x"; it has "v", "w"'),
        ("v,w\n1,2\n", "--column 0", "columns are numbered from 1"),
        ("v,w\n1,2\n", "", "choose a column with --column"),
        ("5\n6\n", "", "add --no-header"),
        ("a b\n1 200\n3 400\n", "", "spaces could separate columns or thousands"),
        ("1,5\n2,6\n", "--column 1", "add --no-header"),
        (
            "a,5\nk,v\nb,1\n",
            "--column v",
            "if line 2 is the header and no line above it is data, add --skip 1",
        ),
        ("k;v\na;1.23\n", "--column v --decimal ,", '"1.23" is not a number'),
        ("k;v\na;1,234\n", "--column v", 'as 1.234, or --decimal "." to read it as 1234'),
        ("k;v\na;1,5\n", "--column v --thousands ,", '"1,5" is not a number'),
        ("a;b,c\n1;2,5\n", "--column 2", "--delimiter"),
        ("", "", "t.csv is empty"),
        ("v\n1", "--skip 5", "t.csv is empty after --skip 5"),
        (b"v\n\x81\n", "--encoding cp1252", "is not cp1252 text"),
        (gzip.compress(b"v\n" + b"1\n" * 99, mtime=0)[:-9], "", "damaged or cut short"),
        (lzma.compress(b"v\n1\n")[:-9], "", "damaged or cut short"),
        (b"PK\x03\x04", "", "save the sheet as CSV"),
    ],
)
def test_refuses_to_guess(cli, write, content, flags, message):
    write(content)
    assert message in cli.error(f"sum t.csv {flags}")


@pytest.mark.parametrize(
    ("content", "flags", "total"),
    [
        ("v,w,v\n1,2,3\n", "--column 3", 3),
        ("v,V\n1,2\n", "--column V", 2),
        ("2019,2020\n1,2\n", "--column 2020", 2),
        ("0,1,2\n4,5,6\n", "--column 1 --header", 5),
        ("v\n1,5\n2,5\n", "--decimal ,", 4),
        ("v\n1,5\n2,5\n", "", 4),
        ("v\n1 200\n3 400\n", "", 4600),
        ("a b\n1 200\n3 400\n", "--thousands ' '", 4600),
        ("Sales,\nk,v\na,1\n", "--column 2", 1),
        ("Sales\nk,v\na,1\n", "--column 2", 1),
        ("1,5;2,5\n1,5;2,5\n", "--decimal , --no-header --column 2", 5),
        ("v\n", "", 0),
        ("total,x\n", "--column total", 0),
        ("v,\n1,\n", "", 1),
        (",v\n0,5\n", "", 5),
        ("k,Net Amount\na,3\n", "--column net_amount", 3),
        ("k;amount, EUR\na;1,5\n", "--column 'amount, EUR' --decimal ,", 1.5),
    ],
)
def test_chooses_the_column(cli, write, content, flags, total):
    write(content)
    assert cli.json(f"sum t.csv {flags}")["sum"] == total


def test_each_file_has_its_own_layout(cli, write):
    write("k,v\na,1\n")
    write("V;K\n2;a\n", "u.csv")
    groups = cli.json("groupby t.csv --key k - u.csv --column v", gzip.compress(b"k\tv\nb\t4\n"))["groups"]
    assert groups == [{"key": "a", "count": 2, "sum": 3}, {"key": "b", "count": 1, "sum": 4}]


def test_standard_input_can_be_read_for_its_range_first(cli):
    assert cli.json("histogram --no-header --bins 2", b"1\n2\n5\n")["counts"] == [2, 1]
    assert "standard input, line 2" in cli.error("histogram --no-header", b"1\nx\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("marked", ["\ufeffa,1", '\ufeff"a",1', "\ufeff\ufeffa,1", "a,\ufeff1"])
def test_a_byte_order_mark_means_nothing_in_any_row(cli, write, marked, encoding):
    for rows in ([marked, "a,2"], ["a,2", marked]):
        write("\n".join(rows).encode(encoding))
        assert cli.groups(f"t.csv --no-header --key 1 --column 2 --encoding {encoding}") == [("a", 2, 3)]


def test_the_header_of_a_joined_file_is_no_group(cli, write):
    write(CLEAN + "\ufeff" + CLEAN)
    assert "line 5 repeats line 1" in cli.error("groupby t.csv --key city")
    assert cli.groups("t.csv --key city --header") == [("Oslo", 2), ("Zürich", 4), ("city", 1)]
    write(CLEAN + "city,1\n")
    assert cli.groups(BY_CITY) == [*GROUPS, ("city", 1, 1)]


@pytest.mark.parametrize(
    ("first", "flags", "total"),
    [
        ("\N{MINUS SIGN}5", "", -3),
        ("\N{EN DASH}5", "", -3),
        ("inf", "", "inf"),
        ("-Infinity", "", "-inf"),
        ("NaN", "", "nan"),
        ("nan", "--skip-nan", 2),
        ("1 200", "--thousands ' '", 1202),
        ("1\u202f200,5", "--thousands ' ' --decimal ,", 1202.5),
        ("1\u2019200", '--thousands "\'"', 1202),
        ("$5", "", 7),
        ("5 EUR", "", 7),
        ("(5)", "", -3),
        ("5-", "", -3),
        ("?", "--missing ?", 2),
        ("", "", 2),
    ],
)
def test_a_first_row_of_data_is_not_taken_for_the_header(cli, write, first, flags, total):
    write(f"a;{first}\nb;2\n")
    assert "add --no-header" in cli.error(f"sum t.csv --column 2 {flags}")
    assert cli.json(f"sum t.csv --column 2 --no-header {flags}")["sum"] == total


@pytest.mark.parametrize("first", ["b,x", "2024-01-31,x", "2024-01-31T10:00:00Z,x", "a,$5", "a,nan"])
def test_a_first_row_of_keys_is_not_taken_for_the_header(cli, write, first):
    write(f"{first}\nb,y\n")
    assert "add --no-header" in cli.error("groupby t.csv --key 1")


@pytest.mark.parametrize("name", ["Q1", "2024 sales", "info", "$", "EUR", "50%", "2024-01"])
def test_a_name_that_is_no_number_is_a_header(cli, write, name):
    write(f"{name}\n2\n")
    assert cli.json("sum t.csv") == {"count": 1, "missing": 0, "sum": 2}
