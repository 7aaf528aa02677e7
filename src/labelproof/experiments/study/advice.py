"""Every strategy against random: which to use, what it saves, and when to ask twice."""

from itertools import product

import numpy as np

from labelproof._util.stats.paired import resampled_means
from labelproof.experiments.study.curves import Curves, Noise
from labelproof.experiments.study.design import BASELINE
from labelproof.experiments.study.hypotheses import (
    Record,
    censored_estimate,
    corrected,
    crossings,
    final_differences,
    first_crossing,
    tested,
    verdict,
)


def advise(curves: Curves) -> dict[str, list[Record]]:
    plans, ranked, repeated = curves.design.plans[1:], overall(curves), second_opinions(curves)
    return {
        "recommendation": [recommendation(curves, ranked, repeated)],
        "overall": ranked,
        "comparisons": comparisons(curves),
        "crossings": [record for plan in plans for record in crossings(curves, plan)],
        "second_opinions": repeated,
        "final": [
            record
            for plan, noise in product(plans, curves.noises)
            for record in final_differences(curves, plan, noise)
        ],
    }


def comparisons(curves: Curves) -> list[Record]:
    """Each plan under each noise. Holm's correction covers the plans within a condition."""
    records = []
    for noise in curves.noises:
        family = []
        for plan in curves.design.plans[1:]:
            record = _head(curves, plan, noise) | tested(curves.advantage(plan, noise))
            record["aulc"] = float(curves.aulc(plan, noise).mean())
            record["exposure"] = float(curves.of(plan, noise, "exposure")[:, -1].mean())
            record["labels_needed"] = labels_needed(curves, plan, noise)
            family.append(record)
        records += corrected(family)
    return records


def labels_needed(curves: Curves, plan: str, noise: Noise) -> Record:
    """The budget from which the plan's mean curve stays at or above random's last point.

    Staying there is asked, not first touching, which a jagged curve does by luck.
    """
    budgets = np.array(curves.design.budgets)
    target = curves.of(BASELINE, noise)[:, -1:]
    lead = curves.of(plan, noise) - target

    def needed(mean_lead: np.ndarray) -> np.ndarray:
        # Walking back from the last budget, find where the lead ends.
        found = first_crossing(budgets[::-1], mean_lead[..., ::-1])
        return np.where(mean_lead[..., -1] < 0, np.inf, np.where(found < np.inf, found, budgets[0]))

    labels = needed(lead.mean(axis=0)).item()
    record = censored_estimate("labels", labels, needed(resampled_means(lead)))
    if record["high"] is None:
        record["reason"] = f"A null is right-censored: more than {budgets[-1]} labels."
    start = curves.of(BASELINE, noise)[:, 0]
    return record | {"start": float(start.mean()), "target": float(target.mean())}


def overall(curves: Curves) -> list[Record]:
    """Each plan's advantage, averaged over the conditions within each seed. Best first."""
    family = []
    for plan in curves.design.plans[1:]:
        advantage = _mean_advantage(curves, plan)
        family.append({"data": curves.data, "strategy": plan} | tested(advantage))
    return sorted(corrected(family), key=lambda record: -record["mean"])


def recommendation(curves: Curves, ranked: list[Record], repeated: list[Record]) -> Record:
    """The best plan that significantly beats random, or else random, and those level with it.

    Second opinions are more work, so they must also beat the same strategy without them.
    """
    winners = [record["strategy"] for record in ranked if verdict(record) > 0]
    needless = [
        record["strategy"]
        for record in repeated
        if record["noise"] is None and verdict(record) < 1 and record["against"] in winners
    ]
    best = next((plan for plan in winners if plan not in needless), BASELINE)
    rivals = [plan for plan in curves.design.plans[1:] if plan != best]
    leads = [tested(_mean_advantage(curves, best) - _mean_advantage(curves, p)) for p in rivals]
    level = [plan for plan, lead in zip(rivals, corrected(leads), strict=True) if verdict(lead) < 1]
    return {"data": curves.data, "strategy": best, "level_with": level}


def second_opinions(curves: Curves) -> list[Record]:
    """NAME+POLICY minus NAME, at the same budget: averaged over the conditions, then in each.

    Holm's correction covers the plans for the averages, and a plan's conditions for the rest.
    """
    averages, records = [], []
    for plan in curves.design.plans:
        if (host := plan.partition("+")[0]) != plan:
            head = {"data": curves.data, "strategy": plan, "against": host}
            gains = {n: curves.aulc(plan, n) - curves.aulc(host, n) for n in curves.noises}
            average = tested(np.mean(list(gains.values()), axis=0))
            averages.append(head | {"noise": None, "rate": None} | average)
            records += corrected(
                [head | _head(curves, plan, noise) | tested(gains[noise]) for noise in gains]
            )
    return corrected(averages) + records


def _head(curves: Curves, plan: str, noise: Noise) -> Record:
    return {"data": curves.data, "strategy": plan, "noise": noise.kind, "rate": noise.rate}


def _mean_advantage(curves: Curves, plan: str) -> np.ndarray:
    return np.mean([curves.advantage(plan, noise) for noise in curves.noises], axis=0)
