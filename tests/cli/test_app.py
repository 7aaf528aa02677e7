"""The program on machines that lack something."""

import io
import json
import subprocess
import sys

import pytest

from labelproof._util.errors import warn
from labelproof.cli.app import main

WITHOUT_TORCH = """
import contextlib, io, json, sys

class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)

sys.meta_path.insert(0, NoTorch())
from labelproof.cli.app import main

for words in json.loads(sys.argv[1]):
    out, err = io.StringIO(), io.StringIO()
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            main(words)
    except SystemExit as stop:
        print(json.dumps([stop.code, out.getvalue(), err.getvalue()]))
"""


def test_without_torch_one_line_says_how_to_install_it(tmp_path):
    commands = [["bench", "cpu", "--out", "out"], ["list"]]
    command = [sys.executable, "-c", WITHOUT_TORCH, json.dumps(commands)]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    (status, _, err), listed = map(json.loads, printed.splitlines())
    assert (status, err.count("\n")) == (1, 1)
    assert "pip install torch" in err
    assert listed[0] == 0 and "mahalanobis" in listed[1] and "pip install torch" in listed[2]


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
