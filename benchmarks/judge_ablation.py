"""What each stage of the judge earns: the mean F1 and average precision with it, less without it.

    python benchmarks/judge_ablation.py DATA --cache FOLDER

It runs on the development sets. Each figure is given on all of them, and at its lowest when one
data set is left out, so that a stage which serves one set alone shows.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.metrics import average_precision_score, f1_score
from tasks import MANY, NOISE, REAL, TABLES, UNSEEN, load_task

from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset
from labelproof.labels.annotations import Annotations
from labelproof.labels.constants import Constants
from labelproof.labels.inputs import Inputs
from labelproof.labels.issues import find_issues
from labelproof.labels.judge import judge
from labelproof.rows.rows import RowChecks

# The constants that turn each stage off, and the families of tasks on which it runs.
STAGES = {
    "none": ({}, ["tables", "texts", "pictures", "many"]),
    "neighbours": ({"neighbours": 0}, ["texts", "pictures"]),
    "kernel": ({"landmarks": 0}, ["tables", "pictures"]),
    "forest": ({"forest_trees": 0}, ["tables"]),
    "boosting": ({"pilot_gain": np.inf}, ["tables"]),
    "mixture": ({"gaussian_columns": np.inf}, ["texts", "pictures"]),
    "self-training": ({"self_training_rounds": 0}, ["texts", "pictures"]),
    "uneven rates": ({"uneven_prior": 1e-300, "odd_pairs": 1e-300}, ["tables"]),
    "sparse overlap": ({"overlapping_classes": np.inf}, ["many"]),
}
PICTURES = ["labelme", "cifar10n_worst", "fashion_5000", "fashion_30000"]
FAMILIES = {
    "tables": [(name, noise) for name in TABLES for noise in NOISE[1:]],
    "texts": [(name, "own") for name in REAL if name not in PICTURES],
    "pictures": [(name, "10%") for name in PICTURES],
    "many": [(name, "own") for name in MANY[:3]],
}


def figures(folder, name, noise, changes):
    task = load_task(folder, name, noise)
    rows = read_dataset(task.x, Columns.of(**task.options))
    encoder, checks, labels = fit_encoder(rows), RowChecks.of(rows), Annotations.unchecked(task.y)
    parts = encoder(rows), encoder.layout.kind == "table", checks.copy_of, checks.groups
    inputs = Inputs(labels, task.true.max() + 1, *parts, constants=replace(Constants(), **changes))
    found = find_issues(judge(inputs).posterior, labels)
    ranking = average_precision_score(task.wrong, found.p_wrong)
    return {"f1": f1_score(task.wrong, found.suspect), "ap": ranking}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--cache", required=True)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    cached = Memory(args.cache, verbose=0).cache(figures)
    table = pd.DataFrame(
        {"stage": stage, "family": family, "name": name} | cached(args.data, name, noise, changes)
        for stage, (changes, families) in STAGES.items()
        for family in families
        for name, noise in FAMILIES[family]
        if name not in UNSEEN
    )
    means = table.groupby(["stage", "family", "name"]).mean()
    gains = (means.loc["none"] - means.drop("none")).groupby(["stage", "family"])
    left_out = (gains.sum() - gains.max()) / (gains.count() - 1)
    print(gains.mean().join(left_out, rsuffix=", one set left out").round(3).to_string())
