"""How good the answers on labelled test rows are: accuracy, calibration, risk and coverage."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelproof._util.blocks import row_blocks
from labelproof._util.stats import intervals
from labelproof._util.stats.intervals import DRAWS, Estimate, Z
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores import softmax
from labelproof.auditing.scoring import without_rounding_noise

BINS = 15
FIGURES = ("accuracy", "ece", "nll", "brier", "aurc", "augrc")
NO_LABELS = "The test rows have no labels."


@dataclass(frozen=True, eq=False)
class Answers:
    """Each test row's label (or -1), answer, top probability c, ln((1 - c) / c) and losses."""

    y: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    doubt: np.ndarray
    nll: np.ndarray
    brier: np.ndarray

    @classmethod
    def of(cls, test: Outputs) -> "Answers":
        y = np.full(len(test), -1) if test.y is None else test.y.astype(np.int64)
        predicted, nll, brier = np.empty_like(y), np.empty(len(y)), np.empty(len(y))
        for rows in row_blocks(test.logits):
            z = test.logits[rows].astype(np.float64)
            predicted[rows] = z.argmax(axis=1)
            z -= softmax.log_sum_exp(z)[:, None]
            truth = z[np.arange(len(z)), y[rows]]
            nll[rows], brier[rows] = -truth, np.exp(2 * z).sum(axis=1) - 2 * np.exp(truth) + 1
        nll[y < 0] = brier[y < 0] = np.nan
        doubt = without_rounding_noise(softmax.doubt(test))
        return cls(y, predicted, softmax.confidence(test), doubt, nll, brier)

    @property
    def labelled(self) -> np.ndarray:
        return self.y >= 0

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.y

    @property
    def wrong(self) -> np.ndarray:
        return self.labelled & ~self.correct


def answer_figures(answers: Answers, seed: int | None) -> dict[str, Any]:
    rows = answers.labelled
    if rows.any():
        correct, nll, brier = answers.correct[rows], answers.nll[rows], answers.brier[rows]
        estimates = (
            intervals.wilson(int(correct.sum()), len(correct)),
            calibration_error(answers.confidence[rows], correct, seed),
            intervals.normal(nll.mean(), intervals.variance_of_mean(nll), 0),
            intervals.normal(brier.mean(), intervals.variance_of_mean(brier), 0, 2),
            *risk_areas(answers.doubt[rows], ~correct),
        )
    else:
        estimates = (intervals.undefined(NO_LABELS),) * 6
    fields = [one.fields(name) for name, one in zip(FIGURES, estimates, strict=True)]
    return {key: value for field in fields for key, value in field.items()}


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    """Bin j is (j / 15, (j + 1) / 15], and the first also holds 0."""
    return (np.arange(1, BINS) / BINS).searchsorted(confidence, "left")


def calibration_error(confidence: np.ndarray, correct: np.ndarray, seed: int | None) -> Estimate:
    """ECE. Noise only ever adds to it, so its interval reaches further down than up."""
    n, bins, gap = len(correct), confidence_bins(confidence), correct - confidence
    sums = np.bincount(bins, gap, BINS) / n
    value = float(np.abs(sums).sum())
    if seed is None:
        return Estimate(value)
    # A bin of a few rows can show no spread by luck, so take at least a calibrated model's.
    squares = np.bincount(bins, gap**2, BINS) - n * sums**2
    expected = np.bincount(bins, confidence * (1 - confidence), BINS)
    errors = np.sqrt(np.maximum(squares, expected)) / n
    clear = np.where(np.abs(sums) > 3 * errors, sums, 0)
    noise = np.random.default_rng(seed).normal(size=(DRAWS, BINS)) * errors
    excess = np.quantile(np.abs(clear + noise).sum(axis=1) - np.abs(clear).sum(), 0.975)
    return Estimate(value, (max(0, value - excess), min(1, value + Z * np.linalg.norm(errors))))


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
    return intervals.normal(aurc, selective, 0, 1), intervals.normal(augrc, generalised, 0, 0.5)
