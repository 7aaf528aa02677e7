"""What a program can see of labelproof, as JSON values: in a release, and in today's code."""

import csv
import dataclasses
import inspect
import io
import json
import re
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import typer.main
from sklearn.linear_model import LogisticRegression

import labelproof
from labelproof.cli.app import app, main

# Each writes to the folder or file that it ends with. They run in a `workspace`.
COMMANDS = """
train table.csv --label kind --id id --corrections labels.csv --noise sym:0.2 --epochs 3 --out new-run
predict new-run table.csv --out predictions.csv
next table.csv --label kind --id id -n 3 --out next.csv
audit --test outputs.npz --near near=near-outputs.npz --far far=far-outputs.npz --fit outputs.npz --out new-audit
compare run audit --out comparison
study train.npz --strategies margin,margin+recheck --rates 0.2 --seeds 3 --initial 8 --budget 16 --batch 4 --choice trees=20 --workers 1 --out study
bench grid.toml --workers 1 --out grid
check table.csv --label kind --id id --corrections labels.csv --out new-check
export new-check --out exported.csv
predict new-run table.csv --probabilities --keep a --out probabilities.csv
check --votes votes.csv --out voted
next table.csv --label kind --id id --votes votes.csv -n 3 --out next-votes.csv
"""  # noqa: E501

# The fields of model.json that describe its parts are private, and so is a learner's own record.
PRIVATE = re.compile(r"(schema|encoder|predictor|novelty)\b|training\.learner\.")


def workspace(folder):
    """A copy of what the first release stored, with a file of votes."""
    shutil.copytree(Path(__file__).parent / "stored", folder)
    rows = pd.read_csv(folder / "table.csv").dropna()
    votes = rows[["id"]].assign(ann=rows["kind"], bo=rows["kind"].where(rows["a"] < 1, "ant"))
    votes.to_csv(folder / "votes.csv", index=False)
    return folder


def run_command(line):
    """What the command printed."""
    with redirect_stdout(io.StringIO()) as printed:
        try:
            main(line.split())
        except SystemExit as stop:
            assert not stop.code, line
    return printed.getvalue()


def plain(default):
    if dataclasses.is_dataclass(default):
        return {name: plain(value) for name, value in vars(default).items()}
    return "a function" if inspect.isfunction(default) else repr(default)


def signature(function):
    """Each parameter's kind, and its default if it has one."""
    return {
        name: {"kind": one.kind.name.lower()}
        | ({} if one.default is one.empty else {"default": plain(one.default)})
        for name, one in inspect.signature(function).parameters.items()
    }


def flags():
    program = typer.main.get_command(app)
    return {
        name: {
            spelling: {"default": repr(one.default), "required": one.required}
            | {"switch": getattr(one, "is_flag", False), "repeats": one.multiple or one.nargs < 0}
            for place, one in enumerate(command.params)
            for spelling in _spellings(one, command.params[:place])
        }
        for name, command in {"labelproof": program, **program.commands}.items()
    }


def _spellings(parameter, earlier):
    if parameter.param_type_name == "argument":
        return [f"argument {1 + sum(one.param_type_name == 'argument' for one in earlier)}"]
    return parameter.opts + parameter.secondary_opts


def listed():
    """The names that `labelproof list` prints, by family."""
    families = re.findall(r"^(\w+(?: sets)?) +(.*(?:\n .*)*)", run_command("list"), re.M)
    return {title: re.findall(r"[^\s,]+", names) for title, names in families}


def public_objects():
    """Every public name, and each kind of object that labelproof hands out."""
    handed = {}

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Onlooker(labelproof.Method):
        def train(self, run):
            handed.update({"plug-in run": run, "plug-in net": run.new_members(1)[0]})

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(120, 3)), np.arange(120) % 2
    learner = Onlooker(mlp={"width": 4}, judges_labels=False)
    run = labelproof.train(x, y, learner=learner, test=(x, y), far=x + 3, rehearsal=False)
    design = {"strategies": "margin", "rates": [0.2], "initial": 8, "budget": 12, "batch": 4}
    return handed | {
        "labelproof": labelproof,
        "learners": labelproof.learners,
        "check": labelproof.check(x, y),
        "run": run,
        "model": run.model,
        "audit": run.audit,
        "comparison": labelproof.compare({"a": run, "b": run, "c": run}),
        "study": labelproof.study((x, y), **design, choices={"trees": 20}, seeds=3, workers=1),
        "estimator": labelproof.RobustClassifier(LogisticRegression()).fit(x, y),
    }


def member(owner, name):
    """An attribute such as `dice.host`, or a registry's entry such as `[ce]`."""
    if name.startswith("["):
        return owner[name[1:-1]]
    for part in name.split("."):
        owner = getattr(owner, part)
    return owner


def describe(value):
    if isinstance(value, pd.DataFrame):
        return {"columns": value.columns.tolist()}
    if isinstance(value, type) and issubclass(value, Exception):
        return {"bases": [base.__name__ for base in value.__mro__]}
    if isinstance(value, type) or inspect.isroutine(value):
        return {"parameters": signature(value)}
    return {}


def fields(path):
    """A CSV file's columns, or the paths to a JSON file's fields. Any other file has none."""
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return next(csv.reader(file))
    if path.suffix != ".json":
        return []
    found = sorted(set(_paths(json.loads(path.read_bytes()))))
    return [one for one in found if not (path.name == "model.json" and PRIVATE.match(one))]


def _paths(value, prefix=""):
    """`[]` stands for any item of a list, and `*` for any score, OOD set, model or file."""
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{prefix}[]")
    elif isinstance(value, dict):
        named = re.search(r"(^|\.)(scores|sets|models|outputs|unavailable|rankings\.\w+)$", prefix)
        for key, item in value.items():
            path = f"{prefix}.{'*' if named else key}".removeprefix(".")
            yield path
            yield from _paths(item, path)
