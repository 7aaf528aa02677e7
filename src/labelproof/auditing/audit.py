"""From a frozen classifier's outputs to its audit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from labelproof._util.errors import InputError, collect_notes, quoted, warn
from labelproof._util.files import FORMAT
from labelproof.auditing import scoring
from labelproof.auditing.inputs.trusted import believed_rows
from labelproof.auditing.metrics import collapse, detection
from labelproof.auditing.metrics.answers import Answers, answer_figures, risk_areas
from labelproof.auditing.metrics.classes import class_figures
from labelproof.auditing.metrics.geometry import Projection, describe_features
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.result import KINDS, Audit
from labelproof.auditing.scores.contract import scores as registry
from labelproof.auditing.verdict import reach_verdict
from labelproof.io.dataset import Label

NO_SETS = "No OOD set was given."


def audit_outputs(
    test: Outputs,
    *,
    near: Mapping[str, Outputs],
    far: Mapping[str, Outputs],
    fit: Outputs | None = None,
    classes: Sequence[Label] | None = None,
    scores: Sequence[str] | None = None,
    noisy_labels: bool = False,
    seed: int = 0,
    quick: bool = False,
    test_name: str = "test",
) -> Audit:
    """Audit checked outputs. Only `fit` is ever fitted on.

    `scores` limits the scores, though the primary one is always there. `noisy_labels` says that
    the test labels may be wrong. `quick` skips the bootstrap, the geometry and the projection.
    """
    if both := near.keys() & far.keys():
        raise InputError(
            f"A near set and a far set are both named {quoted(both)}. Name them with NAME=PATH."
        )
    draws = None if quick else seed
    with collect_notes() as notes:
        answers = Answers.of(test)
        primary, values, unavailable = _score(test, {**near, **far}, fit, scores)
        summary = {
            "format": FORMAT,
            **answer_figures(answers, draws),
            "mean_confidence": float(answers.confidence.mean()),
            "primary": primary,
            "classes": list(range(test.logits.shape[1]) if classes is None else classes),
            "noisy_labels": noisy_labels,
            "seed": seed,
            "data": _describe_data(test, test_name, answers, {"near": near, "far": far}, fit),
        }
        audit = Audit(summary, answers, values)
        summary["scores"] = {name: _score_figures(audit, name, draws) for name in values}
        summary["unavailable"] = unavailable
        summary["collapse"] = _diagnose(audit, draws)
        summary["geometry"], projection = _geometry(test, answers, near, far, draws)
        summary["verdict"] = reach_verdict(summary)
        _warn_of_thin_groups(audit)
    summary["notes"] = notes
    summary |= class_figures(answers, summary["classes"])
    return replace(audit, projection=projection)


def _score(
    test: Outputs, ood: Mapping[str, Outputs], fit: Outputs | None, chosen: Sequence[str] | None
) -> tuple[str, dict[str, np.ndarray], dict[str, str]]:
    sets = [("the test rows", test), *((f"the set {name!r}", one) for name, one in ood.items())]
    primary = "msp" if any(scoring.is_normalised(one) for _, one in sets) else "energy"
    if primary == "msp":
        warn("Energy needs logits and these are probabilities, so MSP is the primary score.")
    wanted = [*scoring.score_names(), *test.model_scores] if chosen is None else chosen
    names = list(dict.fromkeys([primary, *wanted]))
    costly = ["odin", *(name for name, kind in registry.items() if "features" in kind.needs)]
    idle = [] if ood else [name for name in names if name in costly]
    values, unavailable = scoring.score_sets([n for n in names if n not in idle], sets, fit)
    if primary not in values:
        raise InputError("The logits are too large to score. Check that they are a model's output.")
    return primary, values, unavailable | dict.fromkeys(idle, NO_SETS)


def _describe_data(
    test: Outputs,
    test_name: str,
    answers: Answers,
    ood: Mapping[str, Mapping[str, Outputs]],
    fit: Outputs | None,
) -> dict[str, Any]:
    fitted = None
    if fit is not None:
        kept = np.empty(0, int) if fit.y is None else fit.y[believed_rows(fit)]
        counts = np.bincount(kept, minlength=test.logits.shape[1])
        fitted = {"rows": len(fit), "trusted": len(kept), "trusted_by_class": counts.tolist()}
    return {
        "test": {
            "name": test_name,
            "rows": len(test),
            "labelled": int(answers.labelled.sum()),
            "wrong": int(answers.wrong.sum()),
            "digest": test.digest,
        },
        "sets": {
            name: {"kind": kind, "rows": len(one), "digest": one.digest}
            for kind, sets in ood.items()
            for name, one in sets.items()
        },
        "fit": fitted,
    }


def _score_figures(audit: Audit, name: str, seed: int | None) -> dict[str, Any]:
    answers, given = audit.answers, audit.inside(name)
    inside = np.sort(given)
    sets = {key: np.sort(values) for key, values in audit.outside(name).items()}
    each = {key: detection.detection_figures(inside, [ood], seed) for key, ood in sets.items()}
    figures: dict[str, Any] = {}
    for kind in KINDS:
        members = list(audit.outside(name, kind))
        if len(members) > 1:
            figures[kind] = detection.detection_figures(inside, [sets[k] for k in members], seed)
        elif members:
            figures[kind] = dict(each[members[0]])
        else:
            figures[kind] = detection.no_detection_figures(f"No {kind} OOD set was given.")
        mistakes = collapse.wrong_auroc(answers, given, audit.pooled(name, kind), kind)
        figures |= mistakes.fields(f"wrong_vs_{kind}_auroc")
    if answers.labelled.any():
        aurc, augrc = risk_areas(given[answers.labelled], answers.wrong[answers.labelled])
        figures |= aurc.fields("aurc") | augrc.fields("augrc")
    return figures | {"sets": each}


def _diagnose(audit: Audit, seed: int | None) -> dict[str, Any]:
    primary, answers = audit.summary["primary"], audit.answers
    diagnosis: dict[str, Any] = {
        "median_confidence": float(np.median(answers.confidence)),
        "high_share": float(collapse.confident(answers).mean()),
    }
    for kind in reversed(KINDS):
        ood = audit.pooled(primary, kind)
        if reason := collapse.why_no_diagnosis(answers, ood, kind):
            diagnosis |= {kind: None, f"{kind}_reason": reason}
        else:
            diagnosis[kind] = collapse.diagnose(answers, audit.inside(primary), ood, seed)
    return diagnosis


def _geometry(
    test: Outputs,
    answers: Answers,
    near: Mapping[str, Outputs],
    far: Mapping[str, Outputs],
    seed: int | None,
) -> tuple[dict[str, Any], Projection | None]:
    if seed is None:
        reason = "A quick audit leaves it out."
    elif not near and not far:
        reason = NO_SETS
    elif any(one.features is None for one in [test, *near.values(), *far.values()]):
        reason = "It needs `features` for the test rows and for every OOD set."
    else:
        kinds = {"far": far, "near": near}
        ood = {kind: [one.h for one in sets.values()] for kind, sets in kinds.items() if sets}
        return describe_features(test.h, answers, ood, seed)
    return {"rows_per_draw": None, "groups": {}, "drift": {}, "reason": reason}, None


def _warn_of_thin_groups(audit: Audit) -> None:
    summary, y = audit.summary, audit.answers.y
    counts = np.bincount(y[y >= 0], minlength=len(summary["classes"]))
    if counts.any() and not counts.all():
        empty = [summary["classes"][place] for place in np.flatnonzero(counts == 0)]
        warn(f"The audit says nothing about the classes with no test row: {quoted(empty)}.")
    sizes = {f"the set {name!r}": one["rows"] for name, one in summary["data"]["sets"].items()}
    if kind := summary["verdict"]["against"]:
        groups = summary["collapse"][kind]["groups"]
        sizes |= {words: groups[name]["rows"] for name, words in collapse.GROUPS.items()}
        if (high := summary["collapse"]["high_share"]) > 0.55:
            warn(f"Ties put {high:.0%} of the test rows, not half, among the more confident.")
    if thin := [f"{name} ({n})" for name, n in sizes.items() if 0 < n < collapse.FEW_ROWS]:
        warn(
            f"Some groups have under {collapse.FEW_ROWS} rows, so their figures are rough: "
            f"{', '.join(thin)}."
        )
