"""How the study's figures are put into words, in findings and tables alike."""

from collections.abc import Iterable
from typing import Any

from labelproof.experiments.study.curves import DIFFICULTY, MATCHED, NONE, RCN
from labelproof.experiments.study.hypotheses import Record
from labelproof.experiments.study.paper import TITLES

NOISE_NAMES = {
    NONE: "no added noise",
    RCN: "random noise",
    DIFFICULTY: "difficulty-dependent noise",
    MATCHED: "exposure-matched random noise",
}
METRIC_NAMES = {
    "aulc": "Area under the learning curve",
    "balanced_accuracy": "Balanced accuracy",
    "average_precision": "Average precision",
    **{f"tpr_at_{p}": f"True-positive rate at {p}% false positives" for p in (1, 2, 5, 10)},
}


def where(records: Iterable[Record], **wanted: Any) -> list[Record]:
    return [r for r in records if all(r[key] == value for key, value in wanted.items())]


def title(data: str) -> str:
    return TITLES.get(data, data)


def points(value: float) -> str:
    return f"{round(100 * value, 2) + 0.0:+.2f}".replace("-", "−")


def interval(record: Record) -> str:
    return f"{points(record['low'])} to {points(record['high'])}"


def with_interval(record: Record) -> str:
    return f"{points(record['mean'])} ({interval(record)})"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def share(rate: float) -> str:
    return f"{100 * rate:.3g}%"


def condition(noise: str, rate: float) -> str:
    return f"{share(rate)} {NOISE_NAMES[noise]}" if rate else NOISE_NAMES[NONE]


def joined(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def rates_of(records: Iterable[Record]) -> str:
    return joined(share(record["rate"]) for record in records)


def rates_among(found: list[Record], tried: list[Record]) -> str:
    return "every rate" if found == tried else rates_of(found)


def conditions_of(records: list[Record]) -> str:
    """As in 'no added noise, and with random noise at 10% and 20%'."""
    kinds = dict.fromkeys(record["noise"] for record in records)
    return ", and with ".join(
        NOISE_NAMES[kind] + ("" if kind == NONE else f" at {rates_of(where(records, noise=kind))}")
        for kind in kinds
    )


def crossing(record: Record, highest: float) -> str:
    """The rate at which a gain ends, with its interval."""
    rate, low, high = (
        f"above {share(highest)}" if record[key] is None else f"{record[key]:.0%}"
        for key in ("rate", "low", "high")
    )
    return rate if low == high else f"{rate} ({low} to {high})"


def labels_needed(record: Record, budget: int) -> str:
    labels, low, high = (
        f"over {budget:,}" if record[key] is None else f"{record[key]:,.0f}"
        for key in ("labels", "low", "high")
    )
    return labels if low == high else f"{labels} ({low} to {high})"
