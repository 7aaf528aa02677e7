"""A run's findings as sentences, for a reader outside the field."""

from collections.abc import Mapping
from typing import Any

from labelproof._util.options import option
from labelproof.auditing.decisions.novelty import Novelty
from labelproof.auditing.decisions.thresholds import Thresholds
from labelproof.report.page import percent

Summary = Mapping[str, Any]


def missed_sentence(summary: Summary) -> str | None:
    decisions = summary["decisions"]
    if not decisions["missed"]:
        return None
    return (
        f"On the test rows, {percent(decisions['error'])} of accepted predictions are wrong, where "
        f"{option('max_error')} allows {_exact(decisions['max_error'])}."
    )


def unmeasured_sentence(thresholds: Thresholds) -> str | None:
    if thresholds.measured:
        return None
    return (
        "No prediction is accepted until the error rate is measured. Check 300 random rows, or "
        f"pass {option('checked')} with a small clean set, or {option('trust_labels', True)} if "
        "the labels are right."
    )


def error_sentence(summary: Summary) -> str:
    """The error among accepted inputs, where it was measured."""
    decisions = summary["decisions"]
    if decisions["error"] is None:
        return "No row with a checked or trusted label was accepted."
    low, high = map(percent, decisions["error_interval"])
    rows = "test rows" if decisions["measured_on"] == "test" else "rows that set the threshold"
    return (
        f"Of the accepted {rows}, {percent(decisions['error'])} are wrong (95% interval {low} to "
        f"{high}), where the limit is {_exact(decisions['max_error'])}."
    )


def checked_sentence(summary: Summary, audit: Summary) -> str | None:
    """The accuracy on checked rows, where the audit has only noisy labels to agree with."""
    if not audit["noisy_labels"] or not (checked := summary["checked_accuracy"]):
        return None
    low, high = map(percent, checked["interval"])
    return (
        f"{percent(checked['accuracy'])} on {checked['rows']:,} checked rows (95% interval {low} "
        f"to {high}), each predicted by a model that never saw it."
    )


def leak_sentence(summary: Summary) -> str | None:
    if not (leak := summary["test_leak"]) or not leak["rows"]:
        return None
    rest = (
        "No other labelled row is left to measure accuracy on."
        if leak["accuracy_without"] is None
        else f"On the others, accuracy is {percent(leak['accuracy_without'])}."
    )
    return (
        f"{leak['rows']:,} of the {leak['of']:,} test rows repeat a training row, or share a group "
        f"with one, which flatters every figure. {rest}"
    )


def _exact(share: float) -> str:
    return f"{100 * share:.3g}%"


def rehearsal_findings(summary: Summary) -> list[str]:
    if not (rehearsal := summary["rehearsal"]):
        return []
    rejected = percent(rehearsal["synthetic_outliers"]["rejected"], 0)
    text = f"In a rehearsal, {rejected} of made-up outliers were rejected"
    if (held_out := rehearsal["held_out_classes"]) and held_out["rejected"] is not None:
        text += f", and {percent(held_out['rejected'], 0)} of rows from classes hidden in training"
    return [f"{text}. Real unfamiliar inputs may be easier or harder to spot."]


def decision_findings(summary: Summary) -> list[str]:
    decided = summary["decisions"]["test"]
    accept, review, reject = (percent(one["share"], 0) for one in decided.values())
    return [
        f"Of ordinary inputs, the model accepts {accept}, sends {review} to review, and rejects "
        f"{reject} as unlike its training data."
    ]


def promises(summary: Summary, thresholds: Thresholds) -> list[str]:
    """What each threshold can and cannot promise."""
    rate, limit = _exact(thresholds.reject_rate), _exact(thresholds.max_error)
    if thresholds.novelty == Novelty.MOST_IN_RANGE:
        reject = "Too few rows could be held out, so only inputs far out of range are rejected."
    else:
        reject = (
            f"On average, at most {rate} of inputs like the training data are rejected. This was "
            "set on held-out rows without reading their labels, so wrong labels do not affect it. "
            "It promises nothing about one class, or about how many unfamiliar inputs are caught."
        )
    if thresholds.doubt is None:
        none = f"No threshold kept errors within {limit}, so nothing is accepted without review."
        return [reject, unmeasured_sentence(thresholds) or none]
    bound = f"With 95% confidence, at most {percent(thresholds.error)} of those accepted are wrong."
    return [reject, *[bound] * thresholds.certified, error_sentence(summary)]
