"""Every score that the outputs allow, and the reason for each that they do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelproof._util.errors import InputError, quoted
from labelproof._util.options import option
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.contract import Need, Score, Unavailable, scores
from labelproof.auditing.scores.mahalanobis import warn_of_small_classes
from labelproof.auditing.scores.neighbours import NeighbourScore, score_together
from labelproof.auditing.scores.softmax import log_sum_exp

# Scores that only the model itself can compute: each one's title, and why it may be absent.
FROM_MODEL = {
    "odin": ("ODIN", "It perturbs each input along the model's gradient, so it needs the model."),
    "novelty": ("Novelty", "It is the score that a labelproof model ships with. Give that model."),
}
_FIRST = "energy novelty msp maxlogit margin entropy odin mahalanobis react knn vim"
_CHECKED_ROWS = 500
_KEPT_BITS = 44

Named = Sequence[tuple[str, Outputs]]
"""The test rows, then each OOD set, with what a message calls them."""


def score_names() -> list[str]:
    return list(dict.fromkeys([*_FIRST.split(), *sorted(scores)]))


def score_title(name: str) -> str:
    if name in FROM_MODEL:
        return FROM_MODEL[name][0]
    return scores[name].title if name in scores else name


def chosen_names(given: Sequence[str] | str) -> list[str]:
    """The scores that a user named, in a list or between commas, in any case."""
    text = given if isinstance(given, str) else ",".join(given)
    known = {name.lower(): name for name in score_names()}
    names = [name.lower().replace("-", "_") for name in text.replace(",", " ").split()]
    if unknown := [name for name in names if name not in known] or ([] if names else [text]):
        raise InputError(
            f"There is no score named {quoted(unknown)}. Choose from {quoted(known, len(known))}."
        )
    return [known[name] for name in dict.fromkeys(names)]


def is_normalised(outputs: Outputs) -> bool:
    """Whether the logits are logs of probabilities, whose Energy is the same in every row."""
    if outputs.probs is not None:
        return True
    logits = outputs.logits
    # The tolerance allows for half precision. A few rows settle it for nearly all real logits.
    return logits.shape[1] > 0 and all(
        np.abs(log_sum_exp(part)).max() < 1e-2 for part in (logits[:_CHECKED_ROWS], logits)
    )


def score_sets(
    names: Sequence[str], sets: Named, fit: Outputs | None
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Each score over all rows of `sets` in order, and the reason for each score left out."""
    sets, fit = _share_head(sets, fit)
    unmet = _unmet_needs(sets, fit)
    values: dict[str, list[np.ndarray]] = {}
    unavailable: dict[str, str] = {}
    searches: dict[str, NeighbourScore] = {}
    for name in names:
        try:
            if name not in scores:
                values[name] = _from_model(name, sets)
            elif isinstance(score := _fitted(scores[name], fit, unmet), NeighbourScore):
                searches[name] = score
            else:
                values[name] = [score(outputs) for _, outputs in sets]
        except Unavailable as reason:
            unavailable[name] = str(reason)
    if fit is not None and any("mahalanobis" in name for name in values):
        warn_of_small_classes(fit)
    if searches:
        found = [score_together(list(searches.values()), outputs) for _, outputs in sets]
        values |= dict(zip(searches, map(list, zip(*found, strict=True)), strict=True))

    joined = {}
    for name in filter(values.__contains__, names):
        column = np.concatenate(values.pop(name), dtype=np.float64)
        if np.isfinite(column).all():
            joined[name] = without_rounding_noise(column)
        else:
            unavailable[name] = "It is not a finite number on every row."
    return joined, unavailable


def without_rounding_noise(values: np.ndarray) -> np.ndarray:
    """Keep 13 digits, so that rows which differ only in the order of a sum are tied."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(fraction * 2.0**_KEPT_BITS), exponent - _KEPT_BITS)


def _fitted(kind: type[Score], fit: Outputs | None, unmet: dict[Need, str]) -> Score:
    if reasons := [unmet[need] for need in kind.needs if need in unmet]:
        raise Unavailable(" ".join(dict.fromkeys(reasons)))
    return kind.fit(fit) if fit is not None and "fit rows" in kind.needs else kind()


def _from_model(name: str, sets: Named) -> list[np.ndarray]:
    lacking = [place for place, outputs in sets if name not in outputs.model_scores]
    if len(lacking) == len(sets):
        raise Unavailable(FROM_MODEL[name][1])
    if lacking:
        raise Unavailable(f"It was not given for {lacking[0]}.")
    return [outputs.model_scores[name] for _, outputs in sets]


def _share_head(sets: Named, fit: Outputs | None) -> tuple[Named, Outputs | None]:
    """One model has one head, so it need only come with one of the sets."""
    everything = [outputs for _, outputs in sets] + ([] if fit is None else [fit])
    owner = next((outputs for outputs in everything if outputs.weight is not None), everything[0])

    def headed(outputs: Outputs) -> Outputs:
        return replace(outputs, weight=owner.weight, bias=owner.bias)

    return [(place, headed(o)) for place, o in sets], None if fit is None else headed(fit)


def _unmet_needs(sets: Named, fit: Outputs | None) -> dict[Need, str]:
    unmet: dict[Need, str] = {}
    if normalised := [place for place, outputs in sets if is_normalised(outputs)]:
        unmet["raw logits"] = (
            f"It needs logits from before the softmax, and there are only probabilities "
            f"(or their logs) for {normalised[0]}."
        )
    if featureless := [place for place, outputs in sets if outputs.features is None]:
        unmet["features"] = f"It needs `features`, which were not given for {featureless[0]}."
    if sets[0][1].weight is None:
        unmet["head"] = "It needs the last layer's `weight` and `bias`."
    elif not unmet:
        for place, outputs in [*sets, *([] if fit is None else [("the fit rows", fit)])]:
            if _head_disagrees(outputs):
                unmet["head"] = (
                    f"`features` times `weight` plus `bias` does not give the logits of {place}. "
                    "Use the input of the model's last linear layer, and that layer's parameters."
                )
                break
    if fit is None or fit.features is None:
        unmet["fit rows"] = f"It needs the features of training rows to fit on ({option('fit')})."
        return unmet
    if fit.y is None or not (fit.y >= 0).any():
        unmet["fit labels"] = "It needs the fit rows' labels, `y`."
    if not fit.logits.shape[1] or is_normalised(fit):
        unmet["fit logits"] = "It needs the fit rows' logits, from before the softmax."
    return unmet


def _head_disagrees(outputs: Outputs) -> bool:
    if outputs.features is None or not outputs.logits.shape[1] or is_normalised(outputs):
        return False
    rows = slice(None, None, max(1, len(outputs) // _CHECKED_ROWS))
    weight, bias = outputs.head
    logits = outputs.logits[rows].astype(np.float64)
    error = outputs.h[rows] @ weight.T + bias - logits
    return bool(np.linalg.norm(error) > 1e-2 * np.linalg.norm(logits))  # bfloat16 passes
