"""Paired tests over seeds: the four hypotheses, and every plan against random picking.

Each result is a record of study.json. Data sets are never pooled.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from labelproof._util.stats.paired import holm, mean_interval, resampled_means, wilcoxon_p
from labelproof.experiments.study.design import BASELINE
from labelproof.experiments.study.simulation import CLEAN, DIFFICULTY, MATCHED, RCN, Curves, Noise
from labelproof.experiments.study.trial import TEST_METRICS

ALPHA = 0.05

Record = dict[str, Any]


def paired_mean(curves: Curves, plan: str, differences: np.ndarray, **fields: Any) -> Record:
    """The mean of one difference per seed, with its bootstrap interval."""
    estimate = zip(("mean", "low", "high"), map(float, mean_interval(differences)), strict=True)
    return {"data": curves.data, "strategy": plan, **fields, **dict(estimate)}


def paired_test(curves: Curves, plan: str, differences: np.ndarray, **fields: Any) -> Record:
    """`paired_mean`, with the p-value of Wilcoxon's signed-rank test."""
    return paired_mean(curves, plan, differences, **fields) | {"p": wilcoxon_p(differences)}


def holm_corrected(family: Iterable[Record]) -> list[Record]:
    """Give each record its `p_holm` within the family."""
    records = list(family)
    for record, adjusted in zip(records, holm([record["p"] for record in records]), strict=True):
        record["p_holm"] = adjusted
    return records


def verdict(record: Record) -> int:
    """1 if significantly above zero, −1 if significantly below, and 0 if undecided."""
    return int(np.sign(record["mean"])) if record["p_holm"] < ALPHA else 0


def hypotheses(studied: Sequence[Curves]) -> dict[str, list[Record]]:
    """H1 to H4, about the design's `focus`."""
    design = studied[0].design
    plan = design.focus
    h1 = holm_corrected(paired_test(one, plan, one.advantage(plan, CLEAN)) for one in studied)
    h2 = [record for one in studied for record in holm_corrected(_h2(one, plan))]
    h3 = [record for one in studied for record in crossings(one, plan)]
    h4 = [record for one in studied for record in holm_corrected(_h4(one, plan))]
    if design.choices.holm == "together":
        holm_corrected(h1 + h2 + h4)
    return {"h1": h1, "h2": h2, "h3": h3, "h4": h4}


def _h2(curves: Curves, plan: str) -> Iterator[Record]:
    for rate in curves.design.rates:
        hard, even = (curves.advantage(plan, Noise(kind, rate)) for kind in (DIFFICULTY, RCN))
        yield paired_test(curves, plan, hard - even, rate=rate)


def _h4(curves: Curves, plan: str) -> Iterator[Record]:
    for rate in curves.design.rates:
        hard, even = Noise(DIFFICULTY, rate), Noise(MATCHED, rate)
        if (plan, even) in curves.trials:
            change = curves.aulc(plan, hard) - curves.aulc(plan, even)
            own, matched = (_exposure(curves, plan, noise) for noise in (hard, even))
            yield paired_test(
                curves, plan, change, rate=rate, exposure=own, matched_exposure=matched
            )


def _exposure(curves: Curves, plan: str, noise: Noise) -> float:
    return float(curves.of(plan, noise, "exposure")[:, -1].mean())


def compare_plans(curves: Curves) -> dict[str, list[Record]]:
    """Every plan against random. Holm's correction covers the plans within a condition."""
    plans, repeated = curves.design.plans[1:], _second_opinions(curves)
    gains = {p: np.mean([curves.advantage(p, n) for n in curves.noises], axis=0) for p in plans}
    overall = holm_corrected(paired_test(curves, plan, gains[plan]) for plan in plans)
    overall.sort(key=lambda record: -record["mean"])
    best = _recommended(overall, repeated)
    rivals = [plan for plan in plans if plan != best]
    leads = holm_corrected(paired_test(curves, p, gains.get(best, 0) - gains[p]) for p in rivals)
    level = [lead["strategy"] for lead in leads if verdict(lead) < 1]
    families = [holm_corrected(_comparison(curves, p, n) for p in plans) for n in curves.noises]
    return {
        "recommendation": [{"data": curves.data, "strategy": best, "level_with": level}],
        "overall": overall,
        "comparisons": [record for family in families for record in family],
        "crossings": [record for plan in plans for record in crossings(curves, plan)],
        "second_opinions": repeated,
        "final": [r for p, n in product(plans, curves.noises) for r in final_gains(curves, p, n)],
    }


def _recommended(overall: list[Record], repeated: list[Record]) -> str:
    """The best plan that beats random. Second opinions must also beat their plan without them."""
    winners = [record["strategy"] for record in overall if verdict(record) > 0]
    needless = [
        record["strategy"]
        for record in repeated
        if record["noise"] is None and verdict(record) < 1 and record["against"] in winners
    ]
    return next((plan for plan in winners if plan not in needless), BASELINE)


def _comparison(curves: Curves, plan: str, noise: Noise) -> Record:
    gain = curves.advantage(plan, noise)
    return paired_test(curves, plan, gain, noise=noise.kind, rate=noise.rate) | {
        "aulc": float(curves.aulc(plan, noise).mean()),
        "exposure": _exposure(curves, plan, noise),
        "labels_needed": labels_needed(curves, plan, noise),
    }


def _second_opinions(curves: Curves) -> list[Record]:
    """NAME+POLICY minus NAME, at the same budget: averaged over the conditions, then in each.

    Holm's correction covers the plans for the averages, and a plan's conditions for the rest.
    """
    averages, records = [], []
    for plan in curves.design.plans:
        if (host := plan.partition("+")[0]) != plan:
            gains = {n: curves.aulc(plan, n) - curves.aulc(host, n) for n in curves.noises}
            mean = np.mean(list(gains.values()), axis=0)
            averages.append(paired_test(curves, plan, mean, against=host, noise=None, rate=None))
            records += holm_corrected(
                paired_test(curves, plan, gain, against=host, noise=noise.kind, rate=noise.rate)
                for noise, gain in gains.items()
            )
    return holm_corrected(averages) + records


def final_gains(curves: Curves, plan: str, noise: Noise) -> Iterator[Record]:
    """The plan minus random at the last budget, for each test metric. Intervals only."""
    about = {"noise": noise.kind, "rate": noise.rate, "budget": curves.design.budgets[-1]}
    for metric in TEST_METRICS:
        own, base = (curves.of(name, noise, metric)[:, -1] for name in (plan, BASELINE))
        yield paired_mean(
            curves, plan, own - base, **about, metric=metric, random=float(base.mean())
        )


def crossings(curves: Curves, plan: str) -> Iterator[Record]:
    """For each kind of noise, the rate at which the plan's mean advantage reaches zero."""
    rates = curves.design.rates
    for kind in (RCN, DIFFICULTY) if rates else ():
        noises, levels = [CLEAN, *(Noise(kind, rate) for rate in rates)], np.array([0, *rates])
        advantages = np.column_stack([curves.advantage(plan, noise) for noise in noises])
        rate = float(first_crossing(levels, advantages.mean(axis=0)))
        resampled = first_crossing(levels, resampled_means(advantages))
        yield {
            **{"data": curves.data, "strategy": plan, "noise": kind},
            **_censored("rate", rate, resampled, f"above {rates[-1]:g}, the highest rate"),
            **{"censored": rate == np.inf, "share_crossing": float(np.mean(resampled < np.inf))},
        }


def labels_needed(curves: Curves, plan: str, noise: Noise) -> Record:
    """The budget from which the plan's mean curve stays at or above random's last point.

    Staying there is asked, not first touching, which a jagged curve does by luck.
    """
    budgets, baseline = np.array(curves.design.budgets), curves.of(BASELINE, noise)
    lead = curves.of(plan, noise) - baseline[:, -1:]

    def needed(mean_lead: np.ndarray) -> np.ndarray:
        # Walking back from the last budget, find where the lead ends.
        found = first_crossing(budgets[::-1], mean_lead[..., ::-1])
        return np.where(mean_lead[..., -1] < 0, np.inf, np.where(found < np.inf, found, budgets[0]))

    labels, resampled = needed(lead.mean(axis=0)).item(), needed(resampled_means(lead))
    record = _censored("labels", labels, resampled, f"more than {budgets[-1]} labels")
    return record | {"start": float(baseline[:, 0].mean()), "target": float(baseline[:, -1].mean())}


def first_crossing(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where each row of `values` first falls to 0, interpolated between `levels`. Else infinite."""
    after = (values <= 0).argmax(axis=-1, keepdims=True)
    before = np.maximum(after - 1, 0)
    above, below = (np.take_along_axis(values, at, -1) for at in (before, after))
    share = np.divide(above, above - below, out=np.zeros_like(above), where=after > 0)
    crossing = levels[before] + share * (levels[after] - levels[before])
    return np.where(below <= 0, crossing, np.inf)[..., 0]


def _censored(name: str, value: float, resampled: np.ndarray, beyond: str) -> Record:
    """A value and its bootstrap interval. Each is None if it lies `beyond` what was tried."""
    ends = np.quantile(resampled, [0.025, 0.975], method="inverted_cdf")
    found = zip((name, "low", "high"), (value, *ends), strict=True)
    record: Record = {key: float(number) if number < np.inf else None for key, number in found}
    return record | ({} if ends[1] < np.inf else {"reason": f"A null is right-censored: {beyond}."})
