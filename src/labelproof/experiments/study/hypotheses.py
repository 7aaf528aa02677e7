"""The four hypotheses, and the tables beside them. Data sets are never pooled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelproof._util.stats.paired import holm, mean_interval, resampled_means, wilcoxon_p
from labelproof.experiments.study.curves import CLEAN, DIFFICULTY, MATCHED, RCN, Curves, Noise
from labelproof.experiments.study.design import BASELINE
from labelproof.experiments.study.metrics import TEST_METRICS

ALPHA = 0.05

Record = dict[str, Any]


def estimate(values: np.ndarray) -> Record:
    mean, low, high = mean_interval(values)
    return {"mean": float(mean), "low": float(low), "high": float(high)}


def tested(differences: np.ndarray) -> Record:
    return estimate(differences) | {"p": wilcoxon_p(differences)}


def corrected(family: list[Record]) -> list[Record]:
    """Give each record its `p_holm` within the family."""
    for record, adjusted in zip(family, holm([record["p"] for record in family]), strict=True):
        record["p_holm"] = adjusted
    return family


def verdict(record: Record) -> int:
    """1 if significantly above zero, −1 if significantly below, and 0 if undecided."""
    return int(np.sign(record["mean"])) if record["p_holm"] < ALPHA else 0


def hypotheses(studied: Sequence[Curves]) -> dict[str, list[Record]]:
    h1 = corrected([_head(c) | tested(c.advantage(c.design.focus, CLEAN)) for c in studied])
    h2 = [record for curves in studied for record in _h2(curves)]
    h4 = [record for curves in studied for record in _h4(curves)]
    if studied[0].design.choices.holm == "together":
        corrected(h1 + h2 + h4)
    h3 = [record for curves in studied for record in crossings(curves, curves.design.focus)]
    return {"h1": h1, "h2": h2, "h3": h3, "h4": h4}


def _head(curves: Curves) -> Record:
    return {"data": curves.data, "strategy": curves.design.focus}


def _h2(curves: Curves) -> list[Record]:
    plan, family = curves.design.focus, []
    for rate in curves.design.rates:
        hard, even = (curves.advantage(plan, Noise(kind, rate)) for kind in (DIFFICULTY, RCN))
        family.append(_head(curves) | {"rate": rate} | tested(hard - even))
    return corrected(family)


def _h4(curves: Curves) -> list[Record]:
    plan, family = curves.design.focus, []
    for rate in curves.design.rates:
        hard, matched = Noise(DIFFICULTY, rate), Noise(MATCHED, rate)
        if (plan, matched) in curves.trials:
            exposures = {
                name: float(curves.of(plan, noise, "exposure")[:, -1].mean())
                for name, noise in (("exposure", hard), ("matched_exposure", matched))
            }
            test = tested(curves.aulc(plan, hard) - curves.aulc(plan, matched))
            family.append(_head(curves) | {"rate": rate} | test | exposures)
    return corrected(family)


def first_crossing(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where each row of `values` first falls to 0, interpolated between `levels`. Else infinite."""
    after = (values <= 0).argmax(axis=-1, keepdims=True)
    before = np.maximum(after - 1, 0)
    above, below = (np.take_along_axis(values, at, -1) for at in (before, after))
    share = np.divide(above, above - below, out=np.zeros_like(above), where=after > 0)
    crossing = levels[before] + share * (levels[after] - levels[before])
    return np.where(below <= 0, crossing, np.inf)[..., 0]


def censored_estimate(name: str, value: float, resampled: np.ndarray) -> Record:
    """A value and its bootstrap interval. Each is None if it lies beyond what was tried."""
    ends = np.quantile(resampled, [0.025, 0.975], method="inverted_cdf")
    found = zip((name, "low", "high"), (value, *ends), strict=True)
    return {key: float(number) if np.isfinite(number) else None for key, number in found}


def crossings(curves: Curves, plan: str) -> list[Record]:
    """For each kind of noise, the rate at which the plan's mean advantage reaches zero."""
    rates, records = curves.design.rates, []
    levels = np.array([0, *rates])
    for kind in (RCN, DIFFICULTY) if rates else ():
        noises = [CLEAN, *(Noise(kind, rate) for rate in rates)]
        advantages = np.column_stack([curves.advantage(plan, noise) for noise in noises])
        rate = float(first_crossing(levels, advantages.mean(axis=0)))
        resampled = first_crossing(levels, resampled_means(advantages))
        record: Record = {"data": curves.data, "strategy": plan, "noise": kind}
        record |= censored_estimate("rate", rate, resampled)
        record |= {"censored": rate == np.inf, "share_crossing": float(np.mean(resampled < np.inf))}
        if record["high"] is None:
            record["reason"] = f"A null is right-censored: above {rates[-1]:g}, the highest rate."
        records.append(record)
    return records


def final_differences(curves: Curves, plan: str, noise: Noise) -> list[Record]:
    """The plan minus random at the last budget, for each test metric. Intervals only."""
    head = {"data": curves.data, "strategy": plan, "noise": noise.kind, "rate": noise.rate}
    records = []
    for metric in TEST_METRICS:
        own, baseline = (curves.of(name, noise, metric)[:, -1] for name in (plan, BASELINE))
        about = {"budget": curves.design.budgets[-1], "metric": metric}
        records.append(head | about | {"random": float(baseline.mean())} | estimate(own - baseline))
    return records
