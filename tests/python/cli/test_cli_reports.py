"""Exports that hold more than a table: totals, notes, units, and slips in typing."""

import json
import re

import pytest

from samebits.cli._input import chunks

TABLE = "city,amount\nBern,1.5\nOslo,2\nBern,4\n"
SUM = "sum t.csv --column amount"


@pytest.fixture(params=[7, 100, 1 << 20])
def any_chunk_size(request, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", request.param)
    monkeypatch.setattr(chunks, "TAIL_BYTES", 60)
    monkeypatch.setattr("samebits.cli._input.header._SAMPLE_BYTES", 30)


def left_out(cli, line):
    """The result, and the note on the rows that it leaves out."""
    status, out, note = cli.run(f"{line} --format json")
    assert (status, "is left out" in note) == (0, True)
    return json.loads(out), note


@pytest.mark.parametrize(
    ("footer", "rows"),
    [
        ("Total,7.5\n", 1),
        ('"GRAND TOTAL:",7.5\r\n,\n\n', 1),
        ('Summe,7.5\n\n"Source:\nour books",\nProvisional', 3),
        ("Subtotal,7.5\nTotal,7.5\n", 2),
    ],
)
def test_a_row_with_the_label_and_the_sum_of_a_total_is_left_out(cli, write, any_chunk_size, footer, rows):
    write(TABLE + "Oslo,0\n" * 50 + footer)
    result, note = left_out(cli, SUM)
    assert "line 55" in note
    assert result == cli.json(f"{SUM} --skip-footer {rows}") == {"count": 53, "missing": 0, "sum": 7.5}


def test_notes_below_the_table_are_refused_and_can_be_left_out(cli, write, any_chunk_size):
    write(TABLE + "Oslo,0\n" * 50 + "Source: our books\nProvisional\n")
    message = cli.error(SUM)
    assert all(part in message for part in ("line 55", "the row has 1 cell", "add --skip-footer 2"))
    assert cli.json(f"{SUM} --skip-footer 2")["sum"] == 7.5


@pytest.mark.parametrize("line", [SUM, "groupby t.csv --key city"])
@pytest.mark.parametrize(
    "label",
    [
        "Total (EUR)",
        "TOTAL EUR",
        "Total [€]:",
        "Total 2024*",
        "Sub-total",
        "Sum of amount",
        "Totale",
        "Gesamt (netto)",
    ],
)
def test_a_total_has_many_labels(cli, write, line, label):
    write(f"{TABLE}{label},7.5\n")
    assert left_out(cli, line)[0]["count"] == 3
    assert cli.json(f"{line} --skip-footer 0")["count"] == 4


def test_subtotals_are_left_out_if_they_close_every_group(cli, write, any_chunk_size):
    write("city,amount\nBern,1.5\nBern,2\nSubtotal,3.5\nOslo,4\nOslo,0.25\nSubtotal,4.25\nTotal,7.75\n")
    result, note = left_out(cli, "groupby t.csv --key city --column amount")
    assert [tuple(group.values()) for group in result["groups"]] == [("Bern", 2, 3.5), ("Oslo", 2, 4.25)]
    assert all(part in note for part in ("line 4", "2 more"))


@pytest.mark.parametrize("flags", ["", "--skip-footer 1"])
@pytest.mark.parametrize("row", ["Subtotal,7.5", "Subtotal,99", "Total,7.5", ",7.5"])
def test_the_advice_on_a_total_above_other_rows_loses_none_of_them(cli, write, row, flags):
    write(f"{TABLE}{row}\n" + "".join(f"Rome,{amount}.25\n" for amount in range(10, 15)))
    message = cli.error(f"{SUM} {flags}")
    assert "line 5" in message
    assert re.findall(r"--skip-footer (\d+)", message) == ["0"]


@pytest.mark.parametrize("line", [SUM, "groupby t.csv --key city"])
@pytest.mark.parametrize(
    "labels",
    [
        # These have the arithmetic of a total, but their words leave room for doubt.
        ["Total amount due"],
        ["Total sales"],
        ["All cities total"],
        ["Razem"],
        ["合计"],
        # No sum can confirm these.
        ["Average"],
        ["Average amount"],
        ["Mean per city", "Total"],
        ["Total", "Average"],
        ["Average", "Total"],
        ["Count", "Total", "Std. dev.", "Max"],
        ["Min", "Max"],
    ],
    ids=" above ".join,
)
def test_rows_that_may_be_worked_out_from_the_others_are_refused(cli, write, line, labels):
    write(TABLE + "".join(f"{label},7.5\n" for label in labels))
    message = cli.error(line)
    assert "line 5" in message
    assert f"add --skip-footer {len(labels)} " in message
    assert cli.json(f"{line} --skip-footer {len(labels)}")["count"] == 3
    assert cli.json(f"{line} --skip-footer 0")["count"] == 3 + len(labels)


@pytest.mark.parametrize(
    ("footer", "total"), [(",30\n", 30), ("Oslo,0.5\nKopā,30.5\n", 30.5), ("Total,31\n", 30)]
)
def test_a_last_row_with_only_the_sum_or_only_the_label_is_refused(cli, write, any_chunk_size, footer, total):
    write("city,amount\n" + "Bern,1.5\nOslo,\n" * 20 + footer)
    assert "add --skip-footer 1 " in cli.error(SUM)
    assert cli.json(f"{SUM} --skip-footer 1")["sum"] == total


@pytest.mark.parametrize(
    "rows", ["Bern,125\nOslo,230\nYhteensä,355", "Bern,10.5\nOslo,20.25\nRome,4.1\nKopā,34.85\nBonn,1"]
)
def test_a_total_in_any_language_is_told_by_its_digits(cli, write, rows):
    write(f"city,amount\n{rows}\n")
    assert "may be a row of totals" in cli.error(SUM)


@pytest.mark.parametrize("rows", ["Bern,1\nOslo,2\nRome,3\nBonn,6", "Shell,4\nTotal,4\nEni,4"])
def test_a_sum_by_chance_is_data(cli, write, rows):
    write(f"city,amount\n{rows}\n")
    assert cli.json(SUM)["sum"] == 12


def test_a_long_table_of_totals_is_no_footer(cli, write):
    write("month,amount\n" + "".join(f"Total {month},-1\n" for month in range(101)))
    assert cli.json(SUM)["sum"] == -101


def test_a_label_may_follow_other_words(cli, write):
    write("year,city,amount\nFY24,Bern,1\nFY24,Oslo,2\nFY24,Total,3\n")
    assert left_out(cli, SUM)[0]["sum"] == 3
    write("city,scope,amount\nBern,total,1\nOslo,total,2\n")
    assert cli.json(SUM)["sum"] == 3


def test_a_title_above_rows_without_a_header_is_no_row(cli, write):
    write("Sales,,\n,,\nBern,1,2\nOslo,3,4\n")
    assert cli.json("sum t.csv --column 2 --no-header")["sum"] == 4
    assert cli.groups("t.csv --key 1 --no-header") == [("Bern", 1), ("Oslo", 1)]


def test_a_total_above_the_rows_left_out_is_still_found(cli, write):
    write(TABLE + "Subtotal,7.5\nVAT,1.5\nTotal,9\n")
    assert "line 5" in cli.error(f"{SUM} --skip-footer 1")
    assert cli.json(f"{SUM} --skip-footer 3")["sum"] == 7.5


@pytest.mark.parametrize(
    "rows",
    [
        "Total Wine,1",
        "Sumatra,1",
        "Max,1",
        "Total,0.5\nShell,0.5",
        "Average,0\nGood,0\nAverage,1",
        ",1",
    ],
)
def test_a_row_that_only_resembles_a_total_is_data(cli, write, rows):
    write(f"{TABLE}{rows}\n")
    assert cli.json(SUM)["sum"] == 8.5


def test_a_key_may_be_called_total(cli, write):
    write("firm,amount\nTotal,1\nShell,2\n")
    assert cli.json(SUM)["sum"] == 3
    write("firm,amount\nShell,2\nTotal,1\n")
    assert cli.json(f"{SUM} --skip-footer 0")["sum"] == 3


def test_a_footer_may_be_all_the_rows_but_no_more(cli, write):
    write(TABLE)
    assert cli.groups("t.csv --key city --column amount --skip-footer 3") == []
    assert "cannot --skip-footer 4" in cli.error(f"{SUM} --skip-footer 4")


@pytest.mark.parametrize(
    ("content", "flags", "line"),
    [
        ("Place,Money\n" + TABLE, "", 2),
        (TABLE, "--no-header", 1),
    ],
    ids=["two rows of names", "a header after all"],
)
def test_words_above_the_numbers_are_refused(cli, write, content, flags, line):
    write(content)
    advice = f"--skip {line} --no-header"
    assert advice in cli.error(f"groupby t.csv --key 1 {flags}")
    assert advice in cli.error(f"sum t.csv --column 2 {flags}")
    assert cli.groups(f"t.csv --key 1 {advice}") == [("Bern", 2), ("Oslo", 1)]
    assert cli.json(f"groupby t.csv --key 1 {flags} --skip 0")["count"] == 4


def test_a_long_preface_is_pointed_out(cli, write):
    write("Readings, 1969\n\n" + "Some words\n" * 30 + "-----\n  1.5\n  2\n")
    assert "add --skip 33 --no-header" in cli.error("sum t.csv")
    assert cli.json("sum t.csv --skip 33 --no-header")["sum"] == 3.5


def test_a_missing_first_value_gets_no_warning(cli, write):
    write(TABLE.replace("1.5", "n/a"))
    assert cli.json(f"{SUM} --missing n/a")["sum"] == 6


@pytest.mark.parametrize("slip", ["OSLO", "Oslo.", "\uff2fslo"])
def test_keys_that_look_alike_stay_apart_with_a_warning(cli, write, slip):
    write(f"{TABLE}{slip},1\n")
    status, table, warning = cli.run("groupby t.csv --key city")
    assert (status, table.splitlines()[-1]) == (0, "4 rows, 3 groups")
    assert all(part in warning for part in ('"Oslo"', f'"{slip}"', "look alike"))


def test_the_first_of_several_faults_is_reported(cli, write, any_batch_size):
    write(TABLE + 'Oslo,x\nOslo,"1\n')
    assert 'line 5, column "amount": "x"' in cli.error(SUM)
