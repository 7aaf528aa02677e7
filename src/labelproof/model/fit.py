"""From training rows to a model. No test row or OOD row can get here."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from labelproof import __version__
from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.options import option
from labelproof.auditing.decisions.novelty import Novelty
from labelproof.auditing.decisions.thresholds import Calibration
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.softmax import log_odds_against
from labelproof.features.fit import fit_encoder, split_name
from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.io.digest import digest
from labelproof.io.schema import Schema
from labelproof.labels.annotations import Annotations
from labelproof.labels.clean_rows import with_clean_rows
from labelproof.labels.findings import Findings
from labelproof.labels.inputs import Inputs
from labelproof.model.calibration import cross_fitted_logits, fit_thresholds
from labelproof.model.learning import learn
from labelproof.model.model import Model
from labelproof.model.settings import Settings
from labelproof.model.split import RowUses, split_rows
from labelproof.rows.leaks import repeated_rows
from labelproof.rows.rows import RowChecks
from labelproof.training.contract import TrainingSet

MOST_REFERENCE_ROWS = 10_000
RARE = 10


@dataclass(frozen=True, eq=False)
class Fitted:
    """`reference` is a sample of the training rows under their corrected labels, and
    `reference_outputs` the model's outputs for it: what feature scores are fitted on.
    `trusted` marks the rows of `split.train` whose label the learner believed, if it says.
    `check_errors` says, of each checked row that set the threshold, whether the prediction was
    wrong, and `accepted_checks` the same of those that were accepted.
    Positions past the data's own are the `clean` rows."""

    model: Model
    labels: Findings
    split: RowUses
    reference: TrainingSet
    reference_outputs: Outputs
    trusted: np.ndarray | None
    check_errors: np.ndarray
    accepted_checks: np.ndarray
    clean: Dataset | None


def fit_model(
    data: Dataset,
    settings: Settings,
    *,
    validate: bool = False,
    annotations: Annotations | None = None,
    clean: Dataset | None = None,
    weights: np.ndarray | None = None,
    checkpoints: Path | None = None,
    shared: Path | None = None,
) -> Fitted:
    """Judge every label, train, fit the novelty score, and set the thresholds.

    With `validate`, some rows are held out to stand in for a test set. `clean` has further rows,
    whose labels are right.
    """
    annotations, seed, n = annotations or Annotations.of(data), settings.seed, len(data)
    unused = annotations.dropped if weights is None else annotations.dropped | (weights == 0)
    y, rows = np.where(unused, UNLABELLED, annotations.labels), replace(data, y_true=None)
    _note_thin_labels(replace(rows, y=y), annotations, clean)
    checks, digested = RowChecks.of(rows), digest(replace(rows, y=annotations.labels))
    groups, copy_of = checks.groups, checks.copy_of
    if clean is not None:
        y = np.r_[_without_repeats(y, rows, clean), clean.y]
        groups = np.r_[groups, groups.max() + 1 + RowChecks.of(clean).groups]
        copy_of, annotations = (
            np.r_[copy_of, np.full(len(clean), -1)],
            annotations.extended(clean.y),
        )
        weights = None if weights is None else np.r_[weights, np.full(len(clean), weights.mean())]
    spot_checks = annotations.spot_checks[y[annotations.spot_checks] != UNLABELLED]
    clean_rows = n + np.random.default_rng(seed).permutation(len(y) - n)
    # Training again for each fold takes seconds on vectors, and far longer on pixels.
    cheap = settings.learner == "auto" and (data.kind != "images" or _is_pretrained(settings))
    split = split_rows(
        y, groups, spot_checks, clean_rows, settings, validate, cheap and not settings.certify
    )

    hidden = np.isin(groups, groups[split.cross_fitted]) | (np.arange(len(y)) >= n)
    hidden[np.setdiff1d(np.arange(len(y)), split.train)] = True
    encoder = fit_encoder(
        rows.take(np.flatnonzero(~hidden)), settings.encoder, device=settings.device
    )
    x = encoder(rows) if clean is None else np.concatenate([encoder(rows), encoder(clean)])
    layout, schedule = encoder.layout, settings.schedule(checkpoints, shared)
    table = layout.kind == "table"
    inputs = Inputs(
        annotations, len(data.classes), x, table, copy_of, groups, hidden, seed, thorough=True
    )
    inputs = inputs if settings.trust_labels else inputs.without_confounders(rows, layout)
    result = learn(inputs, layout, split.train, settings, schedule, weights)
    learned, predictor = result.learned, result.predictor

    reference = _reference(result.training, result.posterior, seed)
    outputs = replace(predictor(reference.x, settings.device), y=reference.y)
    _note_one_class(outputs, data)
    novelty = Novelty.fit(reference.x, outputs, bounds_of=result.training.x)

    def predict(fold: int, training: np.ndarray, held: np.ndarray) -> np.ndarray:
        part = schedule.of_part(f"fold{fold}")
        judged = result.judged if learned.trees else replace(result.judged, boosted=None)
        again = learn(inputs, layout, training, settings, part, weights, judged)
        return again.predictor(x[held], settings.device).logits

    logits, novelties = np.empty((0, len(data.classes))), np.empty(0)
    if len(split.calibration):
        scored = predictor(x[split.calibration], settings.device)
        logits, novelties = scored.logits, novelty(x[split.calibration], scored)
    if len(split.cross_fitted):
        logits = np.vstack([logits, cross_fitted_logits(split, y, groups, seed, predict)])
        novelties = np.r_[novelties, np.full(len(split.cross_fitted), np.nan)]
    setting = np.r_[split.calibration, split.cross_fitted]
    checked = np.isin(setting, np.r_[spot_checks, clean_rows]) | settings.trust_labels
    wrong = logits.argmax(axis=1) != y[setting]
    held = Calibration(novelties, log_odds_against(logits), wrong, checked)
    thresholds = fit_thresholds(held, settings)

    record = {
        "settings": settings.record(),
        "learner": learned.details,
        "rows": {name: len(positions) for name, positions in vars(split).items()}
        | {"clean": len(clean_rows)},
        "data_sha256": digested,
        "versions": {"labelproof": __version__}
        | {name: version(name) for name in ("numpy", "scikit-learn", "torch")},
    }
    model = Model(
        data.classes,
        Schema.of(data),
        encoder,
        predictor,
        novelty,
        thresholds,
        record,
        settings.device,
    )
    judged = with_clean_rows(result.judged, inputs, clean_rows)
    findings = Findings.of(data, inputs, judged, checks)
    decided = thresholds.decide(np.nan_to_num(novelties, nan=-np.inf), held.doubt)
    errors = wrong[checked], wrong[checked & (decided == "accept")]
    return Fitted(model, findings, split, reference, outputs, learned.trusted, *errors, clean)


def _is_pretrained(settings: Settings) -> bool:
    return settings.encoder is not None and split_name(settings.encoder)[0] != "pixels"


def _without_repeats(y: np.ndarray, data: Dataset, clean: Dataset) -> np.ndarray:
    """A row that repeats a clean one would train the model that the clean one measures."""
    repeated = repeated_rows(data, clean) & (y != UNLABELLED)
    if repeated.sum() > np.sum(y != UNLABELLED) / 2:
        raise InputError(
            f"{clean.name} repeats most rows of {data.name}. If their labels are all right, pass "
            f"{option('trust_labels', True)}. If it holds answers about those rows, pass it with "
            f"{option('corrections')}."
        )
    if repeated.any():
        warn(
            f"Training skips the {repeated.sum():,} rows of {data.name} that repeat a row of "
            f"{clean.name}, or share a group with one."
        )
    return np.where(repeated, UNLABELLED, y)


def _reference(training: TrainingSet, posterior: np.ndarray, seed: int) -> TrainingSet:
    corrected = posterior.argmax(axis=1)
    size = max(MOST_REFERENCE_ROWS, 20 * training.n_classes)
    order = np.random.default_rng([seed, 2]).permutation(len(corrected))
    # Rare classes come whole, or their ordinary rows would look novel.
    rare = np.flatnonzero(np.bincount(corrected)[corrected] * size / len(order) < RARE)
    rows = np.union1d(order[:size], rare)
    x, verified = training.x[rows], training.verified[rows]
    return TrainingSet(x, corrected[rows], training.n_classes, training.layout, verified)


def _note_one_class(outputs: Outputs, data: Dataset) -> None:
    """The other classes are predicted for under a twentieth as many rows as they have."""
    predicted = outputs.logits.argmax(axis=1)
    usual = np.bincount(predicted).argmax()
    if 20 * np.sum(predicted != usual) < np.sum(outputs.y != usual):
        warn(
            f"The model predicts one class, {quoted([data.classes[usual]])}, for all or nearly all "
            f"training rows. Raise {option('epochs')}, try another {option('learner')}, or set "
            f"{option('balance')} if the other classes are rare."
        )


def _note_thin_labels(data: Dataset, annotations: Annotations, clean: Dataset | None) -> None:
    if unlabelled := int(np.sum((annotations.labels == UNLABELLED) & ~annotations.dropped)):
        warn(
            f"Training skips the {unlabelled:,} of {len(data):,} rows that have no label. "
            "labels.csv suggests one for each, at its end."
        )
    y = data.y if clean is None else np.r_[data.y, clean.y]
    counts = np.bincount(y[y != UNLABELLED], minlength=len(data.classes))
    if len(rare := np.flatnonzero(counts < RARE)):
        warn(
            f"Rare classes, with under {RARE} rows: {quoted(data.classes[k] for k in rare)}. "
            "The model may seldom predict them. Label more of their rows."
        )
