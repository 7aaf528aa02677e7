"""Wrong labels found with one stage of the judge turned off."""

from dataclasses import replace

import numpy as np

from benchmarks.labels import detection
from benchmarks.tasks import load_task
from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset
from labelproof.labels.annotations import Annotations
from labelproof.labels.constants import Constants
from labelproof.labels.inputs import Inputs
from labelproof.labels.issues import find_issues
from labelproof.labels.judge import judge
from labelproof.rows.checks import RowChecks

CHANGED_CONSTANTS = {
    "all": {},
    "no neighbours": {"neighbours": 0},
    "no kernel": {"landmarks": 0},
    "no forest": {"forest_trees": 0},
    "no boosting": {"pilot_gain": np.inf},
    "no mixture": {"gaussian_columns": np.inf},
    "no self-training": {"self_training_rounds": 0},
    "no uneven rates": {"uneven_prior": 1e-300, "odd_pairs": 1e-300},
    "no sparse overlap": {"overlapping_classes": np.inf},
}


def stage(trial):
    task = load_task(trial.data, trial.set, trial.condition, trial.seed)
    rows = read_dataset(task.x, Columns.of(**task.options))
    encoder, checks, labels = fit_encoder(rows), RowChecks.of(rows), Annotations.unchecked(task.y)
    parts = encoder(rows), encoder.layout.kind == "table", checks.copy_of, checks.groups
    constants = replace(Constants(), **CHANGED_CONSTANTS[trial.method])
    inputs = Inputs(labels, task.true.max() + 1, *parts, constants=constants)
    found = find_issues(judge(inputs).posterior, labels)
    return detection(task.wrong, found.p_wrong, found.suspect)
