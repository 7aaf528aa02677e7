import ast
import re
from pathlib import Path

import pytest
from made_tables import pets

import labelproof

SOURCE = Path(labelproof.__file__).parent
OTHER_PROGRAMS = ("--query-gpu", "--format=csv", "--local-dir")


def test_one_fault_names_the_keyword_in_python_and_the_flag_in_a_shell(cli, tmp_path):
    pets()[0].to_csv(path := tmp_path / "pets.csv", index=False)
    with pytest.raises(labelproof.InputError, match="no column 'kind' for label="):
        labelproof.next_rows(path, label="kind")
    refusal = cli("next", path, "--label", "kind", "--out", tmp_path / "next.csv").refusal
    assert "no column 'kind' for --label" in refusal


def test_no_message_below_the_command_line_spells_out_a_flag():
    found = []
    for_a_shell = {*SOURCE.glob("cli/**/*.py"), SOURCE / "review/commands.py"}
    for path in set(SOURCE.rglob("*.py")) - for_a_shell:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and id(node) not in docstrings:
                flags = re.findall(r"(?<![\w-])--[a-z][\w=-]+", str(node.value))
                found += [(path.name, one) for one in flags if not one.startswith(OTHER_PROGRAMS)]
    assert not found
