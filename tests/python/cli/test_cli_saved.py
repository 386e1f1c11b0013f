"""--save and merge."""

import hashlib
import json
import os
import random
import resource
import shutil
import struct
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "version_1"

JOBS = [
    "sum --column km",
    "mean --column fare --places 2",
    "histogram --column km --range 1 10 --log --weights minutes",
    "histogram --column km --column hour --range 0 20 --bins 3",
    "bincount --column riders --weights km --dtype float32",
    "groupby --key station --key minutes --column fare --reduce sum,mean,min,max",
    "groupby --key riders",
]


@pytest.mark.parametrize("job", JOBS)
def test_shards_give_the_bits_of_one_run(cli, write, device, job):
    header, *rows = Path("rides.csv").read_text().splitlines()
    random.Random(2).shuffle(rows)
    for name, shard in zip("abcd", [rows[:1], [], rows[1:700], rows[700:]], strict=True):
        write("\n".join([header, *shard]))
        cli.text(f"{job} t.csv --save {name} --device {device}")
    whole = cli.text(f"{job} rides.csv --save whole --device cpu")
    cli.text("merge b a d --save b")
    assert cli.text("merge c b --save all") == whole
    assert Path("all").read_bytes() == Path("whole").read_bytes()


def test_a_shard_is_not_rounded(cli):
    cli.text("sum --save a", b"v\n1e100\n3\n")
    cli.text("sum --save b", b"v\n-1e100\n")
    assert cli.json("merge a b")["sum"] == 3


# Each was saved from these rows, and must never be written again: k,n,v / a,1,0.1 / a,1,0.2 / 007,2, / ,0,0.3
VERSION_1 = {
    "sum": {"count": 3, "missing": 1, "sum": 0.6},
    "mean": {"count": 3, "missing": 1, "mean": 0.2},
    "histogram": {"count": 3, "missing": 1, "outside": 0, "edges": [0, 1, 2], "counts": [1, 2]}
    | {"sums": [0.3, 0.1 + 0.2]},
    "bincount": {"count": 4, "missing": 0, "counts": [1, 2, 1]},
    "groupby": {
        "count": 3,
        "missing": 1,
        "groups": [
            {"key": ["", "0"], "count": 1, "sum": 0.3, "mean": 0.3, "min": 0.3, "max": 0.3},
            {"key": ["007", "2"], "count": 0, "sum": 0, "mean": "nan", "min": None, "max": None},
            {"key": ["a", "1"], "count": 2, "sum": 0.3, "mean": 0.15, "min": 0.1, "max": 0.2},
        ],
    },
}


@pytest.mark.parametrize("name", VERSION_1)
def test_version_1_still_opens(cli, name):
    shutil.copy(FIXTURES / f"{name}.part", "old")
    assert cli.json("merge old") == VERSION_1[name]


# These must never be written again either. The rows were k,w,v / a,1,$1.00 / a,3,$5.00 / b,2,-$0.50, and for
# decimals those of a Parquet file: k,v / a,0.10 / a,0.20 / b,-7.25
VERSION_2 = {
    "currency": "count,missing,sum\n3,0,5.50\n",
    "decimals": "k,count,sum,min\na,2,0.30,0.10\nb,1,-7.25,-7.25\n",
    "spread": "k,count,var,std\na,2,4.0,2.0\nb,1,0.0,0.0\n",
    "weighted": "count,missing,mean\n3,0,2.5\n",
}


@pytest.mark.parametrize("name", VERSION_2)
def test_version_2_still_opens(cli, name):
    shutil.copy(FIXTURES.with_name("version_2") / f"{name}.part", "old")
    assert Path("old").read_bytes()[8] == 2
    assert cli.text("merge old --format csv") == VERSION_2[name]


def test_version_1_merges_with_a_new_file(cli):
    shutil.copy(FIXTURES / "sum.part", "old")
    cli.text("sum --save new", b"v\n-0.3\n-0.2\n")
    assert cli.json("merge old new") == {"count": 5, "missing": 1, "sum": 0.1}


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        ("sum --column km", "mean --column km", "the command (sum and mean)"),
        ("sum --column km", "sum --column fare", 'their columns ("km" and "fare")'),
        ("sum --column km", "sum --column km --places 2", "--places (not given and 2)"),
        ("histogram --column km", "histogram --column km --range 0 9", "the same --range"),
        ("groupby --key bike --column km", "groupby --key bike --key km", "--reduce"),
        ("groupby --key bike --column km --reduce count", "groupby --key bike --key km", "--key"),
    ],
)
def test_different_jobs_do_not_merge(cli, one, other, cause):
    cli.text(f"{one} rides.csv --save a")
    cli.text(f"{other} rides.csv --save b")
    assert cause in cli.error("merge a b")


def test_damage_is_found(cli, write):
    data = (FIXTURES / "groupby.part").read_bytes()
    for at in range(8, len(data), 37):
        write(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], "flipped")
        write(data[:at], "cut")
        assert "checksum" in cli.error("merge flipped")
        assert "checksum" in cli.error("merge cut")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b"\n\x01\0\0\0", b"\n\x04\0\0\0", "version 4"), (b'"command"', b'"commend"', "did not write")],
)
def test_a_whole_file_that_cannot_be_understood(cli, write, old, new, message):
    body = (FIXTURES / "sum.part").read_bytes()[:-32].replace(old, new, 1)
    write(body + hashlib.sha256(body).digest(), "a")
    assert message in cli.error("merge a")


@pytest.mark.parametrize(
    ("member", "value", "cause"),
    [
        ("squares", {"bits": 0, "places": 0, "totals": [hex(49)]}, "too small for its sum"),
        ("counts", [0], "a total but no rows"),
        ("counts", [2, 2], "do not match"),
        ("count", 3, "do not match"),
        ("min", {"floats": ["7.0"], "places": 0, "integers": [None]}, "above its maximum"),
    ],
)
def test_totals_that_no_rows_could_give_are_refused(cli, write, member, value, cause):
    cli.text("groupby --key k --column v --reduce var,min,max --save a", b"k,v\na,4\na,6\n")
    saved = Path("a").read_bytes()
    section = json.dumps(json.loads(saved[24:-32]) | {member: value}).encode()
    body = saved[:16] + struct.pack("<Q", len(section)) + section
    write(body + hashlib.sha256(body).digest(), "a")
    assert cause in cli.error("merge a")


def test_merge_refuses_other_files_and_repeats(cli):
    assert "was not written by --save" in cli.error("merge rides.csv")
    cli.text("groupby rides.csv --key bike --save a")
    assert "named twice" in cli.error("merge a ./a")
    assert "use samebits merge" in cli.error("sum a")


def test_a_failure_leaves_the_old_file(cli, write):
    write("v\n1\n")
    cli.text("sum t.csv --save a")
    before = Path("a").read_bytes()
    cli.error("sum --save a", b"v\n2\nx\n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        message = cli.error("sum --save a", b"v\n2\n")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write a: File too large" in message
    assert (Path("a").read_bytes(), sorted(os.listdir())) == (before, ["a", "rides.csv", "t.csv"])


def test_save_never_replaces_data(cli, write):
    write("v\n1\n")
    assert "will not replace it" in cli.error("sum --save t.csv rides.csv --column km")
    assert Path("t.csv").read_text() == "v\n1\n"
    assert "there is no folder" in cli.error("sum t.csv --save nowhere/a")
