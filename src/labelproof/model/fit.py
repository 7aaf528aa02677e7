"""From training rows to a model. No test row or OOD row can get here."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from labelproof import __version__
from labelproof.auditing.decisions.novelty import Novelty
from labelproof.auditing.decisions.thresholds import (
    Calibration,
    Thresholds,
    certified_thresholds,
    estimated_thresholds,
    rows_needed,
)
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.softmax import log_odds_against
from labelproof.checks.merged import ADVICE, merged_classes
from labelproof.checks.rows import RowChecks
from labelproof.core.errors import quoted, warn
from labelproof.core.options import option
from labelproof.data.dataset import UNLABELLED, Dataset
from labelproof.data.digest import digest
from labelproof.data.schema import Schema
from labelproof.encoders.fit import fit_encoder
from labelproof.labels.annotations import Annotations
from labelproof.labels.case import Case
from labelproof.labels.findings import Findings
from labelproof.learn.contract import TrainingSet
from labelproof.model.learning import learn
from labelproof.model.model import Model
from labelproof.model.settings import Settings
from labelproof.model.split import RowUses, split_rows

MOST_REFERENCE_ROWS = 10_000
RARE = 10


@dataclass(frozen=True, eq=False)
class Fitted:
    """`reference` is a sample of the training rows under their corrected labels, and
    `reference_outputs` the model's outputs for it: what feature scores are fitted on.
    `trusted` marks the rows of `split.train` whose label the learner believed, if it says.
    `accepted_checks` says, of each accepted spot check, whether the model was wrong."""

    model: Model
    labels: Findings
    split: RowUses
    reference: TrainingSet
    reference_outputs: Outputs
    trusted: np.ndarray | None
    accepted_checks: np.ndarray


def fit_model(
    data: Dataset,
    settings: Settings,
    *,
    validate: bool = False,
    said: Annotations | None = None,
    weights: np.ndarray | None = None,
    checkpoints: Path | None = None,
    shared: Path | None = None,
) -> Fitted:
    """Judge every label, train, fit the novelty score, and set the thresholds.

    With `validate`, some rows are held out to stand in for a test set.
    """
    said, seed = said or Annotations.of(data), settings.seed
    unused = said.dropped if weights is None else said.dropped | (weights == 0)
    y, inputs = np.where(unused, UNLABELLED, said.labels), replace(data, y_true=None)
    _note_thin_labels(replace(inputs, y=y), said)
    checks = RowChecks.of(inputs)
    spot_checks = said.spot_checks[~unused[said.spot_checks]]
    split = split_rows(y, checks.units, spot_checks, seed, settings.reject_rate, validate)
    encoder = fit_encoder(inputs.take(split.train), settings.encoder, device=settings.device)
    x, table = encoder(inputs), encoder.layout.kind == "table"
    hidden = np.ones(len(data), bool)
    hidden[split.train] = False
    case = Case(said, len(data.classes), x, table, checks.copy_of, checks.units, hidden, seed)
    result = learn(
        case,
        encoder.layout,
        split.train,
        settings,
        weights=weights,
        checkpoints=checkpoints,
        shared=shared,
    )
    learned, predictor, posterior = result.learned, result.predictor, result.diagnosis.posterior

    reference = _reference(result.training, posterior[split.train], seed)
    outputs = replace(predictor(reference.x, settings.device), y=reference.y)
    _note_one_class(outputs, data)
    novelty = Novelty.fit(reference.x, outputs, bounds_of=result.training.x)

    held, checked = Calibration(*np.empty((4, 0))), np.isin(split.calibration, spot_checks)
    if len(split.calibration):
        scored = predictor(x[split.calibration], settings.device)
        predicted = scored.logits.argmax(axis=1)
        held = Calibration(
            novelty(x[split.calibration], scored),
            log_odds_against(scored.logits),
            disagrees=predicted != y[split.calibration],
            p_error=1 - posterior[split.calibration, predicted],
            checked=checked,
        )

    record = {
        "settings": settings.record(),
        "learner": learned.details,
        "rows": {name: len(positions) for name, positions in vars(split).items()},
        "data_sha256": digest(replace(inputs, y=said.labels)),
        "versions": {"labelproof": __version__}
        | {name: version(name) for name in ("numpy", "scikit-learn", "torch")},
    }
    thresholds = _thresholds(held, settings)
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
    judged = result.judgement
    findings = Findings.of(data, case, judged, result.diagnosis, checks)
    lost = merged_classes(data.classes, said.given, said.open, judged.posterior, judged.unlearnt)
    if lost:
        warn(f"{lost} {ADVICE}")
    accepted = checked & (thresholds.decide(held.novelty, held.doubt) == "accept")
    errors = held.disagrees[accepted]
    return Fitted(model, findings, split, reference, outputs, learned.trusted, errors)


def _reference(training: TrainingSet, posterior: np.ndarray, seed: int) -> TrainingSet:
    corrected = posterior.argmax(axis=1)
    size = max(MOST_REFERENCE_ROWS, 20 * training.n_classes)
    order = np.random.default_rng([seed, 2]).permutation(len(corrected))
    # Rare classes come whole, or their ordinary rows would look novel.
    rare = np.flatnonzero(np.bincount(corrected)[corrected] * size / len(order) < RARE)
    rows = np.union1d(order[:size], rare)
    x, verified = training.x[rows], training.verified[rows]
    return TrainingSet(x, corrected[rows], training.n_classes, training.layout, verified)


def _thresholds(held: Calibration, settings: Settings) -> Thresholds:
    rule = certified_thresholds if settings.certify else estimated_thresholds
    thresholds = rule(held, settings.reject_rate, settings.max_error)
    if thresholds.novelty is None:
        needed = rows_needed(settings.reject_rate) * (2 if settings.certify else 1)
        warn(
            f"Rejecting {settings.reject_rate:.3g} of ordinary inputs takes {needed:,} held-out "
            "rows or groups, which this data cannot spare. Only a row far outside the training "
            f"range will be rejected. Add rows, or raise {option('reject_rate')}."
        )
        thresholds = replace(thresholds, novelty=Novelty.MOST_IN_RANGE)
    if thresholds.doubt is None:
        warn(
            f"No threshold keeps the error among accepted inputs within {settings.max_error:.3g}, "
            f"so every familiar input goes to review. Raise {option('max_error')} to accept some."
        )
    return thresholds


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


def _note_thin_labels(data: Dataset, said: Annotations) -> None:
    if unlabelled := int(np.sum((said.labels == UNLABELLED) & ~said.dropped)):
        warn(
            f"Training skips the {unlabelled:,} of {len(data):,} rows that have no label. "
            "labels.csv suggests one for each, at its end."
        )
    counts = np.bincount(data.y[data.y != UNLABELLED], minlength=len(data.classes))
    if len(rare := np.flatnonzero(counts < RARE)):
        warn(
            f"Rare classes, with under {RARE} rows: {quoted(data.classes[k] for k in rare)}. "
            "The model may seldom predict them. Label more of their rows."
        )
