"""Mistakes in flags, and how the process behaves in a shell."""

import contextlib
import io
import json
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import samebits
from samebits import _core
from samebits.cli import _arguments, _progress, main

SAMEBITS = [sys.executable, "-m", "samebits"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(samebits.__file__).absolute().parents[1])}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": ENVIRONMENT}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("total rides.csv", "invalid choice"),
        ("sum absent.csv", "absent.csv: No such file"),
        ("sum .", "rides.csv is not Parquet"),
        ("bincount --bytes .", "Is a directory"),
        ("sum - -", "only once"),
        ("sum rides.csv --column km --column fare", "give --column once"),
        ("sum rides.csv --delimiter ::", "one ASCII character"),
        ("sum rides.csv --encoding rot13", "is not an encoding"),
        ("sum rides.csv --thousands . --decimal .", "must differ"),
        ("sum rides.csv --places 2 --dtype float32", "not allowed with"),
        ("groupby rides.csv --key bike --reduce mean", "needs --column"),
        ("groupby rides.csv --key bike --column km --reduce median", '"median" is not one of'),
        ("groupby rides.csv --key bike --plot p.jpg", "must end in .png or .svg"),
        ("histogram rides.csv --column km --bins 0", "from 1 to"),
        ("histogram rides.csv --column km --column hour --bins 9999", "the most bins"),
        ("histogram rides.csv --column km --range 2 1", "LO below HI"),
        ("histogram rides.csv --column km --range -inf 1", "not a finite number"),
        ("histogram rides.csv --column km --range -1e308 1e308", "float64 cannot cut"),
        ("histogram rides.csv --column km --range 0 1 --log", "above 0"),
        ("bincount rides.csv --bytes --column km", "takes no --column"),
    ],
)
def test_a_mistake_gets_a_message(cli, line, message):
    assert message in cli.error(line)


@pytest.mark.skipif(_core.cuda_device_count() > 0, reason="there is a GPU")
def test_cuda_without_a_gpu(cli):
    assert "cannot use --device cuda" in cli.error("sum rides.csv --column km --device cuda")


@pytest.mark.parametrize("command", _arguments._COMMANDS)
def test_help_has_examples_with_valid_flags(cli, command):
    examples = re.findall(r"samebits (.*)", cli.text(f"{command} --help").split("examples:")[1])
    assert command in [_arguments.parse_arguments(shlex.split(example)).command for example in examples]


@pytest.mark.parametrize("command", ["run", "check", "diff"])
def test_the_commands_on_programs_are_listed_and_handed_over(cli, command):
    assert re.search(rf"^ +{command} +\w", cli.text("--help"), re.MULTILINE)
    assert f"usage: samebits {command} " in cli.text(f"{command} --help")
    assert "give a command after --" in cli.error(command)


def test_info(cli, device):
    facts = cli.json("info")
    assert (facts["version"], len(facts["devices"])) == (samebits.__version__, 1 + _core.cuda_device_count())
    assert facts["instruction_set"] in cli.text("info")
    assert device in cli.text("info").split("devices")[1]


def test_progress_is_shown_only_on_a_terminal(cli, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(_progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    cli.text("sum rides.csv --column km")
    with contextlib.redirect_stderr(Terminal()) as terminal:
        assert main(["sum", "rides.csv", "--column", "km"]) == 0
    assert "reading" in terminal.getvalue()


def test_a_closed_pipe_is_quiet(cli):
    arguments = ["histogram", "rides.csv", "--column", "km", "--bins", "50000", "--format", "csv"]
    with subprocess.Popen([*SAMEBITS, *arguments], **PIPES) as process:
        assert process.stdout.readline() == b"low,high,count\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_is_quiet_and_saves_nothing(cli):
    def allow_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*SAMEBITS, "sum", "--no-header", "--save", "a"]
    with subprocess.Popen(command, preexec_fn=allow_interrupts, **PIPES) as process:
        # More than a pipe holds, so the command is reading by the time this returns.
        process.stdin.write(b"1\n" * 200_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (*process.communicate(), process.returncode) == (b"", b"", 130)
    assert not Path("a").exists()


def in_shell(line):
    done = subprocess.run(
        f"{shlex.join(SAMEBITS)} {line}", shell=True, capture_output=True, text=True, env=ENVIRONMENT
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sum <&-", "standard input is closed"),
        ("sum - <&-", "standard input is closed"),
        ("bincount --bytes - <&-", "standard input is closed"),
        ("sum rides.csv --column km --save a >&-", "standard output is closed"),
        ("info >&-", "standard output is closed"),
    ],
)
def test_a_closed_stream_gets_a_message(cli, line, message):
    status, _, err = in_shell(line)
    assert (status, err.count("\n"), os.listdir()) == (1, 1, ["rides.csv"])
    assert message in err


@pytest.mark.parametrize("redirection", ["2>&-", "2</dev/null"])
def test_a_warning_that_cannot_be_shown_spoils_no_result(cli, write, redirection):
    write("k\nOslo\nOSLO\n")
    result = in_shell(f"groupby t.csv --key k --format csv {redirection}")
    assert result == (0, "k,count\nOSLO,1\nOslo,1\n", "")


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL], ids=lambda end: end.name)
def test_being_killed_while_copying_a_pipe_leaves_nothing(tmp_path, end):
    options = PIPES | {"env": ENVIRONMENT | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([*SAMEBITS, "histogram", "--no-header"], **options) as process:
        process.stdin.write(b"1\n" * 200_000)
        process.stdin.flush()
        process.send_signal(end)
        assert (process.wait(), process.stderr.read()) == (-end, b"")
    assert os.listdir(tmp_path) == []


def test_termination_waits_for_a_file_that_is_being_written(cli):
    script = (
        "import os, signal, sys; from samebits import _core, cli; replace = _core.replace_file;"
        "_core.replace_file = lambda *given: (os.kill(os.getpid(), signal.SIGTERM), replace(*given));"
        "cli.main(['sum', 'rides.csv', '--column', 'km', '--save', 'a'])"
    )
    assert subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT).returncode == -signal.SIGTERM
    assert cli.json("merge a")["count"] == 2000


def test_no_room_for_the_copy_of_a_pipe_names_the_setting(cli):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        message = cli.error("histogram --no-header", b"1\n" * 100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large; set TMPDIR" in message


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_input_and_pandas_is_not_loaded():
    script = (
        "import re, sys; from samebits.cli import main; main(sys.argv[1:]);"
        "assert 'pandas' not in sys.modules;"
        r"print(re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"
    )
    command = [sys.executable, "-c", script, "groupby", "--no-header", "--key", "1", "--column", "2"]
    megabyte = (b"k,0.5," + b"x" * 93 + b"\n") * 10_000

    def peak_megabytes(size):
        options = PIPES | {"env": ENVIRONMENT | {"SAMEBITS_NUM_THREADS": "2"}}
        with subprocess.Popen([*command, "--format", "json"], **options) as process:
            process.stdin.writelines([megabyte] * size)
            result, peak = process.communicate()[0].splitlines()
        assert json.loads(result)["groups"] == [{"key": "k", "count": size * 10_000, "sum": size * 5000}]
        return int(peak) / 1000

    assert peak_megabytes(460) < peak_megabytes(60) + 40
