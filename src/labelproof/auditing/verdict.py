"""The collapse diagnosis in plain words, with what to try next."""

from collections.abc import Mapping
from typing import Any

from labelproof._util.options import option
from labelproof.auditing.metrics.collapse import FEW_ROWS, WEAKEST_AUROC
from labelproof.auditing.scoring import score_title

# For mistakes against OOD rows. The source paper reads 0.71 after clean labels, 0.50 after noisy.
COLLAPSED_BELOW, SEPARATE_FROM = 0.6, 0.7

_MEANINGS = {
    "blind": "{score} barely tells unfamiliar inputs even from those that the model gets right.",
    "collapsed": (
        "The model's mistakes look like unfamiliar inputs (uncertainty collapse). "
        "An alarm from {score} cannot tell you which of the two you have."
    ),
    "partial": "{score} only partly tells the model's mistakes from unfamiliar inputs.",
    "separate": "{score} tells the model's mistakes from unfamiliar inputs more often than not.",
    "unclear": "There are too few rows to say whether mistakes look like unfamiliar inputs.",
}


def reach_verdict(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Judged on the primary score, against the far sets or, without any, the near sets."""
    kind = next((kind for kind in ("far", "near") if summary["collapse"][kind]), None)
    if kind is None or summary["collapse"][kind]["wrong_auroc"] is None:
        return _no_verdict(summary)
    diagnosis = summary["collapse"][kind]
    level = _level(diagnosis)
    text = _MEANINGS[level].format(score=score_title(summary["primary"]))
    if level != "unclear":
        text += (
            f" It rates an unfamiliar input as stranger than a wrongly answered one in "
            f"{diagnosis['wrong_auroc']:.0%} of pairs"
        )
        if diagnosis["correct_auroc"] is not None:
            text += f", and than a rightly answered one in {diagnosis['correct_auroc']:.0%}"
        text += ". A coin would get 50%."
    if summary["noisy_labels"]:
        text += " The test labels may be wrong, so some of these mistakes are right answers."
    return {"level": level, "against": kind, "text": text, "next": _advice(summary, level, kind)}


def _level(diagnosis: Mapping[str, Any]) -> str:
    groups = diagnosis["groups"]
    if min(groups["wrong_high"]["rows"] + groups["wrong_low"]["rows"], groups["ood"]["rows"]) < (
        FEW_ROWS
    ):
        return "unclear"
    if diagnosis["correct_auroc"] is not None and diagnosis["correct_auroc"] <= WEAKEST_AUROC:
        return "blind"
    value, (low, high) = diagnosis["wrong_auroc"], diagnosis["wrong_auroc_interval"]
    if low < COLLAPSED_BELOW and high >= SEPARATE_FROM:
        return "unclear"
    if value < COLLAPSED_BELOW:
        return "collapsed"
    return "partial" if value < SEPARATE_FROM else "separate"


def _advice(summary: Mapping[str, Any], level: str, kind: str) -> list[str]:
    steps = []
    if level == "unclear":
        steps.append("Audit on more rows: a few hundred mistakes and unfamiliar inputs settle it.")
    elif level == "separate":
        steps.append(
            "Set the alarm's threshold on held-out rows, and audit again when data shifts."
        )
    else:
        field = f"wrong_vs_{kind}_auroc"
        figures = summary["scores"]
        best = max(figures, key=lambda name: figures[name][field])
        if (
            figures[best][f"{field}_interval"][0]
            > figures[summary["primary"]][f"{field}_interval"][1]
        ):
            steps.append(
                f"Flag unfamiliar inputs with {score_title(best)} instead: it tells them from "
                f"mistakes in {figures[best][field]:.0%} of pairs. It was picked on these rows, "
                "so confirm it on others."
            )
        if "knn" in summary["unavailable"]:
            steps.append(
                f"Audit again with features and training rows ({option('fit')}). Scores that "
                "measure distance from the training rows do not depend on the model's confidence."
            )
        steps.append(
            "If the training labels may be wrong, correct the most suspect ones, or retrain with a "
            "learner made for wrong labels, as labelproof's train does by default. Then compare "
            "the audits."
        )
    if summary["noisy_labels"]:
        steps.append("Check the labels of a random sample of rows, and audit on that.")
    return steps


def _no_verdict(summary: Mapping[str, Any]) -> dict[str, Any]:
    if not summary["data"]["sets"]:
        cause = "no unfamiliar inputs were given"
        step = f"Add some with {option('near')} or {option('far')}."
    elif summary["accuracy"] is None:
        cause, step = "the test rows have no labels", "Give the test rows their labels."
    else:
        cause, step = "the model made no mistakes", "Audit on more, or harder, test rows."
    text = f"Whether mistakes look like unfamiliar inputs is unknown, because {cause}."
    return {"level": "unknown", "against": None, "text": text, "next": [step]}
