"""The program's help, its output's encoding, and its faults."""

import io
import sys

import pytest
import typer.main

from labelproof._util.errors import warn
from labelproof.active.round import strategies
from labelproof.cli.app import app, main


def test_every_command_and_flag_has_help():
    commands = typer.main.get_command(app).commands
    assert all(command.help for command in commands.values())
    assert all(one.help for command in commands.values() for one in command.params)
    (strategy,) = (one for one in commands["next"].params if one.name == "strategy")
    assert all(name in strategy.help for name in strategies)


def test_a_cp1252_console_keeps_a_minus_sign_and_loses_no_character(monkeypatch):
    def command(*_, **__):
        print("été: −0.5, 猫")
        warn("−1 is a class")

    streams = [io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\n") for _ in range(2)]
    monkeypatch.setattr("labelproof.cli.app.app", command)
    monkeypatch.setattr(sys, "stdout", streams[0])
    monkeypatch.setattr(sys, "stderr", streams[1])
    main([])
    printed = [stream.detach().getvalue().decode("cp1252") for stream in streams]
    assert printed == ["été: -0.5, \\u732b\n", "Note: -1 is a class\n"]


@pytest.mark.parametrize("error", [RuntimeError("a bug"), ModuleNotFoundError(name="other")])
def test_other_faults_keep_their_traceback(error, monkeypatch):
    def command(*_, **__):
        raise error

    monkeypatch.setattr("labelproof.cli.app.app", command)
    with pytest.raises(type(error)):
        main([])
