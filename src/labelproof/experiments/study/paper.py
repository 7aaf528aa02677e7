"""The protocol of *Hard Cases, Bad Labels* (Uy, arXiv:2608.13601), and its published figures."""

from dataclasses import replace

from sklearn.datasets import load_breast_cancer

from labelproof._util.files import PathLike
from labelproof.experiments.study.design import BASELINE, Choices, Design
from labelproof.io.dataset import Columns, Dataset
from labelproof.io.named.fetch import Download, fetch
from labelproof.io.read import read_dataset

BREAST_CANCER, BANKNOTE, MAGIC = "breast_cancer", "banknote", "magic"
TITLES = {BREAST_CANCER: "Breast Cancer", BANKNOTE: "Banknote", MAGIC: "MAGIC"}
POSITIVE = {BREAST_CANCER: "malignant", BANKNOTE: "1", MAGIC: "g"}

SEEDS = 100
RATES = (0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3)
BUDGETS = tuple(range(20, 121, 5))
LONG_BUDGETS = (*BUDGETS, *range(140, 401, 20))

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
DOWNLOADS = {
    BANKNOTE: Download(
        f"{_UCI}/00267/data_banknote_authentication.txt", "3f64e2b50525a2f36dcd947eaf7bac8a"
    ),
    MAGIC: Download(f"{_UCI}/magic/magic04.data", "bb3888bd588c4b15b24351218f74491e"),
}
_LABEL_COLUMNS = {BANKNOTE: "5", MAGIC: "11"}

PUBLISHED = {
    "h1": {BREAST_CANCER: 0.0177, BANKNOTE: 0.0145, MAGIC: 0.0109},
    "h2_breast_cancer": {"range": [-0.0126, -0.0084], "significant_rates": list(RATES[:6])},
    "h4_magic": [{"rate": 0.1, "mean": 0.0138}, {"rate": 0.15, "mean": 0.0189}],
    "clean_magic_at_120": {
        "balanced_accuracy": 0.0112,
        "average_precision": -0.0221,
        "tpr_range": [-0.0923, -0.032],
    },
}
"""Also published: H2 is not significant on the other sets, H3 finds no crossing, and no H4
comparison is significantly negative."""


def paper_design(seeds: tuple[int, ...], choices: Choices) -> Design:
    return Design((BASELINE, "margin"), RATES, BUDGETS, seeds, choices)


def variants(design: Design) -> dict[str, Design]:
    """The design with each of its three most doubtful choices made another way."""
    choices = design.choices
    flipped = replace(choices, intercept="free" if choices.intercept != "free" else "penalised")
    gentler = choices.steepness / 2
    # This pair was found by looking for the published H2, so it confirms nothing.
    cap, steepness = (0.35, 8.0) if choices.cap != 0.35 else (Choices.cap, Choices.steepness)
    capped = replace(choices, cap=cap, steepness=steepness)
    return {
        f"intercept={flipped.intercept}": replace(design, choices=flipped),
        f"steepness={gentler:g}": replace(design, choices=replace(choices, steepness=gentler)),
        f"cap={cap:g}, steepness={steepness:g}": replace(design, choices=capped),
    }


def paper_data(folder: PathLike | None) -> dict[str, Dataset]:
    """Breast Cancer from scikit-learn, and the others from `folder` or else by download."""
    paths = {name: fetch(download, folder) for name, download in DOWNLOADS.items()}
    cancer = load_breast_cancer()
    diagnosis = cancer.target_names[cancer.target]
    tables = {
        name: read_dataset(path, Columns(_LABEL_COLUMNS[name]), labels="required", name=name)
        for name, path in paths.items()
    }
    return {BREAST_CANCER: read_dataset((cancer.data, diagnosis), name=BREAST_CANCER), **tables}
