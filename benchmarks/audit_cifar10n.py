"""Audit and compare `ce` and `auto`, with and without VMR, on CIFAR-10N Worst.

    python benchmarks/audit_cifar10n.py EMBEDDINGS RUNS OUT

EMBEDDINGS holds what `labelproof embed` wrote for cifar10n_worst, cifar10_test, cifar100_test,
mnist, miniplaces and dtd. A run that RUNS lacks is trained first; training ends with its audit.
"""

import argparse
from pathlib import Path

import labelproof
from labelproof.auditing.result import Audit
from labelproof.report.compare.page import findings

RUN = "worst-{}-0"  # the labels, the model and the seed
MODELS = {"ce": ("ce", 0), "ce-vmr": ("ce", 0.1), "auto": ("auto", 0), "auto-vmr": ("auto", 0.1)}
SHOWN_SCORES = ("energy", "msp", "mahalanobis", "knn", "novelty")
SHOWN_CHANGES = ("accuracy", "near_auroc", "far_auroc", "wrong_auroc", "both_wrong_auroc")
SHOWN_PAIRS = (("ce", "ce-vmr"), ("auto", "auto-vmr"), ("ce", "auto"))


def train_missing(embeddings: Path, runs: Path) -> None:
    for name, (learner, vmr) in MODELS.items():
        if not (runs / RUN.format(name) / "audit.json").exists():
            labelproof.train(
                embeddings / "cifar10n_worst.npz",
                test=embeddings / "cifar10_test.npz",
                near=embeddings / "cifar100_test.npz",
                far=[embeddings / f"{far}.npz" for far in ("mnist", "dtd", "miniplaces")],
                learner=learner,
                vmr=vmr,
                out=runs / RUN.format(name),
            )


def print_table(header: list[str], rows: dict[str, list[str]]) -> None:
    print("\n| " + " | ".join(header) + " |\n|---" + "|--:" * (len(header) - 1) + "|")
    for name, cells in rows.items():
        print("| " + " | ".join([name, *cells]) + " |")


def figures(audit: Audit) -> dict[str, str]:
    summary, diagnosis = audit.summary, audit.summary["collapse"]["far"]
    cells = {name: f"{summary[name]:.3f}" for name in ("accuracy", "ece")}
    for score in SHOWN_SCORES:
        areas = audit.scores.loc[score, ["near_auroc", "far_auroc", "wrong_vs_far_auroc"]]
        cells[f"{score}: near / far / mistakes"] = " / ".join(f"{area:.3f}" for area in areas)
    cells["r_collapse"] = f"{diagnosis['r_collapse']:.2f}"
    groups = summary["geometry"]["groups"]
    ratios = (groups[name]["participation_ratio"] for name in ("correct", "wrong", "far"))
    cells["participation ratio: right / wrong / far"] = " / ".join(f"{one:.1f}" for one in ratios)
    return cells | {"verdict": summary["verdict"]["level"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("embeddings", "runs", "out"):
        parser.add_argument(folder, type=Path)
    given = parser.parse_args()
    train_missing(given.embeddings, given.runs)
    audits = {name: Audit.load(given.runs / RUN.format(name)) for name in MODELS}
    columns = [figures(audit) for audit in audits.values()]
    print_table(["", *audits], {key: [one[key] for one in columns] for key in columns[0]})

    comparison = labelproof.compare(audits, out=given.out)
    changes = comparison.differences.set_index(["before", "after", "figure"]).sort_index()
    cell = "{difference:+.3f} ({low:+.3f} to {high:+.3f})".format_map
    print_table(
        ["Change in", *(f"{before} to {after}" for before, after in SHOWN_PAIRS)],
        {key: [cell(changes.loc[*pair, key]) for pair in SHOWN_PAIRS] for key in SHOWN_CHANGES},
    )
    print("", *findings(comparison.summary), sep="\n")


if __name__ == "__main__":
    main()
