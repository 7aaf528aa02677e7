"""The manual builds, its examples run, and it names what the product has."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

import labelproof
from labelproof.cli.app import app

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.S | re.M)
PAGES = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if EXAMPLE.search(text)])
def test_examples_run(page, cli, tmp_path, monkeypatch):
    def shell(script):
        """Plain labelproof commands run in this process, which has loaded the libraries."""
        lines = [shlex.split(one, comments=True) for one in script.replace("\\\n", "").splitlines()]
        lines = [words for words in lines if words]
        if re.search(r"[|<>&;$*]", script) or any(words[0] != "labelproof" for words in lines):
            subprocess.run(["bash", "-ec", script], check=True)
            return
        for _, *words in lines:
            assert (finished := cli(*words)).status == 0, finished.err

    steps = [
        code if kind == "python" else f"_shell({code!r})"
        for kind, code in EXAMPLE.findall(PAGES[page])
    ]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("examples.py").write_text("\n".join(steps), "utf-8")
    runpy.run_path("examples.py", {"_shell": shell})


def test_the_site_builds_in_strict_mode_with_every_flag_and_public_name(tmp_path):
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path), strict=True))
    commands, python = (
        (tmp_path / f"reference/{name}/index.html").read_text("utf-8")
        for name in ("commands", "python")
    )
    for name, command in typer.main.get_command(app).commands.items():
        section = commands.partition(f'<h2 id="{name}">')[2].partition("<h2")[0]
        assert section and section.count("<tr>") >= len(command.params)
    for name in labelproof.__all__:
        assert f">{name}</h2>" in python
