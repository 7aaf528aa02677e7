"""Accuracy, precision and recall, calibration, and risk against coverage, on labelled test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelproof._util.stats import intervals
from labelproof._util.stats.intervals import Estimate, normal, undefined, variance_of_mean, wilson
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores import softmax
from labelproof.auditing.scoring import round_ties
from labelproof.io.dataset import Label

BINS = 15
NO_LABELS = "The test rows have no labels."


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each test row's label (or -1), prediction, top probability c, ln((1 - c) / c) and losses."""

    y: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    uncertainty: np.ndarray
    nll: np.ndarray
    brier: np.ndarray

    @classmethod
    def of(cls, test: Outputs) -> "Predictions":
        z, y = test.logits, np.full(len(test), -1) if test.y is None else test.y.astype(np.int64)
        log_total = softmax.log_sum_exp(z)
        nll = np.where(y >= 0, log_total - z[np.arange(len(z)), y], np.nan)
        squares = np.exp(
            softmax.map_logits(lambda z: softmax.log_sum_exp(2 * z), z) - 2 * log_total
        )
        brier = squares - 2 * np.exp(-nll) + 1
        uncertainty = round_ties(softmax.uncertainty(test))
        return cls(y, z.argmax(axis=1), softmax.confidence(test), uncertainty, nll, brier)

    @property
    def labelled(self) -> np.ndarray:
        return self.y >= 0

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.y

    @property
    def wrong(self) -> np.ndarray:
        return self.labelled & ~self.correct


def prediction_metrics(predictions: Predictions, seed: int) -> dict[str, Any]:
    """Accuracy, ECE, NLL, the Brier score, AURC and AUGRC, with their intervals."""
    if not (rows := predictions.labelled).any():
        names = "accuracy", "ece", "nll", "brier", "aurc", "augrc"
        return {k: v for name in names for k, v in undefined(NO_LABELS).fields(name).items()}
    correct, nll, brier = predictions.correct[rows], predictions.nll[rows], predictions.brier[rows]
    aurc, augrc = risk_areas(predictions.uncertainty[rows], ~correct)
    return {
        **wilson(int(correct.sum()), len(correct)).fields("accuracy"),
        **calibration_error(predictions.confidence[rows], correct, seed).fields("ece"),
        **normal(nll.mean(), variance_of_mean(nll), 0).fields("nll"),
        **normal(brier.mean(), variance_of_mean(brier), 0, 2).fields("brier"),
        **aurc.fields("aurc"),
        **augrc.fields("augrc"),
    }


def class_metrics(predictions: Predictions, classes: Sequence[Label]) -> dict[str, Any]:
    """Each class's precision and recall, balanced accuracy, and the majority baseline."""
    y, predicted = predictions.y[predictions.labelled], predictions.predicted[predictions.labelled]
    counts = (np.bincount(c, minlength=len(classes)) for c in (y, predicted, y[y == predicted]))
    per_class, recalls = {}, []
    for name, rows, called, hits in zip(classes, *counts, strict=True):
        recall = wilson(hits, rows) if rows else undefined("No test row has this label.")
        precision = wilson(hits, called) if called else undefined("No row is predicted as this.")
        figures = precision.fields("precision") | recall.fields("recall")
        per_class[str(name)] = {"rows": int(rows), **figures}
        recalls.append(recall)
    balanced = majority = undefined(NO_LABELS)
    if len(y):
        balanced, majority = _mean(recalls), wilson(np.bincount(y).max(), len(y))
    return {
        **balanced.fields("balanced_accuracy"),
        **majority.fields("majority_accuracy"),
        "per_class": per_class,
    }


def _mean(shares: list[Estimate]) -> Estimate:
    """The mean of the defined shares. Their margins add in squares, so 0 and 1 still vary."""
    value, low, high = np.array([(one.value, *one.interval) for one in shares if one.interval]).T
    down, up = (np.linalg.norm(end - value) / len(value) for end in (low, high))
    return Estimate(value.mean(), (value.mean() - down, value.mean() + up))


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    """Bin j is (j / 15, (j + 1) / 15], and the first also holds 0."""
    return (np.arange(1, BINS) / BINS).searchsorted(confidence, "left")


def calibration_error(confidence: np.ndarray, correct: np.ndarray, seed: int) -> Estimate:
    """The ECE. Sampling noise only adds to it, so its interval reaches further down than up."""
    n, bins, gap = len(correct), confidence_bins(confidence), correct - confidence
    sums = np.bincount(bins, gap, BINS) / n
    value = float(np.abs(sums).sum())
    # A bin of a few rows can show no spread by luck, so take at least a calibrated model's.
    squares = np.bincount(bins, gap**2, BINS) - n * sums**2
    expected = np.bincount(bins, confidence * (1 - confidence), BINS)
    errors = np.sqrt(np.maximum(squares, expected)) / n
    clear = np.where(np.abs(sums) > 3 * errors, sums, 0)
    noise = np.random.default_rng(seed).normal(size=(intervals.DRAWS, BINS)) * errors
    excess = np.quantile(np.abs(clear + noise).sum(axis=1) - np.abs(clear).sum(), 0.975)
    return Estimate(
        value, (max(0, value - excess), min(1, value + intervals.Z * np.linalg.norm(errors)))
    )


def risk_coverage(uncertainty: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each distinct threshold: the shares of all rows accepted, and accepted but wrong."""
    ordered = np.sort(uncertainty)
    limits = ordered[np.append(ordered[1:] != ordered[:-1], True)]
    accepted = ordered.searchsorted(limits, "right")
    errors = np.sort(uncertainty[wrong]).searchsorted(limits, "right")
    return accepted / len(ordered), errors / len(ordered)


def risk_areas(uncertainty: np.ndarray, wrong: np.ndarray) -> tuple[Estimate, Estimate]:
    """AURC and AUGRC, with intervals from each row's influence on them."""
    coverage, errors = risk_coverage(uncertainty, wrong)
    risk, steps = errors / coverage, np.diff(coverage, prepend=0)
    aurc = np.trapezoid(np.append(risk[0], risk), np.append(0, coverage))
    augrc = np.trapezoid(np.append(0, errors), np.append(0, coverage))

    def onwards(values: np.ndarray) -> np.ndarray:
        return np.cumsum((values * steps)[::-1])[::-1]

    def variance(if_right: np.ndarray, extra_if_wrong: np.ndarray) -> float:
        wrong_steps, n = np.diff(errors, prepend=0), len(wrong)
        shares = np.append(steps - wrong_steps, wrong_steps)
        influence = np.append(if_right, if_right + extra_if_wrong)
        spread = shares @ (influence - shares @ influence) ** 2
        return max(float(spread), 0) / (n - 1) if n > 1 else np.nan

    selective = variance(risk - onwards(risk / coverage), onwards(1 / coverage))
    generalised = variance(errors - np.diff(errors, prepend=0) / 2, 1 - coverage + steps / 2)
    return normal(aurc, selective, 0, 1), normal(augrc, generalised, 0, 0.5)
