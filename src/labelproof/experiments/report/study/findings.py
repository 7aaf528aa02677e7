"""The study's answers in plain words, from its summary alone."""

from collections.abc import Iterator
from typing import Any

from labelproof._util.options import option
from labelproof.active.opinions import RECHECK_SHARE
from labelproof.experiments.report.study import words
from labelproof.experiments.report.study.words import NOISE_NAMES, joined, points, title, where
from labelproof.experiments.study.curves import DIFFICULTY, NONE
from labelproof.experiments.study.design import BASELINE
from labelproof.experiments.study.hypotheses import Record, verdict

Summary = dict[str, Any]


def findings(summary: Summary) -> list[str]:
    return list(_paper(summary) if "published" in summary else _own(summary))


def significant(records: list[Record], sign: int) -> list[Record]:
    return [record for record in records if verdict(record) == sign]


def _own(summary: Summary) -> Iterator[str]:
    (advice,) = summary["recommendation"]
    yield _choice(summary, advice)
    if (best := advice["strategy"]) != BASELINE:
        yield _savings(summary, best)
        if crossings := where(summary["crossings"], strategy=best):
            yield _end_of_gain(crossings, summary["design"]["rates"][-1])
    for plan in summary["design"]["plans"]:
        records = where(summary["comparisons"], strategy=plan)
        if best == BASELINE and (wins := significant(records, 1)):
            yield f"{plan} does beat random picking with {words.conditions_of(wins)}."
        if losses := significant(records, -1):
            yield f"Avoid {plan} with {words.conditions_of(losses)}: it is worse than random."
    yield from _second_opinions(summary["second_opinions"])
    if hurt := significant(summary["h4"], -1):
        yield (
            f"Wrong labels on hard rows hurt {hurt[0]['strategy']} more than as many wrong labels "
            f"anywhere, at noise of {words.rates_of(hurt)}."
        )
    yield (
        f"How sure: the intervals cover {len(summary['design']['seeds'])} random splits of this "
        "data, with a linear model and simulated mistakes. Another model, or annotators who err "
        "in another way, may rank the strategies differently."
    )


def _choice(summary: Summary, advice: Record) -> str:
    ranked = summary["overall"]
    if not ranked:
        others = f"Name others with {option('strategies')}."
        return f"Only random picking was run, so there is no winner. {others}"
    if advice["strategy"] == BASELINE:
        return (
            "No strategy significantly beats random picking over all the conditions, so there is "
            f"no winner. The nearest is {ranked[0]['strategy']}, at {_evidence(ranked[0])}."
        )
    (best,) = where(ranked, strategy=advice["strategy"])
    level = advice["level_with"]
    return (
        f"Use {best['strategy']}. Averaged over the budgets and noise conditions, its balanced "
        f"accuracy against random picking is {_evidence(best)}."
        + (f" It is not significantly ahead of {joined(level)}." if level else "")
        + _how_to_follow(best["strategy"])
    )


def _how_to_follow(plan: str) -> str:
    name, _, policy = plan.partition("+")
    repeat = {
        "": "",
        "recheck": f", and spend up to {RECHECK_SHARE:.0%} of each batch on the rows that "
        f"{option('second_opinions', True)} scores above 0",
        "vote": ", and ask about each row until two opinions agree",
    }
    return f" To follow it, pick the next rows with {option('strategy', name)}{repeat[policy]}."


def _evidence(record: Record) -> str:
    return (
        f"{points(record['mean'])} points "
        f"(95% interval {words.interval(record)}, {words.p_value(record['p_holm'])})"
    )


def _savings(summary: Summary, plan: str) -> str:
    (first, *_, budget), rates = summary["design"]["budgets"], summary["design"]["rates"]
    parts = []
    for noise, rate in [(NONE, 0), *((DIFFICULTY, rate) for rate in rates[-1:])]:
        (record,) = where(summary["comparisons"], strategy=plan, noise=noise, rate=rate)
        needed = record["labels_needed"]
        saved = 0 if needed["labels"] is None else budget - round(needed["labels"])
        answer = f"{plan} needs {words.labels_needed(needed, budget)}, "
        answer += f"which saves {saved:,}" if saved else "so it saves none"
        if needed["target"] <= needed["start"]:
            answer = (
                f"the first {first:,} right labels already do: buying the rest at random takes "
                f"balanced accuracy from {needed['start']:.1%} to {needed['target']:.1%}"
            )
        parts.append(f"With {words.condition(noise, rate)}, {answer}.")
    return f"How many labels does it take to match {budget:,} random ones? {' '.join(parts)}"


def _end_of_gain(crossings: list[Record], highest: float) -> str:
    if crossings[0]["rate"] == 0:
        return "It shows no gain without added noise, so there is no rate at which the gain ends."
    parts = []
    for record in crossings:
        kind = NOISE_NAMES[record["noise"]]
        if not record["censored"]:
            parts.append(f"Under {kind}, its gain ends at {words.crossing(record, highest)}.")
            continue
        doubt = "" if record["low"] is None else f", though it may end from {record['low']:.0%}"
        parts.append(f"Under {kind}, its gain lasts past {words.share(highest)}{doubt}.")
    return " ".join(parts)


def _second_opinions(records: list[Record]) -> Iterator[str]:
    worth = {1: "worth more than", 0: "not significantly different from", -1: "worth less than"}
    for average in where(records, noise=None):
        plan = average["strategy"]
        text = (
            f"Second opinions ({plan}) are {worth[verdict(average)]} new rows, averaged over the "
            f"conditions: {_evidence(average)}."
        )
        each = [record for record in where(records, strategy=plan) if record is not average]
        for sign, amount in (1, "more"), (-1, "less"):
            if found := significant(each, sign):
                text += f" They are clearly worth {amount} with {words.conditions_of(found)}."
        yield text


def _paper(summary: Summary) -> Iterator[str]:
    names = [about["data"] for about in summary["data"]]
    answers = {1: "yes", 0: "undecided", -1: "no, it loses"}
    yield "H1. Does margin sampling beat random picking on clean labels? " + " ".join(
        f"{title(r['data'])}: {answers[verdict(r)]}, {points(r['mean'])} points "
        f"(published {points(summary['published']['h1'][r['data']])})."
        for r in summary["h1"]
    )
    yield "H2. Does difficulty-dependent noise cut that gain more than random noise? " + " ".join(
        f"{title(name)}: {_by_rate(where(summary['h2'], data=name))}." for name in names
    )
    yield _h3(summary["h3"], summary["design"]["rates"][-1])
    yield "H4. Do wrong labels on hard rows hurt more than as many anywhere? " + " ".join(
        f"{title(name)}: {_by_rate(where(summary['h4'], data=name))}." for name in names
    )
    final = {r["metric"]: r for r in where(summary["final"], data="magic", noise=NONE)}
    yield (
        "Accuracy is not the whole story. On clean MAGIC at 120 labels, margin sampling changes "
        f"balanced accuracy by {words.with_interval(final['balanced_accuracy'])} points, and "
        f"average precision by {words.with_interval(final['average_precision'])}."
    )


def _h3(records: list[Record], highest: float) -> str:
    parts = ["H3. Where does the gain end?"]
    if not where(records, censored=False):
        parts.append(f"On every data set, the mean gain lasts past {words.share(highest)} noise.")
    for record in records:
        place = f"On {title(record['data'])} under {NOISE_NAMES[record['noise']]}"
        if not record["censored"]:
            parts.append(f"{place}, at {words.crossing(record, highest)}.")
        elif record["low"] is not None:
            parts.append(f"{place}, it may end from {record['low']:.0%}.")
    if len({record["censored"] for record in records}) == 2:
        parts.append(f"Elsewhere it lasts past {words.share(highest)}.")
    return " ".join(parts)


def _by_rate(records: list[Record]) -> str:
    """The rates at which a difference is significantly negative, and those where it is positive."""
    below, above = (significant(records, sign) for sign in (-1, 1))
    parts = [
        f"{answer}, at {words.rates_among(found, records)}"
        for answer, found in (("yes", below), ("the opposite", above))
        if found
    ]
    return "; ".join(parts) or "not significantly at any rate"
