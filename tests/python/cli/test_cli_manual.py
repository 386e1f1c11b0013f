"""The manual's commands give the output that it shows."""

import re
from pathlib import Path

import pytest

from samebits.cli import _arguments

MANUAL = (Path(__file__).parents[3] / "docs" / "cli.md").read_text(encoding="utf-8")
SESSIONS = re.findall(r"^```console\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("session", SESSIONS, ids=lambda session: session.splitlines()[0])
def test_shows_real_output(cli, write, session):
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        program, arguments, shown = re.fullmatch(r"(cat|samebits) (.*?)\n(.*)", step, re.DOTALL).groups()
        if program == "cat":
            write(shown, arguments)
        else:
            _, out, err = cli.run(arguments)
            assert err + out == shown


@pytest.mark.parametrize("command", _arguments._COMMANDS)
def test_covers_every_command_and_flag(cli, command):
    assert f"$ samebits {command}" in "".join(SESSIONS) or f"`{command}`" in MANUAL
    flag = re.compile(r"--[a-z-]+")
    assert set(flag.findall(cli.text(f"{command} --help"))) <= set(flag.findall(MANUAL))
