import io
import json
import os
import shlex
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from samebits.cli import main
from samebits.cli._input import binary, chunks

ROOT = Path(__file__).parents[3]


class Command:
    """Runs `samebits` in this process, in a folder of its own."""

    def __init__(self, capsys, monkeypatch):
        self._capsys = capsys
        self._monkeypatch = monkeypatch

    def run(self, line, stdin=None):
        if stdin is not None:
            self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(shlex.split(line))
        return status, *self._capsys.readouterr()

    def text(self, line, stdin=None):
        status, out, err = self.run(line, stdin)
        assert (status, err) == (0, "")
        return out

    def json(self, line, stdin=None, **options):
        return json.loads(self.text(f"{line} --format json", stdin), **options)

    def groups(self, line):
        return [tuple(group.values()) for group in self.json(f"groupby {line}")["groups"]]

    def error(self, line, stdin=None):
        status, out, err = self.run(line, stdin)
        assert (status in (1, 2), out) == (True, "")
        return err


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    (tmp_path / "rides.csv").symlink_to(ROOT / "examples" / "data" / "rides.csv")
    return Command(capsys, monkeypatch)


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write_file


@pytest.fixture
def parquet(tmp_path):
    def write_file(name="t.parquet", **columns):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name, row_group_size=3)

    return write_file


@pytest.fixture(params=["whole", "in tiny pieces"])
def any_batch_size(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 5)
        monkeypatch.setattr(chunks, "TAIL_BYTES", 1)
        monkeypatch.setattr("samebits.cli._input.header._SAMPLE_BYTES", 200)
        monkeypatch.setattr(binary, "BATCH_ROWS", 2)


@pytest.fixture(scope="session")
def reference_jobs():
    """The jobs on real files, by name, each with its file's path."""
    listing = Path(os.environ.get("SAMEBITS_DATA_DIR", ROOT.parent / "shared" / "data"), "expected.json")
    if not listing.exists():
        pytest.skip("the reference data is absent; set SAMEBITS_DATA_DIR")
    jobs = json.loads(listing.read_text())["jobs"]
    return {job["id"]: job | {"path": listing.resolve().parent / job["file"]} for job in jobs}
