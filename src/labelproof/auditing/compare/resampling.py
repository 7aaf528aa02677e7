"""The paired bootstrap: every model's figures on the same redrawn rows.

A draw is a count for each row, so the scores are sorted once and a draw costs a few running sums.
"""

from collections.abc import Mapping

import numpy as np

from labelproof._util.progress import track
from labelproof._util.stats.intervals import DRAWS
from labelproof.auditing.metrics.answers import BINS, confidence_bins
from labelproof.auditing.metrics.collapse import GROUPS, WEAKEST_AUROC
from labelproof.auditing.metrics.detection import rank95
from labelproof.auditing.result import KINDS, Audit

Counts = Mapping[str, np.ndarray]


def paired_draws(
    audits: Mapping[str, Audit], score: str, seed: int
) -> dict[str, dict[str, np.ndarray]]:
    """Each model's figures (1 + DRAWS,): on the rows as given, then on each draw. May be NaN."""
    first = next(iter(audits.values()))
    n, sizes = len(first.answers.y), {name: len(v) for name, v in first.outside(score).items()}
    models = {name: WeightedAudit(audit, score) for name, audit in audits.items()}
    rng = np.random.default_rng(seed)

    def counts(rows: int, redrawn: bool) -> np.ndarray:
        drawn = rng.integers(rows, size=rows) if redrawn else np.arange(rows)
        return np.bincount(drawn, minlength=rows).astype(np.float64)

    found: dict[str, list[dict[str, float]]] = {name: [] for name in models}
    for draw in track(range(1 + DRAWS), "Resampling"):
        test, sets = counts(n, draw > 0), {key: counts(m, draw > 0) for key, m in sizes.items()}
        for name, model in models.items():
            found[name].append(model.figures(test, sets))
    return {
        name: {key: np.array([draw[key] for draw in draws]) for key in draws[0]}
        for name, draws in found.items()
    }


class WeightedAudit:
    """An audit's figures under one score, for any whole-number weights on its rows."""

    def __init__(self, audit: Audit, score: str) -> None:
        answers = audit.answers
        self._order = np.argsort(audit.inside(score))
        self._inside = audit.inside(score)[self._order]
        self._doubt, confidence, nll, correct, labelled = (
            values[self._order]
            for values in (
                answers.doubt,
                answers.confidence,
                answers.nll,
                answers.correct,
                answers.labelled,
            )
        )
        self._by_doubt, self._bins = np.argsort(self._doubt), confidence_bins(confidence)
        self._gap = (correct - confidence) * labelled
        self._sums = np.stack([labelled, correct, np.nan_to_num(nll)])
        self._wrong = np.flatnonzero(labelled & ~correct)
        self._group = np.where(labelled, 2 * ~correct, len(GROUPS))
        self._sets = {kind: sets for kind in KINDS if (sets := audit.outside(score, kind))}
        self._against = list(self._sets)[-1] if self._sets and labelled.any() else None
        if self._against:
            pooled = np.concatenate(list(self._sets[self._against].values()))
            self._pool_order = np.argsort(pooled)
            self._pool = pooled[self._pool_order]
            self._below = self._pool.searchsorted(self._inside, "left")
            self._up_to = self._pool.searchsorted(self._inside, "right")

    def figures(self, test: np.ndarray, sets: Counts) -> dict[str, float]:
        weights = test[self._order]
        limit = self._inside[np.cumsum(weights).searchsorted(rank95(len(weights)))]
        figures = {
            f"{kind}_fpr95": np.mean([sets[k] @ (v <= limit) / len(v) for k, v in members.items()])
            for kind, members in self._sets.items()
        }
        with np.errstate(invalid="ignore", divide="ignore"):  # a draw may leave a group empty
            if self._sums[0].any():
                n, right, loss = self._sums @ weights
                ece = np.abs(np.bincount(self._bins, weights * self._gap, BINS)).sum() / n
                figures |= {"accuracy": right / n, "ece": ece, "nll": loss / n}
            if self._against:
                pooled = np.concatenate([sets[name] for name in self._sets[self._against]])
                figures |= self._collapse(weights, pooled[self._pool_order])
        return figures

    def _collapse(self, weights: np.ndarray, pool: np.ndarray) -> dict[str, float]:
        passed = np.append(0, np.cumsum(pool))
        up_to = passed[self._up_to] / len(pool)
        beaten = 1 - (passed[self._below] / len(pool) + up_to) / 2
        middle = np.cumsum(weights[self._by_doubt]).searchsorted((len(weights) + 1) // 2)
        groups = self._group + (self._doubt > self._doubt[self._by_doubt[middle]])
        rows, areas = (np.bincount(groups, w, 6)[:4] for w in (weights, weights * beaten))
        correct, wrong = areas[:2].sum() / rows[:2].sum(), areas[2:].sum() / rows[2:].sum()

        mistakes = weights[self._wrong]
        gaps = np.cumsum(mistakes) / mistakes.sum() - up_to[self._wrong]
        typical = self._pool[passed.searchsorted((len(pool) + 1) // 2) - 1]
        figures = {
            "correct_auroc": correct,
            "wrong_auroc": wrong,
            "r_collapse": 1 - (wrong - 0.5) / (correct - 0.5)
            if correct > WEAKEST_AUROC
            else np.nan,
            "c_score": 1 - gaps.max() if len(gaps) else np.nan,
            "m_collapse": mistakes @ (self._inside[self._wrong] >= typical) / rows.sum(),
        }
        for name, count, area in zip(GROUPS, rows, areas, strict=True):
            figures |= {f"{name}_share": count / rows.sum(), f"{name}_auroc": area / count}
        return figures
