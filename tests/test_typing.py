"""What an editor and mypy see of the public names."""

import subprocess
import sys
import typing
from pathlib import Path

import pytest

import labelproof

SCRIPT = """
import labelproof

run: labelproof.Run = labelproof.train("pets.csv", label="species", seed=1, header_row=2)
model: labelproof.Model = labelproof.load("run")
audit: labelproof.Audit = run.audit
verdict: str = audit.verdict
comparison: labelproof.Comparison = labelproof.compare(audit, labelproof.audit("logits.npz"))
study: labelproof.Study = labelproof.study("pets.csv", label="species")
labelproof.train("pets.csv", lable="species")
labelproof.trian("pets.csv")
count: int = run.audit.verdict
labelproof.check("pets.csv", header_row="2")
"""


@pytest.mark.parametrize("name", ["check", "train", "audit", "compare", "study", "next_rows"])
def test_type_hints_resolve_at_run_time(name):
    hints = typing.get_type_hints(getattr(labelproof, name))
    assert isinstance(hints["return"], type) and str in typing.get_args(hints["out"])
    assert hints["separator"] == str | None


@pytest.mark.slow
def test_mypy_accepts_a_right_script_and_refuses_a_wrong_keyword_name_and_type(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    # Only the modules that define these names are read. The whole package takes far longer.
    modules = {getattr(labelproof, name).__module__ for name in ("load", "Run", "Audit")}
    modules |= {"labelproof", "labelproof.api.*", "labelproof._util.options"}
    (config := tmp_path / "mypy.ini").write_text(
        "[mypy]\nignore_missing_imports = true\nfollow_imports = skip\nno_site_packages = true\n"
        f"mypy_path = {Path(labelproof.__file__).parents[1]}\n"
        f"[mypy-{','.join(modules)}]\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", "--config-file", config, script]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = [line for line in printed.splitlines() if ": error:" in line]
    assert [line.split(":")[1] for line in errors] == ["10", "11", "12", "13"], printed
    assert 'Unexpected keyword argument "lable"' in errors[0]
