"""What `samebits run` passes to a command, and gets back from it. None of this needs a GPU."""

import signal
import subprocess
import sys

import pytest
from launching import samebits


def python(code, *arguments):
    return ("--", sys.executable, "-c", code, *arguments)


def test_arguments_streams_and_status_pass_through():
    code = "import sys; print(sys.argv[1:], input()); print('own', file=sys.stderr); sys.exit(7)"
    words = ["$HOME", "a b;", "--strict", "--", "", "*"]
    outcome = samebits("run", *python(code, *words), input="typed\n")
    assert (outcome.out, outcome.status) == (f"{words} typed\n", 7)
    assert outcome.err.startswith("own\n")
    assert outcome.report == {"kernels": [], "operators": []}


def test_death_by_a_signal_passes_through():
    assert samebits("run", *python("import os; os.kill(os.getpid(), 11)")).status == -signal.SIGSEGV


@pytest.mark.parametrize(
    ("number", "before"),
    [(signal.SIGTERM, ""), (signal.SIGINT, ""), (signal.SIGUSR1, ""), (signal.SIGINT, "trap '' INT;")],
)
def test_a_signal_reaches_the_command(number, before):
    code = (
        f"import signal, sys; signal.signal({number:d}, lambda *_: sys.exit(9)); print(flush=True); input()"
    )
    command = [
        "sh",
        "-c",
        f'{before} exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "samebits",
        "run",
        *python(code),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == 9


def test_a_missing_command_is_named():
    outcome = samebits("run", "--", "no-such-command\x1b[2J")
    assert outcome.status == 127
    assert "no-such-command" in outcome.err
    assert "\x1b" not in outcome.err
    assert samebits("check", "--", "no-such-command").status == 2


def test_a_report_that_cannot_be_written_is_refused_before_the_command_runs(tmp_path):
    outcome = samebits("run", "--report", tmp_path / "missing" / "report.json", *python("print(1)"))
    assert (outcome.out, outcome.status) == ("", 2)
    assert "cannot write" in outcome.err


def test_the_users_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("owner = 'user'\nprint('started', flush=True)\n")
    code = "import sitecustomize, sys; print(sitecustomize.owner, 'torch' in sys.modules)"
    outcome = samebits("run", *python(code), variables={"PYTHONPATH": ":".join([str(tmp_path), *sys.path])})
    assert outcome.out.splitlines()[-2:] == ["started", "user False"]


def test_the_switch_is_on_in_a_grandchild_that_imports_torch():
    pytest.importorskip("torch")
    code = (
        "import torch\n"
        "terms = torch.tensor([3e9, 7, -3e9])\n"
        "print(torch.zeros(1).index_add(0, torch.zeros(3, dtype=int), terms).item())"
    )
    outcome = samebits("run", "--", "sh", "-c", '"$0" -c "$1"; true', sys.executable, code)
    assert outcome.out == "7.0\n"
    assert [(one["calls"], one["result"]) for one in outcome.report["operators"]] == [(1, "exact")]
