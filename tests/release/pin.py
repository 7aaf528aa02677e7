"""Pin a release: its names, flags and file fields, and samples of what it stores.

PYTHONPATH=CHECKOUT_OF_THE_RELEASE/src python tests/release/pin.py tests/release/NEW_FOLDER
"""

import json
import lzma
import shutil
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import surface
import torch

import labelproof

# The attributes that the manual and the docstrings call public.
ATTRIBUTES = {
    "labelproof": " ".join([*labelproof.__all__, "__version__"]),
    "learners": " ".join(f"[{name}]" for name in labelproof.learners),
    "check": "labels summary annotators",
    "run": "labels audit summary annotators model classes predict predict_proba",
    "model": "classes predict predict_proba",
    "audit": "summary verdict unavailable classes scores sets groups rows",
    "comparison": "summary models differences rankings correlations shared_errors",
    "study": "summary curves findings tables",
    "estimator": "fit predict predict_proba classes_ p_wrong_ suspect_ suggested_ copy_of_ "
    "outlier_ estimator_",
    "plug-in run": "n k batch budget device y given verified new_members epochs batches stream "
    "view step predict scaled keep dice.host dice.generator note details",
    "plug-in net": "forward trust",
}
WORDS = np.array([["purr", "nap"], ["bark", "fetch"]])
rng = np.random.default_rng(0)


def pin_python():
    objects = surface.public_objects()
    python = {
        owner: {n: surface.describe(surface.member(objects[owner], n)) for n in names.split()}
        for owner, names in ATTRIBUTES.items()
    }
    del python["audit"]["rows"]["columns"][6:]  # the rest are the scores that could be computed
    return python


def pin_files():
    """Run every command, and list the fields of what it writes."""
    files = {}
    for line in surface.COMMANDS.strip().splitlines():
        surface.run_command(line)
        out = Path(line.split()[-1])
        for path in sorted(out.rglob("*")) or [out]:
            if path.is_file() and "cells" not in path.parts and path.name[0] != ".":
                # Whether a run's figure needs a reason depends on what it learned.
                found = surface.fields(path)
                stable = [one for one in found if out.name != "new-run" or "reason" not in one]
                files[path.as_posix()] = stable
    return files


def store_results(stored):
    """A run and an audit of the same rows, and the finished work of a study and a grid."""
    sets = {"test": "test.npz", "near": {"near": "near.npz"}, "far": {"far": "far.npz"}}
    small = labelproof.learners["ce"](mlp={"width": 8})
    labelproof.train("train.npz", learner=small, epochs=3, **sets, out=stored / "run")
    sets = {"near": {"near": "near-outputs.npz"}, "far": {"far": "far-outputs.npz"}}
    labelproof.audit("outputs.npz", **sets, out=stored / "audit")
    labelproof.compare(stored / "run", stored / "audit", out="comparison")
    for name in "study", "grid":
        shutil.copytree(f"{name}/cells", stored / name / "cells")
    for name in "study/curves.csv", "grid/results.csv", "comparison/models.csv":
        shutil.copy(name, stored / f"released-{Path(name).name}")


@dataclass(frozen=True, kw_only=True)
class Repeating(labelproof.Method):
    """Every weight array repeats 61 values, so that a net of any size packs into a few kB."""

    judges_labels: bool = False

    @torch.no_grad()
    def train(self, run):
        (net,) = run.new_members(1)
        for weights in net.parameters():
            values = weights.flatten()[:61].numpy() + 0.01 * rng.normal(size=61)[: weights.numel()]
            weights.copy_(torch.tensor(np.resize(values, weights.shape)))
        for layer in net.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        net.train()(run.view(torch.arange(run.n), "plain"))


def table(y):
    """Stripes that trees find, with blanks, categories, dates, percentages and an outlying cell."""
    n = len(y)
    return pd.DataFrame(
        {
            "size": (y + 2 * rng.integers(4, size=n) + rng.uniform(size=n)).round(2),
            "age": np.r_[9999, np.where(rng.random(n) < 0.2, np.nan, rng.normal(y).round(2))[1:]],
            "home": rng.choice(["farm", "flat", "forêt", ""], n),
            "born": [f"{day}/03/2021" for day in rng.integers(10, 29, n)],
            "fed": [f"{share}%" for share in rng.integers(50, size=n) + 10 * y],
        }
    )


def texts(y):
    notes = [" ".join([*rng.choice(WORDS[k], 2), *rng.choice(WORDS.ravel(), 2)]) for k in y]
    return pd.DataFrame({"note": notes, "age": rng.normal(y).round(2)})


def images(y):
    noise = rng.integers(170, size=(len(y), 5, 5, 3))
    return (noise + 80 * np.eye(3)[y][:, None, None]).astype(np.uint8)


def store_model(folder, make, rows, **options):
    """A model, twelve new rows, and its predictions for them."""
    y, run = np.arange(rows) % 2, Path(folder.name)
    x, labels, new = make(y), np.array(["cat", "été"])[y], make(y[:12])
    folder.mkdir(parents=True)
    if isinstance(x, pd.DataFrame):
        x.assign(kind=labels).to_csv(data := "rows.csv", index=False)
        new.to_csv(path := folder / "rows.csv", index=False)
        options["label"] = "kind"
    else:
        np.savez(data := "rows.npz", x=x, y=labels)
        np.savez(path := folder / "rows.npz", x=new)
    labelproof.train(data, rehearsal=False, out=run, **options)
    model = labelproof.load(run)
    model.predict(path).round(5).to_csv(folder / "expected.csv", index=False)
    model.predict_proba(path).round(5).to_csv(folder / "probabilities.csv", index=False)
    shutil.copy(run / "model.json", folder)
    packed = lzma.compress((run / "model.safetensors").read_bytes())
    (folder / "model.safetensors.xz").write_bytes(packed)


def compact_json(value, indent=""):
    """JSON in which a short value stays on one line."""
    if len(text := json.dumps(value, ensure_ascii=False)) <= 90 or isinstance(value, str):
        return text
    inner = indent + " "
    if isinstance(value, list):
        items, ends = [json.dumps(item, ensure_ascii=False) for item in value], "[]"
    else:
        items, ends = [f'"{key}": {compact_json(one, inner)}' for key, one in value.items()], "{}"
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{ends[1]}"


def main(folder):
    (folder / "pins").mkdir(parents=True)
    with TemporaryDirectory() as scratch, chdir(surface.workspace(Path(scratch) / "work")):
        for name in "study", "grid":
            shutil.rmtree(name)
        pins = {"files": pin_files(), "python": pin_python()}
        store_results(Path("new-stored"))
        unread = shutil.ignore_patterns("report.html", "review.npz", ".*")
        shutil.copytree("new-stored", folder / "stored", ignore=unread)
        small = {"learner": labelproof.learners["ce"](mlp={"width": 8}), "epochs": 6}
        store_model(folder / "models/auto_table", table, 800)
        store_model(folder / "models/text_and_number", texts, 120, text="note", **small)
        store_model(folder / "models/fastnet", images, 120, learner=Repeating(), net="fastnet")
    for name, pinned in (pins | {"flags": surface.flags(), "names": surface.listed()}).items():
        (folder / f"pins/{name}.json").write_text(compact_json(pinned) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
