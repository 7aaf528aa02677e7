"""One declaration of an option gives its keyword, its help, its check and its name in messages."""

import ast
import inspect
import re
from pathlib import Path
from typing import Annotated, Unpack, get_type_hints

import numpy as np
import pytest
from made_tables import pets

import labelproof
from labelproof._util.options import Option, TableOptions, public


@public
def count(
    rows: int, *, seed: Annotated[int, Option(help="Shared.", min=0)] = 0, **t: Unpack[TableOptions]
):
    """Count.

    Args:
        rows: On two
            lines.
    """
    return rows, seed, t


def test_the_signature_and_the_docstring_list_every_option():
    assert str(inspect.signature(count)).startswith(
        "(rows: int, *, seed: int = 0, separator: str | None = None, "
    )
    assert "Args:\n    rows: On two lines.\n    seed: Shared.\n    separator: " in count.__doc__
    assert get_type_hints(count).items() >= {"seed": int, "separator": str | None}.items()


def test_a_call_is_checked():
    assert repr(count(1, seed=np.int64(2), sheet=3)) == "(1, 2, {'sheet': 3})"
    with pytest.raises(TypeError, match=r"count\(\) got an unexpected keyword argument 'shet'"):
        count(1, shet=3)
    for seed in -1, 0.5, None:
        with pytest.raises(labelproof.InputError, match="whole number from 0"):
            count(1, seed=seed)


def test_one_fault_names_the_keyword_in_python_and_the_flag_in_a_shell(cli, tmp_path):
    pets(30)[0].to_csv(path := tmp_path / "pets.csv", index=False)
    with pytest.raises(labelproof.InputError, match="no column 'kind' for label="):
        labelproof.next_rows(path, label="kind")
    refusal = cli("next", path, "--label", "kind", "--out", tmp_path / "next.csv").refusal
    assert "no column 'kind' for --label" in refusal


@pytest.mark.slow
def test_no_message_below_the_command_line_spells_out_a_flag():
    source, found = Path(labelproof.__file__).parent, []
    for path in set(source.rglob("*.py")) - {*source.glob("cli/*"), source / "review/commands.py"}:
        if re.search(r"--[a-z]", text := path.read_text("utf-8")):
            nodes = list(ast.walk(ast.parse(text)))
            # Docstrings and declarations are the flags' own help.
            helps = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.Call) and ast.unparse(node.func) == "Option":
                    helps.update(map(id, ast.walk(node)))
            for node in nodes:
                if isinstance(node, ast.Constant) and id(node) not in helps:
                    found += re.findall(r"(?<![\w-])--[a-z][\w-]+", str(node.value))
    assert set(found) <= {"--local-dir", "--query-gpu", "--format"}  # other programs'
