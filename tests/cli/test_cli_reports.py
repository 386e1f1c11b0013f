"""Exports that hold more than a table: totals, notes, units, and slips in typing."""

import pytest

from samebits.cli._input import chunks

TABLE = "city,amount\nBern,1.5\nOslo,2\nBern,4\n"
SUM = "sum t.csv --column amount"


@pytest.mark.parametrize("chunk_bytes", [7, 100, 1 << 20])
@pytest.mark.parametrize(
    ("footer", "cause", "rows"),
    [
        ("Total,7.5\n", '"Total" looks like a row of totals', 1),
        ('"GRAND TOTAL:",7.5\r\n,\n\n', '"GRAND TOTAL:" looks like a row of totals', 1),
        ('Summe,7.5\n\n"Source:\nour books",\nProvisional', '"Summe" looks like a row of totals', 3),
        ("Source: our books\nProvisional\n", "the row has 1 cell", 2),
    ],
)
def test_a_footer_is_refused_and_can_be_left_out(cli, write, monkeypatch, chunk_bytes, footer, cause, rows):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(chunks, "TAIL_BYTES", 60)
    write(TABLE + "Oslo,0\n" * 10_000 + footer)
    message = cli.error(SUM)
    assert "line 10005" in message
    assert cause in message
    assert f"add --skip-footer {rows}" in message
    assert cli.json(f"{SUM} --skip-footer {rows}") == {"count": 10_003, "missing": 0, "sum": 7.5}


@pytest.mark.parametrize("line", [SUM, "groupby t.csv --key city"])
@pytest.mark.parametrize(
    "labels",
    [
        ["Total (EUR)"],
        ["TOTAL EUR"],
        ["Total [€]:"],
        ["Total 2024*"],
        ["Sub-total"],
        ["Total amount due"],
        ["Sum of amount"],
        ["Total sales"],
        ["All cities total"],
        ["Gesamt (netto)"],
        ["Razem"],
        ["合计"],
        ["Average"],
        ["Average amount"],
        ["Mean per city", "Total"],
        ["North total", "Grand total"],
        ["Total", "Average"],
        ["Average", "Total"],
        ["Count", "Total", "Std. dev.", "Max"],
        ["Min", "Max"],
    ],
    ids=" above ".join,
)
def test_rows_that_are_worked_out_from_the_others_are_refused(cli, write, line, labels):
    write(TABLE + "".join(f"{label},7.5\n" for label in labels))
    message = cli.error(line)
    assert "line 5" in message
    assert f"add --skip-footer {len(labels)} " in message
    assert cli.json(f"{line} --skip-footer {len(labels)}")["count"] == 3
    assert cli.json(f"{line} --skip-footer 0")["count"] == 3 + len(labels)


@pytest.mark.parametrize("chunk_bytes", [7, 1 << 20])
@pytest.mark.parametrize(
    ("footer", "rows"),
    [(",30\n", 1), ("Oslo,0.5\nKopā,30.5\n", 1), ("Total,30\nVAT,6\nTo pay,36\n", 3)],
    ids=["no label", "an unknown label", "above unknown labels"],
)
def test_a_row_of_totals_is_known_by_its_number(cli, write, monkeypatch, chunk_bytes, footer, rows):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(chunks, "TAIL_BYTES", 60)
    monkeypatch.setattr("samebits.cli._input.header._SAMPLE_BYTES", 30)
    write("city,amount\n" + "Bern,1.5\nOslo,\n" * 20 + footer)
    assert f"add --skip-footer {rows} " in cli.error(SUM)
    assert cli.json(f"{SUM} --skip-footer {rows}")["sum"] == (30.5 if "0.5" in footer else 30)


def test_a_long_table_of_totals_is_no_footer(cli, write):
    write("month,amount\n" + "".join(f"Total {month},-1\n" for month in range(101)))
    assert cli.json(SUM)["sum"] == -101


def test_a_label_may_follow_other_words(cli, write):
    write("year,city,amount\nFY24,Bern,1\nFY24,Oslo,2\nFY24,Total,3\n")
    assert '"Total" looks like a row of totals' in cli.error(SUM)
    write("city,scope,amount\nBern,total,1\nOslo,total,2\n")
    assert cli.json(SUM)["sum"] == 3


def test_a_title_above_rows_without_a_header_gets_a_warning(cli, write):
    write("Sales,,\nBern,1,2\nOslo,3,4\n")
    assert "add --skip 1 --no-header" in cli.run("sum t.csv --column 2 --no-header")[2]


def test_a_total_above_the_rows_left_out_gets_a_warning(cli, write):
    write(TABLE + "Subtotal,7.5\nVAT,1.5\nTotal,9\n")
    status, _, warning = cli.run(f"{SUM} --skip-footer 1")
    assert (status, "line 5" in warning, "--skip-footer 3" in warning) == (0, True, True)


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
        (TABLE.replace("\n", "\n,EUR\n", 1), "", 2),
        ("Place,Money\n" + TABLE, "", 2),
        (TABLE, "--no-header", 1),
    ],
    ids=["units", "two rows of names", "a header after all"],
)
def test_words_above_the_numbers_get_a_warning(cli, write, content, flags, line):
    write(content)
    advice = f"--skip {line} --no-header"
    status, _, warning = cli.run(f"groupby t.csv --key 1 {flags}")
    assert status == 0
    assert f"t.csv, line {line} has words" in warning
    assert advice in warning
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
