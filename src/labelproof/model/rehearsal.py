"""How well unfamiliar inputs would be spotted, for a user who has none to try."""

from dataclasses import replace
from typing import Any

import numpy as np

from labelproof.auditing.decisions.novelty import Novelty
from labelproof.auditing.decisions.thresholds import conformal_threshold
from labelproof.auditing.metrics.detection import auroc
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.softmax import log_sum_exp
from labelproof.model.fit import Fitted
from labelproof.model.predictor import Predictor
from labelproof.model.settings import Settings
from labelproof.training.auto.recipe import default_epochs, fit_net
from labelproof.training.contract import TrainingSet

MAX_ROWS, MIN_CLASSES, MIN_CLASS_ROWS = 4000, 4, 10

Figures = dict[str, Any]


def rehearse(fitted: Fitted, test: Outputs, settings: Settings) -> Figures:
    """Figures on held-out classes, where there are enough classes, and on synthetic outliers."""
    random = np.random.default_rng([settings.seed, 3])
    model, reference = fitted.model, fitted.reference
    scrambled = model.score(_scramble(reference, random))
    synthetic = _figures(test, scrambled, model.thresholds.novelty)
    held_out = _hold_out_classes(reference, settings, random)
    if held_out is not None:
        held_out["classes"] = [model.classes[number] for number in held_out["classes"]]
    return {"held_out_classes": held_out, "synthetic_outliers": synthetic}


def _scramble(data: TrainingSet, random: np.random.Generator) -> np.ndarray:
    """Rows whose parts are each real, but come from different rows."""
    x = data.x[random.permutation(len(data.x))[:1000]]
    if data.layout.kind == "images":
        # Single pixels would make static, which is too easy. Mix 4 × 4 tiles.
        down, across = (np.arange(side) * 4 // side for side in x.shape[1:3])
        part = np.repeat(4 * down[:, None] + across, x.shape[3])
    else:
        part = np.arange(x.shape[1]) if data.layout.source is None else data.layout.source
    donors = random.integers(len(x), size=(len(x), part.max() + 1))
    return np.take_along_axis(x.reshape(len(x), -1), donors[:, part], axis=0).reshape(x.shape)


def _hold_out_classes(
    data: TrainingSet, settings: Settings, random: np.random.Generator
) -> Figures | None:
    """Train a quick proxy without a fifth of the classes, and see if it finds them strange.

    The labels are the corrected ones: given labels would leak hidden classes into the others.
    """
    rows = random.permutation(len(data.y))[: max(MAX_ROWS, 20 * data.n_classes)]
    common = np.flatnonzero(np.bincount(data.y[rows]) >= MIN_CLASS_ROWS)
    if len(common) < MIN_CLASSES:
        return None
    hidden = np.sort(random.choice(common, round(len(common) / 5), replace=False))
    is_hidden = np.isin(data.y[rows], hidden)
    ordinary, train = np.split(rows[~is_hidden], [(~is_hidden).sum() // 4])
    shown, y = np.unique(data.y[train], return_inverse=True)
    proxy = replace(data, x=data.x[train], y=y, n_classes=len(shown), verified=y < 0)

    epochs = min(default_epochs(proxy) // 2, settings.epochs or 100)
    schedule = replace(settings.schedule(), epochs=max(1, epochs), preset=None)
    predictor = Predictor.of(fit_net(proxy, np.eye(len(shown))[y], y >= 0, schedule).net)
    novelty = Novelty.fit(proxy.x, replace(predictor(proxy.x, settings.device), y=y))

    def score(x: np.ndarray) -> Outputs:
        outputs = predictor(x, settings.device)
        return replace(outputs, model_scores={"novelty": novelty(x, outputs)})

    inside, outside = score(data.x[ordinary]), score(data.x[rows[is_hidden]])
    threshold = conformal_threshold(inside.model_scores["novelty"], settings.reject_rate)
    return {"classes": hidden.tolist()} | _figures(inside, outside, threshold)


def _figures(inside: Outputs, outside: Outputs, threshold: float | None) -> Figures:
    novelty = [np.sort(rows.model_scores["novelty"]) for rows in (inside, outside)]
    energy = [np.sort(-log_sum_exp(rows.logits)) for rows in (inside, outside)]
    return {
        "rows": len(outside),
        "novelty_auroc": auroc(*novelty).value,
        "energy_auroc": auroc(*energy).value,
        "rejected": None if threshold is None else float(np.mean(novelty[1] > threshold)),
    }
