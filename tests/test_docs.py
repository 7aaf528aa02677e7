"""The manual builds, its examples run, and it names what the product has."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import labelproof
from labelproof.cli.app import app

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.S | re.M)
PAGES = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if EXAMPLE.search(text)])
def test_examples_run(page, tmp_path):
    steps = [
        code if kind == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        for kind, code in EXAMPLE.findall(PAGES[page])
    ]
    (tmp_path / "examples.py").write_text("\n".join(["import subprocess", *steps]), "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    finished = subprocess.run(
        [sys.executable, "examples.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr


def test_the_site_builds_in_strict_mode(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_every_command_and_public_name_is_in_the_reference():
    for command in app.registered_commands:
        assert f"| `{command.name}" in PAGES["docs/reference/commands.md"]
    for name in labelproof.__all__:
        assert getattr(labelproof, name) is not None
        assert f"`{name}" in PAGES["docs/reference/python.md"]
